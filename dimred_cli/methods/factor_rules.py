"""The rules for the number of common factors. `FACTOR_RULES`, at the end, lists them by name."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.phrases import Phrase, phrase, plural
from dimred_cli.core.text import counted
from dimred_cli.methods.component_rules import (
    COMPONENT_RULES,
    draws_in_words,
    map_rule,
    noise_in_words,
    parallel_rule,
    smaller_alternative,
    steepest_drop,
)
from dimred_cli.methods.rules import Alternative, RuleInputs, RuleResult, limited
from dimred_cli.stats.component_count import count_above, eigenvalue_ratios
from dimred_cli.stats.crossval import HeldOut
from dimred_cli.stats.extraction import Extraction, initial_communalities, max_factors, maximum_likelihood
from dimred_cli.stats.factor_count import (
    AUTO_THRESHOLDS,
    MIN_DRAWS,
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

# The chi-square test rejects a model at this level.
_SIGNIFICANCE_LEVEL = 0.05
# With more variables than this, fitting every possible k would take minutes.
_MAX_VARIABLES_FOR_EVERY_K = 40
# Up to this many factors more than parallel analysis finds are plausible.
_MARGIN_OVER_PARALLEL = 3
_SALIENT_LOADING = 0.3
# The hull needs a model on each side of a corner, and with fewer models it could only ever choose 1.
_MIN_HULL_MODELS = 3
# The fit indices that go into the `curves` table.
_INDICES = ("chi2", "df", "p_value", "rmsea", "tli", "cfi", "bic", "rmsr")

Output = TypeVar("Output")


class FactorRuleInputs(RuleInputs):
    """The inputs of the rules for k, with the reduced eigenvalues and maximum likelihood fits that factors need."""

    @cached_property
    def sorted_correlation(self) -> Array:
        """Return the correlations with the variables sorted by name, so that the input's order changes no fit."""
        return self.correlation[np.ix_(self.matrix.by_name, self.matrix.by_name)]

    @property
    def is_singular(self) -> bool:
        """Return whether the correlation matrix has less than full rank."""
        return self.correlation_spectrum.rank < self.covariance.size

    @cached_property
    def reduced_eigenvalues(self) -> Array:
        """Return the eigenvalues of the correlations with communalities on the diagonal, the largest first."""
        return reduced_eigenvalues(self.correlation)

    @cached_property
    def factor_path(self) -> FactorPath:
        """Return the object whose `fit(k)` is a quick maximum likelihood fit of the sorted correlations."""
        return FactorPath.of(self.sorted_correlation)

    @property
    def max_fitted_k(self) -> int:
        """Return the largest k that the rules fit by maximum likelihood, or raise Unavailable if they can fit none."""
        p = len(self.correlation)
        if self.is_singular:
            raise Unavailable("maximum likelihood needs a correlation matrix that is not singular")
        if not max_factors(p):
            raise Unavailable("a factor needs at least three variables")
        if self.options.max_k or p <= _MAX_VARIABLES_FOR_EVERY_K:
            return min(max_factors(p), self.options.max_k or p)
        return min(max_factors(p), self._max_plausible_k)

    @property
    def _max_plausible_k(self) -> int:
        """Return the k of parallel analysis, plus a margin."""
        return (parallel_rule(self, on_correlations=True).k or 0) + _MARGIN_OVER_PARALLEL

    @cached_property
    def likelihood_fits(self) -> list[FitIndices]:
        """Return the fit indices of the maximum likelihood models at k = 0, 1, 2..., or raise Unavailable.

        With many variables every k gets a quick fit, and only the borderline models get the thorough one as well.
        """
        if self.matrix.why_untestable:
            raise Unavailable(str(self.matrix.why_untestable))
        count = self.max_fitted_k + 1
        factor_path = self.factor_path
        max_plausible_k = self._max_plausible_k

        def fit_thoroughly(k: int) -> FitIndices:
            # Far past the true k there are many optima, all alike, so those fits get no seed and hence no restarts.
            seed = self.options.seed if k <= max_plausible_k else None
            return self.indices_of(maximum_likelihood(factor_path.correlation, k, seed))

        if not factor_path.uses_lbfgs:
            return self.map_fits(fit_thoroughly, count, "Fitting")
        fits = self.map_fits(lambda k: self.indices_of(factor_path.fit(k)), count, "Fitting")
        borderline = borderline_models(fits)
        refits = self.map_fits(lambda at: fit_thoroughly(borderline[at]), len(borderline), "Refitting")
        for k, fit in zip(borderline, refits):
            fits[k] = fit
        return fits

    def indices_of(self, fit: Extraction) -> FitIndices:
        """Return the chi-square test and the fit indices of a model of the sorted correlations."""
        return fit_indices(self.sorted_correlation, fit.loadings, fit.uniquenesses, self.covariance.n, False)

    def map_fits(self, work: Callable[[int], Output], count: int, label: str) -> list[Output]:
        """Return `[work(0), ..., work(count - 1)]`, in parallel as far as the memory for factor fits allows."""
        return self.executor.refits(work, count, label, 200 * self.covariance.size**2)


