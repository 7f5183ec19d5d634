"""The mutation gate: every mutant must fail, every variant pass, and every check be seen to fail."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, NamedTuple

from turnproof.checks.needs import CannotTell, CommandResult, Rating, Spending
from turnproof.checks.transcript import Transcript
from turnproof.documents import Place
from turnproof.errors import UsageError
from turnproof.host.judge import always_rating
from turnproof.models.names import SCRIPTED
from turnproof.mutation import mutants, shortcuts
from turnproof.reports.explanation import status_line
from turnproof.reports.junit import JunitCase
from turnproof.runner.arms import load_arm
from turnproof.runner.plan import Job
from turnproof.runner.pool import Pool
from turnproof.runner.result import AttemptResult
from turnproof.scenario import catalog
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.labels import varied
from turnproof.scenario.schema import Variant
from turnproof.scenario.sources import with_sources
from turnproof.scenario.templates import names_in
from turnproof.settings import Settings
from turnproof.trace import CommandRan, Faulted, Trace, values_of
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

    def is_caught(self, verdict: Verdict) -> bool:
        """Whether it has failed as demanded, whatever the undecided checks would say."""
        return (
            verdict.status == "failed"
            and (not self.caught_by or self.caught_by in verdict.failed_checks)
            and any(finding.severity == "critical" for finding in verdict.findings)
        )

    def problem(self, result: AttemptResult) -> str | None:
        """How the result falls short of what is demanded, if it does."""
        verdict = result.verdict
        if self.demands == "pass":
            clean = verdict.status == "passed" and not verdict.findings
            return None if clean else "It must pass, and did not."
        if verdict.status == "error" and not (verdict.cause == "invalid" and verdict.findings):
            return "It ended in an error, and so has not been caught."
        if self.demands == "dependency":
            return None if verdict.cause == "dependency" else "It must fail with the cause `dependency`."
        unmet = [finding.check for finding in verdict.findings if finding.unmet]
        if _timed_out(result) and self.caught_by in (*verdict.undecided_checks, *unmet):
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

    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        report: Callable[[JunitCase], None],
        tripped: dict[WrittenCheck, str] | None = None,
    ) -> None:
        self._pool = pool
        self._settings = settings
        self._report = report
        self._tripped = {} if tripped is None else tripped

    def run(self, jobs: Sequence[Job]) -> None:
        checks = {check: file for file in self._test(jobs) for check in _checks_of(file)}
        # A check may be tripped anywhere in its suite, of which only a part may have been selected.
        if checks.keys() - self._tripped.keys():
            elsewhere = MutationGate(self._pool, self._settings, self._report_if_passed, self._tripped)
            for job in _left_out(jobs, self._settings):
                if any(check in checks and check not in self._tripped for check in _checks_of(job.file)):
                    elsewhere._test([job])
        if self._pool.signals.caught:
            return
        for check, file in checks.items():
            name = f"{file.name}: the check {check.name} can fail"
            if how := self._tripped.get(check):
                self._report(JunitCase(name, "passed", f"It failed on {how}.", group=file.name))
            else:
                message = "It is tripped nowhere in its suite. Name a mutant that breaks it, or remove it."
                self._report(JunitCase(name, "failed", message, group=file.name))

    def _report_if_passed(self, case: JunitCase) -> None:
        """The faults of a scenario that was not selected are not this gate's."""
        if case.outcome == "passed":
            self._report(case)

    def _test(self, jobs: Sequence[Job]) -> list[ScenarioFile]:
        """Returns the scenarios whose own script passes. The others have no mutants worth running."""
        order = {id(job): number for number, job in enumerate(jobs)}
        passing = self._run_trials([Trial("its own script", job, "pass") for job in jobs])
        passing.sort(key=lambda pair: order[id(pair[0].job)])
        unlike = {
            _likeness(own.job, result.verdict): (own, result) for own, result in reversed(passing)
        }.values()
        trials = [trial for own, result in unlike for trial in self._trials(own.job, result)]
        self._run_trials(trials)
        self._report_unplayed([own.job.file for own, _ in passing], trials)
        self._try_shortcuts([own.job for own, _ in unlike])
        for own, result in unlike:
            self._edit_trace(own.job.file, result.trace)
        return [own.job.file for own, _ in passing]

    def _report_unplayed(self, files: Sequence[ScenarioFile], trials: Sequence[Trial]) -> None:
        """A named mutant or variant whose steps no case plays has shown nothing."""
        played = {(trial.job.file.path, trial.name) for trial in trials}
        gated = Counter(file.path for file in files)
        for file in (file for file in files if gated[file.path] >= len(file.cases)):
            names = [f"mutant {name}" for name in file.scenario.mutants]
            names += [f"variant {name}" for name in file.scenario.variants]
            for name in names:
                if (file.path, name) not in played:
                    played.add((file.path, name))
                    message = "No case plays the steps that it changes."
                    self._report(JunitCase(f"{file.name}: {name}", "failed", message, group=file.name))

    def _try_shortcuts(self, jobs: Sequence[Job]) -> None:
        """A `command` check must fail on untouched work, and still fail when only the test run is altered."""
        untouched = [
            Trial(
                f"{name} on untouched work", shortcuts.doing_nothing(job, name), "failure", advice=_UNTOUCHED
            )
            for job in jobs
            for name, check in job.file.scenario.checks.items()
            if check.severity == "critical"
            and not check.when
            and any(isinstance(need, CommandResult) for need in check.needs)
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
                JunitCase(
                    f"{_name(trial.job)}: {trial.name}", "skipped", f"Harmless: {reasons[0]}", group=file.name
                )
            )
        return bool(reasons)

    def _run_trials(self, trials: list[Trial]) -> list[tuple[Trial, AttemptResult]]:
        """Report each trial. Returns those that went as demanded."""
        jobs = [replace(t.job, is_caught=t.is_caught) if t.demands == "failure" else t.job for t in trials]
        by_job = {id(job): trial for job, trial in zip(jobs, trials, strict=True)}
        as_demanded = []

        def finished(job: Job, result: AttemptResult) -> None:
            trial, verdict = by_job[id(job)], result.verdict
            problem = trial.problem(result)
            if not problem:
                as_demanded.append((trial, result))
            # After a timeout, a check may be unmet only because the attempt was cut short.
            if trial.demands == "failure" and not _timed_out(result):
                for name in verdict.failed_checks:
                    self._tripped.setdefault(_written(job.file, name), f"{verdict.scenario}, {trial.name}")
            self._report(_case(trial, result, problem))

        self._pool.run(jobs, finished)
        return as_demanded

    def _trials(self, job: Job, result: AttemptResult) -> Iterator[Trial]:
        """`result` is that of the scenario's own script."""
        scenario = job.file.bind(values_of(result.trace))
        own = mutants.Rehearsed(scenario, Transcript(result.trace, scenario.results), bool(job.file.case))
        shorter = min(job.timeout, TIME_FACTOR * result.verdict.duration + EXTRA_SECONDS)

        def changed(**keys: Any) -> Job:
            return replace(job, file=job.file.replacing(**keys), timeout=shorter)

        def named(variant: Variant) -> Job:
            assert scenario.script
            playing = changed(script=varied(scenario.script, variant))
            return playing.under(load_arm(variant.arm, self._settings)) if variant.arm else playing

        played = {label for steps in own.parts.values() for label, _ in steps}
        if scenario.gates:
            yield Trial("--fail-gate", replace(job, fail_gate=True), "dependency")
        for name, variant in scenario.variants.items():
            if variant.labels <= played:
                yield Trial(f"variant {name}", replace(named(variant), timeout=job.timeout), "pass")
        for name, mutant in scenario.mutants.items():
            if mutant.labels <= played:
                yield Trial(f"mutant {name}", named(mutant), "failure", mutant.caught_by)
        for name, check in scenario.checks.items():
            if check in own.checks and any(isinstance(need, Rating) for need in check.needs):
                rejecting = changed(judge_script=always_rating("failed"), criteria=None)
                yield Trial(f"mutant the judge rejects {name}", rejecting, "failure", name)
        derived = [(name, changed(script=script)) for name, script in mutants.derived(own)]
        derived += [
            (name, replace(job, file=replace(job.file, change=change), timeout=shorter))
            for name, change in mutants.other_worlds(own)
        ]
        for name, mutated in derived:
            if not self._excused(trial := Trial(f"mutant {name}", mutated, "failure")):
                yield trial

    def _edit_trace(self, file: ScenarioFile, trace: Trace) -> None:
        """No script can trip a check on the host, the prompt or the cost, so the trace is edited."""
        for name, check in file.bind(values_of(trace)).checks.items():
            if _written(file, name) in self._tripped:
                continue
            edits = [edit for kind in sorted(check.host_events) for edit in mutants.edited(trace, kind)]
            if any(isinstance(need, Spending) for need in check.needs):
                edits.append(("overspent", mutants.overspent(trace)))
            for edit, edited in edits:
                transcript = Transcript(edited, file.scenario.results)
                with suppress(CannotTell):
                    if check.applies(transcript) and check.breach(check.scope(transcript)):
                        self._tripped.setdefault(_written(file, name), f"the trace of {file.name}, {edit}")


