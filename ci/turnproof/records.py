"""Data that crosses a boundary: the base classes for what programs exchange and users write, and JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pydantic_core
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What parsing JSON, and reading it as if it had the expected shape, can raise."""

# Schemas are built on first use, because most commands need only a few of them.


class Record(BaseModel):
    """Data that is stored or sent as JSON, with camelCase keys."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,
    )


class Authored(BaseModel):
    """Data that a user writes in YAML or TOML, with snake_case keys. An unknown key is refused."""

    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid", hide_input_in_errors=True)


def load_json(data: str | bytes) -> Any:
    """Parse JSON from an agent or a model. Raises ValueError when it is not JSON."""
    try:
        return pydantic_core.from_json(data)
    except ValueError:
        # Half a surrogate pair is legal JSON, but no UTF-8 file can hold it.
        text = data if isinstance(data, str) else data.decode(errors="replace")
        return pydantic_core.from_json(
            json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace")
        )


def field_values(name: str, pattern: str | None, output: str) -> list[str]:
    """A field's values in a tool's result: by its pattern if it has one, else by its key anywhere in JSON."""
    if pattern is not None:
        found = (match[min(match.re.groups, 1)] for match in re.finditer(pattern, output))
        return [value for value in found if value]
    try:
        return list(_under(name, load_json(output)))
    except ValueError, RecursionError:
        return list(_among_text(name, output))


def _among_text(field: str, text: str) -> Iterator[str]:
    """JSON often comes with a warning beside it, in several lines, or cut short."""
    for found in re.finditer(rf'"{re.escape(field)}"\s*:\s*("(?:[^"\\\n]|\\.)*+"|-?\d++)', text):
        with suppress(ValueError):
            yield str(load_json(found[1]))


def _under(field: str, document: Any) -> Iterator[str]:
    if isinstance(document, dict) and isinstance(document.get(field), str | int):
        yield str(document[field])
    if isinstance(document, str):
        yield from _among_text(field, document)
    if isinstance(document, dict | list):
        for part in document.values() if isinstance(document, dict) else document:
            yield from _under(field, part)
