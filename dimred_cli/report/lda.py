"""The result of `lda`, with its tables and figures. The report is in lda_text.py."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from dimred_cli.core.figures import Scree
from dimred_cli.core.phrases import Phrase, phrase
from dimred_cli.core.result import Result
from dimred_cli.core.table import Scalar, Table, avoid_reserved_names, axis_names
from dimred_cli.methods.lda import LdaFit
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.data import DataDescription
from dimred_cli.report.figures import loadings_figure, row_figures
from dimred_cli.report.lda_text import lda_document
from dimred_cli.report.sections import alignment_tables, association_tables, confusion_tables
from dimred_cli.stats.discriminant_tests import ClassScatters
from dimred_cli.stats.scatter import Scatter

_CONSTANT = "(constant)"


def report_lda(
    fit: LdaFit,
    data: DataDescription,
    splitting: Phrase | None,
    score_stats: ScoreStatistics | None,
    spreads: Mapping[str, Callable[[], ClassScatters]],
    scatters_for_paper: ClassScatters | None,
    names: Sequence[str],
    is_for_paper: bool,
) -> Result:
    """Return everything that a discriminant analysis can write.

    `splitting` is None without cross-validation. `spreads` maps each of `CLASS_COVARIANCE_TABLES` that can be built to
    a function that measures the classes' own covariances. `names` are what the report and the figures call the classes.
    A report that `is_for_paper` has more tables, and `scatters_for_paper` give it the classes' own statistics.
    """
    model = fit.model
    discriminant = fit.discriminant
    classified = score_stats.classified if score_stats else None
    by_axis = partial(Table.of_matrix, "variable", model.variables, model.axis_names)
    tables: dict[str, Callable[[], Table]] = {
        "variance": partial(_variance_table, fit),
        "coefficients": partial(by_axis, discriminant.coefficients),
        "constants": partial(Table.of, component=model.axis_names, constant=fit.constants),
        "standardized-coefficients": partial(_standardized_coefficients_table, fit),
        "loadings": partial(by_axis, discriminant.loadings),
        "centroids": partial(_centroids_table, fit),
        "univariate": partial(_univariate_table, fit),
        "within-scatter": partial(_within_scatter_table, fit),
        "between-scatter": partial(_between_scatter_table, fit),
        "classification-functions": partial(_classification_functions_table, fit),
        **association_tables(model, score_stats),
        **alignment_tables(fit.alignment, model.axis_names),
    }
    tables |= {name: partial(CLASS_COVARIANCE_TABLES[name], fit, measure) for name, measure in spreads.items()}
    if fit.options.stepwise:
        tables["steps"] = partial(_steps_table, fit)
    summary: dict[str, Scalar] = {
        **data.counts,
        "p": len(model.variables),
        "k": model.k,
        "k_rule": discriminant.choice.rule_result.rule,
        "classes": len(model.classes),
        "shrinkage": discriminant.shrinkage,
        "largest_class_share": fit.largest_class_share,
    }
    if discriminant.components:
        summary["pca_k"] = discriminant.dimensions
    if classified:
        summary["training_accuracy"] = classified.confusion.accuracy
        tables |= confusion_tables(classified.confusion, model.classes, "confusion")
    if classified and classified.held_out_confusion:
        summary["cv_accuracy"] = classified.held_out_confusion.accuracy
        tables |= confusion_tables(classified.held_out_confusion, model.classes, "cv-confusion")
    label = phrase("Within-class correlation")
    return Result(
        summary=summary,
        tables=tables,
        report=lda_document(fit, data, splitting, score_stats, scatters_for_paper, names, is_for_paper),
        figures={
            "scree": partial(Scree, discriminant.eigenvalues, model.k, phrase("Discriminant")),
            "loadings": partial(
                loadings_figure, discriminant.loadings, model.variables, model.axis_names, label, data.are_ratings
            ),
            **row_figures(model, score_stats, discriminant.loadings, dict(zip(model.class_keys, names))),
        },
    )


def _variance_table(fit: LdaFit) -> Table:
    """Return each axis's eigenvalue, share, canonical correlation and Wilks' test."""
    eigenvalues = fit.discriminant.eigenvalues
    tests = fit.axis_tests
    return Table.of(
        component=axis_names("LD", len(eigenvalues), fit.options.names),
        eigenvalue=eigenvalues,
        proportion=fit.shares,
        cumulative=fit.cumulative_shares,
        canonical_correlation=fit.canonical_correlations,
        wilks_lambda=tests.wilks_lambda,
        chi2=tests.chi2,
        df=tests.df,
        p_value=tests.p_value,
    )


def _standardized_coefficients_table(fit: LdaFit) -> Table:
    """Return the `standardized-coefficients` table."""
    return Table.of_matrix("variable", fit.model.variables, fit.model.axis_names, fit.standardized_coefficients)


def _centroids_table(fit: LdaFit) -> Table:
    """Return the `centroids` table: each class's size, prior and mean scores."""
    model = fit.model
    columns = [list(model.classes), fit.class_sizes, model.priors, *model.centroids.T]
    return Table(["class", "n", "prior", *avoid_reserved_names(model.axis_names, ["class", "n", "prior"])], columns)


