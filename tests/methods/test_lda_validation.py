"""lda --cv: each row is predicted by a model that was fitted without it."""

import numpy as np
import pandas as pd
import pytest
from methods.simulated import THREE_FACTORS, labelled, labelled_noise, posteriors_in, sklearn_posteriors
from oracle import NUMBERS, mixed_table, posteriors
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import IRIS, WINE, cli, close, lined_up, message, noise, read, small_chunks, values, written

import dimred_cli as dimred


def wine(data=None, **options):
    return dimred.lda(read(WINE) if data is None else data, target="cultivar", **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"priors": "equal"},
        {"k": 1},
        {"shrinkage": "auto"},
        {"pca": 3, "standardize": True},
        {"priors": "c0=.6,c1=.3,c2=.1"},
    ],
)
def test_leave_one_out_equals_refitting(options):
    data = labelled(20, 4, separation=0.6)
    data.loc[20] = data.loc[0]
    refits = [dimred.lda(data.drop(row), target="y", **options).model.apply(data.loc[[row]]) for row in data.index]
    expected = np.vstack([values(refit, "predictions") for refit in refits])
    close(values(dimred.lda(data, target="y", cv="loo", **options), "cv-predictions"), expected)


def test_leave_one_out_on_iris():
    table = cli("lda --target species --cv loo --table cv-predictions", IRIS).table()
    assert (table.index[table["species"] != table["predicted"]] + 1).tolist() == [71, 84, 134]


@pytest.mark.parametrize("options", [{"shrinkage": "auto"}, {"pca": 40}])
def test_noise_is_classified_at_chance(options):
    summary = dimred.lda(labelled(120, 600, classes=2, separation=0), target="y", cv=5, **options).summary
    assert summary["training_accuracy"] > 0.7 and 0.35 < summary["cv_accuracy"] < 0.65


def test_replicates_stay_together_under_cv_group():
    samples = labelled(60, 50, classes=2, separation=0).assign(sample=[f"s{row}" for row in range(60)])
    data = pd.concat([samples] * 3, ignore_index=True)
    data.iloc[:, :50] += noise(180, 50, 5) * 0.1
    leaky, grouped = (
        dimred.lda(data, target="y", cv=10, cv_group=group).summary["cv_accuracy"] for group in (None, "sample")
    )
    assert leaky > 0.8 and 0.3 < grouped < 0.7


def test_folds_ignore_the_order_of_rows_and_the_size_of_pieces():
    data = labelled(90, 3, separation=0.5)
    expected = values(dimred.lda(data, target="y", cv=5), "cv-predictions")
    with small_chunks(300):
        found = values(dimred.lda(written("a.csv", data[::-1]), target="y", cv=5), "cv-predictions")
    close(found[::-1], expected)


def test_too_few_distinct_rows_for_the_folds_can_be_left_out_one_by_one():
    data = pd.DataFrame({"x": [0, 0, 0, 1] * 10 + [1, 1, 1, 0] * 10, "y": ["a"] * 40 + ["b"] * 40})
    cli("lda --target y --cv 10", written("a.csv", data)).fails(1, "2 distinct rows", "--cv loo")
    assert dimred.lda(data, target="y", cv="loo").summary["cv_accuracy"] == 0.75


def test_accuracy_appears_only_when_asked_and_says_which_it_is():
    assert "training_accuracy" not in cli("lda --target species --json", IRIS).json()["summary"]
    report = cli("lda --target species --cv 10", IRIS).ok().out
    assert "Cross-validated accuracy (10-fold)" in report and "optimistic" in report and "33.3%" in report


def test_cross_validation_is_not_fooled_by_selection_on_noise():
    result = dimred.lda(noise(60, 300).assign(y=["a", "b"] * 30), target="y", stepwise=True, cv=10)
    assert result.summary["training_accuracy"] > 0.95
    assert result.summary["cv_accuracy"] < 0.7


def test_a_fold_in_which_nothing_enters_predicts_by_its_priors():
    # The largest F is 233.9 in all the rows, and about half that in half of them.
    result = wine(stepwise=True, f_enter=230, cv=2)
    assert result.model.variables == ["flavanoids"]
    assert set(result.tables["cv-predictions"]["predicted"]) == {"B"}


@pytest.mark.parametrize("columns", [12, 200])
@pytest.mark.parametrize("folds", ["loo", "5 --cv-group batch"])
def test_each_fold_chooses_its_own_variables(columns, folds):
    data = labelled_noise(40, columns).assign(batch=np.resize(list("vwxyz"), 40))
    numbers = data.select_dtypes("number")
    expected = np.empty((40, 3))
    for held_out in data.groupby(data.index if folds == "loo" else "batch").groups.values():
        expected[held_out] = sklearn_posteriors(
            numbers.drop(held_out), data["kind"].drop(held_out), numbers.loc[held_out], 5
        )
    line = f"lda --target kind --top 5 --cv {folds} --table cv-predictions"
    close(posteriors_in(cli(line, written("a.csv", data))), expected)


