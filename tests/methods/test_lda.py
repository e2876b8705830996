"""Discriminant axes and their tables, with shrinkage, --pca, --stepwise and --top."""

import json
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from methods.simulated import labelled, labelled_noise, most_variable, posteriors_in, sklearn_posteriors
from route import dataset_of
from scipy.linalg import eigh
from support import (
    IRIS,
    ROOT,
    WINE,
    R,
    cli,
    close,
    close_in_ratio,
    codes,
    lined_up,
    noise,
    read,
    sample,
    small_chunks,
    values,
    written,
)

import dimred_cli as dimred
from dimred_cli.methods.lda import fit_lda

R_DISCRIMINANT = json.loads((ROOT / "tests/reference/discriminant.json").read_text("utf-8"))
STEPWISE = f"lda {WINE} --target cultivar --stepwise"
CLASS_TABLES = ("steps", "classification-functions", "class-statistics", "box-m")


def scatters(data):
    x = data.drop(columns="y")
    means = x.groupby(data["y"]).transform("mean")
    return ((x - means).T @ (x - means)).to_numpy(), ((means - x.mean()).T @ (means - x.mean())).to_numpy()


def wine(data=None, **options):
    return dimred.lda(read(WINE) if data is None else data, target="cultivar", **options)


@pytest.mark.parametrize("name", R["lda"])
def test_matches_mass(name):
    expected = R["lda"][name]
    data = sample(name).join(read(ROOT / f"sample_data/{name}.csv")[expected["target"]])
    result = dimred.lda(data, columns=list(sample(name)), target=expected["target"])
    signs = np.sign((values(result, "coefficients") * expected["coefficients"]).sum(axis=0))
    close(values(result, "coefficients") * signs, expected["coefficients"], 1e-7)
    close(values(result, "scores")[:5] * signs, expected["scores"], 1e-7)
    close(values(result, "predictions")[expected["rows"]], expected["posteriors"], 1e-7)
    close(result.tables["variance"]["wilks_lambda"][0], expected["wilks"])
    close_in_ratio(result.tables["univariate"]["f"], expected["f"])


def test_the_tables_agree_with_their_definitions():
    data = labelled(60, 4)
    result, (within, between) = dimred.lda(data, target="y"), scatters(data)
    close(values(result, "within-scatter"), within)
    close(values(result, "between-scatter"), between)
    close(result.tables["variance"]["eigenvalue"], eigh(between, within)[0][:-3:-1])
    close(
        values(result, "standardized-coefficients"),
        values(result, "coefficients") * np.sqrt(np.diag(within) / 57)[:, None],
    )
    both = pd.concat([data.drop(columns="y"), result.tables["scores"][["LD1", "LD2"]]], axis=1)
    close(values(result, "loadings"), (both - both.groupby(data["y"]).transform("mean")).corr().iloc[:4, 4:])
    close(values(result, "centroids")[:, 2:], both.groupby(data["y"]).mean().iloc[:, 4:])
    close(values(result, "confusion"), pd.crosstab(data["y"], result.tables["predictions"]["predicted"]))


@pytest.mark.parametrize("toward", ["diagonal", "sphere", "identity"])
@pytest.mark.parametrize(("rows", "columns"), [(60, 5), (15, 40)])
def test_shrinkage_matches_its_definition(rows, columns, toward):
    data = labelled(rows, columns)
    within, between = scatters(data)
    target = {"diagonal": np.diag(within), "sphere": np.trace(within) / columns, "identity": 1}[toward] * np.eye(
        columns
    )
    spectrum, vectors = eigh(between, 0.7 * within + 0.3 * target)
    result = dimred.lda(data, target="y", shrinkage=0.3, shrink_toward=toward)
    close_in_ratio(result.tables["variance"]["eigenvalue"], spectrum[:-3:-1])
    found = values(result, "coefficients")
    close(found, lined_up(found, vectors[:, -2:] * np.sqrt(rows - 3)))
    assert result.tables["variance"]["p_value"].isna().all()


@pytest.mark.parametrize("scale", [1e2, 1e4, 1e6, 1e8])
def test_wide_shrinkage_is_accurate_beside_a_variable_in_large_units(scale):
    data = labelled(12, 30, classes=2)
    data["x1"] *= scale
    shrunken, separation = (scatters(data)[0] + np.eye(30)) / 2, data.groupby("y").mean().diff().iloc[1].to_numpy()
    units = np.sqrt(np.diag(shrunken))
    axis = np.linalg.solve(shrunken / np.outer(units, units), separation / units) / units
    found = values(dimred.lda(data, target="y", shrinkage=0.5, shrink_toward="identity"), "coefficients")[:, 0]
    close(found * np.sign(found @ separation) * units, axis * np.sqrt(10 / (axis @ separation)) * units, 1e-6)