def _univariate_table(fit: LdaFit) -> Table:
    """Return the one-way analysis of variance of each variable, including those that selection left out."""
    tests = fit.variable_tests
    return Table.of(
        variable=list(fit.selection.candidates), wilks_lambda=tests.wilks_lambda, f=tests.f, p_value=tests.p_value
    )


def _within_scatter_table(fit: LdaFit) -> Table:
    """Return the `within-scatter` table."""
    return Table.of_matrix("variable", fit.model.variables, fit.model.variables, fit.moments.within.matrix)


def _between_scatter_table(fit: LdaFit) -> Table:
    """Return the `between-scatter` table."""
    between = Scatter.of_rows(fit.moments.between_root)
    return Table.of_matrix("variable", fit.model.variables, fit.model.variables, between.matrix)


def _classification_functions_table(fit: LdaFit) -> Table:
    """Return the coefficients of each class's linear classification function, with the constant in the last row."""
    rows = [*avoid_reserved_names(fit.model.variables, [_CONSTANT]), _CONSTANT]
    return Table.of_matrix("variable", rows, fit.model.classes, fit.classification_functions)


def _steps_table(fit: LdaFit) -> Table:
    """Return the variable that entered or left at each step of stepwise selection, with its F and Wilks' lambda."""
    steps = fit.selection.steps
    return Table.of(
        step=np.arange(1, len(steps) + 1),
        action=["enter" if step.enters else "remove" for step in steps],
        variable=[fit.selection.candidates[step.position] for step in steps],
        f=np.array([step.f for step in steps]),
        wilks_lambda=np.array([step.wilks_lambda for step in steps]),
    )


def _class_statistics_table(fit: LdaFit, spreads: Callable[[], ClassScatters]) -> Table:
    """Return each variable's mean and standard deviation in each class, including those that selection left out."""
    candidates = fit.selection.candidates
    classes = fit.model.classes
    moments = fit.selection.moments
    return Table(
        ["class", "variable", "mean", "sd"],
        [
            [label for label in classes for _ in candidates],
            list(candidates) * len(classes),
            moments.means.ravel(),
            spreads().deviations(moments).ravel(),
        ],
    )


def _box_m_table(fit: LdaFit, spreads: Callable[[], ClassScatters]) -> Table:
    """Return Box's M test of whether the classes have equal covariances."""
    test = spreads().box_test(fit.moments)
    return Table.of(m=[test.m], chi2=[test.chi2], df=[test.df], p_value=[test.p_value])


# These need each class's own covariance, which takes another pass over the rows.
CLASS_COVARIANCE_TABLES = {"class-statistics": _class_statistics_table, "box-m": _box_m_table}
