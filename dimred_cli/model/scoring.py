"""Streaming rows through a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TypeVar

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, to_arrow
from dimred_cli.core.errors import DataError
from dimred_cli.core.result import RowSink
from dimred_cli.core.table import Table, avoid_reserved_names
from dimred_cli.core.text import quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.model.evaluation import Associations, Associator, Classified, Classifier
from dimred_cli.model.model import Model, PcaModel
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.scan import scan
from dimred_cli.readers.source import FilterCounts, Request, Source
from dimred_cli.readers.tables import cast_passthrough
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.drift import DriftStatistics
from dimred_cli.stats.rows import Rows, row_hashes, scrambled
from dimred_cli.summary.cells import Cell
from dimred_cli.summary.preprocessing import Preprocessor
from dimred_cli.summary.schema import Schema, forbidden_missing_error
from dimred_cli.summary.statistics import add_both

# PART: A seeded sample of the scored rows, for figures.


_SAMPLE_ROWS = 5_000


@dataclass(frozen=True)
class View:
    """How the sampled rows are to be shown."""

    # The positions of two axes, or of the only one.
    axes: tuple[int, ...]
    # Whether the target is known to hold categories, whatever its values look like.
    has_classes: bool = False
    names_points: bool = False


@dataclass(frozen=True)
class Sample:
    """The rows with the lowest random keys, in input order. Each array has an entry, or a row, for each."""

    view: View
    keys: Array
    # On the axes of the view.
    scores: Array
    labels: Array | None = None
    names: Array | None = None
    # The rest are of a PCA model: T² beside Q, two variables, and those two as they are rebuilt.
    distances: Array | None = None
    plane: Array | None = None
    rebuilt: Array | None = None

    def __add__(self, other: "Sample") -> "Sample":
        kept = _lowest(np.concatenate([self.keys, other.keys]))
        present = [field.name for field in fields(self) if isinstance(getattr(self, field.name), np.ndarray)]
        joined = {name: np.concatenate([getattr(self, name), getattr(other, name)])[kept] for name in present}
        return Sample(self.view, **joined)


@dataclass(frozen=True)
class Sampler:
    seed: int
    # The column that names the rows.
    identifier: str | None
    view: View
    # The model with further axes, where the view shows one that was not kept.
    wider: Model | None = None

    def sample(self, model: Model, batch: Batch, rows: Rows, scores: Array) -> Sample:
        positions = np.flatnonzero(rows.is_complete)
        # The position tells equal rows apart, so that they are not all taken or all left.
        hashes = row_hashes(scores[positions, :1], np.array([self.seed], dtype=np.uint64))
        keys = scrambled(hashes + positions.astype(np.uint64))
        kept = _lowest(keys)
        positions = positions[kept]
        rows = rows.at(positions)
        scores = scores[positions]
        shown = (self.wider.scores(rows.values) if self.wider else scores)[:, self.view.axes]
        labels = None
        if rows.classes is not None:
            labels = np.array([*rows.labels, ""], dtype=object)[rows.classes]
        names = None
        if self.identifier is not None:
            names = np.array(as_text(batch.texts[self.identifier]).take(to_arrow(positions)).to_pylist(), dtype=object)
        if not isinstance(model, PcaModel):
            return Sample(self.view, keys[kept], shown, labels, names)
        found = model.distances(rows.values, scores) if model.has_limits else None
        return Sample(
            self.view,
            keys[kept],
            shown,
            labels,
            names,
            distances=np.column_stack([found.t2, found.q]) if found else None,
            plane=rows.values[:, model.plane],
            rebuilt=model.rebuilt(scores[:, : model.projected_components], model.plane),
        )


def _lowest(keys: Array) -> Array:
    return np.sort(np.argsort(keys, kind="stable")[:_SAMPLE_ROWS])


# PART: What a pass over scored rows adds up, besides writing them.


@dataclass(frozen=True)
class OutlierCount:
    count: int
    # The first outlier, in the variable that adds most to its distance.
    first: Cell | None

    @classmethod
    def of(cls, model: PcaModel, batch: Batch, values: Array, scores: Array) -> "OutlierCount":
        found = model.distances(values, scores)
        if not found.flagged.any():
            return cls(0, None)
        row = int(found.flagged.argmax())
        return cls(int(found.flagged.sum()), Cell(batch.place, row, model.variables[found.contributors[row]]))

    def __add__(self, other: "OutlierCount") -> "OutlierCount":
        return OutlierCount(self.count + other.count, self.first or other.first)


@dataclass(frozen=True)
class ScoreStatistics:
    rows: int
    scored: int
    # The gaps in each variable.
    missing: Array
    # Those of the first block that had any.
    warnings: tuple[AnalysisWarning, ...]
    # Each of these is there only if it was asked for.
    outliers: OutlierCount | None
    classified: Classified | None
    sample: Sample | None
    column_moments: ColumnMoments | None
    associations: Associations | None = None
    watched: DriftStatistics | None = None
    # The rows that --where dropped, which only the whole pass knows.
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
            add_both(self.watched, other.watched),
        )


# PART: Streaming rows through a model.


_LARGEST_SCORE = 1e150

Encoded = TypeVar("Encoded")


@dataclass(frozen=True)
class Scorer:
    """The work on one block. It travels to the workers, so it holds nothing of the run."""

    model: Model
    # How the rows are read, and which of their columns the row tables begin with.
    schema: Schema
    # The model's own, unless `apply` was given another --missing.
    preprocessor: Preprocessor
    counts_outliers: bool = False
    classifier: Classifier | None = None
    sampler: Sampler | None = None
    describes: bool = False
    rows_are_new: bool = False
    associator: Associator | None = None
    watches_drift: bool = False

    @property
    def has_statistics(self) -> bool:
        """Whether a pass is worth making even with no row table to write."""
        return bool(self.counts_outliers or self.classifier or self.sampler or self.associator)

    def request(self, tables: Sequence[str]) -> Request:
        texts = list(self.schema.passthrough) if tables else []
        if self.sampler and self.sampler.identifier is not None:
            texts.append(self.sampler.identifier)
        if self.associator:
            texts += self.associator.numbers
        computed = [*tables, "predictions"] if self.classifier else tables
        request = self.schema.request(dict.fromkeys(texts), sum(map(self.model.width, computed)))
        categories = self.associator.categories if self.associator else []
        return replace(request, labels=tuple(dict.fromkeys((*request.labels, *categories))))

    def score(self, batch: Batch, tables: Sequence[str]) -> tuple[list[Table], ScoreStatistics]:
        """The block's part of each of these row tables, and its counts."""
        model = self.model
        rows = self.schema.rows(batch)
        column_moments = ColumnMoments.of(rows, order=4, count_values=True) if self.describes else None
        missing = np.zeros(len(model.variables), dtype=int)
        if rows.has_missing:
            if self.preprocessor.missing == "error" and (cell := self.schema.first_missing(batch)):
                raise forbidden_missing_error(cell)
            missing = np.isnan(self.schema.raw_values(batch)).sum(axis=0)
        if self.rows_are_new and self.preprocessor.adjustment:
            self._check_categories(batch, self.preprocessor.impute(rows))
        rows, explained = self.preprocessor.transform(rows)
        complete = rows.is_complete
        scores = model.scores(rows.values)
        scores[~complete] = np.nan
        self._check_size(batch, rows, complete & ~(np.abs(scores) < _LARGEST_SCORE).all(axis=1))

        outliers = None
        if self.counts_outliers and isinstance(model, PcaModel):
            outliers = OutlierCount.of(model, batch, rows.values, scores)
        classified = None
        made: dict[str, Table] = {}
        if self.classifier:
            classified, made = self.classifier.classify(rows, scores)
        if model.scales and "scale-scores" in tables:
            made["scale-scores"] = model.scales.table(self.schema.raw_values(batch))
        if isinstance(model, PcaModel) and "reconstruction" in tables:
            made["reconstruction"] = model.reconstruction(scores, explained)
        sample = self.sampler.sample(model, batch, rows, scores) if self.sampler else None
        associations = self.associator.measure(model, batch, rows, scores) if self.associator else None
        watched = None
        if self.watches_drift and complete.any():
            watched = DriftStatistics.of(model.standardized(rows.values[complete]), model.weights)
        results = (made[name] if name in made else model.table(name, rows.values, scores) for name in tables)
        score_stats = ScoreStatistics(
            len(rows),
            int(complete.sum()),
            missing,
            batch.warnings,
            outliers,
            classified,
            sample,
            column_moments,
            associations,
            watched,
        )
        return [self._with_passthrough(batch, table) for table in results], score_stats

    def _check_categories(self, batch: Batch, rows: Rows) -> None:
        """Raise DataError at the first complete row that has a category of a covariate which the fit never saw."""
        assert rows.design is not None and self.preprocessor.adjustment
        known = set(self.preprocessor.adjustment.terms)
        new = {term: rows.design[:, at] == 1 for at, term in enumerate(rows.terms) if term not in known}
        new |= {term: rows.strata == at for at, term in enumerate(rows.stratum_terms) if term not in known}
        firsts = [(int(found.argmax()), term) for term, own in new.items() if (found := own & rows.is_complete).any()]
        if firsts:
            row, (column, category) = min(firsts)
            raise DataError(
                f"{Cell(batch.place, row, column)}: the model never saw the category {quoted(category)}, so it cannot "
                "remove its effect. Fit the model again with such rows, or leave them out with --where."
            )

    def _check_size(self, batch: Batch, rows: Rows, too_large: Array) -> None:
        if too_large.any():
            row = int(too_large.argmax())
            at = int(np.abs(self.model.standardized(rows.values[row])).argmax())
            raise DataError(
                f"{Cell(batch.place, row, self.model.variables[at])}: {rows.values[row, at]:g} is too far from the "
                "fitted data to be scored. Correct it, or add --na if it means missing."
            )

    def _with_passthrough(self, batch: Batch, results: Table) -> Table:
        columns = [cast_passthrough(batch.texts[name], kind) for name, kind in self.schema.passthrough.items()]
        return Table(avoid_reserved_names(self.schema.passthrough, results.names), columns).beside(results)


