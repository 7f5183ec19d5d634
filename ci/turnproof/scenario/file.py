"""A loaded scenario, from which each attempt gets a Scenario with values of its own."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, Self

from turnproof.checks.grading import Rules
from turnproof.documents import Document, Place
from turnproof.errors import UsageError
from turnproof.prompts.escaping import CaseTexts
from turnproof.scenario import per_case, templates
from turnproof.scenario.cases import Case, read_cases
from turnproof.scenario.coherence import problems
from turnproof.scenario.schema import Scenario, Source
from turnproof.scenario.templates import Verbatim
from turnproof.text import not_a_command

REDRAWS = 2


@dataclass(frozen=True)
class ScenarioFile:
    """`templated` has the keys that hold templates, as written. `scenario` has them filled with samples.

    While a text from a file or a command is unread, there can be no samples, and `scenario` lacks those keys.
    With `cases`, it is the scenario of one `case`, and its `document` is that part of the `whole` one.
    """

    path: Path
    whole: Document
    cases: tuple[Case, ...]
    case: Case | None
    document: Document
    scenario: Scenario
    templated: dict[str, Any]
    change: Callable[[Scenario], Scenario] | None = None
    """What a mutant does to the scenario once its templates are filled."""

    @classmethod
    def of(cls, path: Path, whole: Document) -> Self:
        """Its first case. Raises UsageError for whatever is wrong that shows before any source is read."""
        cases = read_cases(whole, per_case.names_used(whole)) if "cases" in whole.data else ()
        per_case.require_sound_conditions(whole, cases)
        return cls._of_case(path, whole, cases, cases[0] if cases else None)

    @classmethod
    def _of_case(cls, path: Path, whole: Document, cases: tuple[Case, ...], case: Case | None) -> Self:
        document = per_case.narrowed(whole, case) if case else whole
        data = document.data
        sources = [key for key in ("goal", "prompt") if isinstance(data.get(key), dict)]
        written = {key: data[key] for key in templates.TEMPLATED_KEYS if key in data and key not in sources}
        templated = {key: value for key, value in written.items() if any(templates.templates_in(value))}
        untemplated = {key: value for key, value in data.items() if key not in templated}
        untemplated |= {"checks": {}} if "checks" in templated else {}
        try:
            file = cls(
                path, whole, cases, case, document, document.as_model(Scenario, untemplated), templated
            )
            return file if file.has_unread_sources else file.sampled()
        except UsageError as error:
            raise (case.blamed(error) if case else error) from None

    def each_case(self, names: Collection[str] = ()) -> list[Self]:
        """The scenario of each case, or of those named. With no `cases`, it is its own only one."""
        chosen = (case for case in self.cases if not names or case.name in names)
        files = [self._of_case(self.path, self.whole, self.cases, case) for case in chosen]
        return files if self.cases or names else [self]

    def with_texts(self, keys: Mapping[str, Verbatim], values: Mapping[str, Verbatim]) -> Self:
        """With these in place of its sources, for every case."""
        data = self.whole.data | dict(keys) | {"values": self.whole.data.get("values", {}) | dict(values)}
        return self._of_case(self.path, Document(data, self.whole.places), self.cases, self.case)

    def with_values(self, values: Mapping[str, Verbatim]) -> Self:
        own = dict(values)  # First, since other values may use them.
        return self.replacing(values=own | self.scenario.values | own).sampled() if own else self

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
    def case_name(self) -> str | None:
        return self.case.name if self.case else None

    def uses(self, value: str) -> bool:
        scenario = self.scenario
        if value == "contract" and (scenario.goal is not None or value in scenario.values):
            return True
        return value in templates.names_in([self.templated, scenario.values])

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
        if problem := next(problems(scenario, self.case.values if self.case else ()), None):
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
        texts = self._case_texts()
        filled = {
            key: templates.fill(value, (key,), values, document, texts)
            for key, value in self.templated.items()
        }
        if "goal" in filled and "goal" not in self.scenario.values:
            filled["goal"] = values["goal"]  # Filling it again could draw other random text.
        valid = document.as_model(Scenario, {"checks": {}} | filled)
        bound = self.scenario.model_copy(update={key: getattr(valid, key) for key in filled})
        bound = self._without_commands_of_the_case(bound) if texts else bound
        return self.change(bound) if self.change else bound

    def _case_texts(self) -> CaseTexts | None:
        if not self.case:
            return None
        fields, made = frozenset(self.case.values), frozenset[str]()
        for name, written in (*self.scenario.values.items(), ("goal", self.templated.get("goal"))):
            if templates.names_in(written) & (fields | made) and templates.uses_unquoted(
                written, fields | made
            ):
                made |= {name}
        return CaseTexts(fields, made)

    def _without_commands_of_the_case(self, bound: Scenario) -> Scenario:
        """A message is a slash command only if it would begin with a slash whatever the case said."""

        def sent(text: Any, key: str, *rest: str | int) -> Any:
            if not (self.case and key in self.templated and str(text).startswith("/")):
                return text
            fields = {
                name: Verbatim(own.replace("/", "_")) for name, own in self.case.values.items() if "/" in own
            }
            written = reduce(getitem, rest, self.templated[key])
            with suppress(UsageError):  # The template may need the slashes.
                values = self.replacing(values=self.scenario.values | fields).draw()
                if templates.fill(written, (key, *rest), values, self.document).startswith("/"):
                    return text
            return not_a_command(text)

        turns = tuple(
            turn.model_copy(update={"say": sent(turn.say, "turns", index, "say")})
            for index, turn in enumerate(bound.turns)
        )
        return bound.model_copy(update={"prompt": sent(bound.prompt, "prompt"), "turns": turns})

    def rules(self, bound: Scenario) -> Rules:
        """What the trace of an attempt is graded by, given that attempt's scenario."""
        actions = [intervention.do for intervention in bound.interventions]
        denied = [selector for rule in bound.permissions for selector in rule.deny or ()]
        return Rules(
            bound.all_checks, bound.results, self.place_of_check, actions, bound.fake_commands, denied
        )

    def place_of_check(self, name: str) -> Place:
        implied = self.scenario.waits.get(name)
        return self.document.place(
            ("turns", implied.turn - 1) if implied and implied.turn else ("checks", name)
        )

    def _with_goal(self, values: Mapping[str, str]) -> dict[str, str]:
        """The goal is a value too, for the checks, unless the scenario has a value of that name."""
        goal = self.scenario.goal
        if "goal" in self.templated and "goal" not in values:
            goal = templates.fill(self.templated["goal"], ("goal",), values, self.document)
        return ({"goal": str(goal)} if isinstance(goal, str) else {}) | dict(values)


def name_of(path: Path) -> str:
    """The suite, which is the file's folder, and the file's own name."""
    return f"{path.parent.name}/{path.stem}"
