"""Collects a project's scenario files as tests. Until it meets one, it imports nothing else of turnproof."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from turnproof.runner.options import Options
    from turnproof.settings import Settings


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("turnproof")
    group.addoption(
        "--turnproof-model", action="append", help="Default: TURNPROOF_MODEL, or else `scripted`."
    )
    group.addoption("--turnproof-agent", action="append", help="Default: the agent in the settings.")
    group.addoption("--turnproof-base-url", help="The address of the models' server.")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix not in (".yaml", ".yml") or not (settings := _settings(file_path.parent)):
        return None
    from turnproof.scenario.catalog import is_scenario

    folders = (folder for folder in settings.scenarios if file_path.is_relative_to(folder))
    if any(is_scenario(file_path, folder) for folder in folders):
        return ScenarioFile.from_parent(parent, path=file_path, settings=settings)
    return None


@cache
def _settings(start: Path) -> "Settings | None":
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


class ScenarioFile(pytest.File):
    def __init__(self, *, settings: "Settings", **given: Any) -> None:
        super().__init__(**given)
        self._settings = settings

    def collect(self) -> Iterator[pytest.Item]:
        from dataclasses import replace

        from turnproof.errors import UsageError
        from turnproof.runner.options import Options
        from turnproof.runner.plan import asked_for
        from turnproof.scenario.loading import load

        option = self.config.getoption
        asked = Options(
            targets=[str(self.path)],
            agents=option("turnproof_agent") or (),
            models=option("turnproof_model") or ([] if os.environ.get("TURNPROOF_MODEL") else ["scripted"]),
            base_url=option("turnproof_base_url"),
            out=self.config.rootpath / ".artifacts" / "pytest",
        )
        try:
            entry, scenario = asked_for(asked, self._settings), load(self.path).scenario
        except UsageError as error:
            raise self.CollectError(str(error)) from None
        for agent in entry.agents:
            for model in entry.models:
                name = f"{self.path.stem}[{agent}-{'rehearsal' if model == 'scripted' else model}]"
                own = replace(asked, agents=[agent], models=[model])
                item = ScenarioItem.from_parent(self, name=name, options=own, settings=self._settings)
                if scenario.live == "never" and model != "scripted":
                    item.add_marker(pytest.mark.skip(reason="This scenario is rehearsal-only."))
                yield item


class ScenarioItem(pytest.Item):
    def __init__(self, *, options: "Options", settings: "Settings", **given: Any) -> None:
        super().__init__(**given)
        self._options = options
        self._settings = settings

    def runtest(self) -> None:
        from turnproof.errors import UsageError
        from turnproof.reports.explanation import explain, status_line
        from turnproof.runner.invocation import invoke
        from turnproof.runner.plan import plan_share
        from turnproof.text import inert

        try:
            invocation = invoke(plan_share(self._options, self._settings), self._options, self._settings)
        except UsageError as error:
            raise pytest.fail.Exception(inert(str(error)), pytrace=False) from None
        if invocation.signal:
            raise KeyboardInterrupt
        if invocation.exit_code:
            verdict = invocation.report.attempts[0]
            lines = [status_line(verdict), *explain(verdict), *invocation.report.problems]
            pytest.fail(inert("\n".join(lines)), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
