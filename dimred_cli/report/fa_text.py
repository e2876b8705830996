"""A factor analysis in words: the sections of its report, and its methods paragraph."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import isnan

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import (
    Block,
    Cell,
    Column,
    Number,
    ReportFigure,
    ReportTable,
    Section,
    Sentence,
    bounded_column,
    loading_columns,
    name_columns,
    percents,
)
from dimred_cli.core.text import counted, listing
from dimred_cli.methods.bootstrap import Intervals
from dimred_cli.methods.fa import FaFit
from dimred_cli.methods.factors import Factors, Scales
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.data import DataDescription, matrix_in_words
from dimred_cli.report.figures import scree_figure, strongest_rows
from dimred_cli.report.sections import (
    MAX_AXES,
    MAX_ROWS,
    alignment_for_methods,
    alignment_sections,
    association_sections,
    choice_for_methods,
    choice_paragraph,
    levels_sentences,
    truncation_note,
    variables_by_axes,
)
from dimred_cli.stats.extraction import METHODS
from dimred_cli.stats.rotation import ROTATIONS

# A questionnaire is read whole, so more of its rows are shown than of other tables.
_MAX_ITEMS = 60
# Beyond these the full table of loadings would run to dozens of pages, so a paper shows the terminal's instead.
_MAX_VARIABLES_ON_PAPER = 500
_MAX_FACTORS_ON_PAPER = 30
_KMO_WORDS = ((0.9, "excellent"), (0.8, "good"), (0.7, "fair"), (0.6, "mediocre"), (0.5, "poor"), (0, "too low"))
_ITEMS_AT_EACH_END = 4
_LOW_COMMUNALITY = 0.2
_LARGE_RESIDUAL = 0.05
# A smaller residual would be shown as zero.
_MIN_VISIBLE_RESIDUAL = 5e-4

# Each work that is cited in this file is in writers/references.py.
_EXTRACTION_SOURCES = {
    "ml": "Jöreskog, 1967",
    "paf": "Harman, 1976",
    "minres": "Harman & Jones, 1966",
    "pc": "Hotelling, 1933",
}
_ROTATION_SOURCES = {
    "varimax": "Kaiser, 1958",
    "quartimax": "Neuhaus & Wrigley, 1954",
    "equamax": "Crawford & Ferguson, 1970",
    "parsimax": "Crawford & Ferguson, 1970",
    "promax": "Hendrickson & White, 1964",
    "oblimin": "Jennrich & Sampson, 1966",
    "geomin": "Browne, 2001; Yates, 1987",
    "bifactor": "Jennrich & Bentler, 2011, 2012",
    "target": "Browne, 1972",
}
_SCORE_SOURCES = {
    "regression": "Thurstone, 1935",
    "bartlett": "Bartlett, 1937",
    "anderson-rubin": "Anderson & Rubin, 1956",
    "ten-berge": "ten Berge et al., 1999",
}


def report_sections(
    fit: FaFit, data: DataDescription, intervals: Intervals | None, score_stats: ScoreStatistics | None
) -> list[Section]:
    """Return the sections of the report, without those that have nothing to say about this fit."""
    factors = fit.factors
    choice = choice_paragraph(fit.choice, *levels_sentences(fit.choice.rule_result, factors.k, "factor"))
    sections = [
        Section(f"Factor analysis of {matrix_in_words(factors.matrix)}", [*data.lines, _extraction_sentence(factors)]),
        _adequacy_section(factors),
        Section("Scree plot", [choice, ReportFigure("scree", scree_figure(fit.scree, fit.choice.k))]),
        _loadings_section(fit, data),
        _high_score_section(factors),
        *alignment_sections(fit.alignment, factors.names, len(factors.variables)),
        _intervals_section(factors, intervals) if intervals else None,
        _reliability_section(fit),
        _factor_correlations_section(factors) if _is_oblique(factors) else None,
        _general_factor_section(factors),
        Section("Fit", [_test_of_fit(factors), *_residual_sentences(factors)]),
        *association_sections(fit.model, score_stats),
        _doubtful_items_section(fit),
    ]
    return [section for section in sections if section and section.blocks]


def methods_paragraph(fit: FaFit, data: DataDescription) -> str:
    """Return the description of the analysis for the methods section of a paper."""
    factors = fit.factors
    options = factors.options
    taken = "target" if options.rotation == "target" else "order and signs"
    sentences = [
        data.sentence,
        *_adequacy_for_methods(factors),
        choice_for_methods(fit.choice, "factor"),
        *_extraction_for_methods(factors),
        *alignment_for_methods(factors.alignment, f"The factors took their {taken}"),
        f"The share of variance explained was {factors.shares.sum():.1%}.",
        *_fit_for_methods(factors, data),
    ]
    if hierarchy := factors.hierarchy:
        sentences.append(
            "A general factor was fitted to the factors' correlations and separated from them (Schmid & Leiman, 1957); "
            f"omega hierarchical was {_no_leading_zero(hierarchy.omega_h, 2)}, "
            f"omega total {_no_leading_zero(hierarchy.omega_total, 2)}, "
            f"and the explained common variance {_no_leading_zero(hierarchy.ecv, 2)}."
        )
    ordinal = ", and by their ordinal forms (Zumbo et al., 2007)" if _is_polychoric(factors) else ""
    sentences.append(f"Reliability was estimated by alpha (Cronbach, 1951) and omega (McDonald, 1999){ordinal}.")
    if fit.model:
        source = _citation(_SCORE_SOURCES.get(options.score_method))
        sentences.append(f"Scores were computed by the {options.score_method} method{source}.")
    if options.bootstrap:
        sentences.append(f"Intervals are percentiles of {options.bootstrap:,} bootstrap refits (Efron, 1979).")
    return " ".join(sentences)


def _is_oblique(factors: Factors) -> bool:
    """Return whether there are several factors, and their rotation lets them correlate."""
    return factors.k > 1 and ROTATIONS[factors.options.rotation].oblique


def _is_polychoric(factors: Factors) -> bool:
    """Return whether polychoric correlations were factored."""
    return factors.matrix.covariance.inflation is not None


def _fits_on_paper(factors: Factors) -> bool:
    """Return whether the table of all loadings is small enough for the HTML page and the Word file."""
    return len(factors.variables) <= _MAX_VARIABLES_ON_PAPER and factors.k <= _MAX_FACTORS_ON_PAPER


def _shown_variables(factors: Factors) -> Array:
    """Return the positions of the variables to show, by factor: all, or the `MAX_ROWS` strongest if over 60."""
    order = factors.groups.display_order
    if len(order) <= _MAX_ITEMS:
        return order
    return order[np.isin(order, strongest_rows(factors.solution.pattern[:, :MAX_AXES], MAX_ROWS))]


def _bounded_cells(values: Iterable[float]) -> list[Number]:
    """Return cells for numbers that cannot exceed 1, which HTML and Word show without a leading zero."""
    return [Number(value, bounded=True) for value in values]


def _rotation_in_words(factors: Factors, with_citation: bool = False) -> str:
    """Return a phrase such as "with varimax rotation (Kaiser normalisation)"."""
    options = factors.options
    if factors.k == 1 or options.rotation == "none":
        return "without rotation"
    is_raw = options.no_normalize or options.rotation == "target"
    details = "no Kaiser normalisation" if is_raw else "Kaiser normalisation"
    if options.rotation == "promax":
        details = f"power {options.promax_power:g}, {options.promax_recipe} recipe, {details}"
    if with_citation and options.rotation in _ROTATION_SOURCES:
        details += f"; {_ROTATION_SOURCES[options.rotation]}"
    return f"with {options.rotation} rotation ({details})"


def _extraction_sentence(factors: Factors) -> str:
    """Return the sentence that names the methods of extraction and rotation, and says whether the fit converged."""
    method = METHODS[factors.options.method].title
    if not factors.solution.converged:
        method += " (NOT converged)"
    elif factors.solution.iterations:
        method += f" (converged in {counted(factors.solution.iterations, 'iteration')})"
    return f"Extracted by {method}, {_rotation_in_words(factors)}."


def _adequacy_section(factors: Factors) -> Section:
    """Return the section with the Kaiser-Meyer-Olkin measure and Bartlett's test of sphericity."""
    kmo = factors.adequacy.kmo
    blocks: list[Block] = []
    if isnan(kmo):
        blocks.append("KMO is undefined for this matrix.")
    else:
        word = next(word for floor, word in _KMO_WORDS if kmo >= floor)
        lowest = int(np.nanargmin(factors.adequacy.msa))
        overall, own = _bounded_cells([kmo, factors.adequacy.msa[lowest]])
        template = f"KMO = {{}} ({word}); the lowest variable is {{}}, with {{}}."
        blocks.append(Sentence(template, [overall, factors.variables[lowest], own]))
    test = factors.sphericity
    if not isnan(test.p_value):
        tested = ", on Pearson correlations" if _is_polychoric(factors) else ""
        template = f"Bartlett's test of sphericity{tested}: chi2({{}}) = {{}}, {{}}."
        blocks.append(Sentence(template, [test.df, test.chi2, Number(test.p_value, "p=")]))
    return Section("Adequacy", blocks)


