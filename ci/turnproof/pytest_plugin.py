"""Collects a project's scenario files as tests.

pytest loads this in every project, so the rest of turnproof is imported only once one has settings for it.
`lazy` imports would not do: pytest reads every name in a plugin, which loads them.
"""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from turnproof.settings import Settings


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("turnproof")
    group.addoption(
        "--turnproof-model", action="append", help="Default: TURNPROOF_MODEL, or else `scripted`."
    )
    group.addoption("--turnproof-agent", action="append", help="Default: the agent in the settings.")
    group.addoption("--turnproof-arm", action="append", help="An arm from the settings. Default: none.")
    group.addoption("--turnproof-base-url", help="The address of the models' server.")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix not in (".yaml", ".yml") or not (settings := _settings(file_path.parent)):
        return None
    from turnproof.cli.pytest_items import ScenarioCollector
    from turnproof.scenario.catalog import is_scenario

    folders = (folder for folder in settings.scenarios if file_path.is_relative_to(folder))
    if any(is_scenario(file_path, folder) for folder in folders):
        return ScenarioCollector.from_parent(parent, path=file_path, settings=settings)
    return None


@cache
def _settings(start: Path) -> Settings | None:
    """None in a project that has no settings for turnproof."""
    for folder in (start, *start.parents):
        shared = folder / "pyproject.toml"
        if (folder / "turnproof.toml").is_file() or (
            shared.is_file() and b"tool.turnproof" in shared.read_bytes()
        ):
            from turnproof.errors import UsageError
            from turnproof.settings.loading import load_settings

            try:
                return load_settings(start)
            except UsageError as error:
                raise pytest.Collector.CollectError(str(error)) from None
        if (folder / ".git").exists():
            break
    return None
