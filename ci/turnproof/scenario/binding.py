"""Gives a scenario one attempt's values: draws the random ones, and fills its templates with them."""

import secrets
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import BaseModel

from turnproof.scenario.document import Location
from turnproof.scenario.schema import Scenario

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


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        raise ValueError(f"`{operator}` is not allowed, since it can fill the memory")


def _hex(digits: int) -> str:
    if not 0 < digits <= 256:
        raise ValueError("hex takes 1 to 256 digits")
    return secrets.token_hex(digits)[:digits]


# Jinja's own comment opener, `{#`, would swallow the shell's `${#name}`.
_JINJA = _Environment(
    undefined=StrictUndefined,
    keep_trailing_newline=True,
    comment_start_string="{##",
    comment_end_string="##}",
)
_JINJA.globals["hex"] = _hex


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
    return scenario.model_copy(
        update={key: _filled(getattr(scenario, key), (key,), values) for key in _TEMPLATED}
    )


def _filled(written: Any, location: Location, values: Mapping[str, str]) -> Any:
    """`written` itself when it holds no template, so that most of a scenario is never copied."""
    if type(written) is str:
        try:
            return _template(written).render(values) if "{{" in written or "{%" in written else written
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