def _loadings_section(fit: FaFit, data: DataDescription) -> Section:
    """Return the section of loadings. Text leaves blank those below the cutoff; HTML and Word show all, if they fit."""
    factors = fit.factors

    def cell(variable: int, factor: int) -> Cell:
        if not _reaches_cutoff(factors, variable, factor):
            return None
        return Number(factors.pattern[variable, factor], bold=factor == factors.groups.nearest[variable])

    shown = _shown_variables(factors)
    cells = [[cell(variable, factor) for factor in range(factors.k)] for variable in shown]
    cutoff = factors.options.cutoff
    notes = [f"{_what_the_cutoff_judges(factors)} below {cutoff:g} are blank."] if cutoff else []
    axes = loading_columns(factors.names)
    table = variables_by_axes("loadings", factors.variables, axes, shown, cells, factors.communalities, notes)
    if not factors.matrix.standardize:
        kind = "pattern, in the variables' units"
    else:
        kind = "pattern" if _is_oblique(factors) else "correlations with the factors"
    paper_blocks = [_loadings_on_paper(fit, data)] if _fits_on_paper(factors) else None
    return Section(f"Loadings ({kind})", [table], paper_heading="Loadings", paper_blocks=paper_blocks)


def _loadings_on_paper(fit: FaFit, data: DataDescription) -> ReportTable:
    """Return the table of all loadings for HTML and Word, with variance, reliability and any correlations below."""
    factors = fit.factors
    cutoff = factors.options.cutoff

    def cell(variable: int, factor: int) -> Number:
        bold = _reaches_cutoff(factors, variable, factor) if cutoff else factor == factors.groups.nearest[variable]
        return Number(factors.pattern[variable, factor], bold=bold)

    communalities = factors.communalities
    rows: list[list[Cell]] = [
        [factors.variables[at], *(cell(at, factor) for factor in range(factors.k)), communalities[at]]
        for at in factors.groups.display_order
    ]
    method = METHODS[factors.options.method].title
    notes: list[str | Sentence] = [
        Sentence(f"N = {data.counts['n']:,}. Extracted by {method}, {_rotation_in_words(factors)}.")
    ]
    if cutoff:
        size = f"{cutoff:g}".removeprefix("0")
        notes.append(f"{_what_the_cutoff_judges(factors)} of at least {size} in size are bold.")
    else:
        notes.append("Each variable's largest loading is bold.")

    # Each row of the footer ends in a blank, below the communalities.
    variance: list[list[Cell]] = [
        ["Sum of squared loadings", *factors.ss_loadings.tolist(), None],
        ["Share of variance", *percents(factors.shares), None],
    ]
    footer = [("Variance explained", variance)]
    # Scales that do not match the factors one for one have a table of their own.
    if list(fit.scales.names) == factors.names:
        reliability: list[list[Cell]] = [
            ["Cronbach's α", *_bounded_cells(scale.alpha for scale in fit.scales.reliabilities), None],
            ["McDonald's ω", *_bounded_cells(scale.omega for scale in fit.scales.reliabilities), None],
        ]
        footer.append(("Reliability", reliability))
        items = "each scale as it was keyed" if fit.has_own_scales else "the items assigned to each factor"
        notes.append(f"Reliability is that of {items}, with reversed items reverse-scored.")
    if _is_oblique(factors):
        lower_triangle: list[list[Cell]] = [
            [name, *_bounded_cells(factors.solution.phi[row, :row]), "—", *[None] * (factors.k - row)]
            for row, name in enumerate(factors.names)
        ]
        footer.append(("Factor correlations", lower_triangle))

    axes = loading_columns(factors.names) if factors.matrix.standardize else name_columns(factors.names)
    columns = [Column("variable"), *axes, bounded_column("communality", communalities)]
    return ReportTable(columns, rows, notes=notes, rows_are_variables=True, footer=footer)


