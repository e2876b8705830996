"""The rules for k that fit factor models."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dimred_cli.analysis import spectrum_rules
from dimred_cli.analysis.evidence import Answer, Evidence
from dimred_cli.analysis.heldout_rules import for_each_fold
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.words import counted
from dimred_cli.stats.factor.count import supported_count
from dimred_cli.stats.factor.extraction import METHODS, Extraction, most_factors
from dimred_cli.stats.factor.indices import FitIndices, fit_indices
from dimred_cli.stats.factor.matching import matched
from dimred_cli.stats.factor.rotation import RotationSettings
from dimred_cli.stats.factor.solution import solve
from dimred_cli.stats.matrices import inverse
from dimred_cli.stats.moments.covariance import Covariance
from dimred_cli.stats.moments.merging import merged
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.spectrum.crossval import log_likelihood
from dimred_cli.system.resources import require_memory

# With more variables than this, fitting every possible k would take minutes.
_FEW_VARIABLES = 40
_BEYOND_PARALLEL = 3
_INDICES = ("chi2", "df", "p_value", "rmsea", "tli", "cfi", "bic", "rmsr")


def auto(evidence: Evidence) -> Answer:
    enough_rows = not evidence.is_singular and evidence.covariance.n > evidence.covariance.size + 1
    start = (
        spectrum_rules.parallel_smc(evidence) if enough_rows else spectrum_rules.parallel(evidence, standardize=True)
    )
    covariance, options, above_noise = evidence.covariance, evidence.options, start.k or 0
    # Correlations estimated from categories vary as if from fewer rows.
    n = covariance.n / (1 if covariance.inflation is None else float(np.mean(covariance.inflation**2)) ** 2)
    most = min(options.max_k or covariance.size, evidence.unit_spectrum.rank)
    k = supported_count(evidence.sorted_correlation, above_noise, most, n, options.seed)
    if k == min(above_noise, most):
        outcome = ", and each factor has three or more variables" * bool(k)
    elif k > above_noise:
        outcome = f", but the variables fall into {counted(k, 'distinct group')} of three or more, which fit better"
    else:
        outcome = (
            f", but the variables form {f'only {k}' if k else 'no'} distinct group{'s' * (k != 1)} of three or more"
        )
    return Answer("auto", k, start.reason + outcome, start.curves)


def _most_tried(evidence: Evidence) -> int:
    p = len(evidence.correlation)
    if evidence.is_singular:
        raise Unavailable("maximum likelihood needs a correlation matrix that is not singular")
    if not most_factors(p):
        raise Unavailable("a factor needs at least three variables")
    if evidence.options.max_k or p <= _FEW_VARIABLES:
        return min(most_factors(p), evidence.options.max_k or p)
    return min(most_factors(p), _most_plausible(evidence))


def _most_plausible(evidence: Evidence) -> int:
    return (spectrum_rules.parallel(evidence, standardize=True).k or 0) + _BEYOND_PARALLEL


def _for_each_k(evidence: Evidence, work: Callable[[int], Any], count: int, label: str) -> list[Any]:
    return evidence.engine.refits(work, count, label, 200 * evidence.covariance.size**2)


def _extract(correlation: Array, k: int, seed: int | None = None) -> Extraction:
    p = len(correlation)
    return METHODS["ml"].extract(correlation, np.ones(p), k, seed) if k else Extraction(np.empty((p, 0)), np.ones(p))


def _fits(evidence: Evidence) -> list[FitIndices]:
    """At k = 0, 1, 2..."""
    correlation = evidence.sorted_correlation
    if not evidence.fits:
        count, plausible, seed = _most_tried(evidence) + 1, _most_plausible(evidence), evidence.options.seed

        def fitted(k: int) -> Extraction:
            # Far past the true number there are many optima, all alike, and searching them is slow.
            return _extract(correlation, k, seed if k <= plausible else None)

        evidence.fits.update(enumerate(_for_each_k(evidence, fitted, count, "Fitting")))
    n = evidence.covariance.n
    return [fit_indices(correlation, fit.loadings, fit.uniquenesses, n, False) for fit in evidence.fits.values()]


def _index_curves(fits: Sequence[FitIndices]) -> dict[str, Array]:
    return {name: np.array([getattr(fit, name) for fit in fits[1:]]) for name in _INDICES}


def chi2(evidence: Evidence) -> Answer:
    fits = _fits(evidence)
    for k, fit in enumerate(fits):
        if fit.p_value > 0.05:
            reason = f"the smallest model that the chi-square test does not reject (p = {fit.p_value:.3f})"
            return Answer("chi2", k, reason, _index_curves(fits))
    tested = sum(fit.p_value <= 0.05 for fit in fits) - 1
    reason = (
        f"the chi-square test rejects every model up to {counted(tested, 'factor')}" if tested >= 0 else "too few rows"
    )
    return Answer("chi2", None, reason, _index_curves(fits))


def bic(evidence: Evidence) -> Answer:
    fits = _fits(evidence)
    if np.isnan(values := np.array([fit.bic for fit in fits])).all():
        raise Unavailable("too few rows")
    k = int(np.nanargmin(values))
    return Answer(
        "bic", k, f"the lowest BIC ({values[k]:,.1f}) of 0 to {counted(len(fits) - 1, 'factor')}", _index_curves(fits)
    )


def _regular(moments: Moments, by_name: Array) -> Covariance:
    covariance = moments.subset(by_name).covariance()
    if not covariance.deviations.all() or inverse(covariance.correlation) is None:
        raise Unavailable("part of the rows gives a singular correlation matrix")
    return covariance


def likelihood(evidence: Evidence) -> Answer:
    assert evidence.dataset
    count, by_name = _most_tried(evidence) + 1, evidence.by_name
    parts = list(evidence.dataset.folds("plain")[1].values())
    require_memory(4 * len(parts) * len(by_name) ** 2, "Keeping a matrix for each fold", "Use fewer folds.")
    splits = for_each_fold(evidence.engine, parts, lambda rest, held: (_regular(rest, by_name), held.subset(by_name)))

    def held_out(k: int) -> float:
        fits = ((training, _extract(training.correlation, k), held) for training, held in splits)
        return sum(
            log_likelihood(training, fit.loadings @ fit.loadings.T + np.diag(fit.uniquenesses), held)
            for training, fit, held in fits
        )

    means = np.array(_for_each_k(evidence, held_out, count, "Cross-validating")) / sum(part.n for part in parts)
    k = int(means.argmax())
    reason = f"held-out rows are likeliest under {counted(k, 'factor')} ({len(parts):,} folds)"
    return Answer("cv", k, reason, {"cv_log_likelihood": means[1:]})


def stability(evidence: Evidence) -> Array:
    """For each k, the lowest congruence between the varimax factors of two halves of the rows."""
    assert evidence.dataset
    count, parts = _most_tried(evidence), list(evidence.dataset.folds("plain")[1].values())
    halves = [_regular(merged(parts[first::2]), evidence.by_name).correlation for first in (0, 1)]
    rotation, order = RotationSettings(starts=3, seed=evidence.options.seed), np.arange(len(evidence.by_name))

    def congruence(at: int) -> float:
        patterns = (solve(half, at + 1, "ml", rotation, order, restarts=False).pattern for half in halves)
        return matched(*patterns)[1].min()

    return np.array(_for_each_k(evidence, congruence, count, "Splitting in half"))