def test_faint_shrinkage_gives_the_axis_without_spread_until_rounding_hides_it():
    data = labelled(12, 30, classes=2)
    within, separation = scatters(data)[0], data.groupby("y").mean().diff().iloc[1].to_numpy()
    outside = eigh(within)[1][:, :20]
    axis = outside @ outside.T @ separation
    found = values(dimred.lda(data, target="y", shrinkage=1e-15, shrink_toward="identity"), "coefficients")[:, 0]
    close(found * np.sign(found @ separation) / np.linalg.norm(found), axis / np.linalg.norm(axis))
    with pytest.raises(dimred.DataError, match="lost in rounding"):
        dimred.lda(data, target="y", shrinkage=1e-30)


def test_automatic_shrinkage_is_oas():
    data = labelled(30, 10)
    within = scatters(data)[0]
    squares = ((within / np.sqrt(np.outer(np.diag(within), np.diag(within)))) ** 2).sum()
    data["x1"] *= 1e6
    close(
        dimred.lda(data, target="y", shrinkage="auto").summary["shrinkage"],
        min(1, (squares + 100) / (28 * (squares - 10))),
    )


def test_pca_first_equals_lda_on_the_scores():
    data = labelled(30, 50)
    scores = dimred.pca(data, k=6, standardize=True).tables["scores"]
    direct = dimred.lda(data, target="y", pca=6, standardize=True)
    close(values(direct, "predictions"), values(dimred.lda(scores, target="y"), "predictions"))
    assert len(direct.tables["coefficients"]) == 50


def test_priors_change_classes_but_not_axes():
    data = read(IRIS)[:110]
    plain, equal = (dimred.lda(data, target="species", priors=priors) for priors in ("proportional", "equal"))
    close(values(equal, "coefficients"), values(plain, "coefficients"))
    close(equal.tables["variance"]["proportion"].sum(), 1)
    odds = values(plain, "predictions") / [50, 50, 10]
    close(values(equal, "predictions"), odds / odds.sum(axis=1, keepdims=True))
    cli("lda --target species --priors setosa=.5,virginica=.5", IRIS).fails(2, "versicolor")


def test_small_units_change_no_class():
    data = read(IRIS)
    small = (sample("iris") * 1e-5).assign(species=data["species"])
    close(*(values(dimred.lda(table, target="species"), "predictions") for table in (data, small)))


def test_numeric_labels_and_thousands_of_classes():
    data = labelled(6_000, 3, classes=2_000, separation=5)
    data["y"] = data["y"].str[1:].astype(float)
    result = dimred.lda(data, target="y")
    assert result.summary["k"] == 3 and result.tables["centroids"]["class"].tolist() == list(map(str, range(2_000)))


def test_a_row_without_a_label_is_still_predicted():
    data = read(IRIS)
    data.loc[3, "species"] = None
    table = cli("lda --target species --predictions -", written("a.csv", data)).warns("missing-labels").table()
    assert table.loc[3, "predicted"] == "setosa"


@pytest.mark.parametrize("name", R_DISCRIMINANT)
def test_stepwise_matches_r_and_is_repeated_in_each_fold(name):
    expected = R_DISCRIMINANT[name]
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


@pytest.mark.parametrize("name", R_DISCRIMINANT)
def test_the_named_tables_match_r(name):
    expected = R_DISCRIMINANT[name]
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


@pytest.mark.parametrize("missing", ["drop", "mean"])
def test_a_saved_model_needs_only_the_variables_that_stepwise_chose(missing):
    data = read(WINE)
    data.loc[3, "proline"] = np.nan
    written("a.csv", data)
    fitted = cli(
        f"lda a.csv --target cultivar --stepwise --missing {missing} --save m.json --table predictions"
    ).table()
    written("new.csv", data[R_DISCRIMINANT["wine"]["chosen"]])
    close(cli("apply m.json new.csv --table predictions").table().filter(like="p_"), fitted.filter(like="p_"))


def test_accuracy_counts_only_the_rows_that_were_fitted():
    data = read(WINE)
    data.loc[:4, "magnesium"] = np.nan
    result = wine(data, stepwise=True, cv=5, missing="drop")
    assert "magnesium" not in result.model.variables
    assert values(result, "confusion").sum() == values(result, "cv-confusion").sum() == result.summary["n"] == 173
    assert len(result.tables["univariate"]) == 13
    close(values(result, "box-m"), values(wine(data.dropna()[[*result.model.variables, "cultivar"]]), "box-m"))


def test_frequency_weights_are_copies_of_rows():
    data = read(WINE).assign(w=np.arange(178) % 4)
    weighted = wine(data, stepwise=True, weights="w")
    copied = wine(data.loc[data.index.repeat(data["w"])].drop(columns="w"), stepwise=True)
    for name in CLASS_TABLES:
        close_in_ratio(values(weighted, name), values(copied, name), 1e-8)


