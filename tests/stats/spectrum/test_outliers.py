import numpy as np
import pytest
from scipy import stats
from support import close, close_in_ratio

from dimred_cli.stats.spectrum.outliers import limits, too_tight_for_new_rows


@pytest.mark.parametrize(("dropped", "share"), [([], 0.05), ([0.5], 0.025)])
def test_the_limit_of_t2_is_a_scaled_f_quantile(dropped, share):
    t2, q = limits(50, 3, np.array(dropped), alpha=0.05)
    close_in_ratio(t2, 3 * 49 / 47 * stats.f.isf(share, 3, 47))
    assert np.isfinite(q) == bool(dropped)


def test_with_equal_eigenvalues_the_limit_of_q_is_wilson_and_hilfertys_chi2():
    spread = 2 / (9 * 20)
    expected = 0.5 * 20 * (1 - spread + stats.norm.isf(0.025) * np.sqrt(spread)) ** 3
    close_in_ratio(limits(500, 2, np.full(20, 0.5), alpha=0.05)[1], expected)


@pytest.mark.parametrize("dropped", [[1, 0.7, 0.5, 0.2], [1] + [0.02] * 100])
def test_the_limit_of_q_flags_its_share(dropped):
    q = np.random.default_rng(0).standard_normal((20_000, len(dropped))) ** 2 @ dropped
    close((q > limits(500, 2, np.array(dropped), alpha=0.1)[1]).mean(), 0.05, 0.01)


def test_few_rows_make_the_limit_too_tight_for_new_ones():
    assert too_tight_for_new_rows(20, 3, np.ones(5), 0.01)
    assert too_tight_for_new_rows(60, 3, np.ones(2_000), 0.01)
    assert not too_tight_for_new_rows(2_000, 3, np.ones(5), 0.01)
    assert not too_tight_for_new_rows(20, 3, np.empty(0), 0.01)
