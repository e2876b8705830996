"""The report of a factor analysis: its finding, and the sections of a terminal. fa_paper.py has those of a paper."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from math import isnan

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import (
    Block,
    Cell,
    Column,
    Columns,
    Document,
    Flags,
    Hint,
    Medium,
    Number,
    ReportTable,
    Section,
    Variable,
    axis_columns,
    chi2_test,
    coefficients,
    percents,
    range_in_words,
)
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.phrases import Phrase, Text, joined, phrase, plural
from dimred_cli.core.text import items_of, listing
from dimred_cli.core.warnings import as_flags, selecting
from dimred_cli.methods.bootstrap import Intervals
from dimred_cli.methods.fa import FaFit
from dimred_cli.methods.factor_rules import factors_in_words
from dimred_cli.methods.factors import Factors
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.data import DataDescription
from dimred_cli.report.fa_paper import (
    extraction_in_words,
    lower_triangle,
    methods_paragraphs,
    paper_sections,
    scales_section,
)
from dimred_cli.report.figures import associations_section, scores_section, scree_block, strongest_rows
from dimred_cli.report.findings import axis_paragraphs, weak_evidence
from dimred_cli.report.methods import listed_variables, matrix_in_words, variables_in_words
from dimred_cli.report.rows import extremes_section
from dimred_cli.report.sections import (
    MAX_AXES,
    MAX_ROWS,
    alignment_section,
    choice_lines,
    cut_note,
    top_variables_table,
    variable_column,
)
from dimred_cli.stats.extraction import METHODS, max_factors

# A questionnaire is read whole, so more of its rows are shown than of other tables.
_MAX_ITEMS = 60
_KMO_WORDS = ((0.9, "excellent"), (0.8, "good"), (0.7, "fair"), (0.6, "mediocre"), (0.5, "poor"), (0, "too low"))
_LOW_COMMUNALITY = 0.2
_LARGE_RESIDUAL = 0.05
# A smaller residual would be shown as zero.
_MIN_VISIBLE_RESIDUAL = 5e-4


def fa_document(
    fit: FaFit,
    data: DataDescription,
    intervals: Intervals | None,
    score_stats: ScoreStatistics | None,
    requested: RequestedOutputs,
    unanalysed: Sequence[str],
) -> Document:
    """Return the report. `unanalysed` are the items of --scales that were not among the variables."""
    factors = fit.factors
    p = len(factors.variables)
    notes = [f"The analysis is of the {matrix_in_words(factors.matrix)}. {extraction_in_words(factors)}"]
    if unanalysed:
        notes.append(f"Left out of --scales, since they are not analysed: {listing(unanalysed, 12)}.")
    # A paper has no use for a cloud of respondents, unless its author has asked for one.
    shows_rows = requested.axes or requested.point_labels
    has_scores = bool(
        shows_rows or requested.model or "scores" in requested.all_tables or (score_stats and score_stats.associations)
    )
    has_scale_scores = bool(score_stats and score_stats.scale_sums)
    return Document(
        title=phrase("Exploratory factor analysis of {variables}", variables=variables_in_words(p, data.are_ratings)),
        finding=list(_finding(fit, data, score_stats)),
        sections=[
            data.section(*notes),
            Section("Scree plot", [*choice_lines(fit.choice, "factor"), scree_block(fit.scree)], Medium.TERMINAL),
            _loadings_section(factors),
            _reliability_section(fit),
            *(paper_sections(fit, data, score_stats) if requested.paper else []),
            _intervals_section(factors, intervals),
            _factor_correlations_section(factors),
            _general_factor_section(factors),
            alignment_section(fit.alignment, factors.names, p),
            Section("Adequacy", list(_adequacy_lines(factors)), Medium.TERMINAL),
            _fit_section(factors),
            scales_section(fit, score_stats),
            associations_section(score_stats),
            scores_section(Medium.PAPER if shows_rows else Medium.PAGE, p),
            extremes_section(fit.model, score_stats),
            _doubtful_items_section(fit, data),
        ],
        methods=methods_paragraphs(fit, data, unanalysed, has_scale_scores, has_scores or requested.page),
    )


def _finding(fit: FaFit, data: DataDescription, score_stats: ScoreStatistics | None) -> Iterator[Phrase]:
    """Yield the opening paragraphs: what the factors explain, how reliable their scales are, and what each means."""
    factors = fit.factors
    sentences = [
        plural(
            "The {variables} reduce to {count:,} factor, which explains {share:.1%} of their variance.",
            "The {variables} reduce to {count:,} factors, which explain {share:.1%} of their variance.",
            factors.k,
            variables=variables_in_words(len(factors.variables), data.are_ratings),
            share=factors.shares.sum(),
        ),
        *weak_evidence(fit.choice),
    ]
    alphas = fit.alphas[~np.isnan(fit.alphas)]
    if len(alphas) > 1:
        extremes = range_in_words(alphas, bounded=True)
        sentences.append(phrase("The scales' reliability (alpha) ranges from {range}.", range=extremes))
    elif len(alphas) and len(fit.alphas) == 1:
        sentences.append(phrase("The scale's reliability (alpha) is {alpha}.", alpha=Number(alphas[0], bounded=True)))
    yield joined(sentences)
    loadings = np.where(factors.scales.keys != 0, factors.solution.pattern, 0)
    described = list(loadings.T[:MAX_AXES])
    yield from axis_paragraphs(factors.names, factors.shares, described, factors.variables, data, score_stats)


def _shown_variables(factors: Factors) -> Array:
    """Return the positions of the variables to show, by factor: all, or the `MAX_ROWS` strongest if over 60."""
    order = factors.groups.display_order
    if len(order) <= _MAX_ITEMS:
        return order
    return order[np.isin(order, strongest_rows(factors.solution.pattern[:, :MAX_AXES], MAX_ROWS))]


def _salient_loadings(factors: Factors, loadings: Array, shown: Array) -> Columns:
    """Return a column of `loadings` for each of the first factors, with blanks where the pattern is below --cutoff."""

    def cell(at: int, factor: int) -> Cell:
        is_largest = factor == factors.groups.nearest[at]
        return Number(loadings[at, factor], bold=is_largest) if factors.reaches_cutoff[at, factor] else None

    columns = axis_columns(factors.names[:MAX_AXES], factors.matrix.standardize)
    return [(column, [cell(at, factor) for at in shown]) for factor, column in enumerate(columns)]


def _loadings_section(factors: Factors) -> Section:
    """Return the terminal's section of loadings: those that reach --cutoff, or the top ones if variables are many."""
    if not factors.matrix.standardize:
        kind = "pattern, in the variables' units"
    else:
        kind = "pattern" if factors.is_oblique else "correlations with the factors"
    if len(factors.variables) > _MAX_ITEMS:
        table = top_variables_table(factors.pattern * factors.reaches_cutoff, factors.variables, factors.names, False)
    else:
        shown = factors.groups.display_order
        columns: Columns = [
            variable_column([factors.variables[at] for at in shown]),
            *_salient_loadings(factors, factors.pattern, shown),
            (Column("Communality"), factors.communalities[shown]),
        ]
        notes = cut_note(MAX_AXES, factors.k, "loadings", across=True)
        if cutoff := factors.options.cutoff:
            compared = "Loadings" if factors.matrix.standardize else "Standardised loadings"
            notes.append(f"{compared} below {cutoff:g} are blank.")
        table = ReportTable.of(columns, notes=notes)
    return Section(f"Loadings ({kind})", [table], Medium.TERMINAL)


