"""A factor analysis as tables, sentences and figures."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from math import isnan

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import Cell, Grid, Part, Section, Sentence, Styled, percents
from dimred_cli.core.figures import HeatMap, Lines, Scree
from dimred_cli.core.result import FigureMakers, Result, Statistics, bound
from dimred_cli.core.text import counted, listing
from dimred_cli.methods.bootstrap import Intervals
from dimred_cli.methods.fa import FaFit
from dimred_cli.methods.factors import Factors, Scales
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.data import DataDescription, matrix_in_words
from dimred_cli.report.fa_paper import fits_on_paper, loadings_for_paper, methods_paragraph, rotation_in_words
from dimred_cli.report.fa_tables import TABLES, hierarchy_table, intervals_table
from dimred_cli.report.figures import row_figures
from dimred_cli.report.loadings import MAX_AXES, MAX_ROWS, by_variable, loadings_figure, rest_note, strongest
from dimred_cli.report.sections import (
    alignment_sections,
    alignment_tables,
    association_sections,
    association_tables,
    choice_sentence,
    levels_sentences,
    levels_table,
    scree_figure,
)
from dimred_cli.stats.extraction import METHODS
from dimred_cli.stats.rotation import ROTATIONS

# PART: The sections of a factor analysis's report. One without parts is left out.


# A questionnaire is read whole, so more of its rows are shown than of other tables.
_MAX_ITEMS = 60
_KMO_WORDS = ((0.9, "excellent"), (0.8, "good"), (0.7, "fair"), (0.6, "mediocre"), (0.5, "poor"), (0, "too low"))
_ITEMS_AT_EACH_END = 4
_LOW_COMMUNALITY = 0.2
_LARGE_RESIDUAL = 0.05
# Anything smaller would be shown as zero.
_VISIBLE_RESIDUAL = 5e-4


def _bounded(value: float) -> Styled:
    return Styled(value, "bounded")


def adequacy_section(factors: Factors) -> Section:
    kmo = factors.adequacy.kmo
    parts: list[Part] = []
    if isnan(kmo):
        parts.append("KMO is undefined for this matrix.")
    else:
        word = next(word for floor, word in _KMO_WORDS if kmo >= floor)
        lowest = int(np.nanargmin(factors.adequacy.msa))
        template = f"KMO = {{}} ({word}); the lowest variable is {{}}, with {{}}."
        parts.append(
            Sentence(template, [_bounded(kmo), factors.variables[lowest], _bounded(factors.adequacy.msa[lowest])])
        )
    test = factors.sphericity
    if not isnan(test.p_value):
        tested = "" if factors.matrix.covariance.inflation is None else ", on Pearson correlations"
        template = f"Bartlett's test of sphericity{tested}: chi2({{}}) = {{}}, {{}}."
        parts.append(Sentence(template, [test.df, test.chi2, Styled(test.p_value, "p=")]))
    return Section("Adequacy", parts)


def _is_oblique(factors: Factors) -> bool:
    return factors.k > 1 and ROTATIONS[factors.options.rotation].oblique


def _shown(factors: Factors) -> Array:
    order = factors.groups.display_order
    if len(order) <= _MAX_ITEMS:
        return order
    return order[np.isin(order, strongest(factors.solution.pattern[:, :MAX_AXES], MAX_ROWS))]


def _loading_cell(factors: Factors, variable: int, factor: int) -> Cell:
    if abs(factors.solution.pattern[variable, factor]) < factors.options.cutoff - 1e-9:
        return None
    value = factors.pattern[variable, factor]
    return Styled(value, "strong") if factor == factors.groups.nearest[variable] else value


def loadings_section(factors: Factors) -> Section:
    shown = _shown(factors)
    cells = [[_loading_cell(factors, variable, factor) for factor in range(factors.k)] for variable in shown]
    beside = {"communality": factors.communalities}
    parts = by_variable(factors.variables, factors.names, shown, cells, "loadings", beside)
    if factors.options.cutoff:
        blanked = "Loadings" if factors.matrix.standardize else "Standardised loadings"
        parts.append(f"{blanked} below {factors.options.cutoff:g} are blank.")
    if not factors.matrix.standardize:
        return Section("Loadings (pattern, in the variables' units)", parts)
    return Section("Loadings (pattern)" if _is_oblique(factors) else "Loadings (correlations with the factors)", parts)


def meaning_of_high_scores(factors: Factors) -> Section:
    """Return the section that names each factor's direction by its items, since a factor's sign is arbitrary."""
    lines = []
    for factor, name in enumerate(factors.names[:MAX_AXES]):
        loadings = factors.solution.pattern[:, factor]
        items = sorted(factors.scales.members(factor), key=lambda at: -abs(loadings[at]).round(9))
        high = listing((factors.variables[at] for at in items if loadings[at] > 0), _ITEMS_AT_EACH_END)
        low = listing((factors.variables[at] for at in items if loadings[at] < 0), _ITEMS_AT_EACH_END)
        if ends := [f"{end} {names}" for end, names in (("high", high), ("low", low)) if names]:
            lines.append(f"A high score on {name} means {'; '.join(ends)}.")
    return Section("What a high score means", lines)


def bootstrap_intervals(factors: Factors, intervals: Intervals | None) -> Section:
    heading = "Loadings' 95% bootstrap intervals"
    if intervals is None:
        return Section(heading)
    rows: list[list[Cell]] = []
    for variable in _shown(factors):
        factor = factors.groups.nearest[variable]
        numbers = [matrix[variable, factor] for matrix in (factors.pattern, intervals.low, intervals.high)]
        rows.append([factors.variables[variable], factors.names[factor], *numbers])
    parts: list[Part] = [Grid(["variable", "factor", "estimate", "low", "high"], rows)]
    if len(rows) < factors.pattern.size:
        parts.append("Each variable's largest loading; --table intervals has them all.")
    return Section(heading, parts)


def variance_and_reliability(fit: FaFit) -> Section:
    factors = fit.factors
    scales = fit.scales
    variance = {
        "factor": factors.names,
        "SS loadings": factors.ss_loadings.tolist(),
        "share": percents(factors.shares),
        "cumulative": percents(factors.shares.cumsum()),
    }
    reliability = {
        "items": scales.sizes.tolist(),
        "alpha": [scale.alpha for scale in scales.reliabilities],
        "omega": [scale.omega for scale in scales.reliabilities],
    }
    determinacy = {} if np.isnan(factors.determinacy).all() else {"determinacy": factors.determinacy.tolist()}
    parts: list[Part] = [_grid(variance | reliability | determinacy)]
    whose = "a factor's items"
    if fit.has_own_scales:
        parts = [_grid(variance | determinacy), _grid({"scale": list(scales.names), **reliability})]
        whose = "each scale as you keyed it"
    tracking = "; determinacy is how well a score can track its factor" if determinacy else ""
    parts.append(f"Alpha and omega are the reliability of {whose}{tracking}.")
    if lacking := scales.without_omega:
        parts.append(f"Omega is not given for {listing(lacking)}, since its factor model does not fit the items.")
    rest = rest_note(MAX_ROWS, max(factors.k, len(scales.names)), "factors", "reliability")
    return Section("Variance and reliability", [*parts, *_ordinal_reliability(scales), *rest])


def _grid(columns: Mapping[str, Sequence[Cell]]) -> Grid:
    return Grid(list(columns), list(zip(*columns.values()))[:MAX_ROWS])


def _ordinal_reliability(scales: Scales) -> list[Part]:
    if scales.ordinal is None:
        return []
    rows: list[list[Cell]] = [[name, scale.alpha, scale.omega] for name, scale in zip(scales.names, scales.ordinal)]
    note = (
        "The ordinal ones come from the polychoric correlations. They describe the continuous answers that are "
        "assumed behind the ratings, not the sum of the ratings."
    )
    return [Grid(["factor", "ordinal alpha", "ordinal omega"], rows[:MAX_ROWS]), note]


def general_factor(factors: Factors) -> Section:
    heading = "General factor (Schmid-Leiman loadings)"
    found = factors.hierarchy
    if found is None:
        return Section(heading)
    shown = _shown(factors)
    loadings = factors.in_units(found.loadings)
    cells: list[list[Cell]] = []
    for variable in shown:
        salient = np.abs(factors.solution.pattern[variable]) >= factors.options.cutoff
        specific = [value if is_salient else None for value, is_salient in zip(loadings[variable, 1:], salient)]
        cells.append([loadings[variable, 0], *specific])
    template = (
        "Omega hierarchical = {}, the share of the total score's variance that is general; omega total = {}. "
        "The general factor has ECV = {} of the common variance."
    )
    sentence = Sentence(template, [_bounded(found.omega_h), _bounded(found.omega_total), _bounded(found.ecv)])
    return Section(
        heading, [*by_variable(factors.variables, ["g", *factors.names], shown, cells, "hierarchy"), sentence]
    )


def factor_correlations_section(factors: Factors) -> Section:
    heading = "Factor correlations"
    if not _is_oblique(factors):
        return Section(heading)
    names = factors.names[:MAX_AXES]
    phi = factors.solution.phi
    lower_triangle = [
        [name, *(phi[row, column] if column <= row else None for column in range(len(names)))]
        for row, name in enumerate(names)
    ]
    note = rest_note(MAX_AXES, factors.k, "factors", "factor-correlations")
    return Section(heading, [Grid(["factor", *names], lower_triangle), *note])


def fit_section(factors: Factors) -> Section:
    return Section("Fit", [*_test_of_fit(factors), *_residuals(factors)])


def _test_of_fit(factors: Factors) -> list[Part]:
    if factors.why_untestable:
        return [f"There is no test of fit: {factors.why_untestable}."]
    test = factors.indices
    if isnan(test.p_value):
        if factors.is_singular:
            return ["The model has no test of fit: the matrix is singular."]
        cause = "there are too few rows" if test.df else "it has no degrees of freedom"
        return [f"The model has no test of fit: {cause}."]
    subject = "one factor is" if factors.k == 1 else f"{factors.k} factors are"
    verdict = "rejected" if test.p_value < 0.05 else "not rejected"
    template = (
        f"The hypothesis that {subject} enough is {verdict} at 5%: chi2({{}}) = {{}}, {{}}. "
        "RMSEA = {} (90% interval {} to {}), TLI = {}, CFI = {}, BIC = {}."
    )
    indices = [Styled(index, "index") for index in (test.rmsea, test.rmsea_low, test.rmsea_high, test.tli)]
    cells: list[Cell] = [test.df, test.chi2, Styled(test.p_value, "p="), *indices, Styled(test.cfi, "bounded index")]
    return [Sentence(template, [*cells, test.bic])]


def _residuals(factors: Factors) -> list[Part]:
    first, second = np.triu_indices(len(factors.variables), 1)
    values = factors.residuals[first, second]
    if not len(values):
        return []
    large = np.count_nonzero(np.abs(values) > _LARGE_RESIDUAL)
    template = f"Residual correlations: RMSR = {{}}, with {large:,} of {len(values):,} beyond {_LARGE_RESIDUAL}."
    cells: list[Cell] = [Styled(factors.indices.rmsr, "bounded index")]
    by_size = np.argsort(-np.abs(values).round(9), kind="stable")
    largest = [at for at in by_size[:3] if abs(values[at]) >= _VISIBLE_RESIDUAL]
    for at in largest:
        cells += [factors.variables[first[at]], factors.variables[second[at]], _bounded(values[at])]
    if largest:
        template += f" The largest: {'; '.join('{} with {} ({})' for _ in largest)}."
    return [Sentence(template, cells)]


def remarks(fit: FaFit) -> Section:
    factors = fit.factors
    groups = factors.groups
    cutoff = factors.options.cutoff
    marked = {
        f"Cross-loading (a second loading reaches {cutoff:g})": groups.crossing,
        "Reversed (reverse-scored for reliability and mean scores)": fit.scales.reversed,
        "Opposed to the rest of its scale (check its key)": fit.scales.item_total < 0,
        f"Weak (no loading reaches {cutoff:g})": ~groups.joined,
        f"Low communality (under {_LOW_COMMUNALITY:.0%})": factors.solution.communalities < _LOW_COMMUNALITY,
    }
    lines = [
        f"{remark}: {listing((factors.variables[at] for at in np.flatnonzero(which)), 12)}."
        for remark, which in marked.items()
        if which.any()
    ]
    return Section("Worth a look", lines)


# PART: A factor analysis as tables, sentences and figures.


def present_fa(
    fit: FaFit, data: DataDescription, intervals: Intervals | None, score_stats: ScoreStatistics | None
) -> Result:
    factors = fit.factors
    tables = {
        **bound(TABLES, fit),
        **association_tables(fit.model, score_stats),
        **alignment_tables(fit.alignment, factors.names),
    }
    if factors.options.k == "auto":
        tables["levels"] = partial(levels_table, fit.choice.answer, factors.k)
    if factors.hierarchy:
        tables["hierarchy"] = partial(hierarchy_table, factors, factors.hierarchy)
    if intervals:
        tables["intervals"] = partial(intervals_table, factors, intervals)
    choice = " ".join([choice_sentence(fit.choice), *levels_sentences(fit.choice.answer, factors.k, "factor")])
    report = [
        Section(f"Factor analysis of {matrix_in_words(factors.matrix)}", [*data.lines, _extraction(factors)]),
        adequacy_section(factors),
        Section("Scree plot", [choice, _scree(fit)]),
        _loadings(fit, data),
        meaning_of_high_scores(factors),
        *alignment_sections(fit.alignment, factors.names, len(factors.variables)),
        bootstrap_intervals(factors, intervals),
        variance_and_reliability(fit),
        _factor_correlations(factors),
        general_factor(factors),
        fit_section(factors),
        *association_sections(fit.model, score_stats),
        remarks(fit),
    ]
    return Result(
        summary={**data.counts, **_statistics(fit)},
        tables=tables,
        report=[section for section in report if section.parts],
        figures={**bound(_FIGURES, fit), **row_figures(fit.model, score_stats, factors.solution.structure)},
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
    method = METHODS[factors.options.method].title
    if not factors.solution.converged:
        method += " (NOT converged)"
    elif factors.solution.iterations:
        method += f" (converged in {counted(factors.solution.iterations, 'iteration')})"
    return f"Extracted by {method}, {rotation_in_words(factors)}."


def _loadings(fit: FaFit, data: DataDescription) -> Section:
    factors = fit.factors
    method = METHODS[factors.options.method].title
    note = f"N = {data.counts['n']:,}. Extracted by {method}, {rotation_in_words(factors)}."
    return replace(loadings_section(factors), for_paper=loadings_for_paper(fit, note))


def _factor_correlations(factors: Factors) -> Section:
    """A document has them beneath the loadings."""
    section = factor_correlations_section(factors)
    return replace(section, for_paper=[]) if fits_on_paper(factors) else section


def _scree(fit: FaFit) -> Scree:
    return scree_figure(fit.scree, fit.choice.k)


def _loadings_figure(fit: FaFit) -> HeatMap | Lines:
    factors = fit.factors
    return loadings_figure(factors.solution.pattern, factors.variables, factors.names, "Standardised pattern loading")


_FIGURES: FigureMakers[FaFit] = {"scree": _scree, "loadings": _loadings_figure}
