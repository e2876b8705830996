"""The pass that streams rows through a model.

Each batch gives its part of the row tables, which is written at once, and `ScoreStatistics`, which are added up.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.merging import ByKey, add_both
from dimred_cli.core.result import RowSink
from dimred_cli.core.table import Table, avoid_reserved_names
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.model.evaluation import AssociationColumns, Associations, Classified, Classifier
from dimred_cli.model.model import Model, PcaModel
from dimred_cli.model.sampling import End, Ranking, Sample, Sampler, rank_outliers, rank_scores
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.scan import scan
from dimred_cli.readers.source import Cell, FilterCounts, Request, Source
from dimred_cli.readers.tables import cast_passthrough
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.drift import DriftStatistics
from dimred_cli.stats.missing import PairSums
from dimred_cli.stats.rows import Rows, Term
from dimred_cli.summary.preprocessing import Preprocessor
from dimred_cli.summary.schema import Schema, forbidden_missing_error

_MAX_UNSEEN = 6
# The square of a larger score could overflow.
_LARGEST_SCORE = 1e150

Encoded = TypeVar("Encoded")


@dataclass(frozen=True)
class OutlierCount:
    """The number of outliers among some rows, the location of the first, and those that lie furthest out."""

    count: int
    # The first outlier's row, and the variable that adds most to its distance.
    first: Cell | None
    furthest: Ranking

    @classmethod
    def of(cls, model: PcaModel, batch: Batch, values: Array, scores: Array, names: pa.Array | None) -> "OutlierCount":
        """Return the count for one batch, given its preprocessed values, their scores and the rows' names."""
        distances = model.distances(values, scores)
        first = None
        if distances.flagged.any():
            row = int(distances.flagged.argmax())
            first = Cell(batch.place, row, model.variables[distances.contributors[row]])
        return cls(int(distances.flagged.sum()), first, rank_outliers(model, distances, names))

    def __add__(self, other: "OutlierCount") -> "OutlierCount":
        return OutlierCount(self.count + other.count, self.first or other.first, self.furthest + other.furthest)


@dataclass(frozen=True)
class ScoreStatistics:
    """The counts and statistics that a scoring pass collects, for one batch or for the sum of several."""

    rows: int
    # The number of rows that were complete after imputation, and so got scores.
    scored: int
    # The number of missing values in each of the schema's variables.
    missing: Array
    # The reader's warnings about the first batch that had any.
    warnings: tuple[AnalysisWarning, ...]
    # Each of the next nine is None unless the `Scorer` was told to compute it.
    outliers: OutlierCount | None
    classified: Classified | None
    sample: Sample | None
    column_moments: ColumnMoments | None
    associations: Associations | None = None
    drift_statistics: DriftStatistics | None = None
    extremes: ByKey[tuple[int, End], Ranking] | None = None
    # The sums of the scale scores, and the moments of the items in the rows that the fit rests on.
    scale_sums: PairSums | None = None
    item_moments: ColumnMoments | None = None
    # The first few categories that the fit never saw, which were taken as missing values.
    unseen_categories: tuple[Term, ...] = ()
    # The number of rows that --where dropped. It is set at the end of the pass.
    filtered_out: int = 0

    def __add__(self, other: "ScoreStatistics") -> "ScoreStatistics":
        return ScoreStatistics(
            self.rows + other.rows,
            self.scored + other.scored,
            self.missing + other.missing,
            self.warnings or other.warnings,
            add_both(self.outliers, other.outliers),
            add_both(self.classified, other.classified),
            add_both(self.sample, other.sample),
            add_both(self.column_moments, other.column_moments),
            add_both(self.associations, other.associations),
            add_both(self.drift_statistics, other.drift_statistics),
            add_both(self.extremes, other.extremes),
            add_both(self.scale_sums, other.scale_sums),
            add_both(self.item_moments, other.item_moments),
            tuple(dict.fromkeys(self.unseen_categories + other.unseen_categories))[:_MAX_UNSEEN],
        )


