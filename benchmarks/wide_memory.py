"""Peak memory on tables with many more variables than rows: python benchmarks/wide_memory.py [FOLDER]"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from timing import DIMRED, print_header, print_row, timed

COUNTS, DECIMALS, DOUBLES, CLASSES = "counts.tsv", "decimals.tsv", "doubles.tsv", "classes.csv"
WORK = (
    (COUNTS, "pca --transpose --k 10"),
    (COUNTS, "pca --transpose --k 10 --transform cpm,log1p --top 500"),
    (DECIMALS, "pca --transpose --k 10"),
    (DOUBLES, "pca --transpose --k 10"),
    (CLASSES, "lda --target class --cv 10 --shrinkage auto"),
    (CLASSES, "lda --target class --cv 10 --pca 10"),
    (CLASSES, "lda --target class --cv 10 --top 100"),
)


def counts(random, level, samples):
    return random.poisson(level, samples)


def decimals(random, level, samples):
    return (counts(random, level, samples) / 7).round(3)


def doubles(random, level, samples):
    return random.gamma(2, level, samples)


def write_genes(draw, path, genes=60_000, samples=1_000):
    random = np.random.default_rng(0)
    with path.open("w") as file:
        print("gene", *(f"s{at}" for at in range(samples)), sep="\t", file=file)
        for at, level in enumerate(random.lognormal(3, 2, genes)):
            values = draw(random, level, samples)
            print(f"g{at}", "\t".join(map(str, values.tolist())), sep="\t", file=file)


def write_classes(path, rows=500, variables=20_000):
    random = np.random.default_rng(0)
    with path.open("w") as file:
        print("class", *(f"x{at}" for at in range(variables)), sep=",", file=file)
        for at in range(rows):
            values = random.standard_normal(variables).round(4).tolist()
            print("abc"[at % 3], ",".join(map(str, values)), sep=",", file=file)


def measure(folder):
    writers = {
        COUNTS: partial(write_genes, counts),
        DECIMALS: partial(write_genes, decimals),
        DOUBLES: partial(write_genes, doubles),
        CLASSES: write_classes,
    }
    for name, write in writers.items():
        if not (folder / name).exists():
            write(folder / name)
    print_header("Input", "Work", "Time", "Memory")
    for name, line in WORK:
        run = timed([DIMRED, *line.split(), folder / name])
        print_row(name, f"`{line}`", f"{run.seconds:.1f} s", f"{run.megabytes:,.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1] if sys.argv[1:] else scratch))
