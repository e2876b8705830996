import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import savgol_filter
from scipy.stats import zscore
from support import (
    ROOT,
    advised,
    cli,
    close,
    close_in_ratio,
    codes,
    eigenvalues_of,
    noise,
    small_chunks,
    values,
    written,
)

import dimred_cli as dimred

LIMMA = json.loads((ROOT / "tests/reference/laboratory.json").read_text("utf-8"))
COUNTS = f"{ROOT}/sample_data/counts.tsv --transpose --labels {ROOT}/sample_data/samples.csv"
DATA = np.exp(noise(40, 9)).assign(x5=2.0)
STEPS = {
    "cpm,log1p": lambda x: np.log1p(1e6 * x / x.sum(axis=1, keepdims=True)),
    "clr": lambda x: np.log(x) - np.log(x).mean(axis=1, keepdims=True),
    "snv": lambda x: zscore(x, axis=1, ddof=1),
    "log,l2": lambda x: np.log(x) / np.linalg.norm(np.log(x), axis=1, keepdims=True),
    "savgol:5:2:1,snv": lambda x: zscore(savgol_filter(x, 5, 2, deriv=1), axis=1, ddof=1),
    "log1p,log": lambda x: np.log(np.log1p(x)),
}


@pytest.mark.parametrize("top", [None, 4])
@pytest.mark.parametrize("chain", STEPS)
def test_a_chain_gives_what_prepared_rows_give_and_apply_repeats_it(chain, top):
    prepared = pd.DataFrame(STEPS[chain](DATA.to_numpy()), columns=DATA.columns)
    prepared = prepared[prepared.var().nlargest(top or 9).index]
    flags = f"--top {top}" if top else ""
    with small_chunks(1_000):
        scores = cli(f"pca --k 2 --transform {chain} {flags} --save m.json --scores -", written("a.csv", DATA)).table()
    close(scores, values(dimred.pca(prepared, k=2), "scores"))
    close(cli("apply m.json", written("b.csv", DATA.iloc[:, ::-1])).table(), scores)


def test_a_missing_value_anywhere_in_the_row_makes_it_incomplete():
    data = DATA.assign(x5=[np.nan, *[2.0] * 39], void=np.nan)
    result = dimred.pca(data, k=2, transform="savgol:3:1:0,l2", top=2)
    assert result.summary["n_dropped"] == 1 and "missing-rows" in codes(result)
    close(values(result, "scores")[1:], values(dimred.pca(DATA[1:], k=2, transform="savgol:3:1:0,l2", top=2), "scores"))
    result.model.save("m.json")
    cli("apply m.json --missing mean", written("a.csv", data)).fails(2, "only a model fitted with it")
    cli("apply m.json", written("a.csv", DATA.drop(columns="x5"))).fails(1, "lacks 'x5'")


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("cpm", 1, ["line 3", "a total of 0"]),
        ("l2", 1, ["line 3", "only zeros"]),
        ("snv", 1, ["line 3", "one value throughout"]),
        ("clr", 1, ["line 3", "'a'", "above 0"]),
        ("savgol:5:2:0", 1, ["window of 5", "3 variables"]),
        ("savgol:3:3:0", 2, ["WINDOW > ORDER"]),
        ("savgol", 2, ["savgol:WINDOW"]),
        ("cpm,sqrt", 2, ["log1p"]),
        ("cpm --missing pairwise", 2, ["Use --missing drop or mean"]),
        ("cpm --missing mean", 1, ["line 3", "a total of 0"]),
        ("'log(b)'", 1, ["line 3", "'b'", "above 0"]),
        ("'cpm(a)'", 2, ["columns only after log"]),
        ("'log(a'", 2, ["log(price,area)"]),
        ("'log(d)'", 2, ["no column matches 'd'"]),
        ("'log(a)' --target a", 2, ["not a numeric variable"]),
    ],
)
def test_a_step_that_cannot_apply_names_the_row_and_the_cause(flags, code, words):
    cli(f"pca --transform {flags}", written("a.csv", "a,b,c\n1,2,4\n0,0,0\n5,3,9\n")).fails(code, *words)


def test_only_a_chain_of_single_values_is_undone():
    close(
        values(dimred.pca(DATA.drop(columns="x5"), k="all", transform="log1p,log"), "reconstruction"),
        DATA.drop(columns="x5"),
    )
    close(values(dimred.pca(DATA, k="all", transform="snv"), "reconstruction"), STEPS["snv"](DATA.to_numpy()))


def test_counts_give_what_r_and_limma_give():
    line = f"{COUNTS} --transform cpm,log1p --top 500 --strict"
    close_in_ratio(eigenvalues_of(line), LIMMA["top"])
    close_in_ratio(eigenvalues_of(f"{line} --covariates run --categorical run"), LIMMA["adjusted"])


@pytest.mark.parametrize("flags", ["--transform log1p", "--transform log1p --standardize", ""])
def test_a_component_that_is_library_size_is_said_to_be(flags):
    random = np.random.default_rng(0)
    means = np.outer(random.uniform(1, 10, 12), random.lognormal(3, 2, 300))
    path = written("a.csv", pd.DataFrame(random.poisson(means)).add_prefix("g"))
    warned = cli(f"pca {flags}", path).warns("library-size")
    assert "library-size" not in cli(f"pca {advised(warned, '--transform')}", path).ok().err


def test_a_general_factor_in_whole_scores_is_no_library_size():
    scores = (10 * noise(200, 12) + 20 * noise(200, 1, 1).to_numpy() + 60).clip(0).round()
    assert "library-size" not in codes(dimred.pca(scores))


def test_steps_of_chosen_columns_are_saved_and_undone():
    data = noise(40, 4).set_axis(["price (k, won)", "area", "gain", "x"], axis=1)
    data.iloc[:, :2] = np.exp(data.iloc[:, :2])
    expected = data.assign(**np.log(data.iloc[:, :2]), gain=np.arcsinh(data["gain"]))
    for chain in ("log(1:2),asinh(gain)", "LOG(price (k, won)), asinh( g* ),log(area)"):
        result = dimred.pca(data, k=4, transform=chain)
        close(values(result, "covariance"), expected.cov())
        close(values(result, "reconstruction"), data)
    result.model.save("m.json")
    close(values(dimred.load("m.json").apply(data.iloc[:, ::-1]), "scores"), values(result, "scores"))
    close(
        values(dimred.pca(data, k=1, transform=chain, exclude="area"), "covariance"),
        expected.drop(columns="area").cov(),
    )


def test_a_summary_cannot_lose_a_column_that_a_step_across_the_row_took():
    cli("summarize --transform clr --save s.dimred", written("a.csv", DATA.assign(x5=[np.nan, 2, 3, 4] * 10))).ok()
    cli("pca s.dimred --max-missing 0.1").fails(1, "'x5'", "--max-missing to dimred summarize")
