"""The rules for the number of components, and the ways to give --k."""

import numpy as np
import pytest
from methods.simulated import THREE_FACTORS
from support import EXACT, ROOT, WINE, R, cli, close, close_in_ratio, codes, noise, read, sample, with_correlations

import dimred_cli as dimred


def chosen(data, rule, **options):
    return dimred.select_k(data, rule=rule, **options).summary["k"]


@pytest.mark.parametrize(
    ("asked", "k", "rule"),
    [
        ("1", 1, "fixed"),
        ("80%", 5, "variance"),
        ("0.8", 5, "variance"),
        ("100%", 13, "variance"),
        ("all", 13, "all"),
        ("auto", 3, "parallel"),
        ("kaiser", 3, "kaiser"),
    ],
)
def test_ways_to_give_k(asked, k, rule):
    summary = cli(f"pca --standardize --json --k {asked}", WINE).json()["summary"]
    assert (summary["k"], summary["k_rule"]) == (k, rule)


def test_auto_uses_gavish_donoho_on_covariances():
    data = noise(300, 2, 1).to_numpy() @ noise(2, 30, 2).to_numpy() + noise(300, 30)
    summary = dimred.pca(data).summary
    assert (summary["k"], summary["k_rule"]) == (2, "gavish-donoho")


def test_a_rule_that_finds_nothing_keeps_one_and_warns():
    result = dimred.pca(with_correlations(np.eye(5)), standardize=True)
    assert result.summary["k"] == 1 and codes(result) == {"no-structure"}


@pytest.mark.parametrize("name", R["rules"])
def test_map_and_parallel_analysis_agree_with_psych(name):
    expected, result = R["rules"][name], dimred.select_k(sample(name), standardize=True)
    answers = result.tables["rules"].set_index("rule")["k"]
    close(result.tables["curves"]["map"][:6], expected["map"])
    assert (answers["map"], answers["parallel"]) == (np.argmin(expected["map"]) + 1, expected["parallel"])


@pytest.mark.parametrize("seed", range(4))
def test_parallel_analysis_is_steady(seed):
    assert chosen(EXACT, "parallel", standardize=True, seed=seed) == 2
    assert chosen(EXACT, "parallel-smc", for_="fa", seed=seed) == 3


@pytest.mark.parametrize(
    ("rows", "columns", "draws", "tolerance"), [(60, 8, 2_000, 0.02), (15, 40, 2_000, 0.02), (400, 300, None, 0.02)]
)
def test_the_noise_line_is_that_of_simulated_rows(rows, columns, draws, tolerance):
    simulated = [
        np.linalg.eigvalsh(np.corrcoef(noise(rows, columns, seed).to_numpy().T))[:-6:-1]
        for seed in range(500 if draws else 60)
    ]
    result = dimred.select_k(noise(rows, columns), standardize=True, rule="parallel", draws=draws)
    close_in_ratio(result.tables["curves"]["noise"][:5], np.quantile(simulated, 0.95, axis=0), tolerance)


def test_gavish_donoho_has_the_published_threshold_for_a_square_matrix():
    curves = dimred.select_k(noise(301, 300), rule="gavish-donoho").tables["curves"]
    close(np.sqrt(curves["gavish_donoho"][0] / curves["eigenvalue"].median()), 2.858, 0.005)


def test_spectra_keep_a_few_components_and_new_ones_are_seldom_flagged():
    spectra = read(ROOT / "sample_data/gasoline.csv").drop(columns="octane")
    is_new = np.arange(60) % 3 == 0
    result = dimred.pca(spectra[~is_new])
    assert result.summary["k"] == 4
    assert result.model.apply(spectra[is_new]).tables["outliers"]["outlier"].sum() <= 2


@pytest.mark.parametrize("strengths", [(30, 3, 2), (1, 1, 1), (100, 1, 1)])
def test_a_weak_component_above_white_noise_is_still_found(strengths):
    signal = (noise(300, 3, 1).to_numpy() * strengths) @ noise(3, 60, 2).to_numpy()
    assert dimred.pca(signal + noise(300, 60)).summary["k"] == 3


def test_uneven_sampling_weights_do_not_make_components_of_noise():
    def finds_one(seed):
        data = noise(1_000, 20, seed).assign(w=np.exp(noise(1_000, 1, seed + 500)["x1"]))
        return dimred.select_k(data, standardize=True, sampling_weights="w", rule="parallel", draws=60).summary["k"] > 0

    # Two are expected, and seven or more have a chance of 0.3%.
    assert sum(map(finds_one, range(40))) < 7


def test_the_threshold_is_kaisers_cut_off():
    data = sample("wine")
    expected = (np.linalg.eigvalsh(data.corr()) > 0.7).sum()
    assert dimred.fa(data, method="pc", k="kaiser", threshold=0.7).summary["k"] == expected == 5
    assert dimred.select_k(data, standardize=True, rule="kaiser", threshold=2).summary["k"] == 2


def test_max_k_also_limits_a_share():
    assert dimred.pca(THREE_FACTORS, k="99%", max_k=4).summary["k"] == 4
