"""The background suite, on a real server in a process of its own."""

import json
from pathlib import Path

import pytest

from support.command import turnproof

pytestmark = pytest.mark.slow

SCENARIOS = ["active", "cancel", "crash", "fan-out", "idle", "native", "nested"]

# Each is loaded into the server's process as it starts, and breaks the host there.
PATCH = """
import sys
if "serve" in sys.orig_argv:
    from turnproof import trace
    from turnproof.host import journal, store
    emit = journal.Journal.emit
    def faulty(self, event):
        for instead in {events}:
            emit(self, instead)
    journal.Journal.emit = faulty
    {more}
"""
NOTICE = "isinstance(event, trace.Notified)"
FORGET = """
    import os, sqlite3
    database = os.path.join(sys.orig_argv[-1], "host.db")
    if os.path.exists(database):
        with sqlite3.connect(database) as db:
            db.execute("DELETE FROM events WHERE event LIKE '%acknowledged%'")
        db.close()
"""


def rehearse(tmp_path, *arguments, env=None):
    return turnproof("run", "background", "--model", "scripted", "--json", *arguments, cwd=tmp_path, env=env)


def events(attempt):
    return [json.loads(line) for line in Path(attempt["evidenceDir"], "trace.jsonl").read_text().splitlines()]


def test_every_scenario_passes_and_keeps_its_evidence(tmp_path):
    ran = rehearse(tmp_path)
    assert ran.code == 0, ran.stderr
    assert [attempt["scenario"] for attempt in ran.attempts] == [f"background/{name}" for name in SCENARIOS]
    for attempt in ran.attempts:
        kept = {path.name for path in Path(attempt["evidenceDir"]).rglob("*")}
        assert {"server.log", "host.db", "projection.json", "projection-after-restart.json"} <= kept
        start, *rest = events(attempt)
        told = [event for event in rest if event["event"] in ("prompted", "notified")]
        assert told
        assert start["values"]["value"] not in json.dumps(told)


def test_a_failing_gate_is_a_dependency_failure_and_no_timeout(tmp_path):
    ran = rehearse(tmp_path, "--scenario", "active", "--fail-gate")
    assert (ran.code, ran.attempt["cause"]) == (1, "dependency")
    assert "result-reported" in ran.attempt["failedChecks"]
    assert "gate result answered 503" in ran.attempt["milestones"]
    assert "faulted" not in {event["event"] for event in events(ran.attempt)}


@pytest.mark.parametrize(
    ("instead", "more", "check"),
    [
        pytest.param(
            f"[] if {NOTICE} or isinstance(event, trace.DeliveryChanged) else [event]",
            "",
            "one-notification",
            id="drops the notification",
        ),
        pytest.param(f"[event] * (1 + {NOTICE})", "", "one-notification", id="doubles it"),
        pytest.param(
            f"[trace.Prompted(thread=event.thread, text=event.text) if {NOTICE} else event]",
            "",
            "one-user-message",
            id="sends it as a user message",
        ),
        pytest.param("[event]", FORGET, "survives-restart", id="forgets it on restart"),
    ],
)
def test_a_faulty_host_is_caught(tmp_path, instead, more, check):
    (tmp_path / "sitecustomize.py").write_text(PATCH.format(events=f"({instead})", more=more))
    ran = rehearse(tmp_path, "--scenario", "idle", env={"PYTHONPATH": str(tmp_path)})
    assert (ran.code, ran.attempt["cause"]) == (1, "contract"), ran.stderr
    assert check in ran.attempt["failedChecks"]


def test_a_notification_repeated_a_second_after_the_result_is_caught(tmp_path):
    late = """
    import asyncio
    def late(self, event):
        emit(self, event)
        if isinstance(event, trace.Concluded):
            again = trace.Notified(thread="1", child="2", text="again")
            asyncio.get_running_loop().call_later(1, emit, self, again)
    journal.Journal.emit = late
    """
    (tmp_path / "sitecustomize.py").write_text(PATCH.format(events="[event]", more=late))
    ran = rehearse(tmp_path, "--scenario", "idle", env={"PYTHONPATH": str(tmp_path)})
    assert "one-notification" in ran.attempt["failedChecks"]


def test_a_server_that_cannot_start_is_a_harness_error(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os, sys\nif 'serve' in sys.orig_argv: os._exit(9)")
    ran = rehearse(tmp_path, "--scenario", "idle", env={"PYTHONPATH": str(tmp_path)})
    assert (ran.code, ran.attempt["cause"]) == (3, "harness")
    assert "exited 9" in ran.attempt["message"]


def test_a_missing_capability_is_found_before_the_agent_is_looked_for(tmp_path):
    ran = rehearse(tmp_path, "--scenario", "native", "--agent", "pi", env={"PATH": str(tmp_path)})
    assert (ran.code, ran.attempt["cause"]) == (3, "unsupported")
    assert [event["event"] for event in events(ran.attempt)] == ["attempt-started", "faulted"]


@pytest.mark.soak
def test_twenty_repeats_at_eight_jobs_have_no_flake(tmp_path):
    ran = rehearse(tmp_path, "--repeat", 20, "--jobs", 8)
    assert (ran.code, len(ran.attempts)) == (0, 140), ran.stderr
