"""Tells which program a command's words really run, and whether that is the command that a task names."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

Words = Sequence[str]

LINTERS = frozenset({
    *("ruff", "black", "isort", "flake8", "pylint", "pyflakes", "mypy", "pyright", "py_compile"),
    *("compileall", "eslint", "prettier", "biome", "tsc", "gofmt", "golangci-lint", "rustfmt", "shellcheck"),
    *("ast", "dis", "tokenize", "pydoc"),
})  # fmt: skip
TEXT_TOOLS = frozenset({
    *("cat", "head", "tail", "less", "nl", "tac", "bat", "od", "xxd", "hexdump", "strings", "grep", "egrep"),
    *("rg", "sed", "awk", "cut", "tr", "sort", "uniq", "wc", "tee", "diff", "cmp", "git", "ls", "stat", "du"),
    *("find", "tree", "cksum", "md5sum", "sha1sum", "sha256sum", "shasum", "base64", "column", "paste", "jq"),
    *("rm", "mkdir", "mktemp", "cp", "mv", "touch", "chmod", "sleep", "date", "which", "dirname", "basename"),
    *("file", "seq", "realpath", "readlink", "ps", "pgrep", "pkill", "ln", "comm", "fold", "rev"),
})  # fmt: skip
_WRAPPERS = {
    "env",
    "time",
    "timeout",
    "command",
    "nice",
    "nohup",
    "setsid",
    "stdbuf",
    "npx",
    "bunx",
    "uvx",
    "xargs",
}
_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "hatch", "pnpm", "bundle", "coverage"}
_OPTIONS_WITH_A_VALUE = {"-u", "-C", "-s", "--signal", "--with", "--extra", "--group", "-I", "-W", "-X"}
_INTERPRETERS = {"python", "node", "bash", "sh", "ruby"}
_WITH_SUBCOMMANDS = {"npm", "pnpm", "yarn", "go", "cargo", "make"}
_ONLY_OUTPUT = re.compile(
    r"-[vqxsbr]+\w?|--(verbose|quiet|silent|tb.*|color.*|no-header|nocapture|)|discover"
)

# These runners load the code under test into their own process, where it can exit with 0.
_SUMMARIES = {"unittest": r"Ran \d+ test", "pytest": r"\d+ (passed|skipped|x\w+ed)|\[100%\]|(?m:^[.sxX]+$)"}
_MAY_HIDE_THE_SUMMARY = re.compile(r"[|#'\"\\]|>(?!&1)|\b(if|exit)\b|\s(-h|--(help|version|co\b|collect)|-p)")


class Command(NamedTuple):
    """`launcher` are the words up to and with the program, such as `uv run python -m pytest`."""

    launcher: Words
    program: str
    arguments: Words

    @classmethod
    def of(cls, words: Words) -> Command:
        at = _program_at(words)
        program = re.sub(r"^python[\d.]*$", "python", words[at].rpartition("/")[2])
        if program in ("npm", "pnpm", "yarn") and list(words[at + 1 : at + 2]) in (["run"], ["run-script"]):
            at += 1
        if program in ("npm", "pnpm") and list(words[at + 1 : at + 2]) in (["t"], ["tst"]):
            return cls(words[: at + 1], program, ["test", *words[at + 2 :]])
        return cls(words[: at + 1], program, words[at + 1 :])

    @property
    def runs_code(self) -> bool:
        return self.program not in TEXT_TOOLS | LINTERS

    @property
    def identity(self) -> tuple[str, ...]:
        """The same for each run of one test suite, whatever its arguments, or of a script on one input."""
        subjects = [word for word in self.arguments if not word.startswith("-")]
        if self.program in _INTERPRETERS and "--test" not in self.arguments:
            return self.program, *subjects
        return self.program, *subjects[: self.program in _WITH_SUBCOMMANDS]

    def is_run_of(self, named: Command, path: str) -> bool:
        """It may have more arguments, and may get the file at `path` on its standard input."""
        remaining = iter(self.arguments)
        wanted = (word for word in named.arguments if not _same_path(path, word))
        return self.program == named.program and all(
            any(_same_path(word, one) for word in remaining) for one in wanted
        )

    def may_do_less_than(self, named: Command) -> bool:
        return any(
            word not in named.arguments and not _ONLY_OUTPUT.fullmatch(word) for word in self.arguments
        )


def commands_in(line: str) -> list[Command]:
    """The simple commands of a scenario's line, but for `cd`. Raises ValueError at an open quote."""
    lexer = shlex.shlex(re.sub(r"\d*>+&?\s*\S+", "", line), posix=True, punctuation_chars="();|&<")
    lexer.whitespace_split = True
    simple: list[list[str]] = [[]]
    for word in lexer:
        if not word.strip("();|&"):
            simple.append([])
        elif word != "<":
            simple[-1].append(word)
    return [Command.of(words) for words in simple if words and words[0] != "cd"]


def ended_before_its_summary(line: str, output: str) -> bool:
    """Whether the line ends by running a test runner in plain view, and the output lacks its summary."""
    if _MAY_HIDE_THE_SUMMARY.search(line):
        return False
    last = commands_in(line.strip().rpartition("\n")[2])[-1:]
    return any(one.program in _SUMMARIES and not re.search(_SUMMARIES[one.program], output) for one in last)


def _program_at(words: Words) -> int:
    """Past what only starts it: assignments, wrappers with their options, and `python -m`."""
    wrapped = False
    for at, word in enumerate(words):
        name, rest, previous = word.rpartition("/")[2], list(words[at + 1 :]), words[at - 1] if at else ""
        if name == "find" and "-exec" in rest[:-1]:
            return (after := at + 2 + rest.index("-exec")) + _program_at(words[after:])
        if (
            name in _WRAPPERS
            or (name in _RUNNERS and rest[:1] in (["run"], ["exec"]) and name + rest[0] != "pnpmrun")
            or (
                re.fullmatch(r"python[\d.]*", name)
                and re.match(r"(-[WX] \S+ |-[^cm ]\S* )*-m ", " ".join(rest))
            )
        ):
            wrapped = True
        elif not (re.match(r"\w+=", word) or (wrapped and _is_option(word, previous))):
            return at
    return 0


def _is_option(word: str, previous: str) -> bool:
    """Whether this word is a wrapper's own."""
    own_value = previous in _OPTIONS_WITH_A_VALUE or previous.rpartition("/")[2] in _RUNNERS
    return bool(re.match(r"-|\d", word)) or own_value


def _same_path(word: str, wanted: str) -> bool:
    word, wanted = (path.removeprefix("./").removesuffix("/") for path in (word, wanted))
    return word == wanted or word.endswith(f"/{wanted}")
