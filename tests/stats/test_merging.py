"""Any split of the rows, merged in any order, gives what NumPy gives for the whole."""

from functools import reduce
from itertools import product
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close, close_in_ratio

from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.correlation import MAX_LEVELS, Levels
from dimred_cli.stats.missing import PairSums
from dimred_cli.stats.moments import Moments, TooManyClasses, training_sets, tree_sum
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Scatter

N = 30
LABELS = ["a", "b", "c"]


@st.composite
def splits(draw):
    """The positions of the rows in each part, some of which may be empty."""
    order = np.array(draw(st.permutations(range(N))))
    cuts = sorted(draw(st.lists(st.integers(0, N), max_size=8)))
    return np.split(order, cuts)


def values_of(p, gaps=False):
    random = np.random.default_rng(p)
    values = random.standard_normal((N, p)) + np.arange(p)
    if gaps:
        values[random.random((N, p)) < 0.25] = np.nan
    return values


def weights_of(weighted):
    return np.resize([1.0, 4, 2, 1, 3], N) if weighted else None


def total(parts):
    return reduce(add, parts)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("p", [3, 50])
@given(splits())
def test_moments_with_classes(p, weighted, split):
    classes = np.arange(N) % 3
    rows = Rows(values_of(p), weights=weights_of(weighted), classes=classes, labels=LABELS)
    weights = rows.each_weight
    moments = total(Moments.of(rows.at(part)) for part in split).in_order(LABELS)

    means = np.array([np.average(rows.values, axis=0, weights=weights * (classes == code)) for code in range(3)])
    centred = rows.values - means[classes]
    assert moments.rows == N
    close(moments.counts, np.bincount(classes, weights))
    close(moments.squared_weights, weights @ weights)
    close(moments.means, means)
    close(moments.within.matrix, centred.T * weights @ centred)
    close(moments.covariance().scatter.matrix, np.cov(rows.values.T, fweights=weights.astype(int)))


@given(splits())
def test_a_large_offset_costs_few_digits_and_a_constant_has_no_variance(split):
    values = np.column_stack([values_of(2) + 1e9, np.full(N, 0.1)])
    variances = tree_sum([Moments.of(Rows(values[part])) for part in split]).covariance().scatter.diagonal
    close_in_ratio(variances[:2], (values[:, :2] - 1e9).var(axis=0, ddof=1), 1e-6)
    assert variances[2] == 0


def test_classes_are_limited(monkeypatch):
    monkeypatch.setattr("dimred_cli.stats.moments.MAX_CLASSES", 2)
    classes = np.arange(N) % 2
    first = Moments.of(Rows(values_of(2), classes=classes, labels=LABELS[:2]))
    second = Moments.of(Rows(values_of(2), classes=classes, labels=LABELS[1:3]))
    with pytest.raises(TooManyClasses):
        first + second
    with pytest.raises(TooManyClasses):
        Moments.of(Rows(values_of(2), classes=np.arange(N) % 3, labels=LABELS))


@pytest.mark.parametrize("folds", [2, 3, 7])
def test_each_training_set_holds_all_the_other_parts(folds):
    values = values_of(3)
    split = np.array_split(np.arange(N), folds)
    parts = [Moments.of(Rows(values[part])) for part in split]
    for part, training in zip(split, training_sets(parts), strict=True):
        close(training.covariance().scatter.matrix, np.cov(np.delete(values, part, axis=0).T))


@pytest.mark.parametrize("p", [3, N, 50])
@given(splits())
def test_scatters_tall_and_wide(p, split):
    values = values_of(p)
    expected = values.T @ values
    scatter = total(Scatter.of_rows(values[part]) for part in split)
    basis = np.linspace(-1, 1, 2 * p).reshape(p, 2)
    assert scatter.is_wide == (p >= N)
    close(scatter.matrix, expected)
    close(scatter.diagonal, np.diag(expected))
    close(scatter.root.T @ scatter.root, expected)
    close(scatter.times(basis), expected @ basis)
    close_in_ratio(scatter.projected(basis).diagonal, ((values @ basis) ** 2).sum(axis=0))
    close(scatter.scaled(basis[:, 0]).matrix, expected * np.outer(basis[:, 0], basis[:, 0]))
    close(scatter.subset(np.array([2, 0])).matrix, expected[np.ix_([2, 0], [2, 0])])


@pytest.mark.parametrize("weighted", [False, True])
@given(splits())
def test_column_means(weighted, split):
    rows = Rows(values_of(4, gaps=True), has_missing=True, weights=weights_of(weighted))
    found = total(ColumnMoments.of(rows.at(part)) for part in split)
    means, weights = np.ma.average(np.ma.masked_invalid(rows.values), axis=0, weights=rows.each_weight, returned=True)
    close(found.means, means)
    close(found.weights, weights)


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


@given(splits())
def test_levels(split):
    values = values_of(3, gaps=True)
    values[:, :2] = values[:, :2].round()
    levels = total(Levels.of(Rows(values[part], has_missing=True)) for part in split)
    assert levels.items.tolist() == [0, 1]
    for found, column in zip(levels.values, values.T):
        assert found.tolist() == sorted(set(column[~np.isnan(column)]))[: MAX_LEVELS + 1]
