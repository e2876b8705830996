"""The automatic number of factors, the Hull method, and the path of maximum likelihood fits."""

import numpy as np
import pytest
from support import close

from dimred_cli.stats.extraction import MIN_UNIQUENESS, maximum_likelihood
from dimred_cli.stats.factor_count import FactorPath, hull_ratios, joint_discrepancy, major_factors

P = 105


def automatic_count(leading, candidates, components, size=40):
    eigenvalues = np.concatenate([leading, np.linspace(leading[-1] * 0.97, 0.3, size - len(leading))])
    return major_factors(eigenvalues, eigenvalues - 0.6, candidates, components).k


def test_a_tail_of_minor_factors_is_not_counted():
    assert automatic_count([8, 4, 3, 1.5, 1.45, 1.4], candidates=6, components=6) == 3


def test_a_small_factor_counts_only_as_a_component_before_a_steep_drop():
    assert automatic_count([8, 4, 1.5, 1], candidates=3, components=3) == 3
    assert automatic_count([8, 4, 1.5, 1], candidates=3, components=2) == 2


def test_the_first_factor_is_kept_whenever_it_is_above_noise():
    assert [automatic_count([1.5, 1.45, 1.4], candidates, 0) for candidates in (0, 1, 3)] == [0, 1, 1]


def test_only_the_inner_corners_of_the_hull_have_ratios():
    ratios = hull_ratios(np.array([0, 0.5, 0.55, 0.9, 0.85, 0.95]), np.arange(6))
    close(ratios, [np.nan, 0.5 / 0.2, np.nan, 0.2 / 0.025, np.nan, np.nan])


def population(strengths):
    """Each variable loads on one factor, as strongly as the others of that factor."""
    loadings = np.diag(strengths)[np.arange(P) % len(strengths)]
    return loadings, implied(loadings)


def implied(loadings):
    correlation = loadings @ loadings.T
    np.fill_diagonal(correlation, 1)
    return correlation


def sample_correlation(correlation, n=1_000):
    rows = np.random.default_rng(0).standard_normal((n, P)) @ np.linalg.cholesky(correlation).T
    return np.corrcoef(rows.T)


def test_lbfgs_recovers_a_population():
    loadings, correlation = population([0.8, 0.6, 0.4])
    fit = FactorPath.of(correlation).fit(3)
    close(np.abs(fit.loadings), loadings, 1e-5)
    close(fit.uniquenesses, 1 - (loadings**2).sum(axis=1), 1e-5)


@pytest.mark.parametrize("k", [1, 2, 3, 4, 6])
def test_lbfgs_ends_where_newtons_method_does_with_too_few_factors_or_too_many(k):
    correlation = sample_correlation(population([0.8, 0.6, 0.4])[1])
    found = FactorPath.of(correlation).fit(k)
    expected = maximum_likelihood(correlation, k)
    # Only Newton's method counts its steps.
    assert found.iterations == 0 < expected.iterations
    close(found.uniquenesses, expected.uniquenesses, 1e-5)
    close(np.abs(found.loadings), np.abs(expected.loadings), 1e-4)


def test_a_heywood_case_is_left_to_newtons_method():
    loadings, _ = population([0.8, 0.6, 0.4])
    loadings[0, 0] = 0.9999
    assert FactorPath.of(implied(loadings)).fit(3).uniquenesses[0] == MIN_UNIQUENESS


def test_unrelated_variables_get_no_common_variance():
    fit = FactorPath.of(np.eye(P)).fit(2)
    close(fit.loadings @ fit.loadings.T + np.diag(fit.uniquenesses), np.eye(P), 1e-5)


def test_the_joint_value_and_gradient_are_those_of_the_likelihood():
    correlation = sample_correlation(population([0.8, 0.6])[1])

    def likelihood(position):
        loadings = position[P:].reshape(2, P).T
        model = loadings @ loadings.T + np.diag(np.exp(position[:P]))
        return np.linalg.slogdet(model).logabsdet + np.trace(np.linalg.solve(model, correlation))

    position = np.random.default_rng(1).uniform(-0.7, 0.3, 3 * P)
    slope = joint_discrepancy(correlation, position)
    close(slope.value, likelihood(position))
    steps = 1e-5 * np.eye(3 * P)[::7]
    differences = [(likelihood(position + step) - likelihood(position - step)) / 2e-5 for step in steps]
    close(slope.gradient[::7], differences, 1e-6)
