"""How numbers and missing values are written."""

import numpy as np
import pandas as pd
import pytest
from readers.survey import CLEAN, EIGENVALUES, HEADER, LINES, TABLE, joined
from support import cli, close, close_in_ratio, noise, written

import dimred_cli as dimred


@pytest.mark.parametrize("form", ["{} kg", "R$ {}", "△{}"])
def test_numbers_with_something_attached_are_never_quietly_text(form):
    data = TABLE[:5].assign(weight=TABLE["weight"].map(form.format))
    cli("pca", written("a.csv", data)).warns("numbers-as-text", "'weight'")


def test_a_guessed_decimal_mark_is_not_trusted_beside_the_other():
    written("commas.tsv", "a\tb\n1,5\t2.100\n2,5\t1.900\n3,25\t2.600\n")
    cli("pca commas.tsv --k 1 --save m.json").ok()
    cli("apply m.json", written("new.tsv", "a\tb\n2\t1.300\n")).fails(1, "--decimal")
    cli("pca new.tsv commas.tsv").fails(1, "--decimal")
    close(cli("apply m.json new.tsv --decimal ,").table()["PC1"], [-900], 0.01)


def test_spellings_of_missing_values():
    spellings = ["", "NA", "n/a", "NaN", "NULL", "None", ".", "#N/A", " na ", "-99.0", "?"]
    extra = [f"9{at},170,{text},4000,north" for at, text in enumerate(spellings)]
    found = cli("pca --na -99 --na ? --json", written("a.csv", joined(HEADER, *LINES, *extra))).json()
    assert found["summary"]["n_dropped"] == len(spellings)
    close_in_ratio([row["eigenvalue"] for row in found["tables"]["variance"]], EIGENVALUES)


def test_only_an_unquoted_na_is_a_missing_label():
    text = CLEAN.replace("north", '"NA"').replace("south", "None").replace("côte", "NA")
    assert cli("lda --target region --table centroids", written("a.csv", text)).table(keep_default_na=False)[
        "class"
    ].tolist() == ["NA", "None"]


def test_a_large_code_removes_only_itself():
    data = pd.DataFrame({"pay": [99_999_999, 100_000_000, 100_000_000, 5e7, 7e7], "age": [30, 41, 52, 28, 35]})
    assert cli("pca --json --na 99999999", written("a.csv", data)).json()["summary"]["n"] == 4
    assert dimred.pca(data, na=99_999_999).summary["n"] == 4
    assert dimred.pca(data.astype("float32"), na=99_999_999).summary["n"] == 2


@pytest.mark.parametrize("line", [5, 401])
@pytest.mark.parametrize(
    ("delimiter", "decimal", "stray"),
    [("\t", ".", "5,125"), (";", ",", "3.552"), (",", ".", "-5,125"), ("|", ",", "7.250")],
)
@pytest.mark.parametrize("decimals", [0, 2])
def test_a_value_in_the_other_notation_is_refused(delimiter, decimal, stray, line, decimals):
    cells = (noise(420, 3) + 5).map(lambda value: f"{value:.2f}".replace(".", decimal))
    cells["x2"] = [f"{row % 7:.{decimals}f}".replace(".", decimal) for row in range(420)]
    cells.loc[line - 2, "x2"] = stray
    cli("pca", written("a.txt", cells.to_csv(index=False, sep=delimiter))).fails(1, f"line {line},", "'x2'", stray)


@pytest.mark.parametrize(
    "cells", [["950", "870", "1,200", "990"], ["0", "3", "1,200", "15,300"], ["950.5", "1,200", "1,310.25", "7"]]
)
def test_a_column_that_shows_grouping_keeps_it(cells):
    data = pd.DataFrame({"pay": cells, "other": [1.5, 2.5, 2.0, 7.25]})
    table = cli("pca --k all --table reconstruction", written("a.csv", data)).table()
    close(table["pay"], [float(cell.replace(",", "")) for cell in cells], 1e-6)


def test_percentages_are_never_mixed_with_plain_numbers():
    data = (noise(9, 3) * 9 + 50).round(1)
    written("plain.csv", data)
    written("signs.csv", data.assign(x1=data["x1"].map("{}%".format)))
    for files in ("plain.csv signs.csv", "signs.csv plain.csv"):
        cli(f"pca {files}").fails(1, "plain.csv, line 2", "'x1'", str(data["x1"][0]))
    for fitted, new in (("plain.csv", "signs.csv"), ("signs.csv", "plain.csv")):
        scores = cli(f"pca {fitted} --k 1 --save m.json --scores -").ok().out
        cli(f"apply m.json {new}").fails(1, f"{new}, line 2", "'x1'")
        assert cli(f"apply m.json {fitted}").ok().out == scores


def test_a_missing_code_matches_in_single_precision():
    data = noise(9, 2).astype("float32")
    data.iloc[3, 0] = np.float32(-99.9)
    assert dimred.pca(data, na="-99.9").summary["n"] == 8
