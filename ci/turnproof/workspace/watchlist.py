"""Which files of a workspace are watched, and a record of those that are not."""

from collections.abc import Callable, Iterable, Sequence

from turnproof.checks.globs import CACHES, reaches
from turnproof.trace import Watched


class Watchlist:
    """Everything but the caches and what `gitignore` or `ignore` match, unless one of `globs` reaches it.

    The rules are fixed before the agent starts, so that it cannot hide a file by ignoring it.
    """

    def __init__(
        self, globs: Iterable[str], gitignore: Sequence[str] = (), ignore: Sequence[str] = ()
    ) -> None:
        self.globs = list(dict.fromkeys(globs))
        self._ignore = tuple(ignore)
        self._is_ignored = _matcher(ignore)
        self._is_left_out = _matcher([*gitignore, *ignore])
        self._unwatched: dict[str, bool] = {}

    def watches(self, path: str) -> bool:
        """A folder's path ends in `/`. A folder that is watched may still have entries that are not."""
        if self.watches_by_default(path):
            return True
        ignored = self._is_ignored(path)
        reached = any(reaches(glob, path, ignored=ignored) for glob in self.globs)
        # A left-out folder stands for all that is in it, even when a glob reaches some of that.
        parent = path.removesuffix("/").rpartition("/")[0]
        if (path.endswith("/") or not reached) and (not parent or self.watches_by_default(f"{parent}/")):
            self._unwatched[path] = ignored
        return reached

    def watches_by_default(self, path: str) -> bool:
        return CACHES.isdisjoint(path.split("/")) and not self._is_left_out(path)

    def record(self) -> Watched:
        """What was asked for, and each path that has been met and left out."""
        return Watched(
            globs=tuple(self.globs),
            ignore=self._ignore,
            ignored=tuple(sorted(path for path, ignored in self._unwatched.items() if ignored)),
            left_out=tuple(sorted(path for path, ignored in self._unwatched.items() if not ignored)),
        )


def _matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec  # It takes 12 ms, and many scenarios ignore nothing.

    return GitIgnoreSpec.from_lines(patterns).match_file
