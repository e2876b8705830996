"""Tables in every format that holds one in a file."""

import gzip
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from support import IRIS, PENGUINS, WINE, cli, close, eigenvalues_of, noise, read, small_chunks, values, written

import dimred_cli as dimred
from dimred_cli.core.table import Table
from dimred_cli.readers import source as base
from dimred_cli.writers.tables import TEXT_FORMATS, encode_text

AWKWARD = ["007", "a,b", 'say "hi"', "two\nlines", "=1+1", "<r>x</r>", "한글 |", "http://a.b"]
MIXED = [2**53 + 1, 0.25, True, "a,b", None, float("nan"), np.float64(3), 10**20]
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1,A2)", " =1", '=HYPERLINK("x")', "-inf"]
HARMLESS = ["-3.5", "-1e-07", "+4", "a=b", "한글", "2024-01-31", "it's"]
MARK = "\ufeff"
PCA = f"pca {WINE} --standardize --k 2"


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("s.csv", lambda path: read(path, dtype={"note": str})),
        ("s.csv.gz", lambda path: read(path, dtype={"note": str})),
        ("s.TSV.zst", lambda path: read(pa.input_stream(path), sep="\t", dtype={"note": str})),
        ("s.jsonl", lambda path: pd.DataFrame(map(json.loads, Path(path).read_text("utf-8").splitlines()))),
        ("s.parquet", pd.read_parquet),
        ("s.feather", pd.read_feather),
        ("s.xlsx", lambda path: pd.read_excel(path, engine="openpyxl", dtype={"note": str})),
    ],
)
def test_text_and_numbers_come_back_from_every_format(name, reader):
    data = noise(8, 2).assign(note=AWKWARD)
    data.loc[2, "x1"] = None
    with small_chunks(90):
        cli(f"pca --k 2 --scores deep/er/{name}", written("a.csv", data)).ok()
    found = reader(f"deep/er/{name}")
    is_delimited = ".csv" in name or ".TSV" in name
    assert found["note"].tolist() == [f"'{text}" if is_delimited and text == "=1+1" else text for text in AWKWARD]
    close(found[["PC1", "PC2"]], values(dimred.pca(data, k=2), "scores"), 1e-14)


def test_tables_are_exact_unless_rounded():
    lines = cli(f"{PCA} --scores - --bare").ok().out.split()[1:]
    exact = values(dimred.pca(WINE, k=2, standardize=True), "scores")
    assert [[float(cell) for cell in line.split(",")] for line in lines] == exact.tolist()
    assert cli(f"{PCA} --variance - --digits 2").out.split()[1] == "PC1,4.71,0.36,0.36"
    assert "| PC1 | 4.7 | 0.4 | 0.4 |" in cli(f"{PCA} --variance - --digits 1 --format markdown").out
    assert "4.70585" in cli(f"{PCA} --digits 5").out


def test_a_lone_empty_score_still_takes_a_row():
    assert len(cli("pca --k 1 --bare --scores -", PENGUINS).table()) == 344


def text_of(table, name):
    encoded = encode_text(TEXT_FORMATS[name], table)
    return (encoded.header + bytes(encoded.lines)).decode()


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_a_number_has_one_spelling_whatever_holds_it(name):
    numbers = [1e-5, 1e-7, 2.0, 1e15, 1 / 3, float("inf")]
    texts = {text_of(Table.of(x=column), name) for column in (numbers, np.array(numbers), pa.array(numbers))}
    assert len(texts) == 1


def test_a_column_of_mixed_types_keeps_each():
    table = Table.of(value=MIXED)
    cells = ["9007199254740993", "0.25", "true", '"a,b"', '""', '""', "3", "1e+20"]
    assert text_of(table, "csv").splitlines() == ["value", *cells]
    found = [json.loads(line)["value"] for line in text_of(table, "jsonl").splitlines()]
    assert found == [2**53 + 1, 0.25, True, "a,b", None, None, 3, 10**20] and found[2] is True
    as_text = ["9007199254740993", "0.25", "true", "a,b", None, None, "3.0", str(10**20)]
    assert table.to_arrow()["value"].to_pylist() == as_text


def test_tables_without_rows_or_without_values():
    assert text_of(Table.of(a=[], b=np.empty(0)), "csv") == "a,b\n"
    assert text_of(Table.of(a=[None], b=[1]), "jsonl") == '{"a":null,"b":1}\n'


@pytest.fixture
def formulas(in_an_empty_folder):
    written("a.csv", noise(14, 3).rename(columns={"x1": "=x", "x2": "-20"}).assign(**{"@note": FORMULAS + HARMLESS}))


