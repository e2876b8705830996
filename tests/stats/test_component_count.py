"""The rules for the number of components, and parallel analysis against simulated rows."""

import numpy as np
import pytest
from support import R, close, close_in_ratio, sample

from dimred_cli.core.errors import Unavailable
from dimred_cli.stats import component_count as rules
from dimred_cli.stats.component_count import parallel_analysis
from dimred_cli.stats.scatter import Covariance, Scatter


def test_a_run_ends_at_the_first_value_that_is_not_above_the_line():
    values = np.array([3, 2, 1 + 1e-12, 0.5])
    assert rules.count_above(values, 1.0) == 2
    assert rules.count_above(values, np.array([1, 2.5, 0, 0, 0])) == 1
    assert rules.count_above(values, np.zeros(3)) == 3


@pytest.mark.parametrize(("share", "k"), [(0.5, 1), (0.8, 2), (0.81, 3), (1, 3)])
def test_the_least_number_of_components_that_reaches_a_share(share, k):
    assert rules.components_for_variance(np.cumsum([0.7, 0.1, 0.2]), share) == k


def test_the_elbow_keeps_what_comes_before_the_bend():
    assert rules.elbow(np.array([9, 7, 1, 0.9, 0.8, 0.7])) == 2
    assert rules.elbow(np.array([4.0, 3, 2, 1])) == 0


def test_the_empirical_kaiser_line():
    line = rules.empirical_kaiser_line(np.array([1.6, 1.2, 0.7, 0.5]), n=100, p=4)
    close(line, [1.44, 1.44 * 2.4 / 3, 1, 1])


@pytest.mark.parametrize("name", R["rules"])
def test_average_partials_match_psych(name):
    correlation = sample(name).corr().to_numpy()
    values, vectors = np.linalg.eigh(correlation)
    loadings = (vectors * np.sqrt(values))[:, ::-1]
    close(rules.average_partials(correlation, loadings[:, :6])[1:], R["rules"][name]["map"])


def test_the_threshold_of_a_square_matrix_is_the_published_multiple_of_the_median():
    close_in_ratio(np.sqrt(rules.gavish_donoho_threshold(np.full(50, 4.0), n=50, p=50)), 2 * 2.858, 2e-4)


def test_the_least_k_within_a_standard_error_of_the_best_is_chosen():
    curve = rules.within_one_standard_error(np.array([[90.0, 45, 30], [90, 45, 50]]), np.array([10, 10]))
    assert curve.k == 1
    close(curve.means, [9, 4.5, 4])
    close(curve.standard_errors, [0, 0, 1])


def unrelated(n, deviations):
    return Covariance(n, np.zeros(len(deviations)), Scatter.of_matrix(np.diag(deviations**2)))


def simulated_line(n, p, matrices_of, draws=2_000):
    columns = np.random.default_rng(1).standard_normal((draws, p, n))
    return np.quantile(np.linalg.eigvalsh(matrices_of(columns))[:, ::-1], 0.95, axis=0)


def covariances(columns):
    centred = columns - columns.mean(axis=2, keepdims=True)
    return centred @ centred.mT / (columns.shape[2] - 1)


def correlations(columns):
    return covariances(columns / columns.std(axis=2, ddof=1, keepdims=True))


def reduced_correlations(columns):
    matrices = correlations(columns)
    unexplained = 1 / np.linalg.inv(matrices).diagonal(axis1=1, axis2=2)
    return matrices - unexplained[:, None] * np.eye(columns.shape[1])


@pytest.mark.parametrize(("reduced", "matrices_of"), [(False, correlations), (True, reduced_correlations)])
def test_the_line_is_that_of_simulated_rows(reduced, matrices_of):
    found = parallel_analysis(unrelated(100, np.ones(5)), standardize=True, reduced=reduced, draws=2_000, seed=0)
    close(found.line, simulated_line(100, 5, matrices_of), 0.03)


def test_the_line_of_wide_covariances_is_that_of_simulated_rows():
    deviations = np.linspace(1, 2, 12)
    found = parallel_analysis(unrelated(6, deviations), standardize=False, reduced=False, draws=2_000, seed=0)
    expected = simulated_line(6, 12, lambda columns: covariances(columns * deviations[:, None]))
    close_in_ratio(found.line, expected[:5], 0.06)


def test_the_approximate_line_of_many_variables_is_that_of_simulated_rows():
    found = parallel_analysis(unrelated(400, np.ones(210)), standardize=True, reduced=False, draws=None, seed=0)
    close_in_ratio(found.line[:100], simulated_line(400, 210, correlations, draws=60)[:100], 0.02)


def test_the_order_of_the_work_changes_nothing():
    def reversed_map(work, items, bytes_each):
        assert len(items) > 1
        return [work(item) for item in reversed(items)][::-1]

    covariance = unrelated(200, np.ones(100))
    serial = parallel_analysis(covariance, True, False, 50, 0)
    assert serial.draws == 50
    assert (parallel_analysis(covariance, True, False, 50, 0, reversed_map).line == serial.line).all()


def test_reduced_noise_needs_more_rows_than_variables():
    with pytest.raises(Unavailable, match="more rows than variables"):
        parallel_analysis(unrelated(5, np.ones(8)), standardize=True, reduced=True, draws=20, seed=0)
