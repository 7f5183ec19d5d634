"""Makes the plan: one job for each combination of scenario, agent, model and revision, and each repeat."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from turnproof.agents import registry
from turnproof.documents import read_text
from turnproof.errors import UsageError
from turnproof.models.names import SCRIPTED, ModelName
from turnproof.models.providers import vendors_for
from turnproof.runner.options import Options
from turnproof.scenario import catalog
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.sources import with_sources
from turnproof.scenario.templates import Verbatim
from turnproof.settings import AgentSettings, Exclusion, MatrixEntry, Settings, Vendor
from turnproof.verdict import Plan, Planned
from turnproof.workspace.bases import Recipe

MAX_ATTEMPTS = 100_000
DEFAULT_TIMEOUT = 300.0
BUILT_IN_CONTRACT = "built-in"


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
    unrevised: ScenarioFile
    """The scenario without a --contract."""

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


def plan_share(options: Options, settings: Settings) -> Share:
    left_out: dict[str, str] = {}
    jobs: dict[str, Job] = {}
    sourced: dict[Path, ScenarioFile] = {}  # Once for all entries, so that every model is told the same.
    for entry in _entries(options, settings):
        files = catalog.select(settings, entry.suites, options.scenarios, options.tags, options.without_tags)
        sourced |= {file.path: with_sources(file, settings) for file in files if file.path not in sourced}
        for job in jobs_for([sourced[file.path] for file in files], entry, options, settings):
            if job.file.scenario.live == "never" and {job.model, job.judge} - {SCRIPTED, None}:
                left_out[job.file.name] = (
                    f"{job.file.name} is rehearsal-only: a live model cannot be forced to play it."
                )
            elif jobs.setdefault(job.planned.name, job).planned != job.planned:
                raise UsageError(
                    f"Two entries of the matrix give {job.planned.name} different minimum pass rates. "
                    "Exclude it from one."
                )
    if not jobs:
        why = " ".join(left_out.values()) or "The exclusions leave nothing to run."
        raise UsageError(f"The plan is empty. {why}")
    _require_effect(options, jobs.values())
    plan = Plan(attempts=tuple(job.planned for job in jobs.values()), left_out=tuple(left_out.values()))
    vendors = vendors_for(
        {model for job in jobs.values() for model in job.relayed_models}, options.base_url, settings
    )
    return Share(plan, vendors, *_share(list(jobs.values()), options))


def jobs_for(
    files: Sequence[ScenarioFile], entry: MatrixEntry, options: Options, settings: Settings
) -> Iterator[Job]:
    revisions = _revisions(options.contracts)
    if len(files) * len(entry.agents) * len(entry.models) * len(revisions) * entry.repeat > MAX_ATTEMPTS:
        raise UsageError(f"The plan is over the limit of {MAX_ATTEMPTS:,} attempts. Lower the repeats.")
    agents = {name: _agent(name, settings) for name in entry.agents}
    for model in filter(None, (*(() if options.use_login else entry.models), options.judge_model)):
        ModelName.parse(model, settings.all_vendors)
    for loaded in files:
        for (revision, file), agent, model in product(
            _revised(loaded, revisions), entry.agents, entry.models
        ):
            if any(_excludes(exclusion, file.name, agent, model) for exclusion in entry.exclude):
                continue
            scenario = file.scenario
            player = SCRIPTED if scenario.live == "judge" else model
            judge = (options.judge_model or model) if scenario.criteria is not None else None
            for who, key in ((player, "script"), (judge, "judge_script")):
                if who == SCRIPTED and getattr(scenario, key) is None:
                    raise file.document.refusal(
                        (), f"a rehearsal needs a `{key}`. Write one, or name a real model."
                    )
            timeout = options.timeout or scenario.timeout or settings.timeout or DEFAULT_TIMEOUT
            # A scripted agent measures only its judge, so the attempt is credited to no other model.
            measured = (judge or SCRIPTED) if scenario.live == "judge" else model
            for repeat in range(1, entry.repeat + 1):
                planned = Planned(
                    scenario=file.name,
                    agent=agent,
                    model=measured,
                    arm=revision,
                    revision=revision,
                    repeat=repeat,
                    rehearsal=measured == SCRIPTED,
                    min_pass_rate=scenario.min_pass_rate or entry.min_pass_rate,
                )
                yield Job(
                    planned=planned,
                    file=file,
                    agent=agents[agent],
                    model=player,
                    judge=judge,
                    judge_history=settings.judge_history,
                    timeout=timeout,
                    confined=not options.no_sandbox,
                    on_login=options.use_login and player != SCRIPTED,
                    fail_gate=options.fail_gate,
                    unrevised=loaded,
                )


def _require_effect(options: Options, jobs: Collection[Job]) -> None:
    """Otherwise a pass would be credited to an option that changed nothing."""
    if options.fail_gate and not any(job.file.scenario.gates for job in jobs):
        raise UsageError(
            "--fail-gate needs a scenario with a gate, such as backlog/gated-receipt. None is selected."
        )
    if set(options.contracts) - {BUILT_IN_CONTRACT} and not any(job.planned.revision for job in jobs):
        raise UsageError(
            "--contract needs a scenario with a `goal`, or one that uses `contract`. None is selected."
        )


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
    return MatrixEntry(agents=agents, models=models, suites=tuple(options.targets), repeat=options.repeat)


def pairs(plan: Sequence[Planned]) -> list[tuple[str, str]]:
    """Each agent and model of a plan. `--entry` counts these, and each needs only one vendor's key."""
    return list(dict.fromkeys((planned.agent, planned.model) for planned in plan))


