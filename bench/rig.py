"""What every measure shares: the sizes, a scratch folder, one environment, and interleaved runs."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import mkdtemp

from figures import Figure, Unit
from jobs import Job

BENCH = Path(__file__).resolve().parent
CHECKOUT = BENCH.parent
TURNPROOF = Path(sysconfig.get_path("scripts"), "turnproof")


@dataclass(frozen=True)
class ModelServer:
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"

    def finished(self) -> int:
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request("GET", "/finished")
        count = int(connection.getresponse().read())
        connection.close()
        return count


@contextmanager
def model_server(latency: float = 0) -> Iterator[ModelServer]:
    argv = [sys.executable, str(BENCH / "model_server.py"), str(latency)]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield ModelServer(int(process.stdout.readline()))


@dataclass(frozen=True)
class Rig:
    """`peers` and `agents` are where those are installed, when they are to be measured."""

    scratch: Path
    runs: int
    scale: float
    peers: Path | None
    agents: Path | None

    @property
    def env(self) -> dict[str, str]:
        """Nothing of the caller's but PATH: no setting, no key, and no ban on writing bytecode."""
        (home := self.scratch / "home").mkdir(exist_ok=True)
        return {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(home),
            "XDG_STATE_HOME": str(self.scratch / "state"),
        }

    def size(self, full: int, least: int = 2) -> int:
        return max(least, round(full * self.scale))

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def once(self, job: Job) -> Path:
        """Run a job untimed, and return its folder."""
        job.seconds(folder := self.folder(), self.env)
        return folder

    def sample(self, unit: Unit, probes: Mapping[str, Callable[[], float]]) -> list[Figure]:
        """The probes take turns, so that a busy spell falls on all of them alike."""
        figures = [Figure(label, unit, []) for label in probes]
        for _ in range(self.runs):
            for figure in figures:
                figure.samples.append(probes[figure.label]())
        return figures

    def time(self, jobs: Sequence[Job], *, warm: Sequence[Job]) -> list[Figure]:
        """The `warm` jobs go first, untimed. They compile the bytecode and fill the caches of the others."""
        return self._race("s", Job.seconds, jobs, warm)

    def weigh(self, jobs: Sequence[Job], *, warm: Sequence[Job]) -> list[Figure]:
        return self._race("MiB", Job.mebibytes, jobs, warm)

    def _race(
        self,
        unit: Unit,
        take: Callable[[Job, Path, Mapping[str, str]], float],
        jobs: Sequence[Job],
        warm: Sequence[Job],
    ) -> list[Figure]:
        def probe(job: Job) -> float:
            return take(job, self.folder(), self.env)

        for job in warm:
            self.once(job)
        return self.sample(unit, {job.label: partial(probe, job) for job in jobs})
