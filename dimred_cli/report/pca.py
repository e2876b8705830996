"""The result of `pca`: its tables, report, figures and methods paragraph."""

from functools import partial

import numpy as np

from dimred_cli.core.document import (
    Cell,
    Column,
    Number,
    ReportFigure,
    ReportTable,
    Section,
    loading_columns,
    percents,
)
from dimred_cli.core.figures import HeatMap, Lines, Scree
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.result import FigureMakers, Result, bound
from dimred_cli.core.table import Table, numbered
from dimred_cli.core.text import counted
from dimred_cli.methods.pca import PcaFit, with_extra_axes
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.data import DataDescription, matrix_in_words
from dimred_cli.report.figures import loadings_figure, row_figures, scree_figure
from dimred_cli.report.sections import (
    alignment_for_methods,
    alignment_sections,
    alignment_tables,
    association_sections,
    association_tables,
    choice_for_methods,
    choice_paragraph,
    leading_variables,
    levels_sentences,
    levels_table,
    outlier_findings,
    truncation_note,
    variables_by_axes,
    variance_table,
)

# The report shows the variance of two more components than were kept, within these limits.
_MIN_COMPONENTS_SHOWN = 6
_MAX_COMPONENTS_SHOWN = 12


def report_pca(
    fit: PcaFit, data: DataDescription, score_stats: ScoreStatistics | None, requested: RequestedOutputs
) -> Result:
    """Return everything that a PCA can write. `score_stats` is None if the rows were not scored."""
    outliers = outlier_findings(fit.model_for_fitted_rows, score_stats, requested)
    tables = {
        **bound(_TABLES, fit),
        **association_tables(fit.model, score_stats),
        **alignment_tables(fit.alignment, _component_names(fit)),
    }
    if fit.options.k == "auto":
        tables["levels"] = partial(levels_table, fit.choice.rule_result, fit.k)
    wider = with_extra_axes(fit, requested)
    return Result(
        summary={
            **data.counts,
            "p": len(fit.matrix.variables),
            "k": fit.k,
            "k_rule": fit.choice.rule_result.rule,
            "cumulative": fit.kept_share,
            "reconstruction_error": fit.reconstruction_error,
            "rank": fit.spectrum.rank if fit.spectrum.is_whole else None,
            **outliers.statistics,
        },
        tables=tables,
        report=[
            Section(f"Principal components of {matrix_in_words(fit.matrix)}", [*data.lines, *_notes_on_fit(fit)]),
            _variance_section(fit),
            Section("Scree plot", [ReportFigure("scree", _scree_figure(fit))]),
            _loadings_section(fit),
            *alignment_sections(fit.alignment, _component_names(fit), len(fit.matrix.variables)),
            *association_sections(fit.model, score_stats),
            *outliers.sections,
        ],
        figures={
            **bound(_FIGURES, fit),
            **row_figures(fit.model_for_fitted_rows, score_stats, wider.correlations, wider=wider.model),
        },
        methods=_methods_paragraph(fit, data),
        outliers=outliers.message,
    )


def _component_names(fit: PcaFit) -> list[str]:
    """Return PC1, PC2 and so on, for the kept components."""
    return numbered("PC", fit.k)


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
        n = fit.matrix.covariance.n
        notes.append(f"The fit is robust (ROBPCA): its subspace rests on the {n:,.0f} rows that lie near it.")
    rank = fit.spectrum.rank
    if fit.leading:
        notes.append(
            f"Only the first {counted(fit.k, 'component')} could be found for a table this large, by block Krylov "
            f"iteration in {counted(fit.leading.passes, 'pass', 'passes')}. Shares are of the exact total variance. "
            "The rank, the line of noise and the limits for outliers need every eigenvalue, and are not given."
        )
    elif rank != fit.spectrum.size:
        few_rows = rank >= fit.matrix.covariance.highest_rank
        cause = "there are no more rows than variables" if few_rows else "some variables are combinations of others"
        notes.append(f"The rank is {rank:,}, because {cause}.")
    return notes


