"""Replaces secrets in text. The order matters: clean, then redact, then clip."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any

from turnproof.errors import UsageError
from turnproof.redaction.shapes import shapes_for
from turnproof.redaction.values import SHORTEST, Span, find
from turnproof.text import clean

REDACTED = "[redacted]"

# What line wrapping, or quoting as JSON, puts into the middle of a secret.
_BREAK = re.compile(r"(\n[ \t]*|\\[nr]|\\u001[bB]\[[0-9;]*[mK]|\\u00[01][0-9a-fA-F])")
_PLAIN = re.compile(r"[a-z_-]{,15}|[\d.]{,15}|.{,7}")


class Redactor:
    """Replaces secrets, by value and by pattern. Of a pattern with a group `secret`, only that group goes.

    `shared` are more values. They are the same for many redactors, and so are indexed apart, once.
    """

    def __init__(
        self, values: Iterable[str] = (), patterns: Iterable[str] = (), *, shared: Iterable[str] = ()
    ) -> None:
        self._groups = [group for group in (frozenset(values), frozenset(shared)) if group]
        try:
            self._patterns = tuple(map(re.compile, patterns))
        except re.error as error:
            raise UsageError(f"A secret's pattern is not a regular expression: {error}.") from None

    def __call__(self, text: str) -> str:
        text = clean(text)
        if len(text) < SHORTEST and not self._patterns:
            return text
        return replace_spans(text, self._by_value(text) + self._by_pattern(text), lambda length: REDACTED)

    def leaks(self, text: str) -> bool:
        """Whether there is anything to redact."""
        return self(text) != clean(text)

    def reveals(self, document: str, names: str = "") -> bool:
        """Whether a finished document holds a secret value, other than as part of one of `names`.

        Patterns, plain words and numbers are not looked for, since the document's own syntax could match.
        """
        found = {document[start:end] for start, end in self._by_value(document)}
        return any(not _PLAIN.fullmatch(piece) and piece not in names for piece in found)

    def _by_value(self, text: str) -> list[Span]:
        spans = self._find(text)
        if ("\n" in text or "\\" in text) and self._groups:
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
            for values in self._groups
            for start, end in find(values, text)
            if end - start >= 8 or not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())
        ]

    def _by_pattern(self, text: str) -> list[Span]:
        return [
            span
            for pattern in (*shapes_for(text), *self._patterns)
            for match in pattern.finditer(text)
            if (span := match.span(pattern.groupindex.get("secret", 0)))[0] < span[1]
        ]


def replace_spans(text: str, spans: list[Span], replacement: Callable[[int], str]) -> str:
    """Spans that touch or overlap are replaced as one. `replacement` is given its length."""
    if not spans:
        return text
    merged: list[list[int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    parts: list[str] = []
    done = 0
    for start, end in merged:
        parts += text[done:start], replacement(end - start)
        done = end
    return "".join(parts) + text[done:]


def map_scalars(data: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of JSON data, with `change` applied to every key and to every value that is not a container."""
    match data:
        case dict():
            return {change(key): map_scalars(item, change) for key, item in data.items()}
        case list() | tuple():
            return type(data)(map_scalars(item, change) for item in data)
    return change(data)
