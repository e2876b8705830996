"""Frequency weights and sampling weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BFI, cli, close, noise, read, sample, values, written

import dimred_cli as dimred

ITEMS = read(BFI).loc[:, "A1":"C5"]


@pytest.mark.parametrize(
    ("analysis", "options", "table"),
    [
        (dimred.pca, {"k": 2}, "variance"),
        (dimred.pca, {"k": 2, "correlation": "spearman"}, "variance"),
        (dimred.pca, {"k": 2, "correlation": "polychoric"}, "variance"),
        (dimred.pca, {"k": 2, "missing": "pairwise"}, "variance"),
        (dimred.pca, {"k": 2, "missing": "mean"}, "variance"),
        (dimred.fa, {"k": 2}, "items"),
        (dimred.fa, {"k": 2, "bootstrap": 5}, "intervals"),
        (dimred.lda, {"target": "sex"}, "variance"),
        (dimred.lda, {"target": "sex", "cv": 4}, "cv-confusion"),
        (dimred.select_k, {"standardize": True}, "curves"),
    ],
)
def test_weights_equal_repeated_rows(analysis, options, table):
    data = ITEMS[:300].assign(sex=read(BFI)["gender"].map({1: "m", 2: "f"}))
    weights = np.random.default_rng(0).integers(0, 4, len(data))
    weighted = analysis(data.assign(w=weights), weights="w", **options)
    repeated = analysis(data.loc[data.index.repeat(weights)], **options)
    np.testing.assert_allclose(values(weighted, table), values(repeated, table), rtol=1e-8, atol=1e-8)
    assert weighted.summary == pytest.approx(repeated.summary, abs=1e-6)


@given(st.floats(1e-6, 1e6))
def test_sampling_weights_have_no_scale(scale):
    data, weights = sample("holzinger"), np.linspace(0.2, 3, 301)
    result = dimred.pca(data.assign(w=weights * scale), sampling_weights="w", k=2)
    close(values(result, "covariance"), np.cov(data.T, aweights=weights))
    close(result.summary["n_effective"], weights.sum() ** 2 / (weights @ weights))


def test_invalid_weights_are_named():
    cli("pca --weights w", written("a.csv", noise(9, 2).assign(w=1.5))).fails(1, "line 2", "--sampling-weights")
    cli("pca --weights w", written("a.csv", noise(9, 2).assign(w=-1))).fails(1, "line 2", "negative")
