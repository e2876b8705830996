"""An estimator's arrays as a source, so that they are read as any table is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, strings, to_arrow
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.options import Options
from dimred_cli.core.text import named
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.selection import Selector
from dimred_cli.readers.source import Chunk, Column, Metadata, Numbers, RawBatch, Request, Source
from dimred_cli.readers.spss import frame_to_table
from dimred_cli.summary.labels import LabelColumn
from dimred_cli.summary.schema import positions_of

_CHUNK_VALUES = 250_000
# With fewer rows than this, adding up the chunks' square matrices would cost more than making them.
_MIN_CHUNK_ROWS = 2_000


@dataclass(frozen=True)
class ArraySource(Source):
    """The arrays X, y and sample_weight."""

    # The numeric columns of X, with NaN for a missing value.
    names: tuple[str, ...]
    values: Array
    # By name, any numeric target and weights; and as text, any classes and the categorical columns of X.
    others: Mapping[str, Array]
    labels: Mapping[str, pa.Array]

    def chunks(self, request: Request) -> Iterator[Chunk]:
        """Yield the rows a few thousand at a time, since summarising copies them several times."""
        step = max(_MIN_CHUNK_ROWS, _CHUNK_VALUES // len(self.metadata.columns))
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
        others = [source.others[name][self.rows] for name in self.request.numbers[-2:] if name in source.others]
        names = self.request.numbers[: len(self.request.numbers) - len(others)]
        matrix = np.empty((len(values), len(self.request.numbers)), order="F")
        matrix[:, : len(names)] = values if names == source.names else values[:, positions_of(names, source.names)]
        for at, column in enumerate(others, len(names)):
            matrix[:, at] = column
        labels = {name: own[self.rows] for name, own in source.labels.items()} or {"": pa.nulls(len(values))}
        place = partial(place_in_x, first_row=self.rows.start)
        yield RawBatch(pa.table(labels), place, NumberStyle(), numbers=Numbers(self.request.numbers, matrix))


def categorical_columns(frame: pd.DataFrame, options: Options) -> tuple[Column, ...]:
    """Return the columns of X that the options take as categories. A covariate is one unless it holds numbers."""
    selector = Selector(list(frame.columns))
    declared = {*selector.many(options.one_hot, "--one-hot"), *selector.many(options.categorical, "--categorical")}
    regressors = {*selector.many(options.covariates, "--covariates"), *selector.many(options.protect, "--protect")}
    holds_numbers = {name: dtype.kind in "iuf" for name, dtype in frame.infer_objects().dtypes.items()}
    return tuple(
        Column(name, "number" if holds_numbers[name] else "text")
        for name in frame.columns
        if name in declared or (name in regressors and not holds_numbers[name])
    )


def labels_of(frame: pd.DataFrame, columns: Sequence[Column]) -> dict[str, pa.Array]:
    """Return these columns of a frame as text, with null for a missing value."""
    table = frame_to_table(frame[[column.name for column in columns]].infer_objects())
    return {column.name: as_text(cells.combine_chunks()) for column, cells in zip(columns, table.columns)}


def array_source(
    columns: Sequence[Column],
    values: Array,
    labels: Mapping[str, pa.Array],
    target: Array | None,
    weights: Array | None,
    options: Options,
) -> ArraySource:
    """Return the arrays as a source, or raise UsageError unless the target and the weights have a value for each row.

    `columns` are those of X, which has the `labels` and otherwise the `values`. The target is read as classes for lda.
    Otherwise --task decides, and without it a numeric target is a quantity.
    """
    if weights is None and options.sampling_weights:
        weights = np.ones(len(values))
    for name, column in (("sample_weight", weights), ("y", target)):
        if column is not None and column.shape != (len(values),):
            raise UsageError(f"{name} has the shape {column.shape}, and X has {len(values):,} rows. Give one each.")
    names = tuple(column.name for column in columns if column.name not in labels)
    others = {}
    if weights is not None:
        others[options.weights or options.sampling_weights or ""] = weights
    if target is not None and options.target:
        holds_numbers = np.issubdtype(target.dtype, np.number)
        if options.command != "lda" and (options.task == "regress" if options.task else holds_numbers):
            others[options.target] = target.astype(float)
        else:
            distinct, codes = np.unique(target, return_inverse=True)
            labels = {**labels, options.target: strings(class_keys(distinct)).take(to_arrow(codes))}
            columns = (*columns, Column(options.target, "text"))
    columns = (*columns, *(Column(name, "number") for name in others))
    metadata = Metadata("X", columns, estimated_rows=len(values), rows_are_counted=True)
    return ArraySource(metadata, names, values, others, labels)


def class_keys(classes: Array) -> list[str]:
    """Return each distinct class as normalised text, or raise DataError if one is blank or two become the same."""
    texts = [class_text(label) for label in classes.tolist()]
    keys = [LabelColumn("y", None).tidy(text) for text in texts]
    if not all(keys) or len(set(keys)) < len(keys):
        raise DataError(f"Of the classes {named(texts)}, some are blank or differ only in spacing. Correct them.")
    return keys


def class_text(label: object) -> str:
    """Return a class as text, in which the float 1.0 is "1"."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def place_in_x(row: int, first_row: int = 0) -> str:
    """Return a text such as "X, row 8" for a row of the chunk that begins at `first_row`. Both count from 0."""
    return f"X, row {first_row + row + 1}"
