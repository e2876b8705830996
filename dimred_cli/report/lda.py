"""The result of `lda`: its tables, report, figures and methods paragraph."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import (
    Block,
    Cell,
    Column,
    Number,
    ReportTable,
    Section,
    loading_columns,
    name_columns,
    percents,
    symbol_column,
)
from dimred_cli.core.figures import HeatMap, Lines, Scree
from dimred_cli.core.result import FigureMakers, Result, bound
from dimred_cli.core.table import Scalar, Table, avoid_reserved_names, numbered
from dimred_cli.core.text import counted
from dimred_cli.methods.lda import LdaFit
from dimred_cli.model.evaluation import Classified
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.data import DataDescription
from dimred_cli.report.figures import loadings_figure, row_figures
from dimred_cli.report.sections import (
    MAX_AXES,
    MAX_ROWS,
    MAX_SHOWN_CLASSES,
    alignment_for_methods,
    alignment_sections,
    alignment_tables,
    association_tables,
    choice_for_methods,
    choice_paragraph,
    confusion_for_report,
    confusion_tables,
    leading_variables,
    truncation_note,
    variables_by_axes,
)
from dimred_cli.stats.discriminant import TARGETS
from dimred_cli.stats.discriminant_tests import ClassScatters
from dimred_cli.stats.scatter import Scatter

_CONSTANT = "(constant)"

_MAX_CENTROID_AXES = 6
_SELECTION_CAVEAT = "Selection makes the tests optimistic, since the same rows chose the variables."


class CrossValidationScheme(NamedTuple):
    """How cross-validation held out the rows. As a string it is the phrase that the report uses."""

    # None stands for leave-one-out.
    folds: int | None
    # The column of --cv-group, whose groups of rows were held out together.
    group: str | None

    def __str__(self) -> str:
        how = f"{self.folds}-fold" if self.folds else "leave-one-out"
        return how if self.group is None else f"{how}, grouped by {self.group}"


def report_lda(
    fit: LdaFit,
    data: DataDescription,
    splitting: CrossValidationScheme | None,
    score_stats: ScoreStatistics | None,
    spreads: Mapping[str, Callable[[], ClassScatters]],
    names: Sequence[str],
) -> Result:
    """Return everything that a discriminant analysis can write.

    `splitting` is None without cross-validation. `spreads` maps each of `CLASS_COVARIANCE_TABLES` that can be built to
    a function that measures the classes' own covariances. `names` are what the report and the figures call the classes.
    """
    model = fit.model
    discriminant = fit.discriminant
    classified = score_stats.classified if score_stats else None
    tables = {
        **bound(_TABLES, fit),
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
    return Result(
        summary=summary,
        tables=tables,
        report=[
            Section(
                f"Linear discriminant analysis of {model.schema.target}",
                [*data.lines, *_preprocessing_sentences(fit)],
            ),
            *_steps_sections(fit),
            _axes_section(fit),
            *_coefficient_sections(fit),
            *alignment_sections(fit.alignment, model.axis_names, len(model.variables)),
            _centroids_section(fit, names),
            Section("Classification", _classification_blocks(fit, names, classified, splitting)),
        ],
        figures={
            **bound(_FIGURES, fit),
            **row_figures(model, score_stats, discriminant.loadings, dict(zip(model.class_keys, names))),
        },
        methods=_methods_paragraph(fit, data, splitting),
    )


def _preprocessing_sentences(fit: LdaFit) -> list[str]:
    """Return a sentence for each step before the axes were found: selection, reduction by PCA and shrinkage."""
    discriminant = fit.discriminant
    steps = []
    if fit.options.top:
        read = counted(len(fit.selection.candidates), "variable")
        steps.append(f"Selection by largest variance kept {fit.selection.offered:,} of {read}.")
    if fit.options.stepwise:
        steps.append(
            f"Stepwise selection by Wilks' lambda (F to enter {fit.options.f_enter:g}, F to remove "
            f"{fit.options.f_remove:g}) kept {len(fit.model.variables):,} of "
            f"{counted(fit.selection.offered, 'variable')}."
        )
    if discriminant.components:
        choice = discriminant.components.choice
        kind = "standardised" if fit.options.standardize else "unstandardised"
        components = counted(discriminant.dimensions, "principal component")
        if choice.by_rule:
            components += f" ({choice.rule_result.rule} rule: {choice.rule_result.reason})"
        steps.append(f"The {kind} variables were first reduced to {components}.")
    if discriminant.shrinkage:
        formula = f"(1 - g) Sw + g {TARGETS[fit.options.shrink_toward].formula}"
        size = f"{discriminant.shrinkage:.4g}"
        if fit.options.shrinkage == "auto":
            size += ", chosen by OAS"
        steps.append(f"The within-class scatter Sw was replaced by {formula}, with g = {size}.")
    return steps


def _steps_sections(fit: LdaFit) -> list[Section]:
    """Return the section that lists the steps of stepwise selection, or none without --stepwise."""
    if not fit.options.stepwise:
        return []
    table = _steps_table(fit)
    shown = table.sliced(0, MAX_ROWS).rows()
    rows = [[*row[:-1], Number(step.wilks_lambda, "size")] for row, step in zip(shown, fit.selection.steps)]
    columns = [Column("step"), Column("action"), Column("variable"), symbol_column("F"), Column("Wilks", bounded=True)]
    notes = [*truncation_note(MAX_ROWS, len(table), "steps", "steps"), _SELECTION_CAVEAT]
    return [Section("Steps", [ReportTable(columns, rows, notes=notes)])]


def _axes_section(fit: LdaFit) -> Section:
    """Return the section that says how k was chosen, with each axis's eigenvalue and Wilks' test."""
    discriminant = fit.discriminant
    count = len(discriminant.eigenvalues)
    columns: dict[Column, Sequence[Cell]] = {
        Column("axis"): numbered("LD", count),
        Column("eigenvalue"): [Number(value, "size") for value in discriminant.eigenvalues],
        Column("share"): percents(fit.shares),
        Column("canonical r", bounded=True): fit.canonical_correlations.tolist(),
    }
    notes = truncation_note(MAX_AXES, count, "axes", "variance")
    if discriminant.shrinkage:
        notes.append("Wilks' tests do not hold under shrinkage, so none is shown.")
    else:
        notes.append("Each test asks whether that axis and the later ones separate the classes.")
        tests = fit.axis_tests
        columns |= {
            Column("Wilks", bounded=True): [Number(value, "size") for value in tests.wilks_lambda],
            Column("chi2", title="χ²"): tests.chi2.tolist(),
            symbol_column("df"): tests.df.tolist(),
            symbol_column("p"): [Number(value, "p") for value in tests.p_value],
        }
    table = ReportTable(list(columns), list(zip(*columns.values()))[:MAX_AXES], notes=notes)
    return Section("Axes", [choice_paragraph(discriminant.choice), table])


def _coefficient_sections(fit: LdaFit) -> list[Section]:
    """Return a section each for the leading variables' coefficients, standardised coefficients and loadings."""
    variables = fit.model.variables
    axes = fit.model.axis_names
    discriminant = fit.discriminant
    shown = leading_variables(discriminant.loadings)
    raw = [[Number(value, "size") for value in row] for row in discriminant.coefficients[shown, :MAX_AXES]]
    standardized = fit.standardized_coefficients[shown]
    return [
        Section(
            "Coefficients (scores have variance 1 within classes)",
            [variables_by_axes("coefficients", variables, name_columns(axes), shown, raw)],
            paper_heading="Coefficients",
        ),
        Section(
            "Standardised coefficients (for variables with variance 1 within classes)",
            [variables_by_axes("standardized-coefficients", variables, name_columns(axes), shown, standardized)],
            paper_heading="Standardised coefficients",
        ),
        Section(
            "Loadings (within-class correlations with the scores)",
            [variables_by_axes("loadings", variables, loading_columns(axes), shown, discriminant.loadings[shown])],
            paper_heading="Loadings",
        ),
    ]


