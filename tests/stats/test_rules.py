import numpy as np
import pytest
from support import R, close, close_in_ratio, sample

from dimred_cli.stats import component_count as rules


def test_a_run_ends_at_the_first_value_that_is_not_above_the_line():
    values = np.array([3, 2, 1 + 1e-12, 0.5])
    assert rules.leading_run(values, 1.0) == 2
    assert rules.leading_run(values, np.array([1, 2.5, 0, 0, 0])) == 1
    assert rules.leading_run(values, np.zeros(3)) == 3


@pytest.mark.parametrize(("share", "k"), [(0.5, 1), (0.8, 2), (0.81, 3), (1, 3)])
def test_the_fewest_components_that_reach_a_share(share, k):
    assert rules.reaching(np.cumsum([0.7, 0.1, 0.2]), share) == k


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
