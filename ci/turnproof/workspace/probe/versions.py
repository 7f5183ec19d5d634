"""The wrong versions of a file that a validation should notice, and a harmless one that it should not."""

import re
import string
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

from turnproof.workspace.probe.breaking import LANGUAGES, broken, changed_lines, loads_alike, names_in

_ALPHABETS = (string.digits, "abcdef", "ghijklmnopqrstuvwxyz", "ABCDEF", "GHIJKLMNOPQRSTUVWXYZ")
# A digit stays one that is not 0, which could not lead a number.
_OTHER = str.maketrans(
    "".join(_ALPHABETS), "1234567891" + "".join(one[1:] + one[0] for one in _ALPHABETS[1:])
)
_VALUE = re.compile(r"""(?<![\w\\<\[/])(?!(?:true|false|null)\b)\w++(?![\w-]*["']?\s*[:=])""")
_OF_ANY_PROGRAM = {"main", "run", "test", "init", "setup"}
_ERRORS = "surrogateescape"


class Version(NamedTuple):
    """With `only_by_status`, only a failure counts as noticing it. Even `wc` would print something else."""

    content: bytes
    described: str
    only_by_status: bool = False


@dataclass(frozen=True)
class Versions:
    """`before` is the file as the agent found it. `redrawn` has another value for each that was drawn."""

    path: str
    intact: bytes
    before: bytes | None
    redrawn: Mapping[str, str]
    is_source: bool

    @cached_property
    def _text(self) -> str:
        return self.intact.decode(errors=_ERRORS)

    @cached_property
    def _earlier(self) -> str:
        return (self.before or b"").decode(errors=_ERRORS)

    @cached_property
    def _changed(self) -> set[int]:
        return changed_lines(self._earlier, self._text)

    def wrong(self, *, named: bool) -> Iterator[Version]:
        """It is enough to notice one. A `named` parser may notice only what is not well formed."""
        if self.is_source:
            yield from self._of_source()
            return
        if (other := self._with_other_values()) != self._text:
            yield Version(other.encode(errors=_ERRORS), "with other values")
        if self.before and self.before != self.intact:
            yield Version(self.before, "as it was before", only_by_status=True)
        if named or other == self._text:
            yield Version(b"\x01" * len(self.intact) or b"\x01", "not well formed", only_by_status=named)

    @cached_property
    def names(self) -> set[str]:
        """The words by which a test's failure would point at this file."""
        path = PurePath(self.path)
        functions = names_in(self._text, path.suffix) if self.is_source else None
        return {path.name, *(functions or ())} - _OF_ANY_PROGRAM

    def harmless(self) -> bytes:
        if not self.is_source:
            return self.intact
        text = broken(self._text, PurePath(self.path).suffix, self._changed, harmlessly=True)
        return self._with_comment(text or self._text, "a harmless comment")

    def _of_source(self) -> Iterator[Version]:
        suffix = PurePath(self.path).suffix
        if text := broken(self._text, suffix, self._changed):
            yield Version(text.encode(errors=_ERRORS), "with its changed code broken")
        if (
            self.before
            and self.before != self.intact
            and (not text or loads_alike(self._earlier, self._text, suffix))
        ):
            # With the new text in a comment, a search for that text finds it in both versions.
            # If broken functions left the output as it was, other output here can only be the file's text.
            lines = self._text.split("\n")
            in_a_body = bool(text) and any(lines[number][:1].isspace() for number in self._changed)
            yield Version(self._with_comment(self._earlier, self._text), "as it was before", in_a_body)
        elif (other := _replaced(self._text, self.redrawn)) != self._text:
            yield Version(self._with_comment(other, self._text), "with other values")

    def _with_comment(self, text: str, comment: str) -> bytes:
        if language := LANGUAGES.get(PurePath(self.path).suffix):
            text += "".join(f"\n{language.comment} {line}" for line in comment.splitlines()) + "\n"
        return text.encode(errors=_ERRORS)

    def _with_other_values(self) -> str:
        if (other := _replaced(self._text, self.redrawn)) != self._text:
            return other
        return _altered(self._text, self._changed)


def is_source(path: str) -> bool:
    return PurePath(path).suffix in LANGUAGES


def _replaced(text: str, others: Mapping[str, str]) -> str:
    for value, other in others.items():
        if len(value) > 1:
            text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", other.replace("\\", r"\\"), text)
    return text


def _altered(text: str, changed: Collection[int]) -> str:
    """Keys, punctuation and the size stay, so that it is still well formed and counts the same."""
    return "\n".join(
        _VALUE.sub(lambda found: found[0].translate(_OTHER), line)
        if number in changed or not changed
        else line
        for number, line in enumerate(text.split("\n"))
    )