def _centroids_section(fit: LdaFit, class_names: Sequence[str]) -> Section:
    """Return the section with each class's size, prior and mean scores, cut to 12 classes and 6 axes."""
    model = fit.model
    classes = zip(class_names[:MAX_SHOWN_CLASSES], fit.class_sizes, model.priors, model.centroids)
    rows = [
        [name, size, Number(prior, "percent"), *centre[:_MAX_CENTROID_AXES]] for name, size, prior, centre in classes
    ]
    axes = name_columns(model.axis_names[:_MAX_CENTROID_AXES])
    notes = [
        *truncation_note(MAX_SHOWN_CLASSES, len(model.classes), "classes", "centroids"),
        *truncation_note(_MAX_CENTROID_AXES, model.k, "axes", "centroids"),
    ]
    table = ReportTable([Column("class"), symbol_column("n"), Column("prior"), *axes], rows, notes=notes)
    return Section("Class centroids", [table])


def _classification_blocks(
    fit: LdaFit, classes: Sequence[str], classified: Classified | None, splitting: CrossValidationScheme | None
) -> list[Block]:
    """Return the accuracy, a baseline and a confusion table, or only advice and the baseline without `classified`."""
    baseline = f"Always naming the largest class would be right for {fit.largest_class_share:.1%}."
    advice = "--cv 10 estimates the accuracy on new rows."
    if classified is None:
        return [f"Not measured: {advice} {baseline}"]
    training = f"Training accuracy: {classified.confusion.accuracy:.1%}, which is optimistic: the fit saw these rows."
    held_out = classified.held_out_confusion
    if held_out is None:
        return [
            training,
            advice,
            baseline,
            confusion_for_report(classified.confusion, classes, "confusion", "Training rows"),
        ]
    validated = f"Cross-validated accuracy ({splitting}): {held_out.accuracy:.1%}."
    return [validated, training, baseline, confusion_for_report(held_out, classes, "cv-confusion", "Held-out rows")]


