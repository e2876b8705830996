"""--transpose, and the --labels that usually go with it."""

import pandas as pd
import pytest
from readers.iris import DATA, EIGENVALUES, eigenvalues
from support import *

import dimred_cli as dimred


@pytest.fixture
def expression():
    samples = sample("iris").set_index(pd.Index([f"s{row}" for row in range(150)], name="sample"))
    samples.T.rename_axis("gene").to_csv("genes.tsv", sep="\t")
    return DATA[["species"]].set_index(samples.index)[::-1].reset_index()


def test_a_transposed_table_with_labels(expression):
    found = cli("lda genes.tsv --transpose --target species --scores - --labels", written("y.csv", expression)).table()
    close(found[["LD1", "LD2"]], values(dimred.lda(IRIS, target="species"), "scores"))
    assert found.iloc[0, :2].tolist() == ["s0", "setosa"]


def test_transposed_files_bring_samples_and_not_annotations():
    genes = sample("iris").T.add_prefix("s").assign(Length=9_000, entrez_id=7_157, symbol="x", depth=500)
    genes.iloc[:, 70:].to_csv("b.csv")
    genes.iloc[::-1, :70].to_csv("a.csv")
    close(eigenvalues("a.csv b.csv --transpose --exclude depth"), EIGENVALUES)
    result = dimred.pca(sample("iris").to_numpy().T, transpose=True)
    close(result.tables["variance"]["eigenvalue"], EIGENVALUES)


def test_unmatched_and_duplicate_identifiers_are_named(expression):
    line = "lda genes.tsv --transpose --target species --labels"
    cli(line, written("y.csv", expression.replace("s7", "S 7"))).warns("unmatched-labels", "'s7'", "'S 7'")
    cli(line, written("y.csv", expression.replace("s7", "s8"))).fails(1, "'s8'", "more than once")
