"""--where keeps the rows that pass, in every format."""

import numpy as np
import pandas as pd
import pytest
from readers.answers import CODES, count, saved
from support import IRIS, cli, close, eigenvalues_of, expected_eigenvalues, noise, small_chunks, written

import dimred_cli as dimred

ROWS = 60
DATA = noise(ROWS, 3).assign(
    age=np.resize([9, 10, 35, np.nan, 100], ROWS),
    city=np.resize(["Seoul, KR", "부산", "Lyon", None], ROWS),
    day=pd.date_range("2024-02-20 10:00", periods=ROWS),
    share=np.resize(np.float32([0.1, 0.2, 0.3]), ROWS),
    done=np.resize([True, False], ROWS),
)
TESTS = {
    "age>=10": DATA["age"] >= 10,
    "age<35": DATA["age"] < 35,
    "age=10.0,1e2": DATA["age"].isin([10, 100]),
    "age!=10": DATA["age"] != 10,
    "city=부산,Lyon": DATA["city"].isin(["부산", "Lyon"]),
    "CITY = Seoul, KR": DATA["city"] == "Seoul, KR",
    "city!=Lyon": DATA["city"] != "Lyon",
    "day<=2024-03": DATA["day"] < "2024-04-01",
    "day>2024-03-01": DATA["day"] >= "2024-03-02",
    "share<=0.2": DATA["share"] < 0.25,
    "done=True": DATA["done"],
    "x1>0": DATA["x1"] > 0,
}


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
@pytest.mark.parametrize("test", TESTS)
def test_other_rows_are_as_if_not_in_the_file(test, name):
    rounded = DATA.assign(share=DATA["share"].astype(float).round(1))
    writers = {"a.csv": DATA.to_csv, "a.parquet": DATA.to_parquet, "a.xlsx": rounded.to_excel}
    writers[name](name, index=False)
    kept = DATA.loc[TESTS[test], "x1":"x3"]
    with small_chunks(600):
        line = f"{name} --columns x1:x3 --where '{test}'"
        close(eigenvalues_of(line), expected_eigenvalues(kept))
        assert len(cli(f"pca {line} --scores -").table()) == len(kept)
        assert f"left out {ROWS - len(kept)} rows" in " ".join(cli(f"pca {line}").out.split())


def test_all_tests_must_pass_and_row_tables_keep_their_index():
    data = DATA.set_index(DATA.index * 7)
    result = dimred.pca(data, columns="x1:x3", k=1, where=["age>9", "city!=Lyon"])
    assert result.tables["scores"].index.equals(data.index[(data["age"] > 9) & (data["city"] != "Lyon")])


def test_dropped_rows_are_not_checked_and_kept_ones_keep_their_lines():
    data = noise(ROWS, 3).astype(object).assign(wave=np.resize([1, 1, 2], ROWS))
    data.loc[data["wave"] == 1, "x2"] = [f"absent {row}" for row in range(40)]
    written("a.csv", data)
    close(eigenvalues_of("a.csv --where wave=2 --strict"), expected_eigenvalues(noise(ROWS, 3)[2::3]))
    data.loc[50, "x1"] = "oops"
    cli("pca --where wave=2", written("a.csv", data)).fails(1, "line 52", "oops")


def test_apply_filters_only_when_asked():
    cli("pca --columns x1:x3 --k 1 --where age=9 --save m.json", written("a.csv", DATA)).ok()
    assert len(cli("apply m.json a.csv").table()) == ROWS
    assert len(cli("apply m.json a.csv --where age=9").table()) == 12


def test_samples_are_tested_by_their_labels():
    samples = noise(12, 4).rename("s{}".format)
    samples.T.to_csv("genes.csv")
    written("y.csv", pd.DataFrame({"sample": samples.index, "batch": np.resize(["a", "b"], 12)}))
    close(eigenvalues_of("genes.csv --transpose --labels y.csv --where batch=b"), expected_eigenvalues(samples[1::2]))


@pytest.mark.parametrize(
    ("test", "code", "words"),
    [
        ("age", 2, "COLUMN=a,b"),
        ("agee=3", 2, "'age'"),
        ("city<Lyon", 2, "a number"),
        ("age=__import__('os')", 1, "No row"),
        ("city>2024-01", 1, "line 2"),
        ("city>3", 1, "is not a number"),
    ],
)
def test_faulty_tests(test, code, words):
    cli("pca", written("a.csv", DATA), "--where", test).fails(code, words)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
@pytest.mark.parametrize("test", ["flag!=TRUE", "flag=false", "flag=1", "day=2024-03-01", "'day<=2024-03-01 00:00'"])
def test_where_finds_booleans_and_days_in_every_format(name, test):
    days = pd.to_datetime(["2024-03-01 00:00", "2024-03-02 09:30"] * 30)
    data = saved(name, CODES.assign(flag=[True, False] * 30, day=days))
    assert count(f"{data} --where {test} --strict") == 30


def test_a_listed_value_that_matches_no_row_gives_a_warning():
    cli("pca --where species!=Setosa --save m.json", IRIS).warns("unmatched-value", "'Setosa' in 'species'")
    cli("apply m.json --where species=setosa,virginca", IRIS).warns("unmatched-value", "'virginca'")
    with small_chunks(500):
        cli("pca --where species=setosa,virginica --where sepal_width=3 --strict --k 1", IRIS).ok()
