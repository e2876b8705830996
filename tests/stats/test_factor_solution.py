"""Factor solutions, their score weights, and the matching of their factors."""

from functools import cache
from itertools import permutations

import numpy as np
import pytest
from support import R, close, lined_up, sample

from dimred_cli.stats import factor_solution as scores
from dimred_cli.stats.factor_solution import (
    EmptyGroup,
    ItemAssignment,
    best_partners,
    congruences,
    match_factors,
    solve,
)
from dimred_cli.stats.rotation import RotationSettings

PATTERN = np.array([[0.9, 0], [0.8, 0], [-0.7, 0], [0, 0.7], [0, 0.6], [0, 0.5]])
PHI = np.array([[1, -0.3], [-0.3, 1]])
DATA = sample("holzinger")
CORRELATION = DATA.corr().to_numpy()


def test_simple_structure_is_recovered_with_the_largest_factor_first_and_positive_sums():
    correlation = PATTERN @ PHI @ PATTERN.T
    np.fill_diagonal(correlation, 1)
    solution = solve(correlation, 2, "ml", RotationSettings("oblimin"), by_name=np.array([4, 2, 0, 5, 1, 3]))
    assert solution.converged
    close(solution.pattern, PATTERN, 1e-7)
    close(solution.phi, PHI, 1e-7)
    close(solution.communalities + solution.uniquenesses, 1, 1e-7)
    close(solution.complexity, 1, 1e-7)


def test_each_variable_is_assigned_to_its_strongest_factor_if_that_reaches_the_cutoff():
    groups = ItemAssignment.of(np.array([[0.1, 0.2], [0.45, -0.6], [0.4, 0.1], [0.8, 0]]), cutoff=0.4)
    assert groups.members(0).tolist() == [2, 3]
    assert groups.members(1).tolist() == [1]
    assert groups.reversed.tolist() == groups.is_cross_loading.tolist() == [False, True, False, False]
    assert groups.display_order.tolist() == [3, 2, 1, 0]


def test_matching_undoes_a_change_of_order_and_sign():
    pattern, congruence = match_factors(PATTERN[:, ::-1] * [-2, 2], PATTERN)
    close(pattern, 2 * PATTERN)
    close(congruence, 1)


@cache
def solution_by(rotation):
    return solve(CORRELATION, 3, "ml", RotationSettings(rotation), np.arange(9))


def weights_by(method, solution, cutoff=0.3):
    return scores.SCORE_METHODS[method](CORRELATION, solution, ItemAssignment.of(solution.pattern, cutoff))


@pytest.mark.parametrize("method", R["scores"]["holzinger"])
def test_scores_match_psych(method):
    solution = solution_by("varimax" if method == "anderson-rubin" else "oblimin")
    found = ((DATA - DATA.mean()) / DATA.std()).to_numpy()[:5] @ weights_by(method, solution)
    close(found, lined_up(found, R["scores"]["holzinger"][method]), 1e-3)


def test_each_score_method_has_its_defining_property():
    solution = solution_by("oblimin")

    def covariances(method):
        weights = weights_by(method, solution)
        return weights.T @ CORRELATION @ weights

    close(weights_by("bartlett", solution).T @ solution.pattern, np.eye(3))
    close(covariances("anderson-rubin"), np.eye(3))
    close(covariances("ten-berge"), solution.phi)
    close(np.diag(covariances("regression")), scores.determinacy(CORRELATION, solution) ** 2)


def test_mean_scores_average_each_group():
    solution = solution_by("oblimin")
    is_member = solution.pattern == solution.pattern.max(axis=1, keepdims=True)
    own_loadings = np.where(is_member, solution.pattern, 0)
    close(weights_by("mean", solution), is_member / 3)
    close(weights_by("weighted-mean", solution), own_loadings / own_loadings.sum(axis=0))
    with pytest.raises(EmptyGroup, match=r"reaches 0\.99, so it has no mean score\.$"):
        weights_by("mean", solution, cutoff=0.99)


@pytest.mark.parametrize(("k", "m"), [(1, 1), (2, 2), (3, 3), (5, 5), (2, 4), (4, 2)])
@pytest.mark.parametrize("digits", [0, 1, 12])
def test_the_pairing_is_as_good_as_an_exhaustive_search_with_ties_or_without(k, m, digits):
    for table in np.random.default_rng(k).uniform(-1, 1, (30, k, m)).round(digits):
        partners = best_partners(table)
        paired = np.flatnonzero(partners >= 0)
        assert len(paired) == len(set(partners[paired])) == min(k, m)
        sizes = np.abs(table if k <= m else table.T)
        best = sizes[np.arange(min(k, m)), list(permutations(range(max(k, m)), min(k, m)))].sum(axis=1).max()
        close(np.abs(table[paired, partners[paired]]).sum(), best)


def test_tied_pairings_do_not_depend_on_the_order_of_the_variables():
    random = np.random.default_rng(0)
    loadings = random.uniform(0.3, 0.9, 20)
    # The two factors mirror each other, so each is exactly as congruent as the other with the general factor.
    pattern = np.kron(np.eye(2), loadings[:, None])
    general = np.tile(random.uniform(0.3, 0.9, 20), 2)[:, None]
    orders = (random.permutation(40) for _ in range(50))
    assert {tuple(best_partners(congruences(pattern[order], general[order]))) for order in orders} == {(0, -1)}
