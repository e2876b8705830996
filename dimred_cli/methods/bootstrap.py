"""Percentile intervals for factor loadings (Efron 1979), from refits on resampled rows."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.factors import Factors
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.process import require_memory
from dimred_cli.stats.extraction import METHODS
from dimred_cli.stats.factor_solution import match_factors
from dimred_cli.stats.linalg import inverse
from dimred_cli.stats.rows import Rows, stacked
from dimred_cli.summary.dataset import Dataset, preprocess
from dimred_cli.summary.passes import InMemoryRows


class Intervals(NamedTuple):
    """The 2.5th and the 97.5th percentile of each loading, as variables by factors."""

    low: Array
    high: Array
    warnings: tuple[AnalysisWarning, ...]


def loading_intervals(data: Dataset, factors: Factors, count: int, executor: Executor) -> Intervals:
    """Return 95% intervals for the loadings from this many bootstrap refits, or raise if half of the refits fail."""
    require_memory(3 * count * factors.pattern.size, f"--bootstrap {count}", "Use fewer refits.")
    rows, copies = _distinct_rows(data)
    refits = executor.refits(
        partial(_refit, data, factors, rows, copies), count, "Bootstrapping", 40 * len(rows) * len(data.schema.columns)
    )
    patterns = [pattern for pattern in refits if pattern is not None]
    failures = (
        f"{count - len(patterns):,} of {count:,} bootstrap refits failed "
        "(a constant variable, a singular matrix or no convergence)"
    )
    if 2 * len(patterns) <= count:
        remedy = "Use more rows, or leave out --bootstrap."
        if METHODS[factors.options.method].needs_inverse and data.options.missing != "em":
            remedy = "Use more rows, or --method minres, which can fit a singular matrix."
        raise DataError(f"{failures}, so there are no intervals. {remedy}")
    warning = AnalysisWarning("bootstrap-failures", f"{failures} and were left out. The intervals may be too narrow.")
    low, high = np.quantile(patterns, [0.025, 0.975], axis=0)
    return Intervals(low, high, (warning,) if len(patterns) < count else ())


def _distinct_rows(data: Dataset) -> tuple[Rows, Array]:
    """Return the distinct rows to draw from, and the number of copies of each. Sampling weights keep equal rows apart.

    The rows are sorted by their hashes, so that neither shuffling the input nor merging its copies changes the draws.
    """
    assert isinstance(data.rows, InMemoryRows)
    rows = stacked(data.rows.batches).without_target()
    rows = rows.with_any_value() if data.options.keeps_incomplete_rows else rows.complete()
    hashes = rows.hashes(data.schema.salts)
    if data.schema.sampling_weights:
        return rows.at(np.lexsort((rows.each_weight, hashes))), np.ones(len(rows))
    _, firsts, which = np.unique(hashes, return_index=True, return_inverse=True)
    return replace(rows.at(firsts), weights=None), np.bincount(which, rows.each_weight)


def _refit(data: Dataset, whole: Factors, rows: Rows, copies: Array, number: int) -> Array | None:
    """Return the loadings of bootstrap draw `number`, in the order and signs of `whole`, or None if the fit fails."""
    # A draw's weights count copies, whatever the sample's weights are.
    options = replace(whole.options, sampling_weights=None)
    counts = np.random.default_rng([options.seed, number]).multinomial(round(copies.sum()), copies / copies.sum())
    draw = replace(rows, weights=counts * rows.each_weight / rows.each_weight.mean()).with_positive_weight()
    reference = whole.alignment.reference if whole.alignment else None
    try:
        prepared = preprocess(data.summary.resampled(draw, options), options, whole=data.preprocessor)
        matrix = prepared.matrix
        is_singular = METHODS[options.method].needs_inverse and inverse(matrix.covariance.correlation) is None
        if is_singular or not prepared.preprocessor.converged:
            return None
        factors = Factors.of(matrix, whole.k, options, whole.is_singular, restarts=False, reference=reference)
    except DataError:
        return None
    pattern, _ = match_factors(factors.solution.pattern, whole.solution.pattern)
    return factors.in_units(pattern) if factors.solution.converged else None
