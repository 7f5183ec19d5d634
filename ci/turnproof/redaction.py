"""Finds secrets in text, and replaces them. The order matters: clean, then redact, then clip."""

import base64
import html
import json
import os
import re
from bisect import bisect_right
from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from itertools import accumulate, compress, count
from pathlib import Path
from typing import Literal, Self
from urllib.parse import quote, quote_plus

from turnproof.errors import UsageError
from turnproof.text import clean

Span = tuple[int, int]

REDACTED = "[redacted]"
SHORTEST = 4
PIECE = 16  # this much of a secret is recognised alone, since other programs cut text too

# What wrapping, or quoting as JSON, puts into the middle of a secret.
_BREAK = re.compile(r"(\n[ \t]*|\\[nr]|\\u001[bB]\[[0-9;]*[mK]|\\u00[01][0-9a-fA-F])")

# A shape is tried only on text that holds its key, which is far faster than one pattern of alternatives.
_SHAPES = {
    "tp": r"tp(?:claim|mcp|secret|bearer|ticket)_[\w-]{32}",  # what the host makes
    # The runner never learns an MCP token, so it is known by its start in hex and in base64 too.
    "74706d63705f": r"74706d63705f[0-9a-f\n]{64,66}",
    **{start: rf"{start}[\w+/\n-]{{1,46}}" for start in ("dHBtY3Bf", "RwbWNwX", "0cG1jcF")},
    "sk-": r"sk-(?<![^\\][A-Za-z]sk-)(?=[\w-]{0,64}[0-9A-Z])[\w-]{20,}",
    "k_live_": r"[sr]k_live_\w{16,}",
    "gh": r"gh[pousr]_[A-Za-z0-9]{20,}",
    "github_pat_": r"github_pat_\w{20,}",
    "glpat-": r"glpat-[\w-]{20,}",
    "xox": r"xox[abeprs]-[\w-]{10,}",
    "AKIA": r"AKIA[0-9A-Z]{16}\b",
    "ASIA": r"ASIA[0-9A-Z]{16}\b",
    "AIza": r"AIza[\w-]{35}",
    "hf_": r"hf_[A-Za-z0-9]{30,}",
    "npm_": r"npm_[A-Za-z0-9]{30,}",
    "pypi-": r"pypi-AgE[\w-]{30,}",
    "eyJ": r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    "PRIVATE KEY": r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)",
    "earer ": r"[Bb]earer +(?P<secret>(?![a-z]{1,19}\b(?![+/~-]))[\w.~+/-]{8,}=*)",
    "uthorization": r"uthorization[\\\"']*: *[\\\"']*(?i:basic|bearer|token) +(?P<secret>[\w.~+/-]+=*)",
    "://": r"://[^\s/:@\"]*:(?P<secret>(?!\[redacted\])[^\s/\"]{1,256})@",
    "claim": r"claim_?[Ii]d[\\\"']* ?[:=] ?[\\\"']*(?P<secret>[\w-]{12,})",
    "pi-key": r"pi-key[\\\"']*: *[\\\"']*(?P<secret>[\w-]{12,})",
}
_SECRET_NAME = re.compile(
    r"(?:KEYS?|TOKENS?|SECRETS?|PASS(?:WORD|WD|PHRASE)|CREDENTIALS?|COOKIE|WEBHOOK)(?:[_\d]|$)"
    r"|(?:^|_)(?:AUTH|AUTHORIZATION|PASS|PAT|DSN|JWT)(?:_|$)|_PWD$",
    re.IGNORECASE,
)
_ORIGIN = re.compile(r"^\w+://[^/@]*(?:/|$)")  # a secret URL shares it with harmless ones
_COMMON = re.compile(
    r"true|false|none|null|unset|enabled|disabled|default|test|dummy|empty|example|required|optional"
    r"|password|secret|token|bearer|\[?redacted\]?|(.)\1{0,6}",
    re.IGNORECASE,
)
_WORDS: dict[int, Literal["Q", "I", "H"]] = {8: "Q", 4: "I", 2: "H"}
_PLAIN = re.compile(r"[a-z_-]{,15}|[\d.]{,15}|.{,7}")
_PATTERNS = tuple((hint, re.compile(shape)) for hint, shape in _SHAPES.items())


def encodings(value: str) -> set[str]:
    """The forms in which a value turns up, itself included. A short or common value has none."""
    value = clean(value).strip()
    if len(value) < SHORTEST or _COMMON.fullmatch(value):
        return set()
    raw = value.encode()
    forms = {raw.hex(), raw.hex().upper()}
    for shift in range(3):
        # Only these characters are the same whatever stands before and after the value.
        start, end = (shift * 4 + 2) // 3, (shift + len(raw)) * 4 // 3
        core = base64.b64encode(bytes(shift) + raw).decode()[start:end]
        forms |= {core, core.replace("+", "-").replace("/", "_")}
    if not re.fullmatch(r"[\w.-]+", value, re.ASCII):
        quoted, url = json.dumps(value)[1:-1], quote(value, safe="")
        forms |= {quoted, quoted.replace("/", r"\/"), json.dumps(quoted)[1:-1]}
        forms |= {json.dumps(value, ensure_ascii=False)[1:-1], html.escape(value, quote=False)}
        forms |= {url, re.sub(r"%..", lambda code: code[0].lower(), url), quote(value), quote_plus(value)}
        forms |= {html.escape(value).replace("&#x27;", mark) for mark in ("&#x27;", "&#39;", "&apos;")}
    return {value} | {form for form in forms if len(form) >= 8}


