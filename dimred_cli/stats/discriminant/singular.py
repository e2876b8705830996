"""Why a within-class scatter cannot be inverted."""

from enum import Enum, auto

from dimred_cli.core.arrays import Array


class Cause(Enum):
    # No class has two rows.
    NO_REPLICATES = auto()
    # Some variable is constant within every class.
    SEPARATOR = auto()
    # There are more variables than rows less classes.
    TOO_WIDE = auto()
    # Within classes, some variables are combinations of each other.
    DEPENDENT = auto()
    # The shrinkage is lost in rounding.
    FAINT_SHRINKAGE = auto()
    # Leaving out one row leaves some direction without spread.
    ONE_ROW = auto()


class Singular(Exception):
    """It gives the positions of the variables at fault. The caller knows their names, and so words the message."""

    def __init__(self, cause: Cause, positions: Array | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.positions: list[int] = [] if positions is None else positions.tolist()
