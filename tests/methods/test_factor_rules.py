"""The rules for the number of factors."""

import re

import numpy as np
import pytest
from methods.simulated import BINARY, low_rank
from support import HOLZINGER, R, close, close_in_ratio, noise, sample, with_correlations

import dimred_cli as dimred
from dimred_cli.methods.factor_rules import borderline_models
from dimred_cli.stats.factor_diagnostics import FitIndices, chi2_tail


def chosen(data, rule, **options):
    return dimred.select_k(data, rule=rule, **options).summary["k"]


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


@pytest.mark.parametrize("rule", ["auto", "parallel", "parallel-smc", "kaiser", "ekc", "map", "chi2", "bic", "elbow"])
def test_uncorrelated_columns_give_zero(rule):
    assert chosen(with_correlations(np.eye(6)), rule, for_="fa") == 0


def test_fit_by_k_matches_fa():
    curves = dimred.select_k(HOLZINGER, for_="fa").tables["curves"].set_index("k")
    close(curves.loc[3, "chi2"], R["factanal"]["holzinger"]["chi2"], 1e-5)
    assert curves.loc[3, "stability"] > 0.85 > curves.loc[5, "stability"]


def test_with_many_variables_every_model_is_listed_and_the_chosen_one_is_that_of_fa():
    data = low_rank(600, 110, 3)
    tables = dimred.select_k(data, for_="fa", max_k=8).tables
    answers = tables["rules"].set_index("rule")["k"]
    curves = tables["curves"].set_index("k")
    assert list(answers[["cv", "chi2", "bic"]]) == [3, 3, 3]
    assert list(curves[["chi2", "cv_log_likelihood", "stability"]].dropna().index) == list(range(1, 9))
    close_in_ratio(curves["chi2"][3], dimred.fa(data, k=3).summary["chi2"])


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


@pytest.mark.parametrize(
    ("chi2s", "expected"),
    [
        # Both rules clearly choose 2.
        ([9_000, 5_000, 800, 690, 580], [2]),
        # The test only just rejects 2, and accepts 3.
        ([9_000, 5_000, 880, 690, 580], [2, 3]),
        # The BIC of 1 is only just above that of 2.
        ([9_000, 1_400, 800, 690, 580], [1, 2]),
        # There are no factors.
        ([1_000, 890, 780, 680, 580], []),
        # Every model is rejected, and the BIC is still falling.
        ([9_000, 8_000, 7_000, 6_000, 4_900], [4]),
    ],
)
def test_only_the_models_that_could_decide_a_rule_are_borderline_models(chi2s, expected):
    pairs = zip(chi2s, range(1_000, 0, -100))
    fits = [FitIndices(chi2=chi2, df=df, p_value=chi2_tail(chi2, df), bic=chi2 - 5 * df) for chi2, df in pairs]
    assert borderline_models(fits) == expected


@pytest.mark.parametrize("options", [{}, {"cutoff": 0.7}, {"max_k": 2}])
def test_the_reason_for_auto_claims_no_groups_that_the_solution_may_lack(options):
    result = dimred.fa(sample("bfi"), **options)
    reason = " ".join(str(result).split()).split("by the auto rule: ")[1].split(". ")[0]
    assert "three or more" not in reason and "group" not in reason
    assert re.search(rf"(after number|no more than) {result.summary['k']} ", reason)


def test_the_rules_for_k_use_no_such_test():
    rules = dimred.select_k(BINARY, for_="fa", correlation="polychoric").tables["rules"].set_index("rule")["k"]
    assert rules[["chi2", "bic", "hull"]].isna().all() and rules["auto"] == 3
