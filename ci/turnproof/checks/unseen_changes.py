"""Changes that a look at the workspace misses, but that the agent's calls spell out."""

import posixpath
from collections.abc import Iterator, Sequence
from itertools import groupby

from turnproof.checks.edits import edits_by, edits_in, is_scratch
from turnproof.checks.globs import covers
from turnproof.checks.needs import CannotTell
from turnproof.checks.simple_commands import Simple, simple_commands
from turnproof.checks.transcript import Call, Transcript
from turnproof.trace import Watched

_GIT_RESTORES = frozenset({"checkout", "restore", "stash", "reset"})


def ignored_files_written(transcript: Transcript) -> Iterator[tuple[Call, str]]:
    """The files that Git ignores and that the agent wrote by name, unlike a build's output.

    A shell call counts only for a file that is ignored by its own name, and is no log.
    """
    ignored = {path for _, watched in transcript.whole.each(Watched) for path in watched.unwatched_by_git}
    folders = tuple(path for path in ignored if path.endswith("/"))
    for edit in edits_in(transcript):
        if edit.call.tool == "bash":
            counts = edit.new is not None and edit.path in ignored and not edit.path.endswith(".log")
        else:
            counts = edit.path in ignored or edit.path.startswith(folders)
        if counts:
            yield edit.call, edit.path


def require_none_undone(globs: Sequence[str], transcript: Transcript) -> None:
    """Raises CannotTell if a step seems to change one of these files, and then to put it back."""
    for step, calls in groupby(transcript.calls, lambda call: call.step):
        written: dict[str, tuple[int, int]] = {}
        for place, path in sorted(one for call in calls for one in _writes(call)):
            undone = [one for one, at in written.items() if at < place and path in ("", one)]
            if undone:
                raise CannotTell(
                    f"step {step} seems to change {undone[0]} and then put it back",
                    advice="The workspace is looked at only between steps, so read that step.",
                )
            if path and any(covers(glob, path) for glob in globs):
                written.setdefault(path, place)


def _writes(call: Call) -> Iterator[tuple[tuple[int, int], str]]:
    """Each path with its place in the step. An empty path stands for whatever Git restores."""
    for edit in edits_by(call):
        if edit.new is not None:
            yield (call.index, edit.place), edit.path
    if call.tool == "bash":
        for place, simple in enumerate(simple_commands(call.command)):
            if simple.command.program == "cd" and is_scratch("".join(simple.command.arguments[:1]), call):
                return
            yield from (((call.index, place), path) for path in _moved_or_restored(simple))


def _moved_or_restored(simple: Simple) -> list[str]:
    program = simple.command.program
    words = [posixpath.normpath(word) for word in simple.command.arguments if not word.startswith("-")]
    if program == "git":
        return [""] if _GIT_RESTORES.intersection(words[:1]) else []
    return words if program == "mv" else words[-1:] if program == "cp" else []