def score_rows(
    source: Source, scorer: Scorer, sinks: Sequence[tuple[str, RowSink[Encoded]]], executor: Executor
) -> ScoreStatistics:
    """Writes each named row table to its sink, all in one pass."""
    tables = [name for name, _ in sinks]
    work = partial(_score_batch, scorer, tables, [sink.encode for _, sink in sinks])
    total = None
    filtered: list[FilterCounts] = []
    for encoded, score_stats in scan(source, scorer.request(tables), work, executor, "Scoring", filtered.append):
        for (_, sink), part in zip(sinks, encoded):
            sink.write(part)
        total = total + score_stats if total else score_stats
    if total is None:
        raise source.metadata.no_rows_error()
    in_all = sum(filtered, FilterCounts())
    warnings = (*total.warnings, *source.metadata.unmatched_warnings(in_all))
    return replace(total, warnings=warnings, filtered_out=in_all.rows)


def _score_batch(
    scorer: Scorer,
    names: Sequence[str],
    encoders: Sequence[Callable[[Table], Encoded]],
    batch: Batch,
) -> tuple[list[Encoded], ScoreStatistics]:
    """Tables are encoded here, in the workers, since that is much of the work."""
    tables, score_stats = scorer.score(batch, names)
    return [encode(table) for encode, table in zip(encoders, tables)], score_stats
