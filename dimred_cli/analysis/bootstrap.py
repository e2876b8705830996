"""Percentile intervals for factor loadings, from refits on resampled rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_cli.analysis.correlations import CORRELATIONS, Ingredients, positive_definite
from dimred_cli.analysis.fa_findings import Findings, fit_factors, units_of
from dimred_cli.analysis.job import Job
from dimred_cli.analysis.passes import Held
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import FaOptions
from dimred_cli.core.table import Table
from dimred_cli.stats.factor.extraction import METHODS
from dimred_cli.stats.factor.matching import matched
from dimred_cli.stats.matrices import inverse
from dimred_cli.stats.moments.hashing import row_hashes, text_hashes
from dimred_cli.stats.moments.pairwise import ColumnMeans
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.rows import Rows, stacked
from dimred_cli.system.resources import require_memory


@dataclass(frozen=True)
class _Population:
    """Distinct rows in an order of their own, so that neither shuffling nor weighting them changes the draws."""

    rows: Rows
    copies: Array

    @classmethod
    def of(cls, found: Findings) -> "_Population":
        dataset, options = found.matrix.dataset, found.options
        assert dataset and isinstance(dataset.rows, Held)
        rows = stacked(dataset.rows.blocks)
        rows = rows.weighted() if options.missing == "mean" else rows.complete()
        hashes = row_hashes(rows.values, text_hashes(found.variables))
        if options.sampling_weights:
            return cls(rows.at(np.lexsort((rows.each_weight, hashes))), np.ones(len(rows)))
        _, firsts, which = np.unique(hashes, return_index=True, return_inverse=True)
        return cls(Rows(rows.values[firsts], rows.has_gaps), np.bincount(which, rows.each_weight))

    def resampled(self, random: "np.random.Generator") -> Rows:
        counts = random.multinomial(round(self.copies.sum()), self.copies / self.copies.sum())
        weights = counts * self.rows.each_weight / self.rows.each_weight.mean()
        rows = Rows(self.rows.values, self.rows.has_gaps, weights).weighted()
        return rows.filled(ColumnMeans.of(rows).means if rows.has_gaps else None)


def _refit(found: Findings, population: _Population, number: int) -> Array | None:
    options, matrix = found.options, found.matrix
    rows = population.resampled(np.random.default_rng([options.seed, number]))

    def ignore(code: str, message: str) -> None:
        """A resample's warnings are not the data's."""

    try:
        pearson = Moments.of(rows).covariance()
        if not pearson.deviations.all():
            return None
        given = Ingredients(found.variables, pearson, Held([rows]), Rows.weighted, ignore)
        covariance = positive_definite(CORRELATIONS[options.correlation](given)[0], ignore)
        if METHODS[options.method].needs_inverse and inverse(covariance.correlation) is None:
            return None
        solution = fit_factors(covariance, found.k, options, matrix.by_name, matrix.standardize, restarts=False)
    except DataError:
        return None
    pattern = matched(solution.pattern, found.solution.pattern)[0]
    return pattern * units_of(covariance, matrix.standardize)[:, None] if solution.converged else None


def loading_intervals(job: Job[FaOptions], found: Findings) -> Table:
    count, population = job.options.bootstrap or 0, _Population.of(found)
    require_memory(3 * count * found.pattern.size, f"--bootstrap {count}", "Use fewer refits.")
    work = partial(_refit, found, population)
    refits = job.engine.refits(work, count, "Bootstrapping", 40 * population.rows.values.size)
    patterns = [pattern for pattern in refits if pattern is not None]
    cause = "a constant variable, a singular matrix or no convergence"
    if 2 * len(patterns) <= count:
        raise DataError(
            f"{count - len(patterns):,} of {count:,} bootstrap refits failed ({cause}), so there are no "
            "intervals. Use more rows, a lower --k, or --method minres."
        )
    if len(patterns) < count:
        message = f"{count - len(patterns):,} of {count:,} bootstrap refits failed ({cause}) and were left out."
        job.warn("bootstrap-failures", f"{message} The intervals may be too narrow.")
    low, high = np.quantile(patterns, [0.025, 0.975], axis=0)
    return Table.of(
        variable=[name for name in found.variables for _ in found.names],
        factor=found.names * len(found.variables),
        estimate=found.pattern.ravel(),
        low=low.ravel(),
        high=high.ravel(),
    )