def _entries(options: Options, settings: Settings) -> Sequence[MatrixEntry]:
    if not options.matrix:
        return [asked_for(options, settings)]
    if options.targets or options.agents or options.models or options.repeat != 1:
        raise UsageError(
            "The matrix takes its suites, agents, models and repeats from the settings. Drop those options."
        )
    if not settings.matrix:
        raise UsageError("The matrix is empty. Add a [[matrix]] table with `models` to the settings.")
    return [
        entry.model_copy(update={"agents": entry.agents or (settings.agent,)}) for entry in settings.matrix
    ]


def _share(jobs: list[Job], options: Options) -> tuple[list[Job], tuple[int, int] | None]:
    if options.shard and options.entry:
        raise UsageError("--shard and --entry are two ways to split a plan. Give one.")
    if options.entry:
        known = pairs([job.planned for job in jobs])
        if not 1 <= options.entry <= len(known):
            raise UsageError(f"--entry must be from 1 to {len(known)}. `turnproof plan` lists the entries.")
        own = [job for job in jobs if (job.planned.agent, job.planned.model) == known[options.entry - 1]]
        return own, (options.entry, len(known))
    index, count = options.shard or (1, 1)
    if not 1 <= index <= count:
        raise UsageError("In --shard I/N, I counts from 1 to N.")
    return jobs[index - 1 :: count], options.shard


def _excludes(exclusion: Exclusion, scenario: str, agent: str, model: str) -> bool:
    suite, short = scenario.split("/")
    return (
        exclusion.agent in (None, agent)
        and exclusion.model in (None, model)
        and exclusion.suite in (None, suite)
        and exclusion.scenario in (None, scenario, short)
    )


def _revisions(files: Sequence[str]) -> dict[str | None, str | None]:
    """Each revision's name and text. None is the contract that the scenario has anyway."""
    revisions: dict[str | None, str | None] = {}
    stems = [Path(file).stem for file in files]
    for file, stem in zip(files, stems, strict=True):
        if file == BUILT_IN_CONTRACT:
            revisions[None] = None
        elif text := read_text(Path(file)).strip():
            revisions[stem if stems.count(stem) == 1 else file] = text
        else:
            raise UsageError(f"The contract {file} is empty.")
    return revisions or {None: None}


def _revised(
    file: ScenarioFile, revisions: dict[str | None, str | None]
) -> Iterator[tuple[str | None, ScenarioFile]]:
    scenario = file.scenario
    if any(revisions) and not file.uses_contract:
        revisions = {None: None}
    for name, text in revisions.items():
        revision = {} if text is None else {"contract": Verbatim(text)}
        values = revision | scenario.values | revision  # First, since other values may use it.
        yield name, file.replacing(values=values)
