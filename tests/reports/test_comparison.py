from itertools import product
from random import Random

import pytest

from support.cells import cell
from turnproof.reports.comparison import compare


def changes(base, new):
    return [compared.change for compared in compare(base, new).cells]


def steady(count, passed=5):
    return [attempt for n in range(count) for attempt in cell(passed, scenario=f"steady/{n}")]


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
    code = 3 if not (sum(base[:2]) and sum(new[:2])) else int(change == "regression")
    assert (comparison.cells[0].change, comparison.exit_code) == (change, code)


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


def scenarios(count, *counts, **fields):
    return [attempt for n in range(count) for attempt in cell(*counts, scenario=f"s/{n}", **fields)]


def test_a_collapse_that_no_cell_can_show_is_found_in_the_pool():
    comparison = compare(scenarios(30, 3), scenarios(30, 0, 3))
    [pool] = comparison.pools
    assert {compared.change for compared in comparison.cells} == {"too-few"}
    assert (pool.change, pool.check, str(pool.base), str(pool.new)) == (
        "regression",
        "validated",
        "90/90",
        "0/90",
    )
    assert (comparison.exit_code, compare(scenarios(30, 0, 3), scenarios(30, 3)).exit_code) == (1, 0)


def test_another_mix_of_easy_and_hard_cells_is_no_regression():
    base = cell(95, 5, scenario="easy") + cell(1, 9, scenario="hard")
    new = cell(9, 1, scenario="easy") + cell(10, 90, scenario="hard")
    assert [pool.change for pool in compare(base, new).pools] == ["noise"]


def test_one_check_that_breaks_on_every_model_is_found():
    base, new = ([a for model in "abcdef" for a in cell(*counts, model=model)] for counts in ((3,), (0, 3)))
    [pool] = compare(base, new).pools
    assert (pool.change, pool.kind, pool.model) == ("regression", "check", None)


def test_false_alarms_over_all_cells_and_pools_stay_within_the_level():
    random, rates = Random(1), {(f"s/{n}", model): 0.3 + n / 8 for n in range(4) for model in "ab"}
    kinds = {
        key: [
            cell(1, scenario=key[0], model=key[1]),
            *(cell(0, 1, scenario=key[0], model=key[1], check=c) for c in "xy"),
        ]
        for key in rates
    }

    def run():
        drawn = (random.choices(kinds[key], (2 * p, 1 - p, 1 - p), k=12) for key, p in rates.items())
        return [attempt for attempts in drawn for [attempt] in attempts]

    comparisons = [compare(run(), run()) for _ in range(150)]
    alarms = sum(any(one.adjusted_p <= 0.05 for one in (*c.cells, *c.pools)) for c in comparisons)
    assert alarms <= 0.05 * len(comparisons)
