"""The rules for the number of factors."""

from collections.abc import Callable, Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.words import counted
from dimred_cli.methods.choosing.answers import Answer
from dimred_cli.methods.choosing.rulebook import COMPONENT_RULES
from dimred_cli.methods.fa.counting.auto import auto_factors
from dimred_cli.methods.fa.counting.close_calls import LEVEL
from dimred_cli.methods.fa.counting.evidence import FactorEvidence
from dimred_cli.methods.fa.counting.heldout import likelihood
from dimred_cli.methods.fa.counting.noise_rules import next_eigenvalue, parallel_smc
from dimred_cli.stats.factor.counting.hull import hull_ratios
from dimred_cli.stats.factor.indices import FitIndices

_INDICES = ("chi2", "df", "p_value", "rmsea", "tli", "cfi", "bic", "rmsr")
# The hull needs a model on each side of a corner, and with fewer it could only ever choose 1.
_FEWEST_ON_THE_HULL = 3


def chi2(evidence: FactorEvidence) -> Answer:
    fits = evidence.likelihood_fits
    for k, fit in enumerate(fits):
        if fit.p_value > LEVEL:
            reason = f"the smallest model that the chi-square test does not reject (p = {fit.p_value:.3f})"
            return Answer("chi2", k, reason, _index_curves(fits))
    rejected = sum(fit.p_value <= LEVEL for fit in fits)
    reason = "too few rows"
    if rejected:
        reason = f"the chi-square test rejects every model up to {counted(rejected - 1, 'factor')}"
    return Answer("chi2", None, reason, _index_curves(fits))


def bic(evidence: FactorEvidence) -> Answer:
    fits = evidence.likelihood_fits
    values = np.array([fit.bic for fit in fits])
    if np.isnan(values).all():
        raise Unavailable("too few rows")
    k = int(np.nanargmin(values))
    reason = f"the lowest BIC ({values[k]:,.1f}) of 0 to {counted(len(fits) - 1, 'factor')}"
    return Answer("bic", k, reason, _index_curves(fits))


def hull(evidence: FactorEvidence) -> Answer:
    """The models go to one beyond parallel analysis, and are judged by CFI."""
    fits = evidence.likelihood_fits
    above_noise = parallel_smc(evidence)
    if not above_noise.k:
        return Answer("hull", 0, above_noise.reason)
    fits = fits[: 1 + max(above_noise.k + 1, _FEWEST_ON_THE_HULL)]
    if len(fits) < _FEWEST_ON_THE_HULL:
        raise Unavailable("comparing one factor with two needs five variables, and no --max-k 1")
    ratios = hull_ratios(np.nan_to_num([fit.cfi for fit in fits]), -np.array([fit.df for fit in fits]))
    if np.isnan(ratios).all():
        raise Unavailable("the fit has no bend")
    k = int(np.nanargmax(ratios))
    reason = f"of the models with up to {len(fits) - 1} factors, the gain in CFI slows most after {k}"
    return Answer("hull", k, reason)


def _index_curves(fits: Sequence[FitIndices]) -> dict[str, Array]:
    return {name: np.array([getattr(fit, name) for fit in fits[1:]]) for name in _INDICES}


FACTOR_RULES: dict[str, Callable[[FactorEvidence], Answer]] = {
    **COMPONENT_RULES,
    "auto": auto_factors,
    "cv": likelihood,
    "parallel-smc": parallel_smc,
    "chi2": chi2,
    "bic": bic,
    "hull": hull,
    "nest": next_eigenvalue,
}