def auto_factors(inputs: FactorRuleInputs) -> RuleResult:
    """Return the `auto` rule's k: the factors of parallel analysis, without the last ones if those are minor.

    A large sample also detects minor factors, which are small or not set apart from the next (see `major_factors`).
    They are kept only if the model with all the factors passes its chi-square test, with three variables on each.
    """
    covariance = inputs.covariance
    eigenvalues = inputs.correlation_spectrum.values
    reduced = inputs.reduced_eigenvalues
    components = parallel_rule(inputs, on_correlations=True)
    has_enough_rows = not inputs.is_singular and covariance.n > covariance.size + 1
    parallel = parallel_smc_rule(inputs) if has_enough_rows else components
    max_k = min(inputs.options.max_k or len(eigenvalues), len(eigenvalues), max(1, max_factors(covariance.size)))
    candidates = min(parallel.k or 0, max_k)
    if not candidates:
        return replace(parallel, rule="auto")

    major = major_factors(eigenvalues, reduced, candidates, components.k or 0)
    k = major.k
    reason = parallel.reason
    if candidates != parallel.k:
        reason = limited(reason, max_k)
    if k < candidates:
        if has_enough_rows and _is_acceptable_model(inputs, candidates):
            k = candidates
            reason = phrase("{reason}, and the chi-square test does not reject that many factors", reason=reason)
        elif major.qualifies:
            reason = phrase(
                "{reason}, and those after number {count} are small or not set apart", reason=reason, count=k
            )
        else:
            reason = phrase("{reason}, and none after the first is both large and set apart", reason=reason)
    doubt = None
    if (ratio := eigenvalue_ratios(eigenvalues)[k - 1]) < AUTO_THRESHOLDS.steep_ratio:
        doubt = phrase("eigenvalue {number} is only {ratio:.2f} times the next", number=k, ratio=ratio)
    alternatives = _alternatives(inputs, k, candidates, max_k)
    return replace(parallel, rule="auto", k=k, reason=reason, alternatives=alternatives, doubt=doubt)


def parallel_smc_rule(inputs: FactorRuleInputs) -> RuleResult:
    """Return the k of parallel analysis with squared multiple correlations on the diagonal of each matrix."""
    if inputs.is_singular:
        raise Unavailable("the correlation matrix is singular, so it has no squared multiple correlations")
    values = inputs.reduced_eigenvalues
    noise = inputs.noise(standardize=True, reduced=True)
    # The later eigenvalues of both the data and the noise are negative, and a negative eigenvalue is no factor.
    k = count_above(values, noise.line.clip(0))
    line = noise_in_words(inputs, noise)
    reason = plural(
        "{count:,} reduced eigenvalue is above {line}", "{count:,} reduced eigenvalues are above {line}", k, line=line
    )
    if not k:
        reason = phrase("no reduced eigenvalue is above {line}", line=line)
    curves = {"reduced": values, "reduced_noise": noise.line}
    return RuleResult("parallel-smc", k, reason, curves)


def nest_rule(inputs: FactorRuleInputs) -> RuleResult:
    """Return the first k that passes the next eigenvalue sufficiency test (Achim 2017), or else the largest k tried.

    The test simulates data from the model of k factors, with as many draws at each k as `parallel-smc` makes.
    """
    max_k = inputs.max_fitted_k
    values = inputs.correlation_spectrum.values
    draws = inputs.noise(standardize=True, reduced=True).draws
    if draws < MIN_DRAWS:
        raise Unavailable(f"a test at 5% needs --draws {MIN_DRAWS} or more")
    # Eigenvalue k + 1 of k factors and noise is at most the first of the noise alone, so those above that need no test.
    min_k = count_above(values, float(inputs.noise(standardize=True).line[0]))
    for k in range(min_k, max_k + 1):
        if is_sufficient(inputs.factor_path.fit(k), values[k], inputs.covariance, draws, inputs.options.seed):
            reason = phrase(
                "eigenvalue {number} is the first that the factors before it account for ({draws})",
                number=k + 1,
                draws=draws_in_words(draws),
            )
            return RuleResult("nest", k, reason)
    reason = phrase("no model of up to {factors} accounts for the next eigenvalue", factors=factors_in_words(max_k))
    return RuleResult("nest", max_k, reason)


