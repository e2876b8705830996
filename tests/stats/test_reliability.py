import numpy as np
from support import R, close, sample

from dimred_cli.stats.reliability import scale_reliability


def test_alpha_matches_psych_and_omega_factanal_with_a_reversed_item():
    covariance = sample("bfi").loc[:, "A1":"A5"].cov().to_numpy()
    scale = scale_reliability(covariance, np.array([-1, 1, 1, 1, 1]))
    close(scale.omega, R["omega"]["omega"], 1e-6)
    close([scale.alpha, scale.standardized_alpha], [R["alpha"]["alpha"], R["alpha"]["standardized"]])
    close(scale.item_total, R["alpha"]["item_total"])
    close(scale.alpha_if_dropped, R["alpha"]["if_dropped"])


def test_parallel_items_follow_spearman_and_browns_formula():
    scale = scale_reliability(0.36 + 0.64 * np.eye(4), np.ones(4))
    close([scale.alpha, scale.omega], 4 * 0.36 / (1 + 3 * 0.36))


def test_one_item_or_a_constant_sum_has_no_alpha():
    assert np.isnan(scale_reliability(np.eye(1), np.ones(1)).alpha)
    assert np.isnan(scale_reliability(np.array([[1.0, -1], [-1, 1]]), np.ones(2)).alpha)


def test_omega_is_the_common_share_of_the_sums_variance_in_the_items_units():
    loadings, uniquenesses = np.array([3, -0.5, 1]), np.array([4, 0.3, 2])
    scale = scale_reliability(np.outer(loadings, loadings) + np.diag(uniquenesses), np.sign(loadings))
    close(scale.omega, 4.5**2 / (4.5**2 + 6.3))


def test_two_items_or_a_singular_matrix_have_alpha_but_no_omega():
    repeated = [0, 0, 1]
    pair = 0.5 + 0.5 * np.eye(2)
    for covariance in (pair, pair[np.ix_(repeated, repeated)]):
        scale = scale_reliability(covariance, np.ones(len(covariance)))
        assert np.isnan(scale.omega) and scale.alpha > 0.6
