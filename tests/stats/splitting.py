"""Small tables, and random ways to split their rows, for the tests of statistics that merge."""

from functools import reduce
from operator import add

import numpy as np
from hypothesis import strategies as st

N = 30
LABELS = ["a", "b", "c"]


@st.composite
def splits(draw):
    """The positions of the rows in each part, some of which may be empty."""
    order = np.random.default_rng(draw(st.integers(0, 999))).permutation(N)
    cuts = sorted(draw(st.lists(st.integers(0, N), max_size=8)))
    return np.split(order, cuts)


def values_of(p, incomplete=False):
    random = np.random.default_rng(p)
    values = random.standard_normal((N, p)) + np.arange(p)
    if incomplete:
        values[random.random((N, p)) < 0.25] = np.nan
    return values


def weights_of(weighted):
    return np.resize([1.0, 4, 2, 1, 3], N) if weighted else None


def total(parts):
    return reduce(add, parts)
