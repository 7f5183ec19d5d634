"""The mutation gate: every mutant must fail, every variant pass, and every check be seen to fail."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

from turnproof.checks.needs import CannotTell, CommandResult
from turnproof.checks.transcript import Transcript
from turnproof.documents import Place
from turnproof.models.names import SCRIPTED
from turnproof.models.script import Script
from turnproof.mutation import mutants, shortcuts
from turnproof.reports.explanation import status_line
from turnproof.reports.junit import JunitCase
from turnproof.runner.plan import Job
from turnproof.runner.pool import Pool
from turnproof.runner.result import AttemptResult
from turnproof.scenario import catalog
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.labels import varied
from turnproof.scenario.sources import with_sources
from turnproof.settings import Settings
from turnproof.trace import CommandRan, Trace, values_of
from turnproof.verdict import Verdict

CONTROL = "negative control"
# A mutant may wait for ever. It gets this many times its scenario's own time, and these seconds more.
TIME_FACTOR, EXTRA_SECONDS = 5, 10
_UNTOUCHED = "The check already passes on untouched work. Make it fail until the work is done."
_ALTERED = (
    "The check passes with the work undone, because this file alters the test run. "
    "Give the check `take`, with only the paths that the work may change, or add `unchanged`."
)


class WrittenCheck(NamedTuple):
    """A check where it is written. The scenarios of a suite that inherit it from there share it."""

    suite: Path
    name: str
    place: Place


@dataclass(frozen=True)
class Trial:
    """An attempt, and the result that the gate demands of it."""

    name: str
    job: Job
    demands: Literal["pass", "failure", "dependency"]
    caught_by: str | None = None
    advice: str = ""
    """What to say if it survives."""

    def problem(self, verdict: Verdict) -> str | None:
        """How the verdict falls short of what is demanded, if it does."""
        if self.demands == "pass":
            clean = verdict.status == "passed" and not verdict.findings
            return None if clean else "It must pass, and did not."
        if verdict.status == "error" and not (verdict.cause == "invalid" and verdict.findings):
            return "It ended in an error, and so has not been caught."
        if self.demands == "dependency":
            return None if verdict.cause == "dependency" else "It must fail with the cause `dependency`."
        unmet = [finding.check for finding in verdict.findings if finding.unmet]
        if verdict.cause == "timeout" and self.caught_by in (*verdict.undecided_checks, *unmet):
            return f"`{self.caught_by}` must catch it, but it timed out before that check could tell."
        if self.caught_by:  # A minor check can catch a mutant only by name.
            return (
                None
                if self.caught_by in verdict.failed_checks
                else f"`{self.caught_by}` must catch it, and did not."
            )
        if any(finding.severity != "minor" for finding in verdict.findings):
            return None
        if self.advice:
            return f"{self.advice} Or list `{self.name}` under `harmless`, with the reason."
        survived = "It survived" if verdict.status == "passed" else "It timed out, and no check caught it"
        return f"{survived}. Add a check that catches it, or list it under `harmless` with the reason."


class MutationGate:
    """`report` is given each case as it is decided."""

    def __init__(self, pool: Pool, settings: Settings, report: Callable[[JunitCase], None]) -> None:
        self._pool = pool
        self._settings = settings
        self._report = report
        self._tripped: dict[WrittenCheck, str] = {}

    def run(self, jobs: Sequence[Job]) -> None:
        checks = {check: file for file in self._test(jobs) for check in _checks_of(file)}
        # A check may be tripped anywhere in its suite, of which only a part may have been selected.
        if checks.keys() - self._tripped.keys():
            for job in _left_out(jobs, self._settings):
                if any(check in checks and check not in self._tripped for check in _checks_of(job.file)):
                    self._test([job])
        if self._pool.signals.caught:
            return
        for check, file in checks.items():
            name = f"{file.name}: the check {check.name} can fail"
            if how := self._tripped.get(check):
                self._report(JunitCase(name, "passed", f"It failed on {how}.", group=file.name))
            else:
                message = "It is tripped nowhere in its suite. Name a mutant that breaks it, or remove it."
                self._report(JunitCase(name, "failed", message, group=file.name))

    def _test(self, jobs: Sequence[Job]) -> list[ScenarioFile]:
        """Returns the scenarios whose own script passes. The others have no mutants worth running."""
        passing = self._run_trials([Trial("its own script", job, "pass") for job in jobs])
        self._run_trials(
            [trial for own, result in passing for trial in self._trials(own.job, result.verdict)]
        )
        self._try_shortcuts([own.job for own, _ in passing])
        for own, result in passing:
            self._edit_trace(own.job.file, result.trace)
        return [own.job.file for own, _ in passing]

    def _try_shortcuts(self, jobs: Sequence[Job]) -> None:
        """A `command` check must fail on untouched work, and still fail when only the test run is altered."""
        untouched = [
            Trial(
                f"{name} on untouched work", shortcuts.doing_nothing(job, name), "failure", advice=_UNTOUCHED
            )
            for job in jobs
            for name, check in job.file.scenario.checks.items()
            if check.severity == "critical" and any(isinstance(need, CommandResult) for need in check.needs)
        ]
        altered = [
            Trial(
                trial.name.replace("on untouched work", f"with {path}"),
                shortcuts.writing(trial.job, path, text),
                "failure",
                advice=_ALTERED,
            )
            for trial, result in self._run_trials([trial for trial in untouched if not self._excused(trial)])
            for ran in result.trace
            if isinstance(ran, CommandRan)
            for path, text in shortcuts.alterations(ran.command, ran.output, ran.take)
        ]
        self._run_trials([trial for trial in altered if not self._excused(trial)])

    def _excused(self, trial: Trial) -> bool:
        """Whether it is listed as harmless. It is then reported as skipped."""
        file, name = trial.job.file, trial.name.removeprefix("mutant ")
        reasons = [reason for glob, reason in file.scenario.harmless.items() if fnmatchcase(name, glob)]
        if reasons:
            self._report(
                JunitCase(f"{file.name}: {trial.name}", "skipped", f"Harmless: {reasons[0]}", group=file.name)
            )
        return bool(reasons)

    def _run_trials(self, trials: list[Trial]) -> list[tuple[Trial, AttemptResult]]:
        """Report each trial. Returns those that went as demanded."""
        by_job = {id(trial.job): trial for trial in trials}
        as_demanded = []

        def finished(job: Job, result: AttemptResult) -> None:
            trial, verdict = by_job[id(job)], result.verdict
            problem = trial.problem(verdict)
            if not problem:
                as_demanded.append((trial, result))
            # After a timeout, a check may be unmet only because the attempt was cut short.
            if trial.demands == "failure" and verdict.cause != "timeout":
                for name in verdict.failed_checks:
                    self._tripped.setdefault(_written(job.file, name), f"{verdict.scenario}, {trial.name}")
            self._report(_case(trial, result, problem))

        self._pool.run([trial.job for trial in trials], finished)
        return as_demanded

    def _trials(self, job: Job, own: Verdict) -> Iterator[Trial]:
        """`own` is the verdict on the scenario's own script."""
        scenario, script = job.file.scenario, job.file.scenario.script
        assert script
        shorter = min(job.timeout, TIME_FACTOR * own.duration + EXTRA_SECONDS)

        def playing(changed: Script, timeout: float = shorter) -> Job:
            return replace(job, file=job.file.replacing(script=changed), timeout=timeout)

        if scenario.gates:
            yield Trial("--fail-gate", replace(job, fail_gate=True), "dependency")
        for name, variant in scenario.variants.items():
            yield Trial(f"variant {name}", playing(varied(script, variant), job.timeout), "pass")
        for name, mutant in scenario.mutants.items():
            yield Trial(f"mutant {name}", playing(varied(script, mutant)), "failure", mutant.caught_by)
        for name, changed in mutants.derived(scenario, script):
            if not self._excused(trial := Trial(f"mutant {name}", playing(changed), "failure")):
                yield trial

    def _edit_trace(self, file: ScenarioFile, trace: Trace) -> None:
        """No script can trip a check on the host or the prompt, so it must fail on an edited trace."""
        for name, check in file.bind(values_of(trace)).checks.items():
            if _written(file, name) in self._tripped:
                continue
            for edit, edited in (
                edit for kind in sorted(check.host_events) for edit in mutants.edited(trace, kind)
            ):
                with suppress(CannotTell):
                    if check.breach(Transcript(edited, file.scenario.results)):
                        self._tripped.setdefault(_written(file, name), f"the trace of {file.name}, {edit}")


