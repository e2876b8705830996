import numpy as np
from support import *

from dimred_cli.stats.factor_count import hull_ratios, major_factors


def counted(leading, candidates, components, size=40):
    eigenvalues = np.concatenate([leading, np.linspace(leading[-1] * 0.97, 0.3, size - len(leading))])
    return major_factors(eigenvalues, eigenvalues - 0.6, candidates, components).k


def test_a_tail_of_minor_factors_is_not_counted():
    assert counted([8, 4, 3, 1.5, 1.45, 1.4], candidates=6, components=6) == 3


def test_a_small_factor_counts_only_as_a_component_before_a_cliff():
    assert counted([8, 4, 1.5, 1], candidates=3, components=3) == 3
    assert counted([8, 4, 1.5, 1], candidates=3, components=2) == 2


def test_the_first_factor_is_kept_whenever_it_is_above_noise():
    assert [counted([1.5, 1.45, 1.4], candidates, 0) for candidates in (0, 1, 3)] == [0, 1, 1]


def test_only_the_inner_corners_of_the_hull_have_ratios():
    ratios = hull_ratios(np.array([0, 0.5, 0.55, 0.9, 0.85, 0.95]), np.arange(6))
    close(ratios, [np.nan, 0.5 / 0.2, np.nan, 0.2 / 0.025, np.nan, np.nan])
