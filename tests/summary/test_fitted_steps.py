"""Every route to a fit, under every combination of the fitted steps, against pandas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from oracle import NUMBERS, STEPS, held_out_posteriors, mixed_scales, mixed_table, posteriors, prepared, usable
from support import cli, close, codes, noise, read, small_chunks, values, written

import dimred_cli as dimred
from dimred_cli.estimators import LDA, PCA

pytestmark = pytest.mark.filterwarnings("ignore::dimred_cli.estimators.DimredWarning")

SEEDS = st.integers(0, 1_000)
ALL_STEPS = st.fixed_dictionaries(
    {
        "one_hot": st.sampled_from([(), ("colour", "size")]),
        "missing": st.sampled_from(["drop", "mean", "half-min"]),
        "transform": st.sampled_from(list(STEPS)),
        "covariates": st.sampled_from([(), ("age", "batch")]),
    }
)


def flags(steps):
    given = {name: ",".join(own) if isinstance(own, tuple) else own for name, own in steps.items() if own}
    return " ".join(f"--{name.replace('_', '-')} '{own}'" for name, own in given.items()) + " --columns x1:x4"


def standardized_eigenvalues(variables):
    return np.linalg.eigvalsh((variables / mixed_scales(variables)).cov())[::-1]


def can_be_summed(steps):
    return steps["missing"] == "drop" or steps["transform"] != "cpm,log1p"


@settings(max_examples=25)
@given(SEEDS, ALL_STEPS, st.booleans())
def test_a_fit_in_chunks_and_its_saved_model(seed, steps, protects):
    steps |= {"protect": ("y",) if protects and steps["covariates"] else ()}
    table = mixed_table(seed=seed)
    rows = usable(table, **steps)
    variables = prepared(rows, rows, **steps)
    with small_chunks(900):
        line = f"pca {written('a.csv', table)} {flags(steps)} --standardize --k 3"
        fit = cli(f"{line} --variance - --loadings l.csv --save m.json").table()
    close(fit["eigenvalue"][:4], standardized_eigenvalues(variables)[:4])
    axes = read("l.csv").set_index("variable")
    assert list(axes.index) == list(variables)

    new = usable(mixed_table(20, seed + 1), **steps).drop(columns="y")
    scores = cli(f"apply m.json {written('new.csv', new)} --bare").table()
    close(scores, (prepared(rows, new, **steps) - variables.mean()) / mixed_scales(variables) @ axes)


@settings(max_examples=12)
@given(SEEDS, ALL_STEPS, st.sampled_from(["site", None]))
def test_lda_refits_every_step_in_each_fold(seed, steps, group):
    table = mixed_table(90 if group else 45, seed, 0.04)
    # With a constant total, the logarithms of the shares are all but dependent.
    tolerance = 1e-6 if steps["transform"] == "cpm,log1p" else 1e-9
    rows = usable(table, **steps)
    assume(min(rows[column].value_counts().min() for column in ("y", "colour", "size", "batch")) > 3)
    line = f"lda {written('a.csv', table)} {flags(steps)} --target y --cv loo --table cv-predictions"
    with small_chunks(1_500):
        found = cli(line + (f" --cv-group {group}" if group else "")).table()
    expected = held_out_posteriors(table, table[group] if group else table.index.to_series(), **steps)
    close(found[["p_a", "p_b", "p_c"]], expected, tolerance)


@settings(max_examples=15)
@given(SEEDS, ALL_STEPS)
def test_the_target_rule_refits_every_step_in_each_fold(seed, steps):
    table = mixed_table(90, seed).assign(outcome=lambda table: table["x1"].fillna(3) + noise(90, 1, seed + 1)["x1"])
    rows = usable(table, **steps)
    errors = []
    for _, test in rows.groupby("site"):
        training = rows.drop(test.index)
        fitted, held_out = (prepared(training, own, **steps) for own in (training, test))
        fitted, held_out = ((own - fitted.mean()) / mixed_scales(fitted) for own in (fitted, held_out))
        axes = np.linalg.eigh(fitted.cov())[1][:, -2:]
        slopes = np.linalg.lstsq(fitted @ axes, training["outcome"] - training["outcome"].mean())[0]
        errors += list(held_out @ axes @ slopes + training["outcome"].mean() - test["outcome"])
    line = f"select-k {written('a.csv', table)} {flags(steps)} --standardize --target outcome --rule target"
    close(cli(f"{line} --cv-group site --cv loo --table curves").table()["target_error"][1], np.mean(np.square(errors)))


@settings(max_examples=20)
@given(SEEDS, ALL_STEPS)
def test_each_group_has_its_own_steps(seed, steps):
    table = mixed_table(160, seed).assign(half=np.resize(["first", "second"], 160))
    with small_chunks(4_000):
        line = f"pca {written('a.csv', table)} {flags(steps)} --standardize --k 1 --by half --table by-loadings"
        found = cli(line).table()
    for half, rows in usable(table, **steps).groupby("half"):
        variables = prepared(rows, rows, **steps)
        axis = np.linalg.eigh((variables / mixed_scales(variables)).cov())[1][:, -1]
        close(abs(found.loc[found["group"] == half, "PC1"] @ axis), 1)


@settings(max_examples=20)
@given(SEEDS, ALL_STEPS.filter(can_be_summed))
def test_summaries_that_lack_categories_and_classes_merge_to_the_fit_of_all_rows(seed, steps):
    steps |= {"covariates": ()}
    table = mixed_table(seed=seed).sort_values(["colour", "y"], ignore_index=True)
    for number, part in enumerate((table[:8], table[8:-2], table[-2:])):
        cli(f"summarize {written('a.csv', part)} {flags(steps)} --target y --save {number}.dimred").ok()
    rows = usable(table, **steps)
    variables = prepared(rows, rows, **steps)
    found = cli("pca 0.dimred 1.dimred 2.dimred --standardize --k 1 --variance -").table()
    close(found["eigenvalue"][:4], standardized_eigenvalues(variables)[:4])
    cli("lda 2.dimred 0.dimred 1.dimred --save m.json").ok()
    found = cli(f"apply m.json {written('a.csv', rows)} --predictions - --bare").table()
    close(found.iloc[:, 1:], posteriors(variables, rows["y"], variables), 1e-6)


@settings(max_examples=25)
@given(SEEDS, ALL_STEPS, st.booleans())
def test_the_estimators_take_the_same_steps(seed, steps, in_batches):
    table = mixed_table(seed=seed)
    x = table[[*steps["one_hot"], *NUMBERS, *steps["covariates"]]]
    parameters = {name.replace("transform", "transforms"): own or None for name, own in steps.items()}
    pca, lda = PCA(3, standardize=True, **parameters), LDA(**parameters)
    for estimator in (pca, lda):
        if in_batches and can_be_summed(steps):
            estimator.partial_fit(x[:5], table["y"][:5]).partial_fit(x[5:], table["y"][5:])
        else:
            estimator.fit(x, table["y"])
    rows = usable(table, **steps)
    variables = prepared(rows, rows, **steps)
    close(pca.explained_variance_, standardized_eigenvalues(variables)[:3])
    close(lda.predict_proba(x.loc[rows.index]), posteriors(variables, rows["y"], variables), 1e-6)
    lda.save("m.json")
    applied = dimred.load("m.json").apply(rows)
    close(values(applied, "predictions")[:, -3:], posteriors(variables, rows["y"], variables), 1e-6)
    assert applied.summary["accuracy"] == lda.score(x.loc[rows.index], rows["y"])


@pytest.mark.parametrize("missing", ["drop", "mean", "half-min"])
@pytest.mark.parametrize("more", [{}, {"shrinkage": 0.2}, {"covariates": "batch"}])
def test_leaving_out_one_of_a_weighted_row_equals_leaving_out_one_of_its_repeats(missing, more):
    table = mixed_table(70).assign(w=np.resize([1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3, 0], 70))
    options = {"columns": "x1:x4", "one_hot": "colour", "target": "y", "cv": "loo", "missing": missing, **more}
    weighted = dimred.lda(table, weights="w", **options).tables["cv-predictions"]
    repeats = table.index.repeat(table["w"])
    close(weighted.loc[repeats, "p_a"], dimred.lda(table.loc[repeats], **options).tables["cv-predictions"]["p_a"])


def test_leaving_out_one_observation_of_a_table_of_counts():
    table = mixed_table(400, missing=0)[["colour", "size", "y"]]
    counts = table.value_counts().reset_index()
    found = dimred.lda(counts, target="y", one_hot="colour,size", weights="count", cv="loo").tables["cv-predictions"]
    indicators = pd.get_dummies(table[["colour", "size"]], dtype=float)
    for (_, cell), posterior in zip(counts.iterrows(), found["p_a"]):
        row = (table == cell[table.columns]).all(axis=1).idxmax()
        close(posterior, posteriors(indicators.drop(row), table["y"].drop(row), indicators.loc[[row]])[0, 0])


@pytest.mark.parametrize(
    "more",
    [
        {"missing": "mean", "shrinkage": "auto"},
        {"missing": "half-min", "transform": "log", "top": 50, "pca": 10},
        {"missing": "half-min", "transform": "cpm,log", "shrinkage": "auto", "covariates": "batch"},
        {"missing": "mean", "covariates": "batch", "stepwise": True, "one_hot": "kind"},
    ],
)
def test_accuracy_on_wide_noise_stays_at_chance(more):
    accuracies = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        table = np.exp(noise(60, 120 if "stepwise" in more else 600, seed))
        table = table.mask(random.random(table.shape) < 0.05)
        labels = {name: random.permutation(np.resize(["a", "b"], 60)) for name in ("y", "batch", "kind")}
        result = dimred.lda(table.assign(**labels), target="y", cv=5, **more)
        accuracies.append(result.summary["cv_accuracy"])
    # The standard error of the mean of four is about 0.04.
    assert 0.38 < np.mean(accuracies) < 0.62


@pytest.mark.parametrize("transform", ["log", "cpm,log"])
def test_a_wide_table_with_missing_values_equals_the_filled_one(transform):
    table = np.exp(noise(30, 600)).mask(noise(30, 600, 1) > 1.6)
    # A compound that was detected once is no constant, since it is half as large elsewhere.
    table.loc[1:, "x1"] = np.nan
    for top in (None, 100):
        options = {"transform": transform, "top": top, "k": 3}
        found = dimred.pca(table, missing="half-min", **options)
        close(values(found, "scores"), values(dimred.pca(table.fillna(table.min() / 2), **options), "scores"))
    assert not codes(found)


def test_half_min_warns_of_negative_values():
    assert "negative-minimum" in codes(dimred.pca(noise(30, 3).mask(noise(30, 3, 1) > 1.5), k=1, missing="half-min"))


@pytest.mark.parametrize(
    "steps", [{"missing": "pairwise"}, {"covariates": "age,batch"}, {"missing": "half-min", "transform": "cpm,log1p"}]
)
def test_the_bootstrap_refits_every_step(steps):
    table = mixed_table(200)
    options = {"columns": "x1:x4", "k": 1, "method": "pc", **steps}
    intervals = dimred.fa(table, bootstrap=300, **options).tables["intervals"]
    random = np.random.default_rng(1)
    draws = []
    for _ in range(300):
        rows = table.iloc[random.integers(200, size=200)].reset_index(drop=True)
        if "covariates" in steps:
            rows = prepared(rows.dropna(subset=NUMBERS), rows.dropna(subset=NUMBERS), covariates=["age", "batch"])
        elif "transform" in steps:
            rows = prepared(rows, rows, **steps)
        eigenvalues, axes = np.linalg.eigh(rows[NUMBERS].corr())
        draws.append(axes[:, -1] * np.sqrt(eigenvalues[-1]) * np.sign(axes[:, -1] @ intervals["estimate"]))
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    # Two bootstraps of 300 draws differ by a fraction of the interval's width.
    assert (np.abs(intervals[["low", "high"]].T.to_numpy() - [low, high]) < 0.25 * (high - low)).all()


def test_a_held_out_category_of_a_covariate_counts_as_an_average_one():
    table = mixed_table(120, missing=0)
    found = dimred.lda(table, columns="x1:x4", target="y", covariates="site", cv_group="site", cv="loo")
    for _, test in table.groupby("site"):
        training = table.drop(test.index)
        expected = posteriors(prepared(training, training, covariates=["site"]), training["y"], test[NUMBERS])
        close(values(found, "cv-predictions")[test.index, -3:], expected)


@pytest.mark.parametrize("missing", [None, "mean", "half-min"])
def test_a_summary_of_categories_serves_as_covariates_and_protected_columns(missing):
    table = mixed_table(missing=0.05 if missing else 0)
    steps = {"missing": missing, "transform": "asinh(x2),log(x1,x3)"}
    line = f"summarize a.csv {flags(steps)},age --one-hot batch,colour --target y --save s.dimred"
    written("a.csv", table)
    cli(line).ok()
    found = cli("pca s.dimred --covariates batch,age --protect y --standardize --k 1 --variance -").table()
    variables = prepared(table, table, one_hot=["colour"], covariates=["batch", "age"], protect=["y"], **steps)
    close(found["eigenvalue"], standardized_eigenvalues(variables)[:-1])
    cli("lda s.dimred --covariates batch,age --save m.json").ok()
    variables = prepared(table, table, one_hot=["colour"], covariates=["batch", "age"], **steps)
    cli("apply m.json a.csv --predictions p.csv --bare").ok()
    close(read("p.csv").iloc[:, 1:], posteriors(variables, table["y"], variables))
    for lacking in (["age"], [*NUMBERS, "colour"]) if missing else ():
        written("a.csv", table.assign(**{name: table[name].mask(table.index == 0) for name in lacking}))
        cli(line).ok()
        cli("pca s.dimred --covariates batch,age").fails(2, "Give the rows themselves")


def test_a_column_that_proves_empty_changes_no_measured_step():
    table = mixed_table(2_000)[[*NUMBERS, "y"]]
    line = "lda --target y --transform cpm,log1p --top 3 --reverse x2 --missing mean --cv 3 --table cv-predictions"
    expected = cli(f"{line} --bare", written("a.csv", table)).table()
    found = cli(f"{line} --bare --save m.json", written("a.csv", table.assign(note=None))).table()
    close(found.iloc[:, 1:], expected.iloc[:, 1:])
    assert cli("apply m.json a.csv").table()["LD1"].notna().all()


def test_each_fold_compares_with_its_own_commonest_category():
    table = mixed_table(90, missing=0)[[*NUMBERS, "y", "site"]]
    table["kind"] = np.where(table["site"] == "t", "u", np.resize(list("uvvwuvw"), 90))
    options = {"target": "y", "one_hot": "kind", "shrinkage": 0.5}
    found = values(dimred.lda(table, cv="loo", cv_group="site", **options), "cv-predictions")
    models = {site: dimred.lda(table[table["site"] != site], **options).model for site in set(table["site"])}
    assert len({tuple(model.variables) for model in models.values()}) > 1
    for site, test in table.groupby("site"):
        close(found[test.index], values(models[site].apply(test), "predictions"))


@pytest.mark.parametrize("missing", [None, "mean"])
def test_rows_without_a_covariate_are_counted_as_such(missing):
    table = mixed_table(missing=0)
    table.loc[:5, "age"] = np.nan
    result = dimred.pca(table, covariates="age", k=1, missing=missing)
    assert result.summary["n"] == 54 and "Left out 6 rows without age" in str(result)
    assert [warning.message.partition("; ")[2] for warning in result.warnings if warning.code == "missing-rows"] == (
        [] if missing else ["the missing values are in age (6). Accept that with --missing drop."]
    )
    cli("pca --covariates age --missing mean", written("a.csv", table.assign(age=np.nan))).fails(1, "lack 'age'")


def test_confounding_in_one_fold_costs_only_the_rule_that_needs_it():
    table = mixed_table(missing=0).assign(state=lambda table: np.where(table["batch"] == "p", "ill", "well"))
    table.loc[(table["batch"] == "p").idxmax(), "state"] = "well"
    rules = dimred.select_k(table, covariates="batch", protect="state", columns="x1:x4").tables["rules"]
    assert "In a fold" in rules.set_index("rule")["reason"]["cv"] and rules["k"].notna().sum() == len(rules) - 1
