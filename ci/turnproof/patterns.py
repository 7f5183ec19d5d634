"""How a scenario describes a value that it expects."""

import json
import re
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator


def not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("this text is empty")
    return text


def compiles(pattern: str) -> str:
    if not pattern:
        raise ValueError("an empty regular expression matches anything")
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error.msg}") from None
    return pattern


def well_formed(pattern: Any) -> Any:
    match pattern:
        case {"matches": str(regex)} if len(pattern) == 1:
            compiles(regex)
        case {"contains": str(text)} if len(pattern) == 1:
            if not text:
                raise ValueError("an empty `contains` fits anything")
        case {"matches": _} | {"contains": _}:
            raise ValueError("`matches` and `contains` each take one text, and stand alone")
        case dict() | list():
            for part in pattern.values() if isinstance(pattern, dict) else pattern:
                well_formed(part)
    return pattern


def _an_id(written: Any) -> str:
    if not re.fullmatch("[1-9][0-9]*", str(written)):
        raise ValueError("an id is a whole number from 1")
    return str(written)


def _a_thread(written: Any) -> str:
    """A subagent's thread is its parent's, a dot and its number."""
    return ".".join(map(_an_id, str(written).split(".", 1)))


Regex = Annotated[str, AfterValidator(compiles)]
Text = Annotated[str, AfterValidator(not_blank)]
Id = Annotated[str, BeforeValidator(_an_id, str | int)]
ThreadId = Annotated[str, BeforeValidator(_a_thread, str | float)]
Pattern = Annotated[Any, AfterValidator(well_formed)]


class CommandLine(str):
    """A fake command's arguments. A text fits them as a glob, as it does where the fake is declared."""


def fits(value: Any, pattern: Pattern) -> bool:
    """A pattern is a value, `{contains: TEXT}`, `{matches: REGEX}`, or a mapping of some keys to patterns."""
    match pattern:
        case {"contains": str(part)}:
            return any(part in text for text in _texts(value))
        case {"matches": str(regex)}:
            return any(re.search(regex, text) for text in _texts(value))
        case str() if isinstance(value, CommandLine):
            return value == pattern or fnmatchcase(value, pattern)
        case dict():
            fields = vars(value) if isinstance(value, BaseModel) else value
            return isinstance(fields, dict) and all(
                k in fields and fits(fields[k], p) for k, p in pattern.items()
            )
        case list():
            return (
                isinstance(value, list | tuple)
                and len(value) == len(pattern)
                and all(map(fits, value, pattern, strict=True))
            )
        case _:
            # Models send the id "1" as 1, and users write it so. True is not 1, though.
            return (
                str(value) == str(pattern)
                if {type(value), type(pattern)} == {int, str}
                else _same(value, pattern)
            )


def _same(left: Any, right: Any) -> bool:
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def _texts(value: Any) -> list[str]:
    match value:
        case None:
            return []
        case str():
            return [value]
        case list() | tuple():
            return [text for item in value for text in _texts(item)]
        case _:
            return [shown(value)]


def value_at(document: Any, path: str) -> Any:
    """Follow a dotted path of keys and indexes. Raises LookupError when it leads nowhere."""
    for key in filter(None, path.split(".")):
        match document:
            case dict():
                document = document[key]
            case list() if re.fullmatch(r"-?[0-9]+", key):
                document = document[int(key)]
            case _:
                raise LookupError(key)
    return document


def shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
