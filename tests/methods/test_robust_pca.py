"""pca --robust: against rrcov, on contaminated rows, and where it is refused."""

import json

import numpy as np
import pandas as pd
import pytest
from methods.simulated import THREE_FACTORS
from scipy.linalg import subspace_angles
from support import ROOT, WINE, cli, close, close_in_ratio, noise, read, sample, small_chunks, values, written

import dimred_cli as dimred

OCTANE = f"{ROOT}/sample_data/octane.csv"
RRCOV = json.loads((ROOT / "tests/reference/robust.json").read_text("utf-8"))["octane"]


def structured(rows, columns, seed=0):
    """Two components in unit noise, with the loadings."""
    random = np.random.default_rng(seed)
    loadings = random.normal(size=(2, columns))
    values = random.normal(size=(rows, 2)) @ loadings + random.normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("x"), loadings


def test_octane_has_rrcovs_outliers_and_its_model_finds_them_again():
    fitted = cli(f"pca {OCTANE} --exclude octane --robust --k 2 --save m.json --table outliers").table()
    assert list(np.flatnonzero(fitted["outlier"]) + 1) == RRCOV["outliers"] == [25, 26, 36, 37, 38, 39]
    pd.testing.assert_frame_equal(cli(f"apply m.json {OCTANE} --table outliers").table(), fitted)
    loadings = cli(f"pca {OCTANE} --exclude octane --robust --k 2 --table loadings").table(index_col=0)
    assert subspace_angles(loadings, np.array(RRCOV["loadings"])).max() < 0.05


def test_a_chain_and_top_give_the_fit_of_the_prepared_table():
    spectra = sample("octane").drop(columns="octane")
    prepared = spectra.sub(spectra.mean(axis=1), axis=0).div(spectra.std(axis=1), axis=0)
    prepared = prepared[prepared.var().nlargest(60).index]
    line = "--robust --k 2 --table outliers"
    expected = cli(f"pca {written('prepared.csv', prepared)} {line}").table()
    found = cli(f"pca {written('raw.csv', spectra)} --transform l2,snv --top 60 {line} --save m.json").table()
    pd.testing.assert_frame_equal(found, expected)
    pd.testing.assert_frame_equal(cli("apply m.json raw.csv --table outliers").table(), expected)


@pytest.mark.parametrize("flags", ["", "--standardize"])
def test_a_fifth_of_the_rows_cannot_pull_the_spectrum_or_k(flags):
    data, loadings = structured(3000, 12)
    data.iloc[::5] += 1e4 * (-1.0) ** np.arange(12)
    truth = loadings.T @ loadings + np.eye(12)
    if flags:
        truth /= np.sqrt(np.outer(truth.diagonal(), truth.diagonal()))
    found = cli(f"pca {written('d.csv', data)} --robust {flags} --variance v.csv --table outliers=o.csv --json").json()
    assert found["summary"]["k"] == 2
    close_in_ratio(read("v.csv")["eigenvalue"][:2], np.linalg.eigvalsh(truth)[::-1][:2], 0.1)
    assert read("o.csv")["outlier"][::5].all()


@pytest.mark.parametrize("share", [0.6, 0.8, 0.9])
def test_a_share_is_reached_in_the_variance_table(share):
    found = cli(f"pca {WINE} --robust --standardize --k {share} --variance v.csv --json").json()
    assert found["summary"]["k"] == (read("v.csv")["cumulative"] < share).sum() + 1


def test_the_order_of_rows_and_columns_and_the_threads_change_nothing():
    data = sample("wine")
    line = "--robust --standardize --k 3 --table loadings"
    first = cli(f"pca {written('a.csv', data)} {line} --threads 1").table(index_col=0)
    with small_chunks(2000):
        second = cli(f"pca {written('b.csv', data.iloc[::-1, ::-1])} {line} --threads 2").table(index_col=0)
    close(second.loc[first.index], first, 1e-12)


@pytest.mark.parametrize(("rows", "columns", "sets"), [(3000, 15, 1), (60, 200, 10)])
def test_about_alpha_of_clean_rows_are_flagged(rows, columns, sets):
    fitted, new = [], []
    for seed in range(sets):
        data, _ = structured(rows + 3000 // sets, columns, seed)
        line = f"pca {written('a.csv', data[:rows])} --robust --k 2 --alpha 0.04 --save m.json --table outliers"
        fitted.append(cli(line).table()["outlier"].mean())
        new.append(cli(f"apply m.json {written('b.csv', data[rows:])} --table outliers").table()["outlier"].mean())
    close([np.mean(fitted), np.mean(new)], 0.04, 0.02)


@pytest.mark.parametrize(
    "flags",
    [
        "--matrix --n 50",
        "--correlation spearman",
        "--correlation polychoric",
        "--missing pairwise",
        "--missing em",
        "--weights w",
        "--sampling-weights w",
        "--covariates batch",
        "--pareto",
        "--k cv",
        "--k target --target y",
    ],
)
def test_conflicts_are_refused_before_reading(flags):
    cli(f"pca absent.csv --robust {flags}").fails(2, "--robust", flags.split()[0])


def test_data_without_a_robust_fit_is_refused():
    cli(f"pca {written('few.csv', noise(9, 3))} --robust").fails(1, "at least 10 rows")
    cli(f"pca {written('wide.csv', noise(20, 30))} --robust --k 10").fails(1, "The maximum is 9")
    rare = written("rare.csv", noise(100, 2).assign(rare=(np.arange(100) < 5) * 50))
    cli(f"pca {rare} --robust --standardize").fails(1, "no scale", "rare")
    cli(f"pca {rare} --robust --k 2").fails(1, "95 of the 100 rows", "Lower --k")
    cli(f"pca {rare} --robust --k 1 --json").ok()


def test_associations_after_a_robust_fit_are_those_of_the_regular_rows():
    line = f"pca {ROOT}/sample_data/octane.csv --target octane --robust --k 2"
    found = cli(f"{line} --table associations --scores scores.csv").table()
    regular = read("scores.csv").drop([24, 25, 35, 36, 37, 38])
    close(found["r2"], regular[["PC1", "PC2"]].corrwith(regular["octane"]) ** 2)
    assert "The outliers were left out" in cli(line).ok().out


def test_a_robust_fit_of_filled_rows_does_not_depend_on_their_order():
    data = THREE_FACTORS.mask(noise(400, 12, 5) > 1.5)
    close(*(values(dimred.pca(own, k=2, robust=True, missing="mean"), "loadings") for own in (data, data[::-1])))
