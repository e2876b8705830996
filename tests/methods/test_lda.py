import numpy as np
import pandas as pd
import pytest
from scipy.linalg import eigh
from support import *

import dimred_cli as dimred


def labelled(rows, columns, classes=3, gap=1.0, seed=0):
    labels = np.arange(rows) % classes
    data = noise(rows, columns, seed) + gap * noise(classes, columns, seed + 1).to_numpy()[labels]
    return (data * np.linspace(1, 4, columns)).assign(y=[f"c{label}" for label in labels])


def scatters(data):
    x = data.drop(columns="y")
    means = x.groupby(data["y"]).transform("mean")
    return ((x - means).T @ (x - means)).to_numpy(), ((means - x.mean()).T @ (means - x.mean())).to_numpy()


@pytest.mark.parametrize("name", R["lda"])
def test_matches_mass(name):
    expected = R["lda"][name]
    data = sample(name).join(read(ROOT / f"sample_data/{name}.csv")[expected["target"]])
    result = dimred.lda(data, target=expected["target"])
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
    shrunken, gap = (scatters(data)[0] + np.eye(30)) / 2, data.groupby("y").mean().diff().iloc[1].to_numpy()
    units = np.sqrt(np.diag(shrunken))
    axis = np.linalg.solve(shrunken / np.outer(units, units), gap / units) / units
    found = values(dimred.lda(data, target="y", shrinkage=0.5, shrink_toward="identity"), "coefficients")[:, 0]
    close(found * np.sign(found @ gap) * units, axis * np.sqrt(10 / (axis @ gap)) * units, 1e-6)


def test_faint_shrinkage_gives_the_axis_without_spread_until_rounding_hides_it():
    data = labelled(12, 30, classes=2)
    within, gap = scatters(data)[0], data.groupby("y").mean().diff().iloc[1].to_numpy()
    outside = eigh(within)[1][:, :20]
    axis = outside @ outside.T @ gap
    found = values(dimred.lda(data, target="y", shrinkage=1e-15, shrink_toward="identity"), "coefficients")[:, 0]
    close(found * np.sign(found @ gap) / np.linalg.norm(found), axis / np.linalg.norm(axis))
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
    data = labelled(20, 4, gap=0.6)
    data.loc[20] = data.loc[0]
    refits = [dimred.lda(data.drop(row), target="y", **options).model.apply(data.loc[[row]]) for row in data.index]
    expected = np.vstack([values(refit, "predictions") for refit in refits])
    close(values(dimred.lda(data, target="y", cv="loo", **options), "cv-predictions"), expected)


def test_leave_one_out_on_iris():
    table = cli("lda --target species --cv loo --table cv-predictions", IRIS).table()
    assert (table.index[table["species"] != table["predicted"]] + 1).tolist() == [71, 84, 134]


@pytest.mark.parametrize("options", [{"shrinkage": "auto"}, {"pca": 40}])
def test_noise_is_classified_at_chance(options):
    summary = dimred.lda(labelled(120, 600, classes=2, gap=0), target="y", cv=5, **options).summary
    assert summary["training_accuracy"] > 0.7 and 0.35 < summary["cv_accuracy"] < 0.65


def test_replicates_stay_together_under_cv_group():
    samples = labelled(60, 50, classes=2, gap=0).assign(sample=[f"s{row}" for row in range(60)])
    data = pd.concat([samples] * 3, ignore_index=True)
    data.iloc[:, :50] += noise(180, 50, 5) * 0.1
    leaky, grouped = (
        dimred.lda(data, target="y", cv=10, cv_group=group).summary["cv_accuracy"] for group in (None, "sample")
    )
    assert leaky > 0.8 and 0.3 < grouped < 0.7


def test_folds_ignore_the_order_of_rows_and_the_size_of_pieces():
    data = labelled(90, 3, gap=0.5)
    expected = values(dimred.lda(data, target="y", cv=5), "cv-predictions")
    with small_chunks(300):
        found = values(dimred.lda(written("a.csv", data[::-1]), target="y", cv=5), "cv-predictions")
    close(found[::-1], expected)


def test_too_few_distinct_rows_for_the_folds_can_be_left_out_one_by_one():
    data = pd.DataFrame({"x": [0, 0, 0, 1] * 10 + [1, 1, 1, 0] * 10, "y": ["a"] * 40 + ["b"] * 40})
    cli("lda --target y --cv 10", written("a.csv", data)).fails(1, "2 distinct rows", "--cv loo")
    assert dimred.lda(data, target="y", cv="loo").summary["cv_accuracy"] == 0.75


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
    data = labelled(6_000, 3, classes=2_000, gap=5)
    data["y"] = data["y"].str[1:].astype(float)
    result = dimred.lda(data, target="y")
    assert result.summary["k"] == 3 and result.tables["centroids"]["class"].tolist() == list(map(str, range(2_000)))


def test_a_row_without_a_label_is_still_predicted():
    data = read(IRIS)
    data.loc[3, "species"] = None
    table = cli("lda --target species --predictions -", written("a.csv", data)).warns("missing-labels").table()
    assert table.loc[3, "predicted"] == "setosa"


def test_accuracy_appears_only_when_asked_and_says_which_it_is():
    assert "training_accuracy" not in cli("lda --target species --json", IRIS).json()["summary"]
    report = cli("lda --target species --cv 10", IRIS).ok().out
    assert "Cross-validated accuracy (10-fold)" in report and "optimistic" in report and "33.3%" in report


def on_a_line():
    data = labelled(60, 3)
    data.iloc[:, :3] += (np.arange(60) % 3)[:, None] - data.groupby("y").transform("mean")
    return data


@pytest.mark.parametrize(
    ("data", "flags", "words"),
    [
        (labelled(30, 3).assign(y="a"), "", ["one class"]),
        (labelled(60, 3).assign(y=np.linspace(0, 1, 60).round(1).cumsum()), "", ["continuous"]),
        (labelled(30, 3).assign(code=np.arange(30) % 3), "", ["'code'", "separator", "--exclude"]),
        (labelled(30, 3).assign(code=np.arange(30) % 3), "--shrinkage 0.5", ["'code'", "--exclude"]),
        (labelled(30, 3).eval("both = x1 + x2"), "", ["'both'", "'x1'", "--shrinkage"]),
        (labelled(12, 30), "", ["30 variables", "--shrinkage", "--pca"]),
        (labelled(30, 5), "--k 3", ["maximum is 2"]),
        (on_a_line(), "--k 2", ["one line", "only one axis"]),
        (labelled(8, 2), "--cv 10", ["--cv 8"]),
    ],
)
def test_errors_name_the_cause_and_the_remedy(data, flags, words):
    cli(f"lda --target y {flags}", written("a.csv", data)).fails(1, *words)


def test_doubtful_classes_are_named():
    data = labelled(30, 3)
    data.loc[0, "y"] = "C0"
    cli("lda --target y --cv loo", written("a.csv", data)).warns("single-row-class", "'C0'").warns(
        "similar-labels", "'c0'"
    )
