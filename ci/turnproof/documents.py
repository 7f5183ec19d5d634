"""A user's file as plain data that remembers its lines, so that every error can name one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from turnproof.errors import UsageError
from turnproof.records import Authored
from turnproof.redaction.collect import Secrets
from turnproof.text import clip

MAX_BYTES = 256 * 1024
Location = tuple[str | int, ...]


class Place(NamedTuple):
    file: Path
    line: int

    @property
    def shown_file(self) -> str:
        relative = os.path.relpath(self.file)
        return str(self.file) if relative.startswith("..") else relative

    def refusal(self, location: Location, problem: str) -> UsageError:
        key = f"{clip('.'.join(map(str, location)), 200)}: " if location else ""
        return UsageError(Secrets().redactor()(f"{self.shown_file}:{self.line}: {key}{problem}"))


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    if len(content) > limit:
        raise UsageError(f"{path} is over the limit of {limit // 1024} KiB. Move bulk into a fixture folder.")
    return content


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def suggestion(name: str, choices: Iterable[str]) -> str:
    close = get_close_matches(name, list(choices), n=1)
    return f" Did you mean `{close[0]}`?" if close else ""


@dataclass
class Document:
    data: dict[str, Any]
    places: dict[Location, Place]

    def place(self, location: Location) -> Place:
        return next(
            self.places[location[:n]] for n in range(len(location), -1, -1) if location[:n] in self.places
        )

    def refusal(self, location: Location, problem: str) -> UsageError:
        return self.place(location).refusal(location, problem)

    def path(self, location: Location, written: str, must_exist: bool = True) -> Path:
        """A path is relative to the file that it is written in, and must exist."""
        path = Path(os.path.abspath(self.place(location).file.parent / os.path.expanduser(written)))  # noqa: PTH100, PTH111
        if must_exist and not path.exists():
            raise self.refusal(
                location, f"no such file or folder: {path}. A path is relative to the file that names it."
            )
        return path

    def as_model[A: Authored](self, model: type[A], filled: dict[str, Any] | None = None) -> A:
        """`filled` is validated in place of the document's own data, from whose templates it was made."""
        try:
            return model.model_validate(self.data if filled is None else filled)
        except ValidationError as invalid:
            errors = invalid.errors()
            # A list whose only item is bad is reported as too short as well.
            telling = [error for error in errors if error["type"] != "too_short"] or errors
            raise UsageError("\n".join(map(self._explained, telling[:10]))) from None

    def _explained(self, error: ErrorDetails) -> str:
        written: Any = self.data
        with suppress(LookupError, TypeError):
            for key in error["loc"]:
                written = written[key]
        filled = isinstance(written, str) and "{" in written and written != error["input"]
        return str(self.refusal(error["loc"], "once its template is filled, " * filled + _problem(error)))


def _problem(error: ErrorDetails) -> str:
    """The problem and its likely fix. Never the value, which may be a secret."""
    match error["type"], error["input"]:
        case "extra_forbidden", _:
            key, known = str(error["loc"][-1]), set(_keys(Authored))
            if key in known:
                other = suggestion(key, known - {key})
                return f"this key does not belong here. Check its indentation, or its table.{other}"
            return f"unknown key.{suggestion(key.lower().replace('-', '_'), known) or ' Remove it.'}"
        case "missing", _:
            return "this key is required. Add it, or check its spelling and indentation."
        case "string_type", bool() | int() | float():
            return "text is needed here. Put the value in quotes."
        case "string_type", dict():
            return "text is needed here. Check the indentation, and quote text that starts with `{`."
        case "string_pattern_mismatch", _ if error["loc"][-1] == "key_variable":
            return "give the name of the variable that holds the key, in capitals, and not the key."
        case "int_type" | "float_type", _:
            return "a number is needed here, with no quotes and no unit."
        case "tuple_type", _:
            return "a list is needed here. Put the items in square brackets."
        case (("dict_type" | "model_type"), _):
            return "keys and values are needed here. Check the indentation."
        case _:
            return error["msg"].removeprefix("Value error, ").replace("Tuple", "A list").rstrip(".") + "."


def _keys(model: type[Authored]) -> Iterator[str]:
    yield from (field.alias or name for name, field in model.model_fields.items())
    for subclass in model.__subclasses__():
        yield from _keys(subclass)
