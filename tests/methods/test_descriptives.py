"""The `descriptives` and `frequencies` tables, which every command offers."""

import json

import pandas as pd
import pytest
from support import BFI, IRIS, ROOT, WINE, cli, close, read, sample, small_chunks

import dimred_cli as dimred

PSYCH = json.loads((ROOT / "tests/reference/questionnaires.json").read_text("utf-8"))
FIT_BFI = "fa --columns A1:O5 --k 5 --missing drop"


def test_descriptives_are_those_of_psych_and_come_with_out():
    cli(f"{FIT_BFI} --out all", BFI).ok()
    described = read("all/descriptives.csv")
    close(described.drop(columns=["variable", "missing"]), PSYCH["descriptives"])
    assert (described["n"] + described["missing"] == 2_800).all()
    counts = read("all/frequencies.csv").query("variable == 'A1'")
    assert dict(zip(counts["value"], counts["count"])) == read(BFI)["A1"].value_counts().to_dict()


@pytest.mark.parametrize("line", ["pca", "select-k", "lda --target species", "apply m.json"])
def test_every_command_describes_its_variables(line):
    cli("pca --save m.json", IRIS).ok()
    with small_chunks(500):
        described = cli(f"{line} --table descriptives", IRIS).table()
    data = sample("iris")
    close(described[["sd", "skewness", "kurtosis"]], pd.concat([data.std(), data.skew(), data.kurt()], axis=1))


def test_python_describes_the_variables_when_asked():
    data = read(WINE).assign(copies=lambda data: data.index % 3)
    described = dimred.pca(data, weights="copies").tables["descriptives"]
    close(described["kurtosis"], sample("wine").loc[data.index.repeat(data["copies"])].kurt())
    assert dimred.pca(data).tables["frequencies"]["variable"].unique().tolist() == ["copies"]
