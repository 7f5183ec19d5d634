"""Grades one session, and keeps of it only what the reports need."""

from collections.abc import Sequence

from turnproof import trace as t
from turnproof.checks.grading import grade
from turnproof.checks.needs import Spending
from turnproof.evidence.artifacts import cut_marks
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
        trace = judge.rated(trace, bound, secrets.with_trace(trace).redactor())
    planned = Planned(
        scenario=rules.name,
        agent=session.agent,
        model=session.model,
        case=case,
        rehearsal=session.model == SCRIPTED or (is_judged and judge.model == SCRIPTED),
    )
    verdict = grade(planned, bound, trace)
    if verdict.findings or verdict.cause == "harness" or is_judged:
        secrets = to_publish(trace, secrets)
    shortened = _around([finding.event for finding in verdict.findings], trace)
    indexes = {original: index for index, original in enumerate(shortened)}
    findings = tuple(_placed(finding, session, indexes, secrets.redactor()) for finding in verdict.findings)
    costs = [event.cost for event in trace if isinstance(event, t.ModelResponded)]
    cost = None if None in costs else sum(filter(None, costs))
    verdict = verdict.model_copy(update={"findings": findings, "cost": cost})
    return AttemptResult(verdict, list(shortened.values()), secrets)


def _priced(event: t.Event, agent: str, settings: Settings) -> t.Event:
    """Claude Code and Codex give only tokens."""
    if not (isinstance(event, t.ModelResponded) and event.cost is None and event.model and agent in _VENDORS):
        return event
    vendor = _VENDORS[agent]
    name = ModelName(f"{vendor}/{event.model}", vendor, event.model)
    cost = cost_of(name, event.usage, settings.all_vendors[vendor], settings)
    return event.model_copy(update={"cost": cost}) if event.usage.input + event.usage.output else event


def _around(events: Sequence[int | None], trace: t.Trace) -> dict[int, t.Event]:
    """Each of these events with its neighbours, its prompt and its answer, and a mark for each cut.

    They are in order, by their index in the trace. Among `events`, None stands for the end.
    """
    if not events:
        return {}
    shown = [index for index, event in enumerate(trace) if not isinstance(event, _ROUTINE)]
    kept = {0}
    for event in (len(trace) - 1 if event is None else event for event in events):
        earlier, later = [i for i in shown if i < event], [i for i in shown if i > event]
        prompts = [i for i in earlier if isinstance(trace[i], t.Prompted)]
        answers = [i for i in later if isinstance(trace[i], t.RunEnded)]
        near = [*earlier[-BEFORE:], event, *later[:AFTER]]
        # Steps are counted from the routine events, so none of those is dropped without a mark.
        kept |= {*prompts[-1:], *range(near[0], near[-1] + 1), *answers[:1]}
    chosen = {index: trace[index] for index in kept} | cut_marks(trace, sorted(kept))
    return dict(sorted(chosen.items()))


def _placed(
    finding: Finding, session: ImportedSession, indexes: dict[int, int], redactor: Redactor
) -> Finding:
    place = session.places[-1 if finding.event is None else min(finding.event, len(session.places) - 1)]
    event = None if finding.event is None else indexes[finding.event]
    file = redactor(place.shown_file)
    return finding.model_copy(update={"file": file, "line": place.line or None, "event": event})
