"""From a trace to a verdict. It reads nothing else, so a saved trace can be graded again."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from turnproof import trace as events
from turnproof.checks import blind_spots, bypasses, imported, machine
from turnproof.checks.check import Breach, Check
from turnproof.checks.facts import CALL_AS_TEXT, facts_of
from turnproof.checks.mistakes import Mistake, in_order
from turnproof.checks.needs import CannotTell
from turnproof.checks.selectors import Selector
from turnproof.checks.transcript import Results, Transcript
from turnproof.documents import Place
from turnproof.errors import Cause, Fault
from turnproof.toolnames import tool_key
from turnproof.verdict import Finding, Planned, Status, Verdict


@dataclass(frozen=True)
class Rules:
    """What a trace is graded by. `place` finds a check in its file. All `interventions` must happen."""

    checks: Mapping[str, Check]
    results: Results
    place: Callable[[str], Place]
    interventions: Sequence[events.Action] = ()
    fake_commands: Collection[str] = ()
    denied: Sequence[Selector] = ()
    undecidable: Mapping[str, CannotTell] = field(default_factory=dict)
    """The checks that cannot be applied to this trace at all."""


@dataclass
class _Checked:
    """What the checks made of a trace. `undecided` says what each of those lacks."""

    passed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    undecided: dict[str, CannotTell] = field(default_factory=dict)

    def first(self, severity: str) -> Finding | None:
        return next((finding for finding in self.findings if finding.severity == severity), None)


def grade(planned: Planned, rules: Rules, trace: events.Trace) -> Verdict:
    transcript = Transcript(trace, rules.results)
    fields: dict[str, Any] = dict(planned) | facts_of(transcript)
    try:
        cut_short = _require_a_finished_attempt(rules, transcript)
        checked = _check(rules, transcript)
    except Fault as fault:
        if not (broken := _broken_in_spite_of(fault, rules, transcript)):
            return Verdict(**fields, status="error", cause=fault.cause, message=str(fault))
        cut_short, checked = None, broken
        fields["notes"].append(f"It then met the error {fault.cause}: {fault}")
    status, cause, message = _decide(checked, cut_short, rules, transcript)
    if status != "passed" and CALL_AS_TEXT in fields["notes"]:
        message = f"{message} {CALL_AS_TEXT}"
    fields["notes"] += (*_prohibitions_on_absent_tools(rules, transcript), *_unasked(rules, transcript))
    if status == "passed" and not (checked.passed or checked.findings or transcript.is_imported):
        fields["notes"].append("No check applied, since none had its `when` met.")
    if status != "error":
        decided = len(checked.findings) + sum(
            rules.checks[name].severity != "validity" for name in checked.passed
        )
        fields["critical_passed"] = status == "passed"
        fields["accuracy"] = 1 - len(checked.findings) / decided if decided else None
    return Verdict(
        **fields,
        status=status,
        cause=cause,
        message=message,
        findings=tuple(checked.findings),
        failed_checks=tuple(finding.check for finding in checked.findings),
        passed_checks=tuple(checked.passed),
        undecided_checks=tuple(checked.undecided),
        skipped_checks=tuple(checked.skipped),
    )


def breach_of(check: Check, transcript: Transcript) -> Breach | None:
    """Raises CannotTell where the check would hold only because evidence is missing."""
    if breach := check.breach_in_scope(transcript):
        return breach
    part = check.scope(transcript)
    for need in check.needs:
        need.read(part)
    return None


def _require_a_finished_attempt(rules: Rules, transcript: Transcript) -> events.Faulted | None:
    """Raises Fault when the agent cannot be judged. Returns the timeout or the limit that cut it short."""
    expected = [selector for check in rules.checks.values() for selector in check.selectors]
    for moment, thrown in transcript.each(events.ExtensionFailed):
        if not any(selector.picks(moment) for selector in expected):
            raise Fault("agent", f"{thrown.extension} failed: {thrown.error}")
    cut_short = None
    for _, fault in transcript.each(events.Faulted):
        if fault.cause not in ("timeout", "limit"):
            raise Fault(fault.cause, fault.message)
        cut_short = fault
    for _, result in transcript.each(events.Concluded):
        if result.error and result.error.cause in ("judge", "harness"):
            raise Fault(result.error.cause, result.error.message)
    if not (cut_short or transcript.of_kind("settled")):
        raise Fault("interrupted", "The trace ends before the agent had settled.")
    acted = transcript.calls or transcript.of_kind("said") or transcript.of_kind("handled")
    waited_in_vain = any(not waited.met for _, waited in transcript.each(events.Waited))
    if not (acted or waited_in_vain or (cut_short and cut_short.cause == "limit")):
        raise Fault("agent", "The agent made no call and said nothing, and an empty trace proves nothing.")
    return cut_short


def _broken_in_spite_of(fault: Fault, rules: Rules, transcript: Transcript) -> _Checked | None:
    """A failure that the fault can neither have caused nor have kept the agent from putting right.

    As an error it would be run again by `--resume`, and be lost.
    """
    if fault.cause not in ("auth", "provider", "budget", "judge"):
        return None
    finished = fault.cause == "judge" and _ended_with_no_validator(rules, transcript)
    open_questions = {
        name: CannotTell("the attempt did not finish")
        for name, check in rules.checks.items()
        if not (finished or check.stays_broken)
    }
    try:
        checked = _check(replace(rules, undecidable={**open_questions, **rules.undecidable}), transcript)
    except Fault:
        return None
    if not finished:
        checked.passed.clear()
        checked.findings = [finding for finding in checked.findings if not finding.unmet]
    return checked if _decide(checked, None, rules, transcript)[0] == "failed" else None


def _ended_with_no_validator(rules: Rules, transcript: Transcript) -> bool:
    """A validator that fails cannot give the agent its next try. The judge of a check comes afterwards."""
    has_one = any(check.subject == "outcome" for check in rules.checks.values())
    has_failed = any(end.error for _, end in transcript.each(events.Concluded))
    return bool(transcript.of_kind("settled")) and not (has_one or has_failed)


def _check(rules: Rules, transcript: Transcript) -> _Checked:
    checked, mistakes = _Checked(), []
    other_reading = imported.with_assumed_calls_failed(transcript)
    for name, check in rules.checks.items():
        try:
            if name in rules.undecidable:
                raise rules.undecidable[name]
            applies, breach = _outcome(check, transcript, rules)
            if other_reading:
                imported.require_alike(check, (applies, breach), _outcome(check, other_reading, rules))
        except CannotTell as lacking:
            checked.undecided[name] = lacking.with_traceback(None)
        else:
            if breach:
                mistakes.append(Mistake(name, check, breach))
            else:
                (checked.passed if applies else checked.skipped).append(name)
    checked.findings = [_finding(one, rules.place(one.name)) for one in in_order(mistakes, transcript)]
    return checked


def _outcome(check: Check, transcript: Transcript, rules: Rules) -> tuple[bool, Breach | None]:
    """Whether the check applies, and its breach. Raises CannotTell."""
    if transcript.is_imported:
        imported.require_recorded(check, transcript, rules.fake_commands)
    if check.turn and check.turn > len(transcript.of_kind("turn-started")):
        raise CannotTell(f"turn {check.turn} was not played")
    blind_spots.require_visible(check, transcript, rules.fake_commands)
    applies = check.applies(transcript)
    breach = breach_of(check, transcript) if applies else None
    if transcript.is_imported:
        imported.require_certain(check, applies, breach, transcript)
    bypasses.require_none(check, breach, transcript)
    if applies and not breach:
        blind_spots.require_no_unseen_work(check, transcript)
    return applies, breach


def _decide(
    checked: _Checked, cut_short: events.Faulted | None, rules: Rules, transcript: Transcript
) -> tuple[Status, Cause | None, str]:
    if invalid := checked.first("validity"):
        return "error", "invalid", _message(invalid)
    critical = checked.first("critical")
    if critical and not transcript.is_imported and (why := machine.full_disk(transcript)):
        return "error", "harness", why
    did_wrong = any(
        finding.severity == "critical" and rules.checks[finding.check].stays_broken and not finding.unmet
        for finding in checked.findings
    )
    if (critical or cut_short) and not did_wrong and (why := machine.narrow_sandbox(transcript)):
        return "error", "harness", why
    refused = next((gate for _, gate in transcript.each(events.GateAnswered) if gate.status >= 400), None)
    if refused and (critical or cut_short):
        return "failed", "dependency", f"The gate `{refused.gate}` answered {refused.status}."
    if cut_short:
        return "failed", cut_short.cause, cut_short.message
    # A failure counts only if the attempt is known to be valid.
    doubts = [name for name in checked.undecided if not critical or rules.checks[name].severity == "validity"]
    if doubts:
        lack = checked.undecided[doubts[0]]
        return "error", lack.cause, f"Cannot tell whether {doubts[0]} holds: {lack}. {lack.advice}"
    if critical:
        return "failed", rules.checks[critical.check].cause, _message(critical)
    happened = Counter(event.action for _, event in transcript.each(events.Intervened))
    if missed := Counter(rules.interventions) - happened:
        return (
            "error",
            "invalid",
            f"The intervention {min(missed)} never happened. Check its `after` and `hold`.",
        )
    return "passed", None, _message(checked.findings[0]) if checked.findings else ""


def _finding(mistake: Mistake, place: Place) -> Finding:
    name, check, breach, follows = mistake
    return Finding(
        check=name,
        severity=check.severity,
        rule=check.rule or f"Expected {breach.expected}.",
        expected=breach.expected,
        seen=breach.seen,
        unmet=breach.unmet or check.about_the_end,
        follows=follows,
        step=(breach.at.step or None) if breach.at else None,
        event=breach.at.index if breach.at else None,
        file=place.shown_file,
        line=place.line,
    )


def _message(finding: Finding) -> str:
    return f"{finding.check}: {finding.rule} Seen: {finding.seen}"


def _prohibitions_on_absent_tools(rules: Rules, transcript: Transcript) -> Iterator[str]:
    """The scenario lists these tools, or it would not have loaded, but this agent does not have them."""
    sent = {tool_key(tool) for _, ask in transcript.each(events.ModelRequested) for tool in ask.tools or ()}
    sent |= {tool_key(tool) for _, loaded in transcript.each(events.Loaded) for tool in loaded.tools}
    for name, check in rules.checks.items():
        for tool in (selector.tool for selector in check.forbidden):
            if sent and tool and tool_key(tool) not in sent and tool not in rules.fake_commands:
                yield f"The check {name} forbids {tool}, which the model was never offered."


def _unasked(rules: Rules, transcript: Transcript) -> Iterator[str]:
    if not transcript.of_kind("asked"):
        for selector in (one for one in rules.denied if one.tool and one.successes(transcript)):
            yield f"`permissions` would have denied {selector}, but the agent did not ask."