def _intervals_section(factors: Factors, intervals: Intervals | None) -> Section:
    """Return the section with the bootstrap interval of each shown variable's largest loading, if there are any."""
    heading = phrase("Bootstrap intervals of the loadings")
    if intervals is None:
        return Section(heading, [])
    shown = _shown_variables(factors)
    nearest = factors.groups.nearest[shown]
    is_bounded = factors.matrix.standardize
    columns: Columns = [
        variable_column([factors.variables[at] for at in shown]),
        (Column(phrase("Factor"), "names"), [factors.names[at] for at in nearest]),
        (Column(phrase("Loading"), bounded=is_bounded), factors.pattern[shown, nearest]),
        (Column(phrase("Lower"), bounded=is_bounded, spanner=phrase("95% interval")), intervals.low[shown, nearest]),
        (Column(phrase("Upper"), bounded=is_bounded, spanner=phrase("95% interval")), intervals.high[shown, nearest]),
    ]
    notes: list[Text] = [phrase("Each variable's largest loading is shown."), Hint("--table intervals has them all.")]
    table = ReportTable.of(columns, notes=notes if len(shown) < factors.pattern.size else ())
    widths = range_in_words((intervals.high - intervals.low)[shown, nearest])
    return Section(heading, [table], lead=phrase("The loadings' intervals ranged in width from {range}.", range=widths))


