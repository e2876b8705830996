"""NumPy arrays in .npy files."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from readers.direct import through_pipe
from support import cli, close, eigenvalues_of, expected_eigenvalues, noise, written

from dimred_cli.readers import source as base

VALUES = np.abs(noise(700, 4).to_numpy() * 20).round()


@pytest.fixture
def many_chunks(monkeypatch):
    monkeypatch.setattr(base, "CHUNK_CELLS", 40)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<f4", ">f4", "f2", "g", "i1", ">i4", "u8"])
def test_every_type_and_order_gives_the_same_rows(many_chunks, dtype, order):
    np.save("a.npy", np.array(VALUES, dtype, order=order))
    table = cli("pca a.npy --k 2 --keep-all --scores -").table()
    close(table[["V1", "V2", "V3", "V4"]], VALUES)
    close(table[["PC1", "PC2"]].var(), np.linalg.eigvalsh(np.cov(VALUES.T))[:1:-1])


@pytest.mark.parametrize("order", "CF")
def test_options_treat_it_as_they_treat_text(many_chunks, order):
    values = VALUES.copy()
    values[5, 2] = np.nan
    np.save("a.npy", np.array(values, order=order))
    np.savetxt("a.csv", values, delimiter=",", header="V1,V2,V3,V4", comments="")
    line = "pca --k 2 --columns V4,V1,V3 --keep V2 --where 'V2>9' --skip-footer 7 --skip-after-header 2 --scores -"
    close(cli(line, "a.npy").table(), cli(line, "a.csv").table())


def test_a_code_is_found_in_single_precision():
    data = noise(30, 3).astype("float32")
    values = data.to_numpy(copy=True)
    values[0, 0] = 99999999
    np.save("a.npy", values)
    close(eigenvalues_of("a.npy --na 99999999"), expected_eigenvalues(data[1:].astype(float)))


class Trap:
    def __reduce__(self):
        return os.mkdir, ("loaded",)


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.array([[Trap()]]), "pickled"),
        (np.zeros(5), "(5,)"),
        (np.zeros((2, 3, 4)), "(2, 3, 4)"),
        (np.zeros((3, 2), complex), "not real"),
        (np.array([["a"]]), "not real"),
        (np.zeros(3, [("a", "f8")]), "named fields"),
        (np.zeros((3, 0)), "no columns"),
        (np.zeros((0, 3)), "no rows"),
        (np.array([[1, 2], [3, np.inf], [0, 1]]), "row 2"),
    ],
)
def test_other_arrays_are_refused(array, words):
    np.save("a.npy", array)
    cli("pca a.npy").fails(1, words)
    assert not os.path.exists("loaded")


def test_damaged_files_are_refused():
    np.save("a.npy", VALUES)
    whole = Path("a.npy").read_bytes()
    cli("pca", written("b.npy", whole[:-1])).fails(1, "cut short")
    cli("pca", written("b.npy", whole * 2)).fails(1, "goes on")
    for content in (b"", whole[:7], whole[:40], whole.replace(b"}", b"("), pickle.dumps(Trap())):
        cli("pca", written("b.npy", content)).fails(1, "as a NumPy array")
    np.savez("a.npz", VALUES)
    cli("pca a.npz").fails(1, "unzip", ".npy")
    through_pipe("pca", whole).fails(2, "plain file")


def test_a_model_refuses_a_wider_array():
    np.save("a.npy", VALUES)
    np.save("wider.npy", np.hstack([VALUES, VALUES]))
    fitted = cli("pca a.npy --columns V1:V3 --k 2 --save m.json --scores -").table()
    close(cli("apply m.json a.npy").table(), fitted)
    cli("apply m.json wider.npy").fails(1, "8 values", "had 4")


def test_its_first_column_is_never_taken_for_names():
    np.save("a.npy", np.corrcoef(VALUES.T))
    cli("pca a.npy --transpose").fails(2, "array.T")
    close(eigenvalues_of("a.npy --matrix --n 700"), np.linalg.eigvalsh(np.corrcoef(VALUES.T))[::-1])