@pytest.mark.parametrize(("table_format", "separator"), [("csv", ","), ("tsv", "\t")])
def test_formulas_become_text_and_numbers_stay(formulas, table_format, separator):
    line = f"pca a.csv --k 2 --scores - --format {table_format}"
    with small_chunks(200):
        ordinary, safe = cli(line), cli(f"{line} --excel")
    assert safe.out.startswith(MARK) and safe.out.count(MARK) == 1 and MARK not in ordinary.out
    scores = safe.table(sep=separator)
    assert list(scores["'@note"]) == [f"'{text}" for text in FORMULAS] + HARMLESS
    assert scores[["PC1", "PC2"]].equals(ordinary.table(sep=separator)[["PC1", "PC2"]])


def test_every_delimited_file_is_marked_and_no_other(formulas):
    cli("pca a.csv --k 2 --out all --variance v.csv.gz --loadings l.jsonl --excel").ok()
    for file in [*Path("all").iterdir(), Path("l.jsonl")]:
        assert file.read_text("utf-8").startswith(MARK) == (file.suffix == ".csv"), file
    assert gzip.decompress(Path("v.csv.gz").read_bytes()).startswith(MARK.encode())
    assert list(read("all/loadings.csv")["variable"]) == ["'=x", "-20", "x3"]


def test_files_for_a_spreadsheet_are_read_back(formulas):
    cli("pca a.csv --k 2 --scores s.csv --excel").ok()
    close(eigenvalues_of("s.csv"), eigenvalues_of("a.csv")[:2])


def test_the_excel_flag_is_refused_where_it_would_do_nothing(formulas):
    cli("pca a.csv --scores s.parquet --excel").fails(2, "--excel shapes CSV and TSV")


@pytest.fixture
def scores(monkeypatch):
    monkeypatch.setattr(base, "CHUNK_CELLS", 40)
    data = noise(200, 4)
    data.iloc[3, 1] = np.nan
    data.assign(id=range(200)).to_parquet("a.parquet")
    return cli("pca a.parquet --k 2 --scores -").table(engine="pyarrow")


def test_a_vector_is_a_list_of_float32_and_null_for_a_row_without_scores(scores):
    cli("pca a.parquet --k 2 --vector v --scores s.parquet --scores s.feather --scores s.jsonl").ok()
    tables = [pq.read_table("s.parquet"), pyarrow.feather.read_table("s.feather")]
    # Arrow 25 and older cannot read a null list of fixed size from Parquet.
    assert [table["v"].type for table in tables] == [pa.list_(pa.float32()), pa.list_(pa.float32(), 2)]
    cli("pca a.parquet --k 2 --vector v --scores whole.parquet --missing mean").ok()
    assert pq.read_table("whole.parquet")["v"].type == pa.list_(pa.float32(), 2)
    lines = [json.loads(line) for line in Path("s.jsonl").read_text("utf-8").splitlines()]
    for rows in (lines, *(table.to_pylist() for table in tables)):
        assert rows.pop(3) == {"id": 3, "v": None}
        assert (np.float32([row["v"] for row in rows]) == np.float32(scores.dropna()[["PC1", "PC2"]])).all()


def test_a_passed_through_column_gives_way_to_the_vector(scores):
    cli("pca a.parquet --k 1 --vector id --scores s.parquet").ok()
    assert pq.read_schema("s.parquet").names == ["id_input", "id"]


@pytest.mark.parametrize("flags", ["--scores s.csv", "--scores s.npy", "--out book.xlsx", "--out folder", ""])
def test_a_vector_is_refused_before_reading_where_it_has_no_place(flags):
    cli(f"pca absent.csv --vector v {flags}").fails(2, "--vector", ".parquet")


def test_a_score_beyond_float32_is_refused():
    cli("pca --k 1 --vector v --scores s.parquet", written("a.csv", noise(20, 3) * 1e40)).fails(1, "float32")


def test_an_array_has_the_numbers_of_a_row_table(scores):
    cli("pca a.parquet --k 2 --bare --scores s.npy").ok()
    np.testing.assert_array_equal(np.load("s.npy"), scores[["PC1", "PC2"]])
    cli("pca a.parquet --k 2 --keep id --scores s.npy").ok()
    close(np.load("s.npy"), scores)


def test_an_array_is_refused_what_it_cannot_hold(scores):
    cli("pca a.parquet --k 2 --scores s.npy").fails(2, "'id'", "--bare")
    cli("pca --scores s.npy", IRIS).fails(2, "'species'", "--bare")
    cli("pca --loadings s.npy", IRIS).fails(2, "row tables")
    assert not os.path.exists("s.npy")
