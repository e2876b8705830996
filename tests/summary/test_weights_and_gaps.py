import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import *

import dimred_cli as dimred

ITEMS = read(BFI).loc[:, "A1":"C5"]


def test_mean_filling_equals_filled_data():
    filled, expected = dimred.pca(ITEMS, k=2, missing="mean"), dimred.pca(ITEMS.fillna(ITEMS.mean()), k=2)
    close(values(filled, "scores"), values(expected, "scores"))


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


def test_folds_ignore_the_scale_of_sampling_weights():
    data, weights = read(HOLZINGER), np.resize([1, 2, 3], 301)
    fits = (
        dimred.lda(data.assign(w=weights * scale), target="school", sampling_weights="w", cv=5) for scale in (1, 0.37)
    )
    close(*(values(fit, "cv-predictions") for fit in fits))


def test_unfit_weights_are_named():
    cli("pca --weights w", written("a.csv", noise(9, 2).assign(w=1.5))).fails(1, "line 2", "--sampling-weights")
    cli("pca --weights w", written("a.csv", noise(9, 2).assign(w=-1))).fails(1, "line 2", "negative")


def test_a_model_of_complete_rows_imputes_with_its_own_means_and_folds_refuse_imputation():
    model = dimred.fa(ITEMS.dropna(), k=1).model
    close(
        values(model.apply(ITEMS, missing="mean"), "scores"),
        values(model.apply(ITEMS.fillna(ITEMS.dropna().mean())), "scores"),
    )
    cli("pca --missing mean --k cv", BFI).fails(2, "leak")


def test_rows_without_any_answer_are_not_filled():
    data = pd.concat([ITEMS[:200], pd.DataFrame(np.nan, range(200, 400), ITEMS.columns)])
    found, expected = (dimred.fa(table, k=2, missing="mean", bootstrap=3) for table in (data, ITEMS[:200]))
    assert found.summary == pytest.approx(expected.summary | {"n_dropped": 200})
    close(values(found, "intervals"), values(expected, "intervals"), 1e-7)
    assert found.tables["scores"]["F1"].isna().tolist() == [False] * 200 + [True] * 200


def test_pairwise_scores_need_a_complete_row():
    data = noise(90, 3).mask(np.resize(np.eye(3, dtype=bool), (90, 3)))
    line = f"pca {written('a.csv', data)} --k 1 --missing pairwise"
    cli(f"{line} --scores s.csv").fails(1, "every row has a missing value", "--missing mean")
    assert cli(f"{line} --missing mean --scores -").table()["PC1"].notna().all()
    assert (
        "scores: every row has a missing value" in cli(f"{line} --out o").ok().out and not Path("o/scores.csv").exists()
    )
    assert "364 incomplete rows" in " ".join(cli("pca --columns A1:O5 --missing pairwise", BFI).out.split())