def _variance_section(fit: PcaFit) -> Section:
    """Return the section that says how k was chosen, with the variance of the leading components."""
    spectrum = fit.spectrum
    choice = choice_paragraph(
        fit.choice,
        f"That keeps {fit.kept_share:.1%} of the variance.",
        *levels_sentences(fit.choice.rule_result, fit.k, "component"),
    )
    count = min(spectrum.rank, max(_MIN_COMPONENTS_SHOWN, min(fit.k + 2, _MAX_COMPONENTS_SHOWN)))
    components = zip(numbered("PC", count), spectrum.values, spectrum.proportions, spectrum.cumulative)
    rows: list[list[Cell]] = [
        [name, Number(value, "size"), *percents([share, total])] for name, value, share, total in components
    ]
    columns = [Column("component"), Column("eigenvalue"), Column("proportion"), Column("cumulative")]
    notes = truncation_note(count, spectrum.rank, "components", "variance")
    return Section("Variance", [choice, ReportTable(columns, rows, notes=notes)])


def _loadings_section(fit: PcaFit) -> Section:
    """Return the report's section with the eigenvectors and communalities of the `leading_variables`."""
    shown = leading_variables(fit.axes)
    axes = loading_columns(_component_names(fit))
    table = variables_by_axes("loadings", fit.matrix.variables, axes, shown, fit.axes[shown], fit.communalities)
    return Section("Loadings (unit-length eigenvectors) and communalities", [table], paper_heading="Loadings")


def _methods_paragraph(fit: PcaFit, data: DataDescription) -> str:
    """Return the description of the analysis for the methods section of a paper."""
    sentences = [
        data.sentence,
        f"Principal components (Hotelling, 1933) were extracted from their {matrix_in_words(fit.matrix)}, unrotated.",
    ]
    if fit.matrix.covariance.blocks and fit.matrix.standardize:
        method = (
            "factor analysis of mixed data"
            if fit.matrix.covariance.numeric_count
            else "multiple correspondence analysis"
        )
        sentences.append(f"Each indicator was scaled to a variance of 1 minus its share, as in {method} (Pagès, 2004).")
    if fit.leading:
        sentences.append("They were computed by randomised block Krylov iteration (Musco & Musco, 2015).")
    if fit.options.robust:
        sentences.append("That matrix was estimated robustly, by ROBPCA with 75% coverage (Hubert et al., 2005).")
    sentences += [
        choice_for_methods(fit.choice, "component"),
        f"The share of variance kept was {fit.kept_share:.1%}.",
        *alignment_for_methods(fit.alignment, "The components took their signs"),
    ]
    if fit.options.whiten:
        sentences.append("Scores were scaled to unit variance.")
    return " ".join(sentences)


def _variance_table(fit: PcaFit) -> Table:
    """Return the `variance` table: each eigenvalue with its share of the total."""
    return variance_table(fit.spectrum)


def _loadings_table(fit: PcaFit) -> Table:
    """Return the `loadings` table: the unit-length eigenvectors."""
    return Table.of_matrix("variable", fit.matrix.variables, _component_names(fit), fit.axes)


def _correlations_table(fit: PcaFit) -> Table:
    """Return the correlation of each variable with each component."""
    return Table.of_matrix("variable", fit.matrix.variables, _component_names(fit), fit.correlations)


def _communalities_table(fit: PcaFit) -> Table:
    """Return the `communalities` table."""
    return Table.of(variable=list(fit.matrix.variables), communality=fit.communalities)


def _variable_contributions_table(fit: PcaFit) -> Table:
    """Return each input column's share of each component."""
    shares = fit.column_contributions
    return Table.of_matrix("variable", list(shares), _component_names(fit), np.array(list(shares.values())))


def _covariance_table(fit: PcaFit) -> Table:
    """Return the matrix that was analysed, which holds correlations if the variables were standardised."""
    matrix = fit.matrix
    values = matrix.covariance.correlation if matrix.standardize else matrix.covariance.scatter.matrix
    return Table.of_matrix("variable", matrix.variables, matrix.variables, values)


def _scree_figure(fit: PcaFit) -> Scree:
    """Return the scree plot, with the kept components marked."""
    return scree_figure(fit.scree, fit.k)


def _loadings_figure(fit: PcaFit) -> HeatMap | Lines:
    """Return the figure of the loadings."""
    return loadings_figure(fit.axes, fit.matrix.variables, _component_names(fit), "Loading (unit-length eigenvector)")


_TABLES = {
    "variance": _variance_table,
    "loadings": _loadings_table,
    "correlations": _correlations_table,
    "communalities": _communalities_table,
    "variable-contributions": _variable_contributions_table,
    "covariance": _covariance_table,
}
_FIGURES: FigureMakers[PcaFit] = {"scree": _scree_figure, "loadings": _loadings_figure}