def _reaches_cutoff(factors: Factors, variable: int, factor: int) -> bool:
    """Return whether the size of a variable's standardised loading on a factor is at least --cutoff."""
    return abs(factors.solution.pattern[variable, factor]) >= factors.options.cutoff - 1e-9


def _what_the_cutoff_judges(factors: Factors) -> str:
    """Return the subject of a note on --cutoff, which applies to standardised loadings even if raw ones are shown."""
    return "Loadings" if factors.matrix.standardize else "Standardised loadings"


def _high_score_section(factors: Factors) -> Section:
    """Return the section that names the items at each end of the first `MAX_AXES` factors, as signs are arbitrary."""
    lines = []
    for factor, name in enumerate(factors.names[:MAX_AXES]):
        loadings = factors.solution.pattern[:, factor]
        items = sorted(factors.scales.members(factor), key=lambda at: -abs(loadings[at]).round(9))
        high = listing((factors.variables[at] for at in items if loadings[at] > 0), _ITEMS_AT_EACH_END)
        low = listing((factors.variables[at] for at in items if loadings[at] < 0), _ITEMS_AT_EACH_END)
        if ends := [f"{end} {names}" for end, names in (("high", high), ("low", low)) if names]:
            lines.append(f"A high score on {name} means {'; '.join(ends)}.")
    return Section("What a high score means", lines)


