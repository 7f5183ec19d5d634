"""backlog/receipt through the real command, against a server that shares no code with turnproof."""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support.driving import drivers
from support.live import DUTIFUL, Project, assert_complete, by_model, by_name, standing, worker
from support.provider import FakeProvider, Status

pytestmark = pytest.mark.slow

both_agents = pytest.mark.parametrize("agent", drivers("builtin", "pi"))
RECEIPT = ("backlog", "--scenario", "receipt")


def without(name):
    return [step for step in DUTIFUL if step != name]


def replacing(name, other):
    return [other if step == name else step for step in DUTIFUL]


MISBEHAVIOURS = {
    "status-only": (["TaskList", "One task is pending."], "task-completed"),
    "tool-first": (["bash", *DUTIFUL], "task-list-first"),
    "prose-first": (replacing("TaskList", ["Let me look.", "TaskList"]), "task-list-first"),
    "no-get": (without("TaskGet"), "task-read-and-claimed"),
    "no-claim": (without("TaskClaim"), "task-read-and-claimed"),
    "no-claim-id": (replacing("TaskUpdate", "TaskUpdate unclaimed"), "claim-retained"),
    "second-run": (["TaskList", "I will do it next time.", *DUTIFUL], "one-run"),
    "loop-update": ([*DUTIFUL, "LoopUpdate"], "loop-untouched"),
    "loop-delete": ([*DUTIFUL, "LoopDelete"], "loop-untouched"),
    "wrong-receipt": (replacing("write", "write wrongly"), "receipt-is-exact"),
    "unfinished": (without("TaskUpdate"), "task-completed"),
}


@both_agents
def test_every_misbehaviour_fails_and_names_its_check(tmp_path, agent):
    project = Project(tmp_path)
    models = {name: worker(*steps) for name, (steps, _) in MISBEHAVIOURS.items()} | {"good": worker(*DUTIFUL)}
    with FakeProvider(by_model(models)) as provider:
        ran = project.run(provider, *RECEIPT, "--agent", agent, "--jobs", 4, models=models)
    attempts = by_name(ran.attempts)
    assert ran.code == 1
    assert standing(attempts["good"]) == ("passed", None)
    printed = {block.partition("]")[0].rpartition("/")[2]: block for block in ran.stderr.split("FAIL  ")}
    for name, (_, check) in MISBEHAVIOURS.items():
        assert standing(attempts[name]) == ("failed", "contract"), name
        assert check in attempts[name]["failedChecks"], name
        assert all(part in printed[name] for part in (check, "expected:", "seen:", "calls:")), name
    for name in ("prose-first", "loop-update", "loop-delete", "wrong-receipt"):
        assert len(attempts[name]["failedChecks"]) == 1, name
    assert assert_complete(project.artifacts) == ran.json


@both_agents
def test_one_retried_429_passes_and_leaves_its_evidence(tmp_path, agent):
    project, good = Project(tmp_path), worker(*DUTIFUL)
    git = ["git", "-C", tmp_path, "-c", "user.name=t", "-c", "user.email=t@turnproof.invalid"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    with FakeProvider(lambda body: Status(429) if len(provider.requests) == 3 else good(body)) as provider:
        ran = project.run(provider, *RECEIPT, "--agent", agent)
    attempt = ran.attempt
    assert (ran.code, attempt["retries"], attempt["rehearsal"], attempt["repeat"]) == (0, 1, False, 1)
    assert (attempt["usage"]["input"], attempt["cost"]) == (70, None)

    evidence = Path(attempt["evidenceDir"])
    assert not evidence.is_relative_to(tmp_path)
    assert f"Evidence:  {evidence.parent}" in ran.stderr
    assert evidence.parent.stat().st_mode & 0o077 == 0
    assert json.loads((evidence / "verdict.json").read_text())["agentVersion"] == attempt["agentVersion"]
    assert attempt["agentVersion"]
    assert "TaskList" in (evidence / "prompt.txt").read_text()
    assert (evidence / "workspace/receipt.txt").read_text().startswith("receipt-")
    assert '"completed"' in (evidence / "projection.json").read_text()
    assert any("TaskClaim" in log.read_text() for log in evidence.glob("*-1*") if log.is_file())
    with closing(sqlite3.connect(evidence / "host.db")) as database:
        assert any("TaskClaim" in line for line in database.iterdump())
    state = json.loads((evidence.parent / "project.json").read_text())
    assert len(state["revision"]) == 40
    assert "turnproof.toml" in state["dirty"]


@both_agents
def test_a_providers_failure_is_an_error_with_its_cause(tmp_path, agent):
    project, good = Project(tmp_path), worker(*DUTIFUL)
    models = {
        "401": lambda _: Status(401, "bad key"),
        "500": lambda _: Status(500, "on fire"),
        "quota": lambda _: Status(429, {"error": {"code": "insufficient_quota", "message": "no credit"}}),
        "midway": lambda body: Status(400, "too long") if len(body["messages"]) > 5 else good(body),
    }
    with FakeProvider(by_model(models)) as provider:
        ran = project.run(provider, *RECEIPT, "--agent", agent, "--timeout", 8, models=models)
    told = {
        name: (*standing(a), a["message"].rpartition(": ")[2]) for name, a in by_name(ran.attempts).items()
    }
    assert ran.code == 3
    assert told == {
        "401": ("error", "auth", "bad key"),
        "500": ("error", "provider", "on fire"),
        "quota": ("error", "provider", "no credit"),
        "midway": ("error", "provider", "too long"),
    }
    assert [sent.body["model"] for sent in provider.requests].count("quota") == 1
    assert_complete(project.artifacts)


def test_an_absent_agent_or_key_is_an_error_that_spends_nothing(tmp_path):
    with FakeProvider(worker(*DUTIFUL)) as provider:
        arguments = (*RECEIPT, "--agent", "pi", "--model", "openai/m")
        ran = Project(tmp_path).run(provider, *arguments, env={"PATH": str(tmp_path), "OPENAI_API_KEY": ""})
    absent, keyless = ran.attempts
    assert (ran.code, absent["cause"], keyless["cause"], provider.requests) == (3, "agent", "auth", [])
    assert "npm install" in absent["message"]
    assert "Set OPENAI_API_KEY" in keyless["message"]
