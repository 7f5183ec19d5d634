"""Chat completions, as OpenAI defined it and as compatible servers bend it."""

import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Any

from turnproof.models.conversation import Message, Reply, Request, Tool, ToolCall
from turnproof.models.dialects import fields
from turnproof.models.dialects.fields import DONE, Json
from turnproof.models.thinking import openai_effort

PATH = "/chat/completions"
OWN_CLIENT: Json = {"stream": True, "stream_options": {"include_usage": True}}
_REASONING = ("reasoning_content", "reasoning", "reasoning_details")
_SIGNATURE = "extra_content"  # where Gemini signs the thoughts behind a call


def headers(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def encode_request(request: Request, model: str, thinking: str | None) -> Json:
    system = [{"role": "system", "content": request.system}] if request.system else []
    body: Json = {"model": model, "messages": [*system, *map(_encode_message, request.messages)]}
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                },
            }
            for tool in request.tools
        ]
    if thinking:
        body["reasoning_effort"] = openai_effort(thinking)
    return body


def thinking_of(body: Json) -> str | None:
    effort: str | None = body.get("reasoning_effort") or (body.get("reasoning") or {}).get("effort")
    return effort and f"effort {effort}"


def decode_request(body: Json) -> Request:
    system: list[str] = []
    messages: list[Message] = []
    for entry in body["messages"]:
        content = entry.get("content")
        match entry["role"]:
            case "assistant":
                messages.append(_decode_assistant(entry))
            case "tool":
                messages.append(Message("tool", fields.text(content), call=entry["tool_call_id"]))
            case "user":
                messages.append(Message("user", fields.text(content)))
            case _ if messages:
                messages.append(fields.reminder(content))
            case _:
                system.append(fields.text(content))
    functions = (tool[tool.get("type", "function")] for tool in body.get("tools") or ())
    tools = (
        Tool(tool["name"], tool.get("description", ""), tool.get("parameters") or {}) for tool in functions
    )
    return Request("\n\n".join(system), tuple(messages), tuple(tools))


def encode_reply(reply: Reply, model: str) -> Json:
    finish = reply.stop or ("tool_calls" if reply.message.calls else "stop")
    return {
        "id": f"chatcmpl-{secrets.token_hex(8)}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": _encode_message(reply.message), "finish_reason": finish}],
        "usage": {
            "prompt_tokens": reply.usage.input,
            "completion_tokens": reply.usage.output,
            "total_tokens": reply.usage.input + reply.usage.output,
            "prompt_tokens_details": {"cached_tokens": reply.usage.cached},
        },
    }


def decode_reply(body: Json) -> Reply:
    usage = fields.decode_usage(body.get("usage") or {}, "prompt_tokens", "completion_tokens")
    choice = body["choices"][0]
    return Reply(_decode_assistant(choice["message"]), usage, str(choice.get("finish_reason") or ""))


def spell(reply: Reply, model: str) -> Iterator[Json]:
    chunk: Json = encode_reply(reply, model) | {"object": "chat.completion.chunk"}
    (choice,), usage = chunk.pop("choices"), chunk.pop("usage")
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        call["index"] = index
    yield chunk | {"choices": [{"index": 0, "delta": choice.pop("message"), "finish_reason": None}]}
    yield chunk | {"choices": [choice | {"delta": {}}], "usage": usage}
    yield DONE


def assemble(events: Sequence[Json]) -> Json | None:
    choices = [event["choices"][0] for event in events if event.get("choices")]
    finish = next((choice["finish_reason"] for choice in choices if choice.get("finish_reason")), None)
    if not finish and not (choices and DONE in events):
        return None
    deltas = [choice.get("delta") or choice.get("message") or {} for choice in choices]
    message: Json = {"role": "assistant", "tool_calls": _assemble_calls(deltas)}
    message["content"] = "".join(text for delta in deltas for text in fields.texts(delta.get("content")))
    for key in _REASONING:
        if pieces := [delta[key] for delta in deltas if delta.get(key)]:
            listed = isinstance(pieces[0], list)
            message[key] = [*piece for piece in pieces] if listed else "".join(pieces)
    usage = next((event["usage"] for event in reversed(events) if event.get("usage")), None)
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return events[0] | {"object": "chat.completion", "choices": [choice], "usage": usage}


def fragment(event: Json) -> str | None:
    choice = (event.get("choices") or [{}])[0]
    delta = choice.get("delta") or {}
    if event is DONE or choice.get("finish_reason") or delta.get("tool_calls"):
        return None
    return "".join(text for key in ("content", *_REASONING) for text in fields.texts(delta.get(key)))


def _assemble_calls(deltas: list[Json]) -> list[Json]:
    """A call begins where a name comes: servers leave out indexes, share index 0, and change ids midway."""
    calls: list[Json] = []
    by_index: dict[Any, Json] = {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or ()):
        function = piece.get("function") or {}
        call = by_index.get(piece.get("index")) or (calls[-1] if calls and "index" not in piece else None)
        if call is None or (function.get("name") and _begins_another(call, piece)):
            call = piece | {"function": {"name": "", "arguments": ""}}
            calls.append(call)
            by_index[call.pop("index", None)] = call
        call["id"] = call.get("id") or piece.get("id")
        call["function"]["name"] = call["function"]["name"] or function.get("name")
        if isinstance(arguments := function.get("arguments"), dict):
            call["function"]["arguments"] = arguments
        elif arguments:
            call["function"]["arguments"] = (call["function"]["arguments"] or "") + arguments
    return calls


def _begins_another(call: Json, piece: Json) -> bool:
    """Some servers repeat the name in every fragment of one call."""
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    if name != piece["function"]["name"]:
        return bool(name)
    whole = arguments != "" and isinstance(_decode_call(call).arguments, dict)
    renamed = piece.get("id") not in (None, "", call["id"])
    return whole and (renamed or piece["function"].get("arguments") not in (None, ""))


def _encode_message(message: Message) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call, "content": message.text}
    native = message.native or {}
    entry: Json = {"role": message.role, "content": message.text}
    entry |= {key: native[key] for key in _REASONING if key in native}
    signatures = native.get(_SIGNATURE) or [None] * len(message.calls)
    if message.calls:
        entry["content"] = message.text or None
        entry["tool_calls"] = list(map(_encode_call, message.calls, signatures, strict=False))
    return entry


def _encode_call(call: ToolCall, signature: Any) -> Json:
    function = {"name": call.name, "arguments": fields.text_arguments(call)}
    return {"id": call.id, "type": "function", "function": function} | (
        {_SIGNATURE: signature} if signature else {}
    )


def _decode_assistant(entry: Json) -> Message:
    calls = entry.get("tool_calls") or (
        [{"function": entry["function_call"]}] if entry.get("function_call") else []
    )
    native = {key: entry[key] for key in _REASONING if entry.get(key)}
    if any(_SIGNATURE in call for call in calls):
        native[_SIGNATURE] = [call.get(_SIGNATURE) for call in calls]
    text = fields.prose(entry.get("content") or entry.get("refusal"))
    return Message("assistant", text, tuple(map(_decode_call, calls)), native=native or None)


def _decode_call(call: Json) -> ToolCall:
    function = call.get("function") or call
    return fields.decode_call(call.get("id"), function.get("name"), function.get("arguments"))
