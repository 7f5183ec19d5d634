"""A job is one whole process, with the proof that it did its work. It can be timed, or weighed."""

import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

INTERVAL = 0.05
SAMPLES_TO_COUNT = 3
WEIGHED = (
    f"Memory comes from runs of its own, sampled every {INTERVAL * 1000:.0f} ms. It is the greatest sum of "
    "peak resident size (VmHWM) over a contender's live processes that run its interpreter. Shared pages "
    "count once in each process. The model server, the shell commands and any child that is gone within "
    f"{SAMPLES_TO_COUNT} samples, such as a fork on its way to exec, are left out."
)


class Unproven(Exception):
    """A run did not do its work, so its time means nothing."""


def require(held: object, claim: str) -> None:
    if not held:
        raise Unproven(f"It is not true that {claim}.")


@dataclass(frozen=True)
class Ran:
    folder: Path
    stdout: str


@dataclass(frozen=True)
class Job:
    """Each run has a new folder, where it also runs unless there is a `cwd`. `prepare` is not timed."""

    label: str
    argv: Sequence[object]
    proof: Callable[[Ran], bool]
    cwd: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    prepare: Callable[[Path], object] = lambda folder: None

    def seconds(self, folder: Path, env: Mapping[str, str]) -> float:
        self.prepare(folder)
        start = time.perf_counter()
        with self._running(folder, env) as process:
            process.wait()
            return time.perf_counter() - start

    def mebibytes(self, folder: Path, env: Mapping[str, str]) -> float:
        self.prepare(folder)
        peak, ages = 0, Counter[int]()
        with self._running(folder, env) as process:
            while process.poll() is None:
                sizes = dict(_own_processes(process.pid))
                ages.update(sizes.keys())
                lasting = (pid for pid in sizes if pid == process.pid or ages[pid] >= SAMPLES_TO_COUNT)
                peak = max(peak, sum(sizes[pid] for pid in lasting))
                time.sleep(INTERVAL)
        return peak / 1024

    @contextmanager
    def _running(self, folder: Path, env: Mapping[str, str]) -> Iterator[subprocess.Popen[bytes]]:
        stdout, stderr = folder.with_suffix(".out"), folder.with_suffix(".err")
        with (
            stdout.open("wb") as out,
            stderr.open("wb") as err,
            subprocess.Popen(
                list(map(str, self.argv)),
                cwd=self.cwd or folder,
                env={**env, **self.env},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            ) as process,
        ):
            yield process
        ran = Ran(folder, stdout.read_text())
        if process.returncode or not self.proof(ran):
            said = f"{ran.stdout[-2000:]}\n{stderr.read_text()[-2000:]}"
            raise Unproven(f"`{self.label}` did not do its work. It exited {process.returncode}:\n{said}")


def printing(text: str, times: int = 1) -> Callable[[Ran], bool]:
    return lambda ran: ran.stdout.count(text) >= times


def _own_processes(pid: int) -> Iterator[tuple[int, int]]:
    """Each one's id, and its peak resident KiB. Any of them may end while it is being read."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error, OSError, IndexError):
                if process.exe() == root.exe():
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    yield process.pid, int(status.split("VmHWM:")[1].split()[0])
