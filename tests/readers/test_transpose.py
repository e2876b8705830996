"""--transpose, and the --labels that usually go with it."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from readers.iris import DATA, EIGENVALUES, eigenvalues
from support import IRIS, cli, close, sample, values, written

import dimred_cli as dimred
from dimred_cli.readers.transpose import CompressedRows, CompressedTable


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


@pytest.mark.parametrize("spellings", [["007", "1.50", "", None, " NA", "한글", "0.30000000000000004"], [""], [None]])
@pytest.mark.parametrize("samples", [range(100), range(37, 83), range(99, 100)])
def test_any_cell_comes_back_as_written_after_pickling(spellings, samples):
    table = np.random.default_rng(0).choice(np.array(spellings, dtype=object), (400, 100))
    blocks = [
        CompressedRows([pa.array(sample, pa.string()) for sample in part.T]) for part in np.split(table, [1, 300])
    ]
    cells = pickle.loads(pickle.dumps(CompressedTable(tuple(blocks), tuple(map(str, range(100))))))
    variables = [399, 0, 299, 300, 1]
    texts = cells.to_table([variable + 1 for variable in variables], samples).columns
    assert [text.to_pylist() for text in texts] == table[variables, samples.start : samples.stop].tolist()
