"""What an agent's processes may touch."""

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
