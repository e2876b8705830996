"""Journals print reliabilities on the diagonal of a correlation matrix, where they look like variances."""

import re
from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.text import listing
from dimred_cli.core.warnings import AnalysisWarning

Diagonal = Literal["as given", "reliabilities", "doubtful"]

_LOWEST_RELIABILITY = 0.3
_LOWEST_MEDIAN = 0.6


def judge_diagonal(matrix: Array, cells: Callable[[], Iterable[str]]) -> Diagonal:
    """`cells` gives the matrix as it was written. A number in brackets has been read as negative."""
    diagonal = np.diag(matrix)
    # A single item has a dash or a 1 in place of a reliability.
    given = diagonal[~np.isnan(diagonal) & (diagonal != 1)]
    if len(given) < 2 or not (np.abs(given) < 1).all() or (np.abs(matrix) > 1).any():
        return "as given"
    if (given < 0).all():
        return "reliabilities"
    if given.min() < _LOWEST_RELIABILITY or np.median(given) < _LOWEST_MEDIAN or not _is_rounded(matrix, 3):
        return "as given"
    if np.isnan(diagonal).any():
        return "reliabilities"
    # Journals give two decimals, and drop the leading zero only from numbers that cannot exceed 1.
    if _is_rounded(matrix, 2) and not any(re.match(r"\W*0[.,]", cell) for cell in cells()):
        return "reliabilities"
    return "doubtful"


def doubt_about(matrix: Array, where: str) -> AnalysisWarning:
    values = listing((f"{value:g}" for value in np.diag(matrix)), 3)
    return AnalysisWarning(
        "doubtful-diagonal",
        f"{where} was read as covariances, but its diagonal ({values}) looks like reliabilities. If it holds "
        "correlations, put brackets around those values; if they are variances, add --allow doubtful-diagonal.",
    )


def _is_rounded(matrix: Array, decimals: int) -> bool:
    return bool(np.allclose(matrix, matrix.round(decimals), rtol=0, atol=1e-7, equal_nan=True))
