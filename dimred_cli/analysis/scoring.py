"""The second pass: one streamed read that serves every row table, count and sample."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from dimred_cli.analysis.census import Cell, first_gap, refuse_gap
from dimred_cli.analysis.dataset import Dataset, label_column
from dimred_cli.analysis.intake import Intake, cell
from dimred_cli.analysis.job import Job
from dimred_cli.analysis.labels import positions_in
from dimred_cli.analysis.models import LdaModel, Model, PcaModel
from dimred_cli.analysis.passes import scan_blocks
from dimred_cli.analysis.tallies import Confusion, Sample, Tally, lowest
from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, to_arrow
from dimred_cli.core.catalogue import ROW_FIGURES
from dimred_cli.core.errors import DataError
from dimred_cli.core.result import RowSink
from dimred_cli.core.table import Table, renamed_apart
from dimred_cli.sources.base import Source
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.typed.tables import carried_as
from dimred_cli.stats.moments.hashing import row_hashes, scrambled
from dimred_cli.stats.moments.rows import Rows

_LARGEST_SCORE = 1e150


class HeldOut(Protocol):
    """Gives labelled, complete rows their posteriors under a fit that did not see them."""

    @property
    def in_order(self) -> bool: ...

    def rewound(self) -> "HeldOut": ...

    def __call__(self, rows: Rows, classes: Array) -> Array: ...


@dataclass(frozen=True)
class Scorer:
    """The work on one block. It travels to the workers, so it holds nothing of the run."""

    model: Model
    intake: Intake
    carried: Mapping[str, pa.DataType]
    missing: str | None
    seed: int
    identifier: str | None
    classify: bool = False
    count_outliers: bool = False
    sample: bool = False
    held_out: HeldOut | None = None
    encoders: tuple[tuple[str, Callable[[Table], Any]], ...] = ()

    def __call__(self, block: Block) -> tuple[list[Any], Tally]:
        model, rows = self.model, self.intake.rows(block)
        gaps = np.isnan(rows.values) if rows.has_gaps else np.zeros((0, len(model.variables)), dtype=bool)
        if self.missing == "error":
            refuse_gap(first_gap(block, gaps, model.variables))
        rows = rows.filled(model.fill if self.missing == "mean" else None)
        scores, complete = model.scores(rows.values), rows.is_complete
        scores[~complete] = np.nan
        self._check_size(block, rows, scores, complete)
        tally = Tally(len(rows), int(complete.sum()), gaps.sum(axis=0), 0, Confusion(), Confusion(), (), None)
        tables: dict[str, Table] = {}
        if isinstance(model, LdaModel) and self.classify and rows.classes is not None:
            tally = self._classified(model, rows, scores, tally, tables)
        if isinstance(model, PcaModel) and self.count_outliers:
            found = model.distances(rows.values, scores)
            row, count = int(found.flagged.argmax()), int(found.flagged.sum())
            first = Cell(block.place, row, model.variables[found.contributors[row]]) if count else None
            tally = replace(tally, outliers=count, first_outlier=first)
        if self.sample:
            tally = replace(tally, sample=self._sample(block, rows, scores, np.flatnonzero(complete)))
        encoded = [
            encode(self._with_carried(block, tables.get(name) or model.table(name, rows.values, scores)))
            for name, encode in self.encoders
        ]
        return encoded, tally

    def _check_size(self, block: Block, rows: Rows, scores: Array, complete: Array) -> None:
        for row in np.flatnonzero(complete & ~(np.abs(scores) < _LARGEST_SCORE).all(axis=1)):
            at = int(np.abs(self.model.standardized(rows.values[row])).argmax())
            raise DataError(
                f"{cell(block, row, self.model.variables[at])}: {rows.values[row, at]:g} is too far from the "
                "fitted data to be scored. Correct it, or add --na if it means missing."
            )

    def _classified(self, model: LdaModel, rows: Rows, scores: Array, tally: Tally, tables: dict[str, Table]) -> Tally:
        assert rows.classes is not None
        actual, weights = positions_in(model.classes, rows.labels, rows.classes), rows.each_weight
        chances, strangers = model.posteriors(scores), tuple(sorted(set(rows.labels) - set(model.classes)))
        tally = replace(tally, confusion=Confusion.of(actual, chances, weights), strangers=strangers)
        if self.held_out:
            fitted = np.flatnonzero(rows.is_complete & (actual >= 0) & (weights > 0))
            chances = np.full(chances.shape, np.nan)
            chances[fitted] = self.held_out(rows.at(fitted), actual[fitted])
            tables["cv-predictions"] = model.predictions(chances)
            tally = replace(tally, cv_confusion=Confusion.of(actual, chances, weights))
        return tally

    def _with_carried(self, block: Block, results: Table) -> Table:
        columns = [carried_as(block.texts[name], kind) for name, kind in self.carried.items()]
        return Table(renamed_apart(self.carried, results.names), columns).beside(results)

    def _sample(self, block: Block, rows: Rows, scores: Array, positions: Array) -> Sample:
        # The position tells equal rows apart, so that they are not all taken or all left.
        hashes = row_hashes(scores[positions, :1], np.array([self.seed], dtype=np.uint64))
        keys = scrambled(hashes + positions.astype(np.uint64))
        kept = lowest(keys)
        positions, model = positions[kept], self.model
        rows, scores = rows.at(positions), scores[positions]
        columns = {"scores": scores[:, :2]}
        if rows.classes is not None:
            columns["labels"] = np.array([*rows.labels, ""], dtype=object)[rows.classes]
        if self.identifier is not None:
            names = as_text(block.texts[self.identifier]).take(to_arrow(positions))
            columns["names"] = np.array(names.to_pylist(), dtype=object)
        if isinstance(model, PcaModel):
            found, plane = model.distances(rows.values, scores), projection_plane(model)
            rebuilt = model.rebuilt(scores[:, : projected_components(model)], plane)
            columns |= {"t2": found.t2, "q": found.q, "plane": rows.values[:, plane], "rebuilt": rebuilt}
        return Sample(keys[kept], columns)


def projection_plane(model: PcaModel) -> Array:
    """The variable that weighs most in the first component, and another that does in the next."""
    first, second = np.argsort(-np.abs(model.weights[:, [0, min(1, model.k - 1)]]).round(9), axis=0, kind="stable").T
    return np.sort([first[0], *second[second != first[0]][:1]])


def projected_components(model: PcaModel) -> int:
    """With every component each point would be its own reconstruction, which shows nothing."""
    return model.k if model.k < len(model.variables) else 1


def identifier_of(source: Source) -> str | None:
    return next((column.name for column in source.columns if column.aside == "identifier"), None)


def scorer_for(dataset: Dataset, model: Model, **tasks: Any) -> Scorer:
    job, roles = dataset.job, dataset.roles
    sample = bool(job.wanted.all_figures & ROW_FIGURES)
    classes = dataset.intake.classes or (label_column(roles.target, job.source) if sample else None)
    intake = replace(dataset.intake, classes=classes, outcome=None)
    options, identifier = job.options, identifier_of(job.source)
    return Scorer(model, intake, roles.carried, options.missing, options.seed, identifier, sample=sample, **tasks)


def fitted_fields(dataset: Dataset, center: Array) -> dict[str, Any]:
    """What every model remembers of how its data was read."""
    options, target = dataset.job.options, dataset.roles.target
    return {
        "variables": dataset.intake.variables,
        "center": center,
        "transform": options.transform,
        "na": tuple(map(str, options.na)),  # type: ignore[arg-type]
        "decimal": dataset.job.source.style.decimal,
        "missing": options.missing,
        "fill": center if dataset.fill is None else dataset.fill,
        "target": target and target.name,
    }


def warn_if_approximate(job: Job[Any], model: Model) -> None:
    wanted = job.wanted
    used = wanted.all_tables & set(model.row_tables) or wanted.all_figures & ROW_FIGURES or wanted.model
    if model.correlation != "pearson" and (used or wanted.outlier_count):
        job.warn(
            "approximate-scores",
            f"The fit used {model.correlation} correlations, but scores come from the standardised values as "
            "they stand, so they are approximate.",
        )


def score_if_needed(job: Job[Any], scorer: Scorer) -> Tally | None:
    warn_if_approximate(job, scorer.model)
    job.check_strict()
    needed = job.sinks or scorer.classify or scorer.count_outliers or scorer.sample
    return score_rows(job, scorer, job.sinks) if needed else None


def streamer(job: Job[Any], scorer: Scorer) -> Callable[[str, RowSink], object]:
    return lambda name, sink: score_rows(job, scorer, [(name, sink)])


def score_rows(job: Job[Any], scorer: Scorer, sinks: Sequence[tuple[str, RowSink]]) -> Tally:
    held_out = scorer.held_out and scorer.held_out.rewound()
    scorer = replace(scorer, encoders=tuple((name, sink.encode) for name, sink in sinks), held_out=held_out)
    names = [name for name, _ in sinks] + ["predictions"] * scorer.classify
    texts = [*scorer.carried] * bool(sinks)
    if scorer.sample and scorer.identifier is not None:
        texts.append(scorer.identifier)
    request = scorer.intake.request(dict.fromkeys(texts), sum(map(scorer.model.width, names)))
    total = None
    in_order = bool(held_out and held_out.in_order)
    for encoded, tally in scan_blocks(job.source, request, scorer, job.engine, "Scoring", in_order):
        for (_, sink), part in zip(sinks, encoded):
            sink.write(part)
        total = total + tally if total else tally
    if total is None:
        raise DataError(f"{job.source.name} has no rows.")
    return total
