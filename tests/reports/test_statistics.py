from itertools import combinations

import pytest
from scipy import stats

from support.cells import cell, report_of
from turnproof.reports import figures
from turnproof.reports.statistics import cells, pass_k, wilson
from turnproof.verdict import Usage


@pytest.mark.parametrize("attempts", [1, 2, 3, 5, 10, 37, 200, 10_000])
def test_the_interval_matches_scipy(attempts):
    for passed in {0, 1, attempts // 3, attempts // 2, attempts - 1, attempts}:
        expected = stats.binomtest(passed, attempts).proportion_ci(method="wilson")
        assert wilson(passed, attempts) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize(("passed", "attempts", "k"), [(7, 10, 3), (2, 5, 3), (5, 5, 5), (0, 4, 2)])
def test_pass_k_is_the_share_of_draws_in_which_all_pass(passed, attempts, k):
    draws = [all(draw) for draw in combinations([n < passed for n in range(attempts)], k)]
    assert pass_k(passed, attempts, k) == pytest.approx(sum(draws) / len(draws))
    assert pass_k(passed, attempts, k) == pytest.approx(stats.hypergeom.pmf(k, attempts, passed, k))


def test_pass_k_is_given_only_for_as_many_attempts_as_were_made():
    assert cells(cell(3, 1))[0].pass_k == {2: 0.5, 3: 0.25}


def test_errors_are_shown_apart_and_are_in_no_rate():
    [measured] = cells(cell(1, 0, 3))
    assert (measured.passed, measured.failed, measured.errors) == (1, 0, {"provider": 3})
    assert (measured.pass_rate, measured.interval) == (1, wilson(1, 1))
    [refused] = cells(cell(errors=8))
    assert (refused.attempts, refused.pass_rate, refused.interval, refused.pass_k) == (8, None, None, {})


def test_a_rehearsal_is_never_pooled_with_a_live_attempt():
    verdicts = cell(4, rehearsal=True) + cell(0, 2)
    for groups in (cells(verdicts), report_of(verdicts).models):
        assert [(g.rehearsal, g.passed, g.attempts) for g in groups] == [(True, 4, 4), (False, 0, 2)]


@pytest.mark.parametrize("axis", ["scenario", "agent", "model", "revision"])
def test_each_axis_makes_a_cell_of_its_own(axis):
    assert [c.attempts for c in cells(cell(2) + cell(3, **{axis: "other"}))] == [2, 3]


def test_an_invalid_attempt_is_counted_but_left_out_of_accuracy():
    [measured] = cells(cell(1, 1) + cell(errors=1, cause="invalid", accuracy=0))
    assert (measured.attempts, measured.accuracy, measured.errors) == (3, 0.75, {"invalid": 1})


def test_the_check_that_fails_most_ignores_checks_that_an_outage_left_unmet():
    verdicts = (
        cell(0, 1, check="rare") + cell(0, 2, check="common") + cell(errors=5, failed_checks=("unmet",))
    )
    assert cells(verdicts)[0].worst_check == "common"


def test_a_models_force_accept_rate_is_a_share_of_what_was_judged():
    verdicts = [
        *cell(2, validation_outcome="accepted"),
        *cell(0, 1, scenario="b", validation_outcome="force-accepted"),
        *cell(0, 1, scenario="c", validation_outcome="rejected"),
        *cell(9, scenario="d"),
        *cell(1, model="never-judged"),
    ]
    assert [model.force_accept_rate for model in report_of(verdicts).models] == [0.25, None]


def test_spending_is_added_up_and_an_attempt_that_never_ran_spent_nothing():
    ran = cell(2, retries=3, duration=4, usage=Usage(input=10, output=2, cached=1), cost=0.25)
    [measured] = cells(ran + cell(errors=1, cause="missing"))
    assert (measured.retries, measured.duration, measured.cost) == (6, 4, 0.5)
    assert measured.usage == Usage(input=20, output=4, cached=2)


@pytest.mark.parametrize(
    "verdicts",
    [
        cell(2),
        cell(errors=2),
        cell(1, cost=1) + cell(1),
        cell(1, cost=1) + cell(errors=1, usage=Usage(input=5)),
    ],
)
def test_an_unknown_price_is_unknown_not_zero(verdicts):
    assert figures.spending(cells(verdicts)[0])["Cost"] == "unknown"


def test_rounding_hides_neither_a_failure_nor_a_cost():
    assert [figures.percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == [
        "0%",
        "1%",
        "50%",
        "99%",
        "100%",
    ]
    assert [figures.dollars(cost) for cost in (0, 1e-6, 0.0123)] == ["$0.00", "under $0.0001", "$0.0123"]
