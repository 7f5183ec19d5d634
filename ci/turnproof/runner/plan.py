"""Makes the plan: one job for each combination of scenario, case, agent, model and arm, and each repeat."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, product
from pathlib import Path

from turnproof.agents import registry
from turnproof.documents import suggestion
from turnproof.errors import UsageError
from turnproof.models.names import SCRIPTED, ModelName
from turnproof.models.providers import vendors_for
from turnproof.reports.baselines import read_baseline
from turnproof.reports.history import Baseline
from turnproof.reports.recovery import Earlier
from turnproof.runner.arms import LoadedArm
from turnproof.runner.fingerprint import Fingerprints
from turnproof.runner.options import Options
from turnproof.runner.shares import share_of
from turnproof.runner.unbuilt import loaded_arms, sourced
from turnproof.scenario import catalog
from turnproof.scenario.file import ScenarioFile
from turnproof.settings import AgentSettings, Exclusion, MatrixEntry, Settings, Vendor
from turnproof.verdict import Cell, Plan, Planned, Verdict
from turnproof.workspace.bases import Recipe

MAX_ATTEMPTS = 100_000
DEFAULT_TIMEOUT = 300.0


@dataclass(frozen=True, slots=True)
class Job:
    """One planned attempt, with all that it takes to run it. `model` plays the agent."""

    planned: Planned
    file: ScenarioFile
    agent: AgentSettings
    model: str
    judge: str | None
    judge_history: int
    timeout: float
    confined: bool
    on_login: bool
    fail_gate: bool
    arm_files: Mapping[str, bytes | None] = field(default_factory=dict)
    may_lack_tools: bool = False
    without_arm: Job | None = None
    is_caught: Callable[[Verdict], bool] | None = None
    """For a mutant: whether its verdict so far is enough, so that the probe need not run."""

    def under(self, arm: LoadedArm) -> Job:
        if arm.name is None:
            return self
        axes = {"arm": arm.name, "revision": arm.name if arm.is_contract else None}
        return replace(
            self,
            planned=self.planned.model_copy(update=axes),
            file=self.file.with_values(arm.values),
            agent=arm.applied_to(self.agent),
            arm_files={**self.arm_files, **arm.files},
            may_lack_tools=self.may_lack_tools or arm.takes_from(self.agent),
            without_arm=self.without_arm or self,
        )

    @property
    def recipe(self) -> Recipe | None:
        """What its workspace starts from."""
        return Recipe.of(self.file.scenario, confined=self.confined)

    @property
    def relayed_models(self) -> list[str]:
        """The real models whose requests pass through the endpoint."""
        models = (None if self.on_login else self.model, self.judge)
        return [model for model in models if model and model != SCRIPTED]


@dataclass(frozen=True)
class Share:
    """The whole plan, and the jobs of this invocation's share of it. `vendors` are the same in each share."""

    plan: Plan
    vendors: dict[str, Vendor]
    jobs: list[Job]
    shard: tuple[int, int] | None = None
    baseline: Baseline | None = None
    earlier: Earlier | None = None


