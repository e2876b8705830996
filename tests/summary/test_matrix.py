"""The matrix that is analysed: pairwise, rank and polychoric correlations, and the EM estimate."""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from piping import through_a_pipe
from route import dataset_of, options_of, summary_of
from support import (
    BFI,
    HOLZINGER,
    IRIS,
    ROOT,
    R,
    cli,
    close,
    close_in_ratio,
    message,
    noise,
    read,
    sample,
    small_chunks,
    values,
    with_correlations,
    written,
)

import dimred_cli as dimred
from dimred_cli.summary.dataset import preprocess

ITEMS = read(BFI).loc[:, "A1":"C5"]

LAVAAN = json.loads((ROOT / "tests/reference/em.json").read_text("utf-8"))
EM = {"missing": "em"}


def matrix_of(data, **options):
    return values(dimred.pca(data, k=1, standardize=True, **options), "covariance")


def two_by_two(*counts):
    return pd.DataFrame(np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], counts, axis=0), columns=["a", "b"])


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        ("pairwise", {"missing": "pairwise"}, 1e-10),
        ("spearman", {"correlation": "spearman"}, 1e-10),
        ("spearman_pairwise", {"correlation": "spearman", "missing": "pairwise"}, 1e-10),
        ("polychoric", {"correlation": "polychoric"}, 1e-3),
    ],
)
def test_correlations_match_r(name, options, tolerance):
    close(matrix_of(ITEMS, **options), R["correlations"][name], tolerance)
    with small_chunks(5_000):
        close(matrix_of(BFI, columns="A1:C5", **options), R["correlations"][name], tolerance)


def test_tetrachoric_correlations():
    close(matrix_of((ITEMS.dropna() > 3) * 1, correlation="polychoric"), R["correlations"]["tetrachoric"], 1e-3)
    close(matrix_of(two_by_two(40, 10, 10, 40), correlation="polychoric")[0, 1], np.sin(0.3 * np.pi), 1e-6)
    result = dimred.pca(two_by_two(40, 0, 10, 50), k=1, correlation="polychoric")
    assert 0.9 < values(result, "covariance")[0, 1] < 1 and "a with b" in message(result, "empty-cell")


def test_latent_correlations_are_recovered_beside_continuous_columns():
    truth = np.full((4, 4), 0.6) + 0.4 * np.eye(4)
    data = with_correlations(truth, 30_000)
    data["x1"] = np.array([1, 2, 5])[np.digitize(data["x1"], [-0.2, 1.2])]
    data["x2"] = (data["x2"] > 0.7) * 1
    close(matrix_of(data, correlation="polychoric"), truth, 0.015)


def test_pairwise_scores_need_a_complete_row():
    data = noise(90, 3).mask(np.resize(np.eye(3, dtype=bool), (90, 3)))
    line = f"pca {written('a.csv', data)} --k 1 --missing pairwise"
    cli(f"{line} --scores s.csv").fails(1, "every row has a missing value", "--missing mean")
    assert cli(f"{line} --missing mean --scores -").table()["PC1"].notna().all()
    assert (
        "scores: every row has a missing value" in cli(f"{line} --out o").ok().out and not Path("o/scores.csv").exists()
    )
    assert "364 incomplete rows" in " ".join(cli("pca --columns A1:O5 --missing pairwise", BFI).out.split())


def forms():
    """Each row lacks one of three sets of tests, so none is complete."""
    data = sample("holzinger")
    return data.mask(np.arange(len(data))[:, None] % 3 == np.arange(9) % 3)


def covariance(data, **options):
    return dataset_of(data, **EM, **options).matrix.covariance.scatter.matrix


@pytest.mark.parametrize("name", LAVAAN)
def test_em_means_and_covariances_match_lavaan(name):
    data = forms() if name == "forms" else read(BFI).loc[:, "A1":"O5"]
    dataset = dataset_of(data, **EM)
    found = dataset.matrix.covariance
    close(found.means, LAVAAN[name]["means"], 1e-6)
    close(found.scatter.matrix, LAVAAN[name]["covariance"], 1e-6)
    assert dataset.size.n == LAVAAN[name]["n"]