class _Pieces:
    """Finds any of many short strings, in a time that does not depend on how many there are.

    The text is read as machine words, of which every occurrence must cover a whole one. Only the places
    whose word is part of some piece are looked at in Python.
    """

    def __init__(self, pieces: set[str]) -> None:
        self._pieces = pieces
        self._lengths = set(map(len, pieces))
        self._shortest = min(self._lengths)
        self._size = next(size for size in _WORDS if 2 * size - 1 <= self._shortest)
        joined = "".join(pieces)
        self._known = set().union(*(self._words(joined[shift:]) for shift in range(self._size)))

    def _words(self, text: str) -> "memoryview[int]":
        whole = text[: len(text) - len(text) % self._size]
        return memoryview(whole.encode("latin-1", "replace")).cast(_WORDS[self._size])

    def find(self, text: str) -> list[Span]:
        if len(text) < self._shortest or self._known.isdisjoint(words := self._words(text)):
            return []
        return [
            (start, start + length)
            for at in compress(count(0, self._size), map(self._known.__contains__, words))
            for length in self._lengths
            for start in range(max(0, at - self._size + 1), min(at, len(text) - length) + 1)
            if text[start : start + length] in self._pieces
        ]


class _Values:
    """Secrets that were given together. They are indexed when they are first looked for."""

    def __init__(self, values: frozenset[str]) -> None:
        self.values = values

    @cached_property
    def index(self) -> list[_Pieces]:
        long: set[str] = set()
        short: set[str] = set()
        for value in self.values:
            for form in encodings(value):
                if len(form) < PIECE:
                    short.add(form)
                else:
                    starts = range(0, len(form) - PIECE, 1 if form in value else PIECE)
                    long.update([form[i : i + PIECE] for i in starts], [form[-PIECE:]])
        return [_Pieces(group) for group in (long, short) if group]


class Redactor:
    """Replaces secrets, by value and by pattern. Of a pattern with a group `secret`, only that group goes."""

    def __init__(self, values: Iterable[str] = (), patterns: Iterable[str] = ()) -> None:
        given = frozenset(values)
        self._values: tuple[_Values, ...] = (_Values(given),) if given else ()
        try:
            self._patterns = tuple(map(re.compile, patterns))
        except re.error as error:
            raise UsageError(f"A secret's pattern is not a regular expression: {error}.") from None

    @classmethod
    def from_environment(cls, environ: Mapping[str, str] = os.environ, *, also: Container[str] = ()) -> Self:
        return cls(secrets_in(environ, also))

    def with_secrets(self, values: Iterable[str] = (), patterns: Iterable[str] = ()) -> "Redactor":
        child = Redactor((v for v in values if not any(v in old.values for old in self._values)), patterns)
        child._values += self._values
        child._patterns += self._patterns
        return child

    def __call__(self, text: str) -> str:
        text = clean(text)
        if len(text) < SHORTEST and not self._patterns:
            return text
        if not (spans := self._by_value(text) + self._by_pattern(text)):
            return text
        parts: list[str] = []
        done = 0
        for start, end in sorted(spans):
            if start > done or not parts:
                parts += text[done:start], REDACTED
            done = max(done, end)
        return "".join(parts) + text[done:]

    def leaks(self, text: str) -> bool:
        """Whether there is anything to redact."""
        return self(text) != clean(text)

    def reveals(self, document: str, names: str = "") -> bool:
        """Whether a value is in a document, and not merely as part of the `names` that it must hold.

        Patterns, words and numbers could match its own syntax.
        """
        found = {document[start:end] for start, end in self._by_value(document)}
        return any(not _PLAIN.fullmatch(piece) and piece not in names for piece in found)

    @cached_property
    def _index(self) -> list[_Pieces]:
        return [pieces for values in self._values for pieces in values.index]

    def _by_value(self, text: str) -> list[Span]:
        spans = self._find(text)
        if ("\n" in text or "\\" in text) and self._index:
            parts = _BREAK.split(text)
            if unbroken := self._find("".join(parts[::2])):
                ends = list(accumulate(map(len, parts[::2])))
                removed = [0, *accumulate(map(len, parts[1::2]))]
                for start, end in unbroken:
                    first, last = bisect_right(ends, start), bisect_right(ends, end - 1)
                    spans.append((start + removed[first], end + removed[last]))
        return spans

    def _find(self, text: str) -> list[Span]:
        """A very short value also occurs by chance, so it counts only where it stands alone."""
        return [
            (start, end)
            for pieces in self._index
            for start, end in pieces.find(text)
            if end - start >= 8 or not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())
        ]

    def _by_pattern(self, text: str) -> list[Span]:
        shapes = [shape for hint, shape in _PATTERNS if hint in text]
        return [
            span
            for pattern in (*shapes, *self._patterns)
            for match in pattern.finditer(text)
            if (span := match.span(pattern.groupindex.get("secret", 0)))[0] < span[1]
        ]


def secrets_in(environ: Mapping[str, str], also: Container[str] = ()) -> list[str]:
    """The values of secret-looking variables and of those named in `also`, and the password of any URL."""
    named = [
        _ORIGIN.sub("", value) for name, value in environ.items() if name in also or _SECRET_NAME.search(name)
    ]
    passwords = [found for value in environ.values() for found in re.findall(_SHAPES["://"], value)]
    return [value for value in named + passwords if not _is_setting(value)]


def _is_setting(value: str) -> bool:
    """A switch, a count or a path, such as MAX_TOKENS or SSH_AUTH_SOCK holds."""
    top = re.match(r"/\w{1,32}(?=/|$)", value)
    is_path = value.startswith(("~/", "./")) or bool(top and Path(top[0]).is_dir())
    return is_path or len(value) < (8 if value.isdigit() else 6)
