import numpy as np
import pandas as pd
import pytest
from support import *

import dimred_cli as dimred

ITEMS = read(BFI).loc[:, "A1":"C5"]


def matrix_of(data, **options):
    return values(dimred.pca(data, k=1, standardize=True, **options), "covariance")


def two_by_two(*counts):
    return pd.DataFrame(np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], counts, axis=0), columns=["a", "b"])


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        ("pairwise", {"missing": "pairwise"}, 1e-10),
        ("spearman", {"correlation": "spearman"}, 1e-10),
        ("spearman_pairwise", {"correlation": "spearman", "missing": "pairwise"}, 1e-10),
        ("polychoric", {"correlation": "polychoric"}, 1e-3),
    ],
)
def test_correlations_match_r(name, options, tolerance):
    close(matrix_of(ITEMS, **options), R["correlations"][name], tolerance)
    with small_chunks(5_000):
        close(matrix_of(BFI, columns="A1:C5", **options), R["correlations"][name], tolerance)


def test_tetrachoric_correlations():
    close(matrix_of((ITEMS.dropna() > 3) * 1, correlation="polychoric"), R["correlations"]["tetrachoric"], 1e-3)
    close(matrix_of(two_by_two(40, 10, 10, 40), correlation="polychoric")[0, 1], np.sin(0.3 * np.pi), 1e-6)
    result = dimred.pca(two_by_two(40, 0, 10, 50), k=1, correlation="polychoric")
    assert 0.9 < values(result, "covariance")[0, 1] < 1 and "a with b" in message(result, "empty-cell")


def test_latent_correlations_are_recovered_beside_continuous_columns():
    truth = np.full((4, 4), 0.6) + 0.4 * np.eye(4)
    data = with_correlations(truth, 30_000)
    data["x1"] = np.array([1, 2, 5])[np.digitize(data["x1"], [-0.2, 1.2])]
    data["x2"] = (data["x2"] > 0.7) * 1
    close(matrix_of(data, correlation="polychoric"), truth, 0.015)
