"""The simple commands in what a model sends to a shell. Quoted text and here-documents are not commands."""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple

from turnproof.checks.shell import Command

LONGEST = 200  # words of one command that are looked at
LONGEST_PATH = 4096
OUTSIDE = ("/", "~", "$")
_HERE = re.compile(r"^\$(PWD|\{PWD\}|\(pwd\))(/|$)")
_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
    |<<-?[ \t]*["'\\]?(?P<heredoc>[A-Za-z_][\w-]*)["']?
    |(?P<redirect>\d?>>?[&|]?|&>>?|<+)
    |(?P<end>\n|[;&|()`]|\$\()
    |\\\n
    |(?P<word>(?:'[^']*+'?
        |"(?:\$\(cat\ <<-?'?(?P<tag>\w+)'?\n.*?(?:\n[ \t]*(?P=tag)\b|\Z)|[^"\\]|\\.)*+"?
        |\\[^\n]|\$(?!\()|[^\s;&|()<>`'"\\$]++)++)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'?|"((?:[^"\\]|\\.)*+)"?|\\(.)""", re.DOTALL)
_ESCAPED_IN_QUOTES = re.compile(r'\\(["\\$`])')
_KEYWORDS = frozenset({"if", "then", "else", "elif", "do", "while", "until", "!", "{", "exec", "sudo", "rtk"})
_SHELLS = ("bash", "sh", "zsh")


class Simple(NamedTuple):
    """`writes` are the files that its output is sent to, and `input` is its here-document.

    `folder` is where the line's earlier `cd` commands have led.
    """

    command: Command
    writes: list[str]
    input: str
    folder: str = ""


@lru_cache(maxsize=256)
def simple_commands(line: str) -> tuple[Simple, ...]:
    """In order, with those that it hands to another shell."""
    parts: list[tuple[list[str], list[str], list[str]]] = [([], [], [])]
    folders, outer = [""], list[str]()  # of each part, and of the shells around a subshell
    awaited: list[tuple[str, list[str]]] = []
    redirect, at = "", 0
    while token := _TOKEN.search(line, at):
        at, (words, writes, documents) = token.end(), parts[-1]
        if token["heredoc"]:
            awaited.append((token["heredoc"], documents))
        elif token["end"]:
            parts.append(([], [], []))
            folder = _folder_after(words, folders[-1])
            if token["end"].endswith("("):
                outer.append(folder)
            folders.append(outer.pop() if token["end"] == ")" and outer else folder)
            while token["end"] == "\n" and awaited:
                tag, owner = awaited.pop(0)
                end = re.compile(rf"^\s?[ \t]*{tag}\b|\Z", re.MULTILINE).search(line, at)
                assert end
                owner.append(line[at : end.start()])
                at = end.end()
        elif token["word"]:
            word = _QUOTED.sub(_unquoted, token["word"])
            if redirect.endswith(">"):
                writes.append(word)
            elif not redirect and (words or word not in _KEYWORDS):
                words.append(word)
        redirect = token["redirect"] or ""
    found = (
        Simple(Command.of(words[:LONGEST]), writes, "".join(text), folder)
        for (words, writes, text), folder in zip(parts, folders, strict=True)
        if words
    )
    return tuple(inner for simple in found for inner in _unwrapped(simple))


def joined(folder: str, path: str) -> str:
    """Where a path leads from a folder. One that starts with a variable is taken to be whole."""
    path = _HERE.sub("./", path)
    return path if path.startswith(OUTSIDE) else posixpath.join(folder, path)[:LONGEST_PATH]


def _folder_after(words: list[str], folder: str) -> str:
    match words:
        case ["cd"]:
            return "~"
        case ["cd", *_, target]:
            return "$OLDPWD" if target == "-" else joined(folder, target)
    return folder


def _unquoted(quoted: re.Match[str]) -> str:
    return quoted[1] or quoted[3] or _ESCAPED_IN_QUOTES.sub(r"\1", quoted[2] or "")


def _unwrapped(simple: Simple) -> tuple[Simple, ...]:
    program, arguments = simple.command.program, list(simple.command.arguments)
    if program in _SHELLS and len(arguments) > 1 and re.fullmatch(r"-\w*c", arguments[0]):
        line = arguments[1]
    elif program in _SHELLS and simple.input and not arguments:
        line = simple.input.replace("<<", "")
    else:
        return (simple,)
    return tuple(one._replace(folder=joined(simple.folder, one.folder)) for one in simple_commands(line))
