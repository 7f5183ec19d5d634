"""The Sandbox that runs processes on this machine, confined by Landlock where the policy asks for it."""

import asyncio
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from turnproof.errors import Fault
from turnproof.sandbox import landlock
from turnproof.sandbox.environment import bash, environment
from turnproof.sandbox.output import HeadAndTail
from turnproof.sandbox.policy import Policy
from turnproof.sandbox.processes import Child, Pipe, end
from turnproof.sandbox.protocol import Process, ShellResult
from turnproof.sandbox.readable import SETTINGS, granted, machine

_TIMED_OUT = 124  # as timeout(1) exits
_KERNEL = tuple(map(Path, ("/proc", "/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm")))
_DEVICES = tuple(Path("/dev", name) for name in ("null", "zero", "full", "random", "urandom", "tty"))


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
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.protections = landlock.protections(network=policy.network) if policy.confined else ()
        self._readable = set(policy.readable)
        self._ports = set(policy.ports)
        self._ruleset: landlock.Ruleset | None = None
        self._children: list[Child] = []
        self._streams = ExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @cached_property
    def _environment(self) -> dict[str, str]:
        return environment(self.policy)

    @property
    def readable(self) -> tuple[Path, ...]:
        return *machine().trees, *granted(self._readable, self.policy.root)

    def grant(self, readable: Iterable[Path] = (), ports: Iterable[int] = ()) -> None:
        self._readable.update(readable)
        self._ports.update(ports)
        self._drop_ruleset()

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
            child = self._start(str(program), list(map(str, argv)), variables, cwd, [inlet, outlet, errors])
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
            streams = [_no_input(), pipe.inlet, pipe.inlet]
            child = self._start(program, ["bash", "-c", command], self._environment, None, streams)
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
        self._drop_ruleset()
        return await self.end_processes()

    async def end_processes(self) -> int:
        children, self._children = self._children, []
        with self._streams.pop_all():
            return await end(children)

    def _start(
        self, program: str, argv: list[str], env: dict[str, str], cwd: Path | None, streams: list[int]
    ) -> Child:
        fds = [*streams, self._confinement().fd] if self.protections else streams
        child = Child(program, argv, env, (cwd or self.policy.workspace).absolute(), fds)
        self._children.append(child)
        return child

    def _confinement(self) -> landlock.Ruleset:
        if self._ruleset is None:
            self._ruleset = ruleset = landlock.Ruleset(None if self.policy.network else self._ports)
            ruleset.allow_lasting(machine().trees + _KERNEL, landlock.READ)
            ruleset.allow_lasting((SETTINGS,), landlock.LIST)  # Under root, it is granted entry by entry.
            ruleset.allow_lasting(_DEVICES, landlock.WRITE)
            ruleset.allow(granted(self._readable, self.policy.root), landlock.READ)
            ruleset.allow(self.policy.writable, landlock.WRITE)
        return self._ruleset

    def _drop_ruleset(self) -> None:
        if self._ruleset:
            self._ruleset.close()
            self._ruleset = None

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


@cache
def _no_input() -> int:
    return os.open(os.devnull, os.O_RDONLY)
