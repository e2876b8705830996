"""What can go wrong in a factor analysis, each named with its variables and what to try."""

from collections.abc import Iterator

import numpy as np

from dimred_cli.core.errors import DataError, TooManyDimensions
from dimred_cli.core.notices import Notice
from dimred_cli.core.words import counted, listing, named
from dimred_cli.methods.fa.counting.evidence import FactorEvidence
from dimred_cli.methods.fa.factors import Factors
from dimred_cli.methods.fa.settings import FaSettings
from dimred_cli.methods.units import unit_notices
from dimred_cli.stats.factor.extraction import LOWEST_UNIQUENESS, METHODS, most_factors
from dimred_cli.stats.factor.scores import GROUP_METHODS
from dimred_cli.stats.matrices import dependent_variables
from dimred_cli.summary.matrix import Matrix

_FEWEST_VARIABLES = 3
_FEWEST_ROWS = 50
_ROWS_FOR_EACH_VARIABLE = 5
_LOWEST_KMO = 0.5
_RULES_WITH_INVERSE = ("cv", "parallel-smc", "chi2", "bic", "hull", "nest")


def check_matrix(matrix: Matrix, evidence: FactorEvidence, settings: FaSettings, can_resample: bool) -> list[Notice]:
    """Raises if the method cannot fit this matrix. `can_resample` says whether --bootstrap would be accepted."""
    variables = matrix.variables
    method = METHODS[settings.method]
    if method.common_factors and not most_factors(len(variables)):
        verb = "is" if len(variables) == 1 else "are"
        raise TooManyDimensions(
            f"A common factor needs at least three variables, and there {verb} only {named(variables)}. "
            "Add variables, or use --method pc."
        )
    notices = []
    if evidence.is_singular:
        notices.append(_singular(matrix, evidence, settings))
    n = matrix.covariance.n
    enough = max(_FEWEST_ROWS, _ROWS_FOR_EACH_VARIABLE * len(variables))
    if n < enough:
        message = (
            f"n = {n:,.0f} is few for {counted(len(variables), 'variable')}, so the loadings may not replicate. "
            f"Aim for {enough:,} or more, or use fewer variables."
        )
        # A resample holds under two thirds of the rows, so its matrix can be singular where the whole's is not.
        resamples_fit = not method.needs_inverse or n >= 2 * (len(variables) + 1)
        if can_resample and resamples_fit and not settings.bootstrap:
            message += " --bootstrap 500 shows how uncertain they are."
        notices.append(Notice("few-rows", message))
    if not evidence.standardize:
        notices += unit_notices(variables, matrix.covariance, "Leave out --no-standardize")
    return notices


def _singular(matrix: Matrix, evidence: FactorEvidence, settings: FaSettings) -> Notice:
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
    if METHODS[settings.method].needs_inverse:
        other = "--method minres, paf or pc"
        if settings.k in _RULES_WITH_INVERSE:
            other += " with --k auto"
        raise DataError(f"{problem} --method ml cannot fit it. {cure}, or use {other}.")
    return Notice("rank-deficient", f"{problem} KMO and the tests of fit are undefined. {cure}.")


def solution_notices(factors: Factors) -> Iterator[Notice]:
    yield from _improper(factors)
    yield from _improper_hierarchy(factors)
    yield from _weak(factors)
    settings = factors.settings
    adequacy = factors.adequacy
    if adequacy.kmo < _LOWEST_KMO:
        lowest = named((factors.variables[at] for at in np.argsort(adequacy.msa, kind="stable")[:3]), 3)
        yield Notice(
            "low-adequacy",
            f"KMO is {adequacy.kmo:.3f}, below {_LOWEST_KMO}: the variables share little variance. "
            f"The lowest are {lowest}.",
        )
    if settings.score_method in GROUP_METHODS and factors.groups.crossing.any():
        crossing = named(factors.variables[at] for at in np.flatnonzero(factors.groups.crossing))
        yield Notice(
            "cross-loading",
            f"{settings.score_method} scores give each variable to one factor, which is arbitrary for {crossing}: "
            f"a second loading reaches {settings.cutoff:g}. Use --score-method regression, or --exclude.",
        )


def _improper(factors: Factors) -> Iterator[Notice]:
    settings = factors.settings
    solution = factors.solution
    fewer = f"Try --k {factors.k - 1}, or" if factors.k > 1 else "Try"
    if METHODS[settings.method].common_factors and len(solution.at_bound):
        yield Notice(
            "heywood",
            f"Heywood case: the uniqueness of {named(factors.variables[at] for at in solution.at_bound)} is at its "
            f"bound of {LOWEST_UNIQUENESS}, so the solution is improper. {fewer} more rows, or look for "
            "near-duplicate variables.",
        )
    if not solution.extraction_converged:
        yield Notice(
            "not-converged",
            f"The {settings.method} extraction stopped after {counted(solution.iterations, 'iteration')} "
            f"without converging, so do not rely on the loadings. {fewer} another --method.",
        )
    if not solution.rotation_converged:
        yield Notice("not-converged", f"The {settings.rotation} rotation did not converge. {fewer} another --rotation.")


def _improper_hierarchy(factors: Factors) -> Iterator[Notice]:
    if not factors.hierarchy:
        return
    second_order = factors.hierarchy.second_order
    if len(at_bound := np.flatnonzero(second_order.uniquenesses <= LOWEST_UNIQUENESS + 1e-7)):
        yield Notice(
            "heywood",
            f"Heywood case: the general factor is {named(factors.names[at] for at in at_bound)} itself, so do not "
            "rely on omega hierarchical. Try another --k, or --rotation bifactor in place of --hierarchical.",
        )
    if not second_order.converged:
        yield Notice("not-converged", "The fit of the general factor did not converge. Try another --method.")


def _weak(factors: Factors) -> Iterator[Notice]:
    weak = []
    for factor, name in enumerate(factors.names):
        members = factors.scales.members(factor)
        if factors.settings.rotation == "none":
            # Unrotated, most variables are nearest the first factor, so any sizeable loading counts.
            members = np.flatnonzero(np.abs(factors.solution.pattern[:, factor]) >= factors.settings.cutoff)
        if len(members) < _FEWEST_VARIABLES:
            weak.append(f"{name} ({named(factors.variables[at] for at in members) or 'none'})")
    if weak:
        add = f"Try --k {factors.k - 1}, add" if factors.k > 1 else "Add"
        yield Notice(
            "weak-factor",
            f"Fewer than three variables define {listing(weak)}, and such a factor seldom replicates. "
            f"{add} variables that measure it, or --exclude those that do not belong.",
        )
