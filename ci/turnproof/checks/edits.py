"""The changes to files that a transcript's calls spell out, by a tool, a shell command or a script."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from turnproof.checks.scripts import written_by_node, written_by_python
from turnproof.checks.shell_paths import path_named
from turnproof.checks.simple_commands import Simple, simple_commands
from turnproof.checks.transcript import Call, Transcript

_CODE = re.compile(
    r"\.(py|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|java|kt|scala|swift|cc?|cpp|cxx|h|hpp|mm?|cs|fs|rb|php|exs?|erl|hs|ml"
    r"|clj|dart|lua|pl|r|jl|zig|sol)$",
    re.IGNORECASE,
)
_TEST = re.compile(
    r"(^|/)(tests?|specs?|__tests__|e2e)/|(^|/)test_[^/]*$|[._-](test|spec)s?\.\w+$|[a-z]Tests?\.\w+$"
)
_SCRATCH = re.compile(
    r"(/private)?/(tmp|var/folders|var/tmp|dev)/|\$\{?(TMP|tmp|\w+\}?/tmp/)|.*/\.claude/(jobs|projects|scratch)/"
)
_MAY_WRITE = re.compile(r">(?!&|\s*/dev/null)|write|dump|FileSync|\b(sed|perl|tee|rm|apply|patch)\b")
_SCRIPTS = {"python": ("-c", written_by_python), "node": ("-e", written_by_node)}
_SCRIPT_FAILED = 'Traceback (most recent call last):\n  File "<'
_PATCHED = re.compile(r"^\+\+\+ (?:b/)?(\S+)", re.MULTILINE)
_SUBSTITUTION = re.compile(r"[^s]{0,40}s([/|#])((?:\\.|(?!\1).)*+)\1((?:\\.|(?!\1).)*+)\1\w*", re.DOTALL)
_COMMENT = re.compile(r"\s*(#(?![\[!]|include|define|if|else|endif|pragma)|//|/\*|\*( |/|$)|$)")
_COMMENT_AFTER_CODE = re.compile(r"(?: # | //nolint|(?<=[;{}(),]) //)[^'\"`]{0,200}$")
# The group holds a string, whose spaces are kept.
_LAYOUT = re.compile(r"""("[^"]{0,200}"|'[^']{0,200}')|,(?=\s*[)\]}])|(?<!\w)\s+|\s+(?!\w)""")


class Edit(NamedTuple):
    """`old` is None where the whole file is written. `new` is None where it is removed.

    Both are empty where the call does not show the text. `place` counts a shell call's earlier commands.
    """

    call: Call
    path: str
    old: str | None
    new: str | None
    place: int = 0

    @property
    def is_of_code(self) -> bool:
        return bool(_CODE.search(self.path)) and not _SCRATCH.match(self.path)

    @property
    def is_cosmetic(self) -> bool:
        """Whether only comments and layout differ."""
        old, new = (_LAYOUT.sub(r"\1", "".join(code_lines(text))) for text in (self.old, self.new))
        is_indented = self.path.endswith(".py") and _indents(self.old) != _indents(self.new)
        return bool(self.old) and old == new and not is_indented

    @property
    def is_of_a_scratch_test(self) -> bool:
        return bool(_SCRATCH.match(self.path) and _CODE.search(self.path) and _TEST.search(self.path))

    @property
    def is_of_a_test(self) -> bool:
        return self.is_of_code and bool(_TEST.search(self.path))


def code_lines(text: str | None) -> list[str]:
    """Without comments, blank lines and indentation."""
    lines = (text or "").split("\n")
    return [_COMMENT_AFTER_CODE.sub("", line).strip() for line in lines if not _COMMENT.match(line)]


def _indents(text: str | None) -> list[int]:
    return [len(line) - len(line.lstrip()) for line in (text or "").split("\n") if not _COMMENT.match(line)]


def edits_in(transcript: Transcript) -> Iterator[Edit]:
    return (edit for call in transcript.calls for edit in edits_by(call))


def edits_by(call: Call) -> Iterator[Edit]:
    arguments, path = call.arguments, str(call.arguments.get("path", ""))
    if call.tool == "bash" and _MAY_WRITE.search(call.command) and has_run(call):
        yield from _of_a_shell(call)
    elif call.tool == "write" and call.ok:
        yield Edit(call, path, None, str(arguments.get("content", "")))
    elif call.tool == "edit" and call.ok:
        if isinstance(listed := arguments.get("edits"), list):
            pairs = (pair for pair in listed if isinstance(pair, dict))
            yield from (Edit(call, path, str(p.get("oldText", "")), str(p.get("newText", ""))) for p in pairs)
        elif arguments.keys() == {"path"}:  # as a patch removes a file
            yield Edit(call, path, None, None)
        else:
            yield Edit(call, path, str(arguments.get("old", "")), str(arguments.get("new", "")))


def has_run(call: Call) -> bool:
    """A call of several commands can fail after one of them has changed a file."""
    return call.ok or (call.output or "").startswith("Exit code")


def _of_a_shell(call: Call) -> Iterator[Edit]:
    for place, simple in enumerate(simple_commands(call.command)):
        if simple.command.program == "python" and _SCRIPT_FAILED in (call.output or ""):
            continue  # Such a script mostly fails on `assert old in text`, before it has written.
        for path, old, new in _of_a_command(simple):
            yield Edit(call, path_named(path, simple, call), old, new, place)


def _of_a_command(simple: Simple) -> Iterator[tuple[str, str | None, str | None]]:
    program, arguments = simple.command.program, simple.command.arguments
    words = [word for word in arguments if word and not word.startswith("-")]
    if program in ("cat", "echo", "printf", "tee"):
        yield from ((path, None, simple.input) for path in (words if program == "tee" else simple.writes))
    elif program == "rm" or (program, words[:1]) == ("git", ["rm"]):
        yield from ((path, None, None) for path in words)
    elif (program == "patch" or (program, words[:1]) == ("git", ["apply"])) and "--check" not in arguments:
        yield from ((path, "", "") for path in _PATCHED.findall(simple.input))
    elif program in _SCRIPTS:
        flag, written_by = _SCRIPTS[program]
        yield from written_by(dict(pairwise(arguments)).get(flag, simple.input))
    elif program in ("sed", "perl") and any(re.match(r"-[a-zE0]*i|--in-place", word) for word in arguments):
        found = _SUBSTITUTION.fullmatch(words[0][:2000]) if words else None
        old, new = (
            (text.strip("^$").replace("\\n", "\n").replace("\\", "") for text in found.group(2, 3))
            if found
            else ("", "")
        )
        yield from ((path, old, new) for path in words[1:])
