"""Which files of a workspace are watched, and a record of those that are not."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate

from turnproof.checks.globs import CACHES, ignored_by, reaches, through_links
from turnproof.text import clean
from turnproof.trace import Watched


class Watchlist:
    """Everything but the caches and what `gitignore` or `ignore` match, unless one of `globs` reaches it.

    A file that only `gitignore` matches is watched too if it `existed`, but not one in an ignored folder.
    The rules are fixed before the agent starts, so that it cannot hide a file by ignoring it.
    """

    def __init__(
        self,
        globs: Sequence[str] = (),
        gitignore: Sequence[str] = (),
        ignore: Sequence[str] = (),
        links: Mapping[str, str] | None = None,
        existed: Callable[[str], bool] | None = None,
    ) -> None:
        self._existed = existed
        self._links = links or {}
        self._globs = tuple(dict.fromkeys(through_links(globs, self._links)))
        self._ignore = tuple(ignore)
        self._is_ignored = ignored_by(ignore)
        self._is_left_out = ignored_by([*gitignore, *ignore])
        self._unwatched: dict[str, bool] = {}

    def watches(self, path: str) -> bool:
        """A folder's path ends in `/`. A folder that is watched may still have entries that are not."""
        if self.watches_by_default(path):
            return True
        from_the_top = list(accumulate(re.findall("[^/]+/?", path)))
        ignored = next(filter(self._is_ignored, from_the_top), None)
        reached = any(reaches(glob, path, ignored) for glob in self._globs)
        # A left-out folder stands for all that is in it, even when a glob reaches some of that.
        outermost = len(from_the_top) == 1 or self.watches_by_default(from_the_top[-2])
        if self._existed and outermost and not (ignored or path.endswith("/")) and self._existed(path):
            return True
        if outermost and (path.endswith("/") or not reached):
            self._unwatched[clean(path)] = bool(ignored)
        return reached

    def watches_by_default(self, path: str) -> bool:
        return CACHES.isdisjoint(path.split("/")) and not self._is_left_out(path)

    def record(self) -> Watched:
        """What was asked for, and each path that has been met and left out."""
        return Watched(
            globs=self._globs,
            ignore=self._ignore,
            existing=self._existed is not None,
            unwatched_by_ignore=tuple(sorted(path for path, ignored in self._unwatched.items() if ignored)),
            links={clean(link): clean(target) for link, target in self._links.items()},
            unwatched_by_git=tuple(sorted(path for path, ignored in self._unwatched.items() if not ignored)),
        )


class Everything(Watchlist):
    def watches(self, path: str) -> bool:
        return True
