"""Changes that a look at the workspace misses, but that the agent's calls spell out."""

import posixpath
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from turnproof.checks.edits import edits_by, has_run
from turnproof.checks.globs import ignored_by, reaches
from turnproof.checks.needs import CannotTell, watched_in
from turnproof.checks.shell_paths import is_in_the_workspace, path_named
from turnproof.checks.simple_commands import Simple, simple_commands
from turnproof.checks.transcript import Call, Transcript

_GIT_RESTORES = frozenset({"checkout", "restore", "stash", "reset"})
_WHAT_GIT_RESTORES = ""


class _Touch(NamedTuple):
    """A file is written or removed. `place` counts the shell call's earlier commands."""

    place: int
    path: str
    removes: bool = False


def ignored_files_written(transcript: Transcript) -> Iterator[tuple[Call, str]]:
    """The files that Git ignores and that the agent wrote by name, unlike a build's output.

    A shell call counts only for a file that is ignored by its own name, and is no log.
    """
    watched = watched_in(transcript)
    if not (ignored := set(watched.unwatched_by_git)):
        return
    is_allowed = ignored_by(watched.ignore)
    folders = tuple(path for path in ignored if path.endswith("/"))
    for call in transcript.calls:
        for _, path, removes in _touches(call):
            if call.tool == "bash":
                counts = path in ignored and not (removes or path.endswith(".log"))
            else:
                counts = path in ignored or path.startswith(folders)
            if counts and not is_allowed(path):
                yield call, path


def require_none_undone(globs: Sequence[str], transcript: Transcript) -> None:
    """Raises CannotTell if a step seems to change one of these files, and then to put it back."""
    is_ignored = ignored_by(watched_in(transcript).ignore)
    for step, calls in groupby(transcript.calls, lambda call: call.step):
        changed: set[str] = set()
        for _, path, removes in (touch for call in calls for touch in _touches(call)):
            if not removes and (undone := changed if path == _WHAT_GIT_RESTORES else changed & {path}):
                raise CannotTell(
                    f"step {step} seems to change {min(undone)} and then put it back",
                    advice="The workspace is looked at only between steps, so read that step.",
                )
            if path and any(reaches(glob, path, path if is_ignored(path) else None) for glob in globs):
                changed.add(path)


def _touches(call: Call) -> list[_Touch]:
    """In order. Unlike edits, these take in copies, moves and any program's redirected output."""
    touches = [_Touch(edit.place, edit.path, edit.new is None) for edit in edits_by(call)]
    if call.tool == "bash" and has_run(call):
        known = set(touches)
        for place, simple in enumerate(simple_commands(call.command)):
            more = (_Touch(place, path_named(word, simple, call)) for word in _written_by(simple))
            touches += [touch for touch in more if touch not in known]
            if simple.command.program == "git" and _GIT_RESTORES.intersection(simple.command.arguments[:3]):
                touches.append(_Touch(place, _WHAT_GIT_RESTORES))
    return sorted((one for one in touches if is_in_the_workspace(one.path)), key=lambda one: one.place)


def _written_by(simple: Simple) -> list[str]:
    program = simple.command.program
    words = [word for word in simple.command.arguments if not word.startswith("-")]
    if program not in ("cp", "mv") or len(words) < 2:
        return simple.writes
    *sources, target = words
    if target.endswith(("/", ".")) or len(sources) > 1:
        targets = [posixpath.join(target, posixpath.basename(source)) for source in sources]
    else:
        targets = [target]
    return [*simple.writes, *targets, *(sources if program == "mv" else ())]
