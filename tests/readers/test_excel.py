"""Workbooks: sheets, titles, error values and hidden sheets."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from readers.iris import DATA, EIGENVALUES, eigenvalues
from support import cli, close, noise

import dimred_cli as dimred

NOISE = noise(30, 3)
ERRORS = ["#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"]


def xlsx(error):
    NOISE.to_excel("a.xlsx", index=False)
    book = openpyxl.load_workbook("a.xlsx")
    book.active["B4"] = error
    book.active["B4"].data_type = "e"
    book.save("a.xlsx")
    return "a.xlsx"


def ods(error):
    """The cell is as LibreOffice writes it."""
    marked = NOISE.astype(object)
    marked.iloc[2, 1] = "here"
    marked.to_excel("b.ods", index=False)
    cell = (
        '<table:table-cell xmlns:calcext="urn:calcext" table:formula="of:=1/0" office:value-type="string" '
        f'office:string-value="" calcext:value-type="error"><text:p>{error}'
    )
    with zipfile.ZipFile("b.ods") as source, zipfile.ZipFile("a.ods", "w") as target:
        for name in source.namelist():
            before, found, after = source.read(name).partition(b"<text:p>here")
            if found:
                before = before[: before.rindex(b"<table:table-cell")] + cell.encode()
            target.writestr(name, before + after)
    return "a.ods"


def xls(error):
    import xlwt

    book = xlwt.Workbook()
    sheet = book.add_sheet("data", cell_overwrite_ok=True)
    for row, cells in enumerate([NOISE.columns, *NOISE.to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column + 1, cell)
    sheet.row(3).set_cell_error(2, {"#N/A": 42, "#VALUE!": 15}.get(error, error))
    book.save("a.xls")
    return "a.xls"


@pytest.mark.parametrize(
    ("write", "error"), [(xlsx, "#SPILL!"), (ods, "Err:502"), *((w, e) for w in (xlsx, ods, xls) for e in ERRORS)]
)
def test_an_error_value_is_refused_as_in_text(write, error):
    name = write(error)
    cli("pca --missing mean", name).fails(1, "row 4", "'x2'", f"--na '{error}'")
    found = cli(f"pca --na '{error}' --variance -", name).table()
    close(found["eigenvalue"], np.linalg.eigvalsh(NOISE.drop(2).cov())[::-1])


@pytest.mark.parametrize("write", [xlsx, ods, xls])
def test_not_available_is_missing_as_in_text(write):
    assert cli("pca --json", write("#N/A")).json()["summary"]["n"] == 29


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_the_first_visible_sheet_is_read(state):
    with pd.ExcelWriter("a.xlsx", engine="openpyxl") as book:
        noise(12, 3).to_excel(book, sheet_name="lookup", index=False)
        NOISE.to_excel(book, sheet_name="data", index=False)
        book.sheets["lookup"].sheet_state = state
    assert cli("pca a.xlsx --json").json()["summary"]["n"] == 30
    assert cli("pca a.xlsx --json --sheet 1").json()["summary"]["n"] == 12


def test_a_workbook_with_sheets_a_title_and_totals():
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"Read me": []}).to_excel(book, sheet_name="notes", index=False)
        pd.DataFrame({"Irises": []}).to_excel(book, sheet_name="자료", index=False)
        pd.concat([DATA, DATA.iloc[:, :4].sum().to_frame().T]).to_excel(
            book, sheet_name="자료", index=False, startrow=2, startcol=1
        )
    cli("pca a.xlsx --sheet 자료").fails(1, "row 154", "--skip-footer 1")
    close(eigenvalues("a.xlsx --sheet 2 --skip-footer 1"), EIGENVALUES)
    cli("pca a.xlsx --sheet other").fails(2, "'notes'", "'자료'")


def test_a_carriage_return_in_a_cell_does_not_split_its_row():
    book = openpyxl.Workbook()
    for row in [["note", "a", "b"], ["x_x000D_y", 1, 2], ["z", 3, 1], ["w", 4, 7]]:
        book.active.append(row)
    book.save("a.xlsx")
    assert list(dimred.pca("a.xlsx", k=1).tables["scores"]["note"]) == ["x\ry", "z", "w"]
