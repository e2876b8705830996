"""--transform: what is done to each value of the variables as it is read."""

from collections.abc import Callable

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen


@frozen
class Transform:
    forward: Callable[[Array], Array]
    # Undoes it, for the reconstruction table.
    backward: Callable[[Array], Array]
    # Marks the values that it cannot take. A gap is not one of them.
    refuses: Callable[[Array], Array]
    # The values that it can take, in words, and what to do about one that it cannot.
    domain: str
    remedy: str = "Correct the value, or add --na if it means missing."


TRANSFORMS = {
    "log": Transform(
        np.log,
        np.exp,
        lambda values: values <= 0,
        "above 0",
        "Use --transform log1p if there are zeros, or add --na if it means missing.",
    ),
    "log1p": Transform(np.log1p, np.expm1, lambda values: values <= -1, "above -1"),
}
