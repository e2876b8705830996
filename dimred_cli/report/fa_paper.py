"""A factor analysis as a paper reports it: the methods section, and the tables that a journal or a thesis needs.

Each work that is cited here is in writers/references.py.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from math import isnan

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import (
    Block,
    Cell,
    Column,
    Columns,
    Medium,
    Number,
    ReportTable,
    Section,
    axis_columns,
    bounded_column,
    chi2_test,
    coefficients,
    percents,
    range_in_words,
    sizes,
)
from dimred_cli.core.phrases import Phrase, Text, joined, listed, phrase
from dimred_cli.methods.fa import FaFit
from dimred_cli.methods.factors import Factors
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.data import DataDescription
from dimred_cli.report.descriptives import scale_statistics_table
from dimred_cli.report.figures import scree_block
from dimred_cli.report.methods import (
    MAX_NAMED,
    alignment_sentences,
    choice_sentences,
    listed_variables,
    matrix_in_words,
)
from dimred_cli.report.sections import cut_note, top_variables_table, variable_column

# Beyond these the table of all loadings would run to dozens of pages, so each factor's top variables are listed.
_MAX_VARIABLES = 500
_MAX_FACTORS = 30
# The table of variance has this many eigenvalues, or two more than there are factors.
_MIN_EIGENVALUES = 10

# Each method's name and its source.
EXTRACTIONS = {
    "ml": (phrase("maximum likelihood"), "Jöreskog, 1967"),
    "paf": (phrase("principal axis factoring"), "Harman, 1976"),
    "minres": (phrase("minimum residuals"), "Harman & Jones, 1966"),
    "pc": (phrase("principal component analysis"), "Hotelling, 1933"),
}
ROTATIONS = {
    "varimax": (phrase("varimax"), "Kaiser, 1958"),
    "quartimax": (phrase("quartimax"), "Neuhaus & Wrigley, 1954"),
    "equamax": (phrase("equamax"), "Crawford & Ferguson, 1970"),
    "parsimax": (phrase("parsimax"), "Crawford & Ferguson, 1970"),
    "promax": (phrase("promax"), "Hendrickson & White, 1964"),
    "oblimin": (phrase("direct oblimin"), "Jennrich & Sampson, 1966"),
    "geomin": (phrase("geomin"), "Browne, 2001; Yates, 1987"),
    "bifactor": (phrase("bifactor"), "Jennrich & Bentler, 2011, 2012"),
    "target": (phrase("target"), "Browne, 1972"),
}
SCORE_METHODS = {
    **dict.fromkeys(("regression", "thomson"), phrase("the regression method (Thurstone, 1935)")),
    "bartlett": phrase("Bartlett's (1937) method"),
    "anderson-rubin": phrase("the method of Anderson and Rubin (1956)"),
    "ten-berge": phrase("the method of ten Berge et al. (1999)"),
    "mean": phrase("the mean of each factor's standardised items"),
    "weighted-mean": phrase("a weighted mean of each factor's standardised items"),
}


def methods_paragraphs(
    fit: FaFit, data: DataDescription, unanalysed: Sequence[str], has_scale_scores: bool, has_scores: bool
) -> list[Phrase]:
    """Return the methods section, which speaks of scale scores and of factor scores only if the run gives them.

    `unanalysed` are the items of --scales that were not among the variables.
    """
    factors = fit.factors
    options = factors.options
    scales = list(_scale_methods(fit, unanalysed, has_scale_scores))
    if has_scores:
        scales.append(phrase("Factor scores were computed by {method}.", method=SCORE_METHODS[options.score_method]))
    return [data.methods, joined(_factor_methods(fit, data)), joined(scales)]


def paper_sections(fit: FaFit, data: DataDescription, score_stats: ScoreStatistics | None) -> list[Section]:
    """Return the sections on the items, the variance that is explained, the loadings and the factors' correlations."""
    factors = fit.factors
    solution = factors.solution
    if len(factors.variables) <= _MAX_VARIABLES and factors.k <= _MAX_FACTORS:
        items = _item_blocks(fit, data, score_stats)
        loadings = _loadings_table(fit, data)
    else:
        items = []
        loadings = top_variables_table(solution.pattern, factors.variables, factors.names, are_channels=False)
    explained = phrase("The solution explained {share:.1%} of the total variance.", share=factors.shares.sum())
    sections: dict[Phrase, Sequence[Block]] = {
        phrase("Item statistics") if data.are_ratings else phrase("Descriptive statistics"): items,
        phrase("Total variance explained"): [
            joined([*_adequacy_sentences(factors), explained]),
            _variance_table(fit),
            scree_block(fit.scree),
        ],
        phrase("Factor loadings and reliability"): [joined(_loading_sentences(factors)), loadings],
    }
    return [Section(heading, blocks, Medium.PAPER) for heading, blocks in sections.items()]


