"""The words of a factor analysis's report."""

import numpy as np
import pytest
from support import cli, with_correlations, written

LOADINGS = np.kron(np.eye(2), np.full((4, 1), 0.8))


@pytest.mark.parametrize(("k", "verdict"), [(1, "1 factor was rejected"), (2, "2 factors was not rejected")])
def test_the_verdict_on_the_fit_follows_the_p_value(k, verdict):
    # Two factors reproduce these correlations exactly, and one cannot.
    correlations = LOADINGS @ LOADINGS.T + 0.36 * np.eye(8)
    report = cli(f"fa --k {k}", written("a.csv", with_correlations(correlations))).ok().out
    sentence = " ".join(report.partition("Exact fit of")[2].partition("RMSEA")[0].split())
    assert f"{verdict} at 5%" in sentence
    assert ("p < 0.001" if k == 1 else "p = 1.000") in sentence
