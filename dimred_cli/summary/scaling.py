"""What each variable is divided by before it is analysed.

The scales are computed from the covariances of whatever is being fitted: all the rows, a group, or a training set. A
model stores them as its `scale`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.flags import flag_name
from dimred_cli.core.options import Options
from dimred_cli.core.phrases import Phrase, phrase
from dimred_cli.core.text import named
from dimred_cli.stats.scatter import Covariance


class Scaling(NamedTuple):
    """An alternative to standardising."""

    # What a report calls the scaled matrix.
    matrix_name: Phrase
    # Each variable's scale, from the means and covariances after any transform, imputation and covariates.
    scales: Callable[[Covariance], Array]


# By the name of the option, as in `SCALING_OPTIONS`.
SCALINGS = {"pareto": Scaling(phrase("Pareto-scaled covariances"), lambda covariance: np.sqrt(covariance.deviations))}


def variable_scales(covariance: Covariance, variables: Sequence[str], options: Options, standardize: bool) -> Array:
    """Return the standard deviations if `standardize` is set, or else the scales that the options ask for, or ones.

    A constant variable gets 1. Raise DataError if the scale of any other is not a positive number.
    """
    if standardize or not options.scaling:
        return covariance.scale(standardize)
    with np.errstate(all="ignore"):
        scales = np.where(covariance.deviations > 0, SCALINGS[options.scaling].scales(covariance), 1)
    if invalid := [name for name, scale in zip(variables, scales) if not 0 < scale < np.inf]:
        raise DataError(f"{flag_name(options.scaling)} finds no positive scale for {named(invalid)}. Use --exclude.")
    return scales