def scales_section(fit: FaFit, score_stats: ScoreStatistics | None) -> Section:
    """Return the section with the scale scores' means, deviations and correlations, if the rows were scored.

    It also has the scales' reliability, unless the scales match the factors: then the table of loadings has it.
    """
    scales = fit.scales
    names = list(scales.names[:_MAX_FACTORS])
    columns: Columns = []
    notes = cut_note(_MAX_FACTORS, len(scales.names), "reliability")
    if not fit.scales_match_factors:
        columns.append((Column(phrase("Items")), scales.sizes.tolist()))
        columns += [(bounded_column(heading, values), values) for heading, values in _reliabilities(fit)]
    heading = phrase("Reliability of the scales")
    lead = phrase("The reliability of each scale was estimated from its own items.")
    if fit.model and score_stats and score_stats.scale_sums:
        heading = phrase("Means, standard deviations and correlations of the scales")
        table = scale_statistics_table(scales.names, bool(fit.model.schema.sampling_weights), score_stats)
        _, n, means, deviations, *correlations = map(np.asarray, table.columns)
        lead = phrase("The scales' means ranged from {range}.", range=range_in_words(means))
        if len(names) == 1:
            lead = phrase("The scale's mean was {mean}.", mean=Number(means[0], "size"))
        columns += [
            (Column(phrase("*n*")), [Number(count, "whole") for count in n]),
            (Column(phrase("*M*")), sizes(means)),
            (Column(phrase("*SD*")), sizes(deviations)),
            *(lower_triangle(names, np.array(correlations)) if len(names) > 1 else []),
        ]
        notes.append(
            phrase("A scale score is the mean of the answered items, so an incomplete observation may have one.")
        )
    blocks = [ReportTable.of([(Column(phrase("Scale")), names), *columns], notes=notes)]
    return Section(heading, blocks if columns and scales.keys.any() else [], Medium.PAPER, lead)


def lower_triangle(names: Sequence[str], correlations: Array) -> Columns:
    """Return the columns of a report's table with the correlations below the diagonal, and 1 on it."""
    return [
        (column, [*[None] * at, Number(1, "whole"), *correlations[at + 1 :, at]])
        for at, column in enumerate(axis_columns(names))
    ]


def extraction_in_words(factors: Factors) -> Phrase:
    """Return the sentence that names the methods of extraction and rotation, for the note of a table."""
    method, _ = EXTRACTIONS[factors.options.method]
    if not factors.is_rotated:
        return phrase("Extracted by {method}, without rotation.", method=method)
    return phrase("Extracted by {method}, with {rotation}.", method=method, rotation=_rotation_in_words(factors))


def _adequacy_sentences(factors: Factors) -> Iterator[Phrase]:
    """Yield the sentences that give the Kaiser-Meyer-Olkin measure and Bartlett's test, where those are defined."""
    if not isnan(factors.adequacy.kmo):
        kmo = Number(factors.adequacy.kmo, bounded=True)
        yield phrase("The Kaiser-Meyer-Olkin measure of sampling adequacy (KMO) was {kmo}.", kmo=kmo)
    test = factors.sphericity
    if not isnan(test.p_value):
        outcome = chi2_test(test.chi2, test.df, test.p_value)
        if factors.is_polychoric:
            yield phrase("Bartlett's test of sphericity of the Pearson correlations gave {test}.", test=outcome)
        else:
            yield phrase("Bartlett's test of sphericity gave {test}.", test=outcome)


