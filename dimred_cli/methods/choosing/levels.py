"""Data often has more than one right number of dimensions. These are the broader and the narrower ones."""

from dimred_cli.core.arrays import Array
from dimred_cli.methods.choosing.answers import Alternative
from dimred_cli.stats.factor.counting.count import STANDARDS
from dimred_cli.stats.spectrum.rules import falls


def fall_in_words(eigenvalues: Array, k: int) -> str:
    if k == len(eigenvalues):
        return f"eigenvalue {k} is the last that is not zero"
    return f"eigenvalue {k} is {eigenvalues[k - 1] / eigenvalues[k]:,.2f} times the next"


def at_steepest_fall(eigenvalues: Array, first: int, last: int) -> list[Alternative]:
    """The k from `first` to `last` after which the scree plot falls most, if it visibly does."""
    fall = falls(eigenvalues)[first - 1 : last]
    if not len(fall) or fall.max() < STANDARDS.visible_fall:
        return []
    k = first + int(fall.argmax())
    reason = fall_in_words(eigenvalues, k)
    if first < last:
        reason += f", the steepest fall from {first} to {last}"
    return [Alternative(k, reason)]


def broader(eigenvalues: Array, k: int) -> list[Alternative]:
    """The first eigenvalue stands out whenever the dimensions correlate, so it counts only if no later one does."""
    if k < 2:
        return []
    return at_steepest_fall(eigenvalues, 2, k - 1) or at_steepest_fall(eigenvalues, 1, 1)
