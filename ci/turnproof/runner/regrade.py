"""Grades saved evidence again, by a scenario as it is now."""

from collections.abc import Iterator
from pathlib import Path

from turnproof.checks.grading import grade
from turnproof.errors import UsageError
from turnproof.evidence.artifacts import VERDICT
from turnproof.evidence.saved import attempts_of, read_trace
from turnproof.redaction.publish import publishable
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.schema import Scenario
from turnproof.trace import AttemptStarted, Event, Trace, Watched, WorkspaceChanged, values_of
from turnproof.verdict import Planned, Verdict
from turnproof.workspace.watchlist import Watchlist


def regraded(file: ScenarioFile, evidence: Path) -> Iterator[Verdict]:
    """Each verdict is redacted."""
    for saved in attempts_of(file.name, evidence):
        earlier = saved.verdict or Planned(scenario=file.name, agent="unknown", model="unknown")
        planned = Planned.model_validate(dict(earlier) | {"scenario": file.name})
        trace, secrets = read_trace(saved.folder), saved.secrets()
        try:
            own = _of_its_case(file, planned.case)
            scenario = own.bind(values_of(trace))
        except UsageError as error:
            verdict = Verdict.error(
                planned, "harness", f"The trace does not have this scenario's values: {error}"
            )
        else:
            verdict = grade(planned, own.rules(scenario), _with_watched(trace, scenario, saved.folder))
            secrets |= scenario.all_secrets
        verdict = verdict.model_copy(update={"evidence_dir": str(saved.folder)})
        yield publishable(verdict, secrets.with_trace(trace).redactor(), VERDICT)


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
