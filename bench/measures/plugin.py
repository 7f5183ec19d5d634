"""The pytest plugin: what it costs a project that uses it, and one that merely has it installed."""

import sys
from collections.abc import Iterator
from pathlib import Path

import inputs
from figures import Figure, ratio
from jobs import Job, printing
from rig import Rig


def plugin(rig: Rig) -> Iterator[Figure]:
    """pytest on 1 and 100 scenarios; and on 1 and 500 files of other tests, with and without the plugin."""
    jobs = [_pytest(f"{n} scenarios", inputs.project(rig, n), n) for n in (1, rig.size(100))]
    yield from rig.time(jobs, warm=jobs[:1])
    for count in (1, rig.size(500)):
        folder = _other_project(rig, count)
        jobs = [
            _pytest(f"{count} other tests", folder, count),
            _pytest("the same without the plugin", folder, count, "-p", "no:turnproof"),
        ]
        loaded, without = rig.time(jobs, warm=jobs)
        yield from (loaded, without, ratio(loaded, without))


def _pytest(label: str, folder: Path, tests: int, *more: str) -> Job:
    argv = [sys.executable, "-m", "pytest", "--quiet", *more]
    return Job(label, argv, printing(f"\n{tests} passed in "), cwd=folder)


def _other_project(rig: Rig, tests: int) -> Path:
    """It has YAML files, since those are what the plugin stops to look at."""
    folder = rig.folder()
    (folder / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    for number in range(tests):
        (part := folder / f"part_{number % 50}").mkdir(exist_ok=True)
        (part / f"test_{number}.py").write_text("def test_sum():\n    assert sum([1, 2]) == 3\n")
        (part / f"data_{number}.yaml").write_text(f"number: {number}\n")
    return folder
