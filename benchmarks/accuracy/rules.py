"""How often each rule finds the number of factors.

Usage: rules.py [SEEDS] runs the simulations, and rules.py FOLDER runs real correlation matrices. The folder has an
index.csv with the columns name, n, accepted (counts with | between them) and credit, and a NAME.csv for each.
"""

import csv
import re
import sys
from collections import defaultdict
from functools import partial
from itertools import product
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from populations import GRIDS
from timing import print_header, print_row

import dimred_cli
from dimred_cli.stats.factor_count import AutoThresholds, major_factors

RULES = (
    *("auto", "parallel", "parallel-smc", "ekc", "map", "hull", "nest", "bic", "chi2", "cv", "kaiser", "elbow"),
    "gavish-donoho",
)
# No rule was developed on these seeds.
FIRST_SEED = 200
THRESHOLD_GRID = [
    AutoThresholds(*values)
    for values in product((0.02, 0.025, 0.03), (0, 0.3, 0.4, 0.5), (1, 1.1, 1.15, 1.2), (1.2, 1.3, 1.5, np.inf))
]


def verdicts(case):
    grid, design, seed = case
    select_k = partial(dimred_cli.select_k, design.sample(seed), for_="fa", threads=1)
    # max_k shortens the search of the rules that fit every k. It could favour auto, which therefore runs without it.
    rules = select_k(max_k=design.factors + 3).tables["rules"]
    counts = dict(zip(rules["rule"], rules["k"]), auto=select_k(rule="auto").summary["k"])
    return grid, {rule: k == design.factors for rule, k in counts.items()}


def simulate(seeds):
    cases = [
        (grid, design, seed)
        for grid, designs in GRIDS.items()
        for design in designs
        for seed in range(FIRST_SEED, FIRST_SEED + seeds)
    ]
    found = defaultdict(list)
    with Pool() as pool:
        for grid, right in pool.imap(verdicts, cases, 8):
            found[grid].append(right)
    print_header("Rule", *(f"{grid} ({len(found[grid])})" for grid in GRIDS))
    for rule in RULES:
        print_row(f"`{rule}`", *(f"{np.mean([right[rule] for right in found[grid]]):.0%}" for grid in GRIDS))


def misses(folder, entry):
    """Return the distance from a documented count of each rule, the nearest level, and auto under other thresholds."""
    path = folder / f"{entry['name']}.csv"
    result = dimred_cli.select_k(path, matrix=True, n=entry["n"], for_="fa", threads=1)
    accepted = np.array(entry["accepted"].split("|"), dtype=int)
    counts = dict(zip(result.tables["rules"]["rule"], result.tables["rules"]["k"]))
    curves = result.tables["curves"]
    evidence = (curves["eigenvalue"].to_numpy(), curves["reduced"].to_numpy())
    for thresholds in THRESHOLD_GRID:
        counts[thresholds] = major_factors(
            *evidence, int(counts["parallel-smc"]), int(counts["parallel"]), thresholds
        ).k
    found = {rule: np.inf if k is None else np.abs(accepted - k).min() for rule, k in counts.items()}
    found["levels"] = min(np.abs(accepted - k).min() for k in result.tables["levels"]["k"])
    return found


def hits(distances):
    return np.column_stack([np.equal(distances, 0), np.less_equal(distances, 1)])


def held_out(entries, found):
    """Return each set's hits under the thresholds that did best on the sets by other first authors."""
    authors = np.array([re.match(r"\w+", entry["credit"])[0] for entry in entries])
    by_thresholds = np.array([hits([own[thresholds] for own in found]) for thresholds in THRESHOLD_GRID])
    estimates = []
    for at, author in enumerate(authors):
        merits = by_thresholds[:, authors != author].sum(axis=(1, 2))
        estimates.append(by_thresholds[merits == merits.max(), at].mean(axis=0))
    return np.array(estimates)


def judge(folder):
    with (folder / "index.csv").open(encoding="utf-8") as file:
        entries = list(csv.DictReader(file))
    with Pool() as pool:
        found = pool.map(partial(misses, folder), entries, 1)
    rows = {f"`{rule}`": hits([own[rule] for own in found]) for rule in (*RULES, "levels") if rule != "cv"}
    rows[f"`auto`, with the best of {len(THRESHOLD_GRID)} thresholds on other instruments"] = held_out(entries, found)
    print_header(f"Rule, on {len(entries)} sets", "Exact", "Within one")
    for name, own in rows.items():
        print_row(name, *(f"{share:.0%}" for share in own.mean(axis=0)))


if __name__ == "__main__":
    argument = sys.argv[1] if sys.argv[1:] else "3"
    if argument.isdigit():
        simulate(int(argument))
    else:
        judge(Path(argument))
