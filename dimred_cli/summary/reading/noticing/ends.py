"""Finding rows at either end of a file that are no observations, such as a row of codes, by their numbers alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.source import Place
from dimred_cli.summary.census import Census
from dimred_cli.summary.reading.noticing.distance import MIN_ROWS, far_outside, in_most_variables
from dimred_cli.summary.reading.noticing.skipping import Skipping

_MAX_ODD_ROWS = 3
# A row is compared with its neighbours, since a series can drift far over a whole file.
_NEIGHBOURS = 30
_KEPT = _MAX_ODD_ROWS + _NEIGHBOURS
_MAX_VARIABLES = 400


def watched_variables(count: int) -> Array:
    """The positions of an even spread of the variables, which is enough to judge a row by."""
    return np.linspace(0, count - 1, min(count, _MAX_VARIABLES)).round().astype(int)


@dataclass(frozen=True)
class _End:
    """The rows nearest one end of a file, the outermost first."""

    values: Array
    place: Place
    # The outermost row's position in its block.
    row: int

    def extended(self, inner: "_End") -> "_End":
        if len(self.values) >= _KEPT:
            return self
        return replace(self, values=np.vstack([self.values, inner.values])[:_KEPT])

    def odd_rows(self, low: Array, high: Array) -> int:
        """How many of the outermost rows are far from their neighbours, at the extremes of the whole table."""
        for count in range(_MAX_ODD_ROWS, 0, -1):
            outer = self.values[:count]
            neighbours = self.values[count:]
            if len(neighbours) >= MIN_ROWS:
                at_extreme = (np.fmin.reduce(outer) <= low) | (np.fmax.reduce(outer) >= high)
                if in_most_variables(far_outside(outer, neighbours) & at_extreme, outer, neighbours).all():
                    return count
        return 0


@dataclass(frozen=True)
class Ends:
    """The two ends of the first file and of the latest. Files that are read together are laid out alike."""

    file: int
    top: _End
    bottom: _End
    first_file: "Ends | None" = None

    @classmethod
    def of(cls, batch: Batch, values: Array) -> "Ends":
        watched = watched_variables(values.shape[1])
        top = _End(values[:_KEPT, watched], batch.place, 0)
        bottom = _End(values[::-1][:_KEPT, watched], batch.place, len(values) - 1)
        return cls(batch.file, top, bottom)

    def __add__(self, other: "Ends") -> "Ends":
        if other.file != self.file:
            return replace(other, first_file=self.first_file or self)
        return replace(self, top=self.top.extended(other.top), bottom=other.bottom.extended(self.bottom))

    def warnings(self, census: Census, skipping: Skipping) -> Iterator[AnalysisWarning]:
        if self.first_file:
            yield from self.first_file.warnings(census, skipping)
        watched = watched_variables(len(census.low))
        for end, side, flag in ((self.top, "below", skipping.first), (self.bottom, "above", skipping.last)):
            if count := end.odd_rows(census.low[watched], census.high[watched]):
                rows = end.place(end.row, None)
                if count > 1:
                    rows += f", with {count - 1} more {side} it,"
                yield AnalysisWarning(
                    "extreme-row",
                    f"{rows} lies far outside all the other rows in most variables, as a row of codes or totals "
                    f"would. If it is no observation, leave it out with {flag(count)}.",
                )
