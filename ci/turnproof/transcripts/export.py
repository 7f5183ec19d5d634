"""Writes a trace as ATIF v1.8. Calls have their canonical names, and each other thread is a subagent's."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from turnproof import trace as t
from turnproof.checks.transcript import Call, Moment, Results, Transcript
from turnproof.evidence.artifacts import has_cut_text, is_cut_mark
from turnproof.toolnames import SUBAGENT
from turnproof.transcripts.atif import OURS
from turnproof.transcripts.builder import UNKNOWN
from turnproof.transcripts.lines import Json
from turnproof.verdict import Usage

VERSION = "ATIF-v1.8"


def as_atif(trace: t.Trace, name: str, agent: str, model: str) -> Json | None:
    """Give it only what is redacted already. None if the main thread has no step."""
    transcript = Transcript(trace, Results())
    version = next((ready.version for _, ready in transcript.each(t.AgentReady)), UNKNOWN)
    start = next((start for _, start in transcript.each(t.AttemptStarted)), t.AttemptStarted())
    threads: dict[str, _Trajectory] = defaultdict(
        lambda: _Trajectory(dated=start.imported and "times" not in start.gaps)
    )
    for moment in transcript.moments:
        threads[moment.thread].add(moment)
    main = threads.pop(t.ROOT, None)
    if not (main and main.steps):
        return None
    described = {"name": agent, "version": version, "model_name": model}
    others = {thread: own for thread, own in threads.items() if own.steps}
    for thread, own in others.items():
        main.refer_to(thread, own)
    notes = dict.fromkeys(
        [
            *(note.text for _, note in transcript.each(t.Noted)),
            *(f.message for _, f in transcript.each(t.Faulted)),
        ]
    )
    return _without_none(
        main.trajectory(described, list(others.values()))
        | {
            "session_id": name,
            "notes": "\n".join(notes) or None,
            "subagent_trajectories": [
                own.trajectory(described, []) | {"trajectory_id": thread} for thread, own in others.items()
            ]
            or None,
            "extra": {OURS: {"gaps": start.gaps | _gaps_of(transcript)}},
        }
    )


def _gaps_of(transcript: Transcript) -> dict[t.Gap, str]:
    """So that checks on the export do not take a part of the trace for the whole."""
    gaps: dict[t.Gap, str] = {}
    if transcript.of_kind("faulted") or not transcript.of_kind("settled"):
        gaps["end"] = "The attempt ended before the agent had settled."
    for event in (moment.event for moment in transcript.moments):
        if is_cut_mark(event):
            gaps["lines"] = "Events were cut from the trace when it was published. Export its evidence."
        elif isinstance(event, t.ToolReturned) and has_cut_text(event):
            gaps["outputs"] = "A long result was cut from the trace."
        elif isinstance(event, t.ToolCalled | t.Said | t.Prompted) and has_cut_text(event):
            gaps.setdefault("lines", "A long call or message was cut from the trace.")
    return gaps


class _Trajectory:
    """One thread's steps. The clock of a trace that is not `dated` has no date."""

    def __init__(self, dated: bool) -> None:
        self.steps: list[Json] = []
        self._dated = dated
        self._responses: dict[int, Json] = {}
        self._replies: list[t.ModelResponded] = []
        self._starts: list[tuple[int, Json]] = []
        """Each step, with the index in the trace of its first event."""
        self._is_running = False

    def add(self, moment: Moment) -> None:
        match event := moment.event:
            case t.Prompted():
                self._new(moment, "user", event.text, steers=self._is_running)
            case t.Notified() | t.Handled():
                self._new(moment, "system", event.text if isinstance(event, t.Notified) else event.output)
            case t.RunStarted():
                self._is_running = True
                if event.trigger != "prompt" and not (self.steps and self.steps[-1]["source"] == "user"):
                    self._new(moment, "system", f"A new run, by {event.trigger}.", trigger=event.trigger)
            case t.RunEnded():
                self._is_running = False
                if self.steps and event.outcome != "completed":
                    _keep(self.steps[-1], outcome=event.outcome)
            case t.ModelResponded(role="agent"):
                self._replies.append(event)
                step = self._response(moment)
                step |= _without_none(
                    {"model_name": event.model, "metrics": _metrics(event.usage, event.cost)}
                )
                _keep(step, stop=event.stop)
            case t.Said():
                step = self._response(moment)
                step["message"] += f"\n{event.text}" if step["message"] else event.text
            case t.ToolCalled() if isinstance(moment, Call):
                self._called(moment, event)

    def refer_to(self, thread: str, other: _Trajectory) -> None:
        """From the last step before the other began that started a subagent, or else just the last."""
        earlier = [step for index, step in self._starts if index < other._starts[0][0]] or self.steps[:1]
        starting = [
            s for s in earlier if any(c["function_name"] == SUBAGENT for c in s.get("tool_calls", ()))
        ]
        results = (starting or earlier)[-1].setdefault("observation", {"results": []})["results"]
        results.append({"subagent_trajectory_ref": [{"trajectory_id": thread}]})

    def trajectory(self, agent: Json, subagents: list[_Trajectory]) -> Json:
        """Its totals include its subagents'."""
        replies = [reply for thread in (self, *subagents) for reply in thread._replies]
        costs = [reply.cost for reply in replies if reply.cost is not None]
        usage = sum((reply.usage for reply in replies), Usage())
        metrics = _metrics(usage, sum(costs) if costs and len(costs) == len(replies) else None) or {}
        totals = {f"total_{name}": count for name, count in metrics.items() if name != "extra"}
        return {
            "schema_version": VERSION,
            "agent": agent,
            "steps": self.steps,
            "final_metrics": totals | {"total_steps": len(self.steps)},
        }

    def _called(self, call: Call, event: t.ToolCalled) -> None:
        step = self._response(call)
        written = {"tool_call_id": event.call, "function_name": call.tool, "arguments": call.arguments}
        step.setdefault("tool_calls", []).append(_keep(written, native=event.native, fake=event.fake))
        if call.output is not None:
            result: Json = {"source_call_id": event.call, "content": call.output}
            if not call.assumed:
                result["extra"] = {"is_error": not call.ok}
            results = step.setdefault("observation", {"results": []})["results"]
            results.append(_keep(result, late=call.late, assumed=call.assumed))

    def _response(self, moment: Moment) -> Json:
        if moment.step not in self._responses:
            self._responses[moment.step] = self._new(moment, "agent", "")
        return self._responses[moment.step]

    def _new(self, moment: Moment, source: str, message: str, **ours: Any) -> Json:
        step: Json = {"step_id": len(self.steps) + 1, "source": source, "message": message}
        if self._dated:
            step["timestamp"] = datetime.fromtimestamp(moment.event.at, UTC).isoformat()
        self.steps.append(_keep(step, **ours))
        self._starts.append((moment.index, step))
        return step


def _keep(record: Json, **ours: Any) -> Json:
    """Put what ATIF has no field for under the record's `extra`."""
    if given := {name: value for name, value in ours.items() if value}:
        record.setdefault("extra", {}).setdefault(OURS, {}).update(given)
    return record


def _metrics(usage: Usage, cost: float | None) -> Json | None:
    if usage == Usage() and cost is None:
        return None
    return _without_none(
        {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "cached_tokens": usage.cached,
            "cost_usd": cost,
            "extra": {"cache_creation_input_tokens": usage.cache_writes, "reasoning_tokens": usage.reasoning},
        }
    )


def _without_none(record: Json) -> Json:
    return {name: value for name, value in record.items() if value is not None}
