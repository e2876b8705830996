"""The result of `pca`: its tables, its figures and its report."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dimred_cli.core.document import (
    Block,
    Column,
    Columns,
    Document,
    Medium,
    Number,
    ReportTable,
    Section,
    axis_columns,
    percents,
    range_in_words,
    sizes,
)
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.phrases import Phrase, joined, phrase, plural
from dimred_cli.core.result import Result
from dimred_cli.core.table import Table
from dimred_cli.core.text import counted
from dimred_cli.methods.pca import PcaFit, with_extra_axes
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.data import DataDescription
from dimred_cli.report.figures import (
    associations_section,
    channels,
    loading_lines_block,
    loadings_figure,
    row_figures,
    scores_section,
    scree_block,
)
from dimred_cli.report.findings import MAX_DESCRIBED_AXES, axis_paragraphs, strongest_loadings, weak_evidence
from dimred_cli.report.methods import alignment_sentences, choice_sentences, matrix_in_words, variables_in_words
from dimred_cli.report.rows import OutlierFindings, extremes_section, outlier_findings
from dimred_cli.report.sections import (
    MAX_AXES,
    MAX_VARIABLES,
    alignment_section,
    alignment_tables,
    association_tables,
    choice_lines,
    cut_note,
    levels_table,
    top_variables_table,
    variable_column,
    variance_table,
)


def report_pca(
    fit: PcaFit, data: DataDescription, score_stats: ScoreStatistics | None, requested: RequestedOutputs
) -> Result:
    """Return everything that a PCA can write. `score_stats` is None if the rows were not scored."""
    outliers = outlier_findings(fit.model_for_fitted_rows, score_stats, requested)
    variables = fit.matrix.variables
    tables: dict[str, Callable[[], Table]] = {
        "variance": partial(variance_table, fit.spectrum, fit.options.names),
        "loadings": partial(Table.of_matrix, "variable", variables, fit.names, fit.axes),
        "correlations": partial(Table.of_matrix, "variable", variables, fit.names, fit.correlations),
        "communalities": partial(Table.of, variable=list(variables), communality=fit.communalities),
        "variable-contributions": partial(_variable_contributions_table, fit),
        "covariance": partial(_covariance_table, fit),
        **association_tables(fit.model, score_stats),
        **alignment_tables(fit.alignment, fit.names),
    }
    if fit.options.k == "auto":
        tables["levels"] = partial(levels_table, fit.choice.rule_result, fit.k)
    wider = with_extra_axes(fit, requested)
    label = phrase("Loading (unit-length eigenvector)")
    return Result(
        summary={
            **data.counts,
            "p": len(variables),
            "k": fit.k,
            "k_rule": fit.choice.rule_result.rule,
            "cumulative": fit.kept_share,
            "reconstruction_error": fit.reconstruction_error,
            "rank": fit.spectrum.rank if fit.spectrum.is_whole else None,
            **outliers.statistics,
        },
        tables=tables,
        report=_document(fit, data, score_stats, outliers),
        figures={
            "scree": partial(getattr, fit, "scree"),
            "loadings": partial(loadings_figure, fit.axes, variables, fit.names, label, data.are_ratings),
            **row_figures(fit.model_for_fitted_rows, score_stats, wider.correlations, wider=wider.model),
        },
        outliers=outliers.message,
    )


def _document(
    fit: PcaFit, data: DataDescription, score_stats: ScoreStatistics | None, outliers: OutlierFindings
) -> Document:
    """Return the report. A page shows the rows first, and a Word file shows them after the solution."""
    variables = fit.matrix.variables
    p = len(variables)
    are_channels = channels(variables, data.are_ratings) is not None
    opening = plural(
        "The {variables} reduce to {count:,} component, which holds {share:.1%} of their variance.",
        "The {variables} reduce to {count:,} components, which hold {share:.1%} of their variance.",
        fit.k,
        variables=variables_in_words(p),
        share=fit.kept_share,
    )
    strongest = list(map(strongest_loadings, fit.axes.T[:MAX_DESCRIBED_AXES]))
    axes = axis_paragraphs(fit.names, fit.spectrum.proportions, strongest, variables, data, score_stats, are_channels)
    variance = phrase("Variance explained")
    explained = phrase("The solution explained {share:.1%} of the total variance.", share=fit.kept_share)
    return Document(
        title=phrase("Principal component analysis of {variables}", variables=variables_in_words(p)),
        finding=[joined([opening, *weak_evidence(fit.choice)]), *axes],
        sections=[
            data.section(f"The analysis is of the {matrix_in_words(fit.matrix)}.", *_notes_on_fit(fit)),
            scores_section(Medium.PAGE, p),
            associations_section(score_stats),
            extremes_section(fit.model, score_stats),
            Section(phrase("Outliers"), [*outliers.paragraphs, *outliers.details], Medium.PAGE),
            Section(variance, [*choice_lines(fit.choice, "component"), _variance_for_report(fit)], Medium.TERMINAL),
            Section("Scree plot", [scree_block(fit.scree)], Medium.TERMINAL),
            Section(variance, [_variance_for_report(fit), scree_block(fit.scree)], Medium.PAPER, explained),
            *(_loadings_section(fit, are_channels, media) for media in MAX_VARIABLES),
            alignment_section(fit.alignment, fit.names, p),
            scores_section(Medium.WORD, p),
            Section(phrase("Outliers"), outliers.paragraphs, Medium.TERMINAL | Medium.WORD),
        ],
        methods=[data.methods, joined(_methods_sentences(fit))],
    )


def _notes_on_fit(fit: PcaFit) -> list[str]:
    """Return the report's sentences on how the fit differs from plain PCA: categories, ROBPCA, truncation or rank."""
    notes = []
    covariance = fit.matrix.covariance
    if covariance.blocks and fit.matrix.standardize and covariance.numeric_count:
        notes.append(f"This is factor analysis of mixed data, in {counted(covariance.dimensions, 'dimension')}.")
    elif covariance.blocks and fit.matrix.standardize:
        notes.append(
            f"This is multiple correspondence analysis, in {counted(covariance.dimensions, 'dimension')}. For its "
            f"usual eigenvalues, divide these by {len(covariance.blocks):,}."
        )
    if fit.options.robust:
        notes.append(
            f"The fit is robust (ROBPCA): its subspace rests on the {covariance.n:,.0f} rows that lie near it."
        )
    rank = fit.spectrum.rank
    if fit.leading:
        notes.append(
            f"Only the first {counted(fit.k, 'component')} could be found for a table this large, by block Krylov "
            f"iteration in {counted(fit.leading.passes, 'pass', 'passes')}. Shares are of the exact total variance. "
            "The rank, the line of noise and the limits for outliers need every eigenvalue, and are not given."
        )
    elif rank < min(fit.spectrum.size, covariance.highest_rank):
        notes.append(f"The rank is {rank:,}, because some variables are combinations of others.")
    return notes


