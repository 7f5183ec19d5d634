"""From a trace to a verdict. It reads nothing else, so a kept trace can be graded again."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from turnproof import trace as events
from turnproof.checks.check import Check
from turnproof.checks.conduct import Never
from turnproof.checks.effects import Outcome
from turnproof.checks.transcript import Call, Moment, Transcript
from turnproof.errors import FailureCause, Fault
from turnproof.runner.gates import REFUSAL
from turnproof.scenario.binding import BadTemplate, bind
from turnproof.scenario.loading import ScenarioFile
from turnproof.scenario.schema import Scenario
from turnproof.verdict import Finding, Planned, Usage, Verdict

_DISK_FULL = "No space left on device"
_ACCEPTED = Outcome(
    outcome="accepted", rule="The validator accepts the answer. A forced acceptance is not one."
)


def grade(
    planned: Planned, file: ScenarioFile, trace: events.Trace, drawn: Scenario | None = None
) -> Verdict:
    """`drawn` is the scenario with the trace's values, for a caller that has it already."""
    transcript = Transcript(trace, file.scenario.results)
    facts = dict(planned) | _facts(transcript)
    try:
        timeout = _require_a_fair_trial(transcript)
        checks = checks_of(drawn or bound(file, trace))
        findings = list(_findings(checks, file, transcript))
        if not timeout and all(finding.severity == "minor" for finding in findings):
            _require_interventions(file.scenario, transcript)
    except Fault as fault:
        return Verdict(**facts, status="error", cause=fault.cause, message=str(fault))
    facts["notes"] += _idle_prohibitions(checks, transcript)
    failed = [finding.check for finding in findings]
    facts |= {
        "findings": findings,
        "failed_checks": failed,
        "passed_checks": [name for name in checks if name not in failed],
    }
    if invalid := [finding for finding in findings if finding.severity == "validity"]:
        return Verdict(**facts, status="error", cause="invalid", message=_main(invalid[0]))
    critical = [finding for finding in findings if finding.severity == "critical"]
    if critical and any(not call.ok and _DISK_FULL in (call.output or "") for call in transcript.calls):
        message = f"A tool of the agent's met a full disk ({_DISK_FULL}). Free some space, or set TMPDIR."
        return Verdict(**facts, status="error", cause="harness", message=message)
    graded = sum(check.severity != "validity" for check in checks.values())
    facts |= {"critical_passed": not (critical or timeout), "accuracy": 1 - len(findings) / graded}
    if not (critical or timeout):
        return Verdict(**facts, status="passed", message=_main(findings[0]) if findings else "")
    cause: FailureCause
    if refused := [gate.gate for _, gate in transcript.each(events.GateAnswered) if gate.status == REFUSAL]:
        cause, message = "dependency", f"The gate `{refused[0]}` answered {REFUSAL}."
    else:
        cause, message = ("timeout", timeout) if timeout else ("contract", _main(critical[0]))
    return Verdict(**facts, status="failed", cause=cause, message=message)


def bound(file: ScenarioFile, trace: events.Trace) -> Scenario:
    """The scenario with the values that this trace's attempt drew."""
    start = next((event for event in trace if isinstance(event, events.AttemptStarted)), None)
    try:
        return bind(file.scenario, start.values if start else {})
    except BadTemplate as bad:
        raise Fault("harness", f"The trace does not have this scenario's values: {bad}.") from None


def checks_of(scenario: Scenario) -> Mapping[str, Check]:
    if scenario.criteria is None or any(isinstance(check, Outcome) for check in scenario.checks.values()):
        return scenario.checks
    return {"validation-outcome": _ACCEPTED, **scenario.checks}


def _require_a_fair_trial(transcript: Transcript) -> str | None:
    """Raises Fault when the agent is not to be judged. Returns the message of a timeout, if there was one."""
    timeout = None
    for _, fault in transcript.each(events.Faulted):
        if fault.cause != "timeout":
            raise Fault(fault.cause, fault.message)
        timeout = fault.message
    for _, result in transcript.each(events.Concluded):
        if result.error and result.error.cause in ("judge", "harness"):
            raise Fault(result.error.cause, result.error.message)
    if not (timeout or transcript.of_kind("settled")):
        raise Fault("interrupted", "The trace ends before the agent had settled.")
    if not transcript.calls and not transcript.of_kind("said"):
        raise Fault("agent", "The agent made no call and said nothing, and an empty trace proves nothing.")
    return timeout


def _require_interventions(scenario: Scenario, transcript: Transcript) -> None:
    """An agent that was never put to the test has not passed it."""
    happened = Counter(event.action for _, event in transcript.each(events.Intervened))
    for action in Counter[events.Action](planned.do for planned in scenario.interventions) - happened:
        raise Fault("invalid", f"The intervention {action} never happened. Check its `after` and `hold`.")


def _findings(checks: Mapping[str, Check], file: ScenarioFile, transcript: Transcript) -> Iterator[Finding]:
    for name, check in checks.items():
        if breach := check.breach(transcript):
            if not breach.examined and not transcript.of_kind("faulted"):
                raise Fault("missing", f"The check {name} needs a new attempt: {breach.seen}.")
            place = file.document.place(("checks", name))
            yield Finding(
                check=name,
                severity=check.severity,
                rule=check.rule or (check.__doc__ or "").partition("\n")[0],
                expected=breach.expected,
                seen=breach.seen,
                step=(breach.at.step or None) if breach.at else None,
                event=breach.at.index if breach.at else None,
                file=place.shown_file,
                line=place.line,
            )


def _idle_prohibitions(checks: Mapping[str, Check], transcript: Transcript) -> Iterator[str]:
    """The scenario lists these tools, or it would not have loaded, but this agent does not have them."""
    sent = {tool for _, request in transcript.each(events.ModelRequested) for tool in request.tools or ()}
    for name, check in checks.items():
        for tool in (selector.tool for selector in check.never) if isinstance(check, Never) else ():
            if sent and tool and tool not in sent:
                yield f"The check {name} forbids {tool}, which the model was never offered."


def _main(finding: Finding) -> str:
    return f"{finding.check}: {finding.rule} Seen: {finding.seen}"


def _facts(transcript: Transcript) -> dict[str, Any]:
    """What a verdict says whatever its status."""
    ready = [event for _, event in transcript.each(events.AgentReady)]
    results = [event for _, event in transcript.each(events.Concluded)]
    moments = transcript.moments
    return {
        "validation_outcome": results[-1].validation_outcome if results else "skipped",
        "calls": [_in_brief(m) for m in moments if isinstance(m, Call) or isinstance(m.event, events.Said)],
        "milestones": list(dict.fromkeys(filter(None, (_milestone(moment.event) for moment in moments)))),
        "notes": list(dict.fromkeys(note.text for _, note in transcript.each(events.Noted))),
        "agent_version": ready[0].version if ready else None,
        "protections": ready[0].protections if ready else (),
        "retries": sum(not failure.final for _, failure in transcript.each(events.ModelFailed)),
        "usage": sum((reply.usage for _, reply in transcript.each(events.ModelResponded)), Usage()),
        "duration": round(moments[-1].event.at - moments[0].event.at, 3) if moments else 0,
    }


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
