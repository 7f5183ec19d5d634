"""The scripted model. It keeps no state and sees only the request, as a real model does."""

import json
import re
import secrets
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from turnproof.models import templates, tools
from turnproof.models.conversation import Message, Reply, Request, ToolCall
from turnproof.models.script import Part, ResultReader, Script, ScriptedCall, Step

Origin = Literal["host", "extension", "parent"]
UNMATCHED = "No part of the script matches this wake or subagent. Add a part with `when`."

_POLL = "write_stdin"
_STILL_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)
_STOP_HOOK = re.compile(r"^(Stop hook feedback:|<hook_prompt)", re.MULTILINE)
_REMINDER = re.compile(
    r"<(system-reminder|task-notification|subagent_notification)>.*?(?:</\1>|\Z)", re.DOTALL
)
# Codex 0.177 puts lines such as `Wall time: …` and `Output:` before a result.
_JSON_START = re.compile(r"^[{\[]", re.MULTILINE)


class Cue(NamedTuple):
    """What the request alone does not tell: who gave the newest prompt, and which turn this is.

    A turn `is_unprompted` if it is a restart or a wait, so that its own part can only be for a wake.
    A wake `is_early` if the next turn is the one that waits, and has yet to begin.
    """

    origin: Origin = "host"
    turn: int | None = None
    is_unprompted: bool = False
    is_early: bool = False


def play(script: Script, request: Request, cue: Cue | None = None) -> Reply:
    if polls := _polls(request):
        return Reply(Message("assistant", calls=polls))
    part, step = _next_step(script, request.messages, cue or Cue())
    calls = tuple(call for scripted in step.calls for call in _calls(scripted, request, script))
    text = templates.fill(step.say, partial(_lookup, request.messages, script, None))
    number = script.parts.index(part) + 1 if part else None
    return Reply(Message("assistant", text if text or calls else "Done.", calls), part=number)


def newest(messages: Sequence[Message]) -> list[Message]:
    """The messages since the model last spoke."""
    return list(takewhile(lambda message: message.role != "assistant", reversed(messages)))[::-1]


def _polls(request: Request) -> tuple[ToolCall, ...]:
    """Codex hands a slow command back while it runs. A script's step waits for it, as on other agents."""
    if not any(tool.name == _POLL for tool in request.tools):
        return ()
    calls = {call.id: call.arguments for message in request.messages for call in message.calls}
    waited_for = (
        message.text
        for message in newest(request.messages)
        if isinstance(arguments := calls.get(message.call), dict)
        and not arguments.keys() & {"background", "tty"}
        and ("yield_time_ms" not in arguments or message.call.startswith(_POLL))
    )
    sessions = (found[1] for found in map(_STILL_RUNNING.search, waited_for) if found)
    return tuple(
        ToolCall(f"{_POLL}_{secrets.token_hex(6)}", _POLL, {"session_id": int(id), "yield_time_ms": 300_000})
        for id in sessions
    )


def _next_step(script: Script, messages: Sequence[Message], cue: Cue) -> tuple[Part | None, Step]:
    taken, origin = 0, cue.origin
    playable = _playable(script, cue)
    for index, message in reversed(list(enumerate(messages))):
        if message.role == "assistant":
            taken += not (message.calls and message.calls[0].id.startswith(_POLL))
            continue
        parts = [part for part in playable if part.when is not None and re.search(part.when, message.text)]
        if not parts:
            from_hook = message.role == "user" and _STOP_HOOK.search(message.text)
            if not (from_hook or _is_prompt(message, messages[:index])):
                continue
            from_agent = origin == "extension" or from_hook
            has_spoken = any(earlier.role == "assistant" for earlier in messages[:index])
            for_this_turn = any(part.turn and part.when is None for part in playable)
            if origin == "parent" or (
                from_agent and has_spoken and not ((cue.is_unprompted or cue.is_early) and for_this_turn)
            ):
                return None, Step(say=UNMATCHED)
            parts = [part for part in playable if part.when is None]
        if parts:
            return parts[0], parts[0].steps[taken] if taken < len(parts[0].steps) else Step()
        break
    return None, Step()