def _variance_for_report(fit: PcaFit) -> ReportTable:
    """Return the report's table of the kept components' eigenvalues and shares of the variance."""
    spectrum = fit.spectrum
    columns: Columns = [
        (Column(phrase("Component")), fit.names[:MAX_AXES]),
        (Column(phrase("Eigenvalue")), sizes(spectrum.values[:MAX_AXES])),
        (Column(phrase("Variance")), percents(spectrum.proportions[:MAX_AXES])),
        (Column(phrase("Cumulative")), percents(spectrum.cumulative[:MAX_AXES])),
    ]
    return ReportTable.of(columns, notes=cut_note(MAX_AXES, fit.k, "variance"))


def _loadings_section(fit: PcaFit, are_channels: bool, media: Medium) -> Section:
    """Return the section with the eigenvectors and communalities, or with the top variables if there are many."""
    variables = fit.matrix.variables
    if len(variables) > MAX_VARIABLES[Medium.TERMINAL if are_channels else media]:
        table = top_variables_table(fit.axes, variables, fit.names, are_channels)
    else:
        cells = (
            [Number(value, bold=bool(strong)) for value, strong in zip(axis, strongest_loadings(axis))]
            for axis in fit.axes.T[:MAX_AXES]
        )
        notes = [
            phrase("A loading is bold if it is at least half as large as its component's largest."),
            phrase("A communality is the share of a variable's variance that the components hold."),
        ]
        columns: Columns = [
            variable_column(variables),
            *zip(axis_columns(fit.names), cells),
            (Column(phrase("Communality"), bounded=True), fit.communalities),
        ]
        cut = cut_note(MAX_AXES, fit.k, "loadings", across=True)
        table = ReportTable.of(columns, notes=cut if media is Medium.TERMINAL else [*notes, *cut])
    blocks: list[Block] = [table, loading_lines_block()] if are_channels else [table]
    lead = phrase("The communalities ranged from {range}.", range=range_in_words(fit.communalities, bounded=True))
    return Section(phrase("Loadings (unit-length eigenvectors)"), blocks, media, lead)


def _methods_sentences(fit: PcaFit) -> Iterator[Phrase]:
    """Yield the sentences of the methods section that describe the analysis."""
    matrix = fit.matrix
    yield phrase(
        "Principal components (Hotelling, 1933) were extracted from the {matrix}, and were not rotated.",
        matrix=matrix_in_words(matrix),
    )
    if matrix.covariance.blocks and matrix.standardize:
        method = phrase("factor analysis of mixed data")
        if not matrix.covariance.numeric_count:
            method = phrase("multiple correspondence analysis")
        yield phrase(
            "Each indicator was scaled to a variance of 1 minus its share, as in {method} (Pagès, 2004).", method=method
        )
    if fit.leading:
        yield phrase("They were computed by randomised block Krylov iteration (Musco & Musco, 2015).")
    if fit.options.robust:
        yield phrase("That matrix was estimated robustly, by ROBPCA with 75% coverage (Hubert et al., 2005).")
    yield from choice_sentences(fit.choice, fit.options, phrase("components"))
    yield from alignment_sentences(fit.alignment)
    if fit.options.whiten:
        yield phrase("Scores were scaled to unit variance.")


def _variable_contributions_table(fit: PcaFit) -> Table:
    """Return each input column's share of each component."""
    shares = fit.column_contributions
    return Table.of_matrix("variable", list(shares), fit.names, np.array(list(shares.values())))


def _covariance_table(fit: PcaFit) -> Table:
    """Return the matrix that was analysed, which holds correlations if the variables were standardised."""
    matrix = fit.matrix
    values = matrix.covariance.correlation if matrix.standardize else matrix.covariance.scatter.matrix
    return Table.of_matrix("variable", matrix.variables, matrix.variables, values)
