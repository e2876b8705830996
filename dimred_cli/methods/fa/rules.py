"""The rules for the number of factors."""

from collections.abc import Callable, Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.words import counted
from dimred_cli.methods.choosing import spectrum_rules
from dimred_cli.methods.choosing.answers import Answer, ScreeLines
from dimred_cli.methods.choosing.rulebook import COMPONENT_RULES
from dimred_cli.methods.fa.close_calls import LEVEL
from dimred_cli.methods.fa.evidence import FactorEvidence, reduced_eigenvalues
from dimred_cli.methods.fa.heldout import likelihood
from dimred_cli.stats.factor.count import supported_count
from dimred_cli.stats.factor.indices import FitIndices
from dimred_cli.stats.spectrum.rules import leading_run

_INDICES = ("chi2", "df", "p_value", "rmsea", "tli", "cfi", "bic", "rmsr")


def auto(evidence: FactorEvidence) -> Answer:
    covariance = evidence.covariance
    has_enough_rows = not evidence.is_singular and covariance.n > covariance.size + 1
    start = parallel_smc(evidence) if has_enough_rows else spectrum_rules.parallel_on_correlations(evidence)
    above_noise = start.k or 0
    n = covariance.n
    if covariance.inflation is not None:
        # Correlations estimated from categories vary as if from fewer rows.
        n /= float(np.mean(covariance.inflation**2)) ** 2
    most = min(evidence.settings.max_k or covariance.size, evidence.unit_spectrum.rank)
    k = supported_count(evidence.sorted_correlation, above_noise, most, n, evidence.settings.seed)
    # The count is settled on other models than the one that is then fitted, so nothing is said of that one's factors.
    outcome = ""
    if k != min(above_noise, most):
        favoured = counted(k, "factor") if k else "no factors"
        outcome = f", but a comparison of simple models, with each variable on one factor, favours {favoured}"
    elif k < above_noise:
        outcome = f", but no more than {k} could be tried"
    return Answer("auto", k, start.reason + outcome, start.curves, start.scree)


def parallel_smc(evidence: FactorEvidence) -> Answer:
    if evidence.is_singular:
        raise Unavailable("the correlation matrix is singular, so it has no squared multiple correlations")
    values = reduced_eigenvalues(evidence.correlation)
    noise = evidence.noise(standardize=True, reduced=True)
    # Far down both lines are negative, and a negative eigenvalue is no factor.
    k = leading_run(values, noise.line.clip(0))
    reason = spectrum_rules.above(k, spectrum_rules.noise_in_words(evidence, noise), "reduced eigenvalue")
    curves = {"reduced": values, "reduced_noise": noise.line}
    return Answer("parallel-smc", k, reason, curves, ScreeLines("reduced", values, noise.line))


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


def _index_curves(fits: Sequence[FitIndices]) -> dict[str, Array]:
    return {name: np.array([getattr(fit, name) for fit in fits[1:]]) for name in _INDICES}


FACTOR_RULES: dict[str, Callable[[FactorEvidence], Answer]] = {
    **COMPONENT_RULES,
    "auto": auto,
    "cv": likelihood,
    "parallel-smc": parallel_smc,
    "chi2": chi2,
    "bic": bic,
}
