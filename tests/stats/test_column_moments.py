import numpy as np
import pytest
from scipy import stats
from support import close_in_ratio

from dimred_cli.stats import drift
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.rows import Rows


def moments(values):
    return ColumnMoments.of(Rows(values), order=4)


@pytest.mark.parametrize("seed", range(5))
def test_any_split_gives_the_moments_of_the_whole(seed):
    random = np.random.default_rng(seed)
    values = 1e4 + random.lognormal(size=(200, 3))
    first, second, third = map(moments, np.split(values, [1, random.integers(2, 199)]))
    total = first + (second + third)
    close_in_ratio(total.means, values.mean(axis=0))
    close_in_ratio(total.variances(), values.var(axis=0, ddof=1))
    close_in_ratio(drift._kurtosis(total), stats.kurtosis(values, fisher=False))
    trimmed = np.sort(values, axis=0)[:-1]
    close_in_ratio(drift._trimmed_mean(total), trimmed.mean(axis=0))
    close_in_ratio(drift._trimmed_variance(total), trimmed.var(axis=0, ddof=1))


def test_a_constant_has_no_variance_at_all():
    assert (moments(np.full((7, 1), 0.1)) + moments(np.full((3, 1), 0.1))).variances() == 0
