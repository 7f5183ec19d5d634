"""What release 0.1.0 wrote, and the projects that it shipped, still work. Never edit `released/`."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from support.command import CHECKOUT, turnproof
from support.live import is_judge, rates
from support.projects import edit, module, with_entry_points
from support.provider import FakeProvider
from support.serving import events_until, serving
from turnproof.evidence.saved import read_trace, saved_in
from turnproof.host.client import Client
from turnproof.reports.report import Report
from turnproof.trace import Concluded

pytestmark = pytest.mark.slow


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(CHECKOUT / "tests/released/0.1.0", tmp_path / "old")


def holds(new, old):
    """Whether every value of the old JSON is in the new."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old, strict=True))
    return new == old


def as_json(record):
    return json.loads(record.model_dump_json())


def test_every_event_and_verdict_of_the_evidence_is_read(old):
    attempts = saved_in(old / "evidence")
    assert len(attempts) == 2
    for attempt in attempts:
        written = map(json.loads, (attempt.folder / "trace.jsonl").read_text().splitlines())
        assert holds(list(map(as_json, read_trace(attempt.folder))), sorted(written, key=lambda e: e["at"]))
        assert holds(as_json(attempt.verdict), json.loads((attempt.folder / "verdict.json").read_text()))
        assert attempt.secrets().values == set(
            json.loads((attempt.folder / "secrets.json").read_text())["values"]
        )
    assert "fails" not in turnproof("show", "evidence", "writes", cwd=old).stdout
    assert "I will list them." in turnproof("show", "evidence", cwd=old).stdout


def test_the_evidence_gets_its_old_verdicts_again_and_can_be_recorded(old):
    for attempt in saved_in(old / "evidence"):
        again = turnproof(
            "check", attempt.verdict.scenario, "../evidence", "--json", cwd=old / "project"
        ).attempt
        expected = (
            attempt.verdict.status,
            list(attempt.verdict.passed_checks),
            list(attempt.verdict.failed_checks),
        )
        assert (again["status"], again["passedChecks"], again["failedChecks"]) == expected
    assert turnproof("record", "writes", "../evidence", "--print", cwd=old / "project").code == 0


@pytest.mark.parametrize("glob", [".env", "'*'"])
def test_the_evidence_cannot_vouch_for_a_file_that_it_did_not_watch(old, glob):
    edit(old / "project/scenarios/writes.yaml", "[kept.txt]", f"[{glob}]")
    again = turnproof("check", "writes", "../evidence", "--json", cwd=old / "project").attempt
    assert "kept" not in again["passedChecks"]
    assert again["status"] != "passed"


def test_the_report_is_read_rebuilt_merged_and_compared(old):
    written = json.loads((old / "artifacts/report.json").read_text())
    assert holds(as_json(Report.read(old / "artifacts/report.json")), written)
    merged = turnproof("merge", "artifacts", "--out", "merged", "--json", cwd=old)
    assert (merged.code, merged.json["counts"], merged.json["planId"]) == (
        1,
        written["counts"],
        written["planId"],
    )
    assert all(attempt["traceFile"] for attempt in merged.attempts)

    turnproof("run", "--model", "scripted", "--out", "../new", cwd=old / "project")
    assert len(turnproof("compare", "artifacts", "new", "--json", cwd=old).json["cells"]) == 2

    (old / "artifacts/report.json").unlink()
    assert holds(turnproof("report", "artifacts", "--json", cwd=old).json["attempts"], written["attempts"])
    assert "I will list them." in (old / "artifacts/report.html").read_text()


def test_the_report_serves_as_a_baseline(old):
    against = ("--baseline", old / "artifacts", "--json")
    ran = turnproof("run", "--model", "scripted", "--out", "../new", *against, cwd=old / "project")
    assert [(bool(cell["baseline"]), cell["ruling"]) for cell in ran.json["cells"]] == [
        (False, "no-baseline"),
        (True, None),
    ]
    assert (ran.code, turnproof("merge", "new", *against, cwd=old).code) == (1, 1)
    assert "Accepted scenarios/promises" in turnproof("report", "artifacts", "--accept", cwd=old).stdout
    assert turnproof("run", "--model", "scripted", *against, cwd=old / "project").code == 0


def test_the_ledger_is_checked_and_keeps_its_versions_when_one_is_added(old):
    project = old / "project"
    (versions,) = json.loads((project / "prompts/ledger.json").read_text())["prompts"].values()
    assert turnproof("contracts", cwd=project).code == 0
    (project / "prompts/wake.txt").write_text("New.")
    assert turnproof("contracts", cwd=project).code == 1
    turnproof("contracts", "--record", cwd=project)
    assert json.loads((project / "prompts/ledger.json").read_text())["prompts"] == {
        "wake": [*versions, ["New."]]
    }


def test_a_server_takes_up_the_host_database_and_carries_on(old, tmp_path):
    written = json.loads((old / "host/projection.json").read_text())
    move_threads(old / "host/host.db", tmp_path / "threads")

    async def reopened(url):
        async with (
            serving(old / "host", "--model", "compatible/m", "--base-url", url),
            Client.connect(old / "host") as host,
        ):
            projection = await host.projection()
            await host.send("2", "Another, please.")
            return projection, await events_until(host, Concluded, after=projection.seq)

    with FakeProvider(lambda body: rates("complete") if is_judge(body) else "Another.") as provider:
        projection, events = asyncio.run(reopened(provider.url))
    assert holds(as_json(projection), written)
    assert events[-1][1].final_answer == "Another."


def move_threads(database, folder):
    """The stored specs name the folder that the server had then."""
    with closing(sqlite3.connect(database)) as db, db:
        db.execute("UPDATE threads SET spec = replace(spec, '/tmp/released/home/threads', ?)", [str(folder)])
    folder.mkdir()


def test_the_init_project_passes_its_own_sessions(old):
    ran = module("nox", "-s", "rehearse", "contracts", "gate", "plan", cwd=old / "init")
    assert ran.code == 0, ran.output


@pytest.mark.parametrize(
    "name", ["python-check", "driver", pytest.param("pi-tasks", marks=pytest.mark.agents)]
)
def test_an_example_passes_its_gate(old, name):
    example = old / "examples" / name
    gated = turnproof(
        "gate", "--jobs", 4, cwd=example, env=with_entry_points(example) if name == "driver" else {}
    )
    assert gated.code == 0, gated.output


def test_the_false_green_example_still_fails(old):
    ran = turnproof("run", "examples/false-green", "--model", "scripted", "--json", cwd=old)
    assert (ran.code, ran.attempt["failedChecks"]) == (1, ["validated"])
