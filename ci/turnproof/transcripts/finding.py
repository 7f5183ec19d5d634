"""Finds the sessions and the evidence among the paths that a user names."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from turnproof.evidence.folder import PLAN_FILE, SECRETS_FILE, TRACE_FILE
from turnproof.evidence.names import INVOCATION
from turnproof.evidence.project import PROJECT_FILE
from turnproof.transcripts import atif, claude, codex
from turnproof.transcripts.formats import OwnTrace, Reader, SessionFile, reader_for
from turnproof.transcripts.lines import Json, lines_of
from turnproof.transcripts.session import NotASession, Unreadable

_NOT_ENTERED = (".git", "node_modules", "tool-results")
_ROLLOUTS = "rollout-*.jsonl"
_DAY = re.compile(r".*/\d{4}/\d\d/\d\d")


@dataclass
class FoundFiles:
    """`evidence` has attempts' folders. The last two give each path's cause.

    A file is `unreadable` if it was named, or looks like a session. The others of a folder are `left_out`.
    """

    sessions: list[SessionFile] = field(default_factory=list)
    evidence: list[Path] = field(default_factory=list)
    unreadable: dict[Path, str] = field(default_factory=dict)
    left_out: dict[Path, str] = field(default_factory=dict)


def find(paths: Sequence[Path]) -> FoundFiles:
    found, subagents, seen = FoundFiles(), _Subagents(), set()
    for path in _files(paths, found):
        if (real := os.path.realpath(path)) in seen:
            continue
        seen.add(real)
        try:
            reader = reader_for(path)
            found.sessions.append(SessionFile(path, reader, tuple(_parts(path, reader, subagents))))
        except (Unreadable, OSError) as error:
            if isinstance(error, OwnTrace) and path.name == TRACE_FILE:
                found.evidence.append(path.parent)
            elif path not in paths and not _may_be_a_session(path, error):
                found.left_out[path] = str(error)
            else:
                found.unreadable[path] = str(error)
    _drop_parts(found)
    return found


def _may_be_a_session(path: Path, error: Exception) -> bool:
    """Folders of sessions hold other JSON too, and all sorts of text."""
    return ".jsonl" in path.suffixes or (path.suffix == ".json" and not isinstance(error, NotASession))


def short_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Each file's path from the folder that they all share."""
    whole = {path: os.path.abspath(path) for path in paths}  # noqa: PTH100 (Path would keep `..`)
    shared = os.path.commonpath([Path(file).parent for file in whole.values()]) if paths else ""
    return {path: os.path.relpath(file, shared) for path, file in whole.items()}


def _files(paths: Iterable[Path], found: FoundFiles) -> Iterator[Path]:
    def unlisted(error: OSError) -> None:
        found.unreadable[Path(error.filename)] = str(error.strerror)

    for path in paths:
        if not path.is_dir():
            yield path
            continue
        entered = set()
        for folder, folders, names in os.walk(path, onerror=unlisted, followlinks=True):
            folders[:] = sorted(name for name in folders if name not in _NOT_ENTERED)
            if (real := os.path.realpath(folder)) in entered:
                folders.clear()
            elif "report.json" in names and "traces" in folders:
                folders.clear()
                found.left_out[Path(folder)] = "it holds reports, whose traces may be cut"
            elif attempts := _attempts_in(Path(folder), names):
                folders.clear()
                found.evidence += attempts
            else:
                yield from (Path(folder, name) for name in sorted(names) if not _is_plainly_no_session(name))
            entered.add(real)


def _is_plainly_no_session(name: str) -> bool:
    """Agents keep notes on their sessions beside them, and locks in files that start with a dot."""
    return name.endswith(".meta.json") or (name.startswith(".") and ".json" not in name)


def _attempts_in(folder: Path, names: list[str]) -> list[Path]:
    """The folder itself, or an invocation's attempts without the rehearsals that went before them."""
    if TRACE_FILE in names:
        return [folder] if _is_evidence(folder) else []
    if INVOCATION.fullmatch(folder.name) or PLAN_FILE in names or PROJECT_FILE in names:
        return [
            trace.parent for trace in sorted(folder.glob(f"*/{TRACE_FILE}")) if _is_evidence(trace.parent)
        ]
    return []


def _is_evidence(folder: Path) -> bool:
    """An attempt that was killed at once has an empty trace."""
    try:
        reader_for(folder / TRACE_FILE)
    except Unreadable as error:
        return isinstance(error, OwnTrace) or (folder / SECRETS_FILE).is_file()
    return False


def _parts(path: Path, reader: Reader, subagents: _Subagents) -> list[Path]:
    if reader is claude.ClaudeReader:
        return claude.subagent_files(path) + subagents.of_claude(path)
    if reader is codex.CodexReader:
        return subagents.of_codex(path)
    return atif.referred_files(path) if reader is atif.AtifReader else []


def _drop_parts(found: FoundFiles) -> None:
    """A subagent's file is a session of its own only where its parent is not read."""
    taken: set[Path] = set()
    for session in sorted(found.sessions, key=lambda session: -len(session.parts)):
        if session.parts and session.path.resolve() not in taken:
            taken |= {part.resolve() for part in session.parts}
    found.sessions = [session for session in found.sessions if session.path.resolve() not in taken]
    found.unreadable = {path: why for path, why in found.unreadable.items() if path.resolve() not in taken}


class _Subagents:
    """Finds the subagents' files that only their first line ties to a parent. Each folder is read once.

    Only files that have kept the agent's own names are joined.
    """

    def __init__(self) -> None:
        self._children: dict[tuple[Path, str], dict[str, list[tuple[str, Path]]]] = {}

    def of_claude(self, path: Path) -> list[Path]:
        """Claude Code 2.0 kept them beside their session."""
        children = self._index(path.resolve().parent, "agent-*.jsonl", claude.lineage)
        return [file for _, file in children.get(path.stem, ())]

    def of_codex(self, path: Path) -> list[Path]:
        """Spawned directly or not. Each is in the folder of the day on which it started."""
        if not path.match(_ROLLOUTS):
            return []
        folder = path.resolve().parent
        root, below = (folder.parents[2], "*/*/*/") if _DAY.fullmatch(str(folder)) else (folder, "")
        children = self._index(root, below + _ROLLOUTS, codex.lineage)
        threads, files = [codex.lineage(_first_record(path))[0]], []
        for thread in threads:
            for child, file in children.get(thread, ()):
                if child not in threads:
                    threads.append(child)
                    files.append(file)
        return files

    def _index(
        self, root: Path, glob: str, lineage: Callable[[Json], tuple[str, str | None]]
    ) -> dict[str, list[tuple[str, Path]]]:
        """The id and file of each child, by its parent's id."""
        if (root, glob) not in self._children:
            children = self._children[root, glob] = {}
            for file in sorted(filter(Path.is_file, root.glob(glob))):
                own, parent = lineage(_first_record(file))
                if parent:
                    children.setdefault(parent, []).append((own, file))
        return self._children[root, glob]


def _first_record(path: Path) -> Json:
    with suppress(OSError, StopIteration):
        return next(lines_of(path)).data
    return {}
