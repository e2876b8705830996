"""Time --missing em against complete data and against lavaan, as whole processes."""

import argparse
import io
import subprocess
import time

import numpy as np
import pandas as pd
from inputs import FOLDER, blocks
from timing import DIMRED, interleaved, print_header, print_row

LAVAAN = """
found <- lavaan::lavCor(read.csv(commandArgs(TRUE)[1]), missing = "fiml")
write.csv(unclass(found), row.names = FALSE)
"""


def complete(rows, columns):
    return np.zeros((rows, columns), dtype=bool)


def three_forms(rows, columns):
    """Return the missing-value mask of a three-form design: each form omits a different quarter of the items."""
    return np.arange(columns) % 4 == np.arange(rows)[:, None] % 3


def scattered(rows, columns):
    return np.random.default_rng(1).random((rows, columns)) < 0.3


def input_path(design, rows, columns):
    path = FOLDER / f"{design.__name__}-{rows}x{columns}.csv"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        data = pd.concat(table.to_pandas() for table in blocks(rows, columns, labelled=False))
        unfinished = path.with_suffix(".part")
        data.mask(design(rows, columns)).to_csv(unfinished, index=False)
        unfinished.rename(path)
    return path


def correlations(path, *flags):
    return [DIMRED, "pca", path, "--standardize", "--k", 10, "--table", "covariance", "--strict", *flags]


def matrix(output):
    return pd.read_csv(io.StringIO(output)).select_dtypes("number").to_numpy()


def print_times(title, own, peer, peer_time, ratio):
    print_row(title, f"{own.seconds:.2f} s, {own.megabytes:,.0f} MB", peer, peer_time, ratio)


def measure_forms(repeats):
    commands = [
        correlations(input_path(three_forms, 100_000, 50), "--missing", "em"),
        correlations(input_path(complete, 100_000, 50)),
    ]
    own, other = interleaved(commands, repeats)
    ratio = f"{other.seconds / own.seconds:.2f}×"
    print_times("100,000 × 50, three forms", own, "dimred, complete data", f"{other.seconds:.2f} s", ratio)


def measure_scattered(repeats, timeout):
    title = "4,000 × 135, 30% missing, each row its own pattern"
    path = input_path(scattered, 4_000, 135)
    (own,) = interleaved([correlations(path, "--missing", "em")], repeats)
    if subprocess.getstatusoutput("Rscript -e 'library(lavaan)'")[0]:
        print_times(title, own, "R lavaan::lavCor", "skipped: R or lavaan is absent", "")
        return
    start = time.perf_counter()
    try:
        done = subprocess.run(
            ["Rscript", "-e", LAVAAN, path], capture_output=True, text=True, check=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        print_times(title, own, "R lavaan::lavCor", f"stopped at {timeout:.0f} s", f"over {timeout / own.seconds:.1f}×")
        return
    seconds = time.perf_counter() - start
    np.testing.assert_allclose(matrix(own.output), matrix(done.stdout), atol=1e-3)
    print_times(title, own, "R lavaan::lavCor", f"{seconds:.1f} s", f"{seconds / own.seconds:.1f}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="of dimred; lavaan runs once")
    parser.add_argument("--timeout", type=float, default=600, help="the seconds after which lavaan is stopped")
    arguments = parser.parse_args()
    print_header("Work", "dimred --missing em", "Peer", "Peer's time", "Ratio")
    measure_forms(arguments.repeats)
    measure_scattered(arguments.repeats, arguments.timeout)
