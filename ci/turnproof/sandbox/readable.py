"""What a sandbox may read beside its own folders.

Landlock can only allow whole trees, so a tree that holds something private is replaced by its other entries.
"""

import os
import stat
import tempfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from turnproof.sandbox.policy import Policy
from turnproof.sandbox.toolchains import MAX_LINKS, TreeFinder, editable_folders, homes, is_project

SETTINGS = Path("/etc")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/resolv.conf", "/nix/store")
_SYSTEM_PROGRAMS = (Path("/usr/bin"), Path("/usr/sbin"), Path("/bin"), Path("/sbin"))
_REGISTRY_LOGINS = ("etc/npmrc", ".condarc", "pip.conf")


@dataclass(frozen=True)
class Machine:
    """`path` is PATH without the folders that stay closed. `links` lead to the trees, as (link, target).

    `expected` are closed folders that must seem to exist: Python 3.15 warns on each start if one does not.
    """

    trees: tuple[Path, ...]
    path: str
    links: tuple[tuple[str, str], ...]
    expected: tuple[str, ...]


def machine() -> Machine:
    """The system, and the toolchains on PATH."""
    return _machine_for(os.environ.get("PATH", os.defpath))


def readable_trees(grants: Collection[Path], policy: Policy) -> list[Path]:
    """The machine's, and the grants. A grant never opens the evidence or the other attempts within it."""
    named = sorted(path.resolve() for path in grants)
    private = {*_private(named), policy.root.parent.resolve()} if named else set()
    trees = [*machine().trees, *(part for tree in named for part in _without(tree, private))]
    if not (hidden := {path.resolve() for path in policy.hidden}):
        return trees
    return [part for tree in trees if hidden.isdisjoint(tree.parents) for part in _without(tree, hidden)]


def links_to(path: Path) -> Iterator[tuple[str, str]]:
    """Each link that is followed on the way to a path, with its target."""
    for _ in range(MAX_LINKS):
        link = next((part for part in (*reversed(path.parents), path) if part.is_symlink()), None)
        if link is None:
            return
        yield os.path.normpath(link), str(target := link.readlink())
        path = link.parent / target / path.relative_to(link)


@cache
def _machine_for(path: str) -> Machine:
    finder = TreeFinder()
    trees = [SETTINGS, *map(Path, _SYSTEM)]
    kept = []
    for entry in dict.fromkeys(path.split(os.pathsep)):
        folder = Path(entry).resolve()
        if not entry.startswith("/") or not os.access(f"{folder}/", os.R_OK | os.X_OK):
            continue
        if folder in _SYSTEM_PROGRAMS:
            kept.append(entry)
        elif not finder.is_personal(folder):
            kept.append(entry)
            trees += finder.on_path(folder)
    found = {tree.resolve() for tree in set(trees) if os.access(tree, os.F_OK)}
    hidden = {
        *_private(found),
        *(homes() - {Path("/"), *_SYSTEM_PROGRAMS}),
        *(folder for folder in (Path.cwd(), *Path.cwd().parents) if is_project(folder)),
        # Root keeps no capability in the sandbox, but still owns /etc/shadow and the host's keys.
        *(_owner_only(SETTINGS) if os.geteuid() == 0 else ()),
    }
    parts = _outermost(part for tree in found for part in _without(tree, hidden))
    named = {*map(Path, (*_SYSTEM, "/var/run", *kept)), *finder.followed}
    links = {link for path in named for link in links_to(path)}
    expected = {*editable_folders(Path(entry)) for entry in kept}
    return Machine(tuple(parts), os.pathsep.join(kept), tuple(sorted(links)), tuple(sorted(expected)))


def _private(trees: Iterable[Path]) -> Iterator[Path]:
    yield Path(tempfile.gettempdir()).resolve()
    states = [*(home / ".local/state" for home in homes()), os.environ.get("XDG_STATE_HOME")]
    yield from (Path(state, "turnproof").resolve() for state in states if state)
    for tree in trees:
        yield from (tree / name for name in _REGISTRY_LOGINS if os.access(f"{tree}/{name}", os.F_OK))


def _owner_only(folder: Path | str) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                continue
            if not entry.stat().st_mode & stat.S_IROTH:
                yield Path(entry.path)
            elif entry.is_dir():
                yield from _owner_only(entry.path)


def _without(tree: Path, hidden: set[Path]) -> Iterator[Path]:
    if tree in hidden:
        return
    depth = len(tree.parts)
    within = {path for path in hidden if path.parts[:depth] == tree.parts}
    if not within:
        yield tree
    elif os.access(f"{tree}/", os.R_OK):
        with os.scandir(tree) as entries:
            for entry in entries:
                if not entry.is_symlink():
                    yield from _without(tree / entry.name, within)


def _outermost(trees: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for tree in sorted(trees, key=lambda tree: tree.parts):
        if not kept or tree.parts[: len(kept[-1].parts)] != kept[-1].parts:
            kept.append(tree)
    return kept
