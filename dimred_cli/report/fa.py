"""The result of `fa`, with its tables and figures. The report is in fa_text.py."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial

import numpy as np

from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.phrases import phrase
from dimred_cli.core.result import Result, Statistics
from dimred_cli.core.table import Table, avoid_reserved_names, numbered
from dimred_cli.methods.bootstrap import Intervals
from dimred_cli.methods.fa import FaFit
from dimred_cli.methods.factors import Factors
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.data import DataDescription
from dimred_cli.report.fa_text import fa_document
from dimred_cli.report.figures import loadings_figure, row_figures
from dimred_cli.report.sections import alignment_tables, association_tables, levels_table
from dimred_cli.stats.factor_diagnostics import Hierarchy


def report_fa(
    fit: FaFit,
    data: DataDescription,
    intervals: Intervals | None,
    score_stats: ScoreStatistics | None,
    requested: RequestedOutputs,
    unanalysed: Sequence[str],
) -> Result:
    """Return everything that a factor analysis can write.

    `intervals` is None without --bootstrap, and `score_stats` is None if the rows were not scored. `unanalysed` are
    the items of --scales that were not among the variables.
    """
    factors = fit.factors
    by_variable = partial(Table.of_matrix, "variable", factors.variables)
    tables: dict[str, Callable[[], Table]] = {
        "loadings": partial(by_variable, factors.names, factors.pattern),
        "structure": partial(by_variable, factors.names, factors.in_units(factors.solution.structure)),
        "unrotated": partial(_unrotated_table, factors),
        "score-weights": partial(by_variable, factors.names, fit.score_weights),
        "communalities": partial(_communalities_table, factors),
        "variance": partial(_variance_table, factors),
        "eigenvalues": partial(_eigenvalues_table, fit),
        "factor-correlations": partial(Table.of_matrix, "factor", factors.names, factors.names, factors.solution.phi),
        "correlation-matrix": partial(by_variable, factors.variables, factors.correlation),
        "residuals": partial(by_variable, factors.variables, factors.residuals),
        "adequacy": partial(Table.of, variable=list(factors.variables), msa=factors.adequacy.msa),
        "anti-image": partial(_anti_image_table, factors),
        "groups": partial(_groups_table, factors),
        "items": partial(_items_table, fit),
        "reliability": partial(_reliability_table, fit),
        **association_tables(fit.model, score_stats),
        **alignment_tables(fit.alignment, factors.names),
    }
    if factors.options.k == "auto":
        tables["levels"] = partial(levels_table, fit.choice.rule_result, factors.k)
    if factors.hierarchy:
        tables["hierarchy"] = partial(_hierarchy_table, factors, factors.hierarchy)
    if intervals:
        tables["intervals"] = partial(_intervals_table, factors, intervals)
    label = phrase("Standardised pattern loading")
    return Result(
        summary={**data.counts, **_summary_statistics(fit)},
        tables=tables,
        report=fa_document(fit, data, intervals, score_stats, requested, unanalysed),
        figures={
            "scree": partial(getattr, fit, "scree"),
            "loadings": partial(
                loadings_figure, factors.solution.pattern, factors.variables, factors.names, label, data.are_ratings
            ),
            **row_figures(fit.model, score_stats, factors.solution.structure),
        },
    )


def _summary_statistics(fit: FaFit) -> Statistics:
    """Return the fit's entries of the summary table."""
    factors = fit.factors
    general = {}
    if hierarchy := factors.hierarchy:
        general = {"omega_h": hierarchy.omega_h, "omega_total": hierarchy.omega_total, "ecv": hierarchy.ecv}
    return {
        "p": len(factors.variables),
        "k": factors.k,
        "k_rule": fit.choice.rule_result.rule,
        **asdict(factors.indices),
        "kmo": factors.adequacy.kmo,
        "bartlett_chi2": factors.sphericity.chi2,
        "bartlett_df": factors.sphericity.df,
        "bartlett_p": factors.sphericity.p_value,
        "converged": factors.solution.converged,
        "iterations": factors.solution.iterations,
        **general,
        "determinant": fit.determinant,
    }


