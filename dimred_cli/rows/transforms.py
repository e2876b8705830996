"""--transform: what is done to each value of the variables as it is read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array


@dataclass(frozen=True)
class Transform:
    forward: Callable[[Array], Array]
    # Undoes it, for the reconstruction table.
    backward: Callable[[Array], Array]
    # Values must be above this.
    bound: float
    # For a value that is not. The message goes on "add --na if it means missing".
    remedy: str


TRANSFORMS = {
    "log": Transform(np.log, np.exp, 0, "Use --transform log1p if there are zeros, or"),
    "log1p": Transform(np.log1p, np.expm1, -1, "Correct the value, or"),
}
