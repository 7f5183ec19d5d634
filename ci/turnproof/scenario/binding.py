"""Gives a scenario one attempt's values: draws the random ones, and fills its templates with them."""

import re
import secrets
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from jinja2 import Template
from pydantic import BaseModel

from turnproof.checks.patterns import compiles
from turnproof.models.templates import is_template
from turnproof.prompts.jinja import Jinja
from turnproof.scenario.document import Location
from turnproof.scenario.schema import Scenario, Source

# Scripts are left out: the scripted model must find every value in its request.
_TEMPLATED = (
    "files",
    "setup",
    "tasks",
    "gates",
    "goal",
    "prompt",
    "criteria",
    "interventions",
    "secrets",
    "checks",
)


class Verbatim(str):
    """Text from a file or a command. It is never read as a template."""


class BadTemplate(Exception):
    def __init__(self, location: Location, problem: str) -> None:
        super().__init__(problem)
        self.location = location


def _hex(digits: int) -> str:
    if not 0 < digits <= 256:
        raise ValueError("hex takes 1 to 256 digits")
    return secrets.token_hex(digits)[:digits]


_JINJA = Jinja()
_JINJA.globals["hex"] = _hex
_JINJA.filters["literally"] = lambda value: re.escape(str(value))


def draw(scenario: Scenario, given: Mapping[str, str]) -> dict[str, str]:
    """`given`, and the scenario's values. Each may use those before it."""
    values = dict(given)
    for name, text in scenario.values.items():
        values[name] = str(_filled(text, ("values", name), values))
    return values


def bind(scenario: Scenario, values: Mapping[str, str]) -> Scenario:
    """The scenario with its templates filled. Its `goal` is a value too, for the checks."""
    if scenario.goal is not None:
        values = {"goal": _filled(scenario.goal, ("goal",), values), **values}
    filled = {key: _filled(getattr(scenario, key), (key,), values) for key in _TEMPLATED}
    if scenario.script and (scenario.results.refusal or scenario.results.fields):
        filled["script"] = scenario.script.model_copy(update={"read": scenario.results.read})
    return scenario.model_copy(update=filled)


def placeholders(scenario: Scenario) -> dict[str, str]:
    """Stand-ins for the addresses of the gates, which only an attempt has."""
    return {f"{gate}_url": "" for gate in scenario.gates}


def uses_contract(scenario: Scenario) -> bool:
    """A well-formed scenario that cannot be bound without the contract has it in a template."""
    if scenario.goal is not None or "contract" in scenario.values:
        return True
    try:
        bind(scenario, draw(scenario, placeholders(scenario)))
    except BadTemplate:
        return True
    return False


def _filled(written: Any, location: Location, values: Mapping[str, str]) -> Any:
    """`written` itself when it holds no template, so that most of a scenario is never copied."""
    if isinstance(written, Verbatim | Source):
        return written
    if isinstance(written, str) and is_template(written):
        try:
            text = _template(written).render(values)
            return compiles(text) if location[-1] in ("matches", "hold") else text
        except Exception as error:  # A template's expressions can raise anything.
            raise BadTemplate(location, str(error)) from None
    if isinstance(written, tuple | list):
        items = [_filled(item, (*location, index), values) for index, item in enumerate(written)]
        return written if all(a is b for a, b in zip(items, written, strict=True)) else type(written)(items)
    if isinstance(written, BaseModel | dict):
        fields = written if isinstance(written, dict) else vars(written) | (written.model_extra or {})
        changed = {
            key: filled
            for key, value in fields.items()
            if value and (filled := _filled(value, (*location, key), values)) is not value
        }
        if changed:
            return written | changed if isinstance(written, dict) else written.model_copy(update=changed)
    return written


@lru_cache(maxsize=4096)
def _template(text: str) -> Template:
    return _JINJA.from_string(text)
