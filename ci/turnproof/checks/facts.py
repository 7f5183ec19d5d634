"""What a verdict says about an attempt whatever its status: its calls, milestones, usage and duration."""

import re
from collections.abc import Iterator
from typing import Any

from turnproof import trace as events
from turnproof.checks.transcript import Call, Moment, Transcript
from turnproof.fakes import UNMATCHED
from turnproof.verdict import Usage

CALL_AS_TEXT = (
    "A tool call came back as text, and so was not run. Check the server's tool parser and chat template."
)
_CALL_IN_TEXT = re.compile(
    r"<tool_call>|<function[=_]|\[TOOL_CALLS\]|<\|python_tag\|>"
    r'|\A\s*(```\w*\s*)?\[?\s*\{\s*"name"\s*:\s*"[^"]+"\s*,\s*"(arguments|parameters)"\s*:'
)


def facts_of(transcript: Transcript) -> dict[str, Any]:
    """Fields of a Verdict."""
    ready = [event for _, event in transcript.each(events.AgentReady)]
    results = [event for _, event in transcript.each(events.Concluded)]
    moments = transcript.moments
    reached = (_milestone(moment.event) for moment in moments)
    return {
        "validation_outcome": results[-1].validation_outcome if results else "skipped",
        "calls": [_in_brief(m) for m in moments if isinstance(m, Call) or isinstance(m.event, events.Said)],
        "milestones": [] if transcript.is_imported else list(dict.fromkeys(filter(None, reached))),
        "notes": list(dict.fromkeys(_notes(transcript))),
        "requested": list(dict.fromkeys(_requested(transcript))),
        "stop_reasons": list(
            dict.fromkeys(reply.stop for _, reply in transcript.each(events.ModelResponded) if reply.stop)
        ),
        "agent_version": ready[0].version if ready else None,
        "protections": ready[0].protections if ready else (),
        "retries": sum(not failure.final for _, failure in transcript.each(events.ModelFailed)),
        "usage": sum((reply.usage for _, reply in transcript.each(events.ModelResponded)), Usage()),
        "duration": round(moments[-1].event.at - moments[0].event.at, 3) if moments else 0,
    }


def _notes(transcript: Transcript) -> Iterator[str]:
    yield from (note.text for _, note in transcript.each(events.Noted))
    if transcript.of_kind("handled") and not transcript.of_kind("step-started"):
        yield "The agent took the prompt for a slash command, and no model was asked."
    for call in transcript.calls:
        if not call.ok and (call.is_fake or call.tool != "bash") and UNMATCHED in (call.output or ""):
            yield f"{str(call.output)[str(call.output).index(UNMATCHED) :].strip()}, so that call failed."
    if any(_CALL_IN_TEXT.search(said.text) for _, said in transcript.each(events.Said)):
        yield CALL_AS_TEXT


def _requested(transcript: Transcript) -> Iterator[str]:
    for _, request in transcript.each(events.ModelRequested):
        if request.model:
            yield f"{request.model} ({request.thinking or 'no thinking setting'})"


def _in_brief(moment: Moment) -> str:
    thread = "" if moment.thread == events.ROOT else f"thread {moment.thread}: "
    if not isinstance(moment, Call):
        return f"{thread}(prose)"
    return f"{thread}{moment.tool}{'' if moment.ok else ' (failed)'}"


def _milestone(event: events.Event) -> str | None:
    match event:
        case events.TaskChanged(status="in_progress" | "completed"):
            return f"task {event.task} {event.status}"
        case events.RunEnded():
            return f"run {event.run} of thread {event.thread} {event.outcome}"
        case events.ThreadStarted(parent=str()):
            return f"thread {event.thread} delegated"
        case events.GateHeld():
            return f"gate {event.gate} reached"
        case events.GateAnswered():
            return f"gate {event.gate} answered {event.status}"
        case events.DeliveryChanged():
            return f"result of thread {event.child} {event.state}"
        case events.Intervened():
            return event.action
    return None
