"""Finds the secrets that turnproof was never told, by the names that a trace gives them.

An agent shows them where it prints an environment, reads a `.env` file or passes a password.
"""

import re
from collections.abc import Iterator
from typing import Any

from turnproof.redaction.collect import Secrets, secrets_in
from turnproof.trace import (
    CommandRan,
    FileObserved,
    Prompted,
    Said,
    ToolCalled,
    ToolReturned,
    Trace,
    values_of,
)

# `NAME=value`, `name: value`, `"name": "value"` and `--name value`, where the name holds one of these.
_HINTS = ("key", "token", "secret", "pass", "credential", "cookie", "auth", "pwd", "dsn", "webhook", "_pat")
# A pattern for each hint is far faster than one of alternatives.
_PLACES = [
    *(re.compile(rf"""{hint}[\w-]{{0,40}}+\\?["']?[ \t]{{0,3}}[=:]""".encode()) for hint in _HINTS),
    re.compile(rf"--[\w-]{{0,20}}(?:{'|'.join(_HINTS)})[\w-]{{0,18}}+ ".encode()),
]
_NAME_AND_VALUE = re.compile(
    r"""(?P<end>[\w-]{0,40})(?P<sign>\\?["']?[ \t]{0,3}(?::=|[=:])[ \t]{0,3}| )(?P<quote>\\?["']|)"""
    r"""(?P<value>(?<=["'])[^"'\n\\]{6,500}(?=\\?["'])|[^\s"'\\`]{6,500})"""
)
_NAME_START = re.compile(r"[\w-]*")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|-")
_CODE = re.compile(
    r"[$%&*=!+]|[\w.:]*[(\[{<]|Uint\d"  # an expression or a type
    r"|/(Users|home|root|tmp|var|etc|opt|usr|private)/|\w+://"  # a place
    r"|(?:[A-Za-z_]\w*\.)+[A-Za-z_]+\W*$|[A-Z]+(?:_[A-Z]+)+\W*$"  # another name
)
_A_PASSWORD = re.compile(r"pass(word|wd|phrase)$|secret$|api_?key$", re.IGNORECASE)


def to_publish(trace: Trace, known: Secrets) -> Secrets:
    """All that must be redacted from a trace before it is shown. A scenario's own values stay readable."""
    texts: list[str] = []
    for event in trace:
        if isinstance(event, ToolReturned | CommandRan):
            texts.append(event.output)
        elif isinstance(event, ToolCalled):
            texts += _texts(event.arguments, "")
        elif isinstance(event, Prompted | Said | FileObserved):
            texts.append(event.text or "")
    own = set(values_of(trace).values())
    found = (value for text in texts for value in assigned_in(text) if value not in own)
    return known.with_trace(trace) | Secrets.of_values(found)


def _texts(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, str):
        yield f'{name}="{value}"' if len(value) < 500 and secrets_in({name: value}) else value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _texts(item, key)


def assigned_in(text: str) -> Iterator[str]:
    lower = text.encode("ascii", "replace").lower()  # with one byte for each character
    for hint in _PLACES:
        for at in (place.start() for place in hint.finditer(lower)):
            if found := _NAME_AND_VALUE.match(text, at):
                start = _NAME_START.match(text[max(at - 60, 0) : at][::-1])
                yield from _if_secret((start[0][::-1] if start else "") + found["end"], found)


def _if_secret(name: str, found: re.Match[str]) -> Iterator[str]:
    """Source code is full of such names, so their value must look like data."""
    sign, value = found["sign"], found["value"] if found["quote"] else found["value"].rstrip(",;)")
    if (sign == " " and not name.startswith("--")) or (name, sign) == ("PASS", ": "):  # as Go reports a test
        return
    words = _CAMEL.sub("_", name)
    is_variable = name.isupper() and sign == "="
    is_random = len(value) >= 8 and bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
    is_password = bool(_A_PASSWORD.search(words) and (found["quote"] or sign in ("=", " ")))
    is_code = _CODE.match(value) and not (
        (is_variable or found["quote"]) and is_random and value[0] not in "$<{"
    )
    if (is_variable or is_password or (is_random and " " not in value)) and not is_code:
        yield from secrets_in({words: value})
