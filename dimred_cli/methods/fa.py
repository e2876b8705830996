"""Exploratory factor analysis, with warnings that name the variables at fault and what to try."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.compatibility import check_axis_count
from dimred_cli.core.errors import DataError, TooManyDimensions
from dimred_cli.core.figures import Scree
from dimred_cli.core.options import Options
from dimred_cli.core.table import padded
from dimred_cli.core.text import counted, listing, named
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.alignment import Alignment, Reference
from dimred_cli.methods.factor_rules import FACTOR_RULES, FactorRuleInputs, reduced_eigenvalues
from dimred_cli.methods.factors import Factors, Scales
from dimred_cli.methods.keys import ScoringKey, apply_keys, orient_factors
from dimred_cli.methods.rules import SERIAL, Choice, NoiseLine, RuleRunner, UpperBound, unit_warnings
from dimred_cli.model.model import FaModel
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.extraction import METHODS, MIN_UNIQUENESS, heywood_cases, max_factors
from dimred_cli.stats.factor_solution import GROUP_METHODS
from dimred_cli.stats.linalg import dependent_variables
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.matrix import Matrix

# A fit that falls short of one of these rules of thumb gets a warning.
_MIN_ROWS = 50
_MIN_ROWS_PER_VARIABLE = 5
_MIN_KMO = 0.5
# The rules for k that cannot apply to a singular matrix.
_RULES_WITH_INVERSE = ("cv", "parallel-smc", "chi2", "bic", "hull", "nest")


@dataclass(frozen=True)
class FaFit:
    """The factors of a matrix, with how their number was chosen, their scales, and the model that scores rows."""

    factors: Factors
    # The scales that --scales defines, or without that option the items assigned to each factor.
    scales: Scales
    choice: Choice
    scree: Scree
    # The eigenvalues of the correlations, as many as there are variables.
    eigenvalues: Array
    # Variables by factors: standardised values times these are the scores.
    score_weights: Array
    # The number of missing values in each variable. This and the model are None for a published matrix.
    missing: Array | None
    model: FaModel | None
    warnings: tuple[AnalysisWarning, ...]

    @property
    def alignment(self) -> Alignment | None:
        """Return how the factors were matched to a reference, or None if there was no reference."""
        return self.factors.alignment

    @property
    def scales_match_factors(self) -> bool:
        """Return whether there is one scale for each factor, with its name and in its place."""
        return list(self.scales.names) == self.factors.names

    @property
    def has_mixed_units(self) -> bool:
        """Return whether the items of some scale are in different units, so that raw alpha would mislead."""
        return bool(self.model and self.model.scales and self.model.scales.mixed_units)

    @property
    def alphas(self) -> Array:
        """Return each scale's alpha, which is that of the standardised items if some scale mixes units."""
        scales = self.scales.reliabilities
        return np.array([scale.standardized_alpha if self.has_mixed_units else scale.alpha for scale in scales])

    @property
    def determinacy_of_scales(self) -> Array:
        """Return for each scale the determinacy of the factor with the same name, or NaN if there is no such factor."""
        by_name = dict(zip(self.factors.names, self.factors.determinacy))
        return np.array([by_name.get(name, np.nan) for name in self.scales.names])

    @property
    def determinant(self) -> float:
        """Return the determinant of the correlations, or NaN if they were smoothed, which makes it arbitrary."""
        if self.factors.matrix.is_smoothed:
            return np.nan
        return float(np.exp(np.log(self.eigenvalues).sum())) if self.eigenvalues.all() else 0.0

    @property
    def reduced_eigenvalues(self) -> Array:
        """Return the eigenvalues with squared multiple correlations on the diagonal, or NaN for a singular matrix."""
        if self.factors.is_singular:
            return np.full(len(self.eigenvalues), np.nan)
        return reduced_eigenvalues(self.factors.correlation)


