"""Outlier limits against their distributions, and leave-one-out Q against refitting."""

import numpy as np
import pytest
from scipy import stats
from support import close, close_in_ratio, noise

from dimred_cli.stats.outliers import (
    LeaveOneOutQ,
    MeanAndDeviation,
    fitted_limits,
    new_limits,
    shared_limits,
    too_tight_for_new_rows,
)


@pytest.mark.parametrize(("dropped", "share"), [([], 0.05), ([0.5], 0.025)])
def test_the_limits_of_t2_are_scaled_beta_and_f_quantiles(dropped, share):
    fitted, new = (limits(50, 3, np.array(dropped), None, 0.05) for limits in (fitted_limits, new_limits))
    shared = shared_limits(50, 3, np.array(dropped), 0.05)
    close_in_ratio(fitted.t2, 49**2 / 50 * stats.beta.isf(share, 3 / 2, 46 / 2))
    close_in_ratio(new.t2, 3 * (50**2 - 1) / (50 * 47) * stats.f.isf(share, 3, 47))
    close_in_ratio(shared.t2, 3 * 49 / 47 * stats.f.isf(share, 3, 47))
    assert fitted.q == new.q == shared.q and np.isfinite(new.q) == bool(dropped)


def test_with_few_rows_the_limits_of_q_are_a_scaled_chi2_and_a_cubed_prediction_limit():
    flat = np.ones(16)
    close_in_ratio(fitted_limits(20, 3, flat, MeanAndDeviation(20, 100, 20), 0.05).q, 2 * stats.chi2.isf(0.025, 50))
    expected = (5 + 0.3 * stats.t.isf(0.025, 19) * np.sqrt(21 / 20)) ** 3
    close_in_ratio(new_limits(20, 3, flat, MeanAndDeviation(20, 5, 0.3), 0.05).q, expected)


def test_a_strong_dropped_component_raises_the_limits_toward_its_own_quantile():
    # Q is 1,000 plus 100 times a χ² with one degree of freedom.
    dropped = np.append(105, np.full(196, 5))
    q = 1_000 + 100 * stats.chi2.ppf(np.linspace(0, 1, 20_001)[:-1], 1)
    fitted = fitted_limits(200, 2, dropped, MeanAndDeviation(200, q.mean(), q.std()), 0.01)
    new = new_limits(200, 2, dropped, MeanAndDeviation(200, np.cbrt(q).mean(), np.cbrt(q).std()), 0.01)
    assert 0.005 < (q > new.q).mean() < (q > fitted.q).mean() < 0.015


def test_with_equal_eigenvalues_the_limit_of_q_is_wilson_and_hilfertys_chi2():
    spread = 2 / (9 * 20)
    expected = 0.5 * 20 * (1 - spread + stats.norm.isf(0.025) * np.sqrt(spread)) ** 3
    close_in_ratio(shared_limits(500, 2, np.full(20, 0.5), alpha=0.05)[1], expected)


@pytest.mark.parametrize("dropped", [[1, 0.7, 0.5, 0.2], [1] + [0.02] * 100])
def test_the_limit_of_q_flags_its_share(dropped):
    q = np.random.default_rng(0).standard_normal((20_000, len(dropped))) ** 2 @ dropped
    close((q > shared_limits(500, 2, np.array(dropped), alpha=0.1)[1]).mean(), 0.05, 0.01)


def test_few_rows_make_the_limit_too_tight_for_new_ones():
    assert too_tight_for_new_rows(20, 3, np.ones(5), 0.01)
    assert too_tight_for_new_rows(60, 3, np.ones(2_000), 0.01)
    assert not too_tight_for_new_rows(2_000, 3, np.ones(5), 0.01)
    assert not too_tight_for_new_rows(20, 3, np.empty(0), 0.01)


def leave_one_out_q(values, k, standardize, weights):
    n = weights.sum()
    rows = values - weights @ values / n
    if standardize:
        rows = rows / np.sqrt(weights @ rows**2 / (n - 1))
    _, singular, axes = np.linalg.svd(rows * np.sqrt(weights[:, None] / (n - 1)), full_matrices=False)
    rank = np.count_nonzero(singular > 1e-12 * singular[0])
    return LeaveOneOutQ(n, k, singular[:rank] ** 2, axes[:rank].T, standardize).q(rows, weights)


def by_refitting(values, k, standardize, weights):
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
def test_leave_one_out_q_on_covariances_equals_refitting(n, p, k, signal, weighted):
    values = noise(n, p).to_numpy() + signal * noise(n, 1, 1).to_numpy() * noise(1, p, 2).to_numpy()
    weights = np.linspace(0.3, 1.7, n) if weighted else np.ones(n)
    expected = np.array(list(by_refitting(values, k, False, weights))) * (n**2 - 1) / n**2
    np.testing.assert_allclose(leave_one_out_q(values, k, False, weights), expected, rtol=1e-5, atol=1e-10)


@pytest.mark.parametrize("signal", [0, 100])
def test_leave_one_out_q_on_correlations_is_within_a_hundredth_of_refitting(signal):
    n = 30
    values = noise(n, 2_000).to_numpy() + signal * noise(n, 2, 1).to_numpy() @ noise(2, 2_000, 2).to_numpy()
    one_more_row = (n**2 - 1) / n**2 * (n - 1) * (n - 4) / ((n - 2) * (n - 3))
    expected = np.array(list(by_refitting(values, 2, True, np.ones(n)))) * one_more_row
    close_in_ratio(leave_one_out_q(values, 2, True, np.ones(n)), expected, 0.01)


def test_a_variable_that_varies_in_one_row_alone_does_not_count_for_it():
    values = noise(20, 500).to_numpy()
    with_lone = np.column_stack([values, np.eye(20)[0]])
    close_in_ratio(
        leave_one_out_q(with_lone, 2, True, np.ones(20)), leave_one_out_q(values, 2, True, np.ones(20)), 0.01
    )


def test_the_limit_of_q_is_finite_for_the_smallest_alpha():
    assert np.isfinite(shared_limits(500, 2, np.ones(20), alpha=5e-324).q)