def chi2_rule(inputs: FactorRuleInputs) -> RuleResult:
    """Return the smallest k whose maximum likelihood model is not rejected at 5%, or no k if there is none."""
    fits = inputs.likelihood_fits
    for k, fit in enumerate(fits):
        if fit.p_value > _SIGNIFICANCE_LEVEL:
            passes = phrase(
                "the smallest model that the chi-square test does not reject (*p* = {p:.3f})", p=fit.p_value
            )
            return RuleResult("chi2", k, passes, _index_curves(fits))
    rejected = sum(fit.p_value <= _SIGNIFICANCE_LEVEL for fit in fits)
    reason = "too few rows"
    if rejected:
        reason = f"the chi-square test rejects every model up to {counted(rejected - 1, 'factor')}"
    return RuleResult("chi2", None, reason, _index_curves(fits))


def bic_rule(inputs: FactorRuleInputs) -> RuleResult:
    """Return the k whose maximum likelihood model has the lowest Bayesian information criterion."""
    fits = inputs.likelihood_fits
    values = np.array([fit.bic for fit in fits])
    if np.isnan(values).all():
        raise Unavailable("too few rows")
    k = int(np.nanargmin(values))
    reason = phrase(
        "the lowest BIC ({bic:,.1f}) of 0 to {factors}", bic=values[k], factors=factors_in_words(len(fits) - 1)
    )
    return RuleResult("bic", k, reason, _index_curves(fits))


def hull_rule(inputs: FactorRuleInputs) -> RuleResult:
    """Return the k after which the gain in CFI slows most: the Hull method (Lorenzo-Seva, Timmerman and Kiers 2011).

    The models go up to one factor more than `parallel-smc` finds, and to at least three. If it finds none, k is 0.
    """
    fits = inputs.likelihood_fits
    parallel = parallel_smc_rule(inputs)
    if not parallel.k:
        return RuleResult("hull", 0, parallel.reason)
    fits = fits[: 1 + max(parallel.k + 1, _MIN_HULL_MODELS)]
    if len(fits) < _MIN_HULL_MODELS:
        raise Unavailable("comparing one factor with two needs five variables, and no --max-k 1")
    ratios = hull_ratios(np.nan_to_num([fit.cfi for fit in fits]), -np.array([fit.df for fit in fits]))
    if np.isnan(ratios).all():
        raise Unavailable("the fit has no bend")
    k = int(np.nanargmax(ratios))
    reason = phrase(
        "of the models with up to {most} factors, the gain in CFI slows most after {count}", most=len(fits) - 1, count=k
    )
    return RuleResult("hull", k, reason)


def likelihood_rule(inputs: FactorRuleInputs) -> RuleResult:
    """Return the `cv` rule's k for factors: the one under which held-out rows have the highest likelihood."""
    count = inputs.max_fitted_k + 1
    by_name = inputs.matrix.by_name
    folds = inputs.folds("complete")

    def prepare_fold(training: Moments, test: Moments) -> tuple[FactorPath, HeldOut]:
        covariance = _nonsingular_covariance(training, by_name)
        return FactorPath.of(covariance.correlation), HeldOut.of(covariance, test.subset(by_name))

    splits = folds.map(prepare_fold, inputs.executor)

    def log_likelihood(k: int) -> float:
        total = 0.0
        for factor_path, held_out in splits:
            fit = factor_path.fit(k)
            total += held_out.log_likelihood(fit.loadings, fit.uniquenesses)
        return total

    means = np.array(inputs.map_fits(log_likelihood, count, "Cross-validating")) / folds.sizes.sum()
    k = int(means.argmax())
    reason = phrase(
        "held-out rows are most likely under {factors} ({folds:,} folds)",
        factors=factors_in_words(k),
        folds=len(folds.sizes),
    )
    return RuleResult("cv", k, reason, {"cv_log_likelihood": means[1:]})


def split_half_stability(inputs: FactorRuleInputs) -> Array:
    """Return, for k = 1, 2..., the lowest congruence between the matched varimax factors of two halves of the rows."""
    folds = inputs.folds("complete")
    max_k = inputs.max_fitted_k
    by_name = inputs.matrix.by_name
    halves = [FactorPath.of(_nonsingular_covariance(half, by_name).correlation) for half in folds.halves()]
    seed = inputs.options.seed

    def lowest_congruence(at: int) -> float:
        first, second = (_varimax_pattern(half.fit(at + 1), seed) for half in halves)
        _, congruences = match_factors(first, second)
        return congruences.min()

    return np.array(inputs.map_fits(lowest_congruence, max_k, "Splitting in half"))


