import json
import pickle

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support import *

import dimred_cli as dimred

EXPECTED = json.loads((ROOT / "tests/reference/discriminant.json").read_text("utf-8"))
WINE_FILE = ROOT / "sample_data/wine.csv"
STEPWISE = f"lda {WINE_FILE} --target cultivar --stepwise"
NEW_TABLES = ("steps", "classification-functions", "class-statistics", "box-m")


def wine(data=None, **options):
    return dimred.lda(read(WINE_FILE) if data is None else data, target="cultivar", **options)


@pytest.mark.parametrize("name", EXPECTED)
def test_stepwise_matches_r_and_is_repeated_in_each_fold(name):
    expected = EXPECTED[name]
    result = dimred.lda(ROOT / f"sample_data/{name}.csv", target=expected["target"], stepwise=True, cv="loo")
    steps = result.tables["steps"]
    assert list(steps) == ["step", "action", "variable", "f", "wilks_lambda"]
    assert steps["variable"].tolist() == expected["steps"]["variable"]
    assert steps["action"].tolist() == expected["steps"]["action"]
    close_in_ratio(steps["f"], expected["steps"]["f"])
    close_in_ratio(steps["wilks_lambda"], expected["steps"]["wilks_lambda"])
    assert result.model.variables == expected["chosen"]
    close(values(result, "predictions")[expected["rows"]], expected["posteriors"])
    close(values(result, "cv-predictions")[expected["rows"]], expected["held_out"])
    assert "Selection makes the tests optimistic" in str(result)


@pytest.mark.parametrize("name", EXPECTED)
def test_the_named_tables_match_r(name):
    expected = EXPECTED[name]
    path = ROOT / f"sample_data/{name}.csv"
    result = dimred.lda(path, target=expected["target"])
    close_in_ratio(values(result, "classification-functions"), expected["functions"])
    assert result.tables["classification-functions"]["variable"].iloc[-1] == "(constant)"
    close_in_ratio(values(result, "box-m")[0], expected["box"], 1e-8)
    with small_chunks(500):
        close_in_ratio(
            cli(f"lda {path} --target {expected['target']} --table box-m").table().iloc[0], expected["box"], 1e-8
        )
    classes = read(path).groupby(expected["target"])
    close(values(result, "class-statistics"), np.column_stack([classes.mean().stack(), classes.std().stack()]))


def test_cross_validation_is_not_fooled_by_selection_on_noise():
    result = dimred.lda(noise(60, 300).assign(y=["a", "b"] * 30), target="y", stepwise=True, cv=10)
    assert result.summary["training_accuracy"] > 0.95
    assert result.summary["cv_accuracy"] < 0.7


def test_a_fold_in_which_nothing_enters_predicts_by_its_priors():
    # The largest F is 233.9 in all the rows, and about half that in half of them.
    result = wine(stepwise=True, f_enter=230, cv=2)
    assert result.model.variables == ["flavanoids"]
    assert set(result.tables["cv-predictions"]["predicted"]) == {"B"}


@pytest.mark.parametrize("missing", ["drop", "mean"])
def test_a_saved_model_needs_only_the_chosen_variables(missing):
    data = read(WINE_FILE)
    data.loc[3, "proline"] = np.nan
    written("a.csv", data)
    fitted = cli(
        f"lda a.csv --target cultivar --stepwise --missing {missing} --save m.json --table predictions"
    ).table()
    written("new.csv", data[EXPECTED["wine"]["chosen"]])
    close(cli("apply m.json new.csv --table predictions").table().filter(like="p_"), fitted.filter(like="p_"))


def test_accuracy_counts_only_the_rows_that_were_fitted():
    data = read(WINE_FILE)
    data.loc[:4, "magnesium"] = np.nan
    result = wine(data, stepwise=True, cv=5, missing="drop")
    assert "magnesium" not in result.model.variables
    assert values(result, "confusion").sum() == values(result, "cv-confusion").sum() == result.summary["n"] == 173
    assert len(result.tables["univariate"]) == 13
    close(values(result, "box-m"), values(wine(data.dropna()[[*result.model.variables, "cultivar"]]), "box-m"))


def test_frequency_weights_are_copies_of_rows():
    data = read(WINE_FILE).assign(w=np.arange(178) % 4)
    weighted = wine(data, stepwise=True, weights="w")
    copied = wine(data.loc[data.index.repeat(data["w"])].drop(columns="w"), stepwise=True)
    for name in NEW_TABLES:
        close_in_ratio(values(weighted, name), values(copied, name), 1e-8)


