"""Tables that another library holds whole: pandas frames, and the files of statistics packages."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from dimred_cli.core.arrow import strings
from dimred_cli.core.errors import DataError, DimredError, reason_of, require_extra
from dimred_cli.core.options import InputOptions
from dimred_cli.sources.base import Source
from dimred_cli.sources.holding import require_room_for_statistics_file
from dimred_cli.sources.typed.dates import dated
from dimred_cli.sources.typed.tables import open_table
from dimred_cli.system.location import Location

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def reading_as(what: str, location: Location) -> Iterator[None]:
    """Give one message for a damaged file, for which these libraries raise many unrelated types."""
    try:
        yield
    except DimredError:
        raise
    except Exception as error:
        raise DataError(
            f"Cannot read {location} as {what}: {reason_of(error)}. Check that it is whole, or set --input-format."
        ) from None


def open_statistics_file(kind: str, location: Location, options: InputOptions) -> Source:
    """Values stay codes, so a labelled scale is numeric. Declared missing values arrive as NaN."""
    require_extra("formats", "pyreadstat", f"Reading {location}")
    import pyreadstat

    require_room_for_statistics_file(location)
    read = getattr(pyreadstat, f"read_{kind}")
    # The library takes iconv's names, which are Python's canonical ones with hyphens.
    encoding = options.encoding and codecs.lookup(options.encoding).name.replace("_", "-")
    with reading_as(f"a .{kind} file", location), location.as_local_file() as path:
        # It would refuse the file for one date out of range, and wrap a time of over 24 hours.
        frame, details = read(path, encoding=encoding, disable_datetime_conversion=True)

    formats = details.original_variable_types
    columns = [dated(_as_array(series), kind, formats.get(name)) for name, series in frame.items()]
    source = open_table(pa.Table.from_arrays(columns, list(frame.columns)), location.path, options)
    labelled = tuple(
        replace(
            column,
            wording=details.column_names_to_labels.get(name) or column.wording,
            value_labels=tuple(details.variable_value_labels.get(name, {}).items()),
        )
        for name, column in zip(frame.columns, source.outline.columns)
    )
    return replace(source, outline=replace(source.outline, columns=labelled))


def frame_to_table(frame: "pd.DataFrame") -> pa.Table:
    """Return the frame's columns. One of mixed types becomes text, and is then judged like a CSV file's."""
    columns = [_as_array(series) for _, series in frame.items()]
    return pa.Table.from_arrays(columns, [str(name) for name in frame.columns])


def _as_array(series: "pd.Series") -> pa.Array:
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return _as_strings(series)
    stored = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if isinstance(stored, pa.BaseExtensionType):
        # Arrow holds an interval or a period as bare numbers, where a label needs its text.
        return _as_strings(series).dictionary_encode()
    return array


def _as_strings(series: "pd.Series") -> pa.Array:
    return strings([None if gap else str(value) for value, gap in zip(series, series.isna())])
