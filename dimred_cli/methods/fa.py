"""Exploratory factor analysis of a summary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.compatibility import check_factor_count
from dimred_cli.core.errors import DataError, TooManyDimensions
from dimred_cli.core.options import Options
from dimred_cli.core.table import padded
from dimred_cli.core.text import counted, listing, named
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.alignment import Alignment, Reference
from dimred_cli.methods.component_rules import Rulebook
from dimred_cli.methods.factor_rules import FACTOR_RULES, FactorEvidence, reduced_eigenvalues
from dimred_cli.methods.factors import Factors, Scales
from dimred_cli.methods.keys import Key, apply_keys
from dimred_cli.methods.rules import (
    SERIAL,
    Choice,
    NoiseLine,
    ScreeLines,
    UpperBound,
    unit_warnings,
)
from dimred_cli.model.model import FaModel
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.extraction import METHODS, MIN_UNIQUENESS, max_factors
from dimred_cli.stats.factor_solution import GROUP_METHODS
from dimred_cli.stats.linalg import dependent_variables
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.matrix import Matrix

# PART: What can go wrong in a factor analysis, each named with its variables and what to try.


_MIN_VARIABLES = 3
_MIN_ROWS = 50
_ROWS_FOR_EACH_VARIABLE = 5
_LOWEST_KMO = 0.5
_RULES_WITH_INVERSE = ("cv", "parallel-smc", "chi2", "bic", "hull", "nest")


def check_matrix(
    matrix: Matrix, evidence: FactorEvidence, options: Options, can_resample: bool
) -> list[AnalysisWarning]:
    """Raises if the method cannot fit this matrix. `can_resample` says whether --bootstrap would be accepted."""
    variables = matrix.variables
    method = METHODS[options.method]
    if method.common_factors and not max_factors(len(variables)):
        verb = "is" if len(variables) == 1 else "are"
        raise TooManyDimensions(
            f"A common factor needs at least three variables, and there {verb} only {named(variables)}. "
            "Add variables, or use --method pc."
        )
    warnings = []
    if evidence.is_singular:
        warnings.append(_singular(matrix, evidence, options))
    n = matrix.covariance.n
    enough = max(_MIN_ROWS, _ROWS_FOR_EACH_VARIABLE * len(variables))
    if n < enough:
        message = (
            f"n = {n:,.0f} is few for {counted(len(variables), 'variable')}, so the loadings may not replicate. "
            f"Aim for {enough:,} or more, or use fewer variables."
        )
        # A resample holds under two thirds of the rows, so its matrix can be singular where the whole's is not.
        resamples_fit = not method.needs_inverse or n >= 2 * (len(variables) + 1)
        if can_resample and resamples_fit and not options.bootstrap:
            message += " --bootstrap 500 shows how uncertain they are."
        warnings.append(AnalysisWarning("few-rows", message))
    if not evidence.standardize:
        warnings += unit_warnings(variables, matrix.covariance, "Leave out --no-standardize")
    return warnings


def _singular(matrix: Matrix, evidence: FactorEvidence, options: Options) -> AnalysisWarning:
    variables = matrix.variables
    if matrix.covariance.highest_rank < len(variables):
        cause = f"there are too few rows ({matrix.covariance.n:,.0f}) for {len(variables):,} variables"
        cure = "Add rows"
    else:
        dependent = named((variables[at] for at in dependent_variables(matrix.covariance.correlation)), 10)
        cause = f"{dependent} are duplicates or combinations of each other"
        surplus = len(variables) - evidence.unit_spectrum.rank
        cure = "Leave one out with --exclude"
        if surplus > 1:
            cure = f"Leave out one from each relation, {surplus:,} in all, with --exclude"
    problem = f"The correlation matrix is singular: {cause}."
    if METHODS[options.method].needs_inverse:
        other = "--method minres, paf or pc"
        if options.k in _RULES_WITH_INVERSE:
            other += " with --k auto"
        raise DataError(f"{problem} --method ml cannot fit it. {cure}, or use {other}.")
    return AnalysisWarning("rank-deficient", f"{problem} KMO and the tests of fit are undefined. {cure}.")


def solution_warnings(factors: Factors) -> Iterator[AnalysisWarning]:
    yield from _improper(factors)
    yield from _improper_hierarchy(factors)
    yield from _weak(factors)
    options = factors.options
    adequacy = factors.adequacy
    if adequacy.kmo < _LOWEST_KMO:
        lowest = named((factors.variables[at] for at in np.argsort(adequacy.msa, kind="stable")[:3]), 3)
        yield AnalysisWarning(
            "low-adequacy",
            f"KMO is {adequacy.kmo:.3f}, below {_LOWEST_KMO}: the variables share little variance. "
            f"The lowest are {lowest}.",
        )
    if options.score_method in GROUP_METHODS and factors.groups.is_cross_loading.any():
        crossing = named(factors.variables[at] for at in np.flatnonzero(factors.groups.is_cross_loading))
        yield AnalysisWarning(
            "cross-loading",
            f"{options.score_method} scores give each variable to one factor, which is arbitrary for {crossing}: "
            f"a second loading reaches {options.cutoff:g}. Use --score-method regression, or --exclude.",
        )


def _improper(factors: Factors) -> Iterator[AnalysisWarning]:
    options = factors.options
    solution = factors.solution
    fewer = f"Try --k {factors.k - 1}, or" if factors.k > 1 else "Try"
    if METHODS[options.method].common_factors and len(solution.at_bound):
        yield AnalysisWarning(
            "heywood",
            f"Heywood case: the uniqueness of {named(factors.variables[at] for at in solution.at_bound)} is at its "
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


def _improper_hierarchy(factors: Factors) -> Iterator[AnalysisWarning]:
    if not factors.hierarchy:
        return
    second_order = factors.hierarchy.second_order
    if len(at_bound := np.flatnonzero(second_order.uniquenesses <= MIN_UNIQUENESS + 1e-7)):
        yield AnalysisWarning(
            "heywood",
            f"Heywood case: the general factor is {named(factors.names[at] for at in at_bound)} itself, so do not "
            "rely on omega hierarchical. Try another --k, or --rotation bifactor in place of --hierarchical.",
        )
    if not second_order.converged:
        yield AnalysisWarning("not-converged", "The fit of the general factor did not converge. Try another --method.")


def _weak(factors: Factors) -> Iterator[AnalysisWarning]:
    weak = []
    for factor, name in enumerate(factors.names):
        members = factors.scales.members(factor)
        if factors.options.rotation == "none":
            # Unrotated, most variables are nearest the first factor, so any sizeable loading counts.
            members = np.flatnonzero(np.abs(factors.solution.pattern[:, factor]) >= factors.options.cutoff)
        if len(members) < _MIN_VARIABLES:
            weak.append(f"{name} ({named(factors.variables[at] for at in members) or 'none'})")
    if weak:
        add = f"Try --k {factors.k - 1}, add" if factors.k > 1 else "Add"
        yield AnalysisWarning(
            "weak-factor",
            f"Fewer than three variables define {listing(weak)}, and such a factor seldom replicates. "
            f"{add} variables that measure it, or --exclude those that do not belong.",
        )


# PART: Exploratory factor analysis of a summary.


@dataclass(frozen=True)
class FaFit:
    factors: Factors
    # The user's own if there are any, and otherwise the factors'.
    scales: Scales
    choice: Choice
    scree: ScreeLines
    # Of the correlations, one for each variable.
    eigenvalues: Array
    # Variables by factors: standardised values times these are the scores.
    score_weights: Array
    # The gaps in each variable. This and the model are None for a published matrix.
    missing: Array | None
    model: FaModel | None
    warnings: tuple[AnalysisWarning, ...]

    @property
    def alignment(self) -> Alignment | None:
        return self.factors.alignment

    @property
    def has_own_scales(self) -> bool:
        return (
            not np.array_equal(self.scales.keys, self.factors.scales.keys)
            or self.scales.names != self.factors.scales.names
        )

    @property
    def determinacy_of_scales(self) -> Array:
        """A scale that is named after no factor has none."""
        by_name = dict(zip(self.factors.names, self.factors.determinacy))
        return np.array([by_name.get(name, np.nan) for name in self.scales.names])

    @property
    def reduced_eigenvalues(self) -> Array:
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
    keys: Sequence[Key] = (),
    restarts: bool = True,
) -> FaFit:
    """Choose k, then extract and rotate the factors of R = ΛΦΛ′ + Ψ. A published matrix has no `data`, and no model."""
    covariance = matrix.covariance
    # The rules work on correlations wherever the solution does not depend on the units.
    standardize = matrix.standardize or METHODS[options.method].scale_free
    evidence = FactorEvidence(matrix, standardize, options, executor, data)
    can_resample = data is not None and options.missing != "pairwise"
    matrix_warnings = check_matrix(matrix, evidence, options, can_resample)
    rulebook = Rulebook(evidence, FACTOR_RULES)
    flag = "--k"
    if reference and options.rotation == "target" and options.k == "auto":
        options = replace(options, k=len(reference.names))
        flag = "The target's k of"
    choice = rulebook.choose(options.k, _ceiling(evidence, options), flag)
    check_factor_count(options, choice.k)
    factors = Factors.of(matrix, choice.k, options, evidence.is_singular, restarts, reference)
    factors, scales = apply_keys(factors, keys) if keys else (factors, factors.scales)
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
        choice=choice,
        scree=rulebook.scree(choice.answer, noise_line),
        eigenvalues=padded(evidence.unit_spectrum.values, covariance.size, 0),
        score_weights=factors.score_weights,
        missing=missing,
        model=model,
        warnings=(*matrix.warnings, *matrix_warnings, *choice.warnings, *solution_warnings(factors)),
    )


def _ceiling(evidence: FactorEvidence, options: Options) -> UpperBound:
    p = evidence.covariance.size
    rank = evidence.unit_spectrum.rank
    if METHODS[options.method].common_factors and max_factors(p) <= rank:
        return UpperBound(max_factors(p), f"more factors would leave {p} variables negative degrees of freedom")
    return UpperBound(rank, f"the data has rank {rank}")
