"""The rules for the number of factors."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.text import counted
from dimred_cli.methods.component_rules import (
    COMPONENT_RULES,
    above,
    at_steepest_fall,
    broader,
    fall_in_words,
    map_rule,
    noise_in_words,
    parallel_on_correlations,
)
from dimred_cli.methods.rules import Alternative, Evidence, RuleResult, ScreeLines
from dimred_cli.stats.component_count import count_above, eigenvalue_ratios
from dimred_cli.stats.crossval import HeldOut
from dimred_cli.stats.extraction import Extraction, initial_communalities, max_factors, maximum_likelihood
from dimred_cli.stats.factor_count import (
    AUTO_THRESHOLDS,
    MIN_DRAWS,
    FactorCount,
    FactorPath,
    hull_ratios,
    is_sufficient,
    major_factors,
)
from dimred_cli.stats.factor_diagnostics import FitIndices, chi2_tail, fit_indices
from dimred_cli.stats.factor_solution import match_factors, rotated_solution
from dimred_cli.stats.linalg import inverse
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rotation import RotationSettings
from dimred_cli.stats.scatter import Covariance

# PART: Which of a run of quick fits deserve the full search, because a rule may turn on them.


# The chi2 rule rejects a model at this level.
LEVEL = 0.05


def close_calls(fits: Sequence[FitIndices]) -> list[int]:
    """Return each k above 0 that `chi2` or `bic` would choose if its χ² were somewhat lower. `fits` start at k = 0.

    Another local optimum exchanges one factor for a similar one, so it is allowed half of what a further factor gains.
    """
    gains = np.nan_to_num(np.abs(np.diff([fit.chi2 for fit in fits])))
    # The last model has no further factor, so it is measured by its own.
    allowances = np.append(gains, gains[-1]) / 2
    lowest_bic = np.fmin.reduce([fit.bic for fit in fits])
    first_accepted = next((k for k, fit in enumerate(fits) if fit.p_value > LEVEL), len(fits))
    calls = []
    for k in range(1, len(fits)):
        fit = fits[k]
        may_pass = k <= first_accepted and chi2_tail(max(0, fit.chi2 - allowances[k]), fit.df or 0) > LEVEL
        if may_pass or fit.bic - allowances[k] <= lowest_bic:
            calls.append(k)
    return calls


# PART: What the rules that count factors look at, beyond the eigenvalues.


# With more variables than this, fitting every possible k would take minutes.
_FEW_VARIABLES = 40
_BEYOND_PARALLEL = 3
_SALIENT_LOADING = 0.3

Output = TypeVar("Output")


class FactorEvidence(Evidence):
    @cached_property
    def sorted_correlation(self) -> Array:
        """In the order of the variables' names, so that the order of the columns changes nothing."""
        return self.correlation[np.ix_(self.by_name, self.by_name)]

    @property
    def is_singular(self) -> bool:
        return self.unit_spectrum.rank < self.covariance.size

    @cached_property
    def reduced_eigenvalues(self) -> Array:
        return reduced_eigenvalues(self.correlation)

    @cached_property
    def factor_path(self) -> FactorPath:
        return FactorPath.of(self.sorted_correlation)

    @property
    def most_tried(self) -> int:
        """The largest k that the rules fit by maximum likelihood."""
        p = len(self.correlation)
        if self.is_singular:
            raise Unavailable("maximum likelihood needs a correlation matrix that is not singular")
        if not max_factors(p):
            raise Unavailable("a factor needs at least three variables")
        if self.options.max_k or p <= _FEW_VARIABLES:
            return min(max_factors(p), self.options.max_k or p)
        return min(max_factors(p), self._most_plausible)

    @property
    def _most_plausible(self) -> int:
        return (parallel_on_correlations(self).k or 0) + _BEYOND_PARALLEL

    def for_each_k(self, work: Callable[[int], Output], count: int, label: str) -> list[Output]:
        return self.executor.refits(work, count, label, 200 * self.covariance.size**2)

    @cached_property
    def likelihood_fits(self) -> list[FitIndices]:
        """At k = 0, 1, 2..."""
        if self.why_untestable:
            raise Unavailable(self.why_untestable)
        count = self.most_tried + 1
        factor_path = self.factor_path
        plausible = self._most_plausible

        def searched(k: int) -> FitIndices:
            # Far past the true number there are many optima, all alike, and searching them is slow.
            return self._indices(
                maximum_likelihood(factor_path.correlation, k, self.options.seed if k <= plausible else None)
            )

        if not factor_path.uses_lbfgs:
            return self.for_each_k(searched, count, "Fitting")
        fits = self.for_each_k(lambda k: self._indices(factor_path.fit(k)), count, "Fitting")
        calls = close_calls(fits)
        for k, fit in zip(calls, self.for_each_k(lambda at: searched(calls[at]), len(calls), "Refitting")):
            fits[k] = fit
        return fits

    def confirms(self, k: int) -> bool:
        """Return whether the maximum likelihood model of k factors passes its test and has three variables for each.

        A pair of near-duplicate items makes a factor that passes the test too.
        """
        if self.why_untestable or self.is_singular:
            return False
        fit = self.factor_path.fit(k)
        if not self._indices(fit).p_value > LEVEL:
            return False
        p = self.covariance.size
        rotation = RotationSettings(starts=3, seed=self.options.seed)
        sizes = np.abs(rotated_solution(fit, rotation, np.arange(p), np.ones(p)).pattern)
        belongs = (sizes >= _SALIENT_LOADING) | (sizes == sizes.max(axis=1, keepdims=True))
        return bool(belongs.sum(axis=0).min() >= 3)

    def _indices(self, fit: Extraction) -> FitIndices:
        return fit_indices(self.sorted_correlation, fit.loadings, fit.uniquenesses, self.covariance.n, False)


