"""What an agent's processes may touch."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import Field

from turnproof.records import Record
from turnproof.settings import AgentSettings

FOLDERS = ("workspace", "home", "tmp")
PATH_SCRIPT, FIRST_FOLDER = ".path", "TURNPROOF_FAKES"
FIXED_ROOT = Path("/turnproof")
_MOST_PARTS = 1000  # so that a loop of links ends


class Policy(Record):
    """`root` is the attempt's own folder. The three folders under it are all that can be written.

    Its paths are those by which turnproof reaches the folders. `inside` gives those that the agent sees.
    """

    root: Path
    readable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    """These stay closed even within a folder that is readable."""
    ports: tuple[int, ...] = ()
    network: bool = False
    env: dict[str, str] = Field(default_factory=dict)
    pass_env: tuple[str, ...] = ()
    first_on_path: Path | None = None
    """A folder of commands that come before all others. The variable FIRST_FOLDER names it, and each bash
    reads its file PATH_SCRIPT.
    """
    covers: tuple[tuple[Path, Path], ...] = ()
    """In this order, each first file is shown in place of the second. That needs namespaces."""
    confined: bool = True
    fixed_root: bool = False
    """Whether the agent sees `root` as FIXED_ROOT. That needs namespaces."""
    replaced: dict[str, Path] = Field(default_factory=dict)
    """Any of the three folders, by name, with the root whose folder of that name is used in its place."""
    address: Path | None = None
    """The socket at which another process can join the attempt's namespaces."""

    def for_agent(self, agent: AgentSettings) -> Self:
        """With what the agent's settings add."""
        return self.model_copy(
            update={
                "readable": tuple(dict.fromkeys(self.readable + agent.readable)),
                "env": self.env | agent.env,
                "pass_env": tuple(dict.fromkeys(self.pass_env + agent.pass_env)),
            }
        )

    @property
    def workspace(self) -> Path:
        return self.root / "workspace"

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def tmp(self) -> Path:
        return self.root / "tmp"

    @property
    def writable(self) -> tuple[Path, ...]:
        return self.workspace, self.home, self.tmp

    def inside(self, path: Path) -> Path:
        """A path as the agent sees it."""
        own, rest = path.parts[: len(self.root.parts)], path.parts[len(self.root.parts) :]
        if not (self.fixed_root and own == self.root.parts):
            return path.absolute()
        return Path("/" if rest[:1] == ("tmp",) else FIXED_ROOT, *rest)

    def resolve(self, path: str, readable: Sequence[Path] = ()) -> Path:
        """Follow a path's links as the agent would, and return the path by which turnproof reaches the end.

        The agent has a /tmp of its own, in which those of `readable` that lie in the machine's are shown too.
        """
        if not self.fixed_root:
            return Path(os.path.realpath(self.workspace / path))

        def outside(seen: Path) -> Path:
            if seen.is_relative_to(FIXED_ROOT):
                return self.root / seen.relative_to(FIXED_ROOT)
            own = seen.is_relative_to("/tmp") and not any(map(seen.is_relative_to, readable))
            return self.tmp / seen.relative_to("/tmp") if own else seen

        seen, rest = Path("/"), list((self.inside(self.workspace) / path).parts)
        for _ in range(_MOST_PARTS):
            if not rest:
                return outside(seen)
            seen = seen.parent if (part := rest.pop(0)) == ".." else seen / part
            if seen != FIXED_ROOT and os.path.islink(link := outside(seen)):  # noqa: PTH114
                seen, rest = seen.parent, [*link.readlink().parts, *rest]
        return self.root


def create_folders(policy: Policy) -> None:
    """Make the attempt's folders and an empty Git project. What is there already is kept."""
    policy.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    git = policy.workspace / ".git"
    for folder in policy.writable:
        folder.mkdir(exist_ok=True)
    if not os.path.lexists(git):
        for folder in (git, git / "objects", git / "refs"):
            folder.mkdir()
        (git / "HEAD").write_bytes(b"ref: refs/heads/main\n")
