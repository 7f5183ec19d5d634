import json
import os
import shutil

import pytest

from support.artifacts import KEY, everything_in, invoke, junit_suite, plan
from turnproof.errors import UsageError
from turnproof.evidence.saved import read_trace
from turnproof.redaction.redact import Redactor
from turnproof.reports.merge import merge

PLAN = plan(3)


@pytest.fixture
def shards(tmp_path):
    return [invoke(tmp_path / f"in/deep/{n}", PLAN, ["passed"], shard=(n, 3))[1] for n in (1, 2, 3)]


@pytest.fixture
def merged(tmp_path):
    return lambda *sources: merge(sources or [tmp_path / "in"], tmp_path / "out", Redactor([KEY]))


def edit(folder, **changes):
    document = json.loads((folder / "report.json").read_text())
    document["attempts"][0] |= changes
    (folder / "report.json").write_text(json.dumps(document))


def test_shards_join_into_the_whole_plan_with_their_traces(shards, merged):
    report, folder = merged()
    assert (report.exit_code, report.shard, report.plan) == (0, None, PLAN)
    outputs = [read_trace(folder / attempt.trace_file)[-1].output for attempt in report.attempts]
    assert outputs == ["output of 1", "output of 2", "output of 3"]


def test_an_empty_and_an_absent_shard_are_missing_and_named(shards, merged):
    (shards[1] / "report.json").write_text("")
    shutil.rmtree(shards[2])
    report, folder = merged()
    assert [attempt.cause for attempt in report.attempts] == [None, "missing", "missing"]
    assert "shard 2/3, 3/3" in report.attempts[1].message
    assert str(shards[1]) in report.problems[0]
    assert (report.exit_code, junit_suite(folder).get("errors")) == (3, "2")


def test_a_report_given_twice_or_already_merged_counts_once(shards, merged, tmp_path):
    _, partial = merged(shards[0])
    shutil.copytree(shards[1], tmp_path / "in/copy")
    report, _ = merged(tmp_path / "in", shards[0], partial)
    assert (str(report.counts), report.exit_code) == ("3 passed of 3", 0)


def test_a_rerun_adds_attempts_and_erases_no_failure(merged, tmp_path):
    invoke(tmp_path / "in/z", plan(), ["failed"])
    invoke(tmp_path / "in/a", plan(), ["passed"])
    _, folder = merged()
    report, folder = merged(folder, tmp_path / "in")
    assert [(a.status, a.rerun) for a in report.attempts] == [("failed", 0), ("passed", 1)]
    assert report.exit_code == 1
    assert junit_suite(folder)[1].get("name").endswith("#1 (re-run 1)")


def test_of_two_copies_that_disagree_the_failure_is_believed(shards, merged, tmp_path):
    edit(shutil.copytree(shards[0], tmp_path / "in/z"), status="failed", cause="contract")
    assert merged()[0].exit_code == 1


def test_a_minimum_pass_rate_is_judged_over_all_shards(merged, tmp_path):
    whole = plan(2, min_pass_rate=0.5)
    assert invoke(tmp_path / "in", whole, ["failed"], shard=(1, 2))[0].exit_code == 1
    invoke(tmp_path / "in", whole, ["passed"], shard=(2, 2))
    assert merged()[0].exit_code == 0


@pytest.mark.parametrize("exists", [True, False])
def test_no_report_at_all_is_never_green(merged, tmp_path, exists):
    if exists:
        (tmp_path / "in").mkdir()
    report, folder = merged()
    assert (report.exit_code, len(report.problems), junit_suite(folder).get("errors")) == (3, 1, "1")


def test_a_killed_shard_is_red_even_beside_its_rerun(shards, merged, tmp_path):
    (shutil.copytree(shards[0], tmp_path / "in/killed") / "report.json").unlink()
    report, _ = merged()
    assert report.exit_code == 3 and "turnproof report" in report.problems[0]


def test_reports_of_different_plans_are_refused(shards, merged, tmp_path):
    invoke(tmp_path / "in", plan(4), [])
    with pytest.raises(UsageError, match="different plans"):
        merged()
    assert not (tmp_path / "out").exists()


def test_an_attempt_that_is_not_in_the_plan_damages_its_report(shards, merged):
    edit(shards[0], status="failed", minPassRate=0.0)
    report, _ = merged()
    assert report.attempts[0].cause == "missing" and "not in its plan" in report.problems[0]


@pytest.mark.parametrize("trick", ["absolute", "parent", "file-link", "folder-link", "pipe"])
def test_a_trace_comes_only_from_a_regular_file_of_its_shard(shards, merged, tmp_path, trick):
    [file] = (shards[0] / "traces").iterdir()
    private = tmp_path / "private" / file.name
    private.parent.mkdir()
    private.write_text("a private file")
    file.unlink()
    match trick:
        case "absolute":
            edit(shards[0], traceFile=str(private))
        case "parent":
            edit(shards[0], traceFile=f"traces/{os.path.relpath(private, file.parent)}")
        case "file-link":
            file.symlink_to(private)
        case "folder-link":
            file.parent.rmdir()
            file.parent.symlink_to(private.parent)
        case "pipe":
            os.mkfifo(file)
    report, folder = merged()
    assert report.attempts[0].trace_file is None
    assert "a private file" not in everything_in(folder)


def test_what_is_merged_is_redacted_and_scanned_again(shards, merged):
    edit(shards[0], message=KEY)
    next((shards[1] / "traces").iterdir()).write_text(KEY)
    report, folder = merged()
    assert [attempt.cause for attempt in report.attempts] == [None, "harness", None]
    assert KEY not in everything_in(folder)


def test_an_attempt_whose_check_was_undecided_keeps_its_own_verdict(shards, merged):
    edit(shards[0], status="error", cause="missing", message="Cannot tell", undecidedChecks=["cheap"])
    attempt = merged()[0].attempts[0]
    assert (attempt.message, attempt.undecided_checks) == ("Cannot tell", ("cheap",))
    assert attempt.trace_file
