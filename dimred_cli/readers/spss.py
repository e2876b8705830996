"""Tables that another library holds whole: pandas frames, and the files of statistics packages."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, strings, to_floats
from dimred_cli.core.errors import DataError, DimredError, reason_of, require_extra
from dimred_cli.core.options import Options
from dimred_cli.readers.source import Source, require_room_for_statistics_file
from dimred_cli.readers.tables import open_table
from dimred_cli.runtime.location import Location

# PART: Dates and times in Stata, SPSS and SAS files, which are numbers that only a display format marks.


_SECONDS_IN_A_DAY = 86_400
_WEEKS_IN_A_STATA_YEAR = 52
_ORIGINS = {"dta": "1960-01-01", "sas7bdat": "1960-01-01", "sav": "1582-10-14"}
# No real date is this many seconds from its origin, and NumPy's dates would overflow not far beyond.
_LARGEST_COUNT = 1e12


class _Clock(NamedTuple):
    """What a format's numbers count."""

    # It matches the format's name, without its width.
    names: str
    # "months", "weeks", "days", "moments", "durations", or "labels" for numbers that name no one day.
    counts: str
    # One of the stored units, in months, days or seconds.
    step: float = 1


_CLOCKS = {
    "dta": (
        _Clock(r"%-?t[cC].*", "moments", 0.001),
        _Clock(r"%-?t?d.*", "days"),
        _Clock(r"%-?tw.*", "weeks"),
        _Clock(r"%-?tm.*", "months"),
        _Clock(r"%-?tq.*", "months", 3),
        _Clock(r"%-?th.*", "months", 6),
        _Clock(r"%-?t[ybg].*", "labels"),
    ),
    "sav": (
        _Clock(r"DATETIME|YMDHMS", "moments"),
        _Clock(r"[AEJS]?DATE|QYR|MOYR|WKYR", "days", 1 / _SECONDS_IN_A_DAY),
        _Clock(r"[DM]?TIME", "durations"),
        _Clock(r"WKDAY|MONTH", "labels"),
    ),
    "sas7bdat": (
        _Clock(r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|WEEKV|YEAR|YYQC)", "moments"),
        _Clock(r"(B|E|IS)8601(D[NTXZ]|LX)|NLDATM[A-Z]*|[A-Z]{3}DFDT|JDATETIM[A-Z]*", "moments"),
        _Clock(r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(B|E|IS)8601(T[MXZ]|LZ)|NLTIM(E|AP)|JTIME[A-Z]*", "durations"),
        _Clock(r"(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ|YYQR)[BCDNPSZ]?|(B|E|IS)8601DA", "days"),
        _Clock(r"DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|MONYY|YYMON|QTRR?|YEAR", "days"),
        _Clock(r"WEEKDAT[EX]|WEEKDAY|(YY)?WEEK[UVW]|WORDDAT[EX]|NLDATE[A-Z]*", "days"),
        _Clock(r"[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|J?NENGO[A-Z]*|MINGUO|HDATE|HEBDATE|JDATE[A-Z]*", "days"),
    ),
}


def dated(column: pa.Array, kind: str, display_format: str | None) -> pa.Array:
    """Return a column of numbers as dates or times, if that is how it is shown. A period becomes its first day."""
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        return column
    name = display_format or ""
    if kind != "dta":
        name = name.upper().rstrip("0123456789.")
    clock = next((clock for clock in _CLOCKS[kind] if re.fullmatch(clock.names, name)), None)
    if clock is None:
        return column
    counts = to_floats(column) * clock.step
    gaps = np.isnan(counts)
    counts[gaps] = 0
    is_too_far = np.abs(counts) > _LARGEST_COUNT
    counts[is_too_far] = 0
    if clock.counts == "labels" or (clock.counts == "durations" and is_too_far.any()):
        return as_text(column).dictionary_encode()
    if clock.counts == "durations":
        return pa.array([_duration(seconds) for seconds in counts.tolist()], pa.string(), mask=gaps).dictionary_encode()
    moments = _moments(counts, clock.counts, np.datetime64(_ORIGINS[kind]))
    years = moments.astype("datetime64[Y]")
    is_too_far |= (years < np.datetime64("0001")) | (years > np.datetime64("9999"))
    dates = pa.array(moments, mask=gaps | is_too_far)
    if not is_too_far.any():
        return dates
    # A number that names no date stays as it is stored, among the other dates as text.
    texts = zip(as_text(dates).to_pylist(), as_text(column).to_pylist())
    return pa.array([date or number for date, number in texts], pa.string()).dictionary_encode()


def _moments(counts: Array, unit: str, origin: np.datetime64) -> Array:
    if unit == "moments":
        return origin + np.round(counts * 1000).astype("timedelta64[ms]")
    # Rounding first keeps a whole day from falling just short of itself.
    whole = np.floor(np.round(counts, 6)).astype(np.int64)
    if unit == "months":
        return (origin.astype("datetime64[M]") + whole).astype("datetime64[D]")
    if unit == "weeks":
        years, weeks = np.divmod(whole, _WEEKS_IN_A_STATA_YEAR)
        return (origin.astype("datetime64[Y]") + years).astype("datetime64[D]") + 7 * weeks
    return origin + whole


def _duration(seconds: float) -> str:
    """Return hours, minutes and seconds. The hours may pass 24."""
    sign = "-" if seconds < 0 else ""
    minutes, rest = divmod(round(abs(seconds), 3), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{sign}{hours:02}:{minutes:02}:{rest:06.3f}".removesuffix(".000")


# PART: Tables that another library holds whole: pandas frames, and the files of statistics packages.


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


def open_statistics_file(kind: str, location: Location, options: Options) -> Source:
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
            variable_label=details.column_names_to_labels.get(name) or column.variable_label,
            value_labels=tuple(details.variable_value_labels.get(name, {}).items()),
        )
        for name, column in zip(frame.columns, source.metadata.columns)
    )
    return replace(source, metadata=replace(source.metadata, columns=labelled))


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
