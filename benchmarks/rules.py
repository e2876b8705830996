"""How often each rule finds the true number of factors. Usage: rules.py [SEEDS]."""

import sys
from collections import defaultdict
from functools import partial
from multiprocessing import Pool

import numpy as np
from populations import GRIDS
from timing import print_header, print_row

import dimred_cli

RULES = ("auto", "parallel", "parallel-smc", "ekc", "map", "bic", "chi2", "cv", "kaiser", "elbow", "gavish-donoho")


def verdicts(case):
    grid, design, seed = case
    select_k = partial(dimred_cli.select_k, design.sample(seed), for_="fa", threads=1)
    # The limit spares the rules that fit every k a long search. It could flatter auto, which steps down.
    rules = select_k(max_k=design.factors + 3).tables["rules"]
    counts = dict(zip(rules["rule"], rules["k"]), auto=select_k(rule="auto").summary["k"])
    return grid, {rule: k == design.factors for rule, k in counts.items()}


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 3)
    cases = [(grid, design, seed) for grid, designs in GRIDS.items() for design in designs for seed in seeds]
    found = defaultdict(list)
    with Pool() as pool:
        for grid, right in pool.imap(verdicts, cases, 8):
            found[grid].append(right)
    print_header("Rule", *(f"{grid} ({len(found[grid])})" for grid in GRIDS))
    for rule in RULES:
        print_row(f"`{rule}`", *(f"{np.mean([right[rule] for right in found[grid]]):.1%}" for grid in GRIDS))
