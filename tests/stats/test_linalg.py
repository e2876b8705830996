"""Inverses, powers and smoothing of correlation matrices."""

import numpy as np
from support import close, noise, sample

from dimred_cli.stats.linalg import dependent_variables, inverse, power, smooth_correlation


def test_a_regular_matrix_has_an_inverse_and_a_root():
    matrix = sample("wine").corr().to_numpy()
    close(inverse(matrix) @ matrix, np.eye(13))
    close(power(matrix, 0.5) @ power(matrix, 0.5), matrix)
    assert smooth_correlation(matrix) is None


def test_a_singular_matrix_has_a_pseudo_inverse_and_names_its_cause():
    matrix = noise(30, 4).eval("total = x1 + x3").corr().to_numpy()
    assert inverse(matrix) is None
    close(power(matrix, -1), np.linalg.pinv(matrix, rcond=1e-10))
    assert dependent_variables(matrix).tolist() == [0, 2, 4]


def test_an_impossible_matrix_is_smoothed_into_correlations():
    matrix, lowest = smooth_correlation(np.array([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]]))
    close(lowest, -0.8)
    close(np.diag(matrix), 1)
    assert np.linalg.eigvalsh(matrix).min() > 0
