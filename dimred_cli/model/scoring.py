"""Streaming rows through a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, to_arrow
from dimred_cli.core.errors import DataError
from dimred_cli.core.result import RowSink
from dimred_cli.core.table import Table, renamed_apart
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.model.evaluation import Associations, Associator, Classified, Classifier
from dimred_cli.model.model import Model, PcaModel
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.scan import scan
from dimred_cli.readers.source import FilterCounts, Request, Source
from dimred_cli.readers.tables import passthrough_as
from dimred_cli.rows.cells import Cell
from dimred_cli.rows.covariates import check_known_categories
from dimred_cli.rows.intake import Intake
from dimred_cli.rows.passes import merged_if_present
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.column_moments import Profile
from dimred_cli.stats.drift import DriftStatistics
from dimred_cli.stats.rows import Rows, row_hashes, scrambled
from dimred_cli.summary.policy import MissingPolicy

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
    profile: Profile | None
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
            merged_if_present(self.outliers, other.outliers),
            merged_if_present(self.classified, other.classified),
            merged_if_present(self.sample, other.sample),
            merged_if_present(self.profile, other.profile),
            merged_if_present(self.associations, other.associations),
            merged_if_present(self.watched, other.watched),
        )


# PART: Streaming rows through a model.


_LARGEST_SCORE = 1e150

Encoded = TypeVar("Encoded")


@dataclass(frozen=True)
class Scorer:
    """The work on one block. It travels to the workers, so it holds nothing of the run."""

    model: Model
    intake: Intake
    # The input's columns that row tables begin with.
    passthrough: Mapping[str, pa.DataType]
    missing: MissingPolicy
    counts_outliers: bool = False
    classifier: Classifier | None = None
    sampler: Sampler | None = None
    profiles: bool = False
    rows_are_new: bool = False
    associator: Associator | None = None
    watches_drift: bool = False

    @property
    def tallies(self) -> bool:
        """Whether a pass is worth making even with no row table to write."""
        return bool(self.counts_outliers or self.classifier or self.sampler or self.associator)

    def request(self, tables: Sequence[str]) -> Request:
        texts = list(self.passthrough) if tables else []
        if self.sampler and self.sampler.identifier is not None:
            texts.append(self.sampler.identifier)
        if self.associator:
            texts += self.associator.numbers
        computed = [*tables, "predictions"] if self.classifier else tables
        request = self.intake.request(dict.fromkeys(texts), sum(map(self.model.width, computed)))
        categories = self.associator.categories if self.associator else []
        return replace(request, labels=tuple(dict.fromkeys((*request.labels, *categories))))

    def score(self, batch: Batch, tables: Sequence[str]) -> tuple[list[Table], ScoreStatistics]:
        """The block's part of each of these row tables, and its counts."""
        model = self.model
        rows = self.intake.rows(batch)
        profile = Profile.of(rows) if self.profiles else None
        missing = np.zeros(len(model.variables), dtype=int)
        if rows.has_missing:
            self.missing.check_gap(self.intake.first_gap(batch))
            missing = np.isnan(self.intake.as_read(batch)).sum(axis=0)
        rows = self.missing.filled(rows, model.preparation.fill, model.preparation.covariance)
        rows, explained = self._without_covariates(batch, rows)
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
            made["scale-scores"] = model.scales.table(self.intake.as_read(batch))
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
            profile,
            associations,
            watched,
        )
        return [self._with_passthrough(batch, table) for table in results], score_stats

    def _without_covariates(self, batch: Batch, rows: Rows) -> tuple[Rows, Array | None]:
        """The residuals, and what was taken off."""
        adjustment = self.model.preparation.adjustment
        if adjustment is None:
            return rows, None
        if self.rows_are_new:
            check_known_categories(batch.place, rows, adjustment.terms)
        explained = adjustment.explained(rows)
        return replace(rows, values=rows.values - explained, has_missing=True), explained

    def _check_size(self, batch: Batch, rows: Rows, too_large: Array) -> None:
        if too_large.any():
            row = int(too_large.argmax())
            at = int(np.abs(self.model.standardized(rows.values[row])).argmax())
            raise DataError(
                f"{Cell(batch.place, row, self.model.variables[at])}: {rows.values[row, at]:g} is too far from the "
                "fitted data to be scored. Correct it, or add --na if it means missing."
            )

    def _with_passthrough(self, batch: Batch, results: Table) -> Table:
        columns = [passthrough_as(batch.texts[name], kind) for name, kind in self.passthrough.items()]
        return Table(renamed_apart(self.passthrough, results.names), columns).beside(results)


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
        raise source.metadata.no_rows()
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
