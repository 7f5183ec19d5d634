"""One use of `turnproof check`: grade evidence and sessions one at a time, and write the reports."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from turnproof.errors import ErrorCause, UsageError
from turnproof.evidence.artifacts import VERDICT
from turnproof.evidence.saved import SavedAttempt, saved_in
from turnproof.redaction.collect import Secrets
from turnproof.redaction.publish import publishable
from turnproof.redaction.redact import Redactor
from turnproof.reports.console import Console
from turnproof.reports.folder import ArtifactFolder, publish
from turnproof.reports.report import Report, ReportedVerdict
from turnproof.reports.rule_counts import rule_counts
from turnproof.runner.judging import Judge
from turnproof.runner.options import Options
from turnproof.runner.plan import MAX_ATTEMPTS
from turnproof.runner.regrade import regraded
from turnproof.runner.result import AttemptResult
from turnproof.runner.session_grading import graded
from turnproof.runner.signals import Signals
from turnproof.scenario.rules import RulesFile
from turnproof.transcripts.builder import UNKNOWN
from turnproof.transcripts.finding import FoundFiles, find, short_names
from turnproof.transcripts.formats import FORMATS, SessionFile
from turnproof.transcripts.names import safe_name
from turnproof.transcripts.session import Unreadable
from turnproof.verdict import Plan, Planned, Verdict

NAMED_LEFT_OUT = 20
NO_ACTION = "the model made no call and said nothing"


@dataclass(frozen=True)
class Checking:
    """`rules_argument` and `paths` are as the user wrote them. With no `out`, only sessions get reports."""

    rules_argument: str
    paths: Sequence[Path]
    out: Path | None
    as_json: bool
    options: Options


def check(asked: Checking, rules: RulesFile) -> int:
    """Returns the exit code."""
    found = find(asked.paths)
    saved = _attempts(found, asked, rules)
    total = len(saved) + len(found.sessions) + len(found.unreadable)
    if total > MAX_ATTEMPTS:
        raise UsageError(f"There are over {MAX_ATTEMPTS:,} sessions. Check a part of them at a time.")
    script, signals = rules.file.scenario.judge_script, Signals()
    with (
        closing(Judge(asked.options, rules.settings, script, signals)) as judge,
        signals,
        Console(asked.as_json, total=total) as console,
    ):
        grader = _Grader(asked, rules, judge, signals, found)
        folder = ArtifactFolder(asked.out or asked.options.out) if asked.out or total > len(saved) else None
        attempts, names = [], Counter[str]()
        for number, (path, result) in enumerate(grader.results(saved), 1):
            command = shlex.join(["turnproof", "check", asked.rules_argument, str(path)])
            attempt = _published(result, number, names[result.verdict.name], command, folder)
            names[result.verdict.name] += 1
            attempts.append(attempt)
            if not signals.caught:
                is_session = number > len(saved)
                console.finished(_in_brief(attempt) if is_session else attempt, with_notes=is_session)
        report = _report(attempts, grader, folder)
        console.closing(report, {"artifacts": folder.path} if folder else {})
    return signals.exit_code(report.exit_code)


def _attempts(found: FoundFiles, asked: Checking, rules: RulesFile) -> list[SavedAttempt]:
    """An attempt's own folder is taken whichever scenario it ran. Raises UsageError if nothing is left."""
    named = {path.parent if path.is_file() else path for path in asked.paths}
    kept = [
        attempt
        for folder in dict.fromkeys(found.evidence)
        for attempt in saved_in(folder)[:1]
        if folder in named or not rules.is_a_scenario or attempt.ran(rules.name)
    ]
    if not (kept or found.sessions or found.unreadable):
        what = f"no attempt of {rules.name}" if rules.is_a_scenario else "no attempt"
        causes = "".join(f"\n  {line}" for line in _causes(found.left_out, Secrets().redactor()))
        raise UsageError(
            Secrets().redactor()(
                f"{', '.join(map(str, asked.paths))} holds {what}, and no session of {FORMATS}. "
                f"Name an agent's folder of sessions, or the evidence folder that `run` printed.{causes}"
            )
        )
    return kept


def _published(
    result: AttemptResult, number: int, rerun: int, command: str, folder: ArtifactFolder | None
) -> ReportedVerdict:
    more = {
        "invocation": folder.path.name if folder else "",
        "rerun": rerun,
        "command": None if result.verdict.status == "passed" else command,
    }
    attempt, redactor = ReportedVerdict.model_validate(vars(result.verdict) | more), result.secrets.redactor()
    if folder:
        return folder.add(attempt, number, result.trace, redactor)
    return publishable(attempt, redactor, VERDICT)


