"""The pass that streams rows through a model.

Each batch gives its part of the row tables, which is written at once, and `ScoreStatistics`, which are added up.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, to_arrow
from dimred_cli.core.errors import DataError
from dimred_cli.core.result import RowSink
from dimred_cli.core.table import Table, avoid_reserved_names
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.model.evaluation import AssociationColumns, Associations, Classified, Classifier
from dimred_cli.model.model import Model, PcaModel
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.scan import scan
from dimred_cli.readers.source import Cell, FilterCounts, Request, Source
from dimred_cli.readers.tables import cast_passthrough
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.drift import DriftStatistics
from dimred_cli.stats.rows import Rows, Term, positions_by_key, row_hashes, scrambled
from dimred_cli.summary.preprocessing import Preprocessor
from dimred_cli.summary.schema import Schema, forbidden_missing_error
from dimred_cli.summary.statistics import ByKey, add_both

# The number of rows that figures show.
_SAMPLE_ROWS = 5_000
_MAX_UNSEEN = 6
# The square of a larger score could overflow.
_LARGEST_SCORE = 1e150

Encoded = TypeVar("Encoded")


class PlotSettings(NamedTuple):
    """The settings of the figures that plot a sample of the rows."""

    # The positions of two axes, or of the only one.
    axes: tuple[int, ...]
    # Whether the target is known to hold categories, whatever its values look like.
    has_classes: bool = False
    # Whether each point is labelled with its row's identifier.
    labels_points: bool = False


@dataclass(frozen=True)
class Sample:
    """A seeded random sample of the scored rows, for figures. Each array has an entry, or a row, for each.

    It holds the rows with the lowest random keys, in input order, so that the samples of two batches can be merged.
    """

    settings: PlotSettings
    # Each row's random sort key.
    keys: Array
    # The scores on the axes that are plotted.
    scores: Array
    # Each row's class label, and its identifier.
    labels: Array | None = None
    names: Array | None = None
    # Only for a PCA model: T² and Q, the two variables of `PcaModel.plane`, and the reconstructions of those two.
    distances: Array | None = None
    plane: Array | None = None
    reconstructed: Array | None = None
    # For each category of --one-hot, over all the scored rows: its total weight, and its weighted sums of those scores.
    category_sums: ByKey[Term, Array] = field(default_factory=ByKey)

    def __add__(self, other: "Sample") -> "Sample":
        kept = _positions_of_lowest(np.concatenate([self.keys, other.keys]))
        present = [name for name, value in vars(self).items() if isinstance(value, np.ndarray)]
        merged = {name: np.concatenate([getattr(self, name), getattr(other, name)])[kept] for name in present}
        return Sample(self.settings, **merged, category_sums=self.category_sums + other.category_sums)


class Sampler(NamedTuple):
    """The settings with which scored rows are sampled for figures."""

    seed: int
    # The column that names the rows.
    identifier: str | None
    settings: PlotSettings
    # The model with further axes, if a figure shows an axis that was not kept.
    wider: Model | None = None

    def sample(self, model: Model, batch: Batch, rows: Rows, scores: Array) -> Sample:
        """Return up to `_SAMPLE_ROWS` random complete rows of one batch, given its preprocessed rows and scores."""
        positions = np.flatnonzero(rows.is_complete)
        # The position tells equal rows apart, so that they are not all taken or all left.
        hashes = row_hashes(scores[positions, :1], np.array([self.seed], dtype=np.uint64))
        keys = scrambled(hashes + positions.astype(np.uint64))
        kept = _positions_of_lowest(keys)
        shown = (self.wider.scores(rows.values) if self.wider else scores)[:, self.settings.axes]
        category_sums = _category_sums(model.schema.categorical_variables, rows, shown)
        positions = positions[kept]
        rows = rows.at(positions)
        scores = scores[positions]
        labels = None
        if rows.classes is not None:
            labels = np.array([*rows.labels, ""], dtype=object)[rows.classes]
        names = None
        if self.identifier is not None:
            names = np.array(as_text(batch.texts[self.identifier]).take(to_arrow(positions)).to_pylist(), dtype=object)
        sample = Sample(self.settings, keys[kept], shown[positions], labels, names, category_sums=category_sums)
        if not isinstance(model, PcaModel):
            return sample
        distances = model.distances(rows.values, scores) if model.has_limits else None
        return replace(
            sample,
            distances=np.column_stack([distances.t2, distances.q]) if distances else None,
            plane=rows.values[:, model.plane],
            reconstructed=model.reconstruct(scores[:, : model.projected_components], model.plane),
        )


@dataclass(frozen=True)
class OutlierCount:
    """The number of outliers among some rows, and the location of the first."""

    count: int
    # The first outlier's row, and the variable that adds most to its distance.
    first: Cell | None

    @classmethod
    def of(cls, model: PcaModel, batch: Batch, values: Array, scores: Array) -> "OutlierCount":
        """Return the count for one batch, given its preprocessed values and their scores."""
        distances = model.distances(values, scores)
        if not distances.flagged.any():
            return cls(0, None)
        row = int(distances.flagged.argmax())
        return cls(int(distances.flagged.sum()), Cell(batch.place, row, model.variables[distances.contributors[row]]))

    def __add__(self, other: "OutlierCount") -> "OutlierCount":
        return OutlierCount(self.count + other.count, self.first or other.first)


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
    # Each of the next six is None unless the `Scorer` was told to compute it.
    outliers: OutlierCount | None
    classified: Classified | None
    sample: Sample | None
    column_moments: ColumnMoments | None
    associations: Associations | None = None
    drift_statistics: DriftStatistics | None = None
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

    @property
    def has_statistics(self) -> bool:
        """Return whether any statistics are requested that justify a pass even with no row table to write."""
        return bool(self.counts_outliers or self.classifier or self.sampler or self.association_columns)

    def request(self, tables: Sequence[str]) -> Request:
        """Return the request for the columns that these row tables and the statistics need."""
        texts = list(self.schema.passthrough) if tables else []
        if self.sampler and self.sampler.identifier is not None:
            texts.append(self.sampler.identifier)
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

        outliers = None
        if self.counts_outliers and isinstance(model, PcaModel):
            outliers = OutlierCount.of(model, batch, rows.values, scores)
        classified = None
        special_tables: dict[str, Table] = {}
        if self.classifier:
            classified, special_tables = self.classifier.classify(read, scores)
        if model.scales and "scale-scores" in tables:
            special_tables["scale-scores"] = model.scales.table(self.schema.answers(batch))
        if isinstance(model, PcaModel) and "reconstruction" in tables:
            adjustment = self.preprocessor.adjustment
            explained = adjustment.explained(rows) if adjustment else None
            special_tables["reconstruction"] = model.reconstruction(scores, explained)
        sample = self.sampler.sample(model, batch, rows, scores) if self.sampler else None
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


def _category_sums(columns: Sequence[str], rows: Rows, scores: Array) -> ByKey[Term, Array]:
    """Return for each category of these columns its complete rows' total weight, and their weighted sums of scores."""
    sums: ByKey[Term, Array] = ByKey()
    for column in columns:
        codes, labels = rows.categories[column]
        for code, positions in positions_by_key(np.where(rows.is_complete & (rows.each_weight > 0), codes, -1)):
            if code >= 0:
                weights = rows.each_weight[positions]
                sums[column, labels[code]] = np.append(weights.sum(), weights @ scores[positions])
    return sums


def _positions_of_lowest(keys: Array) -> Array:
    """Return the positions of the `_SAMPLE_ROWS` lowest keys, in increasing order of position."""
    return np.sort(np.argsort(keys, kind="stable")[:_SAMPLE_ROWS])