def _reliability_section(fit: FaFit) -> Section:
    """Return the terminal's section with each factor's share of the variance and each scale's reliability."""
    factors = fit.factors
    scales = fit.scales
    variance: dict[str, Iterable[Cell]] = {
        "Factor": factors.names[:MAX_ROWS],
        "SS loadings": factors.ss_loadings,
        "Share": percents(factors.shares),
        "Cumulative": percents(factors.shares.cumsum()),
    }
    reliability: dict[str, Iterable[Cell]] = {"Items": scales.sizes.tolist(), "Alpha": fit.alphas}
    notes = cut_note(MAX_ROWS, max(factors.k, len(scales.names)), "reliability")
    if fit.has_mixed_units:
        notes.append("Alpha is that of the standardised items, since their units differ.")
    else:
        reliability["Omega"] = [scale.omega for scale in scales.reliabilities]
        if lacking := scales.without_omega:
            notes.append(f"Omega is not given for {listing(lacking)}, since its factor model does not fit the items.")
    if scales.ordinal:
        reliability["Ordinal alpha"] = [scale.alpha for scale in scales.ordinal]
        reliability["Ordinal omega"] = [scale.omega for scale in scales.ordinal]
        notes.append("The ordinal ones describe the continuous answers assumed behind the ratings, and not their sum.")
    if not np.isnan(factors.determinacy).all():
        variance["Determinacy"] = factors.determinacy
        notes.append("A factor's determinacy is how well a score can track it.")
    if reversed_items := list(compress(factors.variables, scales.reversed)):
        notes.append(f"Reverse-scored in their scales: {listing(reversed_items, 12)}.")

    def table(columns: dict[str, Iterable[Cell]], notes: Sequence[Text] = ()) -> ReportTable:
        return ReportTable.of(((Column(heading), cells) for heading, cells in columns.items()), notes=notes)

    if fit.scales_match_factors and not scales.ordinal:
        tables = [table(variance | reliability, notes)]
    else:
        tables = [table(variance), table({"Scale": scales.names[:MAX_ROWS], **reliability}, notes)]
    return Section("Variance and reliability", tables, Medium.TERMINAL)


def _factor_correlations_section(factors: Factors) -> Section:
    """Return the section with the correlations of the first factors, which is empty unless those are oblique."""
    heading = phrase("Factor correlations")
    if not factors.is_oblique:
        return Section(heading, [])
    names = factors.names[:MAX_AXES]
    phi = factors.solution.phi
    columns: Columns = [(Column(phrase("Factor")), names), *lower_triangle(names, phi)]
    table = ReportTable.of(columns, notes=cut_note(MAX_AXES, factors.k, "factor-correlations"))
    largest = Number(np.abs(np.tril(phi, -1)).max(), bounded=True)
    lead = phrase("The strongest correlation of two factors was {size} in size.", size=largest)
    return Section(heading, [table], lead=lead)


def _general_factor_section(factors: Factors) -> Section:
    """Return the section with the Schmid-Leiman loadings, which is empty unless a general factor was fitted."""
    heading = phrase("General factor (Schmid-Leiman loadings)")
    hierarchy = factors.hierarchy
    if hierarchy is None:
        return Section(heading, [])
    shown = _shown_variables(factors)
    loadings = factors.in_units(hierarchy.loadings)
    columns: Columns = [
        variable_column([factors.variables[at] for at in shown]),
        (Column(phrase("*g*"), bounded=factors.matrix.standardize), loadings[shown, 0]),
        *_salient_loadings(factors, loadings[:, 1:], shown),
    ]
    omega_h, omega_total, ecv = coefficients([hierarchy.omega_h, hierarchy.omega_total, hierarchy.ecv])
    sentence = phrase(
        "The general factor's share was {omega_h} of the total score's variance (omega hierarchical) and {ecv} of the "
        "common variance (ECV). Omega total was {omega_total}.",
        omega_h=omega_h,
        ecv=ecv,
        omega_total=omega_total,
    )
    notes = [
        *cut_note(len(shown), len(factors.variables), "hierarchy"),
        *cut_note(MAX_AXES, factors.k, "hierarchy", across=True),
    ]
    return Section(heading, [sentence, ReportTable.of(columns, notes=notes)])


def _adequacy_lines(factors: Factors) -> Iterator[Text]:
    """Yield the terminal's lines on the Kaiser-Meyer-Olkin measure and Bartlett's test of sphericity."""
    kmo, msa = factors.adequacy
    if isnan(kmo):
        yield "KMO is undefined for this matrix."
    else:
        word = next(word for floor, word in _KMO_WORDS if kmo >= floor)
        lowest = int(np.nanargmin(msa))
        name = Variable(factors.variables[lowest])
        values = {"kmo": Number(kmo), "word": word, "name": name, "msa": Number(msa[lowest])}
        yield Phrase("KMO = {kmo} ({word}); the lowest variable is {name}, with {msa}.", values)
    test = factors.sphericity
    if not isnan(test.p_value):
        tested = ", on Pearson correlations" if factors.is_polychoric else ""
        yield joined([f"Bartlett's test of sphericity{tested}: ", chi2_test(test.chi2, test.df, test.p_value), "."], "")


