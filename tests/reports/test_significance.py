from itertools import product

import pytest
from scipy import stats

from turnproof.reports.forecast import outlook
from turnproof.reports.sequential import Rule
from turnproof.reports.significance import Table, fisher, holm, p_worse


def test_fishers_test_matches_scipy():
    large = [(190, 10, 170, 30), (2500, 2500, 2400, 2600), (5000, 0, 4990, 10), (1, 999, 40, 3)]
    for a, b, c, d in [*product((0, 1, 4, 10), repeat=4), *large]:
        assert fisher(a, b, c, d) == pytest.approx(stats.fisher_exact([[a, b], [c, d]]).pvalue, rel=1e-8)


@pytest.mark.parametrize("table", [(76, 4, 2, 3), (10, 0, 10, 0), (3, 7, 9, 1), (2500, 2500, 2400, 2600)])
def test_one_stratum_is_fishers_one_sided_test(table):
    expected = stats.fisher_exact([table[:2], table[2:]], alternative="greater").pvalue
    assert p_worse([Table(*table)]) == pytest.approx(expected, rel=0.002)


def test_strata_of_one_attempt_a_side_are_the_sign_test():
    strata = [Table(1, 0, 0, 1)] * 9 + [Table(0, 1, 1, 0)] * 2 + [Table(1, 0, 1, 0)] * 20
    assert p_worse(strata) == pytest.approx(stats.binomtest(9, 11, alternative="greater").pvalue)


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]
    assert holm([0.03, 0.02], [3, 1]) == pytest.approx([0.04, 0.04])


def over_baselines(attempts, usual, rate, *rule):
    """The exact chance of an alarm, and the mean attempts, over every baseline that could be drawn."""
    chances = stats.binom.pmf(range(attempts + 1), attempts, 1 - usual)
    likely = [
        (chance, outlook(Rule(attempts - n, n, *rule), rate))
        for n, chance in enumerate(chances)
        if chance > 1e-6
    ]
    return [sum(chance * found[part] for chance, found in likely) for part in (0, 1)]


@pytest.mark.parametrize("rate", [0.2, 0.5, 0.8, 0.95])
@pytest.mark.parametrize(("baseline", "first", "most"), [(10, 1, 16), (40, 5, 20)])
def test_stopping_early_keeps_false_alarms_within_the_level(rate, baseline, first, most):
    assert 0 < over_baselines(baseline, rate, rate, first, most, 0.05)[0] <= 0.05


def test_one_of_24_cells_at_half_is_found_on_a_small_budget():
    rule = (5, 40, 0.05 / 2 / 24)
    assert over_baselines(80, 0.95, 0.5, *rule)[0] >= 0.9
    assert 24 * over_baselines(80, 0.95, 0.95, *rule)[1] <= 170
