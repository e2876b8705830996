"""How often the chi-square test rejects a true model, and parallel analysis finds a component in noise.

Usage: fit_test.py [SAMPLES]. Where dimred withholds the test, it is computed from the fit's correlations and n.
"""

import sys
from functools import partial
from multiprocessing import Pool

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from timing import print_header, print_row

import dimred_cli

ROWS = 400
PATTERN = np.kron(np.eye(3), np.full((4, 1), 0.8))
POPULATION = PATTERN @ (0.6 * np.eye(3) + 0.4) @ PATTERN.T
np.fill_diagonal(POPULATION, 1)

# Each case has its share of missing values, the log-deviation of its weights, and its keywords.
CASES = {
    "Complete rows": (0, 0, {}),
    "`spearman`": (0, 0, {"correlation": "spearman"}),
    "`polychoric`, two categories": (0, 0, {"correlation": "polychoric"}),
    **{f"Weights of log-deviation {spread}": (0, spread, {"sampling_weights": "w"}) for spread in (0.6, 1.2)},
    **{
        f"`--missing {policy}`, {share:.1%} missing": (share, 0, {"missing": policy})
        for policy, shares in {"em": (0.04, 0.25), "pairwise": (0.008, 0.04, 0.25), "mean": (0.008, 0.04, 0.25)}.items()
        for share in shares
    },
}


def rejects(missing, log_deviation, keywords, seed):
    random = np.random.default_rng(seed)
    rows = random.multivariate_normal(np.zeros(len(POPULATION)), POPULATION, ROWS)
    if keywords.get("correlation") == "polychoric":
        rows = (rows > 0).astype(float)
    # Respondents tend to skip neighbouring items together.
    skipped = np.repeat(random.random((ROWS, len(POPULATION) // 2)) < missing, 2, axis=1)
    data = pd.DataFrame(np.where(skipped, np.nan, rows)).add_prefix("x")
    if log_deviation:
        data["w"] = random.lognormal(0, log_deviation, ROWS)
    fit = partial(dimred_cli.fa, k=3, rotation="none", draws=1, threads=1)
    result = fit(data, **keywords)
    if result.summary["p_value"] is None:
        n = round(result.summary.get("n_effective", result.summary["n"]))
        result = fit(result.tables["correlation-matrix"].set_index("variable"), matrix=True, n=n)
    return (result.summary["p_value"] or 0) < 0.05


def finds_a_component(log_deviation, seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.standard_normal((1_000, 20))).add_prefix("x")
    data["w"] = random.lognormal(0, log_deviation, len(data))
    return (
        dimred_cli.select_k(data, standardize=True, sampling_weights="w", rule="parallel", threads=1).summary["k"] > 0
    )


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 300)
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        print_header("Log-deviation of the weights", "A component in noise")
        for spread in (0, 0.5, 1, 1.5):
            print_row(spread, f"{np.mean(pool.map(partial(finds_a_component, spread), seeds)):.1%}")
        print()
        print_header("A true model", "Rejected at 5%")
        for name, case in CASES.items():
            print_row(name, f"{np.mean(pool.map(partial(rejects, *case), seeds)):.1%}")
