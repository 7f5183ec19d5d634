import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from support.command import TURNPROOF
from support.live import ANSWERS, Project, naming
from support.provider import FakeProvider
from turnproof.cli import main

REHEARSE = "backlog --model scripted"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(Project(tmp_path, hello=ANSWERS | {"script": [{"say": "Done."}]}).path)
    return lambda *arguments: CliRunner().invoke(main, ["run", *arguments])


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("backlog", "No model is named"),
        ("backlog --model gpt", "VENDOR/NAME"),
        ("backlog --model compatible/m", "--base-url"),
        ("nothing --model scripted", "nothing"),
        (f"{REHEARSE} --scenario receip", "receip"),
        (f"{REHEARSE} --agent nobody", "There is no agent 'nobody'"),
        (f"{REHEARSE} --scenario receipt --fail-gate", "needs a scenario with a gate"),
        (f"{REHEARSE} --repeat 0", "--repeat"),
        (f"{REHEARSE} --repeat 99999", "over the limit"),
        (f"{REHEARSE} --timeout nan", "above 0"),
        (f"{REHEARSE} --shard 0/3", "from 1 to N"),
        (f"{REHEARSE} --shard 4/3", "from 1 to N"),
        (f"{REHEARSE} --shard 1/2 --entry 1", "Give one"),
        (f"{REHEARSE} --entry 2", "from 1 to 1"),
        (f"{REHEARSE} --matrix", "Drop those options"),
        (f"{REHEARSE} --contract absent.txt", "absent.txt"),
        (f"{REHEARSE} --out turnproof.toml/inside", "Cannot write to --out"),
        ("backlog --model openai/m --max-cost 1", "needs the price of openai/m"),
    ],
)
def test_bad_usage_exits_2_before_any_agent_starts(run, tmp_path, arguments, told):
    result = run(*arguments.split(), "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert told in result.stderr
    assert not (tmp_path / ".artifacts").exists()


def test_without_landlock_a_live_run_needs_no_sandbox_and_a_rehearsal_runs(run, monkeypatch):
    monkeypatch.setattr("turnproof.sandbox.landlock.abi", lambda: 0)
    with FakeProvider(lambda _: "Done.") as provider:
        refused = run(*naming(provider))
        assert (refused.exit_code, provider.requests) == (2, [])
        assert "--no-sandbox" in refused.stderr
        for arguments in ([*naming(provider), "--no-sandbox"], ["--model", "scripted"]):
            result = run(*arguments, "--json")
            assert result.exit_code == 0
            assert '"protections":[]' in result.stdout


def test_windows_is_pointed_to_wsl(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        with pytest.raises(Exception, match="inside WSL") as refusal:
            main(["run"], standalone_mode=False)
    assert refusal.value.exit_code == 2


def test_an_interrupt_before_the_first_attempt_does_not_look_like_a_failure(run, monkeypatch):
    def interrupted():
        raise KeyboardInterrupt

    monkeypatch.setattr("turnproof.cli.run.load_settings", interrupted)
    assert run("--model", "scripted").exit_code == 130


def test_a_bug_in_grading_costs_one_verdict_and_not_the_reports(run, monkeypatch):
    monkeypatch.setattr("turnproof.runner.attempt.grade", lambda *_: 1 / 0)
    result = run("--model", "scripted", "--repeat", "2")
    assert result.exit_code == 3
    assert "ZeroDivisionError" in result.stdout
    assert "0 passed, 2 errors of 2" in result.stdout


def test_a_closed_pipe_costs_neither_the_reports_nor_the_exit_code(tmp_path):
    arguments = [*TURNPROOF, "run", "backlog/empty", "--model", "scripted"]
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with subprocess.Popen(arguments, cwd=tmp_path, env=buffered, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert list(tmp_path.glob(".artifacts/*/report.json"))