def _rotation_in_words(factors: Factors, with_source: bool = False) -> Phrase:
    """Return a phrase such as "varimax rotation (orthogonal, Kaiser normalisation)"."""
    options = factors.options
    is_raw = options.no_normalize or options.rotation == "target"
    details = phrase("no Kaiser normalisation") if is_raw else phrase("Kaiser normalisation")
    if options.rotation == "promax":
        program = {"spss": "SPSS", "stats": "R", "psych": "psych"}[options.promax_recipe]
        details = phrase(
            "power {power:g} as in {program}, {details}", power=options.promax_power, program=program, details=details
        )
    name, source = ROTATIONS[options.rotation]
    if with_source:
        details = joined([details, source], "; ")
    if factors.is_oblique:
        return phrase("{name} rotation (oblique, {details})", name=name, details=details)
    return phrase("{name} rotation (orthogonal, {details})", name=name, details=details)


def _factor_methods(fit: FaFit, data: DataDescription) -> Iterator[Phrase]:
    """Yield the sentences of the methods section on the checks, the extraction, the choice of k and the rotation."""
    factors = fit.factors
    options = factors.options
    if not isnan(factors.adequacy.kmo):
        yield phrase(
            "Suitability for factor analysis was judged by the Kaiser-Meyer-Olkin measure (Kaiser & Rice, 1974) and "
            "Bartlett's (1950) test of sphericity."
        )
    matrix = matrix_in_words(factors.matrix)
    if factors.is_polychoric:
        matrix = phrase("{matrix} (Olsson, 1979)", matrix=matrix)
    method, source = EXTRACTIONS[options.method]
    yield phrase(
        "Factors were extracted from the {matrix} by {method} ({source}).", matrix=matrix, method=method, source=source
    )
    if factors.matrix.is_smoothed:
        yield phrase("That matrix had negative eigenvalues, and was smoothed first.")
    yield from choice_sentences(fit.choice, options, phrase("factors"))
    if factors.is_rotated:
        rotation = _rotation_in_words(factors, with_source=True)
        yield phrase("The solution was simplified by {rotation}.", rotation=rotation)
    yield from alignment_sentences(factors.alignment)
    if not isnan(factors.indices.p_value):
        yield phrase(
            "Fit was judged by the likelihood ratio test, RMSEA (Steiger, 1990), TLI (Tucker & Lewis, 1973) and CFI "
            "(Bentler, 1990)."
        )
    if (n := round(factors.matrix.covariance.n)) != data.counts["n"]:
        yield phrase("Tests used an effective sample size of {count:,}.", count=n)
    if factors.hierarchy:
        yield phrase("A general factor was fitted to the factors' correlations (Schmid & Leiman, 1957).")
    if options.bootstrap:
        yield phrase("Intervals are percentiles of {count:,} bootstrap refits (Efron, 1979).", count=options.bootstrap)


def _scale_methods(fit: FaFit, unanalysed: Sequence[str], has_scale_scores: bool) -> Iterator[Phrase]:
    """Yield the sentences of the methods section on how the scales were formed, scored and tested."""
    factors = fit.factors
    options = factors.options
    if options.scales:
        yield phrase("The items were assigned to scales by a scoring key.")
    else:
        yield phrase(
            "Each item was assigned to the scale of the factor on which it loaded most, if that loading reached "
            "{cutoff}.",
            cutoff=Number(options.cutoff, "short", bounded=True),
        )
    if unanalysed:
        yield phrase("The scales lack {names}, which the analysis left out.", names=listed_variables(unanalysed))
    if names := listed_variables(compress(factors.variables, fit.scales.reversed)):
        yield phrase("For the scales, the answers to {names} were reverse-scored.", names=names)
    if fit.has_mixed_units:
        yield phrase("The items' units differ, so reliability was estimated by standardised alpha (Cronbach, 1951).")
    else:
        yield phrase("Reliability was estimated by alpha (Cronbach, 1951) and omega (McDonald, 1999).")
    if factors.is_polychoric:
        yield phrase("Ordinal alpha and omega (Zumbo et al., 2007) come from the polychoric correlations.")
    if has_scale_scores and isinstance(options.min_answered, int):
        yield phrase("A scale score needed answers to {count} of its items.", count=options.min_answered)
    elif has_scale_scores:
        yield phrase("A scale score needed answers to {share:.0%} of its items.", share=options.min_answered)


def _rows_by_group(fit: FaFit, by_scale: bool, priority: Array) -> tuple[Array, list[Cell]]:
    """Return the variables' positions by scale or by factor, and then by descending `priority`, and a column of cells.

    The cells have each group's name in its first row.
    """
    groups = fit.factors.groups
    codes = fit.scales.smallest_scales if by_scale else np.where(groups.is_assigned, groups.nearest, -1)
    names: list[Text] = [*(fit.scales.names if by_scale else fit.factors.names), phrase("None")]
    order = np.lexsort((-priority.round(9), codes, codes < 0))
    is_first = np.diff(codes[order], prepend=-2) != 0
    return order, [names[code] if first else None for code, first in zip(codes[order], is_first)]


