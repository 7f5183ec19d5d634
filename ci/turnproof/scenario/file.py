"""A loaded scenario, from which each attempt gets a Scenario with values of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from turnproof.checks.grading import Rules
from turnproof.documents import Document, Place
from turnproof.scenario import templates
from turnproof.scenario.coherence import problems
from turnproof.scenario.schema import Scenario, Source

REDRAWS = 2


@dataclass(frozen=True)
class ScenarioFile:
    """`templated` has the keys that hold templates, as written. `scenario` has them filled with samples.

    While a text from a file or a command is unread, there can be no samples, and `scenario` lacks those keys.
    """

    path: Path
    document: Document
    scenario: Scenario
    templated: dict[str, Any]

    @classmethod
    def of(cls, path: Path, document: Document) -> Self:
        """Raises UsageError for whatever is wrong that can be told before any source is read."""
        data = document.data
        sources = [key for key in ("goal", "prompt") if isinstance(data.get(key), dict)]
        written = {key: data[key] for key in templates.TEMPLATED_KEYS if key in data and key not in sources}
        templated = {key: value for key, value in written.items() if any(templates.templates_in(value))}
        untemplated = {key: value for key, value in data.items() if key not in templated}
        untemplated |= {"checks": {}} if "checks" in templated else {}
        file = cls(path, document, document.as_model(Scenario, untemplated), templated)
        return file if file.has_unread_sources else file.sampled()

    @classmethod
    def from_data(cls, path: Path, data: dict[str, Any]) -> Self:
        """A scenario that a command makes for itself."""
        return cls.of(path, Document(data, {(): Place(path, 1)}))

    @property
    def name(self) -> str:
        return name_of(self.path)

    @property
    def has_unread_sources(self) -> bool:
        scenario = self.scenario
        return any(
            isinstance(text, Source) for text in (scenario.goal, scenario.prompt, *scenario.values.values())
        )

    @property
    def uses_contract(self) -> bool:
        scenario = self.scenario
        in_templates = templates.uses("contract", [self.templated, scenario.values])
        return scenario.goal is not None or "contract" in scenario.values or in_templates

    def replacing(self, **keys: Any) -> Self:
        """With these keys replaced by final values. Only `values` is still read as templates."""
        templated = {key: value for key, value in self.templated.items() if key not in keys}
        return replace(self, scenario=self.scenario.model_copy(update=keys), templated=templated)

    def with_only_checks(self, names: Sequence[str]) -> Self:
        file = self.replacing(checks={name: self.scenario.checks[name] for name in names})
        if "checks" not in self.templated:
            return file
        return replace(
            file,
            templated=self.templated | {"checks": {name: self.templated["checks"][name] for name in names}},
        )

    def sampled(self) -> Self:
        """With `scenario` filled by sample values. Raises UsageError if its keys contradict each other."""
        scenario = self.bind(self.draw())
        if problem := next(problems(scenario), None):
            raise self.document.refusal(*problem)
        return replace(self, scenario=scenario)

    def draw(self, gate_urls: Mapping[str, str] | None = None) -> dict[str, str]:
        """Fresh values. Without `gate_urls`, the gates' addresses are samples."""
        if gate_urls is None:
            gates = self.document.data.get("gates")
            gate_urls = (
                {gate: f"http://127.0.0.1:1/{gate}" for gate in gates} if isinstance(gates, dict) else {}
            )
        return self._with_goal(templates.draw(self.scenario.values, gate_urls, self.document))

    def redraw(self, values: Mapping[str, str]) -> dict[str, str]:
        """For each of an attempt's random values, another of the same length, the longest first."""
        others: dict[str, str] = {}
        for again in (self.draw() for _ in range(REDRAWS)):
            for name in self.scenario.values:
                if again[name] != values[name] and len(again[name]) == len(values[name]):
                    others.setdefault(values[name], again[name])
        return dict(sorted(others.items(), key=lambda pair: -len(pair[0])))

    def bind(self, values: Mapping[str, str]) -> Scenario:
        """The scenario with its templates filled by these values. Raises UsageError if that is not valid."""
        values, document = self._with_goal(values), self.document
        filled = {
            key: templates.fill(value, (key,), values, document) for key, value in self.templated.items()
        }
        if "goal" in filled and "goal" not in self.scenario.values:
            filled["goal"] = values["goal"]  # Filling it again could draw other random text.
        valid = document.as_model(Scenario, {"checks": {}} | filled)
        return self.scenario.model_copy(update={key: getattr(valid, key) for key in filled})

    def rules(self, bound: Scenario) -> Rules:
        """What the trace of an attempt is graded by, given that attempt's scenario."""
        actions = [intervention.do for intervention in bound.interventions]
        return Rules(bound.all_checks, bound.results, self.place_of_check, actions)

    def place_of_check(self, name: str) -> Place:
        return self.document.place(("checks", name))

    def _with_goal(self, values: Mapping[str, str]) -> dict[str, str]:
        """The goal is a value too, for the checks, unless the scenario has a value of that name."""
        goal = self.scenario.goal
        if "goal" in self.templated and "goal" not in values:
            goal = templates.fill(self.templated["goal"], ("goal",), values, self.document)
        return ({"goal": str(goal)} if isinstance(goal, str) else {}) | dict(values)


def name_of(path: Path) -> str:
    """The suite, which is the file's folder, and the file's own name."""
    return f"{path.parent.name}/{path.stem}"
