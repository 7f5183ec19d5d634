"""A scenario file as pytest's tests: one for each case, agent, model and arm."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import pytest

from turnproof.errors import UsageError
from turnproof.models.providers import vendors_for
from turnproof.reports.explanation import explain, status_line
from turnproof.runner.arms import arms_for
from turnproof.runner.invocation import invoke
from turnproof.runner.options import Options
from turnproof.runner.plan import asked_for, plan_share
from turnproof.scenario.loading import load
from turnproof.settings import Settings
from turnproof.text import inert


class ScenarioCollector(pytest.File):
    def __init__(self, *, settings: Settings, **given: Any) -> None:
        super().__init__(**given)
        self._settings = settings

    def collect(self) -> Iterator[pytest.Item]:
        option = self.config.getoption
        asked = Options(
            targets=[str(self.path)],
            agents=option("turnproof_agent") or (),
            models=option("turnproof_model") or ([] if os.environ.get("TURNPROOF_MODEL") else ["scripted"]),
            arms=option("turnproof_arm") or (),
            base_url=option("turnproof_base_url"),
            out=self.config.rootpath / ".artifacts" / "pytest",
        )
        try:
            entry, file = asked_for(asked, self._settings), load(self.path)
            vendors = vendors_for(entry.models, asked.base_url, self._settings)
            arms = [[arm.name] if arm.name else [] for arm in arms_for(asked.arms, (), self._settings)]
        except UsageError as error:
            raise self.CollectError(str(error)) from None
        cases = [[case.name] for case in file.cases] or [[]]
        for case, agent, model, arm in product(cases, entry.agents, entry.models, arms):
            axes = "-".join([agent, "rehearsal" if model == "scripted" else model, *case, *arm])
            # Each test is a plan of its own, in which any one vendor would be given the address.
            vendor = vendors.get(model.partition("/")[0])
            own = replace(
                asked,
                agents=[agent],
                models=[model],
                cases=case,
                arms=arm,
                base_url=vendor.base_url if vendor else None,
            )
            name = f"{self.path.stem}[{axes}]"
            item = ScenarioItem.from_parent(self, name=name, options=own, settings=self._settings)
            if file.scenario.live == "never" and model != "scripted":
                item.add_marker(pytest.mark.skip(reason="This scenario is rehearsal-only."))
            yield item


class ScenarioItem(pytest.Item):
    def __init__(self, *, options: Options, settings: Settings, **given: Any) -> None:
        super().__init__(**given)
        self._options = options
        self._settings = settings

    def runtest(self) -> None:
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
