import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from support import close

from dimred_cli.stats.factor_solution import cheapest_pairing


@pytest.mark.parametrize("k", [1, 2, 3, 7, 30])
@pytest.mark.parametrize("digits", [0, 1, 12])
def test_the_pairing_is_as_cheap_as_scipys_with_ties_or_without(k, digits):
    for costs in np.random.default_rng(k).standard_normal((30, k, k)).round(digits):
        columns = cheapest_pairing(costs)
        assert sorted(columns) == list(range(k))
        close(costs[np.arange(k), columns].sum(), costs[linear_sum_assignment(costs)].sum())