def test_accuracy_on_noise_stays_at_chance():
    summary = cli("lda --target kind --top 100 --cv 10 --json", written("a.csv", labelled_noise(150, 1000))).json()[
        "summary"
    ]
    assert summary["p"] == 100
    assert summary["training_accuracy"] > 0.9
    assert abs(summary["cv_accuracy"] - 1 / 3) < 3 * np.sqrt(2 / 9 / 150)


def test_wide_folds_are_the_same_in_many_pieces():
    data = labelled_noise(60, 200).sort_values("kind").assign(count=np.resize([1, 2, 3, 1], 60))
    line = f"lda {written('a.csv', data)} --target kind --weights count --top 5 --cv 4 --table cv-predictions"
    whole = posteriors_in(cli(line))
    with small_chunks(20_000):
        close(posteriors_in(cli(line)), whole)


@pytest.mark.parametrize("step", ["l2", "snv", "cpm", "clr"])
def test_folds_do_not_depend_on_the_order_of_the_columns(step):
    data = np.exp(THREE_FACTORS).assign(y=np.where(THREE_FACTORS["x1"] + noise(400, 1, 7)["x1"] > 0, "a", "b"))
    fits = (dimred.lda(own, target="y", transform=step, pca=5, cv=5) for own in (data, data.iloc[:, ::-1]))
    close(*(fit.tables["cv-predictions"]["p_a"] for fit in fits))


def redundant_table():
    table = mixed_table(missing=0)
    numbers = table[NUMBERS].eval("total = x1 + x2 + x3")
    # The first two vary through one row together, and the third differs from x4 in another row alone.
    lone = np.eye(60)
    numbers = numbers.assign(first=lone[3], second=2 * lone[3], near=numbers["x4"] + lone[7])
    return pd.concat([numbers, pd.get_dummies(table["colour"], dtype=float)], axis=1), table["y"]


def test_directions_without_variance_change_no_score_and_no_test():
    x, y = redundant_table()
    found = dimred.lda(x, target=y, k="auto")
    expected = dimred.lda(x.drop(columns=["total", "second", "red"]), target=y, k="auto")
    close(values(found, "variance"), values(expected, "variance"))
    close(values(found, "scores"), lined_up(values(found, "scores"), values(expected, "scores")))
    assert "8 dimensions of 11" in message(found, "rank-deficient") and "'total'" in message(found, "rank-deficient")
    functions = values(dimred.lda(x, target=y), "classification-functions")
    close(softmax(x.to_numpy() @ functions[:-1] + functions[-1], axis=1), posteriors(x, y, x))


@pytest.mark.parametrize("more", [{}, {"k": 0.9999999}], ids=["formula", "refits"])
def test_each_fold_leaves_out_its_own_directions_without_variance(more):
    x, y = redundant_table()
    result = dimred.lda(x, target=y, cv="loo", **more)
    expected = [posteriors(x.drop(row), y.drop(row), x.loc[[row]])[0] for row in x.index]
    close(values(result, "cv-predictions"), expected, 1e-8)
    assert any("In some training sets" in warning.message for warning in result.warnings)


def test_the_digits_of_scikit_learn():
    x, y = load_digits(return_X_y=True)
    result = dimred.lda(x, target=y, cv="loo")
    predicted = result.tables["cv-predictions"]["predicted"].astype(int)
    # These are the rows that alone ink some pixel, and a few others.
    for row in {*np.flatnonzero(x[:, (x > 0).sum(axis=0) == 1].any(axis=1)), *range(5)}:
        refit = LinearDiscriminantAnalysis().fit(np.delete(x, row, axis=0), np.delete(y, row))
        assert predicted[row] == refit.predict(x[[row]])[0]
    assert result.summary["cv_accuracy"] > 0.95


@pytest.mark.parametrize("cv", [5, "loo"])
def test_a_fold_names_the_variables_that_it_leaves_out(cv):
    classes = np.arange(100) % 2
    table = noise(100, 2).assign(y=classes, test=np.append(1, classes[1:]), rare=np.eye(100)[7])
    result = dimred.lda(table, target="y", cv=cv)
    assert "'test'" in message(result, "perfect-separator") and "'rare'" in message(result, "rank-deficient")
    kept = dimred.lda(table, target="y", cv=cv, shrinkage=0.01, shrink_toward="sphere")
    assert kept.summary["cv_accuracy"] == 0.99 and not kept.warnings
