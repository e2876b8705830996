"""Fit indices, sampling adequacy and reliability, against R and closed forms."""

import numpy as np
import pytest
from scipy import stats
from support import R, close, close_in_ratio, sample

from dimred_cli.stats.factor_diagnostics import fit_indices, sampling_adequacy, scale_reliability


def indices_of(name, n=None, singular=False):
    data = sample(name)
    fit = R["factanal"][name]
    loadings = np.array(fit["unrotated"])
    return fit_indices(data.corr().to_numpy(), loadings, np.array(fit["uniquenesses"]), n or len(data), singular)


@pytest.mark.parametrize("name", R["psych"])
def test_indices_match_r(name):
    found = indices_of(name)
    expected = R["psych"][name]["summary"]
    assert found.df == R["factanal"][name]["df"]
    close_in_ratio([found.chi2, found.p_value], [R["factanal"][name]["chi2"], R["factanal"][name]["p_value"]], 1e-6)
    close(
        [found.rmsea, found.rmsea_low, found.rmsea_high, found.tli, found.bic, found.rmsr],
        [expected[key] for key in ("rmsea", "rmsea_low", "rmsea_high", "tli", "bic", "rmsr")],
        1e-3,
    )


@pytest.mark.parametrize("name", R["psych"])
def test_sphericity_and_adequacy_match_psych(name):
    data = sample(name)
    p = data.shape[1]
    correlation = data.corr().to_numpy()
    expected = R["psych"][name]
    sphericity = fit_indices(correlation, np.empty((p, 0)), np.ones(p), len(data), untestable=False)
    close_in_ratio(sphericity.chi2, expected["summary"]["bartlett_chi2"])
    overall, each = sampling_adequacy(correlation, np.linalg.inv(correlation))
    close(overall, expected["summary"]["kmo"])
    close(each, expected["msa"])


@pytest.mark.parametrize("n", [1e3, 2e7])
def test_the_interval_of_rmsea_leaves_five_percent_on_each_side(n):
    found = indices_of("holzinger", n)
    noncentralities = np.array([found.rmsea_low, found.rmsea_high]) ** 2 * found.df * (n - 1)
    close(stats.ncx2.cdf(found.chi2, found.df, noncentralities), [0.95, 0.05], 1e-3)


def test_what_is_undefined_is_nan():
    singular = indices_of("holzinger", singular=True)
    assert np.isnan([singular.chi2, singular.rmsea, singular.cfi]).all()
    assert singular.df == 12
    assert singular.rmsr > 0
    assert fit_indices(np.eye(3), np.zeros((3, 2)), np.ones(3), 100, untestable=False).df is None
    assert np.isnan(sampling_adequacy(np.eye(3), np.eye(3))[0])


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
