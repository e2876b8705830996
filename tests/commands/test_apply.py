"""dimred apply: drift from the fitted rows, and a saved model's limits on new rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import (
    BFI,
    HOLZINGER,
    IRIS,
    ROOT,
    WINE,
    R,
    cli,
    close,
    close_in_ratio,
    lined_up,
    noise,
    read,
    shell,
    small_chunks,
    written,
)

import dimred_cli as dimred

FIT_BFI = "fa --columns A1:O5 --k 5 --missing drop"
CHECK = "apply m.json day.csv --table drift=drift.csv --table variable-drift=variables.csv --fail-on-drift --quiet"
FORMAT_1 = ROOT / "tests/model/pca-1.json"


def drawn(n, seed, p=10):
    loadings = np.random.default_rng(0).standard_normal((2, p))
    return noise(n, p, seed) + noise(n, 2, seed + 100).to_numpy() @ loadings + 5


def fit(flags="--k 2", data=None):
    cli(f"pca --save m.json {flags}", written("fit.csv", drawn(3_000, 1) if data is None else data)).ok()


def check(day, flags=""):
    written("day.csv", day)
    return cli(f"{CHECK} {flags}")


def limits_of(summary):
    return [summary["t2_limit"], summary["q_limit"]]


def test_apply_holds_new_answers_to_a_declared_range():
    cli(f"{FIT_BFI} --range 1:6 --save m.json", BFI).ok()
    new = written("new.csv", read(BFI)[:3].assign(C2=[1, 99, 2]))
    cli("apply m.json --table scale-scores", new).fails(1, "line 3", "'C2'", "--na 99")
    cli("apply m.json --table scale-scores --na 99", new).ok()
    cli("apply --table scale-scores", ROOT / "tests/model/fa-1.json", HOLZINGER).fails(2, "has no keys", "--save")


@pytest.mark.parametrize("flags", ["", "--whiten"])
def test_the_table_follows_the_algebra(flags):
    fit(f"--k 2 {flags}")
    day = drawn(500, 2)
    with small_chunks(5_000):
        check(day).ok()
    values, vectors = np.linalg.eigh(drawn(3_000, 1).cov())
    axes = lined_up(json.loads(Path("m.json").read_text("utf-8"))["weights"], vectors)
    centred = (day - drawn(3_000, 1).mean()).to_numpy()
    scores = centred @ axes / np.sqrt(values[:-3:-1])
    residual = np.sqrt(((centred @ vectors[:, :-2]) ** 2).sum(axis=1).mean() / values[:-2].sum())
    found = read("drift.csv")
    assert list(found) == ["component", "mean_shift", "sd_ratio", "drifted"]
    assert list(found["component"]) == ["PC1", "PC2", "residual"] and not found["drifted"].any()
    close(found["mean_shift"], [*scores.mean(axis=0), np.nan])
    close(found["sd_ratio"], [*scores.std(axis=0, ddof=1), residual])


def test_a_shift_fails_after_writing_and_is_named():
    fit()
    model = json.loads(Path("m.json").read_text("utf-8"))
    day = drawn(1_000, 2) + 0.6 * np.sqrt(model["eigenvalues"][1]) * np.array(model["weights"])[:, 1]
    check(day).fails(3, "PC2 (mean shift +0.")
    assert list(read("drift.csv")["drifted"]) == [False, True, False]
    assert cli("apply m.json day.csv --table drift").table()["drifted"].any()
    outcome = cli("apply m.json day.csv --fail-on-drift --fail-on-outliers --out o --json")
    assert json.loads(outcome.fails(3, "outliers, the first", "PC2").out)["summary"]["n_drifted"] == 1
    assert "Drift in PC2" in Path("o/report.txt").read_text("utf-8") and read("o/drift.csv").equals(read("drift.csv"))
    cli("apply m.json day.csv --out o").warns("stale-output", "drift.csv")
    shell("cat day.csv | dimred apply m.json --fail-on-drift | head -1").fails(3, "PC2")
    table = dimred.load("m.json").apply(day).tables["drift"]
    close(table["sd_ratio"], read("drift.csv")["sd_ratio"])
    assert list(table["drifted"]) == [False, True, False]
    check(day, "--max-shift 1").ok()


@pytest.mark.parametrize("flags", ["--k 2", "--k 2 --standardize", "--k 2 --pareto", "--k 2 --robust", "--k 10"])
def test_a_stuck_sensor_and_a_day_of_zeros_are_caught(flags):
    fit(flags)
    day = drawn(1_000, 2)
    check(day).ok()
    check(day.assign(x4=5.0)).fails(3, "none in 'x4'")
    assert list(read("variables.csv").query("drifted")["variable"]) == ["x4"]
    check(day * 0).fails(3, "PC1", "SD ratio 0)")


def test_a_sensor_whose_gaps_are_all_filled_is_stuck():
    fit("--k 2 --missing mean", drawn(3_000, 1).mask(noise(3_000, 10, 5) > 1.3))
    check(drawn(1_000, 2).mask(noise(1_000, 10, 6) > 1.3)).ok()
    check(drawn(1_000, 2).assign(x4=np.nan)).fails(3, "'x4'")


def test_a_flag_may_rest_for_a_short_day():
    fit("--k 2 --standardize", drawn(3_000, 1).assign(flag=np.arange(3_000) % 50 // 49))
    check(drawn(100, 2).assign(flag=0)).ok()


def test_what_covariates_explain_is_no_drift():
    def with_age(data, age):
        return data.add(age, axis=0).assign(age=age)

    fit("--k 2 --covariates age", with_age(drawn(3_000, 1), noise(3_000, 1, 7)["x1"]))
    check(with_age(drawn(1_000, 2), noise(1_000, 1, 8)["x1"] + 3)).ok()


@pytest.mark.parametrize("flags", ["", "--standardize"])
def test_wide_data_expects_smaller_scores_and_a_larger_residual(flags):
    fit(f"--k 8 {flags}", noise(20, 300))
    check(noise(500, 300, 1)).ok()
    ratios = read("drift.csv")["sd_ratio"]
    assert (ratios[:8] < 0.4).all() and 0.95 < ratios[8] < 1.05
    model = json.loads(Path("m.json").read_text("utf-8"))
    written("m.json", json.dumps(model | {"format_version": 1, "held_out_q": None}))
    check(noise(500, 300, 1)).ok()


def test_a_model_of_format_1_serves():
    assert not cli("apply --table drift", ROOT / "tests/model/pca-1.json", WINE).table()["drifted"].any()


def test_without_a_residual_its_row_is_empty():
    fit("--k 10")
    check(drawn(100, 2)).ok()
    assert Path("drift.csv").read_text("utf-8").endswith("residual,,,false\n")


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_very_few_rows_show_only_a_gross_change(rows):
    fit()
    assert check(drawn(rows, 2)).ok().err == ""
    assert read("drift.csv")["sd_ratio"].isna()[0] == (rows == 1)
    check(drawn(rows, 2) + 1e4).fails(3, "mean shift")


def test_a_variable_that_is_missing_all_day_is_drift():
    fit()
    check(drawn(30, 2).assign(x1=np.nan)).fails(3, "more missing values in 'x1'")
    cli("apply m.json day.csv").fails(1, "No row")


@pytest.mark.parametrize("policy", ["drop", "mean", "pairwise", "em"])
def test_a_rise_in_missing_values_is_drift_under_every_policy(policy):
    def with_missing(data, share):
        return data.assign(x3=data["x3"].mask(np.arange(len(data)) % 100 < 100 * share))

    fit(f"--k 2 --missing {policy}", with_missing(drawn(3_000, 1), 0.05))
    check(with_missing(drawn(2_000, 2), 0.14)).ok()
    check(with_missing(drawn(2_000, 2), 0.25)).fails(3, "more missing values in 'x3'")
    row = read("variables.csv").set_index("variable").loc["x3"]
    assert (row["missing_before"], row["missing_now"], row["drifted"]) == (0.05, 0.25, True)
    # One row in five is a rise of 15 points, but within the sampling error.
    check(with_missing(drawn(5, 2), 0.01)).ok()


@pytest.mark.parametrize("draw", [lambda values: values, np.exp, np.round])
def test_a_stuck_sensor_shows_within_fifty_rows(draw):
    history = drawn(3_000, 1).assign(x4=lambda data: draw(data["x4"]))
    fit("--k 2 --standardize", history)
    day = drawn(50, 2).assign(x4=lambda data: draw(data["x4"]))
    check(day).ok()
    check(day.assign(x4=history["x4"].median() + 0.02 * (day["x4"] - day["x4"].mean()))).fails(3, "none in 'x4'")


def test_json_has_both_tables_and_blames_the_variable_alone():
    fit()
    history, day = drawn(3_000, 1), drawn(500, 2).assign(x4=5.0)
    outcome = cli("apply m.json --fail-on-drift --json", written("day.csv", day)).fails(3)
    tables = {name: pd.DataFrame(rows) for name, rows in json.loads(outcome.out)["tables"].items()}
    assert not tables["drift"]["drifted"].any()
    variables = tables["variable-drift"]
    assert list(variables) == ["variable", "mean_shift", "sd_ratio", "missing_before", "missing_now", "drifted"]
    assert list(variables["drifted"]) == [name == "x4" for name in day]
    close(variables["mean_shift"], (day.mean() - history.mean()) / history.std())
    close(variables["sd_ratio"], day.std() / history.std())


def test_an_old_model_says_that_missing_values_were_not_checked():
    outcome = cli("apply --fail-on-drift --table variable-drift=v.csv", ROOT / "tests/model/pca-2.json", WINE).ok()
    assert "Missing values were not checked" in outcome.out and read("v.csv")["missing_before"].isna().all()


def test_other_models_are_refused_with_the_reason():
    cli("apply --fail-on-drift", ROOT / "tests/model/lda-1.json", IRIS).fails(2, "--fail-on-drift", "pca model")
    cli("apply --table drift", ROOT / "tests/model/fa-1.json", HOLZINGER).fails(2, "pca model")
    fit("--k 2 --correlation spearman")
    check(drawn(30, 2)).fails(2, "--correlation pearson")
    assert "drift" not in dimred.load("m.json").apply("day.csv").tables


def test_a_rare_flag_that_stays_unset_is_not_stuck():
    flag = (np.arange(20_000) % 500 == 0).astype(int)
    cli("pca --standardize --k 2 --save m.json", written("a.csv", noise(20_000, 8).assign(flag=flag))).ok()
    close(json.loads(Path("m.json").read_text("utf-8"))["least_kurtosis"][-1], 1 / (0.002 * 0.998) - 3, 0.05)
    day = noise(1000, 8, seed=1).assign(flag=0)
    cli("apply m.json --fail-on-drift", written("b.csv", day)).ok()
    cli("apply m.json --fail-on-drift", written("c.csv", day.assign(x1=0))).fails(3, "x1")


def test_a_variable_in_small_units_is_judged_by_its_own_deviation():
    units = np.array([100, 90, 80, 70, 60, 0.01])
    cli("pca --k 2 --save m.json", written("a.csv", noise(200, 6) * units)).ok()
    day = noise(30, 6, seed=1) * units
    cli("apply m.json --fail-on-drift", written("b.csv", day)).ok()
    cli("apply m.json --fail-on-drift", written("c.csv", day.assign(x6=day["x6"] + 0.05))).fails(3, "x6")


def test_a_format_1_model_keeps_its_limits_also_when_saved_again():
    shares = np.array(R["prcomp"]["wine"]["correlation"]["eigenvalues"][4:])
    first, second, third = (np.sum(shares**power) for power in (1, 2, 3))
    h = 1 - 2 * first * third / (3 * second**2)
    base = 1 + stats.norm.isf(0.005) * h * np.sqrt(2 * second) / first + second * h * (h - 1) / first**2
    dimred.load(FORMAT_1).save("again.json")
    for path in (FORMAT_1, "again.json"):
        summary = dimred.load(path).apply(WINE).summary
        close_in_ratio(limits_of(summary), [4 * 177 / 174 * stats.f.isf(0.005, 4, 174), first * base ** (1 / h)])


@pytest.mark.parametrize(
    ("rows", "columns", "k", "too_many"), [(50, 50, 10, True), (600, 400, 40, True), (2_000, 50, 10, False)]
)
def test_apply_warns_just_where_clean_new_rows_would_be_flagged(rows, columns, k, too_many):
    data = noise(rows + 2_000, columns) + noise(rows + 2_000, k, 1).to_numpy() @ noise(k, columns, 2).to_numpy()
    dimred.pca(data[:rows], k=k, alpha=0.01).model.save("m.json")
    model = json.loads(Path("m.json").read_text("utf-8"))
    old = {key: model.get(key) for key in json.loads(FORMAT_1.read_text("utf-8"))} | {"format_version": 1}
    written("new.csv", data[rows:])
    for path, expected in [(written("old.json", json.dumps(old)), too_many), ("m.json", False)]:
        result = cli(f"apply {path} new.csv --table outliers")
        assert result.table()["outlier"].mean() <= 0.025
        assert ("[few-rows]" in result.err) == ("T2 alone" in result.err) == expected
    assert ("Fit it again" in cli("apply old.json new.csv --table outliers").err) == too_many


@pytest.mark.parametrize("damage", [[20, 1], [1, 1, 1], [20, 0, 1], [20, 1, -1], "a", 3])
def test_a_damaged_spread_is_refused(damage):
    cli("pca --k 2 --standardize --save m.json", WINE).ok()
    model = json.loads(Path("m.json").read_text("utf-8")) | {"held_out_q": damage}
    cli("apply", written("m.json", json.dumps(model)), WINE).fails(1, "damaged", "held_out_q")
