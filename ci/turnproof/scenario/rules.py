"""What `turnproof check` grades by: a scenario, or a file with only `checks`."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from turnproof.checks.grading import Rules
from turnproof.checks.needs import CannotTell
from turnproof.documents import Document
from turnproof.scenario import catalog, loading
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.sources import with_sources
from turnproof.settings import Settings

MOST_TURNS = 1000
DRAWS = 64  # so many that even a choice between two values shows itself
_STARTS = ("goal", "prompt", "turns")
_OWN_VALUES = CannotTell(
    "it depends on a value that differs from one attempt to the next", advice="A session has no such values."
)


@dataclass(frozen=True)
class RulesFile:
    """A file `is_a_scenario` if an agent could be started by it."""

    name: str
    file: ScenarioFile
    is_a_scenario: bool
    settings: Settings

    @classmethod
    def named(cls, name: str, settings: Settings) -> Self:
        """A file, a built-in set of rules, or a scenario's name."""
        built_in = loading.BUILT_IN / f"{name}.yaml"
        path = (Path(name) if Path(name).is_file() else built_in).resolve()
        if path.is_file():
            document = loading.document_of(path)
            if not any(key in document.data for key in _STARTS):
                file = ScenarioFile.of(
                    path, Document(_world_for(document.data) | document.data, document.places)
                )
                return cls(path.stem if path.parent == loading.BUILT_IN else file.name, file, False, settings)
        file = catalog.one(settings, name)
        return cls(file.name, file, True, settings)

    @cached_property
    def for_sessions(self) -> Rules:
        """A session was given no values and no case, so a check that depends on one is undecided."""
        file = self.read_file
        draws = [own.bind(own.draw()) for own in (*file.each_case(), *[file] * DRAWS)]
        checks = {name: check for draw in reversed(draws) for name, check in draw.all_checks.items()}
        varying = [
            name for name in checks if any(draw.all_checks.get(name) != checks[name] for draw in draws)
        ]
        return replace(file.rules(draws[0]), checks=checks, undecidable=dict.fromkeys(varying, _OWN_VALUES))

    @cached_property
    def read_file(self) -> ScenarioFile:
        """With its values from files and commands, where its checks or secrets could use them."""
        needs_them = self.file.templated.keys() & {"checks", "secrets"}
        return with_sources(self.file, self.settings) if needs_them else self.file


def _world_for(data: dict[str, Any]) -> dict[str, Any]:
    """What a scenario would need for these checks to be coherent. No agent is ever started in it."""
    checks = data["checks"].values() if isinstance(data.get("checks"), dict) else ()
    turns = [
        check["turn"] for check in checks if isinstance(check, dict) and isinstance(check.get("turn"), int)
    ]
    start = {"turns": [{"say": "Go."}] * min(max(1, *turns), MOST_TURNS)} if turns else {"prompt": "Go."}
    return start | {"tasks": [{"subject": "Any"}]}
