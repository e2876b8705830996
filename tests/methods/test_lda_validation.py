"""lda --cv: each row is predicted by a model that was fitted without it."""

import numpy as np
import pandas as pd
import pytest
from methods.simulated import THREE_FACTORS, labelled, labelled_noise, posteriors_in, sklearn_posteriors
from support import IRIS, WINE, cli, close, noise, read, small_chunks, values, written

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
