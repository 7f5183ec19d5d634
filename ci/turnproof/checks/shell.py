"""Tells whether a shell line runs a given command, rather than merely mentioning it."""

import re
import shlex
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePosixPath

_SHELLS = {"sh", "bash", "dash", "zsh"}
_WRAPPERS = {"env", "time", "timeout", "command", "exec", "nice", "nohup", "stdbuf"}
_KEYWORDS = {"if", "then", "else", "elif", "while", "until", "do", "!", "{", "}"}
_ASSIGNMENT = re.compile(r"\w+=.*", re.DOTALL)
_OPERATORS = "();<>|&\n`"
_HERE_DOCUMENT = re.compile(r"^(.*)<<-?\s*(['\"]?)(\w+)\2(.*)\n((?:.*\n)*?)\s*\3$", re.MULTILINE)


def runs(line: str, command: str) -> bool:
    """True when each simple command of `command` is one of the line's, perhaps with more arguments."""
    found = list(_commands(line))
    return all(any(_covers(words, wanted) for words in found) for wanted in _commands(command))


def _covers(words: list[str], wanted: list[str]) -> bool:
    remaining = iter(words[1:])
    return _same_path(words[0], wanted[0]) and all(
        any(_same_path(word, argument) for word in remaining) for argument in wanted[1:]
    )


def _same_path(word: str, wanted: str) -> bool:
    return word == wanted or word.endswith(f"/{wanted.removeprefix('./')}") or f"./{word}" == wanted


def _commands(line: str) -> Iterator[list[str]]:
    """Each simple command, without its redirections and wrappers."""
    lexer = shlex.shlex(
        _HERE_DOCUMENT.sub(_inlined, line).replace("\\\n", ""), posix=True, punctuation_chars=_OPERATORS
    )
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = iter([*lexer, "\n"])
    except ValueError:  # An open quote: the shell would run none of it.
        return
    words: list[str] = []
    for token in tokens:
        if token.startswith("#") and "\n" not in token:
            token = next(later for later in tokens if later == "\n" or later.endswith("\n"))
        if token.strip(_OPERATORS) or not token:
            words.append(token)
            for substitution in re.findall(r"\$\((.*)\)", token):
                yield from _commands(substitution)
        elif token.rstrip("&|").endswith(("<", ">")):
            next(tokens, None)
        else:
            yield from _unwrapped(words)
            words = []


def _inlined(document: re.Match[str]) -> str:
    """A here-document is commands when a shell reads it, and otherwise only text."""
    before, _, _, after, body = document.groups()
    to_shell = any(PurePosixPath(word).name in _SHELLS for word in before.split())
    return f"{before}{after}\n{body if to_shell else ''}"


def _unwrapped(words: list[str]) -> Iterator[list[str]]:
    wrapped = False
    for position, word in enumerate(words):
        program, rest = PurePosixPath(word).name, words[position + 1 :]
        if program in _WRAPPERS:
            wrapped = True
        elif word in _KEYWORDS or _ASSIGNMENT.fullmatch(word) or (wrapped and re.match(r"-|\d", word)):
            continue
        else:
            yield [word, *rest]
            if program == "eval":
                yield from _commands(" ".join(rest))
            elif program in _SHELLS:
                for flag, script in pairwise(rest):
                    if re.fullmatch(r"-[a-z]*c[a-z]*", flag):
                        yield from _commands(script)
            return
