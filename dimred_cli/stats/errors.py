"""What the mathematics cannot do. Each message states the fact; the caller knows the options, and adds the remedy."""

from dimred_cli.core.errors import Unavailable


class ScalesTooDifferent(Unavailable):
    """The Jacobi SVD of a covariance matrix did not converge."""


class LostInRounding(Unavailable):
    """A component's scores would be mostly the rounding error of far larger variables."""


class CollapsedFactors(Unavailable):
    """Promax turned two factors onto one axis."""


class EmptyGroup(Unavailable):
    """A factor has no variables to average for a mean score."""


class TooManyClasses(Unavailable):
    """Merged moments would hold more classes than the limit."""