def test_equal_sampling_weights_change_nothing():
    weighted = wine(read(WINE).assign(w=250.5), stepwise=True, sampling_weights="w")
    for name in CLASS_TABLES:
        close_in_ratio(values(weighted, name), values(wine(stepwise=True), name), 1e-8)


def test_class_statistics_are_of_the_filled_rows():
    data = read(WINE)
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
    data = read(WINE)
    in_c = data["cultivar"] == "C"
    constant = data.assign(ash=data["ash"].mask(in_c, 0.1))
    dependent = data.assign(ash=data["ash"].mask(in_c, data["hue"] + data["alcohol"]))
    for singular in (constant, dependent, data[:135]):
        outcome = cli(f"lda {written('a.csv', singular)} --target cultivar --table box-m").ok()
        assert outcome.out == "m,chi2,df,p_value\n,,,\n"
    assert wine(data[:131]).tables["class-statistics"]["sd"].isna().sum() == 13


def test_a_result_pickles_before_its_later_tables_are_made():
    close_in_ratio(values(pickle.loads(pickle.dumps(wine())), "box-m")[0], R_DISCRIMINANT["wine"]["box"], 1e-8)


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
    cli(f"lda {WINE} --target cultivar --f-enter 5").fails(2, "--stepwise")
    cli(f"lda {WINE} --target cultivar --table steps").fails(2, "it needs --stepwise")


def test_stepwise_passes_over_a_code_for_the_class_and_says_so():
    data = read(WINE)
    result = wine(data.assign(code=pd.factorize(data["cultivar"])[0] * 1.5), stepwise=True)
    assert result.model.variables == R_DISCRIMINANT["wine"]["chosen"]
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
    assert ["Actual", "class", "Bristly", "붓꽃", "3", "Hit", "rate"] in lines
    assert ["Bristly", "50", "33.33%"] in [line[:3] for line in lines]
    assert "Bristly" in cli(f"{line} --plot scores=-").ok().out
    assert cli(f"{line} --table centroids").table()["class"].tolist() == [1, 2, 3]
    assert list(cli(f"{line} --table confusion").table()) == ["actual", "1", "2", "3"]


def test_classes_with_one_value_label_stay_apart():
    data = sample("iris").assign(kind=np.arange(150) // 50 + 1)
    pyreadstat.write_sav(data, "a.sav", variable_value_labels={"kind": {1: "Iris", 2: "Iris"}})
    assert "Iris (2)" in cli("lda a.sav --target kind").ok().out


def test_a_saved_model_needs_only_the_chosen_variables():
    data, new = labelled_noise(40, 60), noise(7, 60, seed=1)
    numbers = data.drop(columns="kind")
    report = cli("lda --target kind --top 5 --save m.json", written("a.csv", data)).ok().out
    assert "kept 5 of 60 variables" in report
    applied = cli("apply m.json --predictions -", written("b.csv", new[most_variable(numbers, 5)]))
    close(posteriors_in(applied), sklearn_posteriors(numbers, data["kind"], new, 5))


def test_a_transform_across_the_row_comes_first_and_keeps_every_column():
    counts = np.exp(noise(47, 60) + 4).round()
    logs = np.log1p(1e6 * counts.div(counts.sum(axis=1), axis=0))
    data = counts[:40].assign(kind=np.resize(["a", "b", "c"], 40))
    cli("lda --target kind --transform cpm,log1p --top 5 --save m.json", written("a.csv", data)).ok()
    applied = cli("apply m.json --predictions -", written("b.csv", counts[40:]))
    close(posteriors_in(applied), sklearn_posteriors(logs[:40], data["kind"], logs[40:], 5))


def test_stepwise_chooses_among_those_kept():
    line = f"lda {WINE} --target cultivar --stepwise --table steps"
    kept = ",".join(most_variable(sample("wine").drop(columns="cultivar", errors="ignore"), 6))
    pd.testing.assert_frame_equal(cli(f"{line} --top 6").table(), cli(f"{line} --columns {kept}").table())


def test_more_than_there_are_keeps_them_all():
    line = f"lda {IRIS} --target species --cv loo --table cv-predictions"
    assert cli(f"{line} --top 9").ok().out == cli(line).ok().out


def test_a_fit_is_frozen_and_pickles():
    data = dataset_of(read(IRIS), "lda", target="species")
    fit = fit_lda(data, data.options)
    close(pickle.loads(pickle.dumps(fit)).discriminant.eigenvalues, [32.1919, 0.2854], 1e-4)
    with pytest.raises(FrozenInstanceError):
        fit.model = None


def test_lda_keeps_rows_that_lack_only_a_variable_outside_top():
    data = read(IRIS)
    incomplete = data.assign(sepal_width=data["sepal_width"].mask(data.index % 3 == 0))
    result = dimred.lda(incomplete, target="species", top=2, cv=5, strict=True)
    expected = dimred.lda(data, target="species", columns="sepal_length,petal_length")
    assert result.summary["n"] == 150
    close(values(result, "coefficients"), values(expected, "coefficients"))
