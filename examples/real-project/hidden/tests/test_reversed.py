import pytest
from more_itertools import numeric_range


@pytest.mark.parametrize("bounds", [(0,), (3, 3), (5, 1), (1, 5, -1), (4,), (9, 0, -2)])
def test_a_reversed_numeric_range_is_like_a_reversed_range(bounds):
    assert list(reversed(numeric_range(*bounds))) == list(reversed(range(*bounds)))
