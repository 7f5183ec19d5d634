import re

import pytest

from support.artifacts import FINDING, KEY, everything_in, invoke, junit_suite, plan, trace, verdict
from support.disk import full_disk
from turnproof import trace as t
from turnproof.errors import UsageError
from turnproof.evidence.folder import evidence_root
from turnproof.evidence.saved import read_trace
from turnproof.redaction.collect import Secrets
from turnproof.redaction.redact import Redactor
from turnproof.reports import folder as limits
from turnproof.reports.output import Output
from turnproof.reports.report import Report
from turnproof.verdict import Plan

PLAN = plan(2)
FIRST, SECOND = PLAN.attempts


@pytest.fixture
def output(tmp_path):
    return Output(tmp_path, PLAN, redactor=Redactor([KEY]))


def test_two_invocations_share_one_out(tmp_path, output):
    report, folder = invoke(tmp_path, PLAN, ["passed", "passed"])
    assert output.finish().exit_code == 3
    assert Report.read(folder / "report.json").exit_code == report.exit_code == 0
    assert {"report.json", "junit.xml", "summary.md", "report.html", "traces"} < {
        f.name for f in folder.iterdir()
    }


def test_an_unwritable_out_is_refused_at_once(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="Cannot write to --out"):
        Output(tmp_path / "file", PLAN, redactor=Redactor())


def test_an_out_that_holds_the_evidence_is_refused():
    with pytest.raises(UsageError, match="not safe to upload"):
        Output(evidence_root().parent, PLAN, redactor=Redactor())


def test_file_names_are_legal_and_distinct(tmp_path):
    whole = Plan(attempts=[plan(model=model).attempts[0] for model in ("p/m:x", "p:m/x", "../é" * 200)])
    report, folder = invoke(tmp_path, whole, ["passed"] * 3)
    assert len(list((folder / "traces").iterdir())) == 3
    assert all(re.fullmatch(r"traces/[\w-]+\.jsonl", a.trace_file, re.ASCII) for a in report.attempts)


def test_an_attempt_without_a_verdict_is_an_error(output):
    output.record(verdict(SECOND))
    report = output.finish("interrupted")
    assert [(a.status, a.cause) for a in report.attempts] == [("error", "interrupted"), ("passed", None)]


def test_no_verdict_is_overwritten(output):
    output.record(verdict(FIRST, "failed"))
    with pytest.raises(ValueError, match="already has a verdict"):
        output.record(verdict(FIRST))


def test_no_key_token_or_claim_reaches_any_artifact(output):
    token, claim = "endpoint-Token-93k2", "Claim8f2k3j4h5g6d7s8"
    leak = f"{KEY} {token} {claim}"
    events = [*trace(leak), t.TaskChanged(task="1", status="in_progress", claim_id=claim)]
    findings = [FINDING.model_copy(update={"seen": leak})]
    failed = verdict(FIRST, "failed", message=leak, findings=findings, calls=[leak], notes=[leak])
    published = output.record(failed, events, Secrets.of_values([KEY, token]).with_trace(events).redactor())
    output.finish()
    assert (published.status, published.message) == ("failed", "[redacted] [redacted] [redacted]")
    assert not any(secret in everything_in(output.path) for secret in leak.split())


@pytest.mark.parametrize("place", ["trace", "verdict"])
def test_a_secret_that_redaction_missed_withholds_the_artifact_and_is_an_error(output, place):
    number = 4929123456789012345
    events = [t.GateAnswered(gate="pay", status=number)]
    passed = verdict(FIRST, passed_checks=[KEY] if place == "verdict" else [])
    published = output.record(passed, events if place == "trace" else [], Redactor([KEY, str(number)]))
    output.finish()
    assert (published.status, published.cause, published.trace_file) == ("error", "harness", None)
    assert place in published.message
    assert not any(secret in everything_in(output.path) for secret in (KEY, str(number)))


def test_unprintable_text_costs_no_report(output):
    text = "\x1b[31mred\x1b\0\ud800\ufffe"
    assert output.record(verdict(FIRST, "failed", message=text), trace(text)).message == "red"
    assert output.finish().exit_code == 1
    assert junit_suite(output.path).get("failures") == "1"


def test_a_finding_still_points_at_its_event_in_a_cut_trace(output):
    events = trace(*(f"{n} " * 200 for n in range(5000)))
    failed = verdict(FIRST, "failed", findings=[FINDING.model_copy(update={"event": 2500})])
    published = output.record(failed, events)
    file = output.path / published.trace_file
    assert file.stat().st_size <= limits.TRACE_BYTES
    assert read_trace(file)[published.findings[0].event] == events[2500]


def test_a_verdict_is_bounded_and_says_what_was_cut(output):
    findings = [FINDING.model_copy(update={"seen": "word " * 1000})] * 150
    published = output.record(verdict(FIRST, "failed", findings=findings, calls=["bash"] * 1000))
    assert len(published.model_dump_json()) < limits.VERDICT_BYTES
    assert "140 more findings cut" in published.notes[-1]
    assert "more cut" in " ".join(published.calls)


def test_failures_keep_their_traces_when_room_runs_out(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "INVOCATION_BYTES", 2**20)
    whole = plan(40)
    output = Output(tmp_path, whole, redactor=Redactor())
    events = trace(*["word " * 200] * 40)
    *_, last_pass = [output.record(verdict(planned), events) for planned in whole.attempts[:-1]]
    assert (last_pass.trace_file, last_pass.notes) == (None, (limits.NO_ROOM,))
    assert output.record(verdict(whole.attempts[-1], "failed"), events).trace_file
    assert len(everything_in(output.path / "traces")) < 2**20


def test_a_disk_that_was_full_for_a_moment_is_never_green(output):
    output.record(verdict(FIRST), trace("a"))
    with full_disk():
        assert output.record(verdict(SECOND), trace("b")).trace_file is None
    report = output.finish()
    assert (report.exit_code, report.counts.passed) == (3, 2)
    assert '<error type="harness"' in (output.path / "junit.xml").read_text()


def test_a_full_disk_damages_nothing_that_was_saved(output):
    for planned in PLAN.attempts:
        output.record(verdict(planned), trace("a"))
    assert output.finish().exit_code == 0
    before = everything_in(output.path)
    with full_disk():
        report = output.finish()
    assert report.exit_code == 3 and "could not be written" in report.problems[0]
    assert everything_in(output.path) == before