def plan_share(options: Options, settings: Settings, unbuilt: list[str] | None = None) -> Share:
    """With `unbuilt`, a text or an arm that cannot be read yet is told there. Then no job may be run."""
    baseline = read_baseline(Path(options.baseline)) if options.baseline else None
    left_out: dict[str, str] = {}
    jobs: dict[str, Job] = {}
    selected: dict[Path, ScenarioFile] = {}
    cases: dict[Path, list[ScenarioFile]] = {}  # Once for all entries, so that every model is told the same.
    compared: dict[tuple[str | None, ...], list[LoadedArm]] = {}
    for entry in _entries(options, settings):
        files = catalog.select(
            settings, entry.suites, options.scenarios, options.tags, options.without_tags, unbuilt is None
        )
        selected |= {file.path: file for file in files}
        for file in (file for file in files if file.path not in cases):
            cases[file.path] = sourced(file, settings, unbuilt).each_case(options.cases)
        arms = loaded_arms(entry.arms, options.contracts, settings, unbuilt)
        arms = compared.setdefault(tuple(arm.name for arm in arms), arms)
        own = jobs_for([one for file in files for one in cases[file.path]], entry, options, settings, arms)
        for job in _with_fingerprints(own, selected, arms):
            if job.file.scenario.live == "never" and {job.model, job.judge} - {SCRIPTED, None}:
                left_out[job.file.name] = (
                    f"{job.file.name} is rehearsal-only: a live model cannot be forced to play it."
                )
            elif jobs.setdefault(job.planned.name, job).planned != job.planned:
                raise UsageError(
                    f"Two entries of the matrix give {job.planned.name} different minimum pass rates, "
                    "or a different `max_repeat`. Exclude it from one."
                )
    _require_cases(options.cases, list(selected.values()))
    if not jobs:
        why = " ".join(left_out.values()) or "The exclusions leave nothing to run."
        raise UsageError(f"The plan is empty. {why}")
    _require_effect(options, jobs.values(), [*arms for arms in compared.values()])
    plan = Plan(
        attempts=tuple(job.planned for job in jobs.values()),
        left_out=tuple(left_out.values()),
        arms=tuple(names for names in compared if len(names) > 1),
    )
    vendors = vendors_for(
        {model for job in jobs.values() for model in job.relayed_models}, options.base_url, settings
    )
    attempts, shard = share_of(plan.attempts, options, baseline)
    return Share(plan, vendors, [jobs[planned.name] for planned in attempts], shard, baseline)


def _with_fingerprints(
    jobs: Iterable[Job], written: Mapping[Path, ScenarioFile], arms: Sequence[LoadedArm]
) -> Iterator[Job]:
    fingerprints, by_name = Fingerprints(), {arm.name: arm for arm in arms if arm.name}
    for _, repeats in groupby(jobs, lambda job: job.planned.cell):
        first, *others = repeats
        players = {"script": first.model, "judge_script": first.judge}
        scripts = [key for key, player in players.items() if player == SCRIPTED]
        arm = by_name.get(first.planned.arm or "")
        mark = {"fingerprint": fingerprints.of(written[first.file.path], first.file.case, arm, scripts)}
        yield from (replace(job, planned=job.planned.model_copy(update=mark)) for job in (first, *others))


def jobs_for(
    files: Sequence[ScenarioFile],
    entry: MatrixEntry,
    options: Options,
    settings: Settings,
    arms: Sequence[LoadedArm] = (LoadedArm(),),
) -> Iterator[Job]:
    if (most := options.max_repeat or entry.max_repeat or entry.repeat) < entry.repeat:
        raise UsageError(f"--max-repeat {most} is below the {entry.repeat} attempts that a cell starts with.")
    if len(files) * len(entry.agents) * len(entry.models) * len(arms) * most > MAX_ATTEMPTS:
        raise UsageError(f"The plan is over the limit of {MAX_ATTEMPTS:,} attempts. Lower the repeats.")
    for model in filter(None, (*(() if options.use_login else entry.models), options.judge_model)):
        ModelName.parse(model, settings.all_vendors)
    for file in files:
        has_no_use = any(arm.is_contract for arm in arms) and not file.uses("contract")
        for arm, agent, model in product([LoadedArm()] if has_no_use else arms, entry.agents, entry.models):
            cell = Cell(scenario=file.name, agent=agent, model=model, case=file.case_name, arm=arm.name)
            if not any(_excludes(exclusion, cell) for exclusion in entry.exclude):
                job = _job(file, cell, entry, options, settings).under(arm)
                for repeat in range(1, entry.repeat + 1):
                    yield replace(job, planned=job.planned.model_copy(update={"repeat": repeat}))


