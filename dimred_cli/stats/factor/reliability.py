"""The internal consistency of a group of items, with the reversed ones turned."""

from dataclasses import dataclass
from math import nan

import numpy as np

from dimred_cli.core.arrays import Array


@dataclass(frozen=True)
class Scale:
    alpha: float
    standardized_alpha: float
    omega: float
    # Each item's correlation with the sum of the others.
    item_total: Array
    alpha_if_dropped: Array


def _alpha(items: int, item_variance: Array, total_variance: Array) -> Array:
    defined = total_variance > 1e-12 * item_variance
    if items < 2:
        return np.full(np.shape(defined), nan)
    return np.where(defined, items / (items - 1) * (1 - item_variance / np.where(defined, total_variance, 1)), nan)


def describe_scale(covariance: Array, loadings: Array, uniquenesses: Array) -> Scale:
    items = len(loadings)
    if items < 2:
        return Scale(nan, nan, nan, np.full(items, nan), np.full(items, nan))
    turned = covariance * np.outer(np.sign(loadings), np.sign(loadings))
    variances, total = np.diag(turned), turned.sum()
    deviations = np.sqrt(variances)
    with_rest = turned.sum(axis=1) - variances
    rest = total - 2 * with_rest - variances
    common = np.abs(loadings).sum() ** 2
    return Scale(
        float(_alpha(items, variances.sum(), total)),
        float(_alpha(items, np.array(items), (turned / np.outer(deviations, deviations)).sum())),
        float(common / (common + uniquenesses.sum())),
        with_rest / deviations / np.sqrt(np.where(rest > 0, rest, nan)),
        _alpha(items - 1, variances.sum() - variances, rest),
    )
