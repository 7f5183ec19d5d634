"""What an agent's processes may touch."""

from pathlib import Path

from pydantic import Field

from turnproof.records import Record


class Policy(Record):
    """`root` is the attempt's own folder. The three folders under it are all that can be written."""

    root: Path
    readable: tuple[Path, ...] = ()
    ports: tuple[int, ...] = ()
    network: bool = False
    env: dict[str, str] = Field(default_factory=dict)
    pass_env: tuple[str, ...] = ()
    confined: bool = True

    @property
    def workspace(self) -> Path:
        return self.root / "workspace"

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def tmp(self) -> Path:
        return self.root / "tmp"
