"""Time dimred against its peers, as whole processes. Usage: speed.py [WORD...] runs the cases that match a WORD."""

import csv
import io
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from inputs import FOLDER, SAMPLES, input_path, square_input_path
from timing import DIMRED, interleaved, print_header, print_row, timed

HERE = Path(__file__).parent
AUTO = "pca --standardize --k auto --variance -"
SKLEARN = "pandas + scikit-learn"
POLARS = ("polars + NumPy", "polars_pca")
POLARS_READING = ("polars, only reading", "polars_read")


@dataclass(frozen=True)
class Work:
    title: str
    file: str
    arguments: str
    # Each peer's name and its task.
    peers: tuple[tuple[str, str], ...]
    # The column of dimred's output that must agree with the peers; None for a single number.
    column: str | None = "proportion"
    tolerance: float = 1e-8
    repeats: int = 5


WORK = (
    Work(
        "`pca --standardize --k auto`, CSV 1,000,000 × 100",
        "tall.csv",
        AUTO,
        (POLARS_READING, POLARS, (SKLEARN, "sklearn_pca")),
    ),
    Work(
        "The same, 400,000 × 100 with 17 digits, CRLF and quoted labels",
        "precise.csv",
        AUTO,
        (POLARS_READING, POLARS),
    ),
    Work(
        "The same, Parquet 1,000,000 × 100, zstd",
        "tall.parquet",
        AUTO,
        (
            POLARS,
            (SKLEARN, "sklearn_pca"),
        ),
    ),
    Work(
        "The first CSV, writing 10 scores",
        "tall.csv",
        "pca --standardize --k 10 --variance - --scores {output}",
        ((SKLEARN, "sklearn_scores {output}"),),
        repeats=3,
    ),
    Work("`lda`, the same CSV", "tall.csv", "lda --target label --variance -", ((SKLEARN, "sklearn_lda"),), repeats=3),
    Work(
        "Embeddings, Parquet 1,000,000 × 768 float32, writing 64 with `--vector`",
        "embeddings.parquet",
        "pca --k 64 --vector emb --variance - --scores {output}.parquet",
        (("pyarrow + scikit-learn", "sklearn_embeddings {output}.parquet"),),
        # The peer computes in single precision.
        tolerance=1e-5,
        repeats=3,
    ),
    Work("`pca --k 10`, CSV 500 × 20,000", "wide.csv", "pca --k 10 --variance -", (("R fread + prcomp", "prcomp"),)),
    Work(
        "`fa --k 10`, CSV 20,000 × 200",
        "survey.csv",
        "fa --k 10 --communalities -",
        (("R fread + factanal", "factanal"),),
        "uniqueness",
        1e-3,
        repeats=9,
    ),
    Work(
        "Parallel analysis, the same file, 20 draws",
        "survey.csv",
        "select-k --standardize --rule parallel --draws 20",
        (("R psych::fa.parallel", "parallel"),),
        None,
        repeats=3,
    ),
    Work(
        "Polychoric correlations, bfi",
        "bfi.csv",
        "pca --columns A1:O5 --correlation polychoric --k 5 --table covariance",
        (("R psych::polychoric", "polychoric"),),
        "A1",
        1e-3,
    ),
    Work("`pca --standardize --k auto`, 150 × 4", "iris.csv", AUTO, ((SKLEARN, "sklearn_pca"),), repeats=9),
)


def has_r():
    return subprocess.getstatusoutput("Rscript -e 'library(data.table); library(psych)'")[0] == 0


def peer_command(name, task, path):
    task, *more = task.format(output=FOLDER / "scores.csv").split()
    program = ["Rscript", HERE / "peers.R"] if name.startswith("R ") else [sys.executable, HERE / "peers.py"]
    return [*program, task, path, *more]


def peer_variants(name, task, path):
    """Return a peer's commands by their names. pandas reads CSV with each of its two engines."""
    command = peer_command(name, task, path)
    if name != SKLEARN or path.suffix != ".csv":
        return {name: command}
    return {f"{name} ({engine})": ["env", f"PANDAS_ENGINE={engine}", *command] for engine in ("c", "pyarrow")}


def answer(output, column):
    return [float(row[column]) for row in csv.DictReader(io.StringIO(output))] if column else [float(output)]


def measure(work):
    path = SAMPLES / work.file if (SAMPLES / work.file).exists() else input_path(work.file)
    peers = [peer for peer in work.peers if has_r() or not peer[0].startswith("R ")]
    if not peers:
        print_row(work.title, "skipped: R or its packages are absent")
        return
    own_command = [DIMRED, *(word.format(output=FOLDER / "scores.csv") for word in work.arguments.split()), path]
    variants = [peer_variants(name, task, path) for name, task in peers]
    commands = {name: command for peer in variants for name, command in peer.items()}
    own, *others = interleaved([own_command, *commands.values()], work.repeats)
    runs = dict(zip(commands, others))
    for peer in variants:
        name = min(peer, key=lambda name: runs[name].seconds)
        other = runs[name]
        expected = [float(word) for word in other.output.split()]
        np.testing.assert_allclose(answer(own.output, work.column)[: len(expected)], expected, atol=work.tolerance)
        cells = [f"{run.seconds:.2f} s, {run.megabytes:,.0f} MB" for run in (own, other)]
        print_row(work.title, cells[0], name, cells[1], f"{other.seconds / own.seconds:.2f}×")


