import numpy as np
from support import *

import dimred_cli as dimred

ITEMS = read(BFI).loc[:, "A1":"C5"]


def test_the_report_speaks_of_rating_scales_gaps_and_approximations():
    assert "--correlation polychoric" in str(dimred.fa(ITEMS, k=2))
    result = dimred.fa(ITEMS, k=2, correlation="polychoric", missing="pairwise")
    report = " ".join(str(result).split())
    assert "are approximate" in report and "A2 (27)" in report and "approximate-scores" in codes(result)
    present = ITEMS.notna().astype(int)
    assert result.summary["n"] == (present.T @ present).min().min()
    assert result.tables["scores"]["F1"].isna().equals(ITEMS.isna().any(axis=1))


def test_reliability_matches_psych():
    result, expected = dimred.fa(sample("bfi"), k=5, rotation="oblimin"), R["alpha"]
    items = result.tables["items"][:5]
    scale = result.tables["reliability"].set_index("factor").loc[items["factor"][0]]
    close(scale[["items", "alpha", "standardized_alpha"]], [5, expected["alpha"], expected["standardized"]])
    close(items[["item_total", "alpha_if_dropped"]].T, [expected["item_total"], expected["if_dropped"]])
    common = result.tables["groups"]["loading"][:5].abs().sum() ** 2
    close(scale["omega"], common / (common + result.tables["communalities"]["uniqueness"][:5].sum()))


def test_bootstrap_intervals_have_the_width_of_sampling_error():
    pattern = np.kron(np.eye(2), np.full((4, 1), 0.7))
    population = pattern @ pattern.T + 0.51 * np.eye(8)
    table = dimred.fa(with_correlations(population, 500), k=2, starts=2, bootstrap=200).tables["intervals"]
    assert ((table["low"] < table["estimate"]) & (table["estimate"] < table["high"])).all()
    samples = (noise(500, 4, seed) @ np.linalg.cholesky(population[:4, :4]).T for seed in range(40))
    spread = np.std([values(dimred.fa(rows, k=1), "loadings") for rows in samples])
    close_in_ratio((table["high"] - table["low"])[table["estimate"] > 0.5].mean(), 2 * 1.96 * spread, 0.15)
