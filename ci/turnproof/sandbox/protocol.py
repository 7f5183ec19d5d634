"""The one Protocol through which every process is run."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from turnproof.sandbox.policy import Policy


@dataclass(frozen=True, slots=True)
class ShellResult:
    """`exit_code` is as a shell reports it: 128 plus the number of a fatal signal, and 124 on a timeout."""

    exit_code: int
    output: str
    timed_out: bool = False


class Process(Protocol):
    pid: int
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader

    async def wait(self) -> int:
        """The exit code, or minus the fatal signal. It does not wait for the streams to close."""

    def signal(self, number: int) -> None:
        """Does nothing once the process has ended."""


class Sandbox(Protocol):
    """A set of processes that share a policy, and are ended together.

    The sandboxes of one root share a loopback and see each other's processes, while any of them is open.
    """

    policy: Policy
    protections: tuple[str, ...]
    """What is really enforced on this machine."""

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *_: object) -> None:
        """Close it."""

    @property
    def readable(self) -> tuple[Path, ...]:
        """The trees of ordinary files that can be read but not written."""

    def grant(self, readable: Iterable[Path] = (), ports: Iterable[int] = ()) -> None:
        """Allow more to the processes that are started from now on."""

    async def overlay(self, lower: Path, layers: Path) -> Path | None:
        """A folder that shows `lower`, and keeps its own changes in `layers/upper`, until the sandbox closes.

        None where that cannot be had. A link to it can be the root of a policy.
        """

    async def spawn(
        self, argv: Sequence[str | Path], *, env: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> Process:
        """Start a program in the workspace. `env` adds to the policy's environment."""

    async def shell(self, command: str, *, timeout: float | None = None) -> ShellResult:
        """Run bash until it exits. What it leaves in the background lives until `end_processes`."""

    async def end_processes(self) -> int:
        """End all of its processes. Returns the number of strays: those that another had left running."""

    async def close(self) -> int:
        """End the processes, and release the kernel's resources. The sandbox can be used again."""
