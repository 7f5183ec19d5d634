"""Finds the secrets that turnproof was never told, by the names that a trace gives them.

An agent shows them where it prints an environment, reads a `.env` file or passes a password.
"""

import re
from collections.abc import Iterator
from typing import Any

from turnproof.redaction.collect import Secrets, secrets_in
from turnproof.text import clean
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
    *(re.compile(rf"""{hint}[\w-]{{0,40}}+\\?["']?\]?[ \t]{{0,3}}[=:]""".encode()) for hint in _HINTS),
    re.compile(rf"--[\w-]{{0,20}}(?:{'|'.join(_HINTS)})[\w-]{{0,18}}+ ".encode()),
]
_NAME_AND_VALUE = re.compile(
    r"""(?P<end>[\w-]{0,40})(?:: ?[&\w][\w\[\]| ]{0,20}?(?= = \\?["']))?"""  # It may have a type.
    r"""(?P<sign>\\?["']?\]?[ \t]{0,3}(?::=|[=:])[ \t]{0,3}| )(?P<quote>\\?["']|)"""
    r"""(?P<value>(?<=["'])[^"'\n\\]{6,500}(?=\\?["'])|[^\s"'\\`]{6,500})"""
)
# Other ways to name a value. A text without a form's first item is not searched for it.
_NAME = r"(?P<name>[\w.-]{1,60}+)"
_VALUE = r"""(?P<quote>\\?["']|)(?P<value>(?<=["'])[^"'\n\\]{6,500}|[^\s"'\\`<]{6,500})"""
_QUOTE = r"""\\?["']"""
_FORMS = [
    (sign, re.compile(form + _VALUE))
    for sign, form in (
        ("(", rf"\({_QUOTE}(?=[A-Z_\d]+\b){_NAME}{_QUOTE}, ?(?={_QUOTE})"),  # define('NAME', 'value')
        ("ENV ", rf"ENV {_NAME} +"),
        ("setenv ", rf"setenv {_NAME} +"),
        ("</", rf"<{_NAME}>"),
        ("value", rf"name(?:{_QUOTE})?: ?(?:{_QUOTE})?{_NAME}[\s,\"'\\]{{1,40}}+value(?:{_QUOTE})?: ?"),
        ("login ", r"login \S{1,100}+\s{1,20}+(?P<name>password) +"),  # .netrc
        ("secret set ", r"(?P<name>secret) set [^\n|;]{1,200}? (?:--body[ =]|-b ?)"),
        ("configure set ", rf"configure set {_NAME} +"),
        ("curl ", rf"curl [^\n|;]{{0,300}}?(?<= )(?:-u ?|--user[ =])(?:{_QUOTE})?[^\s:]{{0,100}}+:"),
        (" -p", r"(?:mysql|mariadb)[^\n|;]{0,300}? -p"),
        (" -p", r"(?:sshpass|(?:docker|podman) login[^\n|;]{0,300}?) -p ?"),
    )
]
_NAME_START = re.compile(r"[\w-]*")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|[-.]")
_CODE = re.compile(
    r"[$%&*=!+]|[\w.:]*[(\[{<]|Uint\d"  # an expression or a type
    r"|/(Users|home|root|tmp|var|etc|opt|usr|private)/|\w+://"  # a place
    r"|(?:[A-Za-z_]\w*\.)+[A-Za-z_]+\W*$|[A-Z]+(?:_[A-Z]+)+\W*$"  # another name
)
_A_PASSWORD = re.compile(r"pass(word|wd|phrase)$|secret$|api_?key$", re.IGNORECASE)


def to_publish(trace: Trace, known: Secrets) -> Secrets:
    """All that must be redacted from a trace before it is shown."""
    return known.with_trace(trace) | Secrets.of_values(named_in(trace))


def named_in(trace: Trace) -> set[str]:
    """The values that have a secret's name, but for the scenario's own, which stay readable."""
    texts: list[str] = []
    for event in trace:
        if isinstance(event, ToolReturned | CommandRan):
            texts.append(event.output)
        elif isinstance(event, ToolCalled):
            texts += _texts(event.arguments, "")
        elif isinstance(event, Prompted | Said | FileObserved):
            texts.append(event.text or "")
    return {value for text in texts for value in assigned_in(text)}.difference(values_of(trace).values())


def _texts(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, str):
        yield f'{name}="{value}"' if len(value) < 500 and secrets_in({name: value}) else value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _texts(item, key)


def assigned_in(text: str) -> Iterator[str]:
    text = clean(text)
    lower = text.encode("ascii", "replace").lower()  # with one byte for each character
    for hint in _PLACES:
        for at in (place.start() for place in hint.finditer(lower)):
            if found := _NAME_AND_VALUE.match(text, at):
                start = _NAME_START.match(text[max(at - 60, 0) : at][::-1])
                yield from _if_secret((start[0][::-1] if start else "") + found["end"], found["sign"], found)
    for found in (found for sign, form in _FORMS if sign in text for found in form.finditer(text)):
        yield from _if_secret(found.groupdict().get("name", "password"), "=", found)


def _if_secret(name: str, sign: str, found: re.Match[str]) -> Iterator[str]:
    """Source code is full of such names, so their value must look like data."""
    value = found["value"] if found["quote"] else found["value"].rstrip(",;)")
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
