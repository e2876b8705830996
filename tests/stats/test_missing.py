"""Any split of the rows, merged in any order, gives what NumPy gives for the whole."""

from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stats.splitting import LABELS, N, splits, total, values_of, weights_of
from support import close

from dimred_cli.stats.joint_moments import JointMoments
from dimred_cli.stats.missing import ImputedMoments, PairSums
from dimred_cli.stats.rows import Rows


@pytest.mark.parametrize("own_centres", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@given(splits())
def test_pair_sums(weighted, own_centres, split):
    rows = Rows(values_of(3, incomplete=True) + 1e5, has_missing=True, weights=weights_of(weighted))
    if own_centres:
        sums = total(PairSums.of(rows.at(part)) for part in split)
    else:
        sums = total(PairSums.of(rows.at(part)).about(np.full(3, 1e5)) for part in split)
    found = [sums.covariances(sampling_weights=False), sums.covariances(sampling_weights=True), sums.correlations()]
    counts, expected = np.empty((3, 3)), np.empty((3, 3, 3))
    for i, j in product(range(3), repeat=2):
        shared = ~np.isnan(rows.values[:, [i, j]]).any(axis=1)
        pair = rows.values[shared][:, [i, j]].T
        weights = rows.each_weight[shared]
        (first, covariance), (_, second) = np.cov(pair, fweights=weights.astype(int))
        counts[i, j] = shared.sum()
        expected[:, i, j] = covariance, np.cov(pair, aweights=weights)[0, 1], covariance / np.sqrt(first * second)
    close(sums.rows, counts, 0)
    close(found, expected)


def test_a_subset_of_pair_sums_still_merges():
    values = values_of(3)
    first = PairSums.of(Rows(values[:10])).subset(np.array([2, 0]))
    second = PairSums.of(Rows(values[10:, [2, 0]]))
    close((first + second).covariances(sampling_weights=False), np.cov(values[:, [2, 0]].T))


@given(st.floats(-5, 5))
def test_recentring_does_not_make_a_constant_vary(other_centre):
    rows = Rows(np.column_stack([np.full(N, 0.3), np.arange(N)]))
    sums = PairSums.of(rows).about(np.array([0.3, 0])) + PairSums.of(rows).about(np.array([other_centre, 0]))
    assert np.isnan(sums.correlations()[0, 1])


@pytest.mark.parametrize("offset", [0, 1e8])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("labels", [[], LABELS], ids=["no classes", "classes"])
@given(splits(), st.lists(st.floats(-20, 20), min_size=4, max_size=4))
def test_imputed_moments_serve_any_fill_values(labels, weighted, offset, split, fill):
    values = values_of(4, incomplete=True) + offset
    # Most parts lack the first variable, and every row has the last.
    values[3:, 0] = np.nan
    values[:, 3] = np.arange(N) + offset
    fill = np.array(fill) + offset
    classes = np.arange(N) % max(len(labels), 1)
    rows = Rows(values, True, weights_of(weighted), classes if labels else None, labels)
    moments = total(ImputedMoments.of(rows.at(part)) for part in split).filled(fill).moments
    moments = moments.in_order(labels) if labels else moments

    weights = rows.each_weight
    imputed = np.where(np.isnan(values), fill, values) - offset
    means = np.array([np.average(imputed, axis=0, weights=weights * (classes == code)) for code in np.unique(classes)])
    centred = imputed - means[classes]
    # A mean near 1e8 is rounded by 1e-8.
    tolerance = 1e-6 if offset else 1e-9
    assert moments.rows == N
    close(moments.counts, np.bincount(classes, weights))
    close(moments.squared_weights, weights @ weights)
    close(moments.means - offset, means, tolerance)
    close(moments.within.matrix / moments.n, centred.T * weights @ centred / weights.sum(), tolerance)


def test_imputed_moments_merge_with_complete_rows_and_with_rows_that_lack_a_variable():
    values = values_of(3)
    values[10:20, 2] = values[10:15, 0] = values[20:25, 1] = np.nan
    parts = [
        ImputedMoments.of_complete(JointMoments.of(Rows(values[:10]))),
        ImputedMoments.of(Rows(values[10:20, :2], has_missing=True)).with_empty_variable(),
        ImputedMoments.of(Rows(values[20:, ::-1], has_missing=True)).subset(np.array([2, 1, 0])),
    ]
    fill = np.array([5.0, -3, 0.5])
    imputed = np.where(np.isnan(values), fill, values)
    for first, second, third in permutations(parts):
        for merged in ((first + second) + third, first + (second + third)):
            moments = merged.filled(fill).moments
            close(moments.mean, imputed.mean(axis=0))
            close(moments.covariance().scatter.matrix, np.cov(imputed.T))
