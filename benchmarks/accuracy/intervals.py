"""How often the bootstrap's 95% intervals cover the true loadings. Usage: intervals.py [SAMPLES]."""

import sys
from multiprocessing import Pool

import numpy as np
from timing import print_header, print_row

import dimred_cli

ROWS, REFITS = 400, 400
# With perfect simple structure, these are also the population's rotated loadings.
PATTERN = np.kron(np.eye(2), [[0.8], [0.7], [0.6], [0.5]]) * [1, 0.9]
CORRELATIONS = {"varimax": 0, "oblimin": 0.3}


def coverage(case):
    rotation, seed = case
    population = PATTERN @ (np.eye(2) + CORRELATIONS[rotation] * np.eye(2)[::-1]) @ PATTERN.T
    np.fill_diagonal(population, 1)
    rows = np.random.default_rng(seed).multivariate_normal(np.zeros(len(population)), population, ROWS)
    table = dimred_cli.fa(rows, k=2, rotation=rotation, starts=2, bootstrap=REFITS, threads=1).tables["intervals"]
    truth = min(PATTERN.ravel(), PATTERN[:, ::-1].ravel(), key=lambda order: (table["estimate"] - order).abs().sum())
    return ((table["low"] <= truth) & (truth <= table["high"])).mean()


if __name__ == "__main__":
    samples = int(sys.argv[1]) if sys.argv[1:] else 100
    print_header("Rotation", "Intervals", "Covered")
    with Pool() as pool:
        for rotation in CORRELATIONS:
            shares = pool.map(coverage, [(rotation, seed) for seed in range(samples)])
            print_row(rotation, samples * PATTERN.size, f"{np.mean(shares):.1%}")
