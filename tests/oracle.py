"""Preparing a table and classifying its rows by brute force, in pandas and NumPy, to compare dimred with."""

import numpy as np
import pandas as pd
from support import noise

NUMBERS = ["x1", "x2", "x3", "x4"]
STEPS = {
    None: lambda x: x,
    "log": np.log,
    "asinh(x2),log(x1,x3)": lambda x: x.assign(x2=np.arcsinh(x["x2"]), x1=np.log(x["x1"]), x3=np.log(x["x3"])),
    "cpm,log1p": lambda x: np.log1p(1e6 * x.div(x.sum(axis=1, skipna=False), axis=0)),
}


def mixed_table(rows=60, seed=0, missing=0.08):
    """Positive amounts, two columns of categories, two covariates, classes `y` that differ, and six sites."""
    random = np.random.default_rng(seed)
    y = random.integers(3, size=rows)
    age = random.normal(50, 10, rows)
    batch = random.integers(3, size=rows)
    amounts = np.exp(0.4 * noise(rows, 4, seed) + np.outer(y, [0.4, -0.3, 0, 0.1]) + (0.2 * batch + age / 50)[:, None])
    categories = pd.DataFrame(
        {
            "colour": np.array(["red", "green", "blue", "red"])[(y + random.integers(3, size=rows)) % 4],
            "size": random.choice(["big", "small"], rows, p=[0.3, 0.7]),
        }
    )
    table = pd.concat([amounts, categories], axis=1).mask(random.random((rows, 6)) < missing)
    labels = {
        "y": np.array(list("abc"))[y],
        "batch": np.array(list("pqr"))[batch],
        "site": np.resize(list("tuvwxz"), rows),
    }
    return table.assign(age=age, **labels)


def usable(table, one_hot=(), missing=None, **_):
    """The rows that a fit takes."""
    return table.dropna(subset=[*NUMBERS, *one_hot], how="all" if missing in ("mean", "half-min") else "any")


def prepared(training, rows, one_hot=(), missing=None, transform=None, covariates=(), protect=()):
    """The variables of `rows` after every step, each fitted to the `training` rows alone."""

    def variables(table):
        numbers, known = table[NUMBERS], training[NUMBERS]
        if missing == "half-min":
            numbers = numbers.fillna(known.min() / 2)
        if missing == "mean" and transform == "cpm,log1p":
            numbers = numbers.fillna(known.mean())
        parts = [STEPS[transform](numbers).fillna(STEPS[transform](known).mean())]
        for column in one_hot:
            for value, share in training[column].value_counts(normalize=True).sort_index().items():
                indicator = (table[column] == value).astype(float).mask(table[column].isna(), share)
                parts.append(indicator.rename(f"{column}={value}"))
        return pd.concat(parts, axis=1)

    if not covariates:
        return variables(rows)
    removed = pd.get_dummies(training[list(covariates)], dtype=float)
    design = np.column_stack([removed, np.ones(len(training)), *(pd.get_dummies(training[name]) for name in protect)])
    slopes = np.linalg.lstsq(design.astype(float), variables(training))[0][: removed.shape[1]]
    own = pd.get_dummies(rows[list(covariates)], dtype=float).reindex(columns=removed.columns, fill_value=0)
    return variables(rows) - (own - removed.mean()).to_numpy() @ slopes


def mixed_scales(variables):
    """The divisors of factor analysis of mixed data."""
    return variables.std() / np.sqrt(1 - variables.mean() * variables.columns.str.contains("="))


def posteriors(training, classes, rows):
    """The posteriors of LDA. A variable that is constant is left out, and so is any other such direction."""
    varies = training.std() > 1e-12
    training, rows = training.loc[:, varies], rows.loc[:, varies]
    means = training.groupby(classes.to_numpy()).mean()
    within = training - means.loc[classes].to_numpy()
    units = within.std()
    pooled = (within / units).T @ (within / units) / (len(training) - len(means))
    precision = np.linalg.pinv(pooled, 1e-10, hermitian=True)
    offsets = (rows.to_numpy()[:, None] - means.to_numpy()) / units.to_numpy()
    logs = (
        np.log(classes.value_counts().sort_index().to_numpy())
        - np.einsum("ngi,ij,ngj->ng", offsets, precision, offsets) / 2
    )
    odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def held_out_posteriors(table, folds, **steps):
    """Each row's posteriors of `y` under a fit of every step to the other folds."""
    result = pd.DataFrame(np.nan, table.index, sorted(set(table["y"])))
    rows = usable(table, **steps)
    for _, test in rows.groupby(folds[rows.index]):
        training = rows.drop(test.index)
        result.loc[test.index] = posteriors(
            prepared(training, training, **steps), training["y"], prepared(training, test, **steps)
        )
    return result
