"""The other commands as whole processes, each on a small input and a large one."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import entrants
import inputs
from figures import Figure
from jobs import Job, Ran, printing
from rig import CHECKOUT, TURNPROOF, Rig

NOX = (sys.executable, "-m", "nox", "--session", "rehearse")


def gate(rig: Rig) -> Iterator[Figure]:
    """`turnproof gate backlog`, whole at any scale."""
    job = _command("gate backlog", _cases_held)
    yield rig.time([job], warm=[job])[0]


def rehearse(rig: Rig) -> Iterator[Figure]:
    """`nox -s rehearse` in this checkout, on a second run."""
    argv = [*NOX, "--", "--out", rig.folder()]
    job = Job("nox -s rehearse", argv, printing("PASS  backlog/receipt"), cwd=CHECKOUT)
    yield rig.time([job], warm=[job])[0]


def install_rehearse() -> None:
    """The first run makes the session's environment, so it needs the caller's package index."""
    subprocess.run([*NOX, "--", "--help"], cwd=CHECKOUT, check=True, stdout=subprocess.DEVNULL)


def merge(rig: Rig) -> Iterator[Figure]:
    """Time and memory of merging 10 shards: of 100 attempts, and of 10,000."""
    kept = inputs.evidence(rig)

    def job(count: int) -> Job:
        argv = [TURNPROOF, "merge", inputs.shards(rig, kept, count)]
        return Job(
            f"merge, {count:,} attempts",
            argv,
            lambda ran: entrants.all_passed(entrants.report_of(ran.folder).read_text(), count),
        )

    jobs = [job(inputs.SHARDS * rig.size(10, 1)), job(inputs.SHARDS * rig.size(1000))]
    yield from rig.time(jobs, warm=jobs[:1])
    yield from rig.weigh(jobs, warm=[])


def project(rig: Rig) -> Iterator[Figure]:
    """list, plan and doctor on 1 and 500 scenarios; init among 0 and 5,000 files; schema."""

    def jobs(scenarios: int, files: int, schema: str) -> list[Job]:
        def fill(folder: Path) -> None:
            for number in range(files):
                (folder / f"module_{number}.py").touch()

        folder = inputs.project(rig, scenarios)
        reading = (
            _command("list", printing("greeting", scenarios)),
            _command("plan --model scripted --repeat 20", printing(f"{20 * scenarios} attempts")),
            _command("doctor --model scripted", printing("well formed", scenarios)),
        )
        return [
            *(replace(job, label=f"{job.label}, {scenarios:,} scenarios", cwd=folder) for job in reading),
            replace(inputs.INIT, label=f"init, {files:,} files", prepare=fill),
            _command(f"schema {schema}", lambda ran: "properties" in json.loads(ran.stdout)),
        ]

    return _small_and_large(rig, jobs(1, 0, "settings"), jobs(rig.size(500), rig.size(5000), "scenario"))


def evidence(rig: Rig) -> Iterator[Figure]:
    """check, show and record on a short trace and a long one; report and compare on 1 and 5,000 attempts."""
    kept = inputs.evidence(rig)

    def jobs(events: int, recorded: int, attempts: int) -> list[Job]:
        long, short = (inputs.long_evidence(rig, kept, length) for length in (events, recorded))
        out = inputs.shards(rig, kept, attempts, of=1)
        on_events, on_attempts = f"{events:,} events", f"{attempts:,} attempts"
        return [
            _command("check backlog/receipt", printing("PASS"), on_events, long),
            _command("show", printing("\n", events // 5), on_events, long),
            _command("record --print backlog/receipt", printing("TaskUpdate"), f"{recorded} events", short),
            _command("report", printing(f"{attempts} passed of {attempts}"), on_attempts, out),
            _command("compare", printing("regress"), on_attempts, out, out),
        ]

    # A script may have only as many steps as its scenario allows, so `record` gets no more than 50.
    large = jobs(rig.size(50_000, 100), rig.size(250, 100), rig.size(5000))
    return _small_and_large(rig, jobs(50, 50, 1), large)


def _command(words: str, proof: Callable[[Ran], bool], size: str = "", *paths: Path) -> Job:
    return Job(f"{words}, {size}" if size else words, [TURNPROOF, *words.split(), *paths], proof)


def _small_and_large(rig: Rig, small: list[Job], large: list[Job]) -> Iterator[Figure]:
    yield from rig.time([job for pair in zip(small, large, strict=True) for job in pair], warm=small)


def _cases_held(ran: Ran) -> bool:
    (junit,) = ran.folder.glob(".artifacts/**/junit.xml")
    tags = {element.tag for element in ElementTree.parse(junit).iter()}
    return "testcase" in tags and tags.isdisjoint({"failure", "error"})
