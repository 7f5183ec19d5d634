"""Tells whether a shell line runs a given command, rather than merely mentioning it.

It reads the line and does not run it, so only the probe can tell that a branch is never taken.
"""

import re
from collections import deque
from collections.abc import Iterator
from itertools import pairwise

MAX_DEPTH = 8
_SHELLS = {"sh", "bash", "dash", "zsh"}
_WRAPPERS = {"env", "time", "timeout", "command", "exec", "nice", "nohup", "stdbuf", "npx", "xargs"}
_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "hatch"}
_OPTIONS_WITH_A_VALUE = {"-u", "-C", "-s", "--signal", "--with"}
_KEYWORDS = {"if", "then", "else", "elif", "while", "until", "do", "!", "{", "}"}
_ONLY_ASKS = {"--help", "-h", "--version"}

_SUBSTITUTION = r"\$\((?:[^()]|\([^()]*+\))*+\)|`[^`]*+`"
_PART = rf"""'[^']*+'|\$'(?:\\.|[^'\\])*+'|"(?:\\.|{_SUBSTITUTION}|[^"\\])*+"|\\.|{_SUBSTITUTION}"""
_TOKEN = re.compile(
    rf"""(?P<blank>[^\S\n]+|\\\n|\#[^\n]*)
    |(?P<redirection>\d*+(?:<<[<-]?|&>>?|>[>|&]?|<[>&]?)(?!\())
    |(?P<operator>[;&|\n()]|[<>]\()
    |(?P<word>(?:{_PART}|[^\s;&|<>()`'"\\])++)""",
    re.VERBOSE | re.DOTALL,
)


def runs(line: str, command: str) -> bool:
    """True when each simple command of `command` is one of the line's, perhaps with more arguments."""
    found, wanted = list(_commands(line)), list(_commands(command))
    return bool(wanted) and all(any(_covers(words, one) for words in found) for one in wanted)


def _covers(words: list[str], wanted: list[str]) -> bool:
    remaining = iter(words[1:])
    return (
        _same_path(_unversioned(words[0]), _unversioned(wanted[0]))
        and all(any(_same_path(word, argument) for word in remaining) for argument in wanted[1:])
        and _ONLY_ASKS.intersection(words) <= set(wanted)
    )


def _unversioned(program: str) -> str:
    return re.sub(r"\bpython3(\.\d+)?$", "python", program)


def _same_path(word: str, wanted: str) -> bool:
    word, wanted = (path.removeprefix("./").removesuffix("/") for path in (word, wanted))
    return word == wanted or word.endswith(f"/{wanted}")


def _commands(line: str, depth: int = 0) -> Iterator[list[str]]:
    """Each simple command, without its wrappers. A file that it is fed counts as an argument."""
    line, position, redirection = f"{line}\n", 0, ""
    words: list[str] = []
    fed: list[str] = []
    marks: list[str] = []
    documents: deque[tuple[str, bool]] = deque()
    # No token fits at an open quote, and the shell too would run nothing from there on.
    while depth <= MAX_DEPTH and (token := _TOKEN.match(line, position)):
        position = token.end()
        if token["redirection"]:
            redirection = token[0]
        elif token["word"]:
            for script in _substitutions(token[0]):
                yield from _commands(script, depth + 1)
            word = re.sub(_PART, _unquoted, token[0], flags=re.DOTALL)
            if redirection in ("<<", "<<-"):
                marks.append(word)
            elif redirection in ("", "<"):
                (fed if redirection else words).append(word)
            redirection = ""
        elif token["operator"]:
            yield from _unwrapped(words and words + fed, depth)
            to_shell = not _SHELLS.isdisjoint(map(_program, words))
            documents += ((mark, to_shell) for mark in marks)
            words, fed, marks, redirection = [], [], [], ""
            while documents and token[0] == "\n":
                mark, to_shell = documents.popleft()
                end = re.compile(rf"^\t*{re.escape(mark)}$|\Z", re.MULTILINE).search(line, position)
                assert end
                # A here-document is commands when a shell reads it, and otherwise only text.
                if to_shell:
                    yield from _commands(line[position : end.start()], depth + 1)
                position = end.end()


def _substitutions(word: str) -> Iterator[str]:
    for part in re.findall(_PART, word, re.DOTALL):
        inner = re.findall(rf"\\.|{_SUBSTITUTION}", part, re.DOTALL) if part[0] == '"' else [part]
        yield from (found.removeprefix("$")[1:-1] for found in inner if found.startswith(("$(", "`")))


def _unquoted(part: re.Match[str]) -> str:
    text = part[0]
    if text[0] == '"':
        return re.sub(r'\\(["\\$`])', r"\1", text[1:-1])
    if text[0] == "\\":
        return text[1].strip("\n")
    return text.removeprefix("$")[1:-1] if text[-1] == "'" else text


def _program(word: str) -> str:
    return word.rpartition("/")[2]


def _unwrapped(words: list[str], depth: int) -> Iterator[list[str]]:
    wrapped = False
    for position, word in enumerate(words):
        program, previous = _program(word), words[position - 1] if position else ""
        if previous == "command" and word in ("-v", "-V"):
            return
        if program in _WRAPPERS or (program in _RUNNERS and words[position + 1 : position + 2] == ["run"]):
            wrapped = True
        elif not (word in _KEYWORDS or re.match(r"\w+=", word) or (wrapped and _is_option(word, previous))):
            yield words[position:]
            for script in _scripts(program, words[position + 1 :]):
                yield from _commands(script, depth + 1)
            return


def _is_option(word: str, previous: str) -> bool:
    """Whether this word is a wrapper's own."""
    return (
        bool(re.match(r"-|\d", word)) or previous in _OPTIONS_WITH_A_VALUE or _program(previous) in _RUNNERS
    )


def _scripts(program: str, arguments: list[str]) -> list[str]:
    if program == "eval":
        return [" ".join(arguments)]
    options = pairwise(arguments if program in _SHELLS else ())
    return [script for flag, script in options if re.fullmatch(r"-[a-z]++", flag) and "c" in flag]
