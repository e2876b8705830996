"""Running a command from Python, with data frames or arrays as its input and data frames as its tables."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dimred_cli.commands.catalogue import COMMANDS
from dimred_cli.commands.run import run_command
from dimred_cli.core.errors import DataError, UsageError, reason_of
from dimred_cli.core.options import Options
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.result import Result
from dimred_cli.core.table import Table, numbered
from dimred_cli.core.text import quoted
from dimred_cli.core.warnings import AnalysisWarning, WarningLog
from dimred_cli.model.model import Model
from dimred_cli.readers.selection import Selector
from dimred_cli.readers.spss import frame_to_table
from dimred_cli.runtime.files import verifying_inputs
from dimred_cli.runtime.location import expand_patterns
from dimred_cli.runtime.process import one_blas_thread
from dimred_cli.summary.summary import Summary


class Tables(Mapping[str, pd.DataFrame]):
    """A result's tables as data frames. Each is made when it is first used."""

    def __init__(self, result: Result, row_tables: Sequence[str], index: pd.Index | None) -> None:
        self.result = result
        self._row_tables = [name for name in row_tables if name not in result.unavailable]
        self._names = [*result.tables, "summary", *self._row_tables]
        self._index = index
        self._frames: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name in self.result.unavailable:
            raise KeyError(f"The {name} table is not available: {self.result.unavailable[name]}.")
        if name not in self._frames:
            with one_blas_thread():
                self._frames[name] = self._row_table(name) if name in self._row_tables else self._result_table(name)
        return self._frames[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<tables: {', '.join(self)}>"

    def _result_table(self, name: str) -> pd.DataFrame:
        """Return a table other than a row table. A few, such as `descriptives` and `box-m`, may read the rows again."""
        table = self.result.table(name)
        return pd.DataFrame(dict(zip(table.names, table.columns)))

    def _row_table(self, name: str) -> pd.DataFrame:
        """Return a row table, from a pass over the rows, with the index of the frame that they came from."""
        assert self.result.write_rows
        sink = _ArrowSink()
        with verifying_inputs(self.result.remote_inputs):
            kept_rows = self.result.write_rows(name, sink)
        frame = pa.concat_tables(sink.batches).to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
        return frame if self._index is None else frame.set_axis(self._index[kept_rows][: len(frame)])


class _ArrowSink:
    """A `RowSink` that keeps the batches of a row table in memory, as Arrow tables."""

    encode = staticmethod(Table.to_arrow)

    def __init__(self) -> None:
        self.batches: list[pa.Table] = []

    def write(self, encoded: pa.Table) -> None:
        """Append one batch."""
        self.batches.append(encoded)


def run_in_memory(
    options: Options, data: object, model: Model | None = None, target: object = None
) -> tuple[Tables, list[AnalysisWarning], int | None]:
    """Run a command on a frame, an array, paths or summaries, and return its tables and its warnings.

    The third result is the array's number of columns, if the data was an array. `target` has a value for each row.
    """
    catalogue = COMMANDS[options.command].catalogue
    items = data if isinstance(data, list | tuple) else [data]
    summaries = [item for item in items if isinstance(item, Summary)]
    if summaries:
        data = [item for item in items if not isinstance(item, Summary)]
    source, index = ([], None) if summaries and not data else _as_source(data, options)
    if target is not None:
        source, name = _with_target(source, index if isinstance(data, pd.DataFrame) else None, target, options)
        options = replace(options, target=name)

    warnings = WarningLog(options.allow, options.strict)
    requested = RequestedOutputs(
        optional_tables=frozenset(catalogue.tables), accuracy=True, lazy_tables=True, report=True
    )
    with one_blas_thread():
        result = run_command(
            options,
            source,
            requested,
            warnings,
            summaries=summaries,
            model=model,
            is_array=isinstance(data, np.ndarray),
        )
    return Tables(result, catalogue.rows, index), list(warnings), _array_width(data, options)


def check_array_width(data: object, options: Options, model: Model, fitted_width: int | None) -> None:
    """Raise DataError if an array goes on past the last column that the model knows, since columns may have shifted.

    `fitted_width` is the width of the array that the model was fitted to. It is None for a model from a file.
    """
    width = _array_width(data, options)
    if width is None or width == fitted_width:
        return
    names = numbered("V", width)
    # A variable that the array lacks is reported with its name, as it is for any other data.
    if not set(model.schema.variables) <= set(names):
        return
    known = {
        *model.schema.without_transform().variables,
        *model.schema.covariates,
        model.schema.target,
        *Selector(names).many(options.keep, "--keep"),
    }
    expected = max(number for number, name in enumerate(names, 1) if name in known)
    if width > expected:
        raise DataError(
            f"The array has {width:,} {'rows' if options.transpose else 'columns'}, and the model expects "
            f"{expected:,}. They are matched by position: remove those that the model was not fitted to, or, "
            f"if they come last, add keep='V{expected + 1}:V{width}'."
        )


def _array_width(data: object, options: Options) -> int | None:
    """Return the number of columns that a 2-D array has after any transposing, or None for any other data."""
    if not isinstance(data, np.ndarray) or data.ndim != 2:
        return None
    return data.shape[0 if options.transpose else 1]


def _as_source(data: object, options: Options) -> tuple[list[str] | pa.Table, pd.Index | None]:
    """Return the data as a list of paths or an Arrow table, and the index that its row tables get, if any."""
    paths = [data] if isinstance(data, str | os.PathLike) else data
    if isinstance(paths, list | tuple) and paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return expand_patterns(map(os.fspath, paths)), None
    # pandas offers the stream too, but its index and its columns of mixed types need care.
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.DataFrame | pd.Series):
        return _read_arrow_stream(data), None
    frame = _as_frame(data)
    # Row tables are computed later, by when the caller may have changed the frame.
    table = frame_to_table(frame.copy())
    names_in_index = options.transpose or options.labels or options.matrix
    if names_in_index and not isinstance(frame.index, pd.RangeIndex):
        table = table.add_column(0, str(frame.index.name or ""), pa.array(frame.index.map(str), pa.string()))
    elif options.transpose and frame.columns.size and pd.api.types.is_numeric_dtype(frame.dtypes.iloc[0]):
        table = table.add_column(0, "", pa.array(numbered("V", len(frame)), pa.string()))
    return table, None if options.transpose else frame.index


