"""The workbook of --out."""

import os
import zipfile
from pathlib import Path

import openpyxl
from support import cli, noise, written

AWKWARD = ["007", "a,b", 'say "hi"', "two\nlines", "=1+1", "<r>x</r>", "한글 |", "http://a.b"]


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
