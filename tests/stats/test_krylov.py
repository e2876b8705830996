"""The leading eigenpairs of an operator, against matrices whose spectra are known."""

import numpy as np
import pytest
from support import close, close_in_ratio

from dimred_cli.stats import krylov


def with_spectrum(values):
    axes = np.linalg.qr(np.random.default_rng(1).standard_normal((len(values), len(values)))).Q
    return axes * values @ axes.T, axes


def solved(matrix, k, **options):
    return krylov.leading_eigenpairs(
        lambda block: matrix @ block, np.trace(matrix), k, np.arange(len(matrix)), 0, **options
    )


@pytest.mark.parametrize("unit", [1e-140, 1, 1e140])
@pytest.mark.parametrize(("p", "k"), [(1, 1), (5, 5), (13, 2), (30, 7), (300, 4)])
def test_the_pairs_are_the_known_ones(p, k, unit):
    values = unit / np.arange(1, p + 1)
    matrix, axes = with_spectrum(values)
    found = solved(matrix, k)
    assert found.converged and not found.spectrum.is_whole
    close_in_ratio(found.spectrum.values, values[:k])
    close(np.abs(found.spectrum.leading_vectors(k).T @ axes[:, :k]), np.eye(k), 1e-6)


def test_close_eigenvalues_reach_the_stated_residual_through_restarts():
    values = np.linspace(1, 0, 600)
    matrix, _ = with_spectrum(values)
    found = solved(matrix, 3)
    vectors = found.spectrum.leading_vectors(3)
    assert found.converged and found.passes > 15
    assert np.linalg.norm(matrix @ vectors / values[:3] - vectors, axis=0).max() < krylov.TOLERANCE


def test_eigenvalues_beyond_the_rank_are_not_given():
    found = solved(with_spectrum(np.r_[3.0, 2.0, np.zeros(60)])[0], 5)
    assert found.converged
    close(found.spectrum.values, [3, 2])


def test_a_tie_cannot_stand_in_for_the_exact_solver():
    matrix, _ = with_spectrum(np.r_[9.0, 5.0, 5.0, np.linspace(1, 0.1, 80)])
    assert solved(matrix, 2).converged
    assert solved(matrix, 1, as_exact=True).converged
    assert not solved(matrix, 2, as_exact=True).converged
