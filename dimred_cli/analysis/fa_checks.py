"""What can go wrong in a factor analysis, each named with its variables and what to try."""

import numpy as np

from dimred_cli.analysis.evidence import Evidence
from dimred_cli.analysis.fa_findings import Findings
from dimred_cli.analysis.job import Job
from dimred_cli.analysis.matrices import Matrix, warn_if_units_decide
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_FACTOR_VARIABLES
from dimred_cli.core.options import FaOptions
from dimred_cli.core.words import counted, listing, named
from dimred_cli.stats.factor.count import FEWEST_VARIABLES
from dimred_cli.stats.factor.extraction import LOWEST_UNIQUENESS, METHODS, Method, most_factors
from dimred_cli.stats.factor.scores import GROUP_METHODS
from dimred_cli.stats.matrices import dependent_variables
from dimred_cli.system.resources import require_memory

_FEWEST_ROWS, _ROWS_FOR_EACH_VARIABLE = 50, 5
_LOWEST_KMO = 0.5


def check_size(variables: int) -> None:
    remedy = "Choose fewer with --columns, or use dimred pca."
    if variables > MAX_FACTOR_VARIABLES:
        raise DataError(
            f"Factor analysis is limited to {MAX_FACTOR_VARIABLES:,} variables, and there are {variables:,}. {remedy}"
        )
    require_memory(25 * variables**2, f"Factoring {variables:,} variables", remedy)


def check_matrix(job: Job[FaOptions], matrix: Matrix, evidence: Evidence) -> None:
    variables, n, method = matrix.variables, matrix.covariance.n, METHODS[job.options.method]
    check_size(len(variables))
    if method.common_factors and not most_factors(len(variables)):
        raise DataError(
            "A common factor needs at least three variables, and there "
            f"{'is' if len(variables) == 1 else 'are'} only {named(variables)}. Add variables, or use "
            "--method pc."
        )
    if evidence.is_singular:
        if matrix.covariance.highest_rank < len(variables):
            cause, cure = f"there are too few rows ({n:,.0f}) for {len(variables):,} variables", "Add rows"
        else:
            dependent = named((variables[at] for at in dependent_variables(evidence.correlation)), 10)
            cause, cure = (f"{dependent} are duplicates or combinations of each other", "Leave one out with --exclude")
        problem = f"The correlation matrix is singular: {cause}."
        if method.needs_inverse:
            raise DataError(f"{problem} --method ml cannot fit it. {cure}, or use --method minres, paf or pc.")
        job.warn("rank-deficient", f"{problem} KMO and the tests of fit are undefined. {cure}.")
    if n < (enough := max(_FEWEST_ROWS, _ROWS_FOR_EACH_VARIABLE * len(variables))):
        job.warn(
            "few-rows",
            f"n = {n:,.0f} is few for {counted(len(variables), 'variable')}, so the loadings may not "
            f"replicate. Aim for {enough:,} or more, or use fewer variables; --bootstrap 500 shows how "
            "uncertain they are.",
        )
    if not evidence.standardize:
        warn_if_units_decide(job, variables, matrix.covariance)


def most_allowed(evidence: Evidence, method: Method) -> tuple[int, str]:
    p, rank = evidence.covariance.size, evidence.unit_spectrum.rank
    if method.common_factors and most_factors(p) <= rank:
        return most_factors(p), f"more factors would leave {p} variables negative degrees of freedom"
    return rank, f"the data has rank {rank}"


def warn_about(job: Job[FaOptions], found: Findings) -> None:
    options, solution, variables = job.options, found.solution, found.variables
    fewer = f"Try --k {found.k - 1}, or" if found.k > 1 else "Try"
    if METHODS[options.method].common_factors and len(solution.at_bound):
        job.warn(
            "heywood",
            f"Heywood case: the uniqueness of {named(variables[at] for at in solution.at_bound)} is at its "
            f"bound of {LOWEST_UNIQUENESS}, so the solution is improper. {fewer} more rows, or look for "
            "near-duplicate variables.",
        )
    if not solution.extraction_converged:
        job.warn(
            "not-converged",
            f"The {options.method} extraction stopped after {counted(solution.iterations, 'iteration')} "
            f"without converging, so do not rely on the loadings. {fewer} another --method.",
        )
    if not solution.rotation_converged:
        job.warn("not-converged", f"The {options.rotation} rotation did not converge. {fewer} another --rotation.")
    if weak := _weak_factors(found):
        job.warn(
            "weak-factor",
            f"Fewer than three variables define {listing(weak)}, and such a factor seldom replicates. "
            f"{f'Try --k {found.k - 1}, add' if found.k > 1 else 'Add'} variables that measure it, or --exclude those "
            "that do not belong.",
        )
    if found.kmo < _LOWEST_KMO:
        lowest = named((variables[at] for at in np.argsort(found.msa, kind="stable")[:3]), 3)
        job.warn(
            "low-adequacy",
            f"KMO is {found.kmo:.3f}, below {_LOWEST_KMO}: the variables share little variance. The lowest "
            f"are {lowest}.",
        )
    if options.score_method in GROUP_METHODS and found.groups.crossing.any():
        job.warn(
            "cross-loading",
            f"{options.score_method} scores give each variable to one factor, which is arbitrary for "
            f"{named(variables[at] for at in np.flatnonzero(found.groups.crossing))}: a second loading "
            f"reaches {options.cutoff:g}. Use --score-method regression, or --exclude.",
        )


def _weak_factors(found: Findings) -> list[str]:
    weak = []
    for factor, name in enumerate(found.names):
        members = found.groups.members(factor)
        if found.options.rotation == "none":
            # Unrotated, most variables are nearest the first factor, so any sizeable loading counts.
            members = np.flatnonzero(np.abs(found.solution.pattern[:, factor]) >= found.options.cutoff)
        if len(members) < FEWEST_VARIABLES:
            weak.append(f"{name} ({named(found.variables[at] for at in members) or 'none'})")
    return weak
