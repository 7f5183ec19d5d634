from itertools import product

import pytest
from scipy import stats

from support.cells import cell
from turnproof.reports.comparison import compare, fisher, holm


def changes(base, new):
    return [compared.change for compared in compare(base, new).cells]


def steady(count, passed=5):
    return [attempt for n in range(count) for attempt in cell(passed, scenario=f"steady/{n}")]


def test_fishers_test_matches_scipy():
    large = [(190, 10, 170, 30), (2500, 2500, 2400, 2600), (5000, 0, 4990, 10), (1, 999, 40, 3)]
    for a, b, c, d in [*product((0, 1, 4, 10), repeat=4), *large]:
        assert fisher(a, b, c, d) == pytest.approx(stats.fisher_exact([[a, b], [c, d]]).pvalue, rel=1e-8)


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]


@pytest.mark.parametrize(
    ("base", "new", "change"),
    [
        ((10, 0), (2, 8), "regression"),
        ((2, 8), (10, 0), "improvement"),
        ((10, 0), (8, 2), "noise"),
        ((10, 0), (10, 0), "noise"),
        ((4, 0), (0, 4), "regression"),
        ((3, 0), (0, 3), "too-few"),
        ((3, 0), (3, 0), "too-few"),
        ((20, 0), (0, 0, 20), "too-few"),
        ((20, 0), (10, 0, 10), "noise"),
    ],
)
def test_one_cell(base, new, change):
    comparison = compare(cell(*base), cell(*new))
    assert (comparison.cells[0].change, comparison.exit_code) == (change, int(change == "regression"))


def test_a_drop_that_is_significant_alone_is_noise_among_many_cells():
    assert changes(cell(10), cell(5, 5)) == ["regression"]
    assert changes(cell(10) + steady(5, 10), cell(5, 5) + steady(5, 10)) == ["noise"] * 6


@pytest.mark.parametrize("others", [0, 1, 5, 6, 7])
def test_too_few_means_that_no_outcome_could_have_been_significant(others):
    def outcome(before, after):
        base = cell(before, 5 - before) + cell(20, scenario="broke") + steady(others)
        new = cell(after, 5 - after) + cell(0, 20, scenario="broke") + steady(others)
        return next(c.change for c in compare(base, new).cells if c.new.scenario == "backlog/receipt")

    possible = {outcome(before, after) for before, after in product(range(6), repeat=2)}
    assert possible == ({"regression", "improvement", "noise"} if others < 6 else {"too-few"})


def test_the_advised_number_of_attempts_is_the_fewest_that_can_tell():
    needed = compare(steady(30, 1), steady(30, 1)).attempts_needed
    assert set(changes(steady(30, needed), steady(30, needed))) == {"noise"}
    assert set(changes(steady(30, needed - 1), steady(30, needed - 1))) == {"too-few"}


def test_it_names_the_check_that_got_worse_not_the_one_that_always_failed():
    base = cell(20) + cell(0, 20, check="old")
    new = cell(0, 21, check="old") + cell(0, 19, check="new")
    assert compare(base, new).cells[0].check == compare(new, base).cells[0].check == "new"


@pytest.mark.parametrize("other", [{"revision": "v2"}, {"agent": "pi"}, {"model": "x"}, {"rehearsal": True}])
def test_cells_on_one_side_only_are_kept_apart(other):
    comparison = compare(cell(10), cell(0, 10, **other))
    assert not comparison.cells
    assert [c.passed for c in comparison.only_in_base + comparison.only_in_new] == [10, 0]
