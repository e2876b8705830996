"""What the checks look at: the statistics of the columns, and a bounded sample of the rows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.limits import WIDEST_RATING_SCALE
from dimred_cli.core.options import Options, split_recode
from dimred_cli.core.warnings import Finding
from dimred_cli.readers.levels import MIN_ITEMS
from dimred_cli.summary.inspection import Inspection
from dimred_cli.summary.schema import Schema, positions_of
from dimred_cli.summary.statistics import ColumnStatistics

_MIN_LEVELS = 3
# The average item has its highest answer at least this often.
_MIN_TOP_ANSWERS = 3


class RatingScale(NamedTuple):
    """The lowest and the highest answer that many variables share."""

    low: float
    high: float


@dataclass(frozen=True)
class Evidence:
    """The statistics and the sample of a table, adjusted as if the remedies of earlier findings had been applied."""

    schema: Schema
    options: Options
    inspection: Inspection
    # These have an entry for each of the schema's variables.
    columns: ColumnStatistics
    # Whether the rows came from an array, which was never a spreadsheet.
    is_array: bool

    # The sampled variables, and for each its number of missing values in all the rows.
    names: tuple[str, ...]
    missing: Array
    # The sampled rows by those variables, and the rows' positions in the table.
    values: Array
    positions: Array
    # The extremes of those variables, as `Inspection` has them.
    extremes: Array

    @classmethod
    def of(
        cls, schema: Schema, options: Options, inspection: Inspection, columns: ColumnStatistics, is_array: bool
    ) -> "Evidence":
        """Return the evidence on the schema's variables. The inspection may be of more variables than those."""
        names = tuple(filter(set(schema.variables).__contains__, inspection.variables))
        sampled = positions_of(names, inspection.variables)
        missing = columns.missing[positions_of(names, schema.variables)]
        sample = inspection.sample
        values = sample.values[:, sampled]
        extremes = inspection.extremes[:, sampled]
        return cls(schema, options, inspection, columns, is_array, names, missing, values, sample.positions, extremes)

    def after(self, finding: Finding) -> "Evidence":
        """Return the evidence with a finding's remedy applied, so that one fault is not reported again as another."""
        is_kept = ~np.isin(self.positions, finding.rows)
        evidence = replace(self, values=self.values[is_kept], positions=self.positions[is_kept])
        is_named = self.are_among(finding.columns)
        is_missing = any(option == "na" for option, _ in finding.remedy)
        if finding.code == "not-a-number" and not is_missing:
            evidence = evidence._with_bad_cells_read(finding.columns)
        for option, value in finding.remedy:
            if option in ("exclude", "max_missing"):
                return evidence._with_variables(is_kept=~is_named)
            if option == "skip_footer" and finding.code == "bad-line":
                # Those lines are not among the rows, so a count of further rows to skip must add them.
                evidence = replace(evidence, options=replace(self.options, skip_footer=int(value or 0)))
            if option in ("na", "recode") and value:
                code = self.schema.metadata.style.number_in(split_recode(value)[1] if option == "recode" else value)
                evidence = evidence if code is None else evidence._without_code(code, is_named)
        return evidence

    @cached_property
    def sorted_values(self) -> list[Array]:
        """Each variable's sampled values in ascending order, without the missing ones."""
        ordered = np.sort(self.values.T)
        return [row[:count] for row, count in zip(ordered, np.count_nonzero(~np.isnan(ordered), axis=1))]

    @cached_property
    def low(self) -> Array:
        """Each variable's least value in the sample."""
        return np.fmin.reduce(self.values, axis=0, initial=np.nan)

    @cached_property
    def high(self) -> Array:
        """Each variable's greatest value in the sample."""
        return np.fmax.reduce(self.values, axis=0, initial=np.nan)

    @cached_property
    def are_whole(self) -> Array:
        """Whether each variable's sampled values are all whole numbers."""
        return ~(self.values > np.floor(self.values)).any(axis=0)

    def names_where(self, marks: Array) -> tuple[str, ...]:
        """Return the names of the marked variables."""
        return tuple(compress(self.names, marks))

    def are_among(self, names: Iterable[str]) -> Array:
        """Return whether each variable is one of these."""
        return np.array(list(map(set(names).__contains__, self.names)), dtype=bool)

    def _with_variables(self, is_kept: Array) -> "Evidence":
        """Return the evidence on only the marked variables."""
        return replace(
            self,
            names=self.names_where(is_kept),
            missing=self.missing[is_kept],
            values=self.values[:, is_kept],
            extremes=self.extremes[:, is_kept],
        )

    def _with_bad_cells_read(self, names: Sequence[str]) -> "Evidence":
        """Return the evidence in which the bad cells of these variables no longer count as missing."""
        counts = {own.column: own.count for own in self.inspection.bad_cells.values() if own.column in names}
        return replace(self, missing=(self.missing - [counts.get(name, 0) for name in self.names]).clip(0))

    def _without_code(self, code: float, is_named: Array) -> "Evidence":
        """Return the evidence in which this number is a missing value in the marked variables."""
        is_code = (self.values == code) & is_named
        return replace(
            self,
            missing=self.missing + np.ceil(is_code.mean(axis=0) * self.columns.observations).clip(is_named),
            values=np.where(is_code, np.nan, self.values),
            extremes=np.where((self.extremes == code) & is_named, np.nan, self.extremes),
        )


def rating_scale(values: Array) -> RatingScale | None:
    """Return the commonest range of these variables, if it is that of a questionnaire's items.

    Items share both ends of their scale and reach them again and again, whereas the maximum of a count is a rare event.
    """
    low = np.fmin.reduce(values, axis=0, initial=np.nan)
    high = np.fmax.reduce(values, axis=0, initial=np.nan)
    could_be_items = (high - low >= _MIN_LEVELS - 1) & (high - low <= WIDEST_RATING_SCALE) & (low <= 1)
    could_be_items[could_be_items] = ~(values[:, could_be_items] % 1 > 0).any(axis=0)
    ranges = Counter(map(RatingScale, low[could_be_items].tolist(), high[could_be_items].tolist()))
    for scale, items in ranges.most_common(1):
        at_the_top = np.count_nonzero(values[:, (low == scale.low) & (high == scale.high)] == scale.high)
        if items >= max(MIN_ITEMS, len(low) / 3) and at_the_top >= _MIN_TOP_ANSWERS * items:
            return scale
    return None