def _in_brief(attempt: ReportedVerdict) -> ReportedVerdict:
    """A session has hundreds of calls, which a log has no use for."""
    calls = ("`turnproof show` lists them",) * (attempt.status == "failed")
    return attempt.model_copy(update={"calls": calls, "stop_reasons": ()})


def _report(attempts: list[ReportedVerdict], grader: _Grader, folder: ArtifactFolder | None) -> Report:
    planned = tuple(Planned.model_validate(vars(attempt)) for attempt in attempts if not attempt.rerun)
    report = Report(
        invocation=folder.path.name if folder else "",
        attempts=tuple(attempts),
        checks=tuple(rule_counts(attempts)),
        plan=Plan(attempts=planned, left_out=tuple(_causes(grader.left_out, grader.redactor))),
        problems=tuple(folder.problems if folder else ()),
    )
    return publish(report, folder.path, grader.redactor) if folder else report


def _causes(left_out: dict[Path, str], redactor: Redactor) -> Iterator[str]:
    """A line for each cause, with its first files."""
    for cause in dict.fromkeys(left_out.values()):
        paths = [str(path) for path, why in left_out.items() if why == cause]
        named = ", ".join(safe_name(path, redactor) for path in paths[:NAMED_LEFT_OUT])
        more = f" and {len(paths) - NAMED_LEFT_OUT:,} more" if len(paths) > NAMED_LEFT_OUT else ""
        yield f"{named}{more}: {cause}."


class _Grader:
    """Reads one session at a time, so that memory does not grow with their number."""

    def __init__(
        self, asked: Checking, rules: RulesFile, judge: Judge, signals: Signals, found: FoundFiles
    ) -> None:
        self._named = set(asked.paths)
        self._rules, self._judge, self._signals, self._found = rules, judge, signals, found
        scenario = (rules.read_file if found.sessions else rules.file).scenario
        self._secrets = scenario.all_secrets | Secrets.of_vendors(judge.vendors.values())
        self.redactor = self._secrets.redactor()
        self.left_out = dict(found.left_out)
        self._names = short_names([*(session.path for session in found.sessions), *found.unreadable])

    def results(self, saved: list[SavedAttempt]) -> Iterator[tuple[Path, AttemptResult]]:
        for attempt in saved:
            try:
                yield attempt.folder, regraded(self._rules, attempt, self._judge)
            except UsageError as error:
                if len(saved) == 1 and not self._names:
                    raise
                yield attempt.folder, self._error(attempt.folder, "missing", str(error))
        for path, cause in self._found.unreadable.items():
            yield path, self._unreadable(path, cause)
        for file in self._found.sessions:
            if result := self._of_a_session(file):
                yield file.path, result

    def _of_a_session(self, file: SessionFile) -> AttemptResult | None:
        """None for one in a folder in which the model never acted, such as a lone `/exit`."""
        if self._signals.caught:
            return self._error(file.path, "interrupted", "A signal came before this session was checked.")
        try:
            session = file.read()
        except Unreadable as error:
            return self._unreadable(file.path, str(error))
        if not session.has_acted:
            if damage := session.gaps.get("lines"):
                return self._error(file.path, "missing", damage)
            if file.path in self._named:
                return self._unreadable(file.path, NO_ACTION)
            self.left_out[file.path] = NO_ACTION
            return None
        result = graded(session, self._case(file.path), self._rules, self._judge, self._secrets)
        return replace(
            result, verdict=result.verdict.model_copy(update={"evidence_dir": self._shown(file.path)})
        )

    def _unreadable(self, path: Path, cause: str) -> AttemptResult:
        return self._error(path, "missing", f"{path} cannot be checked: {cause}.")

    def _error(self, path: Path, cause: ErrorCause, message: str) -> AttemptResult:
        planned = Planned(scenario=self._rules.name, agent=UNKNOWN, model=UNKNOWN, case=self._case(path))
        verdict = Verdict.error(planned, cause, message, evidence_dir=self._shown(path))
        return AttemptResult(verdict, secrets=self._secrets)

    def _case(self, path: Path) -> str:
        return safe_name(self._names.get(path, path.name), self.redactor)

    def _shown(self, path: Path) -> str:
        return self.redactor(str(path.resolve()))
