import numpy as np
from scipy.special import ndtr, ndtri
from support import close_in_ratio

from dimred_cli.stats.normal import normal_cdf, normal_quantile


def test_the_distribution_function_matches_scipy():
    points = np.linspace(-9, 9, 37)
    close_in_ratio(normal_cdf(points), ndtr(points), 1e-13)


def test_quantiles_match_scipy_and_stay_finite():
    shares = np.array([1e-200, 1e-9, 0.005, 0.3, 0.975, 1 - 1e-9])
    close_in_ratio(normal_quantile(shares), ndtri(shares), 1e-14)
    assert np.isfinite(normal_quantile(np.array([0.0, 1.0]))).all()
