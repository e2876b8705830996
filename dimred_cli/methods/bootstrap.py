"""Percentile intervals for factor loadings (Efron 1979), from refits on resampled rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.factors import Factors
from dimred_cli.rows.passes import InMemoryRows
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.extraction import METHODS
from dimred_cli.stats.factor_solution import matched
from dimred_cli.stats.linalg import inverse
from dimred_cli.stats.rows import Rows, row_hashes, stacked, text_hashes
from dimred_cli.summary.guard import Guard
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.summary import Recipe, Summary


@dataclass(frozen=True)
class Intervals:
    # Variables by factors: the 2.5th and the 97.5th percentile.
    low: Array
    high: Array
    warnings: tuple[AnalysisWarning, ...]


@dataclass(frozen=True)
class _Population:
    """Distinct rows in an order of their own, so that neither shuffling nor weighting them changes the draws."""

    rows: Rows
    copies: Array

    @classmethod
    def of(cls, summary: Summary) -> "_Population":
        assert summary.rows
        rows = stacked(summary.rows.batches)
        rows = rows.answered() if summary.recipe.missing.keeps_incomplete_rows else rows.complete()
        hashes = row_hashes(rows.values, text_hashes(summary.variables))
        if summary.recipe.has_sampling_weights:
            return cls(rows.at(np.lexsort((rows.each_weight, hashes))), np.ones(len(rows)))
        _, firsts, which = np.unique(hashes, return_index=True, return_inverse=True)
        return cls(Rows(rows.values[firsts], rows.has_missing), np.bincount(which, rows.each_weight))

    def resampled(self, random: "np.random.Generator") -> Rows:
        counts = random.multinomial(round(self.copies.sum()), self.copies / self.copies.sum())
        weights = counts * self.rows.each_weight / self.rows.each_weight.mean()
        return Rows(self.rows.values, self.rows.has_missing, weights).weighted()


def loading_intervals(summary: Summary, factors: Factors, count: int, executor: Executor) -> Intervals:
    population = _Population.of(summary)
    work = partial(_refit, factors, summary.recipe, population)
    refits = executor.refits(work, count, "Bootstrapping", 40 * population.rows.values.size)
    patterns = [pattern for pattern in refits if pattern is not None]
    failures = (
        f"{count - len(patterns):,} of {count:,} bootstrap refits failed "
        "(a constant variable, a singular matrix or no convergence)"
    )
    if 2 * len(patterns) <= count:
        remedy = "Use more rows, or leave out --bootstrap."
        if METHODS[factors.settings.method].needs_inverse and not summary.recipe.missing.infers_gaps:
            remedy = "Use more rows, or --method minres, which can fit a singular matrix."
        raise DataError(f"{failures}, so there are no intervals. {remedy}")
    warnings = []
    if len(patterns) < count:
        warnings.append(
            AnalysisWarning("bootstrap-failures", f"{failures} and were left out. The intervals may be too narrow.")
        )
    low, high = np.quantile(patterns, [0.025, 0.975], axis=0)
    return Intervals(low, high, tuple(warnings))


def _refit(whole: Factors, recipe: Recipe, population: _Population, number: int) -> Array | None:
    """One draw's pattern in the order and signs of the whole's, or None if it cannot be fitted."""
    settings = whole.settings
    reference = whole.alignment.reference if whole.alignment else None
    rows = population.resampled(np.random.default_rng([settings.seed, number]))
    try:
        matrix = _matrix_of(rows, whole.matrix, recipe)
        if METHODS[settings.method].needs_inverse and inverse(matrix.covariance.correlation) is None:
            return None
        draw = Factors.of(matrix, whole.k, settings, whole.is_singular, restarts=False, reference=reference)
    except DataError:
        return None
    pattern, _ = matched(draw.solution.pattern, whole.solution.pattern)
    return draw.in_units(pattern) if draw.solution.converged else None


def _matrix_of(rows: Rows, whole: Matrix, recipe: Recipe) -> Matrix:
    rows, pearson = recipe.missing.estimate_in_draw(rows, whole)
    if not pearson.deviations.all():
        raise DataError("A variable is constant in this draw.")
    matrix = Matrix(whole.variables, pearson, pearson, whole.standardize, None)
    if measure := recipe.correlation.measure:
        matrix = measure(InMemoryRows([rows]), Rows.weighted, Guard()).replacing(matrix)
    return matrix.positive_definite()
