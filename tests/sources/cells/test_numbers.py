"""How numbers and missing values are written."""

import numpy as np
import pytest
from sources.survey import CLEAN, EIGENVALUES, HEADER, LINES, TABLE, joined
from support import *

import dimred_cli as dimred


@pytest.mark.parametrize("form", ["{} kg", "R$ {}", "△{}"])
def test_numbers_with_something_attached_are_never_quietly_text(form):
    data = TABLE[:5].assign(weight=TABLE["weight"].map(form.format))
    cli("pca", written("a.csv", data)).warns("numbers-as-text", "'weight'")


def test_a_presumed_decimal_mark_is_not_trusted_beside_the_other():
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


def test_a_missing_code_matches_in_single_precision():
    data = noise(9, 2).astype("float32")
    data.iloc[3, 0] = np.float32(-99.9)
    assert dimred.pca(data, na="-99.9").summary["n"] == 8
