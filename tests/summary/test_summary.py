import pickle
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import *

from dimred_cli import DataError
from dimred_cli.summary.correlations import CORRELATIONS

ROWS = 90


def table(seed):
    random = np.random.default_rng(seed)
    data = noise(ROWS, 4, seed) * [1, 10, 0.1, 3] + [0, 1e6, -5, 2]
    data = data.mask(random.random(data.shape) < 0.05)
    return data.assign(w=random.integers(1, 5, ROWS), y=random.choice(list("abc"), ROWS))


def merged(data, cuts, order, options, **brief):
    edges = [0, *sorted(cuts), ROWS]
    parts = [data[start:stop].reset_index(drop=True) for start, stop in pairwise(edges)]
    return reduce(add, (summary_of(parts[at], options, **brief) for at in order))


CUTS = st.tuples(st.integers(20, 35), st.integers(55, 70))
ORDERS = st.permutations(range(3))


@given(st.integers(0, 999), CUTS, ORDERS, st.sampled_from(["weights", "sampling_weights"]))
def test_parts_merged_in_any_order_give_the_covariances_of_the_whole(seed, cuts, order, kind):
    data = table(seed)
    summary = merged(data, cuts, order, {kind: "w"})
    complete = data.dropna()
    weights = {"fweights" if kind == "weights" else "aweights": complete["w"]}
    close_in_ratio(summary.matrix(False).covariance.scatter.matrix, np.cov(complete.iloc[:, :4].T, **weights), 1e-7)
    assert summary.counts.n == (complete["w"].sum() if kind == "weights" else len(complete))
    close(summary.census.low, data.iloc[:, :4].min(), 0)


@given(st.integers(0, 999), CUTS, ORDERS)
def test_pairwise_summaries_merge(seed, cuts, order):
    data = table(seed).iloc[:, :4]
    summary = merged(data, cuts, order, {"missing": "pairwise"})
    close(summary.matrix(True).covariance.correlation, data.corr())
    close(summary.census.missing, data.isna().sum(), 0)


@given(st.integers(0, 999), CUTS, ORDERS)
def test_class_summaries_merge(seed, cuts, order):
    data = table(seed).drop(columns="w")
    moments = merged(data, cuts, order, {"target": "y"}, by_class=True).moments.in_order(list("abc"))
    close(moments.means, data.dropna().groupby("y").mean(), 1e-8)


def test_what_needs_all_the_rows_refuses_to_merge():
    data = table(0)
    filled = summary_of(data, {"missing": "mean"})
    ranked = summary_of(data, correlation=CORRELATIONS["spearman"], holds_rows=True)
    for first, second in [(filled, filled), (ranked, ranked), (summary_of(data), summary_of(data, {"exclude": "w"}))]:
        with pytest.raises(DataError, match="cannot be merged"):
            first + second


def test_a_summary_pickles_and_does_not_grow_with_its_rows():
    few, many = (pickle.dumps(summary_of(noise(rows, 5))) for rows in (300, 30_000))
    assert len(few) == len(many)
    close(pickle.loads(many).moments.mean, noise(30_000, 5).mean())