def _unrotated_table(factors: Factors) -> Table:
    """Return the loadings before rotation."""
    solution = factors.solution
    # A rotation mixes these columns, so they have no part in the order and names of --align-to.
    are_the_factors = np.array_equal(solution.unrotated, solution.pattern)
    names = factors.names if are_the_factors or factors.options.names else numbered("F", factors.k)
    return Table.of_matrix("variable", factors.variables, names, factors.in_units(solution.unrotated))


def _communalities_table(factors: Factors) -> Table:
    """Return the `communalities` table, with each variable's uniqueness and complexity."""
    return Table.of(
        variable=list(factors.variables),
        communality=factors.communalities,
        uniqueness=factors.uniquenesses,
        complexity=factors.solution.complexity,
    )


def _variance_table(factors: Factors) -> Table:
    """Return the `variance` table: what each rotated factor explains."""
    return Table.of(
        factor=factors.names,
        ss_loadings=factors.ss_loadings,
        proportion=factors.shares,
        cumulative=factors.shares.cumsum(),
    )


def _eigenvalues_table(fit: FaFit) -> Table:
    """Return the `eigenvalues` table: the initial eigenvalues with their shares, and those of the reduced matrix."""
    p = len(fit.eigenvalues)
    return Table.of(
        component=np.arange(1, p + 1),
        eigenvalue=fit.eigenvalues,
        reduced=fit.reduced_eigenvalues,
        proportion=fit.eigenvalues / p,
        cumulative=fit.eigenvalues.cumsum() / p,
    )


def _anti_image_table(factors: Factors) -> Table:
    """Return the `anti-image` table: the anti-image correlations, with each variable's MSA on the diagonal."""
    return Table.of_matrix("variable", factors.variables, factors.variables, factors.anti_image)


def _groups_table(factors: Factors) -> Table:
    """Return the `groups` table: each variable's factor, its loading and cross-loading, and whether it is reversed."""
    assignments = zip(factors.groups.nearest, factors.groups.is_assigned)
    return Table.of(
        variable=list(factors.variables),
        factor=[factors.names[at] if is_assigned else None for at, is_assigned in assignments],
        loading=factors.groups.loading * factors.units,
        cross_loading=factors.groups.cross_loading * factors.units,
        reversed=factors.groups.reversed,
    )


def _items_table(fit: FaFit) -> Table:
    """Return the `items` table: each variable's smallest scale, mean, SD, missing count and item statistics."""
    scales = fit.scales
    matrix = fit.factors.matrix
    return Table.of(
        variable=list(matrix.variables),
        factor=[scales.names[at] if at >= 0 else None for at in scales.smallest_scales],
        mean=matrix.pearson.means,
        sd=matrix.pearson.deviations,
        missing=np.full(len(matrix.variables), np.nan) if fit.missing is None else fit.missing.round().astype(int),
        item_total=scales.item_total,
        alpha_if_dropped=scales.alpha_if_dropped,
    )


def _reliability_table(fit: FaFit) -> Table:
    """Return each scale's alpha, omega and determinacy. The ordinal ones are NaN without polychoric correlations."""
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


def _hierarchy_table(factors: Factors, hierarchy: Hierarchy) -> Table:
    """Return the Schmid-Leiman loadings, with the general factor first, as "g"."""
    names = ["g", *avoid_reserved_names(factors.names, ["g"])]
    return Table.of_matrix("variable", factors.variables, names, factors.in_units(hierarchy.loadings))


def _intervals_table(factors: Factors, intervals: Intervals) -> Table:
    """Return the bootstrap interval of every loading, one in each row."""
    return Table.of(
        variable=[name for name in factors.variables for _ in range(factors.k)],
        factor=factors.names * len(factors.variables),
        estimate=factors.pattern.ravel(),
        low=intervals.low.ravel(),
        high=intervals.high.ravel(),
    )