def fit_fa(
    matrix: Matrix,
    options: Options,
    data: Dataset | None = None,
    executor: Executor = SERIAL,
    noise_line: NoiseLine = "if cheap",
    reference: Reference | None = None,
    keys: Sequence[ScoringKey] = (),
    restarts: bool = True,
) -> FaFit:
    """Return the factor model R = ΛΦΛ′ + Ψ of a matrix, by choosing k and then extracting and rotating the factors.

    A published matrix has no `data`, and gives no model. `reference` is from --align-to, and `keys` are from --scales.
    With `restarts`, an extraction that may have ended at a local optimum is repeated from random starts. Raise
    DataError if the method cannot fit the matrix, as ml cannot fit a singular one, or if --k is too large.
    """
    covariance = matrix.covariance
    # The rules work on correlations wherever the solution does not depend on the units.
    standardize = matrix.standardize or METHODS[options.method].scale_free
    inputs = FactorRuleInputs(matrix, standardize, options, executor, data)
    matrix_warnings = _check_matrix(inputs, can_resample=data is not None and options.input_kind == "rows")
    runner = RuleRunner(inputs, FACTOR_RULES)
    flag = "--k"
    if reference and options.rotation == "target" and options.k == "auto":
        options = replace(options, k=len(reference.names))
        flag = "The target's k of"
    choice = runner.choose(options.k, _upper_bound(inputs), flag)
    check_axis_count(options, choice.k)
    factors = Factors.of(matrix, choice.k, options, inputs.is_singular, restarts, reference)
    factors, scales = apply_keys(factors, keys) if keys else (factors, None)
    factors = orient_factors(factors, scales)
    scales = scales or factors.scales
    missing = None
    model = None
    if data:
        missing = data.summary.columns.missing
        model = FaModel(
            schema=data.schema.for_model(),
            center=covariance.means,
            scale=covariance.deviations,
            weights=factors.score_weights,
            shares=factors.shares,
            preprocessor=data.preprocessor,
            loadings=factors.pattern,
            names=tuple(factors.names),
            scale_keys=scales.for_model(options, data.summary.columns),
        )
    return FaFit(
        factors=factors,
        scales=scales,
        choice=runner.with_other_rules(choice, noise_line),
        scree=runner.scree(choice.k, noise_line),
        eigenvalues=padded(inputs.correlation_spectrum.values, covariance.size, 0),
        score_weights=factors.score_weights,
        missing=missing,
        model=model,
        warnings=(*matrix.warnings, *matrix_warnings, *choice.warnings, *_solution_warnings(factors)),
    )


def _upper_bound(inputs: FactorRuleInputs) -> UpperBound:
    """Return the largest number of factors that the rank and the degrees of freedom allow."""
    p = inputs.covariance.size
    rank = inputs.correlation_spectrum.rank
    if METHODS[inputs.options.method].common_factors and max_factors(p) <= rank:
        return UpperBound(max_factors(p), f"more factors would leave {p} variables negative degrees of freedom")
    return UpperBound(rank, f"the data has rank {rank}")


def _check_matrix(inputs: FactorRuleInputs, can_resample: bool) -> list[AnalysisWarning]:
    """Return warnings of a singular matrix, few rows or unequal units, or raise if the method cannot fit the matrix.

    `can_resample` says whether --bootstrap would be accepted, and so may be suggested.
    """
    variables = inputs.matrix.variables
    method = METHODS[inputs.options.method]
    if method.common_factors and not max_factors(len(variables)):
        verb = "is" if len(variables) == 1 else "are"
        raise TooManyDimensions(
            f"A common factor needs at least three variables, and there {verb} only {named(variables)}. "
            "Add variables, or use --method pc."
        )
    warnings = []
    if inputs.is_singular:
        warnings.append(_singular_warning(inputs))
    n = inputs.covariance.n
    min_rows = max(_MIN_ROWS, _MIN_ROWS_PER_VARIABLE * len(variables))
    if n < min_rows:
        message = (
            f"n = {n:,.0f} is few for {counted(len(variables), 'variable')}, so the loadings may not replicate. "
            f"Aim for {min_rows:,} or more, or use fewer variables."
        )
        # A resample holds under two thirds of the rows, so its matrix can be singular where the whole's is not.
        resamples_fit = not method.needs_inverse or n >= 2 * (len(variables) + 1)
        if can_resample and resamples_fit and not inputs.options.bootstrap:
            message += " --bootstrap 500 shows how uncertain they are."
        warnings.append(AnalysisWarning("few-rows", message))
    if not inputs.standardize:
        warnings += unit_warnings(variables, inputs.covariance, "Leave out --no-standardize")
    return warnings