@dataclass(frozen=True)
class Scorer:
    """A model, with the choice of what to compute for each batch of rows.

    It is sent to the workers, so it must pickle and hold nothing of the run.
    """

    model: Model
    # How the rows are read, and which of their columns the row tables begin with.
    schema: Schema
    # The model's preprocessor, unless `apply` was given another --missing.
    preprocessor: Preprocessor
    counts_outliers: bool = False
    classifier: Classifier | None = None
    sampler: Sampler | None = None
    # Whether to compute each variable's moments and value counts.
    describes: bool = False
    # Whether the rows are other than the fitted ones, so that an unknown category may be an error.
    rows_are_new: bool = False
    association_columns: AssociationColumns | None = None
    checks_drift: bool = False
    ranks_rows: bool = False
    describes_scales: bool = False
    describes_items: bool = False
    # The column that names the rows of the sample and of the rankings.
    identifier: str | None = None

    @property
    def has_statistics(self) -> bool:
        """Return whether any statistics are requested that justify a pass even with no row table to write."""
        describes = self.association_columns or self.describes_scales or self.describes_items
        return bool(self.counts_outliers or self.classifier or self.sampler or self.ranks_rows or describes)

    def request(self, tables: Sequence[str]) -> Request:
        """Return the request for the columns that these row tables and the statistics need."""
        texts = list(self.schema.passthrough) if tables else []
        if self.identifier is not None:
            texts.append(self.identifier)
        if self.association_columns:
            texts += self.association_columns.numeric_names
        computed = [*tables, "predictions"] if self.classifier else tables
        encoding = self.preprocessor.encoding
        indicators = len(encoding.categories) if encoding and self._needs_values(tables) else 0
        request = self.schema.request(dict.fromkeys(texts), indicators + sum(map(self.model.values_per_row, computed)))
        categories = self.association_columns.categorical_names if self.association_columns else []
        return replace(request, labels=tuple(dict.fromkeys((*request.labels, *categories))))

    def score(self, batch: Batch, tables: Sequence[str]) -> tuple[list[Table], ScoreStatistics]:
        """Return one batch's part of each of these row tables, and the batch's statistics.

        Raise DataError for a missing value under --missing error, an unknown category, or a huge score.
        """
        model = self.model
        rows = self.schema.rows(batch)
        column_moments = ColumnMoments.of(rows, order=4, count_values=True) if self.describes else None
        if self.preprocessor.missing == "error" and (cell := self.schema.first_missing(batch, rows)):
            raise forbidden_missing_error(cell)
        read, unseen = self.preprocessor.without_unseen(rows, self.schema, batch.place if self.rows_are_new else None)
        missing = np.zeros(len(self.schema.variables), dtype=int)
        if read.has_missing:
            missing = np.isnan(self.schema.with_categories(self.schema.raw_values(batch), read.categories)).sum(axis=0)
        if self._needs_values(tables):
            rows = self.preprocessor.transform(read)
            scores = model.scores(rows.values)
        else:
            rows = self.preprocessor.impute(read)
            scores = self.preprocessor.project(read, model.center, model.basis)
        complete = rows.is_complete
        scores[~complete] = np.nan
        self._check_size(batch, read, complete & ~(np.abs(scores) < _LARGEST_SCORE).all(axis=1))

        names = None if self.identifier is None else batch.texts[self.identifier]
        outliers = None
        if self.counts_outliers and isinstance(model, PcaModel):
            outliers = OutlierCount.of(model, batch, rows.values, scores, names)
        classified = None
        special_tables: dict[str, Table] = {}
        if self.classifier:
            classified, special_tables = self.classifier.classify(read, scores)
        scale_sums = item_moments = None
        if model.scales and (self.describes_scales or "scale-scores" in tables):
            scale_scores = model.scales.scores(self.schema.answers(batch))
            special_tables["scale-scores"] = Table(list(model.scales.names), list(scale_scores.T))
            if self.describes_scales:
                scale_sums = PairSums.of(Rows(scale_scores, has_missing=True, weights=read.weights))
        if self.describes_items:
            uses_incomplete_rows = self.preprocessor.missing in ("pairwise", "em")
            item_moments = ColumnMoments.of(read if uses_incomplete_rows else rows.complete(), order=4)
        if isinstance(model, PcaModel) and "reconstruction" in tables:
            adjustment = self.preprocessor.adjustment
            explained = adjustment.explained(rows) if adjustment else None
            special_tables["reconstruction"] = model.reconstruction(scores, explained)
        sample = self.sampler.sample(model, rows, scores, names) if self.sampler else None
        associations = (
            self.association_columns.measure(model, batch, rows, scores) if self.association_columns else None
        )
        drift_statistics = None
        if self.checks_drift and complete.any():
            drift_statistics = DriftStatistics.of(model.standardized(rows.values[complete]), model.weights)
        results = (
            special_tables[name] if name in special_tables else model.table(name, rows.values, scores)
            for name in tables
        )
        statistics = ScoreStatistics(
            rows=len(rows),
            scored=int(complete.sum()),
            missing=missing,
            warnings=batch.warnings,
            outliers=outliers,
            classified=classified,
            sample=sample,
            column_moments=column_moments,
            associations=associations,
            drift_statistics=drift_statistics,
            extremes=rank_scores(scores, names) if self.ranks_rows else None,
            scale_sums=scale_sums,
            item_moments=item_moments,
            unseen_categories=tuple(term for term in unseen if term[0] not in self.schema.covariates)[:_MAX_UNSEEN],
        )
        return [self._with_passthrough(batch, table) for table in results], statistics

    def _needs_values(self, tables: Sequence[str]) -> bool:
        """Return whether the preprocessed rows must be formed, with a column for each indicator.

        If only scores are needed, it is quicker to look up the weights of each row's categories.
        """
        measures_rows = self.counts_outliers or self.sampler or self.checks_drift
        return bool(not self.preprocessor.encoding or measures_rows or {"outliers", "contributions"} & set(tables))

    def _check_size(self, batch: Batch, rows: Rows, too_large: Array) -> None:
        """Raise DataError if `too_large` marks any row, naming the most extreme value of the first such row."""
        if too_large.any():
            row = int(too_large.argmax())
            [values] = self.preprocessor.transform(rows.at(np.array([row]))).values
            at = int(np.abs(self.model.standardized(values)).argmax())
            cell = Cell(batch.place, row, self.model.variables[at])
            raise DataError(
                f"{cell}: {values[at]:g} is too far from the fitted data to be scored. "
                "Correct it, or add --na if it means missing."
            )

    def _with_passthrough(self, batch: Batch, results: Table) -> Table:
        """Return a row table with the batch's pass-through columns in front of it."""
        columns = [cast_passthrough(batch.texts[name], kind) for name, kind in self.schema.passthrough.items()]
        return Table(avoid_reserved_names(self.schema.passthrough, results.names), columns).beside(results)


