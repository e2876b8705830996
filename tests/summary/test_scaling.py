"""The scales that variables are divided by."""

import numpy as np
import pytest
from support import close, noise

import dimred_cli as dimred
from dimred_cli.summary.scaling import SCALINGS, Scaling


def test_pareto_scaling_divides_by_the_root_of_the_deviation():
    data = noise(50, 4) * [1, 10, 100, 1_000]
    expected = np.linalg.eigvalsh((data / np.sqrt(data.std())).cov())[::-1]
    close(dimred.pca(data, k=1, pareto=True).tables["variance"]["eigenvalue"], expected)


def test_a_scale_that_is_not_positive_is_refused_by_name(monkeypatch):
    monkeypatch.setitem(SCALINGS, "pareto", Scaling("scaled", lambda covariance: np.sqrt(covariance.means)))
    with pytest.raises(dimred.DataError, match="--pareto finds no positive scale for 'x2'"):
        dimred.pca(noise(50, 3).add([5, -5, 5]), k=1, pareto=True)
