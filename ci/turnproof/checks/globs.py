"""Paths and globs in the workspace: what a glob covers, and which left-out files it asks to have watched."""

import fnmatch
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import product
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator
lazy from pathspec import GitIgnoreSpec  # It takes 12 ms, and many scenarios ignore nothing.

from turnproof.patterns import not_blank

CACHES = frozenset({".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules"})
MAX_DOUBLE_STARS = 8


def inside_workspace(path: str) -> str:
    pure = PurePosixPath(not_blank(path))
    if pure.is_absolute() or ".." in pure.parts or not pure.parts or path.startswith("~"):
        raise ValueError("this path leaves the workspace; write it relative to the workspace, with no `..`")
    if path != path.strip():
        raise ValueError("this path starts or ends with white space")
    return str(pure)


def _a_glob(glob: str) -> str:
    """Other tools' syntax would match no file here, and so a check with it could never fail."""
    if re.search(r"^!|\[\^|\\|\{.*,.*\}", glob):
        raise ValueError(
            "a glob has no `!`, `\\`, `[^a]` or `{a,b}`. List each glob by itself, with `/` between folders"
        )
    if glob.count("**/") > MAX_DOUBLE_STARS:
        raise ValueError(f"a glob may have `**/` at most {MAX_DOUBLE_STARS} times")
    return glob


WorkspacePath = Annotated[str, AfterValidator(inside_workspace)]
Glob = Annotated[WorkspacePath, AfterValidator(_a_glob)]


def covers(glob: str, path: str) -> bool:
    """A glob covers what it matches, and all that is under that. `*` crosses `/`, and `**/` may be empty."""
    # The first test is for names such as `pages/[id]`, which do not match themselves as globs.
    return f"{path}/".startswith(f"{glob}/") or _compiled(glob).match(path) is not None


def reaches(glob: str, path: str, ignored: str | None = None) -> bool:
    """Whether a check with this glob has the path watched. A folder's path ends in `/`.

    Running the tests in a protected folder fills its caches, so only a glob that names a cache reaches it.
    `ignored` is the path, or the folder above it, that the scenario's `ignore` matches, if it matches one.
    Wildcards alone do not reach that.
    """
    if not CACHES.intersection(path.split("/")) <= set(glob.split("/")) or (ignored and not glob.strip("*/")):
        return False
    if covers(glob, path.removesuffix("/")):
        return True
    literal, *wild = re.split(r"[*?[]", glob, maxsplit=1)
    may_match_inside = bool(wild) and path.startswith(literal) and literal.startswith(ignored or "")
    return path.endswith("/") and (glob.startswith(path) or may_match_inside)


def ignored_by(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Whether these lines of a .gitignore match a path."""
    return GitIgnoreSpec.from_lines(patterns).match_file if patterns else lambda path: False


def through_links(globs: Sequence[str], links: Mapping[str, str]) -> list[str]:
    """The globs, and the targets of the links that they lead to, such as CLAUDE.md to AGENTS.md."""
    named = [glob for glob in globs if glob.strip("*/")]
    return [
        *globs,
        *(target for link, target in links.items() if any(reaches(glob, f"{link}/") for glob in named)),
    ]


def names_of(path: str, links: Mapping[str, str]) -> list[str]:
    """A path, and the other names that links give it."""
    within = ((link, target) for link, target in links.items() if f"{path}/".startswith(f"{target}/"))
    return [path, *(link + path.removeprefix(target) for link, target in within)]


@lru_cache(maxsize=1024)
def _compiled(glob: str) -> re.Pattern[str]:
    choices = [("", "*/") if part == "**/" else (part,) for part in re.split(r"(\*\*/)", glob)]
    return re.compile("|".join(fnmatch.translate("".join(parts)) for parts in product(*choices, ("", "/*"))))