@pytest.mark.parametrize("size", [300, 4000])
def test_small_chunks_and_pipes_do_not_change_the_em_estimate(size):
    line = "pca --missing em --k 2 --table covariance --strict"
    with small_chunks(size):
        close(cli(line, written("a.csv", forms())).table().iloc[:, 1:], LAVAAN["forms"]["covariance"], 1e-6)
    close(through_a_pipe(line, forms().to_csv(index=False)).table().iloc[:, 1:], LAVAAN["forms"]["covariance"], 1e-6)


def test_em_summaries_merge():
    data = forms()
    options = options_of(**EM)
    merged = summary_of(data[:100], options) + summary_of(data[100:], options)
    close(preprocess(merged, options).matrix.covariance.scatter.matrix, LAVAAN["forms"]["covariance"], 1e-6)


def test_tests_under_em_use_the_harmonic_mean_of_the_pairs_and_blank_rows_do_not_count():
    data = forms().reindex(range(-2, 301))
    seen = data.notna().to_numpy(dtype=float)
    harmonic = 1 / np.mean(1 / (seen.T @ seen)[np.triu_indices(9, 1)])
    dataset = dataset_of(data, **EM)
    assert (dataset.size.n, dataset.size.dropped) == (301, 2)
    close([dataset.size.effective, dataset.matrix.covariance.n], harmonic)
    assert "There is no test of fit" in cli("fa --k 2 --missing em", written("a.csv", data)).ok().out


def test_without_missing_values_em_changes_nothing():
    data = sample("wine")
    close_in_ratio(covariance(data), data.cov())
    close(dimred.fa(data, k=3, **EM).summary["chi2"], dimred.fa(data, k=3).summary["chi2"], 1e-6)


def test_under_em_frequencies_are_copies_and_sampling_weights_have_no_scale():
    data = forms()
    copies = np.random.default_rng(0).integers(4, size=len(data))
    repeated = data.loc[data.index.repeat(copies)].reset_index(drop=True)
    close(covariance(data.assign(w=copies), weights="w"), covariance(repeated), 1e-6)

    n = copies.sum()
    kish = n**2 / (copies**2).sum()
    expected = covariance(repeated) * (n - 1) / n * kish / (kish - 1)
    close(covariance(data.assign(w=copies / 1000), sampling_weights="w"), expected, 1e-6)


@pytest.mark.parametrize("command", ["pca", "fa"])
def test_a_missing_value_is_scored_as_its_expectation_and_apply_needs_no_flags(command):
    data = forms().reindex([*range(300), -1, 300])
    written("a.csv", data.assign(school="a"))
    scores = cli(f"{command} a.csv --k 3 --missing em --save m.json --scores - --bare").ok()
    assert cli("apply m.json a.csv --bare --strict").ok().out == scores.out

    means, matrix = np.array(LAVAAN["forms"]["means"]), np.array(LAVAAN["forms"]["covariance"])
    model = json.loads(Path("m.json").read_text("utf-8"))
    found = scores.table(skip_blank_lines=False).to_numpy()
    for row, score in zip(data.to_numpy()[:6], found):
        seen = ~np.isnan(row)
        centred = matrix[:, seen] @ np.linalg.solve(matrix[np.ix_(seen, seen)], (row - means)[seen])
        close(score, centred / model["scale"] @ model["weights"], 1e-5)
    assert np.isnan(found).any(axis=1).tolist() == [False] * 300 + [True, False]


