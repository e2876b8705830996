"""Factor extraction, against factanal, psych and exact models."""

import numpy as np
import pytest
from support import R, close, lined_up, sample

from dimred_cli.stats.extraction import (
    METHODS,
    MIN_UNIQUENESS,
    initial_communalities,
    least_squares_discrepancy,
    likelihood_discrepancy,
    max_factors,
)


def extract(name, method):
    correlation = sample(name).corr().to_numpy()
    return METHODS[method].extract(correlation, np.ones(len(correlation)), R["factanal"][name]["k"], 0)


@pytest.mark.parametrize("name", R["factanal"])
def test_maximum_likelihood_matches_factanal(name):
    found = extract(name, "ml")
    assert found.converged
    close(found.uniquenesses, R["factanal"][name]["uniquenesses"], 1e-5)
    close(found.loadings, lined_up(found.loadings, R["factanal"][name]["unrotated"]), 1e-5)


@pytest.mark.parametrize("method", ["paf", "minres", "pc"])
@pytest.mark.parametrize("name", R["psych"])
def test_other_methods_match_psych(name, method):
    loadings = extract(name, method).loadings
    close(loadings, lined_up(loadings, R["psych"][name][method]), 1e-4)


@pytest.mark.parametrize("method", ["ml", "paf", "minres"])
def test_an_exact_model_is_recovered_in_any_units(method):
    loadings = np.array([[0.9, 0], [0.7, 0.2], [0.6, -0.1], [0.1, 0.8], [0, 0.6], [0.3, 0.5]])
    uniquenesses = 1 - (loadings**2).sum(axis=1)
    found = METHODS[method].extract(loadings @ loadings.T + np.diag(uniquenesses), np.linspace(0.5, 1.5, 6), 2, 0)
    close(found.uniquenesses, uniquenesses, 1e-7)
    close(found.loadings @ found.loadings.T, loadings @ loadings.T, 1e-7)


@pytest.mark.parametrize("method", ["ml", "paf", "minres"])
def test_a_heywood_case_stops_at_the_bound(method):
    correlation = np.array([[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]])
    close(METHODS[method].extract(correlation, np.ones(3), 1, 0).uniquenesses[0], MIN_UNIQUENESS)


@pytest.mark.parametrize("objective", [likelihood_discrepancy, least_squares_discrepancy])
def test_derivatives_agree_with_finite_differences(objective):
    correlation = sample("holzinger").corr().to_numpy()
    position = np.linspace(0.3, 0.6, 9)
    point = objective(correlation, 2, position)
    for at, step in enumerate(1e-5 * np.eye(9)):
        above = objective(correlation, 2, position + step)
        below = objective(correlation, 2, position - step)
        close(point.gradient[at], (above.value - below.value) / 2e-5, 1e-7)
        close(point.hessian(True)[at], (above.gradient - below.gradient) / 2e-5, 1e-7)


def test_ledermanns_bound():
    assert [max_factors(p) for p in (1, 2, 3, 5, 6, 10)] == [0, 0, 1, 2, 3, 6]


def test_initial_communalities_are_squared_multiple_correlations():
    data = sample("iris")
    centred = (data - data.mean()).to_numpy()
    unexplained = np.linalg.lstsq(centred[:, 1:], centred[:, 0])[1][0]
    close(initial_communalities(data.corr().to_numpy())[0], 1 - unexplained / (centred[:, 0] ** 2).sum())