def score_rows(
    source: Source, scorer: Scorer, sinks: Sequence[tuple[str, RowSink[Encoded]]], executor: Executor
) -> ScoreStatistics:
    """Score the source's rows in one pass, write each named row table to its sink, and return the statistics."""
    tables = [name for name, _ in sinks]
    work = partial(_score_batch, scorer, tables, [sink.encode for _, sink in sinks])
    total = None
    filtered: list[FilterCounts] = []
    for encoded, statistics in scan(source, scorer.request(tables), work, executor, "Scoring", filtered.append):
        for (_, sink), part in zip(sinks, encoded):
            sink.write(part)
        total = total + statistics if total else statistics
    if total is None:
        raise source.metadata.no_rows_error()
    filter_counts = sum(filtered, FilterCounts())
    warnings = (*total.warnings, *source.metadata.unmatched_warnings(filter_counts))
    return replace(total, warnings=warnings, filtered_out=filter_counts.rows)


def _score_batch(
    scorer: Scorer,
    names: Sequence[str],
    encoders: Sequence[Callable[[Table], Encoded]],
    batch: Batch,
) -> tuple[list[Encoded], ScoreStatistics]:
    """Return one batch's encoded row tables and its statistics. Encoding is slow, so the workers do it too."""
    tables, statistics = scorer.score(batch, names)
    return [encode(table) for encode, table in zip(encoders, tables)], statistics
