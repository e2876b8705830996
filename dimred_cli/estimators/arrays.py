"""An estimator's arrays as a source, so that they are read as any table is."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import strings, to_arrow
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.options import Options, has_row_transform
from dimred_cli.core.text import named
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.source import Chunk, Column, Metadata, Numbers, RawBatch, Request, Source
from dimred_cli.summary.labels import LabelColumn
from dimred_cli.summary.schema import Schema, positions_of, schema_options

TARGET = "y"
WEIGHTS = "sample_weight"
_CHUNK_VALUES = 250_000
# With fewer rows than this, adding up the chunks' square matrices would cost more than making them.
_MIN_CHUNK_ROWS = 2_000


@dataclass(frozen=True)
class ArraySource(Source):
    """The arrays X, y and sample_weight."""

    names: tuple[str, ...]
    values: Array  # n × p, with NaN for a missing value
    weights: Array | None  # n
    # The target is one of these two, if the fit uses it.
    classes: pa.Array | None
    outcome: Array | None

    def schema(self, options: Options) -> Schema:
        """Return the schema in which every column of X is a variable."""
        is_weighted = self.weights is not None
        return Schema(
            variables=self.names,
            **schema_options(options),
            inputs=self.names if has_row_transform(options.transform) else (),
            target=options.target,
            target_kind=("outcome" if self.classes is None else "classes") if options.target else None,
            frequency_weights=WEIGHTS if is_weighted and not options.sampling_weights else None,
            sampling_weights=options.sampling_weights,
            metadata=self.metadata,
        )

    def chunks(self, request: Request) -> Iterator[Chunk]:
        """Yield the rows a few thousand at a time, since summarising copies them several times."""
        step = max(_MIN_CHUNK_ROWS, _CHUNK_VALUES // len(self.names))
        for first in range(0, len(self.values), step):
            yield _ArrayChunk(self, request, slice(first, first + step))


@dataclass(frozen=True)
class _ArrayChunk(Chunk):
    """Some consecutive rows of the arrays."""

    source: ArraySource
    request: Request
    rows: slice
    size: float = 1

    def read(self) -> Iterator[RawBatch]:
        """Yield the requested columns, whose numbers are those of X and then any outcome and weights."""
        source = self.source
        values = source.values[self.rows]
        has_outcome = source.outcome is not None and self.request.numbers.count(TARGET) > source.names.count(TARGET)
        others = [
            own[self.rows] for own in (source.outcome if has_outcome else None, source.weights) if own is not None
        ]
        names = self.request.numbers[: len(self.request.numbers) - len(others)]
        matrix = np.empty((len(values), len(self.request.numbers)), order="F")
        matrix[:, : len(names)] = values if names == source.names else values[:, positions_of(names, source.names)]
        for at, column in enumerate(others, len(names)):
            matrix[:, at] = column
        labels = pa.nulls(len(values)) if source.classes is None else source.classes[self.rows]
        place = partial(_place_after, self.rows.start)
        yield RawBatch(pa.table({TARGET: labels}), place, NumberStyle(), numbers=Numbers(self.request.numbers, matrix))


def array_source(
    names: tuple[str, ...], values: Array, target: Array | None, weights: Array | None, options: Options
) -> ArraySource:
    """Return the arrays as a source, or raise UsageError unless the target and the weights have a value for each row.

    The target is read as classes for lda. Otherwise --task decides, and without it a numeric target is a quantity.
    """
    if weights is None and options.sampling_weights:
        weights = np.ones(len(values))
    for name, column in ((WEIGHTS, weights), (TARGET, target)):
        if column is not None and column.shape != (len(values),):
            raise UsageError(f"{name} has the shape {column.shape}, and X has {len(values):,} rows. Give one each.")
    classes = outcome = None
    if target is not None:
        holds_numbers = np.issubdtype(target.dtype, np.number)
        if options.command != "lda" and (options.task == "regress" if options.task else holds_numbers):
            outcome = target.astype(float)
        else:
            distinct, codes = np.unique(target, return_inverse=True)
            classes = strings(class_keys(distinct)).take(to_arrow(codes))
    columns = tuple(Column(name, "number") for name in dict.fromkeys((*names, TARGET)))
    metadata = Metadata("X", columns, estimated_rows=len(values), rows_are_counted=True)
    return ArraySource(metadata, names, values, weights, classes, outcome)


def class_keys(classes: Array) -> list[str]:
    """Return each distinct class as normalised text, or raise DataError if one is blank or two become the same."""
    texts = [class_text(label) for label in classes.tolist()]
    keys = [LabelColumn(TARGET, None).tidy(text) for text in texts]
    if not all(keys) or len(set(keys)) < len(keys):
        raise DataError(f"Of the classes {named(texts)}, some are blank or differ only in spacing. Correct them.")
    return keys


def class_text(label: object) -> str:
    """Return a class as text, in which the float 1.0 is "1"."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def place_in_x(row: int, column: str | None = None) -> str:
    """Return a text such as "X, row 8" for the row at a position from 0. `column` is ignored."""
    return f"X, row {row + 1}"


def _place_after(first_row: int, row: int, column: str | None) -> str:
    """Return the place of a row in X for a message, given the row at which its chunk begins."""
    return place_in_x(first_row + row)
