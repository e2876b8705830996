import re

import numpy as np
import pytest
from support import *

import dimred_cli as dimred


def levels(result):
    return dict(zip(result.tables["levels"]["level"], result.tables["levels"]["k"]))


def with_misfit(matrix):
    """The correlations with small errors that no factor explains, as real instruments have."""
    errors = np.triu(0.012 * noise(len(matrix), len(matrix), 3).to_numpy(), 1)
    return matrix + errors + errors.T


def with_facets():
    """Three domains of two facets, each of five items."""
    item = np.arange(30)
    matrix = 0.3 * np.equal.outer(item // 10, item // 10) + 0.11 * np.equal.outer(item // 5, item // 5)
    np.fill_diagonal(matrix, 1)
    return with_correlations(with_misfit(matrix), 3_000)


@pytest.mark.parametrize("name", R["counts"])
@pytest.mark.parametrize("rule", ["hull", "nest"])
def test_hull_and_nest_agree_with_their_papers_steps_in_r(name, rule):
    assert dimred.select_k(sample(name), for_="fa", rule=rule).summary["k"] == R["counts"][name][rule]


@pytest.mark.parametrize(("name", "documented"), [("bfi", 5), ("holzinger", 3)])
def test_auto_finds_the_documented_number(name, documented):
    assert dimred.fa(sample(name)).summary["k"] == documented


def test_a_pair_of_near_duplicates_is_no_factor():
    matrix = np.full((10, 10), 0.4)
    matrix[0, 1] = matrix[1, 0] = 0.6
    np.fill_diagonal(matrix, 1)
    rules = dimred.select_k(with_correlations(matrix, 5_000), for_="fa").tables["rules"].set_index("rule")["k"]
    assert (rules["auto"], rules["parallel-smc"]) == (1, 2)


def test_domains_are_recommended_and_their_facets_are_named():
    result = dimred.fa(with_facets())
    assert levels(result) == {"recommended": 3, "narrow": 6}
    assert "The data also supports 6 narrow factors." in " ".join(str(result).split())
    assert levels(dimred.fa(with_facets(), max_k=4)) == {"recommended": 3}


@pytest.mark.parametrize("name", ["bfi", "wine", "holzinger"])
def test_levels_are_in_order_and_their_reasons_are_true(name):
    result = dimred.select_k(sample(name), for_="fa")
    table = result.tables["levels"]
    eigenvalues = np.linalg.eigvalsh(sample(name).corr())[::-1]
    assert list(table["k"]) == sorted(set(table["k"])) and levels(result)["recommended"] == result.summary["k"]
    for k, reason in zip(table["k"], table["reason"]):
        if stated := re.match(rf"eigenvalue {k} is ([0-9.]+) times", reason):
            close(float(stated[1]), eigenvalues[k - 1] / eigenvalues[k], 0.005)


def test_a_small_factor_is_kept_where_the_model_fits():
    assert dimred.fa(sample("exact_factors")).summary["k"] == 3


def test_three_items_for_each_correlated_factor():
    pattern = np.kron(np.eye(4), np.full((3, 1), 0.6))
    matrix = pattern @ (0.4 * np.eye(4) + 0.6) @ pattern.T
    np.fill_diagonal(matrix, 1)
    result = dimred.fa(with_correlations(matrix, 2_000))
    assert result.summary["k"] == 4 and "does not reject" in " ".join(str(result).split())


def test_weak_evidence_is_said():
    assert "evidence is weak" in " ".join(str(dimred.fa(noise(400, 40) + 0.11 * noise(400, 1, 1).to_numpy())).split())
    assert "weak" not in str(dimred.select_k(HOLZINGER, for_="fa"))


def test_levels_need_the_automatic_rule():
    cli("pca --k 2 --table levels", IRIS).fails(2, "--k auto")
    assert "levels" not in cli("fa --k 3 --json", HOLZINGER).json()["tables"]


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