def _read_arrow_stream(data: object) -> pa.Table:
    """Return the whole of an object's Arrow stream as a table, since the stream may not allow a second pass."""
    try:
        return pa.RecordBatchReader.from_stream(data).read_all()
    except pa.ArrowException as error:
        raise DataError(
            f"Cannot read the {type(data).__name__} as a table: {reason_of(error)}. Give a table of named columns."
        ) from None


def _with_target(
    source: list[str] | pa.Table, index: pd.Index | None, target: object, options: Options
) -> tuple[pa.Table, str]:
    """Return the table with the target's values as a column, and its name. Raise if they cannot be paired with rows."""
    if not isinstance(source, pa.Table) or options.transpose:
        raise UsageError("With files, summaries or transpose, target must be a column's name. Join values with labels.")
    column = _target_column(target)
    if len(column) != len(source):
        raise DataError(f"target has {len(column):,} values, and the data {len(source):,} rows. Give one for each.")
    if isinstance(target, pd.Series) and index is not None and not index.equals(target.index):
        raise DataError(
            "target and the data have different indexes, so their rows may not correspond. Use "
            "target.loc[data.index], or target.to_numpy() to pair them by position."
        )
    own_name = getattr(target, "name", None)
    name = own_name if isinstance(own_name, str) and own_name else "target"
    if name in source.column_names:
        if source[name].to_pylist() == column.to_pylist():
            # Left among the variables, the target would predict itself.
            return source, name
        raise UsageError(f"The data has another column {quoted(name)}. Drop it, or give target a name of its own.")
    return source.append_column(name, column), name


def _target_column(target: object) -> pa.ChunkedArray:
    """Return the target's values as an Arrow column, or raise UsageError unless they are one-dimensional."""
    if hasattr(target, "__arrow_c_stream__") and not isinstance(target, pd.Series | pd.DataFrame):
        column = pa.chunked_array(target)
    elif isinstance(target, pa.Array):
        column = pa.chunked_array([target])
    elif np.ndim(np.asarray(target, dtype=object)) == 1:
        column = frame_to_table(pd.Series(target, copy=True).to_frame()).column(0)
    else:
        column = None
    if column is None or pa.types.is_nested(column.type):
        raise UsageError("target takes a column's name, or one value for each row: a list, a 1-D array or a Series.")
    return column


def _as_frame(data: object) -> pd.DataFrame:
    """Return a frame or an array as a pandas frame, or raise UsageError. Unnamed columns become V1, V2 and so on."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame(data)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return pd.DataFrame(data, columns=numbered("V", data.shape[1]))
    raise UsageError(
        "The data must be a pandas or polars DataFrame, an Arrow table, a 2-D NumPy array or paths, not "
        f"{type(data).__name__}."
    )
