"""Anthropic's Messages."""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from pydantic_core import to_json

from turnproof.models.conversation import Message, Reply, Request, Tool, ToolCall
from turnproof.models.dialects import fields
from turnproof.models.dialects.fields import Json
from turnproof.models.thinking import BUDGETS, takes_a_budget
from turnproof.stops import REFUSED
from turnproof.verdict import Usage

PATH = "/messages"
OWN_CLIENT: Json = {"stream": True, "cache_control": {"type": "ephemeral"}}
_ANSWER_TOKENS = 16_000


def headers(key: str) -> dict[str, str]:
    return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})


def encode_request(request: Request, model: str, thinking: str | None) -> Json:
    blocks = [
        ("assistant" if message.role == "assistant" else "user", block)
        for message in request.messages
        for block in _encode_blocks(message)
    ]
    turns = groupby(blocks, key=lambda pair: pair[0])
    budget = BUDGETS.get(thinking or "off", 0)
    body: Json = {"model": model, "max_tokens": _ANSWER_TOKENS + budget}
    body["messages"] = [{"role": role, "content": [block for _, block in turn]} for role, turn in turns]
    if request.system:
        body["system"] = request.system
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
    if thinking == "off":
        body["thinking"] = {"type": "disabled"}
    elif thinking and takes_a_budget(model):
        body["thinking"] = {"type": "enabled", "budget_tokens": budget}
    elif thinking:
        body["thinking"] = {"type": "adaptive"}
        body["output_config"] = {"effort": "low" if thinking == "minimal" else thinking}
    return body


def thinking_of(body: Json) -> str | None:
    """An effort among the messages replaces the request's own. pi 1.11 sends it so, to keep the cache."""
    thinking = body.get("thinking") or {}
    efforts = [(entry.get("output_config") or {}).get("effort") for entry in (body, *body["messages"])]
    effort = next(filter(None, reversed(efforts)), None)
    form = f"budget {thinking['budget_tokens']}" if "budget_tokens" in thinking else thinking.get("type")
    return ", ".join(filter(None, [form, effort and f"effort {effort}"])) or None


def decode_request(body: Json) -> Request:
    messages: list[Message] = []
    for entry in body["messages"]:
        content = entry["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if entry["role"] == "assistant":
            messages.append(_decode_assistant(blocks))
        elif entry["role"] == "user":
            messages += (_decode_result(block) for block in blocks if block["type"] == "tool_result")
            messages += (Message("user", text) for text in fields.texts(blocks))
        else:
            messages.append(fields.reminder(blocks))
    tools = (
        Tool(tool["name"], tool.get("description", ""), tool.get("input_schema") or {})
        for tool in body.get("tools") or ()
        if not tool.get("defer_loading")  # hidden from the model, like Claude Code 2.1's placeholder
    )
    return Request(fields.text(body.get("system")), tuple(messages), tuple(tools))


def encode_reply(reply: Reply, model: str) -> Json:
    return {
        "id": f"msg_{secrets.token_hex(8)}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": list(_encode_blocks(reply.message)),
        "stop_reason": reply.stop or ("tool_use" if reply.message.calls else "end_turn"),
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.usage.input - reply.usage.cached,
            "cache_read_input_tokens": reply.usage.cached,
            "output_tokens": reply.usage.output,
        },
    }


def decode_reply(body: Json) -> Reply:
    stop = str(body.get("stop_reason") or "")
    blocks = [block for block in body["content"] or [] if stop not in REFUSED or block["type"] != "tool_use"]
    return Reply(_decode_assistant(blocks), decode_usage(body.get("usage") or {}), stop)


def decode_usage(usage: Json) -> Usage:
    """This dialect's `input_tokens` leaves out what was read from the cache or written to it."""
    fresh, written, cached, output = (
        fields.count(usage.get(f"{kind}_tokens"))
        for kind in ("input", "cache_creation_input", "cache_read_input", "output")
    )
    return Usage(
        input=fresh + written + cached,
        output=output,
        cached=cached,
        cache_writes=written,
        reasoning=fields.count((usage.get("output_tokens_details") or {}).get("thinking_tokens")),
    )


def without_calls(events: Sequence[Json]) -> list[Json]:
    """The end of a refused reply's stream. Some agents would run its calls."""
    calls = {event["index"] for event in events if event.get("content_block", {}).get("type") == "tool_use"}
    return [event for event in events if event.get("index") not in calls]


def spell(reply: Reply, model: str) -> Iterator[Json]:
    body = encode_reply(reply, model)
    yield {"type": "message_start", "message": body | {"content": [], "stop_reason": None}}
    for index, block in enumerate(body["content"]):
        start, delta = block, None
        if block["type"] == "text":
            start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        elif block["type"] == "tool_use":
            start = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": to_json(block["input"]).decode()}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        if delta:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": body["usage"]}
    yield {"type": "message_stop"}


def assemble(events: Sequence[Json]) -> Json | None:
    body: Json = {}
    blocks: dict[int, Json] = {}
    pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
    for event in events:
        match event.get("type"):
            case "message_start":
                body |= event["message"]
            case "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                for key in event["delta"].keys() & {"text", "thinking", "signature", "partial_json"}:
                    pieces[event["index"], key].append(event["delta"][key])
            case "message_delta":
                counted = {key: value for key, value in (event.get("usage") or {}).items() if value}
                body |= event["delta"] | {"usage": (body.get("usage") or {}) | counted}
    for (index, key), texts in pieces.items():
        if key != "partial_json":
            blocks[index][key] = blocks[index].get(key, "") + "".join(texts)
        elif any(texts):
            blocks[index]["input"] = fields.decode_call("", "", "".join(texts)).arguments
    ended = body.get("stop_reason") or any(event.get("type") == "message_stop" for event in events)
    return body | {"content": list(blocks.values())} if ended else None


def fragment(event: Json) -> str | None:
    match event:
        case {"type": "message_delta" | "message_stop"} | {"content_block": {"type": "tool_use"}}:
            return None
        case {"delta": {"text": str(text)} | {"thinking": str(text)}}:
            return text
    return ""


def _encode_blocks(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.call, "content": message.text}
        yield result | {"is_error": message.failed}
        return
    calls = map(_encode_call, message.calls)
    for block in message.native or [{"type": "text", "text": message.text}]:
        if block["type"] == "tool_use":
            yield next(calls)
        elif block["type"] != "text" or block["text"].strip():  # the API refuses blank text
            yield block
    yield from calls


def _encode_call(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": fields.object_arguments(call)}


def _decode_assistant(blocks: list[Json]) -> Message:
    uses = (block for block in blocks if block["type"] == "tool_use")
    calls = (fields.decode_call(use.get("id"), use.get("name"), use.get("input")) for use in uses)
    thought = any("thinking" in block["type"] for block in blocks)
    return Message("assistant", fields.prose(blocks), tuple(calls), native=blocks if thought else None)


def _decode_result(block: Json) -> Message:
    text = fields.text(block.get("content"))
    return Message("tool", text, call=block["tool_use_id"], failed=bool(block.get("is_error")))
