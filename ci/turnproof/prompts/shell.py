"""Puts texts into a shell command, each escaped for the quotes or the here-document that it stands in."""

import re
import shlex
from collections.abc import Sequence

_PLAIN = re.compile(r"[\w@%+=:,./-]+")
_TEXT = "\0"
_HERE = r"<<-?[ \t]*(?P<quote>['\"\\]?)(?P<end>[^\s'\";&|<>()\0]+)['\"]?"
_EXPANSION = r"\\.|\$\(\(|\$\(|`"
# What matters in each place, which is named by what opened it.
_TOKENS = {
    "(": rf"{_EXPANSION}|\$'|['\"()\n]|(?<![^\s;&|(])#|<<<|{_HERE}",
    '"': rf'{_EXPANSION}|"',
    "'": "'",
    "$'": r"\\.|'",
    "`": r"\\.|`",
    "$((": r"\)\)",
    "#": r"(?=\n)",
    "<<": rf"{_EXPANSION}|\n",
    "<<'": r"\n",
}
_CLOSERS = {"(": ")", '"': '"', "'": "'", "$'": "'", "`": "`", "$((": "))", "#": ""}


def joined(code: Sequence[str], texts: Sequence[str]) -> str:
    """One text goes between each two pieces of `code`. Raises ValueError where no escape is sound."""
    source, waiting = _TEXT.join(code), list(texts)
    places, written, at = ["("], "", 0
    documents: list[tuple[str, str]] = []
    while found := re.compile(rf"\\?\0|{_TOKENS[places[-1]]}", re.DOTALL).search(source, at):
        token, place = found[0], places[-1]
        written, at = written + source[at : found.start()], found.end()
        if token.endswith(_TEXT):
            written += token[:-1] + _escaped(waiting.pop(0), place, [end for _, end in documents])
            continue
        written += token
        if token == "\n" and documents:
            if place == "(":
                places.append(documents[0][0])
            if last := re.compile(rf"\t*{re.escape(documents[0][1])}(?=\n|\Z)").match(source, at):
                written, at = written + last[0], last.end()
                del places[-1], documents[0]
        elif token == _CLOSERS.get(place):
            places = places[:-1] or places
        elif end := found.groupdict().get("end"):
            documents.append(("<<'" if found["quote"] else "<<", end))
        elif (opened := "(" if token == "$(" else token) in _CLOSERS:
            places.append(opened)
    return written + source[at:]


def _escaped(text: str, place: str, ends: Sequence[str]) -> str:
    if "\0" in text:
        raise ValueError("a shell command cannot hold a NUL")
    if place.startswith("<<") and any(line.lstrip("\t") in ends for line in text.split("\n")):
        raise ValueError("a line of the case's text would end the here-document. Give that another end")
    if _PLAIN.fullmatch(text):
        return text
    match place:
        case "(":
            return shlex.quote(text)
        case "'":
            return text.replace("'", r"'\''")
        case '"':
            return re.sub(r'[\\$`"]', r"\\\g<0>", text)
        case "$'":
            return re.sub(r"[\\']", r"\\\g<0>", text)
        case "<<":
            return re.sub(r"[\\$`]", r"\\\g<0>", text)
        case "<<'":
            return text
        case "#":
            return text.replace("\n", " ")
    raise ValueError(f"the case's text cannot be quoted after {place}. Put it in a shell variable first")
