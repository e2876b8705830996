"""What each variable is divided by before it is analysed.

The scales are computed from the covariances of whatever is being fitted: all the rows, a group, or a training set. A
model stores them as its `scale`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.options import Options
from dimred_cli.stats.scatter import Covariance, nonzero


class Scaling(NamedTuple):
    """An alternative to standardising."""

    # The word that a report puts before "covariances".
    adjective: str
    # The function that returns a positive scale for each variable.
    scales: Callable[[Covariance], Array]


def pareto_scales(covariance: Covariance) -> Array:
    """Return the square root of each variable's standard deviation, or 1 for a constant variable."""
    return np.sqrt(nonzero(covariance.deviations))


# By the name of the option, as in `SCALING_OPTIONS`.
SCALINGS = {"pareto": Scaling("Pareto-scaled", pareto_scales)}


def variable_scales(covariance: Covariance, options: Options, standardize: bool) -> Array:
    """Return the standard deviations if `standardize` is set, or else the scales that the options ask for, or ones."""
    if options.scaling and not standardize:
        return SCALINGS[options.scaling].scales(covariance)
    return covariance.scale(standardize)