def reduced_eigenvalues(correlation: Array) -> Array:
    """Return the eigenvalues of the correlations with squared multiple correlations on the diagonal, largest first.

    A singular matrix has no such values, and gets each variable's largest correlation in their place.
    """
    return np.linalg.eigvalsh(correlation - np.diag(1 - initial_communalities(correlation)))[::-1]


def factors_in_words(count: int) -> Phrase:
    """Return a phrase such as "3 factors"."""
    return plural("{count:,} factor", "{count:,} factors", count)


def borderline_models(fits: Sequence[FitIndices]) -> list[int]:
    """Return each k above 0 that `chi2` or `bic` would choose if its χ² were somewhat lower. `fits` start at k = 0.

    Another local optimum exchanges one factor for a similar one, so it is allowed half of what a further factor gains.
    """
    gains = np.nan_to_num(np.abs(np.diff([fit.chi2 for fit in fits])))
    # The last model has no further factor, so it is allowed half of the gain from its own last factor.
    allowances = np.append(gains, gains[-1]) / 2
    lowest_bic = np.fmin.reduce([fit.bic for fit in fits])
    first_accepted = next((k for k, fit in enumerate(fits) if fit.p_value > _SIGNIFICANCE_LEVEL), len(fits))
    borderline = []
    for k in range(1, len(fits)):
        fit = fits[k]
        lowest_chi2 = max(0, fit.chi2 - allowances[k])
        may_pass = k <= first_accepted and chi2_tail(lowest_chi2, fit.df or 0) > _SIGNIFICANCE_LEVEL
        if may_pass or fit.bic - allowances[k] <= lowest_bic:
            borderline.append(k)
    return borderline


def _is_acceptable_model(inputs: FactorRuleInputs, k: int) -> bool:
    """Return whether the chi-square test accepts the model of k factors, and each factor has three variables or more.

    The test alone would accept a factor that is only a pair of near-duplicate items. The matrix must not be singular.
    """
    if inputs.matrix.why_untestable:
        return False
    fit = inputs.factor_path.fit(k)
    if not inputs.indices_of(fit).p_value > _SIGNIFICANCE_LEVEL:
        return False
    sizes = np.abs(_varimax_pattern(fit, inputs.options.seed))
    belongs = (sizes >= _SALIENT_LOADING) | (sizes == sizes.max(axis=1, keepdims=True))
    return bool(belongs.sum(axis=0).min() >= 3)


def _alternatives(inputs: FactorRuleInputs, k: int, candidates: int, max_k: int) -> tuple[Alternative, ...]:
    """Return the alternatives to `auto`'s k: that of MAP, then the steepest drops below k and up to `candidates`.

    MAP comes first because it is the named rule that is most often right on real instruments.
    """
    eigenvalues = inputs.correlation_spectrum.values
    by_map = []
    with suppress(Unavailable):
        result = map_rule(inputs)
        if result.k and result.k <= max_k:
            by_map.append(Alternative(result.k, result.reason))
    return (*by_map, *smaller_alternative(eigenvalues, k), *steepest_drop(eigenvalues, k + 1, candidates))


def _varimax_pattern(fit: Extraction, seed: int) -> Array:
    """Return a fit's standardised loadings after a varimax rotation from a few starts."""
    p = len(fit.uniquenesses)
    return rotated_solution(fit, RotationSettings(starts=3, seed=seed), np.arange(p), np.ones(p)).pattern


def _nonsingular_covariance(moments: Moments, by_name: Array) -> Covariance:
    """Return the covariances of some of the rows, in the order `by_name`, or raise Unavailable if they are singular."""
    covariance = moments.subset(by_name).covariance()
    if not covariance.deviations.all() or inverse(covariance.correlation) is None:
        raise Unavailable("part of the rows gives a singular correlation matrix")
    return covariance


def _index_curves(fits: Sequence[FitIndices]) -> dict[str, Array]:
    """Return each fit index at k = 1, 2..., by its name, from fits that start at k = 0."""
    return {name: np.array([getattr(fit, name) for fit in fits[1:]]) for name in _INDICES}


# Every rule for components can count factors too, but `auto` and `cv` are replaced.
FACTOR_RULES: dict[str, Callable[[FactorRuleInputs], RuleResult]] = {
    **COMPONENT_RULES,
    "auto": auto_factors,
    "cv": likelihood_rule,
    "parallel-smc": parallel_smc_rule,
    "chi2": chi2_rule,
    "bic": bic_rule,
    "hull": hull_rule,
    "nest": nest_rule,
}
