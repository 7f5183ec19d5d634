"""The sessions that one call adds to a user's noxfile."""

import json
import os
import shutil

import pytest

from support.projects import GREETING, edit, initialised, junit_failures, module
from support.provider import FakeProvider
from turnproof import api

pytestmark = pytest.mark.slow

# Run 8 was cancelled and has no report; run 7 has one.
GH = """#!/bin/sh
echo "$*" >> gh.log
case "$2 $3" in
  list*) echo 8; echo 7; echo 6 ;;
  "download 7") for last; do :; done; mkdir -p "$last" && cp -r earlier "$last/nightly-report" ;;
  *) exit 1 ;;
esac
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKFLOW_REF", raising=False)
    return initialised(tmp_path)


def test_one_broken_contract_is_red_through_nox(project):
    edit(project / GREETING, " Leave request.txt as it is.\n", "\n")
    ran = module("nox", "-s", "contracts", cwd=project)
    assert ran.code == 1
    (failure,) = junit_failures(project / ".artifacts/contracts")
    assert "instructions-sent" in failure


def test_each_model_has_a_live_session_of_its_own(project):
    edit(project / "noxfile.py", '"anthropic/claude-haiku-4-5"', '"p/m:x", "p:m/x"')
    edit(project / "turnproof.toml", "[[matrix]]", "[vendors.p]\n[[matrix]]")
    listed = module("nox", "-s", "live", "-l", "--json", cwd=project).json
    assert [session["session"] for session in listed] == ["live(p/m:x)", "live(p:m/x)"]

    with FakeProvider(lambda body: "No.") as provider:
        ran = module("nox", "-s", "live(p/m:x)", "--", "--base-url", provider.url, cwd=project)
    assert ran.code == 1
    assert [request.body["model"] for request in provider.requests] == ["m:x"]
    assert len(junit_failures(project / ".artifacts/live")) == 1


def test_a_nightly_with_no_shard_is_red(project):
    ran = module("nox", "-s", "verdict", cwd=project)
    assert ran.code == 1
    assert "no earlier nightly" in ran.stderr


def test_the_verdict_compares_with_the_last_nightly_that_has_a_report(project):
    """Tonight meets its minimum pass rate, so only the comparison can make it red."""
    options = api.Options(models=["scripted"], repeat=12, out=project / ".artifacts/shards")
    edit(project / GREETING, "checks:", "min_pass_rate: 0.05\nchecks:")
    tonight = api.run(options).artifacts / "report.json"
    shutil.copytree(tonight.parent, project / "earlier")
    (gh := project / "gh").write_text(GH)
    gh.chmod(0o755)
    env = {
        "PATH": f"{project}:{os.environ['PATH']}",
        "GITHUB_WORKFLOW_REF": "o/r/.github/workflows/nightly.yml@refs/heads/a/b",
        "GITHUB_REF_NAME": "a/b",
    }
    report = json.loads(tonight.read_text())
    for attempt in report["attempts"][1:]:
        attempt |= {"status": "failed", "cause": "contract"}
    tonight.write_text(json.dumps(report))

    assert module("nox", "-s", "verdict", cwd=project).code == 0
    ran = module("nox", "-s", "verdict", cwd=project, env=env)
    assert ran.code == 1
    assert "regress" in ran.stdout.lower(), ran.output
    listing, *downloads = (project / "gh.log").read_text().splitlines()
    assert "--workflow nightly.yml --branch a/b" in listing
    assert [line.split()[2] for line in downloads] == ["8", "7"]
