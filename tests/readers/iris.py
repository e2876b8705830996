"""The table that is saved in each format."""

from support import IRIS, R, cli, read

DATA = read(IRIS)
EIGENVALUES = R["prcomp"]["iris"]["covariance"]["eigenvalues"]


def eigenvalues(line):
    return cli(f"pca --variance - {line}").table()["eigenvalue"]
