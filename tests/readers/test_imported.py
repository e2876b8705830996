"""Workbooks and the files of statistics packages."""

import numpy as np
import pandas as pd
import pyreadstat
from readers.iris import DATA, EIGENVALUES, eigenvalues
from support import *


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


def test_spss_scales_stay_numeric_and_declared_gaps_are_missing():
    items = read(BFI).loc[:, "A1":"A5"]
    labels = {name: {1: "never", 6: "always", 9: "no answer"} for name in items}
    pyreadstat.write_sav(
        items.fillna(9), "a.sav", variable_value_labels=labels, missing_ranges={name: [9] for name in items}
    )
    close(eigenvalues("a.sav"), np.linalg.eigvalsh(items.dropna().cov())[::-1])
