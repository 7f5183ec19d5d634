"""The mutation gate: every mutant must fail, every variant pass, and every check be seen to fail."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

from turnproof.checks.transcript import Transcript
from turnproof.models.names import SCRIPTED
from turnproof.models.script import Script
from turnproof.reports.explanation import standing
from turnproof.reports.junit import Case
from turnproof.runner import mutants
from turnproof.runner.grading import bound, checks_of
from turnproof.runner.plan import Job
from turnproof.runner.pool import FinishedAttempt, Pool
from turnproof.scenario import catalog
from turnproof.scenario.document import Place
from turnproof.scenario.labels import varied
from turnproof.scenario.loading import ScenarioFile
from turnproof.scenario.sources import with_sources
from turnproof.verdict import Verdict

CONTROL = "negative control"
# A mutant may wait for ever. It gets this many times its scenario's own time, and these seconds more.
PATIENCE = 5, 10


class Site(NamedTuple):
    """A check that a suite's scenarios inherit from one place is one check."""

    suite: Path
    check: str
    place: Place


@dataclass(frozen=True)
class Trial:
    """An attempt, and what the gate demands of it."""

    name: str
    job: Job
    demands: Literal["pass", "failure", "dependency"]
    caught_by: str | None = None

    def objection(self, verdict: Verdict) -> str | None:
        if self.demands == "pass":
            clean = verdict.status == "passed" and not verdict.findings
            return None if clean else "It must pass, and did not."
        if verdict.status == "error" and not (verdict.cause == "invalid" and verdict.findings):
            return "It ended in an error, and so has not been caught."
        if self.demands == "dependency" and verdict.cause != "dependency":
            return "It must fail with the cause `dependency`."
        if self.caught_by and self.caught_by not in verdict.failed_checks:
            return f"`{self.caught_by}` must catch it, and did not."
        if verdict.status == "passed" and not self.caught_by:  # A minor check can catch only by name.
            return "It survived. Add a check that catches it, or list it under `harmless` with the reason."
        return None


class MutationGate:
    """`report` is given each case as it is decided."""

    def __init__(self, pool: Pool, report: Callable[[Case], None]) -> None:
        self._pool = pool
        self._report = report
        self._tripped: dict[Site, str] = {}

    def run(self, jobs: Sequence[Job]) -> None:
        sites = {site: file for file in self._try(jobs) for site in _sites(file)}
        # A check may be tripped anywhere in its suite, of which only a part may have been selected.
        for job in _left_out(jobs) if sites.keys() - self._tripped.keys() else ():
            if any(site in sites and site not in self._tripped for site in _sites(job.file)):
                self._try([job])
        for site, file in sites.items() if not self._pool.stopping.signal else ():
            name = f"{file.name}: the check {site.check} can fail"
            if how := self._tripped.get(site):
                self._report(Case(name, "passed", f"It failed on {how}.", group=file.name))
            else:
                message = "It is tripped nowhere in its suite. Name a mutant that breaks it, or remove it."
                self._report(Case(name, "failed", message, group=file.name))

    def _try(self, jobs: Sequence[Job]) -> list[ScenarioFile]:
        """Returns the scenarios whose own script passes. The others have no mutants worth running."""
        sound: list[FinishedAttempt] = []
        self._hold([Trial("its own script", job, "pass") for job in jobs], sound.append)
        self._hold([trial for baseline in sound for trial in self._trials(baseline)])
        for baseline in sound:
            self._edit_trace(baseline)
        return [baseline.job.file for baseline in sound]

    def _hold(
        self, trials: list[Trial], sound: Callable[[FinishedAttempt], None] = lambda finished: None
    ) -> None:
        by_job = {id(trial.job): trial for trial in trials}

        def judge(finished: FinishedAttempt) -> None:
            trial, verdict = by_job[id(finished.job)], finished.verdict
            if not (objection := trial.objection(verdict)):
                sound(finished)
            # A timeout leaves checks unmet that never had anything to look at.
            if trial.demands == "failure" and verdict.cause != "timeout":
                for check in verdict.failed_checks:
                    self._tripped.setdefault(
                        _site(trial.job.file, check), f"{verdict.scenario}, {trial.name}"
                    )
            self._report(_case(trial, finished, objection))

        self._pool.run([trial.job for trial in trials], judge)

    def _trials(self, baseline: FinishedAttempt) -> Iterator[Trial]:
        job = baseline.job
        scenario, script = job.file.scenario, job.file.scenario.script
        assert script
        patience = min(job.timeout, PATIENCE[0] * baseline.verdict.duration + PATIENCE[1])

        def playing(changed: Script, timeout: float = patience) -> Job:
            return replace(job, file=job.file.but(script=changed), timeout=timeout)

        if scenario.gates:
            yield Trial("--fail-gate", replace(job, fail_gate=True), "dependency")
        for name, variant in scenario.variants.items():
            yield Trial(f"variant {name}", playing(varied(script, variant), job.timeout), "pass")
        for name, mutant in scenario.mutants.items():
            yield Trial(f"mutant {name}", playing(varied(script, mutant)), "failure", mutant.caught_by)
        for name, changed in mutants.derived(scenario, script):
            reasons = [reason for glob, reason in scenario.harmless.items() if fnmatchcase(name, glob)]
            if reasons:
                title = f"{job.file.name}: mutant {name}"
                self._report(Case(title, "skipped", f"Harmless: {reasons[0]}", group=job.file.name))
            else:
                yield Trial(f"mutant {name}", playing(changed), "failure")

    def _edit_trace(self, baseline: FinishedAttempt) -> None:
        """No script can trip a check on the host or the prompt, so it must fail on an edited trace."""
        file = baseline.job.file
        for name, check in bound(file, baseline.trace).checks.items():
            edits = (
                edit for kind in sorted(check.host_events) for edit in mutants.edited(baseline.trace, kind)
            )
            for edit, trace in edits if _site(file, name) not in self._tripped else ():
                if check.breach(Transcript(trace, file.scenario.results)):
                    self._tripped.setdefault(_site(file, name), f"the trace of {file.name}, {edit}")


def _site(file: ScenarioFile, check: str) -> Site:
    return Site(file.path.parent, check, file.document.place(("checks", check)))


def _sites(file: ScenarioFile) -> list[Site]:
    return [_site(file, check) for check in checks_of(file.scenario)]


def _left_out(jobs: Sequence[Job]) -> Iterator[Job]:
    """The other scenarios of these jobs' suites."""
    selected = {job.file.path for job in jobs}
    for suite, job in {job.file.path.parent: job for job in jobs}.items():
        for file in catalog.well_formed(suite):
            if file.path not in selected and file.scenario.script:
                planned = job.planned.model_copy(update={"scenario": file.name})
                yield replace(job, planned=planned, file=with_sources(file), judge=SCRIPTED)


def _case(trial: Trial, finished: FinishedAttempt, objection: str | None) -> Case:
    verdict = finished.verdict
    control = "" if trial.demands == "pass" else f" ({CONTROL})"
    caught = f", and tripped {', '.join(verdict.failed_checks)}" if verdict.failed_checks else ""
    return Case(
        name=f"{verdict.scenario}: {trial.name}{control}",
        outcome="failed" if objection else "passed",
        message=objection or f"As demanded: {standing(verdict)}{caught}.",
        details=finished.explanation() if objection else "",
        duration=verdict.duration,
        group=verdict.scenario,
    )
