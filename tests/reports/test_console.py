import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.artifacts import invoke, plan, verdict
from turnproof.reports.console import Console
from turnproof.text import inert

HOSTILE = "a\n  ::add-mask::x\r::error::y ##[error]z\x1b[2J\x9b1A\u2028::stop-commands::t [bold]"
hostile = st.lists(st.sampled_from([*':#[ \t\n\r\x1b\x00\x85\u2028\\"a', "::", "##["])).map("".join)


def assert_inert(text):
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())
    assert not re.search(r"##\[|[\x00-\x08\x0b-\x1f\x7f-\x9f]", text)


@given(hostile)
def test_no_text_issues_a_command_or_moves_the_cursor(text):
    assert_inert(inert(text))


@given(hostile)
def test_inert_json_keeps_its_value(text):
    assert_inert(inert(json.dumps(text)))
    assert json.loads(inert(json.dumps(text))) == text


def test_a_failure_is_explained(capsys):
    failed = verdict(plan().attempts[0], "failed", calls=["TaskList", "write"], milestones=["listed"])
    Console().finished(failed)
    assert [line.strip() for line in capsys.readouterr().out.splitlines()] == [
        "FAIL  backlog/receipt [pi, compatible/m] #1  failed (contract), 0.0 s",
        "claimed: Claim first",
        "step:     2",
        "expected: TaskClaim",
        "seen:     write",
        "calls:      TaskList → write",
        "reached:    listed",
    ]


@pytest.mark.parametrize("log_format", ["text", "json"])
@pytest.mark.parametrize("outcome", ["accepted", "force-accepted", "rejected", "skipped"])
def test_the_outcome_is_shown_and_agent_text_is_inert(capsys, log_format, outcome):
    with Console(False, log_format, 1) as console:
        console.finished(verdict(plan().attempts[0], "error", message=HOSTILE, validation_outcome=outcome))
        console.say(HOSTILE)
    out = capsys.readouterr().out
    shown = bool(re.search(f'validationOutcome[": ]+{outcome}', out))
    assert shown == (outcome != "skipped" or log_format == "json")
    assert_inert(out)


def test_the_closing_lines_say_what_is_missing_left_out_and_where(tmp_path, capsys):
    whole = plan(2, rehearsal=True).model_copy(update={"left_out": ("a/b needs a script",)})
    report, folder = invoke(tmp_path, whole, ["passed"])
    Console().closing(report, {"artifacts": folder, "evidence": tmp_path})
    out = capsys.readouterr().out
    assert "#2  error (missing), rehearsal" in out
    assert "Left out: a/b needs a script" in out and "says nothing about any real model" in out
    assert out.endswith(f"1 passed, 1 error of 2\nArtifacts: {folder}\nEvidence:  {tmp_path}\n")


def test_many_failures_do_not_hide_a_missing_attempt(tmp_path, capsys):
    Console().closing(invoke(tmp_path, plan(31), ["failed"] * 30)[0], {})
    out = capsys.readouterr().out
    assert "#31  error (missing)" in out and "and 11 more" in out


def test_with_json_the_report_is_alone_on_standard_output_and_the_log_is_json_lines(tmp_path, capsys):
    report, folder = invoke(tmp_path, plan(), ["failed"])
    with Console(True, "json", 1) as console:
        console.started(report.plan.attempts[0])
        console.finished(report.attempts[0])
        console.closing(report, {"artifacts": folder})
    out, err = capsys.readouterr()
    assert json.loads(out) == json.loads((folder / "report.json").read_text())
    assert [json.loads(line)["event"] for line in err.splitlines()] == ["started", "finished", "closed"]


@pytest.mark.parametrize(("before", "added"), [(10, True), (2**20 - 10, False)])
def test_github_gets_annotations_and_a_summary_that_fits(tmp_path, capsys, monkeypatch, before, added):
    step = tmp_path / "step.md"
    step.write_text("x" * before)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(step))
    report, folder = invoke(tmp_path, plan(), ["failed"])
    Console(json=True).closing(report, {})
    out, err = capsys.readouterr()
    assert json.loads(out)["exitCode"] == 1 and "\n::error " in err
    assert step.read_text() == "x" * before + f"{(folder / 'summary.md').read_text()}\n" * added


PROGRAM = """
from turnproof.reports.console import Console
from turnproof.verdict import Planned, Verdict
planned = Planned(scenario="s", agent="a", model="m")
with Console(total=1) as console:
    console.started(planned)
    console.finished(Verdict.error(planned, "agent", "[bold]é\\x1b[2J"))
"""


def test_a_terminal_gets_live_progress():
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen([sys.executable, "-c", PROGRAM], stdout=theirs, env={"TERM": "xterm"}) as process:
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0
    assert b"1/1" in shown and b"[bold]" in shown and b"\x1b[2J" not in shown


def test_a_pipe_gets_plain_lines_in_any_encoding():
    out = subprocess.check_output([sys.executable, "-c", PROGRAM], env={"PYTHONIOENCODING": "ascii"})
    assert out.startswith(b"ERROR s [a, m] #1") and b"\x1b" not in out