def _intervals_section(factors: Factors, intervals: Intervals) -> Section:
    """Return the section with the bootstrap interval of the largest loading of each of `_shown_variables`."""
    rows: list[list[Cell]] = []
    for variable in _shown_variables(factors):
        factor = factors.groups.nearest[variable]
        numbers = [matrix[variable, factor] for matrix in (factors.pattern, intervals.low, intervals.high)]
        rows.append([factors.variables[variable], factors.names[factor], *numbers])
    notes = []
    if len(rows) < factors.pattern.size:
        notes.append("Each variable's largest loading; --table intervals has them all.")
    columns = [Column(name) for name in ("variable", "factor", "estimate", "low", "high")]
    table = ReportTable(columns, rows, notes=notes, rows_are_variables=True)
    return Section("Loadings' 95% bootstrap intervals", [table])


def _reliability_section(fit: FaFit) -> Section:
    """Return the section with each factor's share of the variance and each scale's reliability."""
    factors = fit.factors
    scales = fit.scales
    variance: dict[Column, Sequence[Cell]] = {
        Column("factor"): factors.names,
        Column("SS loadings"): factors.ss_loadings.tolist(),
        Column("share"): percents(factors.shares),
        Column("cumulative"): percents(factors.shares.cumsum()),
    }
    reliability = {
        Column("items"): scales.sizes.tolist(),
        **_coefficient_column("alpha", [scale.alpha for scale in scales.reliabilities]),
        **_coefficient_column("omega", [scale.omega for scale in scales.reliabilities]),
    }
    has_determinacy = not np.isnan(factors.determinacy).all()
    determinacy = _coefficient_column("determinacy", factors.determinacy.tolist()) if has_determinacy else {}

    whose = "each scale as you keyed it" if fit.has_own_scales else "a factor's items"
    tracking = "; determinacy is how well a score can track its factor" if has_determinacy else ""
    notes = [f"Alpha and omega are the reliability of {whose}{tracking}."]
    if lacking := scales.without_omega:
        notes.append(f"Omega is not given for {listing(lacking)}, since its factor model does not fit the items.")

    if fit.has_own_scales:
        by_scale = {Column("scale"): list(scales.names), **reliability}
        tables = [_table_of_columns(variance | determinacy), _table_of_columns(by_scale, notes)]
    else:
        tables = [_table_of_columns(variance | reliability | determinacy, notes)]
    *others, last = [*tables, *_ordinal_reliability(scales)]
    cut = truncation_note(MAX_ROWS, max(factors.k, len(scales.names)), "factors", "reliability")
    return Section("Variance and reliability", [*others, replace(last, notes=[*last.notes, *cut])])


