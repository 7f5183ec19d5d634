import json

import pytest

from support.cells import cell, report_of
from turnproof.reports import closing, summary


def with_arms(*cells, arms=("old", "new")):
    return report_of(*cells, arms=[arms])


def table_of_cases():
    return with_arms(
        *(cell(1, case=f"c{n}", arm="old", cost=0.02) for n in range(30)),
        *(cell(n >= 12, n < 12, case=f"c{n}", arm="new", cost=0.03) for n in range(30)),
    )


def test_cases_of_one_attempt_each_are_rolled_up_and_pooled():
    report = table_of_cases()
    written = json.loads(report.model_dump_json())
    assert [(s["arm"], s["cases"], s["passed"], len(s["failingCases"])) for s in written["scenarios"]] == [
        ("old", 30, 30, 0),
        ("new", 30, 18, 12),
    ]
    [arm] = written["arms"]
    assert (arm["change"], arm["strata"], arm["p"]) == ("worse", 30, pytest.approx(2 / 2**12))
    assert (arm["new"]["passRate"], arm["new"]["cost"]) == pytest.approx((0.6, 0.03))
    for text in (summary.render(report), "\n".join(closing.lines(report))):
        assert all(part in text for part in ("12 of 30 cases failed", "100% → 60%", "$0.0300 (+50%)"))


def test_an_uneven_mix_of_scenarios_is_not_taken_for_a_difference():
    [arm] = with_arms(
        cell(20, scenario="easy", arm="old", cost=1),
        cell(0, 2, 18, scenario="hard", arm="old", cost=9),
        cell(2, 0, 18, scenario="easy", arm="new", cost=1),
        cell(0, 20, scenario="hard", arm="new", cost=9),
        cell(0, 20, scenario="only in one", arm="new"),
    ).arms
    assert (arm.change, arm.strata) == ("noise", 2)
    assert (arm.base.pass_rate, arm.base.cost) == (arm.new.pass_rate, arm.new.cost) == (0.5, 5)


def test_attempts_that_were_added_in_doubt_are_left_out():
    report = with_arms(cell(5, arm="old"), cell(4, 16, arm="new", max_repeat=20))
    plan = report.plan.model_copy(update={"attempts": report.plan.attempts[:10]})
    assert report.replacing(plan=plan).arms[0].new.graded == 5


def test_each_agent_and_model_is_compared_alone_and_the_built_in_contract_can_be_first():
    report = with_arms(
        *(cell(9, model=model) for model in "abc"),
        cell(0, 9, model="a", revision="v2"),
        cell(9, model="b", revision="v2"),
        cell(errors=9, model="c", revision="v2"),
        arms=(None, "v2"),
    )
    assert [(arm.model, arm.change, arm.new.cost) for arm in report.arms] == [
        ("a", "worse", None),
        ("b", "noise", None),
        ("c", "too-few", None),
    ]
    assert "v2 against built-in [builtin, c]: nothing to compare" in "\n".join(closing.lines(report))
