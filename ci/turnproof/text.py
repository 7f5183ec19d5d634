"""Other people's text, made harmless to print and cut to size."""

import re
from typing import Literal

LogFormat = Literal["text", "json"]

_UNPRINTABLE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([0B])"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufdd0-\ufdef\ufeff\ufffe\uffff]"
)
# GitHub's runner obeys `::command` at the start of a line, and `##[command]` anywhere.
_COMMAND = re.compile(r"(?:^|(?<=[\u2028\u2029]))[^\S\n\u2028\u2029]*:(?=:)|#(?=#\[)", re.MULTILINE)
_LONGEST_TOKEN = 256  # a longer run is data, whose ends are worth keeping
_TOKEN = re.compile(rf"[\w+/=.~%-]{{0,{_LONGEST_TOKEN}}}", re.ASCII)


def clean(text: str) -> str:
    """Drop terminal sequences, control characters other than tab and newline, and lone surrogates."""
    return text if text.isascii() and text.isprintable() else _UNPRINTABLE.sub("", text)


def not_a_command(prompt: str) -> str:
    """An agent takes a prompt for one of its commands only if the slash comes first."""
    return f" {prompt}" if prompt.startswith("/") else prompt


def inert(text: str) -> str:
    """Text or JSON that can neither issue a workflow command nor move the cursor.

    A command's first character becomes a JSON escape, so that JSON keeps its value.
    """
    return _COMMAND.sub(lambda found: f"{found[0][:-1]}\\u{ord(found[0][-1]):04x}", clean(text))


def clip(text: str, limit: int) -> str:
    """At most `limit` characters: the head and the tail, around a marked cut."""
    if len(text) <= limit:
        return text
    end = (limit - len(_cut_mark(len(text)))) // 2
    return join_cut(text[:end], text[-end:], len(text) - 2 * end) if end > 0 else "…"[:limit]


def join_cut(head: str, tail: str, omitted: int) -> str:
    """Join the two ends of a text. The words at the cut go too, since each may be half a secret."""
    if not omitted:
        return head + tail
    head, tail = clean(head), clean(tail)
    before, after = _token_length(head[: -_LONGEST_TOKEN - 1 : -1]), _token_length(tail)
    return head[: len(head) - before] + _cut_mark(omitted + before + after) + tail[after:]


def _cut_mark(omitted: int) -> str:
    return f"[… {omitted} characters cut …]"


def _token_length(text: str) -> int:
    token = _TOKEN.match(text)
    return token.end() % _LONGEST_TOKEN if token else 0
