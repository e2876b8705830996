import numpy as np
import pytest
from support import close_in_ratio, noise

from dimred_cli.stats.outliers import LeaveOneOutQ


def found(values, k, standardize, weights):
    n = weights.sum()
    rows = values - weights @ values / n
    if standardize:
        rows = rows / np.sqrt(weights @ rows**2 / (n - 1))
    _, singular, axes = np.linalg.svd(rows * np.sqrt(weights[:, None] / (n - 1)), full_matrices=False)
    rank = np.count_nonzero(singular > 1e-12 * singular[0])
    return LeaveOneOutQ(n, k, singular[:rank] ** 2, axes[:rank].T, standardize).q(rows, weights)


def refitted(values, k, standardize, weights):
    for at, row in enumerate(values):
        others, their_weights = np.delete(values, at, axis=0), np.delete(weights, at)
        mean = np.average(others, axis=0, weights=their_weights)
        scale = others.std(axis=0, ddof=1) if standardize else 1
        axes = np.linalg.svd((others - mean) / scale * np.sqrt(their_weights[:, None]), full_matrices=False)[2][:k]
        row = (row - mean) / scale
        yield ((row - row @ axes.T @ axes) ** 2).sum()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("signal", [0, 1, 1e5])
@pytest.mark.parametrize(("n", "p", "k"), [(12, 100, 1), (12, 100, 10), (30, 8, 3), (300, 5, 4)])
def test_on_covariances_it_equals_refitting(n, p, k, signal, weighted):
    values = noise(n, p).to_numpy() + signal * noise(n, 1, 1).to_numpy() * noise(1, p, 2).to_numpy()
    weights = np.linspace(0.3, 1.7, n) if weighted else np.ones(n)
    expected = np.array(list(refitted(values, k, False, weights))) * (n**2 - 1) / n**2
    np.testing.assert_allclose(found(values, k, False, weights), expected, rtol=1e-5, atol=1e-10)


@pytest.mark.parametrize("signal", [0, 100])
def test_on_correlations_it_is_within_a_hundredth_of_refitting(signal):
    n = 30
    values = noise(n, 2_000).to_numpy() + signal * noise(n, 2, 1).to_numpy() @ noise(2, 2_000, 2).to_numpy()
    one_more_row = (n**2 - 1) / n**2 * (n - 1) * (n - 4) / ((n - 2) * (n - 3))
    expected = np.array(list(refitted(values, 2, True, np.ones(n)))) * one_more_row
    close_in_ratio(found(values, 2, True, np.ones(n)), expected, 0.01)


def test_a_variable_that_varies_in_one_row_alone_does_not_count_for_it():
    values = noise(20, 500).to_numpy()
    with_lone = np.column_stack([values, np.eye(20)[0]])
    close_in_ratio(found(with_lone, 2, True, np.ones(20)), found(values, 2, True, np.ones(20)), 0.01)
