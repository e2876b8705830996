import numpy as np
import pytest
from support import close, close_in_ratio

from dimred_cli.core.errors import Unavailable
from dimred_cli.stats.component_count import noise_line
from dimred_cli.stats.scatter import Covariance, Scatter


def unrelated(n, deviations):
    return Covariance(n, np.zeros(len(deviations)), Scatter.of_matrix(np.diag(deviations**2)))


def simulated_line(n, p, matrix_of, draws=2_000):
    random = np.random.default_rng(1)
    matrices = [matrix_of(random.standard_normal((p, n))) for _ in range(draws)]
    return np.quantile(np.linalg.eigvalsh(matrices)[:, ::-1], 0.95, axis=0)


def reduced_correlations(columns):
    matrix = np.corrcoef(columns)
    return matrix - np.diag(1 / np.diag(np.linalg.inv(matrix)))


@pytest.mark.parametrize(("reduced", "matrix_of"), [(False, np.corrcoef), (True, reduced_correlations)])
def test_the_line_is_that_of_simulated_rows(reduced, matrix_of):
    found = noise_line(unrelated(100, np.ones(5)), standardize=True, reduced=reduced, draws=2_000, seed=0)
    close(found.line, simulated_line(100, 5, matrix_of), 0.03)


def test_the_line_of_wide_covariances_is_that_of_simulated_rows():
    deviations = np.linspace(1, 2, 12)
    found = noise_line(unrelated(6, deviations), standardize=False, reduced=False, draws=2_000, seed=0)
    expected = simulated_line(6, 12, lambda columns: np.cov(columns * deviations[:, None]))
    close_in_ratio(found.line, expected[:5], 0.06)


def test_the_approximate_line_of_many_variables_is_that_of_simulated_rows():
    found = noise_line(unrelated(400, np.ones(210)), standardize=True, reduced=False, draws=None, seed=0)
    close_in_ratio(found.line[:100], simulated_line(400, 210, np.corrcoef, draws=60)[:100], 0.02)


def test_the_order_of_the_work_changes_nothing():
    def backwards(work, items, bytes_each):
        assert len(items) > 1
        return [work(item) for item in reversed(items)][::-1]

    covariance = unrelated(200, np.ones(100))
    serial = noise_line(covariance, True, False, 50, 0)
    assert serial.draws == 50
    assert (noise_line(covariance, True, False, 50, 0, backwards).line == serial.line).all()


def test_reduced_noise_needs_more_rows_than_variables():
    with pytest.raises(Unavailable, match="more rows than variables"):
        noise_line(unrelated(5, np.ones(8)), standardize=True, reduced=True, draws=20, seed=0)
