"""The workbook of --out."""

import os
import zipfile
from pathlib import Path

import openpyxl
import pytest
from support import HOLZINGER, cli, noise, written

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


@pytest.mark.parametrize(
    ("rotation", "absent"), [("oblimin", set()), ("varimax", {"structure"}), ("none", {"structure", "unrotated"})]
)
def test_a_workbook_opens_on_the_finding_and_has_no_empty_or_repeated_sheet(rotation, absent):
    line = f"fa {HOLZINGER} --columns sentence:capitals --k 2 --rotation {rotation}"
    found = cli(f"{line} --title '=1+1 <b>' --out a.xlsx --json").json()
    book = openpyxl.load_workbook("a.xlsx")
    assert book.active.title == "summary" and [cell.value for cell in book.active[1]] == ["statistic", "value"]
    box = zipfile.ZipFile("a.xlsx").read("xl/drawings/drawing1.xml").decode()
    assert "<a:t>=1+1 &lt;b&gt;</a:t>" in box and "reduce to 2 factors" in box
    assert set(found["tables"]) - set(book.sheetnames) == absent
    assert "frequencies" not in book.sheetnames and all(sheet.max_row > 1 for sheet in book)
    cell = book["loadings"]["B2"]
    assert cell.number_format == "0.000" and cell.value == pytest.approx(found["tables"]["loadings"][0]["F1"], 1e-14)
    cli(f"{line} --table structure=s.xlsx --table frequencies=f.xlsx").ok()
    assert [openpyxl.load_workbook(name).sheetnames for name in ("s.xlsx", "f.xlsx")] == [
        ["structure"],
        ["frequencies"],
    ]


def test_small_numbers_are_not_shown_as_zero():
    cli("pca --k 2 --out a.xlsx", written("a.csv", noise(20, 3) / 1e3)).ok()
    assert [cell.number_format for cell in openpyxl.load_workbook("a.xlsx")["variance"][2][1:3]] == [
        "0.00E+00",
        "0.000",
    ]


def test_more_rows_than_a_sheet_holds():
    noise(1 << 20, 1).to_parquet("a.parquet")
    cli("pca a.parquet --out a.xlsx").fails(1, "1,048,576", "folder")
    assert os.listdir() == ["a.parquet"]