def _methods_paragraph(fit: LdaFit, data: DataDescription, splitting: CrossValidationScheme | None) -> str:
    """Return the description of the analysis for the methods section of a paper."""
    model = fit.model
    priors = fit.priors if isinstance(fit.priors, str) else "given"
    sentences = [
        data.sentence,
        f"Linear discriminant analysis (Fisher, 1936) separated the {len(model.classes):,} classes of "
        f"{model.schema.target}, with {priors} priors.",
        *_preprocessing_sentences(fit),
        choice_for_methods(fit.discriminant.choice, "discriminant"),
        *alignment_for_methods(fit.alignment, "The discriminants took their signs"),
    ]
    if fit.options.stepwise:
        sentences.append(_SELECTION_CAVEAT)
    if splitting:
        sentences.append(f"Accuracy was cross-validated ({splitting}), refitting every step in each fold.")
    return " ".join(sentences)


def _variables_by_discriminants(fit: LdaFit, values: Array) -> Table:
    """Return a matrix as a table with a row for each variable and a column for each axis."""
    return Table.of_matrix("variable", fit.model.variables, fit.model.axis_names, values)


def _scatter_table(fit: LdaFit, scatter: Scatter) -> Table:
    """Return a scatter matrix as a table with a row and a column for each variable."""
    return Table.of_matrix("variable", fit.model.variables, fit.model.variables, scatter.matrix)


def _variance_table(fit: LdaFit) -> Table:
    """Return each axis's eigenvalue, share, canonical correlation and Wilks' test."""
    eigenvalues = fit.discriminant.eigenvalues
    tests = fit.axis_tests
    return Table.of(
        component=numbered("LD", len(eigenvalues)),
        eigenvalue=eigenvalues,
        proportion=fit.shares,
        cumulative=fit.cumulative_shares,
        canonical_correlation=fit.canonical_correlations,
        wilks_lambda=tests.wilks_lambda,
        chi2=tests.chi2,
        df=tests.df,
        p_value=tests.p_value,
    )


def _coefficients_table(fit: LdaFit) -> Table:
    """Return the `coefficients` table, whose weights apply to centred values."""
    return _variables_by_discriminants(fit, fit.discriminant.coefficients)


def _standardized_coefficients_table(fit: LdaFit) -> Table:
    """Return the `standardized-coefficients` table."""
    return _variables_by_discriminants(fit, fit.standardized_coefficients)


def _loadings_table(fit: LdaFit) -> Table:
    """Return the `loadings` table: each variable's within-class correlation with each axis."""
    return _variables_by_discriminants(fit, fit.discriminant.loadings)


def _centroids_table(fit: LdaFit) -> Table:
    """Return the `centroids` table: each class's size, prior and mean scores."""
    model = fit.model
    columns = [list(model.classes), fit.class_sizes, model.priors, *model.centroids.T]
    return Table(["class", "n", "prior", *model.axis_names], columns)


def _univariate_table(fit: LdaFit) -> Table:
    """Return the one-way analysis of variance of each variable, including those that selection left out."""
    tests = fit.variable_tests
    return Table.of(
        variable=list(fit.selection.candidates), wilks_lambda=tests.wilks_lambda, f=tests.f, p_value=tests.p_value
    )


def _within_scatter_table(fit: LdaFit) -> Table:
    """Return the `within-scatter` table."""
    return _scatter_table(fit, fit.moments.within)


def _between_scatter_table(fit: LdaFit) -> Table:
    """Return the `between-scatter` table."""
    return _scatter_table(fit, Scatter.of_rows(fit.moments.between_root))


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


def _scree_figure(fit: LdaFit) -> Scree:
    """Return the scree plot of the discriminant eigenvalues."""
    return Scree(fit.discriminant.eigenvalues, fit.model.k, unit="Discriminant")


def _loadings_figure(fit: LdaFit) -> HeatMap | Lines:
    """Return the figure of the variables' within-class correlations with the axes."""
    return loadings_figure(
        fit.discriminant.loadings, fit.model.variables, fit.model.axis_names, "Within-class correlation"
    )


_TABLES = {
    "variance": _variance_table,
    "coefficients": _coefficients_table,
    "standardized-coefficients": _standardized_coefficients_table,
    "loadings": _loadings_table,
    "centroids": _centroids_table,
    "univariate": _univariate_table,
    "within-scatter": _within_scatter_table,
    "between-scatter": _between_scatter_table,
    "classification-functions": _classification_functions_table,
}


# These need each class's own covariance, which takes another pass over the rows.
CLASS_COVARIANCE_TABLES = {"class-statistics": _class_statistics_table, "box-m": _box_m_table}


_FIGURES: FigureMakers[LdaFit] = {"scree": _scree_figure, "loadings": _loadings_figure}
