"""A factor analysis as tables, sentences and figures."""

from dataclasses import asdict, replace
from functools import partial

from dimred_cli.core.results.figures import HeatMap, Lines, Scree
from dimred_cli.core.results.report import Section
from dimred_cli.core.results.result import FigureMakers, Result, Statistics, bound
from dimred_cli.core.words import counted
from dimred_cli.methods.fa import sections
from dimred_cli.methods.fa.bootstrap import Intervals
from dimred_cli.methods.fa.factors import Factors
from dimred_cli.methods.fa.fit import FaFit
from dimred_cli.methods.fa.paper.loadings import fits_on_paper, loadings_for_paper
from dimred_cli.methods.fa.paper.methods import methods_paragraph, rotation_in_words
from dimred_cli.methods.fa.tables import TABLES, hierarchy_table, intervals_table
from dimred_cli.methods.presenting.alignment import alignment_sections, alignment_tables
from dimred_cli.methods.presenting.associations import association_sections, association_tables
from dimred_cli.methods.presenting.choice import (
    choice_sentence,
    levels_sentences,
    levels_table,
    scree_figure,
)
from dimred_cli.methods.presenting.data import DataDescription, matrix_in_words
from dimred_cli.methods.presenting.loadings import loadings_figure
from dimred_cli.methods.presenting.row_figures import row_figures
from dimred_cli.models.scoring.tally import Tally
from dimred_cli.stats.factor.extraction import METHODS


def present_fa(fit: FaFit, data: DataDescription, intervals: Intervals | None, tally: Tally | None) -> Result:
    factors = fit.factors
    tables = {
        **bound(TABLES, fit),
        **association_tables(fit.model, tally),
        **alignment_tables(fit.alignment, factors.names),
    }
    if factors.settings.k == "auto":
        tables["levels"] = partial(levels_table, fit.choice.answer, factors.k)
    if factors.hierarchy:
        tables["hierarchy"] = partial(hierarchy_table, factors, factors.hierarchy)
    if intervals:
        tables["intervals"] = partial(intervals_table, factors, intervals)
    choice = " ".join([choice_sentence(fit.choice), *levels_sentences(fit.choice.answer, factors.k, "factor")])
    report = [
        Section(f"Factor analysis of {matrix_in_words(factors.matrix)}", [*data.lines, _extraction(factors)]),
        sections.adequacy(factors),
        Section("Scree plot", [choice, _scree(fit)]),
        _loadings(fit, data),
        sections.meaning_of_high_scores(factors),
        *alignment_sections(fit.alignment, factors.names, len(factors.variables)),
        sections.bootstrap_intervals(factors, intervals),
        sections.variance_and_reliability(fit),
        _factor_correlations(factors),
        sections.general_factor(factors),
        sections.fit(factors),
        *association_sections(fit.model, tally),
        sections.remarks(fit),
    ]
    return Result(
        summary={**data.counts, **_statistics(fit)},
        tables=tables,
        report=[section for section in report if section.parts],
        figures={**bound(_FIGURES, fit), **row_figures(fit.model, tally, factors.solution.structure)},
        methods=methods_paragraph(fit, data),
    )


def _statistics(fit: FaFit) -> Statistics:
    factors = fit.factors
    general = {}
    if found := factors.hierarchy:
        general = {"omega_h": found.omega_h, "omega_total": found.omega_total, "ecv": found.ecv}
    return {
        "p": len(factors.variables),
        "k": factors.k,
        "k_rule": fit.choice.answer.rule,
        **asdict(factors.indices),
        "kmo": factors.adequacy.kmo,
        "bartlett_chi2": factors.sphericity.chi2,
        "bartlett_df": factors.sphericity.df,
        "bartlett_p": factors.sphericity.p_value,
        "converged": factors.solution.converged,
        "iterations": factors.solution.iterations,
        **general,
    }


def _extraction(factors: Factors) -> str:
    method = METHODS[factors.settings.method].title
    if not factors.solution.converged:
        method += " (NOT converged)"
    elif factors.solution.iterations:
        method += f" (converged in {counted(factors.solution.iterations, 'iteration')})"
    return f"Extracted by {method}, {rotation_in_words(factors)}."


def _loadings(fit: FaFit, data: DataDescription) -> Section:
    factors = fit.factors
    method = METHODS[factors.settings.method].title
    note = f"N = {data.counts['n']:,}. Extracted by {method}, {rotation_in_words(factors)}."
    return replace(sections.loadings(factors), for_paper=loadings_for_paper(fit, note))


def _factor_correlations(factors: Factors) -> Section:
    """A document has them beneath the loadings."""
    section = sections.factor_correlations(factors)
    return replace(section, for_paper=[]) if fits_on_paper(factors) else section


def _scree(fit: FaFit) -> Scree:
    return scree_figure(fit.scree, fit.choice.k)


def _loadings_figure(fit: FaFit) -> HeatMap | Lines:
    factors = fit.factors
    return loadings_figure(factors.solution.pattern, factors.variables, factors.names, "Standardised pattern loading")


_FIGURES: FigureMakers[FaFit] = {"scree": _scree, "loadings": _loadings_figure}