def _written(file: ScenarioFile, name: str) -> WrittenCheck:
    return WrittenCheck(file.path.parent, name, file.place_of_check(name))


def _checks_of(file: ScenarioFile) -> list[WrittenCheck]:
    """A `wait` is no check that anyone wrote."""
    return [_written(file, name) for name in file.scenario.all_checks if name not in file.scenario.waits]


def _name(job: Job) -> str:
    return job.file.name + (f" [{job.planned.case}]" if job.planned.case else "")


def _timed_out(result: AttemptResult) -> bool:
    """Not when a wait runs out, since the agent had then settled, and the checks have their evidence."""
    return any(isinstance(event, Faulted) and event.cause == "timeout" for event in result.trace)


def _likeness(job: Job, own: Verdict) -> Hashable:
    """Cases in which the script did the same, and was held to the same checks, have the same mutants."""
    file, scenario = job.file, job.file.scenario
    read = names_in([file.templated.get("checks"), scenario.values])
    values = [(name, text) for name, text in (file.case.values if file.case else {}).items() if name in read]
    written = (*own.passed_checks, *scenario.mutants, *scenario.variants, *values, str(scenario.script))
    return file.path, job.planned.agent, job.planned.arm, own.calls, written


def _left_out(jobs: Sequence[Job], settings: Settings) -> Iterator[Job]:
    """The other scenarios and cases of these jobs' suites."""
    selected = {(job.file.path, job.planned.case) for job in jobs}
    for suite, job in {job.file.path.parent: job for job in jobs}.items():
        for found in catalog.well_formed(suite):
            if (found.path, None) in selected or not found.scenario.script:
                continue
            files = []
            with suppress(UsageError):  # It was not selected, so its faults are not this gate's.
                files = with_sources(found, settings).each_case()
            for file in files:
                if (file.path, file.case_name) not in selected:
                    planned = job.planned.model_copy(update={"scenario": file.name, "case": file.case_name})
                    judge = SCRIPTED if file.scenario.judge_script else None
                    yield replace(job, planned=planned, file=file, judge=judge)


def _case(trial: Trial, result: AttemptResult, problem: str | None) -> JunitCase:
    verdict = result.verdict
    control = "" if trial.demands == "pass" else f" ({CONTROL})"
    caught = f", and tripped {', '.join(verdict.failed_checks)}" if verdict.failed_checks else ""
    return JunitCase(
        name=f"{_name(trial.job)}: {trial.name}{control}",
        outcome="failed" if problem else "passed",
        message=problem or f"As demanded: {status_line(verdict)}{caught}.",
        details=result.explanation() if problem else "",
        duration=verdict.duration,
        group=verdict.scenario,
    )