def _item_blocks(fit: FaFit, data: DataDescription, score_stats: ScoreStatistics | None) -> list[Phrase | ReportTable]:
    """Return the table of each item's distribution and its relation to its scale, after a sentence on their shapes."""
    factors = fit.factors
    order, groups = _rows_by_group(fit, by_scale=True, priority=np.zeros(len(factors.variables)))
    columns: Columns = [
        (Column(phrase("Scale")), groups),
        variable_column([factors.variables[at] for at in order], data.are_ratings),
    ]
    sentences = []
    if fit.model:
        columns.append((Column(phrase("*M*")), sizes(factors.matrix.pearson.means[order])))
        columns.append((Column(phrase("*SD*")), sizes(factors.matrix.pearson.deviations[order])))
    if fit.model and score_stats and score_stats.item_moments:
        skewness, kurtosis = score_stats.item_moments.skewness_and_kurtosis(bool(fit.model.schema.sampling_weights))
        columns += [(Column(phrase("Skewness")), skewness[order]), (Column(phrase("Kurtosis")), kurtosis[order])]
        sentences.append(
            phrase(
                "Skewness ranged from {skewness}, and excess kurtosis from {kurtosis}.",
                skewness=range_in_words(skewness),
                kurtosis=range_in_words(kurtosis),
            )
        )
    notes = [phrase("The item-total correlation is with the sum of the scale's other items.")]
    columns.append((Column(phrase("Item-total *r*"), bounded=True), fit.scales.item_total[order]))
    if not fit.has_mixed_units:
        alphas = fit.scales.alpha_if_dropped[order]
        columns.append((bounded_column(phrase("α if deleted"), alphas), alphas))
    if fit.scales.reversed.any() and fit.model:
        names = listed_variables(compress(factors.variables, fit.scales.reversed))
        notes.append(phrase("The distributions of {names} are those before reverse-scoring.", names=names))
    if data.reversed:
        names = listed_variables(name for name in factors.variables if name in data.reversed)
        notes.append(phrase("The distributions of {names} are those after reverse-scoring.", names=names))
    return [*sentences, ReportTable.of(columns, notes=notes)]


def _variance_table(fit: FaFit) -> ReportTable:
    """Return the leading eigenvalues beside each factor's variance after extraction and after rotation, as in SPSS."""
    factors = fit.factors
    total = factors.units @ factors.units
    eigenvalues = fit.eigenvalues
    if not factors.matrix.standardize:
        eigenvalues = np.linalg.eigvalsh(factors.correlation * np.outer(factors.units, factors.units))[::-1]
    leading = max(_MIN_EIGENVALUES, min(factors.k, _MAX_FACTORS) + 2)
    # A table that would lose only a few rows is shown whole, so that it adds up to 100%.
    count = len(eigenvalues) if len(eigenvalues) <= 1.5 * leading else leading
    stages = {phrase("Initial eigenvalues"): eigenvalues[:count]}
    # Principal components are extracted with their eigenvalues.
    if factors.options.method != "pc":
        extracted = (factors.in_units(factors.solution.unrotated) ** 2).sum(axis=0)
        stages[phrase("After extraction")] = np.sort(extracted)[::-1]
    if factors.is_rotated:
        stages[phrase("After rotation")] = np.sort(factors.ss_loadings)[::-1]

    columns: Columns = [(Column(phrase("Factor")), range(1, count + 1))]
    for spanner, values in stages.items():
        blanks = [None] * count
        columns += [
            (Column(phrase("Total"), spanner=spanner), [*sizes(values), *blanks]),
            (Column(phrase("Variance"), spanner=spanner), [*percents(values / total), *blanks]),
            (Column(phrase("Cumulative"), spanner=spanner), [*percents(values.cumsum() / total), *blanks]),
        ]
    notes = [phrase("The factors are numbered in order of size."), *cut_note(count, len(eigenvalues), "eigenvalues")]
    if factors.is_oblique:
        notes.append(phrase("After rotation, the variance that correlated factors share is divided among them."))
    return ReportTable.of(columns, notes=notes)


