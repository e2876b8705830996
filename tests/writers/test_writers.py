import json
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from support import *

import dimred_cli as dimred

AWKWARD = ["007", "a,b", 'say "hi"', "two\nlines", "=1+1", "<r>x</r>", "한글 |", "http://a.b"]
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
        ("s.xlsx", lambda path: pd.read_excel(path, dtype={"note": str})),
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


def test_out_writes_a_workbook_of_plain_text_and_numbers():
    line = "pca --k 2 --quiet " + written("a.csv", noise(8, 8).set_axis(AWKWARD, axis=1).assign(note=AWKWARD))
    cli(f"{line} --out a.xlsx").ok()
    book = openpyxl.load_workbook("a.xlsx")
    assert book.sheetnames == ["summary", "variance", "loadings", "correlations", "communalities", "scores"]
    for sheet in ("loadings", "scores"):
        assert [[cell.data_type for cell in row] for row in book[sheet].iter_rows(min_row=2)] == [["s", "n", "n"]] * 8
    assert b"hyperlink" not in zipfile.ZipFile("a.xlsx").read("xl/worksheets/sheet6.xml")
    cli(f"{line} --out b.xlsx").ok()
    assert Path("a.xlsx").read_bytes() == Path("b.xlsx").read_bytes()


def test_more_rows_than_a_sheet_holds():
    noise(1 << 20, 1).to_parquet("a.parquet")
    cli("pca a.parquet --out a.xlsx").fails(1, "1,048,576", "folder")
    assert os.listdir() == ["a.parquet"]
