"""The summary: a schema with the statistics of all the rows, of each group and of each fold."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_GROUPS
from dimred_cli.core.merging import ByKey
from dimred_cli.core.options import Options
from dimred_cli.core.text import quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.stats.moments import is_constant
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.folds import FoldRows, HashedFolds
from dimred_cli.summary.inspection import Inspection
from dimred_cli.summary.passes import InMemoryRows, RowSet
from dimred_cli.summary.schema import Schema, positions_of
from dimred_cli.summary.statistics import ColumnStatistics, Statistics


class SampleSize(NamedTuple):
    """How many observations a fit rests on. Under frequency weights `n` and `dropped` count copies, and not rows."""

    n: int
    dropped: int
    # The n that tests and rules use. It differs from `n` under sampling weights and under --missing em.
    effective: float


@dataclass(frozen=True)
class Summary:
    """All that a fit knows of the rows. Summaries with the same schema merge with `+`."""

    schema: Schema
    columns: ColumnStatistics
    statistics: Statistics
    # By the label of each group of --by. A group's `columns.spellings` are those of its own label.
    groups: ByKey[str, "Summary"] = field(default_factory=ByKey)
    folds: ByKey[FoldRows, HashedFolds] = field(default_factory=ByKey)
    # The number of rows that --where left out.
    filtered_out: int = 0
    # In a summary for saving, the value of --missing that it was made with.
    missing: str | None = None
    # Likewise, a hash for each reading of rows that went into it, so that no rows can count twice.
    fingerprints: tuple[str, ...] = ()

    # These belong to the run that read the rows, and do not merge.
    rows: RowSet | None = None
    inspection: Inspection | None = None
    warnings: tuple[AnalysisWarning, ...] = ()

    def __add__(self, other: "Summary") -> "Summary":
        check_group_count(self.schema, len({*self.groups, *other.groups}))
        return Summary(
            schema=self.schema,
            columns=self.columns + other.columns,
            statistics=self.statistics + other.statistics,
            groups=self.groups + other.groups,
            folds=self.folds + other.folds,
            filtered_out=self.filtered_out + other.filtered_out,
            missing=self.missing,
            fingerprints=tuple(sorted(self.fingerprints + other.fingerprints)),
        ).without_unused_spellings()

    @property
    def variables(self) -> tuple[str, ...]:
        """Return the names of the variables."""
        return self.schema.variables

    @property
    def name(self) -> str:
        """Return what messages call the input."""
        return self.schema.metadata.name

    def without_unused_spellings(self) -> "Summary":
        """Return the summary without its class labels' spellings if the target has too many values to be classes."""
        if self.statistics.max_classes and not self.statistics.keeps_classes:
            return replace(self, columns=self.columns.with_spellings_of(self.schema.categorical_variables))
        return self

    def group(self, label: str) -> "Summary":
        """Return the summary of one group of --by, with the group's rows if the rows are in memory."""
        rows = self.rows.group(label) if isinstance(self.rows, InMemoryRows) else None
        return replace(self.groups[label], schema=self.schema, rows=rows)

    def resampled(self, rows: Rows, options: Options) -> "Summary":
        """Return the summary of a bootstrap draw. Its column statistics stay those of the whole sample."""
        schema = replace(self.schema, sampling_weights=None)
        return Summary(schema, self.columns, Statistics.of(rows, options), rows=InMemoryRows([rows]))

    def with_variables(self, schema: Schema) -> "Summary":
        """Return the summary of the variables of a narrower schema. Each row stays complete or incomplete as it was."""
        positions = positions_of(schema.variables, self.variables)
        return replace(
            self,
            schema=schema,
            columns=self.columns.subset(positions),
            statistics=self.statistics.subset(positions),
            groups=ByKey({label: group.with_variables(schema) for label, group in self.groups.items()}),
            rows=self.rows.with_schema(self.schema, schema) if self.rows else None,
        )

    def sample_size(self, options: Options) -> SampleSize:
        """Return how many observations a fit under --missing rests on.

        Under pairwise deletion that is the count of the pair of variables with the fewest.
        """
        sampling = bool(self.schema.sampling_weights)
        statistics = self.statistics.without_classes()
        if statistics.patterns:
            coverage = statistics.patterns.coverage
            rows, weight, effective = coverage.rows.sum(), coverage.weights.sum(), coverage.harmonic_size(sampling)
        elif options.missing == "pairwise":
            pairs = statistics.all_pairs()
            rows, weight, effective = pairs.rows.min(), pairs.weights.min(), float(pairs.sizes(sampling).min())
        else:
            parts = [part.moments for part in statistics.parts[: 2 if options.imputes else 1]]
            rows, weight, squares = np.sum([(part.rows, part.n, part.squared_weights) for part in parts], axis=0)
            effective = float(weight**2 / squares if sampling and rows else weight)
        n = round(weight if self.schema.frequency_weights else rows)
        columns = self.columns
        dropped = columns.blank + columns.weightless if options.missing == "pairwise" else columns.observations - n
        return SampleSize(n, round(dropped), effective)

    def fitted_row_count(self, options: Options) -> int:
        """Return the number of complete or imputed rows with a positive weight. Under --missing em it is 0."""
        statistics = self.statistics.without_classes()
        return sum(part.moments.rows for part in statistics.parts[: 2 if options.keeps_incomplete_rows else 1])

    def empty_variables(self) -> dict[str, str]:
        """Return the variables that have no values, each with the reason "empty"."""
        return {self.variables[at]: "empty" for at in np.flatnonzero(self.columns.present == 0)}

    def constant_or_empty_variables(self, options: Options) -> dict[str, str]:
        """Return the variables that are constant or empty over all the rows, each with which it is."""
        columns = self.columns
        are_constant = columns.are_constant
        # A transform across the row can make a constant number vary, and so can half of it in place of a missing value.
        may_vary = bool(self.schema.inputs) | ((options.missing == "half-min") & (columns.missing > columns.blank))
        numeric = slice(len(self.schema.numeric_variables))
        are_constant[numeric] &= ~may_vary[numeric]
        return dict.fromkeys(compress(self.variables, are_constant), "constant") | self.empty_variables()

    def constant_in_fitted_rows(self, options: Options) -> dict[str, str] | None:
        """Return the variables that are constant in the rows that a fit uses, or None if those rows are under two.

        Under pairwise deletion and EM there is no one such set of rows, and no variable is returned.
        """
        if options.missing in ("pairwise", "em"):
            return {}
        columns = self.statistics.columns
        fill = self.schema.fill_values(columns, options.missing) if columns and options.imputes else None
        moments = self.statistics.filled(fill).moments
        if moments.rows < 2:
            return None
        with np.errstate(all="ignore"):
            constant = is_constant(moments.total.diagonal / moments.n, moments.mean)
        return {name: "constant" for name, is_flat in zip(self.variables, constant) if is_flat}


def check_group_count(schema: Schema, count: int) -> None:
    """Raise DataError if --by has more groups than the limit."""
    if count > MAX_GROUPS:
        raise DataError(
            f"--by: {quoted(schema.by or '')} has over {MAX_GROUPS} different values, which is the limit on groups. "
            "Use a column with fewer, or choose among them with --where."
        )
