"""A principal component analysis as tables, sentences and figures."""

from functools import partial

from dimred_cli.core.document import Part, Section
from dimred_cli.core.figures import HeatMap, Lines, Scree
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.result import FigureMakers, Result, bound
from dimred_cli.core.table import Table, numbered
from dimred_cli.core.text import counted
from dimred_cli.methods.pca import PcaFit, with_spare_axes
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.data import DataDescription, matrix_in_words
from dimred_cli.report.figures import row_figures
from dimred_cli.report.loadings import by_variable, leading_variables, loadings_figure
from dimred_cli.report.sections import (
    alignment_for_methods,
    alignment_sections,
    alignment_tables,
    association_sections,
    association_tables,
    choice_for_methods,
    choice_sentence,
    levels_sentences,
    levels_table,
    outlier_findings,
    scree_figure,
    variance_parts,
    variance_table,
)


def present_pca(
    fit: PcaFit, data: DataDescription, score_stats: ScoreStatistics | None, requested: RequestedOutputs
) -> Result:
    outliers = outlier_findings(fit.model_for_fitted_rows, score_stats, requested)
    tables = {
        **bound(TABLES, fit),
        **association_tables(fit.model, score_stats),
        **alignment_tables(fit.alignment, _names(fit)),
    }
    wider = with_spare_axes(fit, requested)
    if fit.options.k == "auto":
        tables["levels"] = partial(levels_table, fit.choice.answer, fit.k)
    return Result(
        summary={
            **data.counts,
            "p": len(fit.matrix.variables),
            "k": fit.k,
            "k_rule": fit.choice.answer.rule,
            "cumulative": fit.kept_share,
            "reconstruction_error": fit.reconstruction_error,
            "rank": fit.spectrum.rank if fit.spectrum.is_whole else None,
            **outliers.statistics,
        },
        tables=tables,
        report=[*_sections(fit, data), *association_sections(fit.model, score_stats), *outliers.sections],
        figures={
            **bound(_FIGURES, fit),
            **row_figures(fit.model_for_fitted_rows, score_stats, wider.correlations, wider=wider.model),
        },
        methods=_methods(fit, data),
        outliers=outliers.complaint,
    )


def _sections(fit: PcaFit, data: DataDescription) -> list[Section]:
    kept = f"{choice_sentence(fit.choice)} That keeps {fit.kept_share:.1%} of the variance."
    kept = " ".join([kept, *levels_sentences(fit.choice.answer, fit.k, "component")])
    shown = leading_variables(fit.axes)
    loadings = by_variable(
        fit.matrix.variables, _names(fit), shown, fit.axes[shown], "loadings", {"communality": fit.communalities}
    )
    return [
        Section(
            f"Principal components of {matrix_in_words(fit.matrix)}",
            [*data.lines, *_robust_note(fit), *_rank_note(fit)],
        ),
        Section("Variance", [kept, *variance_parts(fit.spectrum, fit.k)]),
        Section("Scree plot", [_scree(fit)]),
        Section("Loadings (unit-length eigenvectors) and communalities", loadings),
        *alignment_sections(fit.alignment, _names(fit), len(fit.matrix.variables)),
    ]


def _robust_note(fit: PcaFit) -> list[Part]:
    if not fit.options.robust:
        return []
    return [
        f"The fit is robust (ROBPCA): its subspace rests on the {fit.matrix.covariance.n:,.0f} rows that lie near it."
    ]


def _rank_note(fit: PcaFit) -> list[Part]:
    if fit.leading:
        return [
            f"Only the first {counted(fit.k, 'component')} could be found for a table this large, by block Krylov "
            f"iteration in {counted(fit.leading.passes, 'pass', 'passes')}. Shares are of the exact total variance. "
            "The rank, the line of noise and the limits for outliers need every eigenvalue, and are not given."
        ]
    rank = fit.spectrum.rank
    if rank == fit.spectrum.size:
        return []
    few_rows = rank >= fit.matrix.covariance.highest_rank
    cause = "there are no more rows than variables" if few_rows else "some variables are combinations of others"
    return [f"The rank is {rank:,}, because {cause}."]


def _methods(fit: PcaFit, data: DataDescription) -> str:
    sentences = [
        data.sentence,
        f"Principal components (Hotelling, 1933) were extracted from their {matrix_in_words(fit.matrix)}, unrotated.",
        choice_for_methods(fit.choice, "component"),
        f"The share of variance kept was {fit.kept_share:.1%}.",
        *alignment_for_methods(fit.alignment, "The components took their signs"),
    ]
    if fit.options.robust:
        sentences.insert(2, "That matrix was estimated robustly, by ROBPCA with 75% coverage (Hubert et al., 2005).")
    if fit.leading:
        sentences.insert(2, "They were computed by randomised block Krylov iteration (Musco & Musco, 2015).")
    if fit.options.whiten:
        sentences.append("Scores were scaled to unit variance.")
    return " ".join(sentences)


def _names(fit: PcaFit) -> list[str]:
    return numbered("PC", fit.k)


def _variance(fit: PcaFit) -> Table:
    return variance_table(fit.spectrum)


def _loadings(fit: PcaFit) -> Table:
    return Table.of_matrix("variable", fit.matrix.variables, _names(fit), fit.axes)


def _correlations(fit: PcaFit) -> Table:
    return Table.of_matrix("variable", fit.matrix.variables, _names(fit), fit.correlations)


def _communalities(fit: PcaFit) -> Table:
    return Table.of(variable=list(fit.matrix.variables), communality=fit.communalities)


def _covariance(fit: PcaFit) -> Table:
    matrix = fit.matrix
    analysed = matrix.covariance.correlation if matrix.standardize else matrix.covariance.scatter.matrix
    return Table.of_matrix("variable", matrix.variables, matrix.variables, analysed)


def _scree(fit: PcaFit) -> Scree:
    return scree_figure(fit.scree, fit.k)


def _loadings_figure(fit: PcaFit) -> HeatMap | Lines:
    return loadings_figure(fit.axes, fit.matrix.variables, _names(fit), "Loading (unit-length eigenvector)")


TABLES = {
    "variance": _variance,
    "loadings": _loadings,
    "correlations": _correlations,
    "communalities": _communalities,
    "covariance": _covariance,
}
_FIGURES: FigureMakers[PcaFit] = {"scree": _scree, "loadings": _loadings_figure}
