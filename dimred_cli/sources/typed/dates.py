"""Dates and times in Stata, SPSS and SAS files, which are numbers that only a display format marks."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, to_floats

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
