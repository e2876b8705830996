import numpy as np
import pytest
from support import *

import dimred_cli as dimred


def test_a_matrix_as_a_paper_prints_it():
    text = "Variable,1,2,3\nAnxiety,—\nMood,.45**,—\nSleep,-.20*,.10,—\n"
    table = cli("pca --matrix --n 99 --k 1 --strict --table covariance", written("r.csv", text)).table()
    close(table[["Anxiety", "Mood", "Sleep"]], [[1, 0.45, -0.2], [0.45, 1, 0.1], [-0.2, 0.1, 1]])


@pytest.mark.parametrize("named_rows", [False, True])
@pytest.mark.parametrize("shape", ["full", "lower", "ragged"])
def test_a_published_matrix_gives_the_fit_of_its_rows(shape, named_rows):
    matrix = sample("holzinger").corr()
    text = (matrix if shape == "full" else matrix.where(np.tri(9, dtype=bool))).to_csv(index=named_rows)
    text = "\n".join(line.rstrip(",") for line in text.splitlines()) if shape == "ragged" else text
    found = cli("fa --matrix --n 301 --k 3 --json", written("r.csv", text)).json()
    close(found["summary"]["chi2"], R["factanal"]["holzinger"]["chi2"], 1e-5)
    assert [row["variable"] for row in found["tables"]["loadings"]] == list(matrix)


def test_a_covariance_matrix_keeps_its_units():
    result = dimred.pca(sample("iris").cov(), matrix=True, n=150, k=2)
    close(result.tables["variance"]["eigenvalue"], R["prcomp"]["iris"]["covariance"]["eigenvalues"])


def test_faulty_matrices():
    cli("pca --matrix --n 50", written("r.csv", "a,b\n1,.5\n.4,1\n")).fails(1, "'b'", "'a'", "not symmetric")
    cli("pca --matrix --n 50", written("r.csv", "a,b\n1,1.5\n1.5,1\n")).fails(1, "'b'", "1.5", "impossible")
    path = written("r.csv", "a,b,c\n1,.9,.9\n.9,1,-.9\n.9,-.9,1\n")
    table = cli("pca --matrix --n 50 --variance -", path).warns("not-positive-definite").table()
    assert (table["eigenvalue"] > 0).all() and table["eigenvalue"].sum() == pytest.approx(3)
    cli("fa --matrix --n 50 --k 1", path).warns("not-positive-definite")
    cli("pca", path).warns("looks-like-matrix", "--matrix")
    assert "scores: --matrix gives no rows" in cli("pca --matrix --n 50 --out o", path).ok().out
