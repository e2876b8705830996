"""Streaming rows through a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.results.result import RowSink
from dimred_cli.core.results.table import Table, renamed_apart
from dimred_cli.engine.ordered import Engine
from dimred_cli.models.model import Model
from dimred_cli.models.pca import PcaModel
from dimred_cli.models.scoring.associations import Associator
from dimred_cli.models.scoring.classifier import Classifier
from dimred_cli.models.scoring.sample import Sampler
from dimred_cli.models.scoring.tally import Flagged, Tally
from dimred_cli.rows.cells import Cell
from dimred_cli.rows.covariates import check_known_categories
from dimred_cli.rows.intake import Intake
from dimred_cli.sources.base import Filtered, Request, Source
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.scanning import scan
from dimred_cli.sources.typed.tables import carried_as
from dimred_cli.stats.moments.profile import Profile
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.stats.spectrum.drift import Watched
from dimred_cli.summary.policy import MissingPolicy

_LARGEST_SCORE = 1e150

Encoded = TypeVar("Encoded")


@frozen
class Scorer:
    """The work on one block. It travels to the workers, so it holds nothing of the run."""

    model: Model
    intake: Intake
    # The input's columns that row tables begin with.
    carried: Mapping[str, pa.DataType]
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
        texts = list(self.carried) if tables else []
        if self.sampler and self.sampler.identifier is not None:
            texts.append(self.sampler.identifier)
        if self.associator:
            texts += self.associator.numbers
        computed = [*tables, "predictions"] if self.classifier else tables
        request = self.intake.request(dict.fromkeys(texts), sum(map(self.model.width, computed)))
        categories = self.associator.categories if self.associator else []
        return replace(request, labels=tuple(dict.fromkeys((*request.labels, *categories))))

    def score(self, block: Block, tables: Sequence[str]) -> tuple[list[Table], Tally]:
        """The block's part of each of these row tables, and its counts."""
        model = self.model
        rows = self.intake.rows(block)
        profile = Profile.of(rows) if self.profiles else None
        missing = np.zeros(len(model.variables), dtype=int)
        if rows.has_gaps:
            self.missing.check_gap(self.intake.first_gap(block))
            missing = np.isnan(self.intake.as_read(block)).sum(axis=0)
        rows = self.missing.filled(rows, model.preparation.fill, model.preparation.covariance)
        rows, explained = self._without_covariates(block, rows)
        complete = rows.is_complete
        scores = model.scores(rows.values)
        scores[~complete] = np.nan
        self._check_size(block, rows, complete & ~(np.abs(scores) < _LARGEST_SCORE).all(axis=1))

        outliers = None
        if self.counts_outliers and isinstance(model, PcaModel):
            outliers = Flagged.of(model, block, rows.values, scores)
        classified = None
        made: dict[str, Table] = {}
        if self.classifier:
            classified, made = self.classifier.classify(rows, scores)
        if model.scales and "scale-scores" in tables:
            made["scale-scores"] = model.scales.table(self.intake.as_read(block))
        if isinstance(model, PcaModel) and "reconstruction" in tables:
            made["reconstruction"] = model.reconstruction(scores, explained)
        sample = self.sampler.sample(model, block, rows, scores) if self.sampler else None
        associations = self.associator.measure(model, block, rows, scores) if self.associator else None
        watched = None
        if self.watches_drift and complete.any():
            watched = Watched.of(model.standardized(rows.values[complete]), model.weights)
        results = (made[name] if name in made else model.table(name, rows.values, scores) for name in tables)
        tally = Tally(
            len(rows),
            int(complete.sum()),
            missing,
            block.notices,
            outliers,
            classified,
            sample,
            profile,
            associations,
            watched,
        )
        return [self._with_carried(block, table) for table in results], tally

    def _without_covariates(self, block: Block, rows: Rows) -> tuple[Rows, Array | None]:
        """The residuals, and what was taken off."""
        adjustment = self.model.preparation.adjustment
        if adjustment is None:
            return rows, None
        if self.rows_are_new:
            check_known_categories(block.place, rows, adjustment.terms)
        explained = adjustment.explained(rows)
        return replace(rows, values=rows.values - explained, has_gaps=True), explained

    def _check_size(self, block: Block, rows: Rows, too_large: Array) -> None:
        if too_large.any():
            row = int(too_large.argmax())
            at = int(np.abs(self.model.standardized(rows.values[row])).argmax())
            raise DataError(
                f"{Cell(block.place, row, self.model.variables[at])}: {rows.values[row, at]:g} is too far from the "
                "fitted data to be scored. Correct it, or add --na if it means missing."
            )

    def _with_carried(self, block: Block, results: Table) -> Table:
        columns = [carried_as(block.texts[name], kind) for name, kind in self.carried.items()]
        return Table(renamed_apart(self.carried, results.names), columns).beside(results)


def score_rows(source: Source, scorer: Scorer, sinks: Sequence[tuple[str, RowSink[Encoded]]], engine: Engine) -> Tally:
    """Writes each named row table to its sink, all in one pass."""
    tables = [name for name, _ in sinks]
    work = partial(_score_block, scorer, tables, [sink.encode for _, sink in sinks])
    total = None
    filtered: list[Filtered] = []
    for encoded, tally in scan(source, scorer.request(tables), work, engine, "Scoring", filtered.append):
        for (_, sink), part in zip(sinks, encoded):
            sink.write(part)
        total = total + tally if total else tally
    if total is None:
        raise source.outline.no_rows()
    in_all = sum(filtered, Filtered())
    notices = (*total.notices, *source.outline.unmatched_notices(in_all))
    return replace(total, notices=notices, filtered_out=in_all.rows)


def _score_block(
    scorer: Scorer,
    names: Sequence[str],
    encoders: Sequence[Callable[[Table], Encoded]],
    block: Block,
) -> tuple[list[Encoded], Tally]:
    """Tables are encoded here, in the workers, since that is much of the work."""
    tables, tally = scorer.score(block, names)
    return [encode(table) for encode, table in zip(encoders, tables)], tally
