"""What an agent's processes may touch."""

import os
from pathlib import Path
from typing import Self

from pydantic import Field

from turnproof.records import Record
from turnproof.settings import AgentSettings


class Policy(Record):
    """`root` is the attempt's own folder. The three folders under it are all that can be written."""

    root: Path
    readable: tuple[Path, ...] = ()
    ports: tuple[int, ...] = ()
    network: bool = False
    env: dict[str, str] = Field(default_factory=dict)
    pass_env: tuple[str, ...] = ()
    confined: bool = True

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
