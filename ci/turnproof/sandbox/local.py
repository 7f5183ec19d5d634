"""The Sandbox that runs processes on this machine, confined as far as the policy asks."""

import asyncio
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from turnproof.errors import Fault
from turnproof.sandbox import seccomp
from turnproof.sandbox.confinement import confinement_for, protections
from turnproof.sandbox.connections import Connection, supervisor_of
from turnproof.sandbox.environment import bash, environment
from turnproof.sandbox.launcher.messages import Confinement, MountOverlay, Spawn
from turnproof.sandbox.output import HeadAndTail
from turnproof.sandbox.policy import Policy
from turnproof.sandbox.processes import Answers, Child, Pipe, end, new_tag
from turnproof.sandbox.protocol import Process, ShellResult
from turnproof.sandbox.readable import readable_trees

_TIMED_OUT = 124  # as timeout(1) exits


@dataclass(slots=True)
class _LocalProcess:
    pid: int
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader
    _child: Child

    async def wait(self) -> int:
        return await self._child.wait()

    def signal(self, number: int) -> None:
        self._child.signal(number)


class LocalSandbox:
    """A Sandbox whose processes a supervisor starts. Without `namespaces`, Landlock alone confines them."""

    def __init__(self, policy: Policy, *, namespaces: bool) -> None:
        self.policy = policy
        self.protections = (
            protections(namespaces=namespaces, network=policy.network) if policy.confined else ()
        )
        self._namespaces = namespaces
        self._readable = set(policy.readable)
        self._ports = set(policy.ports)
        self._confinement: Confinement | None = None
        self._connection: Connection | None = None
        self._children: list[Child] = []
        self._streams = ExitStack()
        self._held = ExitStack()

    async def __aenter__(self) -> Self:
        self._supervisor()
        if self.policy.replaced and not self._namespaces:
            self._exchange_folders()
            self._held.callback(self._exchange_folders)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @cached_property
    def _environment(self) -> dict[str, str]:
        return environment(self.policy)

    @property
    def readable(self) -> tuple[Path, ...]:
        return tuple(readable_trees(self._readable, self.policy))

    def grant(self, readable: Iterable[Path] = (), ports: Iterable[int] = ()) -> None:
        self._readable.update(readable)
        self._ports.update(ports)
        self._confinement = None

    async def overlay(self, lower: Path, layers: Path) -> Path | None:
        if not (self._namespaces and seccomp.AVAILABLE):
            return None
        upper, work, merged = folders = [layers / name for name in ("upper", "work", "merged")]
        for folder in folders:
            folder.mkdir(0o700, parents=True)
        request = MountOverlay(str(lower), str(upper), str(work), str(merged), seccomp.renames())
        try:
            os.setxattr(work, "user.turnproof", b"")  # Without these it mounts, and fails later.
            pid = await Answers(self._supervisor(), request).number("mounted")
        except OSError, Fault:
            return None
        return Path(f"/proc/{pid}/root{merged}")

    async def spawn(
        self, argv: Sequence[str | Path], *, env: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> Process:
        variables = self._environment | dict(env or {})
        program = shutil.which(argv[0], path=variables["PATH"])
        if program is None:
            raise Fault("agent", f"{argv[0]} is not an executable program, or is not on the sandbox's PATH.")
        with ExitStack() as theirs:
            stdin, inlet = await self._writer()
            theirs.callback(os.close, inlet)
            stdout, outlet = await self._reader()
            theirs.callback(os.close, outlet)
            stderr, errors = await self._reader()
            theirs.callback(os.close, errors)
            child = self._start(str(program), list(map(str, argv)), variables, cwd, [outlet, errors, inlet])
        try:
            return _LocalProcess(await child.pid(), stdin, stdout, stderr, child)
        except asyncio.CancelledError:
            await end([child])
            raise

    async def shell(self, command: str, *, timeout: float | None = None) -> ShellResult:
        program, output = bash(self._environment["PATH"]), HeadAndTail()
        pipe = Pipe(output.add)
        self._streams.callback(pipe.close)
        try:
            child = self._start(program, ["bash", "-c", command], self._environment, None, [pipe.inlet] * 2)
        finally:
            os.close(pipe.inlet)
        try:
            async with asyncio.timeout(timeout):
                code = await child.wait()
        except TimeoutError:
            await end([child])
            pipe.drain()
            return ShellResult(_TIMED_OUT, output.text(), timed_out=True)
        except asyncio.CancelledError:
            await end([child])
            raise
        pipe.drain()
        return ShellResult(code if code >= 0 else 128 - code, output.text())

    async def close(self) -> int:
        self._connection = None
        with self._held.pop_all():
            return await self.end_processes()

    async def end_processes(self) -> int:
        children, self._children = self._children, []
        with self._streams.pop_all():
            return await end(children)

    def _start(
        self, program: str, argv: list[str], env: dict[str, str], cwd: Path | None, streams: list[int]
    ) -> Child:
        policy = self.policy
        if self.protections and not self._confinement:
            self._confinement = confinement_for(
                policy, self._readable, self._ports, namespaces=self._namespaces
            )
        folder = str(policy.inside(cwd or policy.workspace))
        request = Spawn(new_tag(), program, argv, env, folder, self._confinement, tuple(self._ports))
        self._children.append(Child(self._supervisor(), request, streams))
        return self._children[-1]

    def _exchange_folders(self) -> None:
        """Swap each replaced folder with the attempt's own, since without namespaces none can be mounted.

        A second call swaps them back. Landlock's rules stay with a folder, and not with its path.
        """
        for name, other in self.policy.replaced.items():
            own, aside = self.policy.root / name, other / "aside"
            own.rename(aside)
            (other / name).rename(own)
            aside.rename(other / name)

    def _supervisor(self) -> Connection:
        if not self._connection:
            self._connection = self._held.enter_context(
                supervisor_of(self.policy, namespaces=self._namespaces)
            )
        return self._connection

    async def _reader(self) -> tuple[asyncio.StreamReader, int]:
        ours, theirs = os.pipe()
        reader = asyncio.StreamReader()
        with ExitStack() as on_failure:
            on_failure.callback(os.close, theirs)
            transport, _ = await asyncio.get_running_loop().connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(ours, "rb", 0)
            )
            on_failure.pop_all()
        self._streams.callback(transport.close)
        return reader, theirs

    async def _writer(self) -> tuple[asyncio.StreamWriter, int]:
        theirs, ours = os.pipe()
        loop = asyncio.get_running_loop()
        with ExitStack() as on_failure:
            on_failure.callback(os.close, theirs)
            transport, protocol = await loop.connect_write_pipe(
                lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), os.fdopen(ours, "wb", 0)
            )
            on_failure.pop_all()
        self._streams.callback(transport.close)
        return asyncio.StreamWriter(transport, protocol, None, loop), theirs
