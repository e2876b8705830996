import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import *

import dimred_cli as dimred

ITEMS = read(BFI).loc[:, "A1":"C5"]


def matrix_of(data, **options):
    return values(dimred.pca(data, k=1, standardize=True, **options), "covariance")


def two_by_two(*counts):
    return pd.DataFrame(np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], counts, axis=0), columns=["a", "b"])


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        ("pairwise", {"missing": "pairwise"}, 1e-10),
        ("spearman", {"correlation": "spearman"}, 1e-10),
        ("spearman_pairwise", {"correlation": "spearman", "missing": "pairwise"}, 1e-10),
        ("polychoric", {"correlation": "polychoric"}, 1e-3),
    ],
)
def test_correlations_match_r(name, options, tolerance):
    close(matrix_of(ITEMS, **options), R["correlations"][name], tolerance)
    with small_pieces(5_000):
        close(matrix_of(BFI, columns="A1:C5", **options), R["correlations"][name], tolerance)


def test_tetrachoric_correlations():
    close(matrix_of((ITEMS.dropna() > 3) * 1, correlation="polychoric"), R["correlations"]["tetrachoric"], 1e-3)
    close(matrix_of(two_by_two(40, 10, 10, 40), correlation="polychoric")[0, 1], np.sin(0.3 * np.pi), 1e-6)
    result = dimred.pca(two_by_two(40, 0, 10, 50), k=1, correlation="polychoric")
    assert 0.9 < values(result, "covariance")[0, 1] < 1 and "a with b" in message(result, "empty-cell")


def test_latent_correlations_are_recovered_beside_continuous_columns():
    truth = np.full((4, 4), 0.6) + 0.4 * np.eye(4)
    data = with_correlations(truth, 30_000)
    data["x1"] = np.array([1, 2, 5])[np.digitize(data["x1"], [-0.2, 1.2])]
    data["x2"] = (data["x2"] > 0.7) * 1
    close(matrix_of(data, correlation="polychoric"), truth, 0.015)


def test_the_report_speaks_of_rating_scales_gaps_and_approximations():
    assert "--correlation polychoric" in str(dimred.fa(ITEMS, k=2))
    result = dimred.fa(ITEMS, k=2, correlation="polychoric", missing="pairwise")
    report = " ".join(str(result).split())
    assert "are approximate" in report and "A2 (27)" in report and "approximate-scores" in codes(result)
    present = ITEMS.notna().astype(int)
    assert result.summary["n"] == (present.T @ present).min().min()
    assert result.tables["scores"]["F1"].isna().equals(ITEMS.isna().any(axis=1))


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


def test_a_matrix_as_a_paper_prints_it():
    text = "Variable,1,2,3\nAnxiety,—\nMood,.45**,—\nSleep,-.20*,.10,—\n"
    table = cli("pca --matrix --n 99 --k 1 --strict --table covariance", written("r.csv", text)).table()
    close(table[["Anxiety", "Mood", "Sleep"]], [[1, 0.45, -0.2], [0.45, 1, 0.1], [-0.2, 0.1, 1]])


def test_unfit_weights_are_named():
    cli("pca --weights w", written("a.csv", noise(9, 2).assign(w=1.5))).fails(1, "line 2", "--sampling-weights")
    cli("pca --weights w", written("a.csv", noise(9, 2).assign(w=-1))).fails(1, "line 2", "negative")


@pytest.mark.parametrize("named_rows", [False, True])
@pytest.mark.parametrize("shape", ["full", "lower", "ragged"])
def test_a_published_matrix_gives_the_fit_of_its_rows(shape, named_rows):
    matrix = sample("holzinger").corr()
    text = (matrix if shape == "full" else matrix.where(np.tri(9, dtype=bool))).to_csv(index=named_rows)
    text = "\n".join(line.rstrip(",") for line in text.splitlines()) if shape == "ragged" else text
    found = cli("fa --matrix --n 301 --k 3 --json", written("r.csv", text)).json()
    close(found["summary"]["chi2"], R["factanal"]["holzinger"]["chi2"], 1e-5)
    assert [row["variable"] for row in found["tables"]["loadings"]] == list(matrix)


