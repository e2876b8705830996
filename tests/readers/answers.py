"""A small table of coded answers, and short ways to save a table and to summarise it."""

import numpy as np
import pandas as pd
from support import cli, written

CODES = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (60, 3)), columns=["a", "b", "c"])


def means(line):
    return cli(f"pca {line} --table descriptives").table()["mean"]


def count(line):
    return cli(f"pca {line} --k 1 --json").json()["summary"]["n"]


def saved(name, data):
    if name.endswith(".parquet"):
        data.to_parquet(name)
        return name
    return written(name, data)
