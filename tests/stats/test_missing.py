"""Any split of the rows, merged in any order, gives what NumPy gives for the whole."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stats.splitting import N, splits, total, values_of, weights_of
from support import close

from dimred_cli.stats.missing import PairSums
from dimred_cli.stats.rows import Rows


def sums_about_own_means(rows):
    return PairSums.of(rows)


@pytest.mark.parametrize("own_centres", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@given(splits())
def test_pair_sums(weighted, own_centres, split):
    rows = Rows(values_of(3, gaps=True) + 1e5, has_missing=True, weights=weights_of(weighted))
    if own_centres:
        sums = total(sums_about_own_means(rows.at(part)) for part in split)
    else:
        sums = total(PairSums.of(rows.at(part)).about(np.full(3, 1e5)) for part in split)
    for i, j in product(range(3), repeat=2):
        shared = ~np.isnan(rows.values[:, [i, j]]).any(axis=1)
        pair = rows.values[shared][:, [i, j]].T
        weights = rows.each_weight[shared]
        expected = np.cov(pair, fweights=weights.astype(int))
        assert sums.rows[i, j] == shared.sum()
        close(sums.covariances(sampling_weights=False)[i, j], expected[0, 1])
        close(sums.covariances(sampling_weights=True)[i, j], np.cov(pair, aweights=weights)[0, 1])
        close(sums.correlations()[i, j], expected[0, 1] / np.sqrt(expected[0, 0] * expected[1, 1]))


def test_a_subset_of_pair_sums_still_merges():
    values = values_of(3)
    first = sums_about_own_means(Rows(values[:10])).subset(np.array([2, 0]))
    second = sums_about_own_means(Rows(values[10:, [2, 0]]))
    close((first + second).covariances(sampling_weights=False), np.cov(values[:, [2, 0]].T))


@given(st.floats(-5, 5))
def test_recentring_does_not_make_a_constant_vary(other_centre):
    rows = Rows(np.column_stack([np.full(N, 0.3), np.arange(N)]))
    sums = PairSums.of(rows).about(np.array([0.3, 0])) + PairSums.of(rows).about(np.array([other_centre, 0]))
    assert np.isnan(sums.correlations()[0, 1])