def _playable(script: Script, cue: Cue) -> list[Part]:
    """In the order in which they are tried."""
    own = [part for part in script.parts if cue.turn and part.turn == cue.turn]
    if cue.turn and cue.is_early:
        own = [part for part in own if part.when is not None]
        own += [part for part in script.parts if part.turn == cue.turn + 1]
    return [*own, *(part for part in script.parts if part.turn is None)]


def _is_prompt(message: Message, before: Sequence[Message]) -> bool:
    """Whether this is a real user message, and not an agent's reminder or the text of a skill."""
    if message.role != "user" or not _REMINDER.sub("", message.text).strip():
        return False
    last = next((earlier for earlier in reversed(before) if earlier.role == "assistant"), None)
    return not (last and any(call.name == "Skill" for call in last.calls))


def _calls(scripted: ScriptedCall, request: Request, script: Script) -> Iterator[ToolCall]:
    items = [None] if scripted.each is None else _all_seen(newest(request.messages), scripted.each)
    for item in items:
        lookup = partial(_lookup, request.messages, script, item)
        arguments = templates.fill(scripted.arguments, lookup)
        if (
            script.given
            and scripted.tool == "bash"
            and isinstance(command := scripted.arguments.get("command"), str)
        ):
            arguments["command"] = templates.fill_command(command, lookup, frozenset(script.given))
        yield ToolCall(f"call_{secrets.token_hex(6)}", *tools.native(scripted.tool, arguments, request))


def _lookup(messages: Sequence[Message], script: Script, item: str | None, name: str) -> Any:
    match name:
        case "item" if item is not None:
            return item
        case "seen":
            return partial(_seen, messages)
        case "all_seen":
            return partial(_all_seen, messages)
    return script.given[name] if name in script.given else _result(messages, script.read, name)


def _matches(messages: Sequence[Message], pattern: str) -> list[str]:
    regex = templates.regex(pattern)
    found = (
        match[min(regex.groups, 1)]
        for message in messages
        if message.role != "assistant"
        for match in regex.finditer(message.text)
    )
    return [text for text in found if text is not None]


def _seen(messages: Sequence[Message], pattern: str) -> Any:
    matches = _matches(messages, pattern)
    return matches[-1] if matches else templates.not_seen()


def _all_seen(messages: Sequence[Message], pattern: str) -> list[str]:
    return list(dict.fromkeys(_matches(messages, pattern)))


def _result(messages: Sequence[Message], read: ResultReader | None, tool: str) -> Any:
    """The tool's latest successful result: its JSON, and the fields that are read from its text."""
    names = {call.id: call.name for message in messages for call in message.calls}
    name = tools.spelling(tool, names.values())
    if name is None:
        return None
    for message in reversed(messages):
        if message.role == "tool" and not message.failed and names.get(message.call) == name:
            if (fields := read(tool, message.text) if read else {}) is None:
                continue
            match _json(message.text):
                # Only Messages can mark a result as failed; elsewhere a refusal is known by its shape.
                case {"error": _, **rest} if not rest:
                    pass
                case result if fields:
                    return (result if isinstance(result, dict) else {}) | fields
                case result if result is not None:
                    return result
    return None


def _json(text: str) -> Any:
    """The JSON in a tool's result, out of the wrappers that agents put round an MCP result."""
    if not (start := _JSON_START.search(text)):
        return None
    try:
        value, _ = json.JSONDecoder().raw_decode(text, start.start())
    except ValueError, RecursionError:
        return None
    match value:
        case [{"type": "text", "text": str(inner)}] | {"content": [{"type": "text", "text": str(inner)}]}:
            return _json(inner)
        case {"result": str(inner), **rest} if not rest:
            return _json(inner) or value
    return value