def measure_large_in_both_directions():
    for dtype in ("float32", "float64"):
        title = f"`pca --k 10`, .npy 12,000 × 12,000 of {dtype}"
        path = square_input_path(dtype)
        command = [DIMRED, "pca", path, "--k", 10, "--strict", "--variance", "-"]
        own, other = interleaved([command, peer_command("scikit-learn", "sklearn_randomised", path)], 3)
        expected = [float(word) for word in other.output.split()]
        np.testing.assert_allclose(answer(own.output, "proportion")[: len(expected)], expected, rtol=1e-3)
        cells = [f"{run.seconds:.2f} s, {run.megabytes:,.0f} MB" for run in (own, other)]
        print_row(title, cells[0], "scikit-learn, randomised", cells[1], f"{other.seconds / own.seconds:.2f}×")
    capped = timed(f"ulimit -d 1000000; exec {shlex.join(map(str, command))}")
    assert capped.output == own.output
    print_row("The same 1.15 GB under a cap of 1 GB", f"{capped.seconds:.2f} s, {capped.megabytes:,.0f} MB", "", "", "")


def scan_samples(*flags):
    """Return how many of py-spy's samples fall in the scan of the large CSV, on its threads or the main one."""
    with tempfile.TemporaryDirectory() as folder:
        stacks = Path(folder, "stacks")
        spy = [Path(sys.executable).with_name("py-spy"), "record", "--format", "raw", "--output", stacks, *flags]
        # py-spy can fail as its subject exits, by when the samples are written.
        subprocess.run([*spy, "--", DIMRED, *AUTO.split(), input_path("tall.csv")], capture_output=True)
        lines = stacks.read_text().splitlines() if stacks.exists() else []
    return sum(int(line.split()[-1]) for line in lines if "readers/scan.py" in line or "_first_pass" in line)


def measure_gil(repeats=15):
    held, active = np.sum([(scan_samples("--gil"), scan_samples()) for _ in range(repeats)], axis=0)
    print(f"The scan holds the GIL in {held / active:.1%} of {active:,} samples." if active else "py-spy cannot run.")


def measure_auto():
    print_header("`pca --standardize`", "`--k 10`", "`--k auto`", "Ratio")
    for title, name in {"CSV 500 × 20,000": "wide.csv", "Parquet 20,000 × 2,000": "square.parquet"}.items():
        fixed, auto = interleaved(
            [[DIMRED, "pca", input_path(name), "--standardize", "--k", k] for k in (10, "auto")], 3
        )
        print_row(title, f"{fixed.seconds:.1f} s", f"{auto.seconds:.1f} s", f"{auto.seconds / fixed.seconds:.2f}×")


def measure_select_k():
    print_header("CSV", "`fa --k 10`", "`select-k --for fa`", "Ratio")
    for title, name in {"20,000 × 200": "survey.csv", "3,000 × 300": "inventory.csv"}.items():
        commands = [[DIMRED, "fa", input_path(name), "--k", 10], [DIMRED, "select-k", input_path(name), "--for", "fa"]]
        fixed, chosen = interleaved(commands, 5)
        print_row(title, f"{fixed.seconds:.2f} s", f"{chosen.seconds:.2f} s", f"{chosen.seconds / fixed.seconds:.1f}×")


def measure_inspect():
    print_header("File", "`pca --standardize --k 10`", "`inspect`", "Ratio")
    files = {"CSV 1,000,000 × 100": "tall.csv", "The same, Parquet": "tall.parquet", "CSV 500 × 20,000": "wide.csv"}
    for title, name in files.items():
        path = input_path(name)
        fit, look = interleaved([[DIMRED, "pca", path, "--standardize", "--k", 10], [DIMRED, "inspect", path]], 7)
        print_row(title, f"{fit.seconds:.1f} s", f"{look.seconds:.1f} s", f"{look.seconds / fit.seconds:.2f}×")


if __name__ == "__main__":
    print_header("Work", "dimred", "Peer", "Peer's time", "Ratio")
    for work in WORK:
        if not sys.argv[1:] or any(word in work.title for word in sys.argv[1:]):
            measure(work)
    if not sys.argv[1:] or "12,000" in sys.argv[1:]:
        measure_large_in_both_directions()
    if not sys.argv[1:] or "GIL" in sys.argv[1:]:
        print()
        measure_gil()
    if not sys.argv[1:]:
        print()
        measure_auto()
        print()
        measure_select_k()
        print()
        measure_inspect()