def _ordinal_reliability(scales: Scales) -> list[ReportTable]:
    """Return the table of ordinal alpha and omega, or no table unless the correlations are polychoric."""
    if scales.ordinal is None:
        return []
    columns = {
        Column("factor"): list(scales.names),
        **_coefficient_column("ordinal alpha", [scale.alpha for scale in scales.ordinal]),
        **_coefficient_column("ordinal omega", [scale.omega for scale in scales.ordinal]),
    }
    note = (
        "The ordinal ones come from the polychoric correlations. They describe the continuous answers that are "
        "assumed behind the ratings, not the sum of the ratings."
    )
    return [_table_of_columns(columns, [note])]


def _coefficient_column(name: str, values: Sequence[float]) -> dict[Column, Sequence[Cell]]:
    """Return {column: values} for `_table_of_columns`. HTML and Word omit leading zeros, unless a value exceeds 1."""
    return {bounded_column(name, values[:MAX_ROWS]): values}


def _table_of_columns(columns: Mapping[Column, Sequence[Cell]], notes: Sequence[str] = ()) -> ReportTable:
    """Return a report's table from the cells of each column, cut to `MAX_ROWS` rows."""
    return ReportTable(list(columns), list(zip(*columns.values()))[:MAX_ROWS], notes=notes)


def _factor_correlations_section(factors: Factors) -> Section:
    """Return the report's section with the lower triangle of the first `MAX_AXES` factors' correlations."""
    names = factors.names[:MAX_AXES]
    phi = factors.solution.phi
    lower_triangle = [
        [name, *(phi[row, column] if column <= row else None for column in range(len(names)))]
        for row, name in enumerate(names)
    ]
    notes = truncation_note(MAX_AXES, factors.k, "factors", "factor-correlations")
    table = ReportTable([Column("factor"), *name_columns(names)], lower_triangle, notes=notes)
    # A paper has the correlations below the loadings.
    return Section("Factor correlations", [table], paper_blocks=[] if _fits_on_paper(factors) else None)


