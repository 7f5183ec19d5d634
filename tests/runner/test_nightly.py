"""The nightly workflow's own commands, played on one machine."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.command import CHECKOUT
from support.live import ANSWERS, Project, assert_complete, by_model
from support.provider import FakeProvider, in_turn

pytestmark = pytest.mark.slow

SETTINGS = """
jobs = 1
vendors.local = {{ base_url = "{url}", key_variable = "LOCAL_KEY" }}
matrix = [{{ models = ["local/good", "local/flaky", "local/failing"], repeat = 3 }}]
"""


def nox(project, *arguments, **env):
    command = [sys.executable, "-m", "nox", "-s", *map(str, arguments)]
    env = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")} | env
    return subprocess.run(command, cwd=project.path, env=env, capture_output=True, text=True)


def test_these_are_the_workflows_commands():
    workflow = (CHECKOUT / ".github/workflows/nightly.yml").read_text()
    assert all(f"exec nox -s {s}" in workflow for s in ("plan\n", 'nightly -- --entry "$ENTRY"', "verdict\n"))


@pytest.mark.parametrize("split", ["--entry={}", "--shard={}/3"])
def test_three_models_in_three_shards_merge_and_a_lost_shard_is_red(tmp_path, split):
    models = {"good": in_turn("Done."), "flaky": in_turn("Done.", "No.", "Done."), "failing": in_turn("No.")}
    with FakeProvider(by_model(models)) as provider:
        project = Project(tmp_path, SETTINGS.format(url=provider.url), work=ANSWERS)
        (tmp_path / "noxfile.py").write_text("from turnproof import sessions\nsessions.register()\n")
        assert nox(project, "plan", GITHUB_OUTPUT="output").returncode == 0
        entries = json.loads((tmp_path / "output").read_text().removeprefix("matrix="))["include"]
        jobs = [
            nox(project, "nightly", "--", split.format(e["entry"]), **{e["key"]: "dummy"}) for e in entries
        ]
    assert [job.returncode for job in jobs] == ([0, 1, 1] if "entry" in split else [1, 1, 1])

    assert nox(project, "verdict").returncode == 1
    merged = assert_complete(project.artifacts)
    assert project.artifacts.parent.name == "merged"
    assert [a["status"][0] for a in merged["attempts"]] == list("ppp" + "pfp" + "fff")
    assert all((project.artifacts / attempt["traceFile"]).is_file() for attempt in merged["attempts"])

    _, second, third = sorted((project.out / "shards").iterdir())
    shutil.rmtree(second)
    if "entry" in split:  # Only the good model's shard is left, so nothing but the loss can make it red.
        shutil.rmtree(third)
    verdict = nox(project, "verdict")
    missing = [a for a in assert_complete(project.artifacts)["attempts"] if a["cause"] == "missing"]
    assert (verdict.returncode, len(missing)) == (1, 6 if "entry" in split else 3)
    assert "no usable report of shard 2/3" in verdict.stdout
    assert "ERROR scenarios/work [builtin, local/flaky] #2" in verdict.stdout
