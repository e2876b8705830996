"""fa --bootstrap: percentile intervals for the loadings."""

import numpy as np
from support import close_in_ratio, noise, values, with_correlations

import dimred_cli as dimred


def test_bootstrap_intervals_have_the_width_of_sampling_error():
    pattern = np.kron(np.eye(2), np.full((4, 1), 0.7))
    population = pattern @ pattern.T + 0.51 * np.eye(8)
    table = dimred.fa(with_correlations(population, 500), k=2, starts=2, bootstrap=200).tables["intervals"]
    assert ((table["low"] < table["estimate"]) & (table["estimate"] < table["high"])).all()
    samples = (noise(500, 4, seed) @ np.linalg.cholesky(population[:4, :4]).T for seed in range(40))
    spread = np.std([values(dimred.fa(rows, k=1), "loadings") for rows in samples])
    close_in_ratio((table["high"] - table["low"])[table["estimate"] > 0.5].mean(), 2 * 1.96 * spread, 0.15)
