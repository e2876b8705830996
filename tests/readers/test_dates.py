"""A date is never a variable, whatever its format."""

import pyreadstat
import pytest
from support import *

from dimred_cli.core.arrow import as_text
from dimred_cli.readers.spss import dated

# 15 January 2020, in days from the origin of Stata and SAS, and in seconds from that of SPSS.
DAY = (np.datetime64("2020-01-15") - np.datetime64("1960-01-01")).astype(int)
SECOND = (np.datetime64("2020-01-15", "s") - np.datetime64("1582-10-14", "s")).astype(int)


@pytest.mark.parametrize(
    ("kind", "shown", "value", "text"),
    [
        ("dta", "%tm", 720, "2020-01-01"),
        ("dta", "%-tmCCYY!mNN", -1, "1959-12-01"),
        ("dta", "%tq", 241, "2020-04-01"),
        ("dta", "%th", 121, "2020-07-01"),
        ("dta", "%tw", 60 * 52 + 2, "2020-01-15"),
        ("dta", "%ty", 2020, "2020"),
        ("dta", "%tbtrading", 7, "7"),
        ("dta", "%tdDD/NN/CCYY", DAY, "2020-01-15"),
        ("dta", "%dM_d,_CY", DAY, "2020-01-15"),
        ("dta", "%tcCCYY-NN-DD_HH:MM", DAY * 86_400_000 + 60_000, "2020-01-15 00:01:00.000"),
        ("dta", "%tm", 9e15, "9e+15"),
        ("sav", "MOYR8", SECOND, "2020-01-15"),
        ("sav", "QYR8", SECOND, "2020-01-15"),
        ("sav", "WKYR10", SECOND, "2020-01-15"),
        ("sav", "MTIME8", 90.5, "00:01:30.500"),
        ("sav", "WKDAY9", 3, "3"),
        ("sav", "MONTH9", 11, "11"),
    ],
)
def test_stata_and_spss(kind, shown, value, text):
    data = noise(20, 3).assign(d=[float(value), np.nan, *[float(value + 1)] * 18])
    getattr(pyreadstat, f"write_{kind}")(data, f"a.{kind}", variable_format={"d": shown})
    summary = cli(f"pca a.{kind} --k 1 --scores s.csv --json").json()["summary"]
    assert (summary["n"], summary["p"]) == (20, 3)
    assert read("s.csv", dtype=str, na_filter=False)["d"][:2].tolist() == [text, ""]


@pytest.mark.parametrize(
    ("formats", "value", "text"),
    [
        ("MONYY7. YYQ6 YEAR4 YYMMN6 E8601DA10 WORDDATE JULIAN NLDATE20 EURDFDD8 WEEKU", DAY, "2020-01-15"),
        ("DTDATE9 E8601DZ25. NLDATM30 DATETIME22.3", DAY * 86_400 + 1, "2020-01-15 00:00:01.000"),
        ("HOUR5.2 MMSS E8601TZ", 90_000, "25:00:00"),
    ],
)
def test_sas(formats, value, text):
    for shown in formats.split():
        assert as_text(dated(pa.array([float(value), None]), "sas7bdat", shown)).to_pylist() == [text, None]


@pytest.mark.parametrize(
    ("kind", "formats"),
    [("dta", "%9.0g %10.2fc %-8.0g"), ("sav", "F8.2 DOT8 DOLLAR8 PCT5"), ("sas7bdat", "BEST12 D8. YEARFMT DAYS")],
)
def test_other_formats_stay_numbers(kind, formats):
    for shown in [*formats.split(), None]:
        assert dated(pa.array([1.5]), kind, shown).to_pylist() == [1.5]
