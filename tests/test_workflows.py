"""Our workflows, those that `init` writes, and the action."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from support.command import CHECKOUT, run
from support.projects import GREETING, initialised
from turnproof.cli.scaffold import STARTER

pytestmark = pytest.mark.slow

ACTION = CHECKOUT / "action.yml"
WORKFLOWS = [*sorted(CHECKOUT.glob(".github/workflows/*")), *sorted(STARTER.glob("dot-github/workflows/*"))]
NIGHTLIES = [path for path in WORKFLOWS if "nightly" in path.name]
# actionlint reads an action only through a workflow that uses it.
CALLER = """
on: push
permissions: {}
jobs:
  call:
    runs-on: ubuntu-24.04
    steps:
      - uses: ./
        with: {model: scripted, suites: backlog, agent: pi, base-url: "", repeat: 2, artifact-name: a}
"""


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def read(path):
    return YAML(typ="safe").load(path)


def steps(path):
    document = read(path)
    return [
        step for job in document.get("jobs", {"": document.get("runs")}).values() for step in job["steps"]
    ]


@each([*WORKFLOWS, ACTION])
def test_uploads_take_hidden_files_and_never_nothing(path):
    uploads = [step for step in steps(path) if "upload-artifact" in step.get("uses", "")]
    assert uploads
    for step in uploads:
        given = step["with"]
        assert (step["if"], given["include-hidden-files"], given["if-no-files-found"]) == (
            "always()",
            True,
            "error",
        )
        assert given.get("overwrite") or "github.run_attempt" in given["name"]
        assert "model" not in given["name"]


@each([*WORKFLOWS, ACTION])
def test_no_expression_reaches_a_shell_as_text(path):
    assert not [step for step in steps(path) if "${{" in step.get("run", "")]


@each(WORKFLOWS)
def test_the_verdict_always_runs_and_demands_that_every_job_succeeded(path):
    jobs = read(path)["jobs"]
    verdict = jobs.pop("verdict")
    assert (verdict["if"], verdict["needs"]) == ("always()", list(jobs))
    last = verdict["steps"][-1]
    demands = " && ".join(f"needs.{job}.result == 'success'" for job in jobs)
    assert last["env"]["GREEN"] == f"${{{{ {demands} }}}}"
    codes = [
        run("bash", "-c", last["run"], cwd=CHECKOUT, env={"GREEN": g}).code for g in ("true", "false", "")
    ]
    assert codes == [0, 1, 1]


@each(NIGHTLIES)
def test_a_nightly_job_gets_only_its_own_key_and_a_name_of_its_own(path):
    job = read(path)["jobs"]["run"]
    assert job["strategy"]["fail-fast"] is False
    assert "matrix.entry" in job["steps"][-1]["with"]["name"]
    uses = re.findall(r"(?:matrix\.key == '(\w+)' && )?secrets\.(\w+)", path.read_text())
    assert uses
    assert all(wanted == given for wanted, given in uses)


def act(project, **inputs):
    """The action's own script, with this installation in the place of the one that it makes."""
    action = read(ACTION)
    (step,) = (step for step in action["runs"]["steps"] if step.get("name") == "Run")
    given = {name: spec.get("default", "") for name, spec in action["inputs"].items()} | inputs
    env = {name: given[re.findall(r"inputs\.([\w-]+)", text)[0]] for name, text in step["env"].items()}
    (project / "turnproof").symlink_to(sys.prefix)
    return run(
        "bash", "-eo", "pipefail", "-c", step["run"], cwd=project, env=env | {"RUNNER_TEMP": str(project)}
    )


def test_the_action_takes_one_suite_to_a_line(tmp_path):
    odd = "$(touch pwned) *.yaml"
    shutil.copy(initialised(tmp_path) / GREETING, tmp_path / odd)
    ran = act(tmp_path, model="scripted", suites=f"\n  {odd}\n\nbacklog/empty\n", repeat="2")
    assert ran.code == 0, ran.output
    (report,) = tmp_path.glob(".artifacts/action/*/report.json")
    assert len(json.loads(report.read_text())["attempts"]) == 4
    assert not (tmp_path / "pwned").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((name, "\"; touch pwned; '`touch pwned`\n::error::x") for name in ("model", "agent", "repeat")),
        ("suites", "x ##[error]y; touch pwned"),
        ("suites", "--no-sandbox"),
        ("model", ""),
    ],
)
def test_a_hostile_input_to_the_action_is_only_bad_usage(tmp_path, name, text):
    ran = act(initialised(tmp_path), **{"model": "scripted", name: text})
    assert ran.code == 2, ran.output
    assert not (tmp_path / "pwned").exists()
    assert not re.search(r"(?m)^\s*::|##\[", ran.output)


@pytest.fixture
def everything(tmp_path):
    shutil.copytree(CHECKOUT / ".github", initialised(tmp_path) / ".github", dirs_exist_ok=True)
    shutil.copy(ACTION, tmp_path)
    return tmp_path


@pytest.mark.actionlint
def test_actionlint_finds_nothing(everything):
    (everything / ".github/workflows/caller.yml").write_text(CALLER)
    ran = run("actionlint", "-verbose", cwd=everything)
    assert ran.code == 0, ran.output
    assert "Found 0 errors in 5 files" in ran.stderr


def test_zizmor_finds_nothing(everything):
    zizmor = Path(sys.executable).with_name("zizmor")
    ran = run(zizmor, "--offline", "--strict-collection", ".github", "action.yml", cwd=everything)
    assert ran.code == 0, ran.output
    assert ran.stderr.count("completed") == 5