def test_equal_sampling_weights_change_nothing():
    weighted = wine(read(WINE_FILE).assign(w=250.5), stepwise=True, sampling_weights="w")
    for name in NEW_TABLES:
        close_in_ratio(values(weighted, name), values(wine(stepwise=True), name), 1e-8)


def test_class_statistics_are_of_the_filled_rows():
    data = read(WINE_FILE)
    data.loc[::9, "ash"] = np.nan
    filled = wine(data.fillna({"ash": data["ash"].mean()}))
    close(values(wine(data, missing="mean"), "class-statistics"), values(filled, "class-statistics"))


@pytest.mark.parametrize("options", [{}, {"priors": "equal"}, {"shrinkage": 0.3}, {"pca": 4, "standardize": True}])
def test_classification_functions_give_the_posteriors(options):
    result = wine(**options)
    functions = values(result, "classification-functions")
    logs = sample("wine").to_numpy() @ functions[:-1] + functions[-1]
    odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    close(odds / odds.sum(axis=1, keepdims=True), values(result, "predictions"))


def test_box_m_is_empty_where_a_class_is_singular():
    data = read(WINE_FILE)
    in_c = data["cultivar"] == "C"
    constant = data.assign(ash=data["ash"].mask(in_c, 0.1))
    dependent = data.assign(ash=data["ash"].mask(in_c, data["hue"] + data["alcohol"]))
    for singular in (constant, dependent, data[:135]):
        outcome = cli(f"lda {written('a.csv', singular)} --target cultivar --table box-m").ok()
        assert outcome.out == "m,chi2,df,p_value\n,,,\n"
    assert wine(data[:131]).tables["class-statistics"]["sd"].isna().sum() == 13


def test_a_result_pickles_before_its_later_tables_are_made():
    close_in_ratio(values(pickle.loads(pickle.dumps(wine())), "box-m")[0], EXPECTED["wine"]["box"], 1e-8)


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--pca 3", 2, "which --pca replaces"),
        ("--shrinkage auto", 2, "do not hold under --shrinkage"),
        ("--f-enter 2", 2, "--f-remove 2.71 must be below --f-enter 2"),
        ("--f-enter 300", 1, "the largest F is 233.9, for 'flavanoids'"),
    ],
)
def test_stepwise_refusals(flags, code, words):
    cli(f"{STEPWISE} {flags}").fails(code, words)


def test_the_limits_and_the_steps_need_stepwise():
    cli(f"lda {WINE_FILE} --target cultivar --f-enter 5").fails(2, "--stepwise")
    cli(f"lda {WINE_FILE} --target cultivar --table steps").fails(2, "it needs --stepwise")


def test_stepwise_passes_over_a_code_for_the_class_and_says_so():
    data = read(WINE_FILE)
    result = wine(data.assign(code=pd.factorize(data["cultivar"])[0] * 1.5), stepwise=True)
    assert result.model.variables == EXPECTED["wine"]["chosen"]
    assert "perfect-separator" in codes(result)


def test_the_report_has_standardised_coefficients_and_hit_rates():
    report = cli(f"lda {ROOT}/sample_data/iris.csv --target species --cv loo").ok().out
    lines = [line.split() for line in report.splitlines()]
    assert ["versicolor", "0", "48", "2", "96.00%"] in lines
    assert ["petal_length", "0.947", "-0.401"] in lines


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_name_classes_in_reports_and_figures_but_not_in_tables(kind):
    data = sample("iris").assign(kind=np.arange(150) // 50 + 1)
    getattr(pyreadstat, f"write_{kind}")(data, f"a.{kind}", variable_value_labels={"kind": {1: "Bristly", 2: "붓꽃"}})
    line = f"lda a.{kind} --target kind"
    lines = [line.split() for line in cli(f"{line} --cv loo").ok().out.splitlines()]
    assert ["actual", "Bristly", "붓꽃", "3", "hit", "rate"] in lines
    assert ["Bristly", "50", "33.33%"] in [line[:3] for line in lines]
    assert "Bristly" in cli(f"{line} --plot scores=-").ok().out
    assert cli(f"{line} --table centroids").table()["class"].tolist() == [1, 2, 3]
    assert list(cli(f"{line} --table confusion").table()) == ["actual", "1", "2", "3"]


def test_classes_with_one_value_label_stay_apart():
    data = sample("iris").assign(kind=np.arange(150) // 50 + 1)
    pyreadstat.write_sav(data, "a.sav", variable_value_labels={"kind": {1: "Iris", 2: "Iris"}})
    assert "Iris (2)" in cli("lda a.sav --target kind").ok().out
