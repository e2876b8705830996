"""The standard normal distribution, from the standard library: SciPy takes longer to load than a small analysis."""

from math import erfc

import numpy as np

from dimred_cli.core.arrays import Array


def normal_cdf(points: Array | float) -> Array:
    """Return the share of the distribution below each point."""
    return np.vectorize(erfc)(-points / np.sqrt(2)) / 2


def normal_quantile(shares: Array | float) -> Array:
    """Return the point below which each share lies. Shares of 0 and 1 give far but finite points."""
    from statistics import NormalDist

    return np.vectorize(NormalDist().inv_cdf)(np.clip(shares, 1e-300, 1 - 1e-16))
