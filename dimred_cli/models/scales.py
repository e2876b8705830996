"""Scale scores: the mean of each scale's answered items, in the answers' own units."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.core.results.table import Table
from dimred_cli.core.words import named


@frozen
class ScaleKeys:
    names: tuple[str, ...]
    # Variables by scales: 1 for an item, -1 for a reversed one, and 0 otherwise.
    keys: Array
    # How many answers each scale's score needs.
    fewest: Array
    # For each scale, the lowest and the highest answer.
    low: Array
    high: Array
    # Whether those two came from --range, and not from the answers.
    range_is_declared: bool
    # The names of the scales whose items have no range of answers in common.
    mixed_units: tuple[str, ...] = ()

    @property
    def refusal(self) -> str | None:
        """Return why there are no scale scores, or None if there are."""
        if not self.mixed_units:
            return None
        return (
            f"the items of {named(self.mixed_units)} have no range of answers in common, so their mean has no unit. "
            "For a mean of standardised items, fit with --score-method mean and take the scores; if the items are "
            "answers on one scale, fit with --range LOW:HIGH"
        )

    @property
    def declared_range(self) -> tuple[float, float] | None:
        return (self.low[0], self.high[0]) if self.range_is_declared else None

    def table(self, answers: Array) -> Table:
        """A reversed answer x counts as low + high − x."""
        present = ~np.isnan(answers)
        answered = present @ np.abs(self.keys)
        totals = np.where(present, answers, 0) @ self.keys + (self.low + self.high) * (
            present @ (self.keys < 0).astype(float)
        )
        means = totals / np.where(answered >= self.fewest, answered, np.nan)
        return Table(list(self.names), list(means.T))
