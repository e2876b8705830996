"""An analysis inside another program: data frames in and out, where the commands have files."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from dimred_cli.analysis.model_file import to_json
from dimred_cli.analysis.models import Model
from dimred_cli.analysis.run import analyse
from dimred_cli.core.catalogue import CATALOGUES, Wanted
from dimred_cli.core.errors import UsageError
from dimred_cli.core.notices import Notice, Warnings
from dimred_cli.core.options import InputOptions
from dimred_cli.core.result import Result
from dimred_cli.core.table import Table, numbered
from dimred_cli.output.report.numbers import REPORT_DIGITS
from dimred_cli.output.report.text import report_text
from dimred_cli.output.staging import Staging
from dimred_cli.output.terminal import Look
from dimred_cli.sources.typed.imported import frame_to_table
from dimred_cli.system.location import Location


class Tables(Mapping[str, pd.DataFrame]):
    def __init__(self, makers: Mapping[str, Callable[[], pd.DataFrame]], absent: Mapping[str, str]) -> None:
        self._makers, self._absent = makers, absent
        self._made: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name in self._absent:
            raise KeyError(f"The {name} table is not available: {self._absent[name]}.")
        if name not in self._made:
            self._made[name] = self._makers[name]()
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __repr__(self) -> str:
        return f"<tables: {', '.join(self)}>"


@dataclass(frozen=True)
class Found:
    report: str
    tables: Tables
    summary: dict[str, Any]
    warnings: list[Notice]
    model: Model | None


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """As in the commands, so that both give the same numbers. SciPy's own BLAS must be loaded to be limited."""
    import scipy.linalg  # noqa: F401

    with threadpool_limits(1, "blas"):
        yield


def embedded(command: str, options: InputOptions, data: Any, model: Model | None) -> Found:
    catalogue, warnings = CATALOGUES[command], Warnings(options.allow, options.strict)
    source, index = _as_source(data, options)
    with _one_blas_thread():
        wanted = Wanted(optional_tables=frozenset(catalogue.tables), accuracy=True, rereads=True)
        result = analyse(command, options, source, wanted, warnings, model=model)
    makers: dict[str, Callable[[], pd.DataFrame]] = {
        name: partial(_small, result, name) for name in (*result.tables, "summary")
    }
    makers |= {name: partial(_rows, result, name, index) for name in catalogue.rows if name not in result.unavailable}
    report = report_text(result.report, REPORT_DIGITS, Look())
    summary = {str(name): value for name, value in result.table("summary").rows()}
    return Found(report, Tables(makers, result.unavailable), summary, list(warnings), result.model)


def _as_source(data: Any, options: InputOptions) -> tuple[Sequence[str] | pa.Table, pd.Index | None]:
    """Also the index that row tables get."""
    paths = [data] if isinstance(data, str | os.PathLike) else data
    if isinstance(paths, list | tuple) and paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return [os.fspath(path) for path in paths], None
    if isinstance(data, pa.Table | pa.RecordBatch):
        return pa.table(data), None
    if isinstance(data, np.ndarray) and (data.ndim == 2 or data.dtype.names):
        data = pd.DataFrame(data, columns=None if data.dtype.names else numbered("V", data.shape[1]))
    if not isinstance(data, pd.DataFrame):
        raise UsageError(
            "The data must be a pandas DataFrame, an Arrow table, a 2-D NumPy array or paths, not "
            f"{type(data).__name__}."
        )
    # Row tables are computed later, by when the caller may have changed the frame.
    table = frame_to_table(data.copy())
    names_in_index = options.transpose or options.labels or getattr(options, "matrix", False)
    if names_in_index and not isinstance(data.index, pd.RangeIndex):
        table = table.add_column(0, str(data.index.name or ""), pa.array(data.index.map(str), pa.string()))
    elif options.transpose and data.columns.size and pd.api.types.is_numeric_dtype(data.dtypes.iloc[0]):
        table = table.add_column(0, "", pa.array(numbered("V", len(data)), pa.string()))
    return table, None if options.transpose else data.index


def _small(result: Result, name: str) -> pd.DataFrame:
    with _one_blas_thread():
        table = result.table(name)
    return pd.DataFrame(dict(zip(table.names, table.columns)))


class _Collected:
    encode = staticmethod(Table.to_arrow)

    def __init__(self) -> None:
        self.blocks: list[pa.Table] = []

    def write(self, encoded: pa.Table) -> None:
        self.blocks.append(encoded)


def _rows(result: Result, name: str, index: pd.Index | None) -> pd.DataFrame:
    assert result.stream
    with _one_blas_thread():
        result.stream(name, collected := _Collected())
    frame = pa.concat_tables(collected.blocks).to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
    return frame if index is None else frame.set_axis(index[: len(frame)])


def save_model(model: Model, path: str) -> None:
    with Staging() as staging:
        staging.reserve(Location(path)).write(to_json(model).encode())
        with staging.committing():
            pass
