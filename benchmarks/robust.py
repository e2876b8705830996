"""Time --robust against rrcov's PcaHubert, as whole processes."""

import argparse
import io
import resource
import subprocess

import numpy as np
import pandas as pd
from inputs import FOLDER
from scipy.linalg import subspace_angles
from timing import DIMRED, interleaved, print_header, print_row

K = 5
RRCOV = f"""
found <- rrcov::PcaHubert(read.csv(commandArgs(TRUE)[1], colClasses = "numeric"), k = {K}, alpha = 0.75)
write.csv(unclass(found@loadings), row.names = FALSE)
"""


def input_path(rows, columns):
    """Return the path of a CSV in which a tenth of the rows lie far off the subspace, writing it if necessary."""
    path = FOLDER / f"contaminated-{rows}x{columns}.csv"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        random = np.random.default_rng(1)
        values = random.normal(size=(rows, K)) @ random.normal(size=(K, columns)) + random.normal(size=(rows, columns))
        values[::10] += 5 * random.normal(size=columns)
        unfinished = path.with_suffix(".part")
        pd.DataFrame(values).add_prefix("x").to_csv(unfinished, index=False, float_format="%.6f")
        unfinished.rename(path)
    return path


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measured(title, command, repeats):
    before = processor_seconds()
    (run,) = interleaved([command], repeats)
    each = (processor_seconds() - before) / repeats
    print_row(title, f"{run.seconds:.2f} s", f"{each:.2f} s", f"{run.megabytes:,.0f} MB")
    return pd.read_csv(io.StringIO(run.output)).select_dtypes("number").to_numpy()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    path = input_path(20_000, 50)
    print_header("20,000 × 50", "Time", "Processor time", "Memory")
    own = measured("dimred --robust", [DIMRED, "pca", path, "--robust", "--k", K, "--table", "loadings"], repeats)
    if subprocess.getstatusoutput("Rscript -e 'library(rrcov)'")[0]:
        print_row("R rrcov::PcaHubert", "skipped: R or rrcov is absent", "", "")
    else:
        other = measured("R rrcov::PcaHubert", ["Rscript", "-e", RRCOV, path], repeats)
        assert subspace_angles(own, other).max() < 0.02