def _loading_sentences(factors: Factors) -> Iterator[Phrase]:
    """Yield the sentences on the size of the loadings, and on anything that makes the solution doubtful."""
    groups = factors.groups
    cutoff = Number(factors.options.cutoff, "short", bounded=True)
    yield phrase(
        "The variables' largest loadings ranged in size from {loadings}, and their communalities from {communalities}.",
        loadings=range_in_words(np.abs(groups.loading), bounded=True),
        communalities=range_in_words(factors.solution.communalities, bounded=True),
    )
    if factors.options.cutoff and (names := listed_variables(compress(factors.variables, groups.is_cross_loading))):
        yield phrase("A second loading reached {cutoff} for {names}.", cutoff=cutoff, names=names)
    if names := listed_variables(compress(factors.variables, ~groups.is_assigned)):
        yield phrase("No loading reached {cutoff} for {names}.", cutoff=cutoff, names=names)
    if not factors.solution.converged:
        yield phrase("The solution did not converge.")
    if names := listed_variables(factors.heywood_variables):
        yield phrase("The uniqueness of {names} was at its lower bound (a Heywood case).", names=names)
    if factors.weak_factors:
        yield phrase("Fewer than three variables defined {names}.", names=listed(factors.weak_factors, MAX_NAMED))


def _loadings_table(fit: FaFit, data: DataDescription) -> ReportTable:
    """Return the table of all loadings and communalities, with each factor's variance and reliability beneath."""
    factors = fit.factors
    cutoff = factors.options.cutoff
    order, groups = _rows_by_group(fit, fit.scales_match_factors, priority=np.abs(factors.groups.loading))
    is_bold = factors.reaches_cutoff if cutoff else factors.groups.nearest[:, None] == np.arange(factors.k)
    loadings = (
        [Number(factors.pattern[at, factor], bold=is_bold[at, factor]) for at in order] for factor in range(factors.k)
    )
    spanner = phrase("Pattern loadings") if factors.is_oblique else phrase("Factor loadings")
    communalities = factors.communalities[order]
    columns: Columns = [
        (Column(phrase("Factor")), groups),
        variable_column([factors.variables[at] for at in order], data.are_ratings),
        *zip(axis_columns(factors.names, factors.matrix.standardize, spanner), loadings),
        (bounded_column(phrase("Communality"), communalities), communalities),
    ]

    eigenvalue = phrase("Eigenvalue after rotation") if factors.is_rotated else phrase("Eigenvalue after extraction")
    footer: list[list[Cell]] = [
        [eigenvalue, *sizes(factors.ss_loadings)],
        [phrase("Variance explained"), *percents(factors.shares)],
        [phrase("Cumulative variance explained"), *percents(factors.shares.cumsum())],
    ]
    if fit.scales_match_factors:
        footer += [[heading, *coefficients(values)] for heading, values in _reliabilities(fit)]

    notes = [phrase("*N* = {count:,}.", count=data.counts["n"]), extraction_in_words(factors)]
    if not isnan(factors.adequacy.kmo):
        notes.append(phrase("KMO = {kmo}.", kmo=Number(factors.adequacy.kmo, bounded=True)))
    test = factors.sphericity
    if not isnan(test.p_value):
        notes.append(phrase("Bartlett's test of sphericity: {test}.", test=chi2_test(test.chi2, test.df, test.p_value)))
    if cutoff:
        size = Number(cutoff, "short", bounded=True)
        notes.append(phrase("Standardised loadings of {cutoff} or more in size are bold.", cutoff=size))
    else:
        notes.append(phrase("Each variable's largest loading is bold."))
    return replace(ReportTable.of(columns, notes=notes), footer=footer)


def _reliabilities(fit: FaFit) -> Iterator[tuple[Phrase, list[float]]]:
    """Yield the name of each coefficient of reliability that suits the scales, with its value for each scale."""
    scales = fit.scales
    if fit.has_mixed_units:
        yield phrase("Standardised α"), [scale.standardized_alpha for scale in scales.reliabilities]
    else:
        yield phrase("Cronbach's α"), [scale.alpha for scale in scales.reliabilities]
        yield phrase("McDonald's ω"), [scale.omega for scale in scales.reliabilities]
    if scales.ordinal:
        yield phrase("Ordinal α"), [scale.alpha for scale in scales.ordinal]
        yield phrase("Ordinal ω"), [scale.omega for scale in scales.ordinal]
