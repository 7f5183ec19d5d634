"""One JSON object a line, to and from an agent's process, with a log of both directions."""

import asyncio
import json
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from turnproof.agents.process.log import CappedLog
from turnproof.errors import Fault
from turnproof.records import MALFORMED, load_json
from turnproof.redaction.mask import Mask
from turnproof.sandbox.output import HeadAndTail
from turnproof.sandbox.protocol import Process
from turnproof.text import clean, clip

Line = dict[str, Any]

MAX_LINE = 32 << 20
CHUNK = 1 << 16
GRACE = 2.0
DRAIN = 0.25


class JsonLines:
    """`receive` is given each line as it arrives. `ended` is called once, when no more will."""

    def __init__(
        self,
        process: Process,
        name: str,
        logs: Path,
        mask: Mask,
        receive: Callable[[Line], None],
        ended: Callable[[], None],
    ) -> None:
        """The logs are `logs` with `.wire.log` and `.stderr.log` added."""
        self._process, self._name, self._receive, self._ended = process, name, receive, ended
        self._wire, self._stderr = (
            CappedLog(Path(f"{logs}.{name}.log"), mask) for name in ("wire", "stderr")
        )
        self._stderr_ends = HeadAndTail()
        self._last = b""
        self._changed = asyncio.Event()
        self._fault: Fault | None = None
        self._readers = asyncio.create_task(self._read_stdout()), asyncio.create_task(self._read_stderr())
        self._exit = asyncio.create_task(process.wait())
        self._watcher = asyncio.create_task(self._watch())

    def send(self, line: Line) -> None:
        data = json.dumps(line, separators=(",", ":")).encode() + b"\n"
        self._wire.write(b"> " + data)
        if not self._process.stdin.is_closing():
            self._process.stdin.write(data)

    async def until(
        self, met: Callable[[], object], allowed_silence: Callable[[], float | None] | None = None
    ) -> None:
        """Wait for the lines to make something true. `allowed_silence` gives a limit in seconds."""
        while not met():
            if self._fault:
                raise self._fault
            seconds = allowed_silence() if allowed_silence else None
            try:
                async with asyncio.timeout(seconds):
                    await self._changed.wait()
            except TimeoutError:
                last = clip(self._last.decode(errors="replace"), 300)
                raise self.blame(f"was silent for {seconds:g} s after {last}") from None

    @property
    def stderr(self) -> str:
        """Both ends of it."""
        return clean(self._stderr_ends.text())

    def blame(self, what: str) -> Fault:
        """A fault of the agent's, with its stderr."""
        stderr = clip(self.stderr.strip(), 2000)
        return Fault("agent", f"{self._name} {what}" + (f". Its stderr:\n{stderr}" if stderr else ""))

    async def kill(self) -> None:
        self._signal(signal.SIGKILL)
        await asyncio.wait([self._watcher])

    async def close(self, stop: signal.Signals | None = None) -> bool:
        """End the input, send `stop`, and kill a process that lingers. True when it had to be killed."""
        try:
            self._process.stdin.close()
            if stop:
                self._signal(stop)
            await asyncio.wait([self._exit], timeout=GRACE)
            lingered = not self._exit.done()
            await self.kill()
            return lingered
        finally:
            self._signal(signal.SIGKILL)
            for task in (*self._readers, self._watcher, self._exit):
                task.cancel()
            self._wire.close()
            self._stderr.close()

    def _signal(self, number: signal.Signals) -> None:
        if not self._exit.done():
            with suppress(ProcessLookupError):
                self._process.signal(number)

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _fail(self, fault: Fault) -> None:
        if not self._fault:
            self._fault = fault
            self._ended()
            self._announce()

    async def _watch(self) -> None:
        """Waits for both the exit and the end of the output, since a grandchild may keep the pipes open."""
        await asyncio.wait([self._exit, self._readers[0]], return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait([self._exit], timeout=GRACE)
        await asyncio.wait(self._readers, timeout=DRAIN)
        if not self._exit.done():
            self._fail(self.blame("closed its output"))
        elif (code := self._exit.result()) < 0:
            self._fail(self.blame(f"was killed by signal {-code}"))
        else:
            self._fail(self.blame(f"exited with code {code}"))

    async def _read_stdout(self) -> None:
        # Only LF ends a line: U+2028 and U+0085 arrive unescaped inside strings.
        pending = bytearray()
        while chunk := await self._process.stdout.read(CHUNK):
            if self._fault:
                continue
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                self._take(bytes(pending + end))
                pending.clear()
            pending += rest
            if len(pending) > MAX_LINE:
                self._fail(self.blame(f"wrote a line of more than {MAX_LINE >> 20} MiB"))
            self._announce()

    def _take(self, data: bytes) -> None:
        self._wire.write(b"< " + data + b"\n")
        if self._fault or not data.strip():
            return
        self._last = data
        try:
            self._receive({**load_json(data)})
        except Fault as fault:
            self._fail(fault)
        except MALFORMED:
            self._fail(self.blame(f"broke its protocol with {clip(data.decode(errors='replace'), 300)}"))

    async def _read_stderr(self) -> None:
        while chunk := await self._process.stderr.read(CHUNK):
            self._stderr.write(chunk)
            self._stderr_ends.add(chunk)
