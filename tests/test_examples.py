"""The examples work as the docs say."""

import shutil

import pytest

from support.command import CHECKOUT, turnproof
from support.live import naming
from support.projects import edit, junit_failures, with_entry_points
from support.provider import FakeProvider
from turnproof import api

pytestmark = pytest.mark.slow


def copied(name, tmp_path):
    return shutil.copytree(CHECKOUT / "examples" / name, tmp_path / name)


def test_a_python_check_passes_and_fails_through_the_api(tmp_path, monkeypatch):
    monkeypatch.chdir(project := copied("python-check", tmp_path))
    options = api.Options(models=["scripted"], repeat=2)
    assert [planned.repeat for planned in api.plan(options).attempts] == [1, 2]
    assert api.run(options).exit_code == 0

    edit(project / "scenarios/port.yaml", "read: {path: server.ini}", "read: {path: other.ini}")
    failed = api.run(options)
    assert failed.exit_code == 1
    assert [list(verdict.failed_checks) for verdict in failed.report.attempts] == [["reads-first"]] * 2
    assert "a read of server.ini in an earlier step" in junit_failures(failed.artifacts)[0]


def test_the_api_never_rehearses_in_silence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(api.UsageError, match="No model is named"):
        api.run(api.Options(targets=["backlog"]))


def test_a_driver_from_an_entry_point_passes_its_gate(tmp_path):
    package = copied("driver", tmp_path)
    gated = turnproof("gate", cwd=package, env=with_entry_points(package))
    assert gated.code == 0, gated.output


@pytest.mark.agents
def test_the_pi_extension_passes_on_real_pi_and_its_gate_catches_every_mutant(tmp_path):
    project = copied("pi-tasks", tmp_path)
    ran = turnproof("run", "--model", "scripted", "--json", cwd=project)
    assert (ran.code, ran.attempt["agent"]) == (0, "pi-tasks"), ran.output
    gated = turnproof("gate", "--jobs", "4", cwd=project)
    assert gated.code == 0, gated.output


SEND = 'pi.sendMessage(wake, { deliverAs: "followUp", triggerTurn: true });'


@pytest.mark.agents
@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("{ status, claimId: undefined }", "{ claimId: undefined }", "task-completed failed too"),
        (
            '"Call TaskList first, with no text before it.",',
            "",
            '"Call TaskList first, with no text before it." once',
        ),
        (SEND, "", "no wake run came"),
        (SEND, SEND * 2, "2 (wake, wake)"),
        (SEND, SEND.replace("followUp", "steer") * 2, "2 times"),
        ('"agent_end", wakeIfNeeded', '"agent_end", () => missing()', "missing is not defined"),
    ],
)
def test_a_fault_in_the_pi_extension_is_red_and_named(tmp_path, old, new, told):
    project = copied("pi-tasks", tmp_path)
    edit(project / "index.mjs", old, new)
    ran = turnproof("run", "--model", "scripted", cwd=project)
    assert (ran.code > 0, told in ran.output) == (True, True), ran.output


@pytest.mark.agents
def test_a_model_that_puts_the_work_off_fails_on_its_first_wake(tmp_path):
    project = copied("pi-tasks", tmp_path)
    with FakeProvider(lambda _: "I will start on the next wake.") as provider:
        ran = turnproof("run", "--json", *naming(provider), cwd=project)
    findings = {finding["check"]: finding for finding in ran.attempt["findings"]}
    assert findings["task-list-first"]["step"] == 1
    assert findings["one-run"]["seen"] == "the number of runs was 3 (wake, wake, wake)"
    shown = turnproof("show", cwd=project).output
    assert shown.count("Prompted: You are a backlog worker.") == 3


@pytest.mark.agents
def test_the_claude_code_plugin_passes_its_gate(tmp_path):
    gated = turnproof("gate", "--jobs", "4", cwd=copied("claude-plugin", tmp_path))
    assert gated.code == 0, gated.output


@pytest.mark.packaging
def test_the_bug_fix_in_a_real_project_is_short_and_passes_its_gate(tmp_path):
    scenario = copied("real-project", tmp_path) / "empty-range.yaml"
    assert len(scenario.read_text().splitlines()) < 30
    gated = turnproof("gate", scenario, "--verbose", cwd=tmp_path)
    assert gated.code == 0, gated.output
    assert "fixed with conftest.py" in gated.output


@pytest.mark.parametrize(
    ("name", "agent"),
    [("everyday", "builtin"), pytest.param("agents-md", "pi", marks=pytest.mark.agents)],
)
def test_a_short_example_passes_its_gate(tmp_path, name, agent):
    project = copied(name, tmp_path)
    assert all(len(file.read_text().splitlines()) < 40 for file in project.glob("scenarios/*"))
    gated = turnproof("gate", "--agent", agent, cwd=project)
    assert gated.code == 0, gated.output
