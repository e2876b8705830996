import gzip

import pytest
from support import *

MARK = "\ufeff"
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1,A2)", " =1", '=HYPERLINK("x")', "-inf"]
HARMLESS = ["-3.5", "-1e-07", "+4", "a=b", "한글", "2024-01-31", "it's"]


@pytest.fixture(autouse=True)
def data(in_an_empty_folder):
    written("a.csv", noise(14, 3).rename(columns={"x1": "=x", "x2": "-20"}).assign(**{"@note": FORMULAS + HARMLESS}))


@pytest.mark.parametrize(("table_format", "separator"), [("csv", ","), ("tsv", "\t")])
def test_formulas_become_text_and_numbers_stay(table_format, separator):
    line = f"pca a.csv --k 2 --scores - --format {table_format}"
    with small_chunks(200):
        ordinary, safe = cli(line), cli(f"{line} --excel")
    assert safe.out.startswith(MARK) and safe.out.count(MARK) == 1 and MARK not in ordinary.out
    scores = safe.table(sep=separator)
    assert list(scores["'@note"]) == [f"'{text}" for text in FORMULAS] + HARMLESS
    assert scores[["PC1", "PC2"]].equals(ordinary.table(sep=separator)[["PC1", "PC2"]])


def test_every_delimited_file_is_marked_and_no_other():
    cli("pca a.csv --k 2 --out all --variance v.csv.gz --loadings l.jsonl --excel").ok()
    for file in [*Path("all").iterdir(), Path("l.jsonl")]:
        assert file.read_text("utf-8").startswith(MARK) == (file.suffix == ".csv"), file
    assert gzip.decompress(Path("v.csv.gz").read_bytes()).startswith(MARK.encode())
    assert list(read("all/loadings.csv")["variable"]) == ["'=x", "-20", "x3"]


def test_the_files_are_read_back():
    cli("pca a.csv --k 2 --scores s.csv --excel").ok()
    close(eigenvalues_of("s.csv"), eigenvalues_of("a.csv")[:2])


def test_it_is_refused_where_it_would_do_nothing():
    cli("pca a.csv --scores s.parquet --excel").fails(2, "--excel shapes CSV and TSV")
