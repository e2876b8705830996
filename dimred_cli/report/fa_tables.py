"""The tables of a factor analysis."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.table import Table, numbered, renamed_apart
from dimred_cli.methods.bootstrap import Intervals
from dimred_cli.methods.fa import FaFit
from dimred_cli.methods.factors import Factors
from dimred_cli.stats.factor_diagnostics import Hierarchy


def _by_factor(factors: Factors, values: Array) -> Table:
    return Table.of_matrix("variable", factors.variables, factors.names, values)


def _square(factors: Factors, values: Array) -> Table:
    return Table.of_matrix("variable", factors.variables, factors.variables, values)


def _factor_of_each(factors: Factors) -> list[str | None]:
    names = factors.names
    return [names[at] if joined else None for at, joined in zip(factors.groups.nearest, factors.groups.joined)]


def _loadings(fit: FaFit) -> Table:
    return _by_factor(fit.factors, fit.factors.pattern)


def _structure(fit: FaFit) -> Table:
    return _by_factor(fit.factors, fit.factors.in_units(fit.factors.solution.structure))


def _unrotated(fit: FaFit) -> Table:
    factors = fit.factors
    solution = factors.solution
    # A rotation mixes these columns, so they have no part in the order and names of --align-to.
    are_the_factors = np.array_equal(solution.unrotated, solution.pattern)
    names = factors.names if are_the_factors or factors.options.names else numbered("F", factors.k)
    return Table.of_matrix("variable", factors.variables, names, factors.in_units(solution.unrotated))


def _score_weights(fit: FaFit) -> Table:
    return _by_factor(fit.factors, fit.score_weights)


def _communalities(fit: FaFit) -> Table:
    factors = fit.factors
    return Table.of(
        variable=list(factors.variables),
        communality=factors.communalities,
        uniqueness=factors.uniquenesses,
        complexity=factors.solution.complexity,
    )


def _variance(fit: FaFit) -> Table:
    factors = fit.factors
    return Table.of(
        factor=factors.names,
        ss_loadings=factors.ss_loadings,
        proportion=factors.shares,
        cumulative=factors.shares.cumsum(),
    )


def _eigenvalues(fit: FaFit) -> Table:
    numbers = np.arange(1, len(fit.eigenvalues) + 1)
    return Table.of(component=numbers, eigenvalue=fit.eigenvalues, reduced=fit.reduced_eigenvalues)


def _factor_correlations(fit: FaFit) -> Table:
    return Table.of_matrix("factor", fit.factors.names, fit.factors.names, fit.factors.solution.phi)


def _correlation_matrix(fit: FaFit) -> Table:
    return _square(fit.factors, fit.factors.correlation)


def _residuals(fit: FaFit) -> Table:
    return _square(fit.factors, fit.factors.residuals)


def _adequacy(fit: FaFit) -> Table:
    return Table.of(variable=list(fit.factors.variables), msa=fit.factors.adequacy.msa)


def _groups(fit: FaFit) -> Table:
    factors = fit.factors
    return Table.of(
        variable=list(factors.variables),
        factor=_factor_of_each(factors),
        loading=factors.groups.loading * factors.units,
        cross_loading=factors.groups.cross_loading * factors.units,
        reversed=factors.groups.reversed,
    )


def _items(fit: FaFit) -> Table:
    scales = fit.scales
    matrix = fit.factors.matrix
    return Table.of(
        variable=list(matrix.variables),
        factor=[scales.names[at] if at >= 0 else None for at in scales.homes],
        mean=matrix.raw.means,
        sd=matrix.raw.deviations,
        missing=np.full(len(matrix.variables), np.nan) if fit.missing is None else fit.missing.round().astype(int),
        item_total=scales.item_total,
        alpha_if_dropped=scales.alpha_if_dropped,
    )


def _reliability(fit: FaFit) -> Table:
    scales = fit.scales
    ordinal = scales.ordinal
    unknown = np.full(len(scales.names), np.nan)
    return Table.of(
        factor=list(scales.names),
        items=scales.sizes,
        alpha=np.array([scale.alpha for scale in scales.reliabilities]),
        standardized_alpha=np.array([scale.standardized_alpha for scale in scales.reliabilities]),
        omega=np.array([scale.omega for scale in scales.reliabilities]),
        determinacy=fit.determinacy_of_scales,
        ordinal_alpha=np.array([scale.alpha for scale in ordinal]) if ordinal else unknown,
        ordinal_omega=np.array([scale.omega for scale in ordinal]) if ordinal else unknown,
    )


def hierarchy_table(factors: Factors, hierarchy: Hierarchy) -> Table:
    names = ["g", *renamed_apart(factors.names, ["g"])]
    return Table.of_matrix("variable", factors.variables, names, factors.in_units(hierarchy.loadings))


def intervals_table(factors: Factors, intervals: Intervals) -> Table:
    return Table.of(
        variable=[name for name in factors.variables for _ in range(factors.k)],
        factor=factors.names * len(factors.variables),
        estimate=factors.pattern.ravel(),
        low=intervals.low.ravel(),
        high=intervals.high.ravel(),
    )


TABLES = {
    "loadings": _loadings,
    "structure": _structure,
    "unrotated": _unrotated,
    "score-weights": _score_weights,
    "communalities": _communalities,
    "variance": _variance,
    "eigenvalues": _eigenvalues,
    "factor-correlations": _factor_correlations,
    "correlation-matrix": _correlation_matrix,
    "residuals": _residuals,
    "adequacy": _adequacy,
    "groups": _groups,
    "items": _items,
    "reliability": _reliability,
}
