import numpy as np
import pytest
from scipy import stats
from support import R, close, close_in_ratio, sample

from dimred_cli.stats.fit_indices import fit_indices, sampling_adequacy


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