def test_scoring_by_em_needs_a_model_with_valid_covariances():
    written("a.csv", forms())
    cli("fa --k 3 --save m.json", HOLZINGER).ok()
    cli("apply m.json a.csv --missing em").fails(2, "only a model fitted with it", "drop or mean")
    cli("fa a.csv --k 3 --missing em --save m.json").ok()
    cli("apply m.json a.csv --missing drop").fails(1, "--missing em")
    model = json.loads(Path("m.json").read_text("utf-8"))
    written("m.json", json.dumps(model | {"covariance": np.ones((9, 9)).tolist()}))
    cli("apply m.json a.csv").fails(1, "damaged", "'covariance'")


def test_bootstrap_intervals_under_em_are_about_as_wide_as_the_sampling_error():
    def draw(seed):
        random = np.random.default_rng(seed)
        data = noise(900, 6, seed) * 0.6 + 0.8 * random.spawn(1)[0].standard_normal((900, 1))
        return data.mask(np.arange(900)[:, None] % 3 == np.arange(6) % 3)

    loadings = [values(dimred.fa(draw(seed), k=1, **EM), "loadings")[:, 0] for seed in range(20)]
    intervals = dimred.fa(draw(0), k=1, bootstrap=60, threads=1, **EM).tables["intervals"]
    low, high = intervals.select_dtypes("number").to_numpy().T[-2:]
    assert (low < loadings[0]).all() and (loadings[0] < high).all()
    close_in_ratio(np.mean(high - low), 2 * 1.96 * np.std(loadings), 0.25)


def test_select_k_works_with_em():
    assert cli("select-k --missing em --standardize --rule kaiser", written("a.csv", forms())).ok().out.strip() == "3"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("fa --correlation polychoric", "Pearson"),
        ("pca --correlation spearman", "Pearson"),
        ("lda --target species", "each class"),
        ("pca --k cv", "folds"),
        ("fa --matrix --n 100", "--matrix"),
    ],
)
def test_options_that_em_excludes(line, reason):
    cli(f"{line} --missing em", IRIS).fails(2, "--missing em", reason)


def test_data_that_em_cannot_fit():
    def run(data, flags=""):
        return cli(f"pca --k 1 --missing em {flags}", written("a.csv", data))

    data = noise(60, 4)
    early = data.index < 30
    run(data.assign(x1=data.x1.where(early), x3=data.x3.mask(early))).fails(1, "both 'x1' and 'x3'")
    run(data[:4]).fails(1, "4 usable rows")
    run(data.assign(x4=(data.x1 + data.x2).where(early))).fails(1, "singular", "'x4'", "'x1'", "'x2'")
    run(data.assign(x2=data.x2.mask(early, 1), w=early * 1), "--weights w").fails(1, "'x2'", "constant")
    run(data.assign(x2=data.x2.mask(early), w=early * 1), "--weights w").fails(1, "'x2'", "empty")


def test_too_few_rows_for_so_many_missing_values_are_never_passed_off_as_a_fit():
    data = noise(20, 10).mask(noise(20, 10, 1) > 0.7)
    cli("pca --k 1 --missing em", written("a.csv", data)).fails(1, "singular", "too few")


def test_stopping_em_early_is_a_warning():
    with patch("dimred_cli.stats.em.MAX_STEPS", 3):
        cli("pca --k 1 --missing em", written("a.csv", forms())).warns("not-converged", "--missing em")


def test_only_rare_patterns_take_memory():
    data = noise(20_000, 20)
    with patch("dimred_cli.runtime.process.usable_memory", return_value=20e6):
        cli("pca --k 1 --missing em", written("a.csv", data.assign(x1=data.x1[::2]))).ok()
        cli("pca --k 1 --missing em", written("a.csv", data.mask(noise(20_000, 20, 1) > 0))).fails(1, "is rare")


def test_advice_names_em_only_where_it_would_work():
    assert " em." in cli("fa --k 3", written("a.csv", forms())).fails(1, "usable rows").err
    assert " em." not in cli("fa a.csv --k 3 --correlation spearman").fails(1, "usable rows").err
    assert " em." not in cli("pca --k 1", written("a.csv", forms()[:8])).fails(1, "usable rows").err