def _fit_section(factors: Factors) -> Section:
    """Return the section on the test of fit and the residuals. A paper has none for components, which fit no model."""
    is_model = METHODS[factors.options.method].common_factors
    sentences = [_test_of_fit(factors)]
    first, second = np.triu_indices(len(factors.variables), 1)
    residuals = factors.residuals[first, second]
    if len(residuals):
        sentences.append(
            phrase(
                "The root mean square residual was {rmsr}, and {large:,} of the {total:,} residual correlations "
                "exceeded {limit} in size.",
                rmsr=Number(factors.indices.rmsr, "index", bounded=True),
                large=np.count_nonzero(np.abs(residuals) > _LARGE_RESIDUAL),
                total=len(residuals),
                limit=Number(_LARGE_RESIDUAL, "short", bounded=True),
            )
        )
    by_size = np.argsort(-np.abs(residuals).round(9), kind="stable")[:3]
    largest = [
        f"{factors.variables[first[at]]} with {factors.variables[second[at]]} ({residuals[at]:.3f})"
        for at in by_size
        if abs(residuals[at]) >= _MIN_VISIBLE_RESIDUAL
    ]
    blocks: list[Block] = [joined(sentences)]
    if largest:
        blocks.append(Hint(f"The largest: {'; '.join(largest)}."))
    return Section(phrase("Fit"), blocks, Medium.ALL if is_model else Medium.TERMINAL)


def _test_of_fit(factors: Factors) -> Phrase:
    """Return the outcome of the likelihood ratio test with the fit indices, or the reason why there is no test."""
    test = factors.indices
    if isnan(test.p_value):
        reason = phrase("there are too few rows") if test.df else phrase("the model has no degrees of freedom")
        reason = factors.why_untestable or (phrase("the matrix is singular") if factors.is_singular else reason)
        return phrase("There is no test of fit: {reason}.", reason=reason)

    statistics = phrase(
        "{test}, RMSEA = {rmsea}, 90% CI [{low}, {high}], TLI = {tli}, CFI = {cfi}, BIC = {bic}",
        test=chi2_test(test.chi2, test.df, test.p_value),
        rmsea=Number(test.rmsea, "index"),
        low=Number(test.rmsea_low, "index"),
        high=Number(test.rmsea_high, "index"),
        tli=Number(test.tli, "index"),
        cfi=Number(test.cfi, "index", bounded=True),
        bic=Number(test.bic, "tenths"),
    )
    values = {"factors": factors_in_words(factors.k), "statistics": statistics}
    if test.p_value < 0.05:
        return phrase("Exact fit of the model with {factors} was rejected at 5%: {statistics}.", **values)
    return phrase("Exact fit of the model with {factors} was not rejected at 5%: {statistics}.", **values)


def _doubtful_items_section(fit: FaFit, data: DataDescription) -> Section:
    """Return the section on items that oppose their scale, cross-load or are weak, and how to leave them out."""
    factors = fit.factors
    groups = factors.groups
    cutoff = factors.options.cutoff
    doubtful = {
        f"Cross-loading (a second loading reaches {cutoff:g})": groups.is_cross_loading & (cutoff > 0),
        f"Weak (no loading reaches {cutoff:g})": ~groups.is_assigned,
        f"Low communality (under {_LOW_COMMUNALITY:.0%})": factors.solution.communalities < _LOW_COMMUNALITY,
    }
    remarks = {"Opposed to the rest of its scale (check its key)": fit.scales.item_total < 0, **doubtful}
    lines: list[Block] = [
        joined([f"{remark}: ", listed_variables(compress(factors.variables, mask), 12), "."], "")
        for remark, mask in remarks.items()
        if mask.any()
    ]
    names = list(compress(factors.variables, np.any(list(doubtful.values()), axis=0)))
    remaining = len(factors.variables) - len(names)
    if names and factors.k > (max_factors(remaining) if METHODS[factors.options.method].common_factors else remaining):
        lines.append(f"Without them all, too few variables would be left for {factors_in_words(factors.k)}.")
    elif names:
        lines += ["For the next round without them, use:", _exclude_flags(names, factors.options.exclude, data)]
    return Section("Worth a look", lines, Medium.TERMINAL)


def _exclude_flags(names: Sequence[str], earlier: Sequence[str], data: DataDescription) -> Flags:
    """Return the --exclude that leaves out these variables, along with the selections that this run left out."""
    columns = [column.name for column in data.metadata.columns]
    items = items_of(columns)
    parts = [
        part for given in earlier for part in ([given] if given in (*columns, *items.values()) else given.split(","))
    ]
    return Flags(as_flags(selecting("exclude", [*parts, *(items.get(name, name) for name in names)])))