def _singular_warning(inputs: FactorRuleInputs) -> AnalysisWarning:
    """Return the warning that says why the correlations are singular, or raise if the method needs their inverse."""
    variables = inputs.matrix.variables
    if inputs.covariance.highest_rank < len(variables):
        cause = f"there are too few rows ({inputs.covariance.n:,.0f}) for {len(variables):,} variables"
        remedy = "Add rows"
    else:
        dependent = named((variables[at] for at in dependent_variables(inputs.covariance.correlation)), 10)
        cause = f"{dependent} are duplicates or combinations of each other"
        surplus = len(variables) - inputs.correlation_spectrum.rank
        remedy = "Leave one out with --exclude"
        if surplus > 1:
            remedy = f"Leave out one from each relation, {surplus:,} in all, with --exclude"
    problem = f"The correlation matrix is singular: {cause}."
    if METHODS[inputs.options.method].needs_inverse:
        other = "--method minres, paf or pc"
        if inputs.options.k in _RULES_WITH_INVERSE:
            other += " with --k auto"
        raise DataError(f"{problem} --method ml cannot fit it. {remedy}, or use {other}.")
    return AnalysisWarning("rank-deficient", f"{problem} KMO and the tests of fit are undefined. {remedy}.")


def _solution_warnings(factors: Factors) -> Iterator[AnalysisWarning]:
    """Yield every warning about the fitted factors, including those of a low KMO and of cross-loadings."""
    yield from _heywood_and_convergence_warnings(factors)
    yield from _hierarchy_warnings(factors)
    yield from _weak_factor_warnings(factors)
    options = factors.options
    adequacy = factors.adequacy
    if adequacy.kmo < _MIN_KMO:
        lowest = named((factors.variables[at] for at in np.argsort(adequacy.msa, kind="stable")[:3]), 3)
        yield AnalysisWarning(
            "low-adequacy",
            f"KMO is {adequacy.kmo:.3f}, below {_MIN_KMO}: the variables share little variance. "
            f"The lowest are {lowest}.",
        )
    if options.score_method in GROUP_METHODS and factors.groups.is_cross_loading.any():
        crossing = named(factors.variables[at] for at in np.flatnonzero(factors.groups.is_cross_loading))
        yield AnalysisWarning(
            "cross-loading",
            f"{options.score_method} scores give each variable to one factor, which is arbitrary for {crossing}: "
            f"a second loading reaches {options.cutoff:g}. Use --score-method regression, or --exclude.",
        )


def _heywood_and_convergence_warnings(factors: Factors) -> Iterator[AnalysisWarning]:
    """Yield warnings of a uniqueness at its bound, and of an extraction or a rotation that did not converge."""
    options = factors.options
    solution = factors.solution
    fewer = f"Try --k {factors.k - 1}, or" if factors.k > 1 else "Try"
    if factors.heywood_variables:
        yield AnalysisWarning(
            "heywood",
            f"Heywood case: the uniqueness of {named(factors.heywood_variables)} is at its "
            f"bound of {MIN_UNIQUENESS}, so the solution is improper. {fewer} more rows, or look for "
            "near-duplicate variables.",
        )
    if not solution.extraction_converged:
        yield AnalysisWarning(
            "not-converged",
            f"The {options.method} extraction stopped after {counted(solution.iterations, 'iteration')} "
            f"without converging, so do not rely on the loadings. {fewer} another --method.",
        )
    if not solution.rotation_converged:
        yield AnalysisWarning(
            "not-converged", f"The {options.rotation} rotation did not converge. {fewer} another --rotation."
        )


def _hierarchy_warnings(factors: Factors) -> Iterator[AnalysisWarning]:
    """Yield warnings if the second-order fit of --hierarchical is a Heywood case or did not converge."""
    if not factors.hierarchy:
        return
    second_order = factors.hierarchy.second_order
    if len(at_bound := heywood_cases(second_order.uniquenesses)):
        yield AnalysisWarning(
            "heywood",
            f"Heywood case: the general factor is {named(factors.names[at] for at in at_bound)} itself, so do not "
            "rely on omega hierarchical. Try another --k, or --rotation bifactor in place of --hierarchical.",
        )
    if not second_order.converged:
        yield AnalysisWarning("not-converged", "The fit of the general factor did not converge. Try another --method.")


def _weak_factor_warnings(factors: Factors) -> Iterator[AnalysisWarning]:
    """Yield a warning that names the factors which fewer than three variables define, if there are any."""
    weak = [
        f"{name} ({named(factors.variables[at] for at in members) or 'none'})"
        for name, members in factors.weak_factors.items()
    ]
    if weak:
        add = f"Try --k {factors.k - 1}, add" if factors.k > 1 else "Add"
        yield AnalysisWarning(
            "weak-factor",
            f"Fewer than three variables define {listing(weak)}, and such a factor seldom replicates. "
            f"{add} variables that measure it, or --exclude those that do not belong.",
        )
