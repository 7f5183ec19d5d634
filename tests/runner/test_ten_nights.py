"""Ten nights of the workflow that `init` writes. Each job starts from a fresh checkout, as on GitHub."""

import json
import os
import shutil
import sys
from fnmatch import fnmatch
from itertools import cycle
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from support.command import run
from support.live import ANSWERS, Project, assert_complete, seen
from support.projects import GREETING, initialised
from support.provider import FakeProvider, Status

pytestmark = pytest.mark.packaging

SCENARIOS = [f"job{n}" for n in range(6)]
SETTINGS = """
vendors.anthropic = {{ base_url = "{url}", key_variable = "ANTHROPIC_API_KEY" }}
matrix = [{{ models = ["anthropic/steady", "anthropic/moody"], repeat = 10, max_repeat = 30 }}]
"""
GH = """#!/bin/sh
case "$2" in
  list) ls -r "$RUNS" ;;
  download) for last; do :; done; cp -r "$RUNS/$3/nightly-report" "$last" ;;
esac
"""


class Workflow:
    """Plays each job's nox and artifact steps. `runs` has the artifacts of every completed run."""

    def __init__(self, folder, project):
        self.folder, self.project, self.runs = folder, project, folder / "runs"
        self.runs.mkdir()
        (folder / "gh").write_text(GH)
        (folder / "gh").chmod(0o755)
        self.jobs = YAML(typ="safe").load(project / ".github/workflows/turnproof-nightly.yml")["jobs"]

    def night(self, accept=False):
        """Whether every job was green, and the merged report."""
        artifacts = self.folder / "artifacts"
        given = {
            "inputs.accept": "true" if accept else "",
            "github.token": "dummy",
            "github.run_attempt": "1",
        }
        given["github.event.repository.default_branch"] = "main"
        codes = [self.job("plan", given, artifacts)]
        for entry in json.loads(
            (self.folder / "output").read_text().splitlines()[-1].removeprefix("matrix=")
        )["include"]:
            codes.append(self.job("run", given | {"matrix.entry": str(entry["entry"])}, artifacts))
        codes.append(self.job("verdict", given, artifacts))
        done = artifacts.rename(self.runs / f"{len(os.listdir(self.runs)):02}")
        [merged] = (done / "nightly-report").iterdir()
        report = assert_complete(merged)
        assert any(codes) == bool(codes[-1]) == bool(report["exitCode"])
        return report

    def job(self, name, given, artifacts):
        def filled(text):
            for expression, value in given.items():
                text = text.replace(f"${{{{ {expression} }}}}", value)
            return "dummy-key" if "secrets." in text else text

        checkout, code = self.folder / "checkout", None
        shutil.rmtree(checkout, ignore_errors=True)
        shutil.copytree(self.project, checkout)
        for step in self.jobs[name]["steps"]:
            uses, inputs = step.get("uses", ""), step.get("with", {})
            if "nox" in step.get("run", ""):
                env = {key: filled(value) for key, value in step.get("env", {}).items()} | {
                    "PATH": f"{self.folder}:{Path(sys.executable).parent}:{os.environ['PATH']}",
                    "RUNS": str(self.runs),
                    "GITHUB_OUTPUT": str(self.folder / "output"),
                    "GITHUB_WORKFLOW_REF": "o/r/.github/workflows/turnproof-nightly.yml@refs/heads/main",
                    "GITHUB_REF_NAME": "main",
                }
                code = run("bash", "-e", "-c", step["run"], cwd=checkout, env=env).code
            elif "upload-artifact" in uses:
                assert any((checkout / inputs["path"]).iterdir())
                shutil.copytree(checkout / inputs["path"], artifacts / filled(inputs["name"]))
            elif "download-artifact" in uses:
                for artifact in artifacts.iterdir():
                    if fnmatch(artifact.name, inputs.get("pattern") or inputs["name"]):
                        shutil.copytree(artifact, checkout / inputs["path"], dirs_exist_ok=True)
        return code


def test_ten_nights(tmp_path):
    answers = {}

    def night(steady=None, accept=False, **moody):
        """Each scenario fails so many times in ten, or else gets this reply."""
        for model, failures in (("steady", steady or {}), ("moody", moody)):
            for scenario in SCENARIOS:
                n = failures.get(scenario, 0)
                answers[model, scenario] = cycle(
                    ["No."] * n + ["Done."] * (10 - n) if isinstance(n, int) else [n]
                )
        report = workflow.night(accept)
        found = [(r["model"], r["kind"], r["nights"] > 1) for r in report["regressions"]]
        return report, (report["exitCode"], sorted(set(found)))

    def everywhere(value):
        return dict.fromkeys(SCENARIOS, value)

    with FakeProvider(lambda body: next(answers[body["model"], seen(r"job\d", body)])) as provider:
        (project := tmp_path / "project").mkdir()
        (initialised(project) / GREETING).unlink()
        Project(project, SETTINGS.format(url=provider.url), **{n: ANSWERS | {"prompt": n} for n in SCENARIOS})
        workflow, moody = Workflow(tmp_path, project), "anthropic/moody"

        assert night()[1] == (0, [])
        assert night(steady={"job0": 1})[1] == (0, [])
        assert night(**everywhere(10))[1] == (1, [(moody, "cell", False)])
        outage, result = night(steady=everywhere(Status(401)), **everywhere(Status(401)))
        assert (result, {cell["passRate"] for cell in outage["cells"]}) == ((3, []), {None})
        quiet, result = night()
        assert (result, quiet["counts"]["total"]) == ((0, []), 120)
        baselines = [cell["baseline"] for cell in quiet["cells"] if cell["model"] == moody]
        assert {(baseline["passed"], baseline["failed"]) for baseline in baselines} == {(20, 0)}
        drop, result = night(job3=4)
        assert result == (1, [(moody, "cell", False)])
        assert [cell["scenario"] for cell in drop["cells"] if cell["attempts"] > 10] == ["scenarios/job3"]
        assert night(job0=1, job1=1)[1] == (0, [])
        assert night(job0=1, job1=1, job2=1)[1] == (0, [])
        assert night(job0=1, job1=1, job2=1, job3=1, job4=1)[1] == (1, [(moody, "model", True)])
        assert night(job0=1, job1=1, job2=1, job3=1, job4=1, accept=True)[1] == (0, [])
