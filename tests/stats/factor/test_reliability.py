import numpy as np
from support import R, close, sample

from dimred_cli.stats.factor.reliability import describe_scale


def test_alpha_matches_psych_with_a_reversed_item():
    covariance = sample("bfi").loc[:, "A1":"A5"].cov().to_numpy()
    scale = describe_scale(covariance, np.array([-0.4, 0.6, 0.7, 0.5, 0.6]), np.full(5, 0.6))
    close([scale.alpha, scale.standardized_alpha], [R["alpha"]["alpha"], R["alpha"]["standardized"]])
    close(scale.item_total, R["alpha"]["item_total"])
    close(scale.alpha_if_dropped, R["alpha"]["if_dropped"])


def test_parallel_items_follow_spearman_and_browns_formula():
    scale = describe_scale(0.36 + 0.64 * np.eye(4), np.full(4, 0.6), np.full(4, 0.64))
    close([scale.alpha, scale.omega], 4 * 0.36 / (1 + 3 * 0.36))


def test_one_item_or_a_constant_sum_has_no_alpha():
    assert np.isnan(describe_scale(np.eye(1), np.ones(1), np.ones(1)).alpha)
    assert np.isnan(describe_scale(np.array([[1.0, -1], [-1, 1]]), np.ones(2), np.ones(2)).alpha)
