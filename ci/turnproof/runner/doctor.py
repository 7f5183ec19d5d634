"""Finds what would stop a run before it is tried: the machine, scenarios, keys and agents."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from turnproof.agents.landlock import protections
from turnproof.errors import Fault, UsageError
from turnproof.models.names import SCRIPTED, ModelName
from turnproof.models.provider import Provider
from turnproof.runner.options import Options
from turnproof.runner.pool import rehearse
from turnproof.scenario import catalog
from turnproof.scenario.loading import ScenarioFile, load
from turnproof.settings import Settings

_SMOKE_TEST = {
    "prompt": "Check that the shell works.",
    "timeout": 120,
    "script": [{"bash": {"command": "git status --short && echo working > proof.txt"}}],
    "checks": {
        "shell-works": {"rule": "Git runs in the agent's shell.", "file": "proof.txt", "equals": "working"}
    },
}


class Diagnosis(NamedTuple):
    """When it is not `ok`, the text holds the fix."""

    ok: bool
    text: str


def examine(options: Options, settings: Settings) -> Iterator[Diagnosis]:
    yield from _machine()
    yield from _scenarios(settings)
    in_matrix = [model for entry in settings.matrix for model in entry.models]
    for model in dict.fromkeys(options.models or [*settings.models, *in_matrix]):
        yield _key(model, options, settings)
    in_matrix = [agent for entry in settings.matrix for agent in entry.agents]
    for agent in dict.fromkeys(options.agents or [settings.default_agent, *settings.agents, *in_matrix]):
        yield _agent(agent, settings)


def _machine() -> Iterator[Diagnosis]:
    if given := protections():
        yield Diagnosis(True, f"The sandbox confines: {', '.join(given)}.")
    else:
        yield Diagnosis(
            False, "There is no Landlock. Use Linux 5.13 or later; a live run here needs --no-sandbox."
        )
    for program in ("bash", "git", "curl"):
        if not shutil.which(program):
            yield Diagnosis(False, f"{program} is not on PATH, and scenarios use it. Install it.")


def _scenarios(settings: Settings) -> Iterator[Diagnosis]:
    if not any(folder.exists() for folder in settings.scenarios):
        yield Diagnosis(True, "The project has no scenarios of its own yet. `turnproof init` writes one.")
        return
    try:
        paths = catalog.find(settings, ())
    except UsageError as error:
        yield Diagnosis(False, str(error))
        return
    for path in paths:
        try:
            yield Diagnosis(True, f"{load(path).name} is well formed.")
        except UsageError as error:
            yield Diagnosis(False, str(error))


def _key(model: str, options: Options, settings: Settings) -> Diagnosis:
    if model == SCRIPTED:
        return Diagnosis(True, f"{model} needs no key.")
    vendors = settings.all_vendors
    try:
        name = ModelName.parse(model, vendors)
        has_key = Provider(name, vendors[name.vendor], base_url=options.base_url).key
    except (Fault, UsageError) as error:
        return Diagnosis(False, str(error))
    return Diagnosis(True, f"{model} {'has its key, which was not tried' if has_key else 'needs no key'}.")


def _agent(name: str, settings: Settings) -> Diagnosis:
    try:
        finished = rehearse(ScenarioFile.made(Path("doctor", "shell"), _SMOKE_TEST), name, settings)
    except UsageError as error:
        return Diagnosis(False, str(error))
    verdict = finished.verdict
    if verdict.status == "passed":
        return Diagnosis(True, f"{name} {verdict.agent_version} starts and runs a command.")
    return Diagnosis(False, finished.redactor(f"{name}: {verdict.message}\nEvidence: {verdict.evidence_dir}"))
