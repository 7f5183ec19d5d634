"""A loaded scenario, from which each attempt gets a Scenario with values of its own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from turnproof.checks.grading import Rules
from turnproof.documents import Document, Place
from turnproof.scenario import templates
from turnproof.scenario.coherence import problems
from turnproof.scenario.schema import Scenario, ScenarioValues


@dataclass(frozen=True)
class ScenarioFile:
    """`scenario` is filled with sample values. `templated` has the keys that hold templates, as written."""

    path: Path
    document: Document
    scenario: Scenario
    templated: dict[str, Any]

    @classmethod
    def of(cls, path: Path, document: Document) -> Self:
        data = document.data
        written = {key: data[key] for key in templates.TEMPLATED_KEYS if key in data}
        for key in ("goal", "prompt"):
            if isinstance(written.get(key), dict):  # A source's command is not a template.
                del written[key]
        templated = {key: value for key, value in written.items() if any(templates.templates_in(value))}
        declared = document.as_model(ScenarioValues)
        sample = templates.draw(declared.values, _sample_urls(declared.gates), document)
        filled = _filled(templated, _with_goal(sample, templated, data.get("goal"), document), document)
        return cls(path, document, document.as_model(Scenario, data | filled), templated)

    @classmethod
    def made(cls, path: Path, data: dict[str, Any]) -> Self:
        """A scenario that a command makes for itself."""
        return cls.of(path, Document(data, {(): Place(path, 1)}))

    @property
    def name(self) -> str:
        return name_of(self.path)

    @property
    def uses_contract(self) -> bool:
        scenario = self.scenario
        in_templates = templates.uses("contract", [self.templated, scenario.values])
        return scenario.goal is not None or "contract" in scenario.values or in_templates

    def but(self, **keys: Any) -> Self:
        """With these keys replaced by final values. Only `values` is still read as templates."""
        templated = {key: value for key, value in self.templated.items() if key not in keys}
        return replace(self, scenario=self.scenario.model_copy(update=keys), templated=templated)

    def checked(self) -> Self:
        """Raises UsageError if the scenario's keys contradict each other."""
        if problem := next(problems(self.scenario), None):
            raise self.document.refusal(*problem)
        return self

    def resampled(self) -> Self:
        """Filled and checked again, once its values have changed."""
        return replace(self, scenario=self.bind(self.draw())).checked()

    def draw(self, gate_urls: Mapping[str, str] | None = None) -> dict[str, str]:
        """Fresh values. Without `gate_urls`, the gates' addresses are samples."""
        urls = _sample_urls(self.scenario.gates) if gate_urls is None else gate_urls
        values = templates.draw(self.scenario.values, urls, self.document)
        return _with_goal(values, self.templated, self.scenario.goal, self.document)

    def bind(self, values: Mapping[str, str]) -> Scenario:
        """The scenario with its templates filled by these values. Raises UsageError if that is not valid."""
        scenario, document = self.scenario, self.document
        filled = _filled(
            self.templated, _with_goal(values, self.templated, scenario.goal, document), document
        )
        valid = document.as_model(Scenario, {"checks": {}} | filled)
        return scenario.model_copy(update={key: getattr(valid, key) for key in filled})

    def rules(self, bound: Scenario) -> Rules:
        """What the trace of an attempt is graded by, given that attempt's scenario."""
        actions = [intervention.do for intervention in bound.interventions]
        return Rules(bound.all_checks, bound.results, self.place_of_check, actions)

    def place_of_check(self, name: str) -> Place:
        return self.document.place(("checks", name))


def name_of(path: Path) -> str:
    """The suite, which is the file's folder, and the file's own name."""
    return f"{path.parent.name}/{path.stem}"


def _sample_urls(gates: Iterable[str]) -> dict[str, str]:
    return {gate: f"http://127.0.0.1:1/{gate}" for gate in gates}


def _with_goal(
    values: Mapping[str, str], templated: Mapping[str, Any], goal: object, document: Document
) -> dict[str, str]:
    """The goal is a value too, for the checks, unless the scenario has a value of that name."""
    if goal is None or "goal" in values:
        return dict(values)
    if "goal" in templated:
        goal = templates.fill(templated["goal"], ("goal",), values, document)
    return {**values, "goal": str(goal) if isinstance(goal, str) else templates.UNREAD}


def _filled(templated: Mapping[str, Any], values: Mapping[str, str], document: Document) -> dict[str, Any]:
    filled = {key: templates.fill(value, (key,), values, document) for key, value in templated.items()}
    if "goal" in templated and "goal" not in document.data.get("values", {}):
        filled["goal"] = values["goal"]  # Filling it again could draw other random text.
    return filled
