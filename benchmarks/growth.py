"""Time and memory at ten times the rows, under a cap on memory. The larger file takes 7.4 GB of disk."""

import shlex

from inputs import SHAPES, input_path
from timing import DIMRED, interleaved, print_header, print_row

# In kilobytes, on the data segment, which counts all that a process has mapped for writing.
CAP = "ulimit -d 1000000"
PCA = f"{shlex.quote(DIMRED)} pca --standardize --k auto --quiet"
WAYS = {"A file": f"{PCA} {{}}", "A pipe": f"cat {{}} | {PCA}", "A file, `--threads 64`": f"{PCA} --threads 64 {{}}"}

if __name__ == "__main__":
    paths = [input_path("tall.csv"), input_path("taller.csv")]
    print_header("Input", *(f"{SHAPES[path.stem][0]:,} rows" for path in paths), "Growth")
    for way, line in WAYS.items():
        short, long = interleaved([f"{CAP}; {line.format(shlex.quote(str(path)))}" for path in paths], 3)
        cells = [f"{run.seconds:.1f} s, {run.megabytes:.0f} MB" for run in (short, long)]
        print_row(
            way, *cells, f"time {long.seconds / short.seconds:.1f}×, memory {long.megabytes / short.megabytes - 1:+.0%}"
        )