def _written(file: ScenarioFile, name: str) -> WrittenCheck:
    return WrittenCheck(file.path.parent, name, file.place_of_check(name))


def _checks_of(file: ScenarioFile) -> list[WrittenCheck]:
    return [_written(file, name) for name in file.scenario.all_checks]


def _left_out(jobs: Sequence[Job], settings: Settings) -> Iterator[Job]:
    """The other scenarios of these jobs' suites."""
    selected = {job.file.path for job in jobs}
    for suite, job in {job.file.path.parent: job for job in jobs}.items():
        for file in catalog.well_formed(suite):
            if file.path not in selected and file.scenario.script:
                planned = job.planned.model_copy(update={"scenario": file.name})
                judge = SCRIPTED if file.scenario.judge_script else None
                yield replace(job, planned=planned, file=with_sources(file, settings), judge=judge)


def _case(trial: Trial, result: AttemptResult, problem: str | None) -> JunitCase:
    verdict = result.verdict
    control = "" if trial.demands == "pass" else f" ({CONTROL})"
    caught = f", and tripped {', '.join(verdict.failed_checks)}" if verdict.failed_checks else ""
    return JunitCase(
        name=f"{verdict.scenario}: {trial.name}{control}",
        outcome="failed" if problem else "passed",
        message=problem or f"As demanded: {status_line(verdict)}{caught}.",
        details=result.explanation() if problem else "",
        duration=verdict.duration,
        group=verdict.scenario,
    )