def reduced_eigenvalues(correlation: Array) -> Array:
    """With squared multiple correlations on the diagonal, or each variable's largest if the matrix is singular."""
    return np.linalg.eigvalsh(correlation - np.diag(1 - initial_communalities(correlation)))[::-1]


# PART: The rules that count factors by holding eigenvalues against simulated ones.


def parallel_smc_rule(evidence: FactorEvidence) -> RuleResult:
    if evidence.is_singular:
        raise Unavailable("the correlation matrix is singular, so it has no squared multiple correlations")
    values = evidence.reduced_eigenvalues
    noise = evidence.noise(standardize=True, reduced=True)
    # Far down both lines are negative, and a negative eigenvalue is no factor.
    k = count_above(values, noise.line.clip(0))
    reason = above(k, noise_in_words(evidence, noise), "reduced eigenvalue")
    curves = {"reduced": values, "reduced_noise": noise.line}
    return RuleResult("parallel-smc", k, reason, curves, ScreeLines("reduced", values, noise.line))


def nest_rule(evidence: FactorEvidence) -> RuleResult:
    """`nest`. It makes as many draws at each k as `parallel-smc` does."""
    most = evidence.most_tried
    values = evidence.unit_spectrum.values
    draws = evidence.noise(standardize=True, reduced=True).draws
    if draws < MIN_DRAWS:
        raise Unavailable(f"a test at 5% needs --draws {MIN_DRAWS} or more")
    covariance = evidence.covariance
    # Eigenvalue k + 1 of k factors and noise is at most the first of the noise alone, so those above that need no test.
    certain = count_above(values, float(evidence.noise(standardize=True).line[0]))
    for k in range(certain, most + 1):
        if is_sufficient(evidence.factor_path.fit(k), values[k], covariance, draws, evidence.options.seed):
            reason = (
                f"eigenvalue {k + 1} is the first that the factors before it account for ({counted(draws, 'draw')})"
            )
            return RuleResult("nest", k, reason)
    return RuleResult("nest", most, f"no model of up to {counted(most, 'factor')} accounts for the next eigenvalue")


# PART: Judging a number of factors on rows that the fit did not see.


def likelihood_rule(evidence: FactorEvidence) -> RuleResult:
    """`cv` for factors."""
    count = evidence.most_tried + 1
    by_name = evidence.by_name
    folds = evidence.folds("complete")

    def split(rest: Moments, held: Moments) -> tuple[FactorPath, HeldOut]:
        training = _regular(rest, by_name)
        return FactorPath.of(training.correlation), HeldOut.of(training, held.subset(by_name))

    splits = folds.map(split, evidence.executor)

    def held_out(k: int) -> float:
        total = 0.0
        for factor_path, held in splits:
            fit = factor_path.fit(k)
            total += held.log_likelihood(fit.loadings, fit.uniquenesses)
        return total

    means = np.array(evidence.for_each_k(held_out, count, "Cross-validating")) / folds.sizes.sum()
    k = int(means.argmax())
    reason = f"held-out rows are likeliest under {counted(k, 'factor')} ({len(folds.sizes):,} folds)"
    return RuleResult("cv", k, reason, {"cv_log_likelihood": means[1:]})


def stability(evidence: FactorEvidence) -> Array:
    """For k = 1, 2..., the lowest congruence between the varimax factors of two halves of the rows."""
    folds = evidence.folds("complete")
    count = evidence.most_tried
    halves = [FactorPath.of(_regular(half, evidence.by_name).correlation) for half in folds.halves()]
    rotation = RotationSettings(starts=3, seed=evidence.options.seed)
    order = np.arange(len(evidence.by_name))
    units = np.ones(len(order))

    def congruence(at: int) -> float:
        first, second = (rotated_solution(half.fit(at + 1), rotation, order, units).pattern for half in halves)
        _, congruences = match_factors(first, second)
        return congruences.min()

    return np.array(evidence.for_each_k(congruence, count, "Splitting in half"))


def _regular(moments: Moments, by_name: Array) -> Covariance:
    covariance = moments.subset(by_name).covariance()
    if not covariance.deviations.all() or inverse(covariance.correlation) is None:
        raise Unavailable("part of the rows gives a singular correlation matrix")
    return covariance


# PART: `auto` for factors, with the broader and narrower solutions that the data also supports.