def test_a_covariance_matrix_keeps_its_units():
    result = dimred.pca(sample("iris").cov(), matrix=True, n=150, k=2)
    close(result.tables["variance"]["eigenvalue"], R["prcomp"]["iris"]["covariance"]["eigenvalues"])


def test_faulty_matrices():
    cli("pca --matrix --n 50", written("r.csv", "a,b\n1,.5\n.4,1\n")).fails(1, "'b'", "'a'", "not symmetric")
    cli("pca --matrix --n 50", written("r.csv", "a,b\n1,1.5\n1.5,1\n")).fails(1, "'b'", "1.5", "impossible")
    path = written("r.csv", "a,b,c\n1,.9,.9\n.9,1,-.9\n.9,-.9,1\n")
    table = cli("pca --matrix --n 50 --variance -", path).warns("not-positive-definite").table()
    assert (table["eigenvalue"] > 0).all() and table["eigenvalue"].sum() == pytest.approx(3)
    cli("fa --matrix --n 50 --k 1", path).warns("not-positive-definite")
    cli("pca", path).warns("looks-like-matrix", "--matrix")
    assert "scores: --matrix gives no rows" in cli("pca --matrix --n 50 --out o", path).ok().out


def test_reliability_matches_psych():
    result, expected = dimred.fa(sample("bfi"), k=5, rotation="oblimin"), R["alpha"]
    items = result.tables["items"][:5]
    scale = result.tables["reliability"].set_index("factor").loc[items["factor"][0]]
    close(scale[["items", "alpha", "standardized_alpha"]], [5, expected["alpha"], expected["standardized"]])
    close(items[["item_total", "alpha_if_dropped"]].T, [expected["item_total"], expected["if_dropped"]])
    common = result.tables["groups"]["loading"][:5].abs().sum() ** 2
    close(scale["omega"], common / (common + result.tables["communalities"]["uniqueness"][:5].sum()))


def test_bootstrap_intervals_have_the_width_of_sampling_error():
    pattern = np.kron(np.eye(2), np.full((4, 1), 0.7))
    population = pattern @ pattern.T + 0.51 * np.eye(8)
    table = dimred.fa(with_correlations(population, 500), k=2, starts=2, bootstrap=200).tables["intervals"]
    assert ((table["low"] < table["estimate"]) & (table["estimate"] < table["high"])).all()
    samples = (noise(500, 4, seed) @ np.linalg.cholesky(population[:4, :4]).T for seed in range(40))
    spread = np.std([values(dimred.fa(rows, k=1), "loadings") for rows in samples])
    close_in_ratio((table["high"] - table["low"])[table["estimate"] > 0.5].mean(), 2 * 1.96 * spread, 0.15)


@pytest.mark.parametrize(
    "line",
    [
        "pca --matrix",
        "pca --matrix --n 9 --scores s.csv",
        "pca --matrix --n 9 --save m.json",
        "pca --matrix --n 9 --weights w",
        "pca --matrix --n 9 --k cv",
        "fa --matrix --n 9 --bootstrap 9",
        "fa --missing pairwise --bootstrap 9",
        "fa --table intervals",
        "pca --missing mean --k cv",
        "pca --k target",
        "pca --weights a --sampling-weights b",
        "lda",
        "lda --target y --missing pairwise",
        "lda --target y --missing mean --cv 5",
        "lda --target y --weights w --cv loo",
        "select-k --rule bic",
    ],
)
def test_options_that_cannot_work_together_are_refused_before_reading(line):
    assert "absent.csv" not in cli(line, "absent.csv").fails(2).err


@pytest.mark.parametrize(
    "line", ["pca", "pca --k cv", "pca --correlation polychoric", "fa --k 1 --bootstrap 4", "lda", "lda --cv 2"]
)
def test_the_warning_on_gaps_advises_just_the_policies_that_work(line):
    line += " --target gender --columns A1:A5"
    warning = next(text for text in cli(line, BFI).ok().err.splitlines() if "[missing-rows]" in text)
    for policy in ("drop", "mean", "pairwise"):
        assert (policy in warning) == (cli(f"{line} --missing {policy}", BFI).code == 0), policy
