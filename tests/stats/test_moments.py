"""Any split of the rows, merged in any order, gives what NumPy gives for the whole."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from stats.splitting import LABELS, N, splits, total, values_of, weights_of
from support import close, close_in_ratio

from dimred_cli.core.merging import training_sets, tree_sum
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.correlation import MAX_LEVELS, Levels
from dimred_cli.stats.moments import Moments, TooManyClasses
from dimred_cli.stats.rows import Rows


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


@pytest.mark.parametrize("weighted", [False, True])
@given(splits())
def test_column_means(weighted, split):
    rows = Rows(values_of(4, incomplete=True), has_missing=True, weights=weights_of(weighted))
    found = total(ColumnMoments.of(rows.at(part)) for part in split)
    means, weights = np.ma.average(np.ma.masked_invalid(rows.values), axis=0, weights=rows.each_weight, returned=True)
    close(found.means, means)
    close(found.weights, weights)


@given(splits())
def test_levels(split):
    values = values_of(3, incomplete=True)
    values[:, :2] = values[:, :2].round()
    levels = total(Levels.of(Rows(values[part], has_missing=True)) for part in split)
    assert levels.items.tolist() == [0, 1]
    for found, column in zip(levels.values, values.T):
        assert found.tolist() == sorted(set(column[~np.isnan(column)]))[: MAX_LEVELS + 1]


SERIES = {
    "plain": lambda noise: noise,
    "large means": lambda noise: noise + 1e9,
    "drifting": lambda noise: noise + np.arange(len(noise))[:, None] * 1e3,
    "a jump": lambda noise: noise + 1e8 * (np.arange(len(noise)) > 10)[:, None],
    "an outlier first": lambda noise: np.vstack([noise[:1] + 1e7, noise[1:]]),
}


@pytest.mark.parametrize("series", SERIES)
@pytest.mark.parametrize("class_count", [0, 3, 40])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_sweep_in_blocks_is_as_accurate_as_exact_centring(monkeypatch, series, class_count, weighted):
    monkeypatch.setattr("dimred_cli.stats.moments._BLOCK_VALUES", 400)
    random = np.random.default_rng(0)
    n = 3_001
    values = np.asfortranarray(np.column_stack([SERIES[series](random.normal(size=(n, 3))), np.full(n, 0.1)]))
    # The first row then counts for almost nothing, however far out it is.
    weights = np.append(1e-20, random.uniform(0.1, 9, n - 1)) if weighted else np.ones(n)
    # The label "0" has no rows.
    classes = 1 + random.integers(max(class_count, 1), size=n)
    labels = list(map(str, range(class_count + 1)))
    rows = Rows(values, weights=weights if weighted else None, classes=classes if class_count else None, labels=labels)
    moments = Moments.of(rows)

    # Fractions make the means and the deviations from them exact.
    exact, exact_weights = (np.vectorize(Fraction)(array) for array in (values, weights))
    scatter = 0
    for code, mean in zip(np.unique(classes), moments.means):
        own, own_weights = exact[classes == code], exact_weights[classes == code]
        exact_mean = own_weights @ own / own_weights.sum()
        centred = (own - exact_mean).astype(float)
        scatter += centred.T * own_weights.astype(float) @ centred
        assert (np.abs(mean - exact_mean.astype(float)) <= 1e-13 * np.abs(values).max(axis=0)).all()
    sizes = np.sqrt(np.diag(scatter))
    assert (np.abs(moments.within.matrix - scatter) <= 1e-12 * np.outer(sizes, sizes)).all()
    close(moments.counts, np.bincount(classes, weights)[1:])
