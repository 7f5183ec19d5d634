"""Fields that all dialects have, in each of the shapes that servers give them."""

import re
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from turnproof.models.conversation import Message, Reply, Request, ToolCall
from turnproof.records import load_json
from turnproof.verdict import Usage

Json = dict[str, Any]
DONE: Json = {"type": "[DONE]"}
"""Stands for the line that ends a chat stream, which is not JSON."""

# Some chat templates put the opening tag in the prompt, and a reply that was cut off has no closing one.
_THOUGHTS = re.compile(r"\A(?:\s*<think>.*?(?:</think>|\Z)|(?:(?!<think>).)*?(?:^|\n)</think>)\s*", re.DOTALL)


def texts(content: Any) -> list[str]:
    """Content is null, text, or a list of parts of which only some are text."""
    if isinstance(content, str):
        return [content]
    parts = [content] if isinstance(content, dict) else content or ()
    return [
        part if isinstance(part, str) else part.get("text") or part.get("refusal") or ""
        for part in parts
        if isinstance(part, str)
        or part.get("type", "text") in ("text", "input_text", "output_text", "refusal")
    ]


def text(content: Any) -> str:
    return "\n".join(texts(content))


def prose(content: Any) -> str:
    return _THOUGHTS.sub("", "".join(texts(content)))


def reminder(content: Any) -> Message:
    """A system entry in the middle of a conversation: the model reads it, but no user wrote it."""
    return Message("user", f"<system-reminder>{text(content)}</system-reminder>")


def decode_call(call_id: Any, name: Any, arguments: Any) -> ToolCall:
    """Arguments come as JSON text, as an object, encoded twice, or not at all."""
    value = arguments
    for _ in range(2):
        if isinstance(value, str):
            try:
                value = load_json(value.strip() or "{}")
            except ValueError, RecursionError:
                break
    if not isinstance(value, dict | None):
        value = arguments if isinstance(arguments, str) else to_json(arguments).decode()
    return ToolCall(str(call_id or ""), str(name or ""), value or {})


def object_arguments(call: ToolCall) -> Json:
    """Servers refuse a history that holds broken arguments. The tool's result says what was wrong."""
    return call.arguments if isinstance(call.arguments, dict) else {}


def text_arguments(call: ToolCall) -> str:
    return to_json(object_arguments(call)).decode()


def decode_usage(usage: Json, tokens_in: str, tokens_out: str) -> Usage:
    """In either of OpenAI's dialects. Gemini and xAI count reasoning in the total, and not in the output."""
    read, written = (usage.get(f"{name}_details") or {} for name in (tokens_in, tokens_out))
    given, output = count(usage.get(tokens_in)), count(usage.get(tokens_out))
    reasoning = count(written.get("reasoning_tokens") or usage.get("reasoning_tokens"))
    whole = max(output + reasoning * (reasoning > output), count(usage.get("total_tokens")) - given)
    return Usage(
        input=given,
        output=whole,
        cached=count(read.get("cached_tokens")),
        cache_writes=count(read.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")),
        reasoning=reasoning or whole - output,
    )


def count(tokens: Any) -> int:
    return int(tokens) if isinstance(tokens, int | float) and 0 < tokens < 1e12 else 0


def with_distinct_ids(reply: Reply, request: Request) -> Reply:
    """Replace call ids that are missing or repeated, in a way that both ends of a relay agree on."""
    used = [call.id for message in request.messages for call in message.calls]
    calls = []
    for call in reply.message.calls:
        call_id = call.id if call.id and call.id not in used else f"tp{len(used):07}"
        used.append(call_id)
        calls.append(replace(call, id=call_id))
    return replace(reply, message=replace(reply.message, calls=tuple(calls)))
