import numpy as np
import pytest
from scipy import stats
from support import close

from dimred_cli.stats.drift import (
    Baseline,
    DriftStatistics,
    detect_drift,
    score_variance_bounds,
    variable_variance_bounds,
)

# Two tails of two comparisons for one component, one for Q, and two for each of two variables.
LEVEL = 0.001 / 14
BASELINE = Baseline(500, np.array([4.0, 1.0]), np.array([[1.0], [0.0]]))


def drift_of(first, max_shift=0.25):
    second = np.resize([1.0, 1.0, -1.0, -1.0], len(first))
    return detect_drift(BASELINE, DriftStatistics.of(np.column_stack([first, second]), BASELINE.axes), max_shift)


def alternating(n, deviation):
    return np.resize([1.0, -1.0], n) * deviation * np.sqrt((n - 1) / n)


def baseline_of(rows, k):
    values, vectors = np.linalg.eigh(np.cov(rows.T))
    rank = min(len(rows) - 1, rows.shape[1])
    return Baseline(len(rows), values[::-1][:rank], vectors[:, ::-1][:, :k])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_mean_drifts_at_students_limit(sign):
    limit = 2 * (0.25 + stats.t.isf(0.001 / 2, 99) * np.sqrt(1 / 100 + 1 / 500))
    assert drift_of(alternating(100, 2) + sign * limit * 1.001).components.moved[0]
    assert not drift_of(alternating(100, 2) + sign * limit * 0.999).components.moved[0]


def test_a_deviation_drifts_at_fishers_limits():
    low = 2 / (1 + 1 / (500 * 3)) / 1.5 * np.sqrt(stats.f.ppf(LEVEL, 99, 499))
    high = 2 * 1.5 * np.sqrt(stats.f.isf(LEVEL, 99, 499))
    found = [
        drift_of(alternating(100, deviation)).components for deviation in np.outer([low, high], [0.999, 1.001]).flat
    ]
    assert [(bool(it.shrank[0]), bool(it.grew[0])) for it in found] == [(1, 0), (0, 0), (0, 0), (0, 1)]


def test_one_far_row_is_no_drift_unless_it_is_absurd():
    drift = drift_of(np.append(alternating(20, 2), 200))
    assert not (drift.components.drifted.any() or drift.variables.drifted.any() or drift.residual_changed)
    for far in (1e5, 1e10, 1e149):
        assert drift_of(np.append(alternating(20, 2), far)).components.grew[0]


def test_the_bounds_hold_each_variables_variance():
    random = np.random.default_rng(0)
    for n in (8, 300):
        rows = random.standard_normal((n, 12)) @ random.standard_normal((12, 12))
        low, high = variable_variance_bounds(baseline_of(rows, 3))
        variances = rows.var(axis=0, ddof=1)
        assert (low <= variances).all() and (variances <= high).all()
        close(variable_variance_bounds(baseline_of(rows / np.sqrt(variances), 3)), 1)


def test_the_bounds_allow_for_scores_that_shrink_in_wide_data():
    baseline = baseline_of(np.random.default_rng(0).standard_normal((20, 500)), 3)
    low, high = score_variance_bounds(baseline)
    # Noise has variance 1 along any axis.
    assert (baseline.eigenvalues[:3] > 25).all() and (low < 1.5).all() and (high > 1).all()
