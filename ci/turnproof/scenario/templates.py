"""A scenario's values, and its templates. These are filled as plain data, and validated afterwards."""

import secrets
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import Template, meta

from turnproof.documents import Document, Location
from turnproof.prompts import escaping, render
from turnproof.prompts.jinja import Jinja, is_template
from turnproof.scenario.languages import language_at
from turnproof.scenario.schema import Source

# Scripts are left out: the scripted model must find every value in its request.
TEMPLATED_KEYS = (
    *("files", "setup", "tasks", "gates", "goal", "prompt", "criteria", "interventions", "secrets", "checks"),
    *("turns", "fakes", "permissions"),
)


class Verbatim(str):
    """Text from a file, a command, a case or an arm. It is never read as a template."""


def draw(
    written: Mapping[str, str | Source], gate_urls: Mapping[str, str], document: Document
) -> dict[str, str]:
    """One attempt's values. Each may use the contract, the gates' addresses and the values before it."""
    values = {"contract": render.text("contract")} | {f"{gate}_url": url for gate, url in gate_urls.items()}
    for name, text in written.items():
        values[name] = str(fill(text, ("values", name), values, document))
    return values


def fill(
    written: Any,
    location: Location,
    values: Mapping[str, str],
    document: Document,
    texts: escaping.CaseTexts | None = None,
) -> Any:
    """A copy of plain data with its templates filled. Raises UsageError, which names the line.

    `texts` name the values that hold a case's text, which is not read as code.
    """
    match written:
        case dict():
            return {
                key: fill(item, (*location, key), values, document, texts) for key, item in written.items()
            }
        case list():
            return [
                fill(item, (*location, index), values, document, texts) for index, item in enumerate(written)
            ]
        case str() if _is_template(written):
            try:
                if texts and (language := language_at(location, document)):
                    return escaping.render(
                        _JINJA, written, values, texts, language, forbids="never" in location
                    )
                return _compile(written).render(values)
            except Exception as error:  # A template's expressions can raise anything.
                fix = f"The values are {', '.join(values)}. Wrap plain text in {{% raw %}}…{{% endraw %}}."
                raise document.refusal(location, f"bad template: {error}. {fix}") from None
    return written


def templates_in(written: Any) -> Iterator[str]:
    match written:
        case dict() | list():
            for item in written.values() if isinstance(written, dict) else written:
                yield from templates_in(item)
        case str() if _is_template(written):
            yield written


def names_in(written: Any) -> set[str]:
    """The values that the templates in this data read."""
    return {name for text in templates_in(written) for name in _names(text)}


def _is_template(text: str) -> bool:
    return is_template(text) and not isinstance(text, Verbatim)


def uses_unquoted(written: Any, names: frozenset[str]) -> bool:
    return (
        isinstance(written, str) and _is_template(written) and escaping.uses_unquoted(_JINJA, written, names)
    )


def _hex(digits: int) -> str:
    if not 0 < digits <= 256:
        raise ValueError("hex takes 1 to 256 digits")
    return secrets.token_hex(digits)[:digits]


_JINJA = Jinja()
_JINJA.globals["hex"] = _hex
_JINJA.filters |= escaping.FILTERS


@lru_cache(maxsize=4096)
def _names(text: str) -> set[str]:
    return meta.find_undeclared_variables(_JINJA.parse(text))


@lru_cache(maxsize=4096)
def _compile(text: str) -> Template:
    return _JINJA.from_string(text)
