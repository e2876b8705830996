"""Imputation, regression on covariates, and scaling."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2
from support import (
    BFI,
    WINE,
    cli,
    close,
    eigenvalues_of,
    expected_eigenvalues,
    message,
    noise,
    read,
    sample,
    small_chunks,
    values,
    written,
)

import dimred_cli as dimred

ITEMS = read(BFI).loc[:, "A1":"C5"]


def batched(rows, columns, seed=0):
    """The batches come one after another, so the chunks of a file know different ones."""
    batch = np.arange(rows) * 4 // rows
    age = noise(rows, 1, seed + 1)["x1"]
    data = noise(rows, columns, seed).add(3 * batch + 2 * age, axis=0)
    return data.assign(batch=10 * batch, site=np.where(np.arange(rows) % 2, "서울", "b"), age=1e6 + age)


def residuals(data):
    design = pd.get_dummies(data[["batch", "site"]].astype(str)).assign(age=data["age"] - 1e6).to_numpy(float)
    variables = data.filter(like="x")
    return variables - design @ np.linalg.lstsq(design, variables)[0]


FLAGS = "--covariates batch,site,age --categorical batch"
OPTIONS = {"covariates": "batch,site,age", "categorical": "batch"}


@settings(max_examples=12)
@given(st.integers(16, 80), st.sampled_from([3, 6, 90]), st.integers(0, 99), st.sampled_from([300, 5_000]))
def test_the_result_is_that_of_the_least_squares_residuals(rows, columns, seed, chunk):
    data = batched(rows, columns, seed)
    with small_chunks(chunk * columns // 3):
        scores = cli(f"pca --k 2 {FLAGS} --scores - --bare --save m.json", written("a.csv", data)).table()
    close(scores, values(dimred.pca(residuals(data), k=2), "scores"), 1e-7)
    close(cli("apply m.json --bare", written("b.csv", data[-3:])).table(), scores[-3:], 1e-7)


def test_tests_lose_the_covariates_degrees_of_freedom():
    data = batched(60, 5)
    summary = dimred.fa(data, k=1, **OPTIONS).summary
    expected = -(60 - 5 - 1 - 15 / 6) * np.linalg.slogdet(residuals(data).corr()).logabsdet
    close([summary["n"], summary["bartlett_chi2"], summary["bartlett_p"]], [60, expected, chi2.sf(expected, 10)], 1e-7)


def test_weights_equal_repeated_rows_and_a_row_without_a_covariate_is_incomplete():
    data = batched(40, 3).assign(w=np.arange(40) % 3 + 1)
    data.loc[0, "age"] = data.loc[1, "site"] = np.nan
    weighted = dimred.pca(data, k=3, weights="w", **OPTIONS)
    repeated = data[2:].loc[data.index[2:].repeat(data["w"][2:])]
    close(weighted.tables["variance"]["eigenvalue"], expected_eigenvalues(residuals(repeated)), 1e-8)
    assert "age, batch or site (3)" in message(weighted, "missing-rows")
    close(weighted.tables["reconstruction"].filter(like="x")[2:], data.filter(like="x")[2:], 1e-7)
    cli(f"pca {FLAGS} --missing error", written("a.csv", data)).fails(1, "line 2", "'age'")


def test_a_new_category_is_an_error_with_its_row():
    data = batched(40, 3)
    cli(f"pca {FLAGS} --save m.json", written("a.csv", data)).ok()
    assert list(cli("apply m.json", written("b.csv", data.astype({"batch": float}))).table())[:2] == ["batch", "site"]
    cli("apply m.json", written("b.csv", data[:3].assign(batch=[0, 70, 0]))).fails(1, "line 3", "'batch'", "'70'")
    cli("apply m.json", written("b.csv", data.drop(columns="age"))).fails(1, "lacks 'age'")


@pytest.mark.parametrize(("rows", "columns"), [(24, 200), (400, 4)])
def test_clean_new_rows_are_flagged_about_as_often_as_alpha_says(rows, columns):
    flagged = []
    for seed in range(0, 16, 2):
        model = dimred.pca(batched(rows, columns, seed), k=2, alpha=0.05, **OPTIONS).model
        flagged.append(model.apply(batched(200, columns, 100 + seed)).tables["outliers"]["outlier"].mean())
    assert 0.01 < np.mean(flagged) < 0.09


@pytest.mark.parametrize(
    ("line", "code", "word"),
    [
        ("pca --covariates age --missing pairwise", 2, "drop or mean"),
        ("pca --protect age", 2, "--covariates"),
        ("pca --covariates age --protect age", 2, "Choose one"),
        ("pca --covariates age --protect twin", 1, "cannot be told apart"),
        ("lda --covariates age --target batch --protect batch", 2, "Leave out --protect"),
        ("pca --covariates age --target batch --protect batch --k target", 2, "Leave out --protect"),
        ("lda --covariates batch --target batch", 2, "Take it out of --covariates"),
        ("fa --covariates age --correlation spearman", 2, "least squares"),
        ("pca --covariates name", 1, "none that names each row"),
        ("pca --covariates age --columns x1,x2,twin", 1, "'twin'"),
    ],
)
def test_what_covariates_rule_out(line, code, word):
    data = batched(20, 3).assign(name=[f"n{at}" for at in range(20)], twin=lambda data: 2 * data["age"])
    cli(line, written("a.csv", data)).fails(code, word)


def test_categorical_numbers_are_passed_through_and_never_variables():
    result = dimred.pca(batched(20, 3), k=1, categorical="batch", exclude="age")
    assert result.model.variables == ["x1", "x2", "x3"] and list(result.tables["scores"]) == ["batch", "site", "PC1"]


def test_many_categories_cost_only_their_sums():
    data = noise(40_000, 5).assign(batch=[f"b{row % 1_999}" for row in range(40_000)], sex=["f", "m"] * 20_000)
    data.to_parquet("a.parquet")
    tracemalloc.start()
    found = eigenvalues_of("a.parquet --covariates sex,batch")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    numbers = data.assign(sex=data["sex"] == "f").set_index("batch").astype(float)
    within = (numbers - numbers.groupby("batch").transform("mean")).to_numpy()
    residuals = within[:, :5] - within[:, 5:] @ np.linalg.lstsq(within[:, 5:], within[:, :5])[0]
    close(found, expected_eigenvalues(pd.DataFrame(residuals)))
    # A column for each category would take 640 MB.
    assert peak < 100e6


def test_mean_imputation_equals_imputed_data():
    filled, expected = dimred.pca(ITEMS, k=2, missing="mean"), dimred.pca(ITEMS.fillna(ITEMS.mean()), k=2)
    close(values(filled, "scores"), values(expected, "scores"))


def test_a_model_of_complete_rows_imputes_with_its_own_means():
    model = dimred.fa(ITEMS.dropna(), k=1).model
    close(
        values(model.apply(ITEMS, missing="mean"), "scores"),
        values(model.apply(ITEMS.fillna(ITEMS.dropna().mean())), "scores"),
    )


def test_rows_without_any_answer_are_not_imputed():
    data = pd.concat([ITEMS[:200], pd.DataFrame(np.nan, range(200, 400), ITEMS.columns)])
    found, expected = (dimred.fa(table, k=2, missing="mean", bootstrap=3) for table in (data, ITEMS[:200]))
    assert found.summary == pytest.approx(expected.summary | {"n_dropped": 200})
    close(values(found, "intervals"), values(expected, "intervals"), 1e-7)
    assert found.tables["scores"]["F1"].isna().tolist() == [False] * 200 + [True] * 200


def test_pareto_scaling_divides_by_the_root_of_the_deviation():
    data = sample("wine")
    scaled = data / np.sqrt(data.std())
    result = dimred.pca(data, k=3, pareto=True)
    expected = dimred.pca(scaled, k=3)
    for table in ("variance", "loadings", "correlations", "scores", "covariance"):
        close(values(result, table), values(expected, table))
    close(values(result, "reconstruction"), values(expected, "reconstruction") * np.sqrt(data.std()).to_numpy())
    cli("pca --pareto --standardize", WINE).fails(2, "--pareto")
