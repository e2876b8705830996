"""An analysis inside another program: data frames in and out, where the commands have files."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice, Warnings
from dimred_cli.core.options import InputOptions
from dimred_cli.core.results.catalogue import Wanted
from dimred_cli.core.results.table import Table, numbered, plain
from dimred_cli.engine.ordered import Engine
from dimred_cli.models.file import to_json
from dimred_cli.models.model import Model
from dimred_cli.output.report.numbers import REPORT_DIGITS
from dimred_cli.output.report.text import report_text
from dimred_cli.output.staging import Staging
from dimred_cli.output.terminal import Look
from dimred_cli.pipeline.command import Command, Task
from dimred_cli.pipeline.run import Analysis, analyse
from dimred_cli.sources.columns.selection import Selector
from dimred_cli.sources.typed.imported import frame_to_table
from dimred_cli.summary.saved.file import to_text
from dimred_cli.summary.saved.part import Saved
from dimred_cli.system.location import Location
from dimred_cli.system.patterns import expanded
from dimred_cli.system.threads import one_blas_thread
from dimred_cli.system.watching import watching

# Each key has its own type, and callers do arithmetic on the values, which a union would forbid them.
SummaryValues = dict[str, Any]


class Tables(Mapping[str, pd.DataFrame]):
    """Each table is made when it is first used."""

    def __init__(self, analysis: Analysis, row_tables: Sequence[str], index: pd.Index | None) -> None:
        self._analysis = analysis
        self._row_tables = [name for name in row_tables if name not in analysis.unavailable]
        self._names = [*analysis.result.tables, "summary", *self._row_tables]
        self._index = index
        self._made: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name in self._analysis.unavailable:
            raise KeyError(f"The {name} table is not available: {self._analysis.unavailable[name]}.")
        if name not in self._made:
            with one_blas_thread():
                self._made[name] = self._rows(name) if name in self._row_tables else self._small(name)
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<tables: {', '.join(self)}>"

    def _small(self, name: str) -> pd.DataFrame:
        table = self._analysis.result.table(name)
        return pd.DataFrame(dict(zip(table.names, table.columns)))

    def _rows(self, name: str) -> pd.DataFrame:
        assert self._analysis.rows
        collected = _Collected()
        with watching(self._analysis.opened):
            self._analysis.rows.write(name, collected)
        frame = pa.concat_tables(collected.blocks).to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
        return (
            frame
            if self._index is None
            else frame.set_axis(self._index[self._analysis.rows.source.kept_rows()][: len(frame)])
        )


class _Collected:
    encode = staticmethod(Table.to_arrow)

    def __init__(self) -> None:
        self.blocks: list[pa.Table] = []

    def write(self, encoded: pa.Table) -> None:
        self.blocks.append(encoded)


@frozen
class Found:
    report: str
    tables: Tables
    summary: SummaryValues
    warnings: list[Notice]
    model: Model | None
    # How many columns the data had, if they had no names.
    array_width: int | None
    saved: Saved | None


def embedded(command: Command[InputOptions], options: InputOptions, data: object, model: Model | None) -> Found:
    warnings = Warnings(options.allow, options.strict)
    wanted = Wanted(optional_tables=frozenset(command.catalogue.tables), accuracy=True, rereads=True, report=True)
    items = data if isinstance(data, list | tuple) else [data]
    saved = [item for item in items if isinstance(item, Saved)]
    if saved:
        data = [item for item in items if not isinstance(item, Saved)]
    is_matrix = command.needs(options, model).matrix
    source, index = ([], None) if saved and not data else _as_source(data, options, is_matrix)
    task = Task(options, source, wanted, model=model, from_array=isinstance(data, np.ndarray), saved=saved)
    with one_blas_thread():
        analysis = analyse(command, task, warnings, Engine(options.threads))
    return Found(
        report=report_text(analysis.result.report, REPORT_DIGITS, Look()),
        tables=Tables(analysis, command.catalogue.rows, index),
        summary={name: plain(value) for name, value in analysis.result.summary.items()},
        warnings=list(warnings),
        model=analysis.model,
        array_width=_array_width(data, options),
        saved=analysis.saved,
    )


def check_array_width(data: object, options: InputOptions, model: Model, fitted_width: int | None) -> None:
    """Refuse an array with columns that the model knows nothing of, since any of them may have shifted the rest.

    `fitted_width` is that of the array that the model was fitted to, which a model's file does not record.
    """
    width = _array_width(data, options)
    if width is None or width == fitted_width:
        return
    names = numbered("V", width)
    # A variable that the array lacks is reported with its name, as it is for any other data.
    if not set(model.variables) <= set(names):
        return
    known = {*model.variables, model.preparation.target, *Selector(names).many(options.keep, "--keep")}
    expected = max(number for number, name in enumerate(names, 1) if name in known)
    if width > expected:
        raise DataError(
            f"The array has {width:,} {'rows' if options.transpose else 'columns'}, and the model expects "
            f"{expected:,}. They are matched by position: remove those that the model was not fitted to, or, "
            f"if they come last, add keep='V{expected + 1}:V{width}'."
        )


def _array_width(data: object, options: InputOptions) -> int | None:
    if not isinstance(data, np.ndarray) or data.ndim != 2:
        return None
    return data.shape[0 if options.transpose else 1]


def _as_source(data: object, options: InputOptions, is_matrix: bool) -> tuple[list[str] | pa.Table, pd.Index | None]:
    """Paths or a table, and the index that row tables get."""
    paths = [data] if isinstance(data, str | os.PathLike) else data
    if isinstance(paths, list | tuple) and paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return expanded(map(os.fspath, paths)), None
    if isinstance(data, pa.Table | pa.RecordBatch):
        return pa.table(data), None
    frame = _as_frame(data)
    # Row tables are computed later, by when the caller may have changed the frame.
    table = frame_to_table(frame.copy())
    names_in_index = options.transpose or options.labels or is_matrix
    if names_in_index and not isinstance(frame.index, pd.RangeIndex):
        table = table.add_column(0, str(frame.index.name or ""), pa.array(frame.index.map(str), pa.string()))
    elif options.transpose and frame.columns.size and pd.api.types.is_numeric_dtype(frame.dtypes.iloc[0]):
        table = table.add_column(0, "", pa.array(numbered("V", len(frame)), pa.string()))
    return table, None if options.transpose else frame.index


def _as_frame(data: object) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame(data)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return pd.DataFrame(data, columns=numbered("V", data.shape[1]))
    raise UsageError(
        f"The data must be a pandas DataFrame, an Arrow table, a 2-D NumPy array or paths, not {type(data).__name__}."
    )


def save_model(model: Model, path: str) -> None:
    _save(to_json(model), path)


def save_summary(saved: Saved, path: str) -> None:
    _save(to_text(saved), path)


def _save(text: str, path: str) -> None:
    with Staging() as staging:
        staging.reserve(Location(path)).write(text.encode())
        with staging.committing():
            pass