def auto_factors(evidence: FactorEvidence) -> RuleResult:
    covariance = evidence.covariance
    eigenvalues = evidence.unit_spectrum.values
    reduced = evidence.reduced_eigenvalues
    components = parallel_on_correlations(evidence)
    has_enough_rows = not evidence.is_singular and covariance.n > covariance.size + 1
    start = parallel_smc_rule(evidence) if has_enough_rows else components
    most = min(evidence.options.max_k or len(eigenvalues), len(eigenvalues), max(1, max_factors(covariance.size)))
    candidates = min(start.k or 0, most)
    if not candidates:
        return replace(start, rule="auto")
    count = major_factors(eigenvalues, reduced, candidates, components.k or 0)
    reason = start.reason
    if candidates != start.k:
        reason += f", no more than {most} can be kept"
    if count.k < candidates and has_enough_rows and evidence.confirms(candidates):
        count = FactorCount(candidates)
        reason += ", and the chi-square test does not reject that many factors"
    elif count.k < candidates:
        reason += f", and {_standard_met(count)}"
    doubt = None
    if eigenvalue_ratios(eigenvalues)[count.k - 1] < AUTO_THRESHOLDS.steep_ratio:
        doubt = fall_in_words(eigenvalues, count.k).replace(" is ", " is only ")
    alternatives = _alternatives(evidence, count.k, candidates, most)
    return replace(start, rule="auto", k=count.k, reason=reason, alternatives=alternatives, doubt=doubt)


def _standard_met(count: FactorCount) -> str:
    if count.is_large or count.is_steep:
        return f"those after number {count.k} are small or not set apart"
    return "none after the first is both large and set apart"


def _alternatives(evidence: FactorEvidence, k: int, candidates: int, most: int) -> tuple[Alternative, ...]:
    """MAP is the named rule that is most often right on real instruments, so it comes first on its side of k."""
    eigenvalues = evidence.unit_spectrum.values
    by_map = []
    with suppress(Unavailable):
        answer = map_rule(evidence)
        if answer.k and answer.k <= most:
            by_map.append(Alternative(answer.k, answer.reason))
    return (*by_map, *broader(eigenvalues, k), *at_steepest_fall(eigenvalues, k + 1, candidates))


# PART: The rules for the number of factors.


_INDICES = ("chi2", "df", "p_value", "rmsea", "tli", "cfi", "bic", "rmsr")
# The hull needs a model on each side of a corner, and with fewer it could only ever choose 1.
_MIN_ON_THE_HULL = 3


def chi2_rule(evidence: FactorEvidence) -> RuleResult:
    fits = evidence.likelihood_fits
    for k, fit in enumerate(fits):
        if fit.p_value > LEVEL:
            reason = f"the smallest model that the chi-square test does not reject (p = {fit.p_value:.3f})"
            return RuleResult("chi2", k, reason, _index_curves(fits))
    rejected = sum(fit.p_value <= LEVEL for fit in fits)
    reason = "too few rows"
    if rejected:
        reason = f"the chi-square test rejects every model up to {counted(rejected - 1, 'factor')}"
    return RuleResult("chi2", None, reason, _index_curves(fits))


def bic_rule(evidence: FactorEvidence) -> RuleResult:
    fits = evidence.likelihood_fits
    values = np.array([fit.bic for fit in fits])
    if np.isnan(values).all():
        raise Unavailable("too few rows")
    k = int(np.nanargmin(values))
    reason = f"the lowest BIC ({values[k]:,.1f}) of 0 to {counted(len(fits) - 1, 'factor')}"
    return RuleResult("bic", k, reason, _index_curves(fits))


def hull_rule(evidence: FactorEvidence) -> RuleResult:
    """The models go to one beyond parallel analysis, and are judged by CFI."""
    fits = evidence.likelihood_fits
    above_noise = parallel_smc_rule(evidence)
    if not above_noise.k:
        return RuleResult("hull", 0, above_noise.reason)
    fits = fits[: 1 + max(above_noise.k + 1, _MIN_ON_THE_HULL)]
    if len(fits) < _MIN_ON_THE_HULL:
        raise Unavailable("comparing one factor with two needs five variables, and no --max-k 1")
    ratios = hull_ratios(np.nan_to_num([fit.cfi for fit in fits]), -np.array([fit.df for fit in fits]))
    if np.isnan(ratios).all():
        raise Unavailable("the fit has no bend")
    k = int(np.nanargmax(ratios))
    reason = f"of the models with up to {len(fits) - 1} factors, the gain in CFI slows most after {k}"
    return RuleResult("hull", k, reason)


def _index_curves(fits: Sequence[FitIndices]) -> dict[str, Array]:
    return {name: np.array([getattr(fit, name) for fit in fits[1:]]) for name in _INDICES}


FACTOR_RULES: dict[str, Callable[[FactorEvidence], RuleResult]] = {
    **COMPONENT_RULES,
    "auto": auto_factors,
    "cv": likelihood_rule,
    "parallel-smc": parallel_smc_rule,
    "chi2": chi2_rule,
    "bic": bic_rule,
    "hull": hull_rule,
    "nest": nest_rule,
}
