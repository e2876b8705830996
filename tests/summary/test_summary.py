import pickle
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from route import options_of, summary_of
from support import close, close_in_ratio, noise

from dimred_cli.summary.dataset import preprocess

ROWS = 90
CUTS = st.tuples(st.integers(20, 35), st.integers(55, 70))
ORDERS = st.permutations(range(3))
SEEDS = st.integers(0, 999)


def table(seed):
    random = np.random.default_rng(seed)
    data = noise(ROWS, 4, seed) * [1, 10, 0.1, 3] + [0, 1e6, -5, 2]
    data = data.mask(random.random(data.shape) < 0.05)
    return data.assign(w=random.integers(1, 5, ROWS), y=random.choice(list("abc"), ROWS))


def merged(data, cuts, order, command="pca", **values):
    """The data summarised in three parts, which are merged in this order and then preprocessed."""
    options = options_of(command, **values)
    parts = [data[start:stop].reset_index(drop=True) for start, stop in pairwise([0, *sorted(cuts), ROWS])]
    return preprocess(reduce(add, (summary_of(parts[at], options) for at in order)), options)


@given(SEEDS, CUTS, ORDERS, st.sampled_from(["weights", "sampling_weights"]))
def test_parts_merged_in_any_order_give_the_covariances_of_the_whole(seed, cuts, order, kind):
    data = table(seed)
    found = merged(data, cuts, order, **{kind: "w"})
    complete = data.dropna()
    weights = {"fweights" if kind == "weights" else "aweights": complete["w"]}
    close_in_ratio(found.matrix.covariance.scatter.matrix, np.cov(complete.iloc[:, :4].T, **weights), 1e-7)
    assert found.size.n == (complete["w"].sum() if kind == "weights" else len(complete))
    close(found.summary.columns.low, data.iloc[:, :4].min(), 0)


@given(SEEDS, CUTS, ORDERS)
def test_pairwise_summaries_merge(seed, cuts, order):
    data = table(seed).iloc[:, :4]
    found = merged(data, cuts, order, missing="pairwise", standardize=True)
    close(found.matrix.covariance.correlation, data.corr())
    close(found.summary.columns.missing, data.isna().sum(), 0)


@given(SEEDS, CUTS, ORDERS, st.sampled_from(["drop", "mean"]))
def test_class_summaries_merge(seed, cuts, order, missing):
    data = table(seed).drop(columns="w")
    moments = merged(data, cuts, order, "lda", target="y", missing=missing).moments.in_order(list("abc"))
    rows = data.dropna() if missing == "drop" else data.fillna(data.mean(numeric_only=True))
    within = rows.iloc[:, :4] - rows.groupby("y").transform("mean")
    close(moments.means, rows.groupby("y").mean(), 1e-8)
    close(moments.within.matrix, within.T @ within, 1e-5)


@given(SEEDS, CUTS, ORDERS)
def test_imputation_and_covariates_are_fitted_after_merging(seed, cuts, order):
    data = table(seed)
    found = merged(data, cuts, order, missing="mean", covariates="w,y")
    filled = data.iloc[:, :4].fillna(data.mean(numeric_only=True))
    design = pd.get_dummies(data[["w", "y"]]).to_numpy(dtype=float)
    centred = (filled - filled.mean()).to_numpy()
    residuals = centred - design @ np.linalg.lstsq(design, centred, rcond=None)[0]
    close(found.matrix.pearson.scatter.matrix, np.cov(residuals.T), 1e-7)
    close(found.matrix.pearson.means, filled.mean(), 1e-8)


@pytest.mark.parametrize("missing", [None, "mean", "pairwise"])
def test_a_summary_pickles_and_does_not_grow_with_its_rows(missing):
    def pickled(rows):
        data = noise(rows, 5).mask(noise(rows, 5, 1) > 1)
        return pickle.dumps(summary_of(data, options_of(missing=missing)).statistics)

    assert len(pickled(3_000)) == len(pickled(30_000))
    assert pickle.loads(pickled(300)).complete.moments.rows == (noise(300, 5, 1) <= 1).all(axis=1).sum()
