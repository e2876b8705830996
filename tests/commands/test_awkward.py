"""Random flags on awkward little tables: a finite result or a clear error."""

import shutil
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import cli, noise, read, written

from dimred_cli.core.options import FA_RULES, METHODS, PCA_RULES, ROTATIONS, SCORE_METHODS, SHRINKAGE_TARGETS

ODDITIES = {
    "plain": lambda column, first: column,
    "related": lambda column, first: column / 2 + first,
    "duplicate": lambda column, first: first,
    "constant": lambda column, first: column * 0 + 0.1,
    "mostly missing": lambda column, first: column.where(column > 0.5),
    "one missing value": lambda column, first: column.where(column.index != 1),
    "ratings": lambda column, first: (column + first).round() + 5,
    "binary": lambda column, first: (column > 0) * 1,
    "large": lambda column, first: column * 1e60,
    "small": lambda column, first: column * 1e-60,
    "huge": lambda column, first: column * 1e150,
    "tiny": lambda column, first: column * 1e-150,
}
COMMON = [
    "--missing mean",
    "--missing pairwise",
    "--weights w",
    "--sampling-weights w",
    "--standardize",
    "--transform log1p",
    "--na 0",
]
MATRIX = [
    "--correlation spearman",
    "--correlation polychoric",
    "--target y",
    "--target w",
    "--cv 2",
    "--cv loo",
    "--cv-group y",
    "--max-k 1",
]
COUNTS = ["--k 1", "--k 2", "--k all", "--k 90%"]
FLAGS = {
    "pca": [
        *MATRIX,
        *COUNTS,
        *(f"--k {rule}" for rule in PCA_RULES),
        "--whiten",
        "--table outliers=o.csv",
        "--plot scores=-",
    ],
    "fa": [
        *MATRIX,
        *COUNTS,
        *(f"--k {rule}" for rule in FA_RULES),
        *(f"--method {name}" for name in METHODS * 3),
        *(f"--rotation {name}" for name in ROTATIONS),
        *(f"--score-method {name}" for name in SCORE_METHODS),
        *("--no-standardize", "--no-normalize", "--bootstrap 4", "--cutoff 0"),
    ],
    "lda --target y": [
        *COUNTS,
        *(
            "--k auto",
            "--cv 2",
            "--cv loo",
            "--cv loo --cv-group w",
            "--pca 1",
            "--pca all",
            "--pca auto",
            "--priors equal",
        ),
        *(f"--shrinkage {size} --shrink-toward {name}" for size in ("auto", 0.5, 1) for name in SHRINKAGE_TARGETS),
    ],
    "select-k": [*MATRIX, "--for fa", "--for fa", "--task classify"],
}
# The manual says when these are undefined.
MAY_BE_EMPTY = {
    "summary",
    "scores",
    "predictions",
    "adequacy",
    "eigenvalues",
    "groups",
    "items",
    "reliability",
    "curves",
    "rules",
}
MAY_BE_EMPTY |= {"wilks_lambda", "chi2", "df", "p_value", "f", "complexity"}


@st.composite
def jobs(draw):
    rows, command = draw(st.sampled_from([2, 3, 5, 12, 40, 40])), draw(st.sampled_from(list(FLAGS)))
    kinds = draw(st.lists(st.sampled_from([*ODDITIES, *["plain", "related", "ratings"] * 4]), min_size=1, max_size=7))
    data = noise(rows, len(kinds), draw(st.integers(0, 99)))
    data = data.assign(**{name: ODDITIES[kind](data[name], data["x1"]) for name, kind in zip(data, kinds)})
    data = data.assign(y=np.resize(list("abacb"), rows), w=np.resize([1, 3, 2, 0, 1, 1], rows))
    flags = draw(st.lists(st.sampled_from(FLAGS[command] + COMMON), max_size=4))
    return data, " ".join([command, *flags])


@given(jobs())
def test_a_finite_result_or_a_clear_error(job):
    data, line = job
    shutil.rmtree("out", ignore_errors=True)
    outcome = cli(
        f"{line} --exclude w --draws 20 --out out".replace(" --draws 20", " --draws 20" * ("lda" not in line)),
        written("a.csv", data),
    )
    if outcome.code:
        outcome.fails(1 if outcome.code == 1 else 2)
        return
    assert " nan" not in outcome.out.lower()
    for path in Path("out").glob("*.csv"):
        if path.stem not in MAY_BE_EMPTY:
            assert read(path).drop(columns=MAY_BE_EMPTY, errors="ignore").notna().all().all(), path
    if "select-k" not in line:
        assert read("out/scores.csv").iloc[:, -1].count() >= len(data.replace(0, np.nan).dropna())
