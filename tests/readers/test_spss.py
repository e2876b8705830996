"""SPSS, Stata and SAS files. A date is never a variable, whatever its display format."""

import numpy as np
import pyarrow as pa
import pyreadstat
import pytest
from readers.answers import count
from readers.iris import DATA, EIGENVALUES, eigenvalues
from support import BFI, cli, close, noise, read

from dimred_cli.core.arrow import as_text
from dimred_cli.readers.spss import convert_dates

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
        assert as_text(convert_dates(pa.array([float(value), None]), "sas7bdat", shown)).to_pylist() == [text, None]


@pytest.mark.parametrize(
    ("kind", "formats"),
    [("dta", "%9.0g %10.2fc %-8.0g"), ("sav", "F8.2 DOT8 DOLLAR8 PCT5"), ("sas7bdat", "BEST12 D8. YEARFMT DAYS")],
)
def test_other_formats_stay_numbers(kind, formats):
    for shown in [*formats.split(), None]:
        assert convert_dates(pa.array([1.5]), kind, shown).to_pylist() == [1.5]


def test_spss_scales_stay_numeric_and_declared_missing_values_are_missing():
    items = read(BFI).loc[:, "A1":"A5"]
    labels = {name: {1: "never", 6: "always", 9: "no answer"} for name in items}
    pyreadstat.write_sav(
        items.fillna(9), "a.sav", variable_value_labels=labels, missing_ranges={name: [9] for name in items}
    )
    close(eigenvalues("a.sav"), np.linalg.eigvalsh(items.dropna().cov())[::-1])


def test_compressed_spss():
    pyreadstat.write_sav(DATA, "a.zsav", compress=True)
    close(eigenvalues("a.zsav"), EIGENVALUES)


def test_a_long_time_and_an_impossible_date_in_spss_and_stata():
    data = noise(3, 2).assign(taken=[90_000.0, 60, 0], born=[1e15, 0, 86_400])
    pyreadstat.write_sav(data, "a.sav", variable_format={"taken": "TIME8", "born": "DATE11"})
    scores = cli("pca a.sav --k 1 --scores -").table()
    assert list(scores["taken"]) == ["25:00:00", "00:01:00", "00:00:00"] and scores["born"][2] == "1582-10-15"

    pyreadstat.write_dta(noise(3, 2).assign(born=[9e8, 0, 1]), "a.dta", variable_format={"born": "%td"})
    assert cli("pca a.dta --k 1 --scores -").table()["born"][1] == "1960-01-01"
    for name, encoding in [("a.sav", "latin-1"), ("a.dta", "euc_kr")]:
        assert count(f"{name} --encoding {encoding}") == 3
