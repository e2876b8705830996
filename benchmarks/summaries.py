"""A fit from a year of daily summaries of 100 variables: python benchmarks/summaries.py"""

import tempfile
from pathlib import Path

import numpy as np
from timing import DIMRED, print_header, print_row, timed

import dimred_cli as dimred

if __name__ == "__main__":
    random = np.random.default_rng(0)
    loadings = random.standard_normal((5, 100))
    print_header("Variables", "Each file", "Time", "Memory")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{day}.dimred") for day in range(365)]
        for kind, prepare in (("Measurements", np.asarray), ("Ratings", lambda values: values.round().clip(-3, 3))):
            for path in paths:
                values = random.standard_normal((1000, 5)) @ loadings + random.standard_normal((1000, 100))
                dimred.summarize(prepare(values)).save(path)
            runs = [timed([DIMRED, "pca", "--standardize", *paths]) for _ in range(5)]
            run = sorted(runs, key=lambda run: run.seconds)[2]
            print_row(
                kind, f"{paths[0].stat().st_size / 1e3:.0f} kB", f"{run.seconds:.2f} s", f"{run.megabytes:.0f} MB"
            )