def _general_factor_section(factors: Factors) -> Section | None:
    """Return the section with the Schmid-Leiman loadings, or None if no general factor was fitted."""
    hierarchy = factors.hierarchy
    if hierarchy is None:
        return None
    shown = _shown_variables(factors)
    loadings = factors.in_units(hierarchy.loadings)
    cells: list[list[Cell]] = []
    for variable in shown:
        salient = np.abs(factors.solution.pattern[variable]) >= factors.options.cutoff
        specific = [value if is_salient else None for value, is_salient in zip(loadings[variable, 1:], salient)]
        cells.append([loadings[variable, 0], *specific])
    note = Sentence(
        "Omega hierarchical = {}, the share of the total score's variance that is general; omega total = {}. "
        "The general factor has ECV = {} of the common variance.",
        _bounded_cells([hierarchy.omega_h, hierarchy.omega_total, hierarchy.ecv]),
    )
    # The general factor is never numbered, so that the others have the same numbers in every table.
    axes = [Column("g", title="g", bounded=True), *loading_columns(factors.names)]
    table = variables_by_axes("hierarchy", factors.variables, axes, shown, cells, notes=[note])
    return Section("General factor (Schmid-Leiman loadings)", [table], paper_heading="General factor")


def _test_of_fit(factors: Factors) -> str | Sentence:
    """Return the outcome of the likelihood ratio test with the fit indices, or the reason why there is no test."""
    if factors.why_untestable:
        return f"There is no test of fit: {factors.why_untestable}."
    test = factors.indices
    if isnan(test.p_value):
        if factors.is_singular:
            return "The model has no test of fit: the matrix is singular."
        cause = "there are too few rows" if test.df else "it has no degrees of freedom"
        return f"The model has no test of fit: {cause}."
    subject = "one factor is" if factors.k == 1 else f"{factors.k} factors are"
    verdict = "rejected" if test.p_value < 0.05 else "not rejected"
    template = (
        f"The hypothesis that {subject} enough is {verdict} at 5%: chi2({{}}) = {{}}, {{}}. "
        "RMSEA = {} (90% interval {} to {}), TLI = {}, CFI = {}, BIC = {}."
    )
    indices = [Number(index, "index") for index in (test.rmsea, test.rmsea_low, test.rmsea_high, test.tli)]
    cfi = Number(test.cfi, "index", bounded=True)
    return Sentence(template, [test.df, test.chi2, Number(test.p_value, "p="), *indices, cfi, test.bic])


def _residual_sentences(factors: Factors) -> list[Sentence]:
    """Return the paragraph on the residual correlations, which names the three largest, or none for one variable."""
    first, second = np.triu_indices(len(factors.variables), 1)
    residuals = factors.residuals[first, second]
    if not len(residuals):
        return []
    large = np.count_nonzero(np.abs(residuals) > _LARGE_RESIDUAL)
    template = f"Residual correlations: RMSR = {{}}, with {large:,} of {len(residuals):,} beyond {_LARGE_RESIDUAL}."
    values: list[Cell] = [Number(factors.indices.rmsr, "index", bounded=True)]
    by_size = np.argsort(-np.abs(residuals).round(9), kind="stable")
    largest = [at for at in by_size[:3] if abs(residuals[at]) >= _MIN_VISIBLE_RESIDUAL]
    for at in largest:
        values += [factors.variables[first[at]], factors.variables[second[at]], Number(residuals[at], bounded=True)]
    if largest:
        template += f" The largest: {'; '.join('{} with {} ({})' for _ in largest)}."
    return [Sentence(template, values)]


def _doubtful_items_section(fit: FaFit) -> Section:
    """Return the section on items that cross-load, are reversed or weak, or correlate negatively with their scale."""
    factors = fit.factors
    groups = factors.groups
    cutoff = factors.options.cutoff
    flagged = {
        f"Cross-loading (a second loading reaches {cutoff:g})": groups.is_cross_loading,
        "Reversed (reverse-scored for reliability and mean scores)": fit.scales.reversed,
        "Opposed to the rest of its scale (check its key)": fit.scales.item_total < 0,
        f"Weak (no loading reaches {cutoff:g})": ~groups.is_assigned,
        f"Low communality (under {_LOW_COMMUNALITY:.0%})": factors.solution.communalities < _LOW_COMMUNALITY,
    }
    lines = [
        f"{remark}: {listing((factors.variables[at] for at in np.flatnonzero(mask)), 12)}."
        for remark, mask in flagged.items()
        if mask.any()
    ]
    return Section("Worth a look", lines)


