import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click

from turnproof.cli import options
from turnproof.errors import Exit, Fault, UsageError
from turnproof.models.names import SCRIPTED
from turnproof.models.providers import Providers, vendors_for
from turnproof.reports.console import Console
from turnproof.runner.options import Options
from turnproof.runner.pool import rehearse
from turnproof.sandbox import namespaces
from turnproof.sandbox.factory import available_protections
from turnproof.scenario import catalog
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.loading import load
from turnproof.scenario.schema import GitFixture
from turnproof.scenario.sources import with_sources
from turnproof.settings import Settings
from turnproof.settings.loading import load_settings
from turnproof.trace import Loaded

_AGENTS_FILES = re.compile(r"AGENTS|CLAUDE|opencode\.json|\.(agents|claude|codex|mcp|opencode|pi)\b")
_SMOKE_TEST = {
    "prompt": "Check that the shell works.",
    "timeout": 120,
    "script": [{"bash": {"command": "git status --short && echo working > proof.txt"}}],
    "checks": {
        "shell-works": {"rule": "Git runs in the agent's shell.", "file": "proof.txt", "equals": "working"}
    },
}


@click.command("doctor")
@options.agent
@click.option(
    "--model", "models", metavar="MODEL", multiple=True, help="Default: the models in the settings."
)
@options.base_url
def command(**given: Any) -> None:
    """Check the sandbox, the scenarios and the keys, and start each agent. It calls no model.

    Exits 1 when there is a problem. Each is printed with its fix.

    \b
    Example:
      turnproof doctor --agent pi --model anthropic/claude-haiku-4-5
    """

    code, console = Exit.PASSED, Console()
    for ok, text, label in _examine(Options(**given), load_settings()):
        console.say(f"{label if ok else 'PROBLEM':<9}" + text.replace("\n", "\n" + " " * 9))
        code = code if ok else Exit.FAILED
    raise SystemExit(code)


class Diagnosis(NamedTuple):
    """When it is not `ok`, the text holds the fix."""

    ok: bool
    text: str
    label: str = "ok"


def _examine(asked: Options, settings: Settings) -> Iterator[Diagnosis]:
    yield from _machine()
    files: list[ScenarioFile] = []
    yield from _scenarios(settings, files.append)
    in_matrix = [model for entry in settings.matrix for model in entry.models]
    models = list(dict.fromkeys(asked.models or [*settings.models, *in_matrix]))
    for model in models:
        yield _key(model, models if asked.base_url else [], asked.base_url, settings)
    in_matrix = [agent for entry in settings.matrix for agent in entry.agents]
    for agent in dict.fromkeys(asked.agents or [settings.default_agent, *settings.agents, *in_matrix]):
        yield from _agent(agent, settings, files)


def _machine() -> Iterator[Diagnosis]:
    if given := available_protections():
        yield Diagnosis(True, f"The sandbox confines: {', '.join(given)}.")
        if shortfall := namespaces.shortfall():
            yield Diagnosis(True, shortfall, "WARNING")
    else:
        yield Diagnosis(
            False, "There is no Landlock. Use Linux 5.13 or later; a live run here needs --no-sandbox."
        )
    for program in ("bash", "git", "curl"):
        if not shutil.which(program):
            yield Diagnosis(False, f"{program} is not on PATH, and scenarios use it. Install it.")


def _scenarios(settings: Settings, found: Callable[[ScenarioFile], None]) -> Iterator[Diagnosis]:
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
            for case in (file := with_sources(load(path), settings)).each_case():
                found(case)
            yield Diagnosis(True, f"{file.name} is well formed.")
        except UsageError as error:
            yield Diagnosis(False, str(error))


def _key(model: str, named: list[str], base_url: str | None, settings: Settings) -> Diagnosis:
    if model == SCRIPTED:
        return Diagnosis(True, f"{model} needs no key.")
    try:
        provider = Providers(vendors_for(named, base_url, settings)).get(model)
    except (Fault, UsageError) as error:
        return Diagnosis(False, str(error))
    key = "has its key, which was not tried" if provider.key else "needs no key"
    return Diagnosis(True, f"{model} {key}. Its server is {provider.server}.")


def _agent(name: str, settings: Settings, files: list[ScenarioFile]) -> Iterator[Diagnosis]:
    """It is started in an empty workspace, and then in each that has files which an agent may load."""
    smoke = ScenarioFile.from_data(Path("doctor", "shell"), _SMOKE_TEST)
    workspaces = {
        (file.scenario.fixture, tuple(file.scenario.files)): file for file in files if _may_load(file)
    }
    for file in (None, *workspaces.values()):
        keys = {key: getattr(file.scenario, key) for key in ("fixture", "files")} if file else {}
        try:
            result = rehearse(smoke.replacing(**keys), name, settings)
        except UsageError as error:
            yield Diagnosis(False, str(error))
            return
        verdict, redact = result.verdict, result.secrets.redactor()
        where = f" in the workspace of {file.name}" if file else ""
        if verdict.status != "passed":
            yield Diagnosis(
                False, redact(f"{name}{where}: {verdict.message}\nEvidence: {verdict.evidence_dir}")
            )
            return
        loaded = {
            line: None
            for event in result.trace
            if isinstance(event, Loaded)
            for line in str(event).splitlines()
        }
        yield Diagnosis(
            True,
            redact("\n".join([f"{name} {verdict.agent_version} starts and runs a command{where}.", *loaded])),
        )


def _may_load(file: ScenarioFile) -> bool:
    fixture = file.scenario.fixture
    names = [*file.scenario.files, *(os.listdir(fixture) if isinstance(fixture, Path) else ())]  # noqa: PTH208
    return isinstance(fixture, GitFixture) or any(map(_AGENTS_FILES.match, names))
