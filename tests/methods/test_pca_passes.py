"""The limits of outliers where rows are few, which take a pass over the rows, for fitted rows and for new ones."""

import gzip
import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from scipy import stats
from support import cli, close_in_ratio, noise, shell, small_chunks, written

import dimred_cli as dimred


def with_components(rows, columns, strength=1, seed=0):
    scores, loadings = noise(rows, 3, [seed, 1]).to_numpy(), noise(3, columns, [seed, 2]).to_numpy()
    return noise(rows, columns, seed) + strength * scores @ loadings


def limits_of(summary):
    return [summary["t2_limit"], summary["q_limit"]]


def stored(path):
    model = json.loads(Path(path).read_text("utf-8"))
    return [model["fitted_q"], model["held_out_q"]]


@pytest.mark.parametrize("flags", ["", "--standardize"])
def test_a_row_that_makes_its_own_component_is_flagged(flags):
    data = noise(12, 1_000)
    data.iloc[4] += 1_000
    cli(f"pca --k 2 --fail-on-outliers {flags}", written("a.csv", data)).fails(3, "line 6")


def test_a_row_with_a_large_residual_is_flagged_among_few():
    data = with_components(40, 2_000)
    data.iloc[7] += 0.75 * noise(1, 2_000, 9).iloc[0]
    table = dimred.pca(data, k=3).tables["outliers"]
    assert 2_500 < table["q"][7] < 2_900 and table.index[table["outlier"]].tolist() == [7]


