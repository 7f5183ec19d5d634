import json

import pytest

from support.artifacts import invoke, junit_suite, plan
from turnproof.errors import UsageError
from turnproof.reports.report import Report

P, F, E = "passed", "failed", "error"


@pytest.mark.parametrize(
    ("statuses", "rate", "code"),
    [
        ([P, P], None, 0),
        ([P, F], None, 1),
        ([P, E], None, 3),
        ([E, F], None, 1),
        ([P] * 7 + [F] * 3, 0.7, 0),
        ([P] * 6 + [F] * 4, 0.7, 1),
        ([P, P, P, E], 0.5, 3),
        ([P, P, F, E], 0.5, 3),
        ([P, F, E], 0.5, 3),
        ([P, F, F, E], 0.5, 1),
        ([], None, 3),
    ],
)
def test_the_exit_code_and_junit_agree(tmp_path, statuses, rate, code):
    report, folder = invoke(tmp_path, plan(len(statuses), min_pass_rate=rate), statuses)
    suite = junit_suite(folder)
    assert report.exit_code == code
    assert (suite.get("failures") != "0") == (code == 1)
    assert (suite.get("failures") == suite.get("errors") == "0") == (code == 0)
    assert [attempt.status for attempt in report.attempts] == statuses
    assert len(suite.findall("testcase")) == max(1, len(statuses))


def test_errors_are_counted_apart(tmp_path):
    assert str(invoke(tmp_path, plan(4), [P, E, E, E])[0].counts) == "1 passed, 3 errors of 4"


def test_report_json_has_the_public_keys(tmp_path):
    report, folder = invoke(tmp_path, plan(), [F])
    document = json.loads((folder / "report.json").read_text())
    assert (document["schemaVersion"], document["exitCode"], document["cells"][0]["failed"]) == (1, 1, 1)
    public = {
        "scenario": "backlog/receipt",
        "agent": "pi",
        "model": "compatible/m",
        "repeat": 1,
        "rehearsal": False,
        "status": "failed",
        "cause": "contract",
        "failedChecks": ["claimed"],
        "validationOutcome": "skipped",
        "evidenceDir": None,
    }
    assert {key: document["attempts"][0][key] for key in public} == public
    assert Report.read(folder / "report.json").attempts == report.attempts


def test_a_shard_judges_its_share_and_carries_the_whole_plan(tmp_path):
    first, _ = invoke(tmp_path / "a", plan(4), [P, P], shard=(1, 2))
    second, _ = invoke(tmp_path / "b", plan(4), [P, F], shard=(2, 2))
    assert (first.exit_code, len(first.attempts), len(first.plan.attempts)) == (0, 2, 4)
    assert first.plan_id == second.plan_id != invoke(tmp_path, plan(3), [])[0].plan_id


@pytest.mark.parametrize(
    ("text", "message"), [('{"schemaVersion": 2}', "newer format"), ("", "damaged"), ("{}", "damaged")]
)
def test_a_report_that_cannot_be_trusted_is_refused(tmp_path, text, message):
    (tmp_path / "report.json").write_text(text)
    with pytest.raises(UsageError, match=f"report.json is .*{message}"):
        Report.read(tmp_path / "report.json")
