"""Finds known secret values in text, in any of their common encodings, whole or in part."""

import base64
import html
import json
import re
from functools import lru_cache
from urllib.parse import quote, quote_plus

from ahocorasick_rs import AhoCorasick, Implementation

from turnproof.text import clean

Span = tuple[int, int]

SHORTEST = 4
PIECE = 16  # This much of a secret is recognised alone, because other programs cut text too.

_COMMON = re.compile(
    r"true|false|none|null|unset|enabled|disabled|default|test|dummy|empty|example|required|optional"
    r"|password|secret|token|bearer|\[?redacted\]?|(.)\1{0,6}",
    re.IGNORECASE,
)


def find(values: frozenset[str], text: str) -> list[Span]:
    """Every place where a piece of one of the values occurs. The places may overlap."""
    if not values:
        return []
    matches = _automaton(values).find_matches_as_indexes(text, overlapping=True)
    return [(start, end) for _, start, end in matches]


@lru_cache(maxsize=128)
def _automaton(values: frozenset[str]) -> AhoCorasick:
    pieces = set()
    for value in values:
        for form in _encodings(value):
            starts = range(0, len(form) - PIECE, 1 if form in value else PIECE)
            pieces |= {form[start : start + PIECE] for start in starts} | {form[-PIECE:]}
    # The default for few pieces is a DFA, which takes ten times as long to build.
    return AhoCorasick(list(pieces), store_patterns=False, implementation=Implementation.ContiguousNFA)


def _encodings(value: str) -> set[str]:
    """The forms in which a value may appear, itself included. A short or common value has none."""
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
