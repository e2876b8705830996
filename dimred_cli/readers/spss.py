"""SPSS, Stata and SAS files, and the conversion to Arrow of the pandas data frames in which they arrive.

These packages store a date or a time as a number, and only its display format says what the number counts.
"""

import codecs
import re
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, strings, to_floats
from dimred_cli.core.errors import require_extra
from dimred_cli.core.options import Options
from dimred_cli.readers.source import Source
from dimred_cli.readers.tables import open_table, reading_as
from dimred_cli.runtime.location import Location
from dimred_cli.runtime.process import require_memory

if TYPE_CHECKING:
    import pandas as pd

# The peak memory, in float64 values, for each byte of a file.
_VALUES_PER_BYTE = 2
_SECONDS_IN_A_DAY = 86_400
_WEEKS_IN_A_STATA_YEAR = 52
_EPOCHS = {"dta": "1960-01-01", "sas7bdat": "1960-01-01", "sav": "1582-10-14"}
# No real date is this many seconds from its epoch, and NumPy's dates would overflow not far beyond.
_MAX_COUNT = 1e12


class _DateFormat(NamedTuple):
    """A family of display formats, and what the numbers shown in them count."""

    # A pattern for the format's name, without its width.
    pattern: str
    # "months", "weeks", "days", "timestamps", "durations", or "labels" for numbers that identify no single day.
    unit: str
    # The size of one stored unit, in months, weeks, days or seconds.
    step: float = 1


