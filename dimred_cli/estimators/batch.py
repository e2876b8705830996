"""Arrays as the block that a source would have given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import strings, to_arrow
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import works_across_rows
from dimred_cli.core.text import named
from dimred_cli.readers.batches import Batch
from dimred_cli.rows.intake import Intake, Weights
from dimred_cli.rows.labels import LabelColumn
from dimred_cli.stats.rows import Rows, text_hashes
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.folds import Folds
from dimred_cli.summary.summary import Recipe, Summary

TARGET = "y"
WEIGHTS = "sample_weight"
_CLASSES = LabelColumn(TARGET, None)
_CHUNK_VALUES = 250_000
# With fewer rows, adding up the pieces' square matrices would cost more than making them.
_CHUNK_ROWS = 2_000


def place_in_x(row: int, column: str | None = None) -> str:
    return f"X, row {row + 1}"


def class_keys(classes: Array) -> list[str]:
    """The label by which a fit knows each of these distinct classes."""
    texts = [class_text(label) for label in classes.tolist()]
    keys = [_CLASSES.tidy(text) for text in texts]
    if not all(keys) or len(set(keys)) < len(keys):
        raise DataError(f"Of the classes {named(texts)}, some are blank or differ only in spacing. Correct them.")
    return keys


def class_text(label: object) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


@dataclass(frozen=True)
class ArrayBatch:
    names: tuple[str, ...]
    values: Array  # n × p, with NaN for a gap
    weights: Array  # n
    # The target, as one or the other, if the fit uses it.
    classes: Array | None = None
    outcome: Array | None = None
    # Its place among the rows of X.
    first_row: int = 0

    @property
    def has_missing(self) -> bool:
        return bool(np.isnan(self.values).any())

    def chunks(self) -> Iterator["ArrayBatch"]:
        """Summarising copies its rows several times, so a long array is taken a piece at a time."""
        step = max(_CHUNK_ROWS, _CHUNK_VALUES // len(self.names))
        for first in range(0, len(self.values), step):
            rows = slice(first, first + step)
            classes = None if self.classes is None else self.classes[rows]
            outcome = None if self.outcome is None else self.outcome[rows]
            yield ArrayBatch(self.names, self.values[rows], self.weights[rows], classes, outcome, first)

    def _place(self, row: int, column: str | None) -> str:
        return place_in_x(self.first_row + row)

    def summarised(self, brief: Brief, left_out: Mapping[str, str]) -> tuple[Summary, Rows]:
        """What a first pass would find of the other variables."""
        variables = tuple(name for name in self.names if name not in left_out)
        intake = Intake(
            variables=variables,
            transform=brief.options.transform,
            inputs=self.names if works_across_rows(brief.options.transform) else (),
            classes=None if self.classes is None else _CLASSES,
            outcome=None if self.outcome is None else TARGET,
            weights=Weights(WEIGHTS, are_frequencies=not brief.options.sampling_weights),
        )
        batch = self._batch(intake.columns)
        rows = intake.rows(batch)
        if (self.weights == 1).all():
            rows = replace(rows, weights=None)
        folds = Folds(brief.fold_count, text_hashes(variables), brief.options.seed, single_rows=not brief.fold_count)
        return Summary.of_batch(batch, rows, _recipe(intake, brief), dict.fromkeys(brief.folds, folds)), rows

    def _batch(self, columns: Sequence[str]) -> Batch:
        others = [self.weights] if self.outcome is None else [self.outcome, self.weights]
        values = np.empty((len(self.values), len(columns) + len(others)), order="F")
        is_whole = len(columns) == len(self.names)
        values[:, : len(columns)] = self.values if is_whole else self.values[:, positions_of(columns, self.names)]
        values[:, len(columns) :] = np.column_stack(others)
        labels = {}
        if self.classes is not None:
            distinct, codes = np.unique(self.classes, return_inverse=True)
            labels[TARGET] = strings(class_keys(distinct)).take(to_arrow(codes))
        return Batch(values, bool(np.isnan(values).any()), {}, labels, self._place, file=0)


def positions_of(wanted: Sequence[str], names: Sequence[str]) -> Array:
    positions = {name: at for at, name in enumerate(names)}
    return np.array([positions[name] for name in wanted], dtype=int)


def _recipe(intake: Intake, brief: Brief) -> Recipe:
    return Recipe(
        intake=intake,
        missing=brief.missing,
        correlation=brief.correlation,
        by_class=brief.by_class,
        profiles=bool(brief.top or brief.top_in_fit),
        only_profiles=False,
        candidates=None,
        categorical=(),
        target=TARGET if intake.classes or intake.outcome else None,
        na=(),
        decimal=None,
        levels=(),
        percentages=(),
        header_rows=1,
        skipped_lines=(),
        for_saving=brief.for_saving,
    )
