"""Workbooks and the files of statistics packages, which their libraries read whole."""

import csv
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa

from dimred_cli.core.arrow import strings
from dimred_cli.core.errors import DataError, DimredError, UsageError, reason_of, require_extra
from dimred_cli.core.options import InputOptions
from dimred_cli.core.words import named, quoted
from dimred_cli.sources.base import Source
from dimred_cli.sources.text.delimited import DelimitedSource
from dimred_cli.sources.text.streams import TextStream
from dimred_cli.sources.typed.tables import TableSource
from dimred_cli.system.resources import require_memory


@contextmanager
def _reading(path: str, what: str, values_per_byte: float) -> Iterator[None]:
    require_memory(values_per_byte * os.path.getsize(path), f"Reading {path}", "Save it as CSV or Parquet.")
    try:
        yield
    except DimredError:
        raise
    except Exception as error:  # These libraries raise many unrelated types for a damaged file.
        raise DataError(
            f"Cannot read {path} as {what}: {reason_of(error)}. Check that it is whole, or set --input-format."
        ) from None


def open_workbook(path: str, options: InputOptions) -> Source:
    """A sheet is rewritten as text, so that its titles, units and totals are handled as a CSV file's are."""
    require_extra("formats", "python_calamine", f"Reading {path}")
    import pandas as pd

    with _reading(path, "a workbook", 5), open(path, "rb") as file, pd.ExcelFile(file, engine="calamine") as book:
        sheets = book.sheet_names
        sheet = _chosen_sheet(sheets, options.sheet, path)
        cells = book.parse(sheet, header=None, dtype=object, na_filter=False).to_numpy().tolist()
    # A table often starts in column B.
    margin = min(
        (next(at for at, cell in enumerate(row) if cell != "") for row in cells if set(row) != {""}), default=0
    )
    cells = [row[margin:] for row in cells]
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_cell_text, row) for row in cells)
    data = text.getvalue().encode()
    # A cell that is a number was written with a point; only a sheet of text cells can have another mark.
    has_fractions = any(isinstance(cell, float) for row in cells[:300] for cell in row)
    as_text = replace(options, delimiter="\t", decimal=options.decimal or ("." if has_fractions else None))
    source = DelimitedSource(TextStream(path, lambda: io.BytesIO(data)), as_text, unit="row")
    if len(sheets) > 1:
        source.notes.insert(0, f"sheet {quoted(sheet)} of {len(sheets)}")
    return source


def _cell_text(cell: Any) -> str:
    return str(cell).removesuffix(" 00:00:00") if hasattr(cell, "year") else str(cell)


def _chosen_sheet(sheets: list[str], asked: str | int | None, path: str) -> str:
    by_name = {str(number): name for number, name in enumerate(sheets, 1)}
    by_name |= {name.casefold(): name for name in sheets}
    if (sheet := by_name.get(str(asked or 1).casefold()) if asked else sheets[0]) is None:
        raise UsageError(f"--sheet: {path} has no sheet {quoted(str(asked))}. It has {named(sheets, 12)}.")
    return sheet


def open_statistics_file(kind: str, path: str, options: InputOptions) -> Source:
    """Values stay codes, so a labelled scale is numeric; declared missing values arrive as NaN."""
    require_extra("formats", "pyreadstat", f"Reading {path}")
    import pyreadstat

    with _reading(path, f"a .{kind} file", 2):
        frame, _ = getattr(pyreadstat, f"read_{kind}")(path, encoding=options.encoding)
    return TableSource(frame_to_table(frame), path, options)


def frame_to_table(frame: Any) -> pa.Table:
    """A pandas frame's columns. One of mixed types becomes text, and is then judged like a CSV file's."""
    columns = []
    for _, series in frame.items():
        try:
            array = pa.array(series, from_pandas=True)
            stored = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
            # Arrow holds an interval or a period as bare numbers, where a label needs its text.
            columns.append(_as_strings(series) if isinstance(stored, pa.BaseExtensionType) else array)
        except (pa.ArrowException, OverflowError):
            columns.append(_as_strings(series))
    return pa.Table.from_arrays(columns, [str(name) for name in frame.columns])


def _as_strings(series: Any) -> pa.Array:
    return strings([None if gap else str(value) for value, gap in zip(series, series.isna())])