def _job(file: ScenarioFile, cell: Cell, entry: MatrixEntry, options: Options, settings: Settings) -> Job:
    """The cell's first attempt, under no arm."""
    scenario = file.scenario
    player = SCRIPTED if scenario.live == "judge" else cell.model
    judge = (options.judge_model or cell.model) if scenario.has_judge else None
    for who, key in ((player, "script"), (judge, "judge_script")):
        if who == SCRIPTED and getattr(scenario, key) is None:
            raise file.document.refusal((), f"a rehearsal needs a `{key}`. Write one, or name a real model.")
    # A scripted agent measures only its judge, so the attempt is credited to no other model.
    measured = (judge or SCRIPTED) if scenario.live == "judge" else cell.model
    planned = Planned(
        scenario=cell.scenario,
        agent=cell.agent,
        model=measured,
        case=cell.case,
        rehearsal=measured == SCRIPTED,
        min_pass_rate=scenario.min_pass_rate or entry.min_pass_rate,
        max_repeat=options.max_repeat or entry.max_repeat,
    )
    return Job(
        planned=planned,
        file=file,
        agent=_agent(cell.agent, settings),
        model=player,
        judge=judge,
        judge_history=settings.judge_history,
        timeout=options.timeout or scenario.timeout or settings.timeout or DEFAULT_TIMEOUT,
        confined=not options.no_sandbox,
        on_login=options.use_login and player != SCRIPTED,
        fail_gate=options.fail_gate,
    )


def _require_cases(names: Sequence[str], files: Sequence[ScenarioFile]) -> None:
    known = {case.name for file in files for case in file.cases}
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"No selected scenario has the case {unknown[0]}.{suggestion(unknown[0], known)}")


def _require_effect(options: Options, jobs: Collection[Job], arms: Sequence[LoadedArm]) -> None:
    """Otherwise a pass would be credited to an option that changed nothing."""
    if options.fail_gate and not any(job.file.scenario.gates for job in jobs):
        raise UsageError(
            "--fail-gate needs a scenario with a gate, such as backlog/gated-receipt. None is selected."
        )
    if any(arm.is_contract for arm in arms) and not any(job.planned.revision for job in jobs):
        raise UsageError(
            "--contract needs a scenario with a `goal`, or one that uses `contract`. None is selected."
        )
    for value, name in {value: arm.name for arm in arms for value in arm.values}.items():
        if not any((job.without_arm or job).file.uses(value) for job in jobs):
            raise UsageError(f"The arm {name} sets the value {value}, which no selected scenario uses.")


def _agent(name: str, settings: Settings) -> AgentSettings:
    agent = settings.agent_named(name)
    registry.driver_for(agent.driver)
    return agent


def asked_for(options: Options, settings: Settings) -> MatrixEntry:
    """The agents and models to run. Options override variables, which override the settings."""
    from_variable = os.environ.get("TURNPROOF_MODEL", "").replace(",", " ").split()
    if not (models := tuple(options.models or from_variable or settings.models)):
        raise UsageError(
            "No model is named. Give --model VENDOR/NAME or set TURNPROOF_MODEL. "
            "To rehearse, give --model scripted."
        )
    if options.repeat < 1:
        raise UsageError("--repeat must be 1 or more.")
    agents = tuple(options.agents or [settings.default_agent])
    suites, arms = tuple(options.targets), tuple(options.arms)
    return MatrixEntry(agents=agents, models=models, suites=suites, arms=arms, repeat=options.repeat)


def _entries(options: Options, settings: Settings) -> Sequence[MatrixEntry]:
    if not options.matrix:
        return [asked_for(options, settings)]
    if options.targets or options.agents or options.models or options.arms or options.repeat != 1:
        raise UsageError(
            "The matrix takes its suites, agents, models, arms and repeats from the settings. "
            "Drop those options."
        )
    if not settings.matrix:
        raise UsageError("The matrix is empty. Add a [[matrix]] table with `models` to the settings.")
    return [
        entry.model_copy(update={"agents": entry.agents or (settings.agent,)}) for entry in settings.matrix
    ]


def _excludes(exclusion: Exclusion, cell: Cell) -> bool:
    suite, short = cell.scenario.split("/")
    return (
        all(
            getattr(exclusion, axis) in (None, getattr(cell, axis))
            for axis in ("agent", "model", "case", "arm")
        )
        and exclusion.suite in (None, suite)
        and exclusion.scenario in (None, cell.scenario, short)
    )
