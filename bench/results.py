"""The figures with the machine and the versions that gave them, as Markdown and as JSON."""

import json
import os
import platform
import subprocess
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path

import psutil

import peers
from figures import Figure
from jobs import WEIGHED
from measures.agents import MODELS
from rig import Rig


@dataclass(frozen=True)
class Results:
    """`load` is the machine's load average before anything was measured."""

    runs: int
    scale: float
    hardware: str
    load: float
    versions: dict[str, str]
    measures: dict[str, list[Figure]] = field(default_factory=dict)

    def json(self) -> str:
        measures = {
            name: [
                {"label": f.label, "unit": f.unit, "samples": f.samples, "median": f.median} for f in figures
            ]
            for name, figures in self.measures.items()
        }
        return json.dumps({"schemaVersion": 2} | asdict(self) | {"measures": measures}, indent=2)

    def markdown(self) -> str:
        versions = ", ".join(f"{name} {number}" for name, number in self.versions.items())
        lines = [
            f"{self.hardware}. The load average was {self.load:.1f} at the start.",
            f"{versions}.",
            f"Each median is of {self.runs} interleaved runs, and each run was shown to have done its work.",
            *([f"Sizes are scaled by {self.scale:g}."] if self.scale != 1 else []),
            "",
            "| Measure | Figure | Median | Range |",
            "|---|---|--:|--:|",
            *self._rows(),
        ]
        weighed = any(figure.unit == "MiB" for figures in self.measures.values() for figure in figures)
        return "\n".join([*lines, "", WEIGHED] if weighed else lines)

    def _rows(self) -> Iterator[str]:
        for name, figures in self.measures.items():
            for figure in figures:
                samples = figure.samples
                spread = f"{_rounded(min(samples))} to {_rounded(max(samples))}" if samples[1:] else ""
                median = f"{_rounded(figure.median)} {figure.unit}"
                yield f"| {name} | {figure.label} | {median} | {spread} |"


def blank(rig: Rig) -> Results:
    described = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in described if line.startswith("model name"))
    hardware = (
        f"{len(os.sched_getaffinity(0))} cores of {next(names, platform.machine())}, "
        f"{psutil.virtual_memory().total / 2**30:.1f} GiB, {platform.system()} {platform.release()}"
    )
    return Results(rig.runs, rig.scale, hardware, os.getloadavg()[0], _versions(rig))


def _versions(rig: Rig) -> dict[str, str]:
    versions = {"Python": platform.python_version()} | {
        name: version(name) for name in ("turnproof", "httpx")
    }
    programs: list[str] = ["node"] if rig.peers or rig.agents else []
    programs += [str(rig.agents / agent) for agent in MODELS] if rig.agents else []
    for program in programs:
        said = subprocess.check_output([program, "--version"], env=rig.env, cwd=rig.scratch, text=True)
        versions[Path(program).name] = said.split()[0]
    return versions | (peers.PYTHON_PINS | peers.NODE_PINS if rig.peers else {})


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
