"""OpenAI's Responses. A tool inside a namespace is named `namespace.tool`, which no plain name can be."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from turnproof.models.conversation import Message, Reply, Request, Tool, ToolCall
from turnproof.models.dialects import chat, fields
from turnproof.models.dialects.fields import Json
from turnproof.models.thinking import openai_effort
from turnproof.stops import CUT_OFF

PATH = "/responses"
OWN_CLIENT: Json = {"stream": True}
_CALLS = ("function_call", "custom_tool_call")
_ENDS = ("response.completed", "response.incomplete", "response.done")

headers = chat.headers
thinking_of = chat.thinking_of


def encode_request(request: Request, model: str, thinking: str | None) -> Json:
    items = [item for message in request.messages for item in _encode_items(message)]
    body: Json = {"model": model, "instructions": request.system, "input": items, "store": False}
    # With nothing stored, reasoning can be sent back only in its encrypted form.
    body["include"] = ["reasoning.encrypted_content"]
    if request.tools:
        # Strict mode, the default, would make every optional argument required.
        body["tools"] = [
            {"type": "function", "strict": False, "name": tool.name}
            | {"description": tool.description, "parameters": tool.parameters}
            for tool in request.tools
        ]
    if thinking:
        body["reasoning"] = {"effort": openai_effort(thinking)}
    return body


def decode_request(body: Json) -> Request:
    system = [body["instructions"]] if body.get("instructions") else []
    messages: list[Message] = []
    tools = list(body.get("tools") or ())
    items = body["input"]
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        kind, role = item.get("type", "message"), item.get("role")
        if kind == "additional_tools":
            tools += item["tools"]
        elif kind.endswith("_output"):
            messages.append(Message("tool", fields.text(item.get("output")), call=item.get("call_id") or ""))
        elif role == "user":
            messages += (Message("user", text) for text in fields.texts(item["content"]))
        elif role in ("system", "developer") and messages:
            messages.append(fields.reminder(item["content"]))
        elif role in ("system", "developer"):
            system.append(fields.text(item["content"]))
        elif role == "assistant" or kind.endswith("_call"):
            # One response is several items in a row.
            said = messages.pop() if messages and messages[-1].role == "assistant" else Message("assistant")
            more = _decode_output([item])
            messages.append(replace(said, text=said.text + more.text, calls=said.calls + more.calls))
    return Request("\n\n".join(system), tuple(messages), tuple(_decode_tools(tools)))


def encode_reply(reply: Reply, model: str) -> Json:
    output: list[Json] = []
    if reply.message.text:
        part = {"type": "output_text", "text": reply.message.text, "annotations": []}
        output.append({"type": "message", "id": _id("msg"), "role": "assistant", "content": [part]})
    for call in reply.message.calls:
        if isinstance(call.arguments, str):
            freeform = {"call_id": call.id, "name": call.name, "input": call.arguments}
            output.append({"type": "custom_tool_call", "id": _id("ctc")} | freeform)
        else:
            output.append(_encode_call(call) | {"id": _id("fc")})
    return {
        "id": _id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "status": "incomplete" if reply.stop in CUT_OFF else "completed",
        "incomplete_details": {"reason": reply.stop} if reply.stop in CUT_OFF else None,
        "model": model,
        "output": [item | {"status": "completed"} for item in output],
        "usage": {
            "input_tokens": reply.usage.input,
            "input_tokens_details": {"cached_tokens": reply.usage.cached},
            "output_tokens": reply.usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.usage.input + reply.usage.output,
        },
    }


def decode_reply(body: Json) -> Reply:
    stop = (body.get("incomplete_details") or {}).get("reason") or body.get("status") or ""
    return Reply(
        replace(_decode_output(body["output"]), native=body["output"]),
        fields.decode_usage(body.get("usage") or {}, "input_tokens", "output_tokens"),
        str(stop),
    )


def spell(reply: Reply, model: str) -> Iterator[Json]:
    for number, event in enumerate(_spell(encode_reply(reply, model))):
        yield event | {"type": f"response.{event['type']}", "sequence_number": number}


def assemble(events: Sequence[Json]) -> Json | None:
    end = next((event for event in reversed(events) if event.get("type") in _ENDS), None)
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    # Some servers leave the output out of the last event.
    return end and end["response"] | {"output": items or end["response"].get("output") or []}


def fragment(event: Json) -> str | None:
    if event.get("type") in _ENDS or (event.get("item") or {}).get("type", "").endswith("_call"):
        return None
    return str(event.get("delta", ""))


def _spell(response: Json) -> Iterator[Json]:
    yield {"type": "created", "response": response | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            (part,) = item["content"]
            yield place | {"type": "output_item.added", "item": item | {"content": []}}
            yield place | {"type": "content_part.added", "content_index": 0, "part": part | {"text": ""}}
            yield place | {"type": "output_text.delta", "content_index": 0, "delta": part["text"]}
        else:
            key = "arguments" if "arguments" in item else "input"
            yield place | {"type": "output_item.added", "item": item | {key: ""}}
            yield place | {"type": f"{item['type']}_{key}.delta", "delta": item[key]}
        yield place | {"type": "output_item.done", "item": item}
    yield {"type": response["status"], "response": response}


def _id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(8)}"


def _encode_items(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.call, "output": message.text}
    elif message.native:
        calls = iter(message.calls)
        for item in message.native:
            yield item | _encode_call(next(calls)) if item.get("type") in _CALLS else item
    else:
        if message.text or not message.calls:
            yield {"type": "message", "role": message.role, "content": message.text}
        yield from map(_encode_call, message.calls)


def _encode_call(call: ToolCall) -> Json:
    namespace, _, name = call.name.rpartition(".")
    item = {
        "type": "function_call",
        "call_id": call.id,
        "name": name,
        "arguments": fields.text_arguments(call),
    }
    return item | {"namespace": namespace} if namespace else item


def _decode_output(items: list[Json]) -> Message:
    said = (item.get("content") for item in items if item.get("type", "message") == "message")
    calls = (_decode_call(item) for item in items if item.get("type") in _CALLS)
    return Message("assistant", "\n".join(map(fields.prose, said)), tuple(calls))


def _decode_call(item: Json) -> ToolCall:
    name = f"{item['namespace']}.{item['name']}" if item.get("namespace") else item.get("name")
    return fields.decode_call(item.get("call_id"), name, item.get("arguments", item.get("input")))


def _decode_tools(tools: Iterable[Json], prefix: str = "") -> Iterator[Tool]:
    for tool in tools:
        name = prefix + (tool.get("name") or tool["type"])
        if tool.get("type") == "namespace":
            yield from _decode_tools(tool["tools"], f"{name}.")
        else:
            yield Tool(name, tool.get("description", ""), tool.get("parameters") or {})
