"""What a large fixture costs each attempt, beside a plain copy of it."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import entrants
from figures import Figure, ratio
from jobs import Job, Ran
from rig import TURNPROOF, Rig

SIZES = (3000, 30_000, 300_000)
ATTEMPTS, IN_A_FOLDER = 10, 30
SCENARIO = """
fixture: fixture
prompt: Change one file.
checks:
  changed: {file: 0/0/0.py, contains: changed}
  others-untouched: {unchanged: [0/0/1.py]}
  tested: {command: grep -q changed 0/0/0.py, take: ["0"]}
script: [bash: {command: echo changed >> 0/0/0.py}]
"""


def workspaces(rig: Rig) -> Iterator[Figure]:
    """An attempt on a fixture of 3,000, 30,000 and 300,000 files, beside `cp -a`."""
    for size in SIZES:
        yield from _on_fixture(rig, rig.size(size))


def _on_fixture(rig: Rig, files: int) -> Iterator[Figure]:
    project, seconds = _project(rig, files), []

    def passed(ran: Ran) -> bool:
        """An attempt's cost is the time from one attempt's end to the next's, clean-up included."""
        lines = map(json.loads, ran.stdout.splitlines())
        ends = [datetime.fromisoformat(line["time"]) for line in lines if line["event"] == "finished"]
        seconds.append((ends[-1] - ends[0]).total_seconds() / (len(ends) - 1))
        return entrants.all_passed(entrants.report_of(ran.folder).read_text(), ATTEMPTS)

    argv = [TURNPROOF, "run", project / "edit.yaml", "--model", "scripted", "--log-format", "json"]
    run = Job(
        f"{ATTEMPTS} attempts and their base, {files:,} files",
        [*argv, "--repeat", ATTEMPTS, "--jobs", 1],
        passed,
    )
    copy = Job(
        "cp -a", ["cp", "-a", project / "fixture", "."], lambda ran: (ran.folder / "fixture/0").exists()
    )
    whole, copied = rig.time([run, copy], warm=[])
    attempt = Figure(f"one attempt, {files:,} files", "s", seconds)
    yield from (whole, copied, attempt, ratio(attempt, copied))


def _project(rig: Rig, files: int) -> Path:
    project = rig.folder()
    (project / "edit.yaml").write_text(SCENARIO)
    for number in range(files):
        folder, name = divmod(number, IN_A_FOLDER)
        path = project / "fixture/{}/{}/{}.py".format(*divmod(folder, IN_A_FOLDER), name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"NUMBER = {number}\n" * 100)
    return project