_DATE_FORMATS = {
    "dta": (
        _DateFormat(r"%-?t[cC].*", "timestamps", 0.001),
        _DateFormat(r"%-?t?d.*", "days"),
        _DateFormat(r"%-?tw.*", "weeks"),
        _DateFormat(r"%-?tm.*", "months"),
        _DateFormat(r"%-?tq.*", "months", 3),
        _DateFormat(r"%-?th.*", "months", 6),
        _DateFormat(r"%-?t[ybg].*", "labels"),
    ),
    "sav": (
        _DateFormat(r"DATETIME|YMDHMS", "timestamps"),
        _DateFormat(r"[AEJS]?DATE|QYR|MOYR|WKYR", "days", 1 / _SECONDS_IN_A_DAY),
        _DateFormat(r"[DM]?TIME", "durations"),
        _DateFormat(r"WKDAY|MONTH", "labels"),
    ),
    "sas7bdat": (
        _DateFormat(r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|WEEKV|YEAR|YYQC)", "timestamps"),
        _DateFormat(r"(B|E|IS)8601(D[NTXZ]|LX)|NLDATM[A-Z]*|[A-Z]{3}DFDT|JDATETIM[A-Z]*", "timestamps"),
        _DateFormat(r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(B|E|IS)8601(T[MXZ]|LZ)|NLTIM(E|AP)|JTIME[A-Z]*", "durations"),
        _DateFormat(r"(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ|YYQR)[BCDNPSZ]?|(B|E|IS)8601DA", "days"),
        _DateFormat(r"DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|MONYY|YYMON|QTRR?|YEAR", "days"),
        _DateFormat(r"WEEKDAT[EX]|WEEKDAY|(YY)?WEEK[UVW]|WORDDAT[EX]|NLDATE[A-Z]*", "days"),
        _DateFormat(r"[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|J?NENGO[A-Z]*|MINGUO|HDATE|HEBDATE|JDATE[A-Z]*", "days"),
    ),
}


def open_statistics_file(kind: str, location: Location, options: Options) -> Source:
    """Return a file whose `kind` is "sav", "dta" or "sas7bdat" as a source. The whole file is read into memory.

    Labelled values keep their codes, so a labelled scale is numeric. Values that the file declares missing are NaN.
    """
    require_extra("formats", "pyreadstat", f"Reading {location}")
    import pyreadstat

    require_memory(_VALUES_PER_BYTE * location.file_version().size, f"Reading {location}", "Save it as CSV or Parquet.")
    read = getattr(pyreadstat, f"read_{kind}")
    # The library takes iconv's names for encodings, which are Python's canonical names with hyphens.
    encoding = options.encoding and codecs.lookup(options.encoding).name.replace("_", "-")
    with reading_as(str(location), f"a .{kind} file"), location.as_local_file() as path:
        # The library's own conversion refuses a file for one date out of range, and wraps a time of over 24 hours.
        frame, details = read(path, encoding=encoding, disable_datetime_conversion=True)

    formats = details.original_variable_types
    arrays = [convert_dates(_to_array(series), kind, formats.get(name)) for name, series in frame.items()]
    source = open_table(pa.Table.from_arrays(arrays, list(frame.columns)), location.path, options)
    columns = tuple(
        replace(
            column,
            variable_label=details.column_names_to_labels.get(name) or column.variable_label,
            value_labels=tuple(details.variable_value_labels.get(name, {}).items()),
        )
        for name, column in zip(frame.columns, source.metadata.columns)
    )
    return source.with_metadata(columns=columns)


def frame_to_table(frame: "pd.DataFrame") -> pa.Table:
    """Return a data frame's columns as an Arrow table. A column of mixed types becomes text."""
    arrays = [_to_array(series) for _, series in frame.items()]
    return pa.Table.from_arrays(arrays, [str(name) for name in frame.columns])


def _to_array(series: "pd.Series") -> pa.Array:
    """Return a series as an Arrow array, or as strings if Arrow has no plain type for its values."""
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return _to_strings(series)
    stored = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if isinstance(stored, pa.BaseExtensionType):
        # Arrow holds an interval or a period as bare numbers, but a label needs its text.
        return _to_strings(series).dictionary_encode()
    return array


def _to_strings(series: "pd.Series") -> pa.Array:
    """Return a series as an Arrow array of strings, with null for a missing value."""
    return strings([None if is_missing else str(value) for value, is_missing in zip(series, series.isna())])


def convert_dates(column: pa.Array, kind: str, display_format: str | None) -> pa.Array:
    """Return a numeric column as dates or times if its display format is one for those, and otherwise unchanged.

    `kind` is the file's format: "sav", "dta" or "sas7bdat". A period, such as a month, becomes its first day. Times of
    day, durations, numbers such as a weekday, and a column with an impossible date become dictionary-encoded text.
    """
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        return column
    name = display_format or ""
    if kind != "dta":
        name = name.upper().rstrip("0123456789.")
    found = next((known for known in _DATE_FORMATS[kind] if re.fullmatch(known.pattern, name)), None)
    if found is None:
        return column
    counts = to_floats(column) * found.step
    is_missing = np.isnan(counts)
    out_of_range = np.abs(counts) > _MAX_COUNT
    counts[is_missing | out_of_range] = 0
    if found.unit == "labels" or (found.unit == "durations" and out_of_range.any()):
        return as_text(column).dictionary_encode()
    if found.unit == "durations":
        return pa.array(list(map(_format_duration, counts.tolist())), pa.string(), mask=is_missing).dictionary_encode()
    datetimes = _to_datetimes(counts, found.unit, np.datetime64(_EPOCHS[kind]))
    years = datetimes.astype("datetime64[Y]")
    out_of_range |= (years < np.datetime64("0001")) | (years > np.datetime64("9999"))
    dates = pa.array(datetimes, mask=is_missing | out_of_range)
    if not out_of_range.any():
        return dates
    # A number that is no possible date stays as it is stored, and the whole column becomes text.
    texts = zip(as_text(dates).to_pylist(), as_text(column).to_pylist())
    return pa.array([date or number for date, number in texts], pa.string()).dictionary_encode()


def _to_datetimes(counts: Array, unit: str, epoch: np.datetime64) -> Array:
    """Return the dates that are these numbers of months, weeks, days or (for "timestamps") seconds after the epoch."""
    if unit == "timestamps":
        return epoch + np.round(counts * 1000).astype("timedelta64[ms]")
    # Rounding first keeps a whole number of days from falling just short of itself.
    whole = np.floor(np.round(counts, 6)).astype(np.int64)
    if unit == "months":
        return (epoch.astype("datetime64[M]") + whole).astype("datetime64[D]")
    if unit == "weeks":
        years, weeks = np.divmod(whole, _WEEKS_IN_A_STATA_YEAR)
        return (epoch.astype("datetime64[Y]") + years).astype("datetime64[D]") + 7 * weeks
    return epoch + whole


def _format_duration(seconds: float) -> str:
    """Return a duration as HH:MM:SS, with any milliseconds. The hours may exceed 24."""
    sign = "-" if seconds < 0 else ""
    minutes, rest = divmod(round(abs(seconds), 3), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{sign}{hours:02}:{minutes:02}:{rest:06.3f}".removesuffix(".000")
