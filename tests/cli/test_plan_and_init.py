import subprocess

import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

from support.cells import cell, report_of
from support.live import ANSWERS, Project
from turnproof.cli import main

MATRIX = '[[matrix]]\nmodels = ["anthropic/claude-haiku-4-5"]\nrepeat = 5\nmax_repeat = 40\n'


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_plan_needs_nothing_built_and_a_run_does(tmp_path):
    settings = 'agent = "mine"\nagents.mine = { driver = "pi", extensions = ["dist/index.js"] }\n'
    arms = 'arms.old.files = { "A.md" = { git = "main" } }\n'
    Project(
        tmp_path,
        f'{settings}{arms}{MATRIX}arms = ["old"]',
        work=ANSWERS | {"prompt": {"command": "cat dist/p"}},
    )
    planned, ran = (CliRunner().invoke(main, words) for words in (["plan"], ["run", "--matrix"]))
    assert (planned.exit_code, planned.stdout.count("Needed before a run"), ran.exit_code) == (0, 3, 2)
    assert '"agent": "mine"' in planned.stdout


def test_a_plan_says_what_it_can_detect_and_what_it_costs(tmp_path):
    Project(tmp_path, MATRIX, **{f"s{n}": ANSWERS for n in range(24)})
    names = {"model": "anthropic/claude-haiku-4-5", "cost": 0.01}
    report = report_of(*(cell(76, 4, scenario=f"scenarios/s{n}", **names) for n in range(24)))
    (tmp_path / "report.json").write_text(report.model_dump_json())
    printed = CliRunner().invoke(main, ["plan", "--baseline", "."]).stdout
    assert "A typical cell: a fall from 95% to about 56% is found" in printed
    assert "A quiet night: about 158 attempts, $1.58" in printed
    assert "At most: 960 attempts, $9.60" in printed


@pytest.mark.parametrize(
    ("commands", "branch"),
    [
        ("true", "main"),
        ("git init -b trunk", "trunk"),
        ("git init -b 1.0", "1.0"),
        ("git init -b master && git commit --allow-empty -m a && git switch -c feature", "master"),
        (
            "git init -b dev ../up && git -C ../up commit --allow-empty -m a "
            "&& git clone ../up . && git switch -c main",
            "dev",
        ),
    ],
)
def test_inits_workflow_follows_the_default_branch(tmp_path, monkeypatch, commands, branch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    (tmp_path / "config").write_text("[user]\nname = a\nemail = a@example.test\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    subprocess.run(commands, shell=True, check=True, capture_output=True)
    CliRunner().invoke(main, ["init"])
    workflow = YAML(typ="safe").load(project / ".github/workflows/turnproof-pr.yml")
    assert workflow["on"]["push"]["branches"] == [branch]
