"""Whether a row lies far outside a set of others, on a scale that suits each variable."""

import numpy as np

from dimred_cli.core.arrays import Array

# How far beyond the others a value must be, in multiples of their range. Heavy tails are shorter on a log scale.
_RANGES_ON_A_LOG_SCALE = 1.5
_RANGES = 3
# The range of fewer rows than this is often small by chance, so the distance must be larger.
_ENOUGH_ROWS = 20
MIN_ROWS = 4


def far_outside(values: Array, others: Array) -> Array:
    """Return which of r × p values are far outside the m × p others. NaN is never far."""
    low = np.fmin.reduce(others, axis=0)
    high = np.fmax.reduce(others, axis=0)
    margin = max(1, _ENOUGH_ROWS / len(others)) ** 1.5
    # Counts have zeros, so their smallest positive value is added before logarithms are taken.
    shift = np.where(low == 0, np.fmin.reduce(np.where(others > 0, others, np.nan), axis=0), 0)
    with np.errstate(all="ignore"):
        plain = _ranges_beyond(values, low, high) > margin * _RANGES
        logged = _ranges_beyond(np.log(values + shift), np.log(low + shift), np.log(high + shift))
    is_positive = (low >= 0) & (values > 0)
    return (high > low) & np.where(is_positive, logged > margin * _RANGES_ON_A_LOG_SCALE, plain)


def in_most_variables(far: Array, values: Array, others: Array) -> Array:
    """Return for each row whether it is far in two or more variables, and in most of those that can be compared."""
    varies = np.fmax.reduce(others, axis=0) > np.fmin.reduce(others, axis=0)
    comparable = (varies & ~np.isnan(values)).sum(axis=1)
    return (far.sum(axis=1) >= 2) & (2 * far.sum(axis=1) > comparable)


def _ranges_beyond(values: Array, low: Array, high: Array) -> Array:
    return np.maximum(low - values, values - high) / (high - low)