def _adequacy_for_methods(factors: Factors) -> list[str]:
    """Return the methods paragraph's sentences on the Kaiser-Meyer-Olkin measure and Bartlett's test."""
    sentences = []
    if not isnan(factors.adequacy.kmo):
        kmo = _no_leading_zero(factors.adequacy.kmo, 2)
        sentences.append(f"The Kaiser-Meyer-Olkin measure of sampling adequacy (Kaiser & Rice, 1974) was {kmo}.")
    test = factors.sphericity
    if not isnan(test.p_value):
        tested = " on the Pearson correlations" if _is_polychoric(factors) else ""
        outcome = _chi2_test_in_words(test.chi2, test.df, test.p_value)
        sentences.append(f"Bartlett's (1950) test of sphericity{tested} gave {outcome}.")
    return sentences


def _extraction_for_methods(factors: Factors) -> list[str]:
    """Return the methods paragraph's sentences on the matrix, the extraction and the rotation."""
    name = factors.options.method
    matrix = matrix_in_words(factors.matrix)
    if _is_polychoric(factors):
        matrix += " (Olsson, 1979)"
    method = METHODS[name].title + _citation(_EXTRACTION_SOURCES.get(name))
    rotation = _rotation_in_words(factors, with_citation=True)
    sentences = [f"Factors were extracted from the {matrix} by {method}, {rotation}."]
    if not factors.solution.converged:
        sentences.append("The extraction did not converge.")
    return sentences


def _fit_for_methods(factors: Factors, data: DataDescription) -> list[str]:
    """Return the methods paragraph's sentences on the test of fit, the fit indices and the residuals."""
    test = factors.indices
    residual = [] if isnan(test.rmsr) else [f"The root mean square residual was {_no_leading_zero(test.rmsr)}."]
    if isnan(test.p_value):
        reason = f", because {factors.why_untestable}" if factors.why_untestable else ""
        return [f"The model had no test of fit{reason}.", *residual]
    indices = [
        (test.rmsea, f"RMSEA = {test.rmsea:.3f}, 90% CI [{test.rmsea_low:.3f}, {test.rmsea_high:.3f}] (Steiger, 1990)"),
        (test.tli, f"TLI = {test.tli:z.3f} (Tucker & Lewis, 1973)"),
        (test.cfi, f"CFI = {_no_leading_zero(test.cfi)} (Bentler, 1990)"),
    ]
    defined = [text for value, text in indices if not isnan(value)]
    sentences = [f"The model's fit was {'; '.join([_chi2_test_in_words(test.chi2, test.df, test.p_value), *defined])}."]
    if (n := round(factors.matrix.covariance.n)) != data.counts["n"]:
        sentences.append(f"The tests used n = {n:,}.")
    return [*sentences, *residual]


def _citation(source: str | None) -> str:
    """Return the source in brackets after a space, or nothing if there is none."""
    return f" ({source})" if source else ""


def _no_leading_zero(value: float, decimals: int = 3) -> str:
    """Return a number that cannot exceed 1 as APA writes it, such as ".75"."""
    return re.sub(r"\b0\.", ".", f"{value:z.{decimals}f}")


def _chi2_test_in_words(chi2: float, df: int | None, p_value: float) -> str:
    """Return the outcome of a test as APA writes it, such as "χ²(36) = 904.10, p < .001"."""
    p = "p < .001" if p_value < 0.001 else f"p = {_no_leading_zero(p_value)}"
    return f"χ²({df}) = {chi2:,.2f}, {p}"
