"""The strings in a script's steps: sandboxed Jinja, where what is not found is `not-seen`, and falsy."""

import re
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from jinja2 import ChainableUndefined, Template, TemplateSyntaxError, Undefined, UndefinedError, nodes

from turnproof.errors import Fault
from turnproof.prompts import escaping
from turnproof.prompts.jinja import Jinja, is_template

NOT_SEEN = "not-seen"
_SEARCHES = ("seen", "all_seen")

Lookup = Callable[[str], Any]
"""The value of a name in a template, or None when it has none."""


class _NotSeen(ChainableUndefined):
    def __str__(self) -> str:
        return NOT_SEEN


_JINJA = Jinja(_NotSeen)
_JINJA.filters |= escaping.FILTERS


class _Compiled(NamedTuple):
    """`given` are those of its `names` that the template never sets."""

    template: Template
    names: frozenset[str]
    given: frozenset[str]


def regex(text: str) -> re.Pattern[str]:
    try:
        # In a Jinja string, as in a double-quoted YAML one, `\b` has already become a backspace.
        return re.compile(text.replace("\b", r"\b"))
    except re.error as error:
        raise ValueError(f"this is not a regular expression: {error}") from None


def check(value: Any) -> None:
    """Raises ValueError unless `value` is JSON whose strings are sound templates."""
    match value:
        case str() if is_template(value):
            _compile(value)
        case dict() if all(isinstance(key, str) for key in value):
            check(list(value.values()))
        case list() | tuple():
            for item in value:
                check(item)
        case str() | int() | float() | None:
            pass
        case _:
            raise ValueError("a date, or a key that is not text, cannot be sent as JSON; put it in quotes")


def fill(value: Any, lookup: Lookup) -> Any:
    match value:
        case str() if is_template(value):
            return _render(value, lookup)
        case dict():
            return {key: fill(item, lookup) for key, item in value.items()}
        case list() | tuple():
            return [fill(item, lookup) for item in value]
    return value


def fill_command(command: str, lookup: Lookup, texts: frozenset[str]) -> str:
    """The names in `texts` are a case's fields, which the shell must take as text."""
    return _render(command, lookup, texts) if is_template(command) else command


def reads(value: Any) -> set[str]:
    """The names that the templates in `value` read, and do not set themselves."""
    match value:
        case str() if is_template(value):
            return set(_compile(value).given)
        case dict():
            return reads(list(value.values()))
        case list() | tuple():
            return {name for item in value for name in reads(item)}
    return set()


def literal(text: str) -> str:
    """A template that gives this text."""
    return f"{{{{ {text!r} }}}}" if is_template(text) else text


def not_seen() -> Undefined:
    return _NotSeen()


@lru_cache(maxsize=4096)
def _compile(text: str) -> _Compiled:
    try:
        # Jinja reads a regular expression's `\d` as an unknown escape: it keeps it, and warns.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            tree = _JINJA.parse(text)
        for call in tree.find_all(nodes.Call):
            match call.node, call.args:
                case nodes.Name(name=name), _ if name not in (*_SEARCHES, *_JINJA.globals):
                    raise ValueError(f"a template can call `seen` and `all_seen`, but not `{name}`")
                case nodes.Name(name=name), [nodes.Const(value=str(pattern))] if name in _SEARCHES:
                    regex(pattern)
        names = frozenset(name.name for name in tree.find_all(nodes.Name))
        own = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
        return _Compiled(_JINJA.from_string(tree), names, names - own)
    except TemplateSyntaxError as error:
        raise ValueError(f"this is not a Jinja template: {error.message}") from None


def _render(text: str, lookup: Lookup, texts: frozenset[str] = frozenset()) -> str:
    try:
        template, names, _ = _compile(text)
        values = {name: value for name in names if (value := lookup(name)) is not None}
        return (
            escaping.render(_JINJA, text, values, escaping.CaseTexts(texts), "shell")
            if texts & names
            else template.render(values)
        )
    except UndefinedError:
        return NOT_SEEN
    except Exception as error:  # a template's expressions can raise anything
        raise Fault("invalid", f"The script's template {text!r} failed: {error}") from None
