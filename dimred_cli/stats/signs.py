"""Signs and ties, settled so that the order of rows and columns decides nothing."""

from collections.abc import Sequence

import numpy as np

from dimred_cli.core.arrays import Array

ROUNDING = 1e-9


def name_order(names: Sequence[str]) -> Array:
    return np.array(sorted(range(len(names)), key=names.__getitem__), dtype=int)


def first_largest(sizes: Array, rounding: float = ROUNDING) -> Array:
    """For each column, the first row that is the largest to rounding."""
    return (sizes >= sizes.max(axis=0) * (1 - rounding)).argmax(axis=0)


def largest_entry_signs(columns: Array, rounding: float = ROUNDING) -> Array:
    """The rows must be in the order of their names."""
    leaders = columns[first_largest(np.abs(columns), rounding), np.arange(columns.shape[1])]
    return np.where(leaders < 0, -1.0, 1.0)


def tied_runs(descending: Array, rounding: float = ROUNDING) -> list[slice]:
    """The stretches of equal values, single ones included."""
    breaks = (np.flatnonzero(-np.diff(descending) > rounding * np.abs(descending[:-1])) + 1).tolist()
    return [slice(start, stop) for start, stop in zip([0, *breaks], [*breaks, len(descending)])]


def settled_basis(vectors: Array) -> Array:
    """Of the many bases of a tied eigenspace, the one whose vectors each lean most on one variable in turn."""
    remaining, turn = vectors.copy(), []
    for _ in range(vectors.shape[1]):
        row = remaining[first_largest((remaining**2).sum(axis=1))]
        turn.append(row / np.linalg.norm(row))
        remaining -= np.outer(remaining @ turn[-1], turn[-1])
    return vectors @ np.array(turn).T