@pytest.mark.parametrize(
    ("rows", "columns", "k", "strength", "standardize"),
    [
        (12, 40, 2, 0, True),
        (30, 100, 3, 1, False),
        (50, 50, 10, 1, True),
        (100, 200, 2, 1, False),
        (400, 20, 3, 0, True),
    ],
)
def test_about_alpha_of_clean_rows_are_flagged_whether_fitted_or_new(rows, columns, k, strength, standardize):
    shares = []
    for seed in range(1_500 // rows):
        data = with_components(rows + 100, columns, strength, seed).to_numpy()
        fitted = dimred.pca(data[:rows], k=k, standardize=standardize)
        shares.append(
            [found.tables["outliers"]["outlier"].mean() for found in (fitted, fitted.model.apply(data[rows:]))]
        )
    assert all(0.002 <= share <= 0.025 for share in np.mean(shares, axis=0)), np.mean(shares, axis=0)


def test_the_limits_follow_from_the_rows_own_q_and_from_refits_at_any_alpha():
    data = with_components(20, 300)
    held_out = []
    for at in range(20):
        others = data.drop(at)
        axes = np.linalg.svd(others - others.mean(), full_matrices=False)[2][:3]
        row = (data.loc[at] - others.mean()).to_numpy()
        held_out.append(((row - row @ axes.T @ axes) ** 2).sum() * 399 / 400)
    fitted = dimred.pca(data, k=3)
    q, roots = fitted.tables["outliers"]["q"], np.cbrt(held_out)
    scaled_chi2 = stats.gamma(q.mean() ** 2 / q.var(), scale=q.var() / q.mean())
    close_in_ratio(fitted.summary["q_limit"], scaled_chi2.isf(0.005))
    fitted.model.save("m.json")
    for alpha in (0.1, 1e-6):
        t2 = 3 * 399 / (20 * 17) * stats.f.isf(alpha / 2, 3, 17)
        root = roots.mean() + roots.std(ddof=1) * np.sqrt(21 / 20) * stats.t.isf(alpha / 2, 19)
        close_in_ratio(limits_of(dimred.load("m.json").apply(data, alpha=alpha).summary), [t2, root**3], 1e-7)


@pytest.mark.parametrize("flags", ["", "--standardize --missing mean"])
def test_frequency_weights_give_the_limits_of_repeated_rows(flags):
    data = with_components(15, 60).assign(w=[1, 3, 0, 2, 1] * 3)
    data.iloc[1, 5] = np.nan
    cli(f"pca --k 2 --weights w --save a.json {flags}", written("a.csv", data)).ok()
    cli(f"pca --k 2 --exclude w --save b.json {flags}", written("b.csv", data.loc[data.index.repeat(data["w"])])).ok()
    close_in_ratio(stored("a.json"), stored("b.json"))


def test_equal_sampling_weights_change_nothing():
    data = written("a.csv", with_components(15, 60).assign(w=7.5))
    cli("pca --k 2 --standardize --sampling-weights w --save a.json", data).ok()
    cli("pca --k 2 --standardize --exclude w --save b.json", data).ok()
    close_in_ratio(stored("a.json"), stored("b.json"))


def test_every_way_to_a_model_measures_the_rows():
    data = written("a.csv", with_components(30, 40))
    cli("pca --k 2 --save a.json", data).ok()
    cli("pca --k 2 --out o", data).ok()
    dimred.pca(data, k=2).model.save("b.json")
    with small_chunks(2_000):
        cli("pca --k 2 --save c.json", written("a.csv.gz", gzip.compress(Path(data).read_bytes()))).ok()
    for path in ("o/model.json", "b.json", "c.json"):
        close_in_ratio(stored(path), stored("a.json"))


def test_a_pipe_too_large_to_hold_gives_what_a_file_gives():
    written("a.csv", with_components(1_100, 1_000).round(1))
    cli("pca a.csv --k 3 --save a.json").ok()
    shell("cat a.csv | dimred pca --k 3 --save b.json").ok()
    close_in_ratio(stored("b.json"), stored("a.json"))


@pytest.mark.parametrize(("rows", "flags"), [(30, "--scores s.csv"), (800, "--save m.json --table outliers=o.csv")])
def test_no_pass_is_taken_for_limits_that_are_unused_or_follow_from_the_eigenvalues(rows, flags):
    with patch("dimred_cli.commands.pca.with_measured_limits") as measure:
        cli(f"pca --k 2 {flags}", written("a.csv", noise(rows, 40))).ok()
    assert not measure.called


@pytest.mark.parametrize(("rows", "released"), [(99, False), (100, True)])
def test_a_pipe_is_kept_only_while_its_rows_are_few(rows, released):
    with patch("dimred_cli.readers.csv.DelimitedSource.release_replay") as release:
        cli("pca --k 1 --save m.json", written("a.csv", noise(rows, 5))).ok()
    assert release.called == released == (stored("m.json") == [None, None])


def test_a_fit_with_no_limits_says_so_and_its_advice_brings_them():
    assert "Lower --k" in cli("pca --k 4 --fail-on-outliers", written("a.csv", noise(5, 9))).ok().out
    assert "0 of 5 rows exceeded" in cli("pca --k 2 --fail-on-outliers a.csv").ok().out


def test_rows_that_are_all_alike_are_no_outliers():
    for data, k in [(np.eye(8), 7), (np.vstack([np.eye(4), -np.eye(4)]) @ np.linalg.cholesky(1 + np.eye(4)), 3)]:
        assert not dimred.pca(data, k=k).tables["outliers"]["outlier"].any()
    signs = np.array(np.meshgrid(*[[-1, 1]] * 3)).reshape(3, 8).T
    assert not dimred.pca(signs * [3.0, 2, 1], k=1).tables["outliers"]["outlier"].any()


def test_a_matrix_without_leave_one_out_has_no_limit_of_q_and_its_advice_gives_one():
    flags, advice = "--missing pairwise", "--missing mean"
    data = with_components(25, 20)
    data.iloc[0, 0] = np.nan
    cli(f"pca --k 3 --save m.json {flags}", written("a.csv", data)).ok()
    cli("apply m.json a.csv --table outliers").warns("few-rows", advice)
    assert cli("apply m.json a.csv --table outliers=o.csv --json").json()["summary"]["q_limit"] is None
    cli(f"pca a.csv --k 3 --save m.json {advice}").ok()
    assert "few-rows" not in cli("apply m.json a.csv --table outliers").ok().err
