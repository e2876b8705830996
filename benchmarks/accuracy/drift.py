"""How often drift is reported on unchanged days, and on changed ones. Usage: drift.py [FITS].

Each cell has FITS models, standardised and not in turn, and several days for each. The models come from the Python
API. Days go straight to the functions that apply calls, since reading so many tables would take hours.
"""

import sys
import tempfile
from functools import partial, reduce
from itertools import product
from operator import add

import numpy as np
import pandas as pd
from inputs import SAMPLES
from threadpoolctl import threadpool_limits
from timing import print_header, print_row

import dimred_cli
from dimred_cli.model.file import load_model
from dimred_cli.report.apply import DriftFindings
from dimred_cli.runtime.location import Location
from dimred_cli.stats.drift import DriftStatistics, missing_values_rose

SEED = 2027
K = 3
MAX_SHIFT = 0.25
BLOCK_ROWS = 10_000
# The rows in a day, and the days for each model.
DAYS = {20: 50, 100: 15, 1_000: 5, 10_000: 1}
# Fitted rows × variables.
SHAPES = [(50, 10), (500, 30), (5_000, 10), (40, 100), (2_000, 100)]
REAL = ("iris", "wine", "penguins", "holzinger", "bfi", "gasoline")
DRAWS = {
    "normal": lambda random, shape: random.standard_normal(shape),
    "exponential": lambda random, shape: random.exponential(size=shape),
    "lognormal": lambda random, shape: random.lognormal(size=shape) / np.sqrt(np.e * (np.e - 1)),
    "t(4)": lambda random, shape: random.standard_t(4, shape) / np.sqrt(2),
    "flags": lambda random, shape: (random.random(shape) < 0.2) / 0.4,
}


def population(random, kind, p):
    """Return a function that draws rows from K factors and noise, which all have this distribution."""
    loadings = random.standard_normal((K, p)) * [[1], [0.7], [0.4]]
    draw = partial(DRAWS[kind], random)
    if kind == "flags":
        # Each variable is itself 0 or 1, and so may stay constant by chance.
        return lambda n: ((draw((n, K)) - 0.5) @ loadings + random.standard_normal((n, p)) > 1).astype(float)
    return lambda n: draw((n, K)) @ loadings + draw((n, p))


def fitted(rows, standardize):
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model.json"
        dimred_cli.pca(rows, k=K, standardize=standardize, threads=1).model.save(path)
        return load_model(Location(path))


def alarm(model, blocks):
    # A binary column that was constant in the fitted rows is not a variable of the model.
    columns = [int(name[1:]) - 1 for name in model.variables]
    statistics = reduce(
        add, (DriftStatistics.of(model.standardized(rows[:, columns]), model.weights) for rows in blocks)
    )
    return DriftFindings.of(model, statistics, np.zeros(len(model.variables)), statistics.scores.n, MAX_SHIFT).count > 0


def models(fits, kind, n, p):
    random = np.random.default_rng([SEED, list(DRAWS).index(kind), n, p])
    for fit in range(fits):
        draw = population(random, kind, p)
        yield fitted(draw(n), standardize=fit % 2 == 0), draw


def shares(alarms):
    return [f"{np.mean(column):.2%}" if column else "" for column in alarms]


def false_alarms(cases):
    print_header("Unchanged", *(f"{rows:,} rows" for rows in DAYS))
    for (kind, n, p), fits in cases.items():
        alarms = [[alarm(m, [draw(rows)]) for m, draw in fits for _ in range(days)] for rows, days in DAYS.items()]
        print_row(f"{kind}, {n:,} × {p}", *shares(alarms))


def long_days(cases):
    fits = [fit for (_, _, p), fits in cases.items() if p == 10 for fit in fits[:4]]
    alarms = sum(alarm(model, (draw(BLOCK_ROWS) for _ in range(100))) for model, draw in fits)
    print(f"\nUnchanged days of 1,000,000 rows: {alarms} alarms in {len(fits)}\n")


def real_splits(fits):
    print_header("Half fitted, at random", "20 rows", "The other half")
    for name in REAL:
        data = pd.read_csv(SAMPLES / f"{name}.csv")
        rows = data.select_dtypes("number").drop(columns="id", errors="ignore").dropna().to_numpy(float)
        random = np.random.default_rng(SEED)
        small, whole = [], []
        for fit in range(fits):
            first, second = np.array_split(random.permutation(rows), 2)
            model = fitted(first, standardize=fit % 2 == 0)
            small += [alarm(model, [random.permutation(second)[:20]]) for _ in range(20)]
            whole.append(alarm(model, [second]))
        print_row(name, *shares([small, whole]))


def missing_values(days=2_000, p=30):
    """Print how often drift is reported when the shares of missing values are unchanged, or one is 30 points higher."""
    random = np.random.default_rng(SEED)
    print()
    print_header("Missing, fitted rows, new rows", "Unchanged", "One up by 30 points")
    for share, fitted_rows, rows in product((0.02, 0.3), (50, 2_000), (20, 100, 1_000)):
        before = random.binomial(fitted_rows, share, (days, p)) / fitted_rows
        changes = (random.binomial(rows, share + rise * (np.arange(p) == 0), (days, p)) / rows for rise in (0, 0.3))
        alarms = [[missing_values_rose(b, fitted_rows, n, rows).any() for b, n in zip(before, now)] for now in changes]
        print_row(f"{share:.0%}, {fitted_rows:,}, {rows:,}", *shares(alarms))


def stuck_early(cases):
    print()
    print_header("One variable at 2% of its deviation", "Caught in 50 rows")
    for (kind, n, p), fits in cases.items():
        found = []
        for model, draw in fits:
            rows = draw(50)
            rows[:, 0] = model.center[0] + 0.02 * (rows[:, 0] - model.center[0])
            found.append(alarm(model, [rows]))
        print_row(f"{kind}, {n:,} × {p}", *shares([found]))


def changed(model, rows):
    """Return the rows as each kind of fault would change them."""
    first = np.arange(rows.shape[1]) == 0
    deviations = rows.std(axis=0)
    return {
        "PC1 shifted": rows + 0.5 * np.sqrt(model.eigenvalues[0]) * model.weights[:, 0] * model.scale,
        "All variables shifted": rows + 0.5 * deviations,
        "One shifted": rows + 0.5 * deviations * first,
        "One stuck": np.where(first, rows[0], rows),
        "One stuck at its mean": np.where(first, model.center, rows),
        "Zeros": np.zeros_like(rows),
    }


def power(cases):
    for at, ((kind, n, p), fits) in enumerate(cases.items()):
        found = pd.DataFrame(
            {fault: alarm(model, [rows]) for fault, rows in changed(model, draw(1_000)).items()} for model, draw in fits
        )
        if at == 0:
            print()
            print_header("Caught in 1,000 rows", *found.columns)
        print_row(f"{kind}, {n:,} × {p}", *(f"{share:.0%}" for share in found.mean()))


if __name__ == "__main__":
    fits = int(sys.argv[1]) if sys.argv[1:] else 40
    with threadpool_limits(1):
        cases = {(kind, n, p): list(models(fits, kind, n, p)) for kind in DRAWS for n, p in SHAPES}
        false_alarms(cases)
        long_days(cases)
        real_splits(fits)
        missing_values()
        continuous = {case: fits for case, fits in cases.items() if case[0] != "flags"}
        stuck_early(continuous)
        power(continuous)
