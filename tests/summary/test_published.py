import numpy as np
import pandas as pd
import pytest
from support import R, cli, close, sample, written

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


CORRELATIONS = [[1, 0.4, -0.38], [0.4, 1, 0.47], [-0.38, 0.47, 1]]


def covariances_of(text, flags="--strict"):
    return cli(f"pca --matrix --n 99 --k 1 --table covariance {flags}", written("r.csv", text)).table().iloc[:, 1:]


@pytest.mark.parametrize(
    "diagonal", [(".76", ".89", ".81"), ("(.76)", "(.89)", "(.81)"), ("[0.761]", "[0.892]", "—"), ("0.76", "—", "0.81")]
)
def test_reliabilities_on_the_diagonal(diagonal):
    close(covariances_of("Scale,a,b,c\na,{}\nb,.40**,{}\nc,-.38,.47,{}\n".format(*diagonal)), CORRELATIONS)
    assert "reliabilities" in cli("pca --matrix --n 99 r.csv").out


def test_variances_below_one_stay_variances():
    matrix = np.abs(CORRELATIONS) - np.diag([0.24, 0.11, 0.19])
    for given in (matrix + 1e-5, matrix / 10, matrix * 2):
        close(covariances_of(pd.DataFrame(given, columns=list("abc")).to_csv(index=False)), given)
    text = pd.DataFrame(matrix, columns=list("abc")).round(2).to_csv(index=False)
    cli("pca --matrix --n 99", written("r.csv", text)).warns("doubtful-diagonal", "0.76", "brackets")
    close(covariances_of(text, "--strict --allow doubtful-diagonal"), matrix)


@pytest.mark.parametrize(
    ("text", "extra"),
    [
        ("Variable,M,SD,1,2,3\n1. A,3.7,1.04,—\n2. B,2.2,0.83,.40**,—\n3. C,3.4,0.9,-.38,.47,—\n", "M,SD"),
        (",a,b,c,Mean (SD)\na,1,,,3 (1)\nb,.4,1,,2 (2)\nc,-.38,.47,1,4 (1)\n", "'Mean (SD)'"),
        (",1,2,3\nA,1,,\nB,.4,1,\nC,-.38,.47,1\nMean,3,2,4\nSD,1.1,1.2,0.9\n", "Mean,SD"),
    ],
)
def test_means_and_deviations_beside_a_matrix(text, extra):
    cli("pca --matrix --n 99", written("r.csv", text)).fails(1, f"--exclude {extra}.")
    close(covariances_of(text, f"--strict --exclude {extra}"), CORRELATIONS)


def test_a_triangle_taken_for_rows_names_the_flag():
    rows = ["scale,M,SD,a,b,c,d", "a,3.1,1.2,1,,,", "b,2.4,0.9,.4,1,,", "c,3.3,1.1,.3,.5,1,", "d,2.9,0.7,.2,.4,.3,1"]
    path = written("r.csv", "\n".join(rows))
    cli("pca --columns M,SD --standardize", path).warns("looks-like-matrix", "--matrix")
    cli("pca --matrix --n 99 --exclude M,SD --strict", path).ok()


def test_faulty_matrices():
    cli("pca --matrix --n 50", written("r.csv", "a,b\n1,.5\n.4,1\n")).fails(1, "'b'", "'a'", "not symmetric")
    cli("pca --matrix --n 50", written("r.csv", "a,b\n1,1.5\n1.5,1\n")).fails(1, "'b'", "1.5", "impossible")
    path = written("r.csv", "a,b,c\n1,.9,.9\n.9,1,-.9\n.9,-.9,1\n")
    table = cli("pca --matrix --n 50 --variance -", path).warns("not-positive-definite").table()
    assert (table["eigenvalue"] > 0).all() and table["eigenvalue"].sum() == pytest.approx(3)
    cli("fa --matrix --n 50 --k 1", path).warns("not-positive-definite")
    cli("pca", path).warns("looks-like-matrix", "--matrix")
    assert "scores: --matrix gives no rows" in cli("pca --matrix --n 50 --out o", path).ok().out
