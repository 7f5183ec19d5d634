"""Grades one session, and keeps of it only what the reports need."""

from collections.abc import Sequence

from turnproof import trace as t
from turnproof.checks.grading import grade
from turnproof.checks.needs import Spending
from turnproof.models.names import SCRIPTED, ModelName
from turnproof.models.prices import cost_of
from turnproof.redaction.assignments import to_publish
from turnproof.redaction.collect import Secrets
from turnproof.redaction.redact import Redactor
from turnproof.runner.judging import Judge
from turnproof.runner.result import AttemptResult
from turnproof.scenario.rules import RulesFile
from turnproof.settings import Settings
from turnproof.transcripts.names import with_safe_names
from turnproof.transcripts.session import ImportedSession
from turnproof.verdict import Finding, Planned

BEFORE, AFTER = 8, 12  # events that are published around a finding
_VENDORS = {"claude": "anthropic", "codex": "openai"}
_ROUTINE = (t.StepStarted, t.ModelResponded)


def graded(
    session: ImportedSession, case: str, rules: RulesFile, judge: Judge, secrets: Secrets
) -> AttemptResult:
    """Each finding's file and line are its place in the session. The trace has only what is around them."""
    bound = rules.for_sessions
    session = with_safe_names(session, secrets.redactor())
    trace: t.Trace = session.trace
    if any(
        isinstance(need, Spending) and need.cost for check in bound.checks.values() for need in check.needs
    ):
        trace = [_priced(event, session.agent, rules.settings) for event in trace]
    if is_judged := judge.is_asked_by(bound):
        secrets = to_publish(trace, secrets)
        trace = judge.rated(trace, bound, secrets.redactor())
    planned = Planned(
        scenario=rules.name,
        agent=session.agent,
        model=session.model,
        case=case,
        rehearsal=session.model == SCRIPTED or (is_judged and judge.model == SCRIPTED),
    )
    verdict = grade(planned, bound, trace)
    if (verdict.findings or verdict.cause == "harness") and not is_judged:
        secrets = to_publish(trace, secrets)
    kept = _around([finding.event for finding in verdict.findings], trace)
    shortened, indexes = _with_cuts_marked(kept, trace)
    findings = tuple(_placed(finding, session, indexes, secrets.redactor()) for finding in verdict.findings)
    costs = [event.cost for event in trace if isinstance(event, t.ModelResponded)]
    cost = None if None in costs else sum(filter(None, costs))
    return AttemptResult(verdict.model_copy(update={"findings": findings, "cost": cost}), shortened, secrets)


def _priced(event: t.Event, agent: str, settings: Settings) -> t.Event:
    """Claude Code and Codex give only tokens."""
    if not (isinstance(event, t.ModelResponded) and event.cost is None and event.model and agent in _VENDORS):
        return event
    vendor = _VENDORS[agent]
    name = ModelName(f"{vendor}/{event.model}", vendor, event.model)
    cost = cost_of(name, event.usage, settings.all_vendors[vendor], settings)
    return event.model_copy(update={"cost": cost}) if event.usage.input + event.usage.output else event


def _around(events: Sequence[int | None], trace: t.Trace) -> list[int]:
    """Each of these events with its neighbours, its prompt and its answer. None stands for the end."""
    shown = [index for index, event in enumerate(trace) if not isinstance(event, _ROUTINE)] if events else []
    kept = set(shown[:1])
    for event in (len(trace) - 1 if event is None else event for event in events):
        earlier, later = [i for i in shown if i < event], [i for i in shown if i > event]
        prompts = [i for i in earlier if isinstance(trace[i], t.Prompted)]
        answers = [i for i in later if isinstance(trace[i], t.RunEnded)]
        kept |= {*prompts[-1:], *earlier[-BEFORE:], event, *later[:AFTER], *answers[:1]}
    return sorted(kept)


def _with_cuts_marked(kept: list[int], trace: t.Trace) -> tuple[list[t.Event], dict[int, int]]:
    """These events, and the new index of each."""
    shortened: list[t.Event] = []
    indexes = {}
    for before, index in zip([-1, *kept], [*kept, len(trace)] if kept else (), strict=False):
        if cut := sum(not isinstance(event, _ROUTINE) for event in trace[before + 1 : index]):
            shortened.append(
                t.Noted(at=trace[before + 1].at, text=f"[… {cut} events cut; the session has them …]")
            )
        indexes[index] = len(shortened)
        shortened += trace[index : index + 1]
    return shortened, indexes


def _placed(
    finding: Finding, session: ImportedSession, indexes: dict[int, int], redactor: Redactor
) -> Finding:
    place = session.places[-1 if finding.event is None else min(finding.event, len(session.places) - 1)]
    event = None if finding.event is None else indexes[finding.event]
    file = redactor(place.shown_file)
    return finding.model_copy(update={"file": file, "line": place.line or None, "event": event})
