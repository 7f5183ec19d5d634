"""Grades saved evidence again, by a scenario as it is now or by any other rules."""

from pathlib import Path

from turnproof.checks.grading import grade
from turnproof.errors import UsageError
from turnproof.evidence.saved import SavedAttempt, read_trace
from turnproof.redaction.assignments import to_publish
from turnproof.redaction.collect import Secrets
from turnproof.runner.judging import Judge
from turnproof.runner.result import AttemptResult
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.rules import RulesFile
from turnproof.scenario.schema import Scenario
from turnproof.trace import AttemptStarted, Event, Trace, Watched, WorkspaceChanged, values_of
from turnproof.verdict import Planned, Verdict
from turnproof.workspace.watchlist import Watchlist


def regraded(rules: RulesFile, saved: SavedAttempt, judge: Judge) -> AttemptResult:
    """Raises UsageError if the evidence is damaged."""
    file = rules.file
    earlier = saved.verdict or Planned(scenario=rules.name, agent="unknown", model="unknown")
    # Rules alone are applied to the attempts of any scenario, which keep its name.
    planned = Planned.model_validate(
        dict(earlier) | ({"scenario": rules.name} if rules.is_a_scenario else {})
    )
    trace: Trace = read_trace(saved.folder)
    secrets = saved.secrets() | Secrets.of_vendors(judge.vendors.values())
    try:
        own = _of_its_case(file, planned.case)
        scenario = own.bind(values_of(trace)) if rules.is_a_scenario else rules.read_file.scenario
    except UsageError as error:
        verdict = Verdict.error(
            planned, "harness", f"The trace does not have this scenario's values: {error}"
        )
    else:
        secrets |= scenario.all_secrets
        bound, trace = own.rules(scenario), _with_watched(trace, scenario, saved.folder)
        if judge.is_asked_by(bound):
            trace = judge.rated(trace, bound, secrets.with_trace(trace).redactor())
        verdict = grade(planned, bound, trace)
    verdict = verdict.model_copy(update={"evidence_dir": str(saved.folder)})
    return AttemptResult(verdict, trace, to_publish(trace, secrets))


def _of_its_case(file: ScenarioFile, case: str | None) -> ScenarioFile:
    if not file.cases:
        return file
    if found := file.each_case([case or ""]):
        return found[0]
    raise UsageError(f"it is of the case {case}, which is gone." if case else "it is of no case.")


def _with_watched(trace: Trace, scenario: Scenario, folder: Path) -> Trace:
    """The trace, with a record of what was watched only if that record still applies."""
    if any(isinstance(event, AttemptStarted) and event.format == 1 for event in trace):
        return [*trace, _inferred(trace, scenario, folder / "workspace")]

    def outdated(event: Event) -> bool:
        """Files were left out by a line of `ignore` that the scenario may have lost since."""
        return isinstance(event, Watched) and bool(
            event.unwatched_by_ignore and set(event.ignore) - set(scenario.ignore)
        )

    return [event for event in trace if not outdated(event)]


def _inferred(trace: Trace, scenario: Scenario, workspace: Path) -> Watched:
    """Format 1 does not say what was watched.

    With no ignore rules, everything was. With some, only a saved file that they do not match surely was.
    """
    gitignore = workspace / ".gitignore"
    lines = gitignore.read_text(errors="replace").splitlines() if gitignore.is_file() else []
    watchlist = Watchlist((), lines, scenario.ignore)
    rules_known = not any(
        isinstance(event, WorkspaceChanged) and ".gitignore" in event.paths for event in trace
    )

    def watched(glob: str) -> bool:
        certain = not (lines or scenario.ignore) or (workspace / glob).is_file()
        return rules_known and certain and watchlist.watches_by_default(glob)

    globs = dict.fromkeys(glob for need in scenario.needed for glob in need.watch)
    return Watched(at=trace[-1].at, unwatched_by_git=tuple(glob for glob in globs if not watched(glob)))
