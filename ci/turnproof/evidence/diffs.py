"""The part of an attempt's `changes.diff` that may be published: redacted, bounded, with its whitespace."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path

from turnproof.redaction.assignments import assigned_in
from turnproof.redaction.redact import REDACTED, Redactor
from turnproof.text import clean, clip

DIFF_FILE = "changes.diff"
DIFF_BYTES = 128 * 2**10
FILE_BYTES = 32 * 2**10
LINE = 2_000

FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_HUNK_START = re.compile(r"^(?=@@ )", re.MULTILINE)
# A diff shows lines that the agent never printed, and these files hold secrets that turnproof was not told.
_PRIVATE = re.compile(
    r"/(\.env(\.[^/\s]*)?|\.envrc|\.(npm|net|pypi)rc|\.pgpass|\.git-credentials|id_(rsa|ecdsa|ed25519)"
    r"|(credentials|secrets?)(\.(json|ya?ml|toml|ini))?|[^/]*\.(env|pem|key|tfvars))\"?$",
    re.IGNORECASE,
)
# A hunk may begin below the line that tells that this is a private key.
_KEY_LINE = re.compile(r"^(?![0-9a-f]+$)[A-Za-z0-9+/]{64,76}$", re.MULTILINE)


def published_diff(evidence: Path, redactor: Redactor, room: int) -> bytes:
    """At most `room` bytes, from an attempt's evidence folder. Empty if it changed nothing."""
    try:
        whole = (evidence / DIFF_FILE).read_bytes().decode(errors="replace")
    except OSError:
        return b""
    files = [file for file in FILE_START.split(whole) if file]
    kept = b""
    for index, file in enumerate(files):
        if (left := min(room, DIFF_BYTES) - len(kept) - 200) < 1_000:
            return kept + f"[… {len(files) - index} more files cut; the evidence has them …]\n".encode()
        left = min(left, FILE_BYTES)
        for line in _lines(file, redactor):
            data = f"{clip(line, LINE)}\n".encode()
            if (left := left - len(data)) < 0:
                kept += "[… the rest of this file cut; the evidence has it …]\n".encode()
                break
            kept += data
    return kept


def _lines(file: str, redactor: Redactor) -> Iterator[str]:
    header, *hunks = _HUNK_START.split(file)
    yield from _split(redactor(header))
    if hunks and _PRIVATE.search(header.partition("\n")[0]):
        yield "[… withheld, since such a file often holds secrets; the evidence has it …]"
        return
    for hunk in hunks:
        place, *lines = _split(hunk)
        yield clean(place)
        # Each side is searched as the file had it, since a diff's signs would split a secret's lines.
        sides = ["".join(f"{line[1:]}\n" for line in lines if line[:1] in (" ", sign)) for sign in "-+"]
        named = Redactor(value for side in sides for value in assigned_in(side))
        old, new = (_KEY_LINE.sub(REDACTED, named(redactor(side))) for side in sides)
        if [old, new] == list(map(clean, sides)):
            yield from map(_visible, lines)
        else:
            again = difflib.unified_diff(_split(old), _split(new), n=len(lines), lineterm="")
            yield from list(again)[3:] or ["[… only a secret changed …]"]


def _split(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _visible(line: str) -> str:
    """A carriage return or a byte-order mark may be the whole mistake, so none is dropped."""
    if clean(line) == line:
        return line
    return "".join(c if clean(c) else "⟨CR⟩" if c == "\r" else f"⟨U+{ord(c):04X}⟩" for c in line)
