"""A discriminant analysis as tables, sentences and figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import Cell, Grid, Part, Section, Styled, percents
from dimred_cli.core.figures import HeatMap, Lines, Scree
from dimred_cli.core.options import cross_validation_flags
from dimred_cli.core.result import FigureMakers, Result, bound
from dimred_cli.core.table import Scalar, Table, numbered, renamed_apart
from dimred_cli.core.text import counted
from dimred_cli.methods.lda import LdaFit
from dimred_cli.model.evaluation import Classified
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.data import DataDescription
from dimred_cli.report.figures import row_figures
from dimred_cli.report.loadings import (
    MAX_AXES,
    MAX_ROWS,
    by_variable,
    leading_variables,
    loadings_figure,
    rest_note,
)
from dimred_cli.report.sections import (
    MAX_SHOWN_CLASSES,
    alignment_for_methods,
    alignment_sections,
    alignment_tables,
    association_tables,
    choice_for_methods,
    choice_sentence,
    confusion_parts,
    confusion_tables,
)
from dimred_cli.stats.discriminant import TARGETS
from dimred_cli.stats.discriminant_tests import ClassSpreads
from dimred_cli.stats.scatter import Scatter

# PART: The tables of a discriminant analysis.


_CONSTANT = "(constant)"


def _by_axis(fit: LdaFit, values: Array) -> Table:
    return Table.of_matrix("variable", fit.model.variables, fit.model.axis_names, values)


def _square(fit: LdaFit, scatter: Scatter) -> Table:
    return Table.of_matrix("variable", fit.model.variables, fit.model.variables, scatter.matrix)


def _variance(fit: LdaFit) -> Table:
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


def _coefficients(fit: LdaFit) -> Table:
    return _by_axis(fit, fit.discriminant.coefficients)


def _standardized_coefficients(fit: LdaFit) -> Table:
    return _by_axis(fit, fit.standardized_coefficients)


def _loadings(fit: LdaFit) -> Table:
    return _by_axis(fit, fit.discriminant.loadings)


def _centroids(fit: LdaFit) -> Table:
    model = fit.model
    columns = [list(model.classes), fit.class_sizes, model.priors, *model.centroids.T]
    return Table(["class", "n", "prior", *model.axis_names], columns)


def _univariate(fit: LdaFit) -> Table:
    tests = fit.variable_tests
    return Table.of(
        variable=list(fit.selection.candidates), wilks_lambda=tests.wilks_lambda, f=tests.f, p_value=tests.p_value
    )


def _within_scatter(fit: LdaFit) -> Table:
    return _square(fit, fit.moments.within)


def _between_scatter(fit: LdaFit) -> Table:
    return _square(fit, Scatter.of_rows(fit.moments.between_root))


def _classification_functions(fit: LdaFit) -> Table:
    rows = [*renamed_apart(fit.model.variables, [_CONSTANT]), _CONSTANT]
    return Table.of_matrix("variable", rows, fit.model.classes, fit.classification_functions)


def steps_table(fit: LdaFit) -> Table:
    steps = fit.selection.steps
    return Table.of(
        step=np.arange(1, len(steps) + 1),
        action=["enter" if step.enters else "remove" for step in steps],
        variable=[fit.selection.candidates[step.position] for step in steps],
        f=np.array([step.f for step in steps]),
        wilks_lambda=np.array([step.wilks_lambda for step in steps]),
    )


def _class_statistics(fit: LdaFit, spreads: Callable[[], ClassSpreads]) -> Table:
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


def _box_m(fit: LdaFit, spreads: Callable[[], ClassSpreads]) -> Table:
    test = spreads().box_test(fit.moments)
    return Table.of(m=[test.m], chi2=[test.chi2], df=[test.df], p_value=[test.p_value])


# These need each class's own spread, which takes another pass.
SPREAD_TABLES = {"class-statistics": _class_statistics, "box-m": _box_m}

TABLES = {
    "variance": _variance,
    "coefficients": _coefficients,
    "standardized-coefficients": _standardized_coefficients,
    "loadings": _loadings,
    "centroids": _centroids,
    "univariate": _univariate,
    "within-scatter": _within_scatter,
    "between-scatter": _between_scatter,
    "classification-functions": _classification_functions,
}


# PART: A discriminant analysis as tables, sentences and figures.


_MAX_CENTROID_AXES = 6
_OPTIMISM = "Selection makes the tests optimistic, since the same rows chose the variables."


@dataclass(frozen=True)
class Splitting:
    """How the rows were held out."""

    # None for one at a time.
    folds: int | None
    group: str | None

    def __str__(self) -> str:
        how = f"{self.folds}-fold" if self.folds else "leave-one-out"
        return how if self.group is None else f"{how}, grouped by {self.group}"


def present_lda(
    fit: LdaFit,
    data: DataDescription,
    splitting: Splitting | None,
    score_stats: ScoreStatistics | None,
    spreads: Mapping[str, Callable[[], ClassSpreads]],
    names: Sequence[str],
) -> Result:
    """`spreads` has an entry for each of their tables that can be had. `names` are what to call the classes."""
    model = fit.model
    found = fit.discriminant
    classified = score_stats.classified if score_stats else None
    tables = {
        **bound(TABLES, fit),
        **association_tables(model, score_stats),
        **alignment_tables(fit.alignment, model.axis_names),
    }
    tables |= {name: partial(SPREAD_TABLES[name], fit, measure) for name, measure in spreads.items()}
    if fit.options.stepwise:
        tables["steps"] = partial(steps_table, fit)
    summary: dict[str, Scalar] = {
        **data.counts,
        "p": len(model.variables),
        "k": model.k,
        "k_rule": found.choice.answer.rule,
        "classes": len(model.classes),
        "shrinkage": found.shrinkage,
        "largest_class_share": fit.largest_class_share,
    }
    if found.components:
        summary["pca_k"] = found.dimensions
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
            Section(f"Linear discriminant analysis of {model.schema.target}", [*data.lines, *_first_steps(fit)]),
            *_steps(fit),
            _axes(fit),
            *_variables(fit),
            *alignment_sections(fit.alignment, model.axis_names, len(model.variables)),
            _report_centroids(fit, names),
            Section("Classification", _classification(fit, names, classified, splitting)),
        ],
        figures={
            **bound(_FIGURES, fit),
            **row_figures(model, score_stats, found.loadings, dict(zip(model.class_keys, names))),
        },
        methods=_methods(fit, data, splitting),
    )


def _first_steps(fit: LdaFit) -> list[str]:
    """What was done before the axes were found."""
    found = fit.discriminant
    steps = []
    if fit.selection.top:
        read = counted(len(fit.selection.candidates), "variable")
        steps.append(f"Selection by largest variance kept {fit.selection.offered:,} of {read}.")
    if fit.options.stepwise:
        steps.append(
            f"Stepwise selection by Wilks' lambda (F to enter {fit.options.f_enter:g}, F to remove "
            f"{fit.options.f_remove:g}) kept {len(fit.model.variables):,} of "
            f"{counted(fit.selection.offered, 'variable')}."
        )
    if found.components:
        choice = found.components.choice
        kind = "standardised" if fit.options.standardize else "unstandardised"
        components = counted(found.dimensions, "principal component")
        if choice.by_rule:
            components += f" ({choice.answer.rule} rule: {choice.answer.reason})"
        steps.append(f"The {kind} variables were first reduced to {components}.")
    if found.shrinkage:
        formula = f"(1 - g) Sw + g {TARGETS[fit.options.shrink_toward].formula}"
        size = f"{found.shrinkage:.4g}"
        if fit.options.shrinkage == "auto":
            size += ", chosen by OAS"
        steps.append(f"The within-class scatter Sw was replaced by {formula}, with g = {size}.")
    return steps


def _steps(fit: LdaFit) -> list[Section]:
    if not fit.options.stepwise:
        return []
    table = steps_table(fit)
    shown = table.sliced(0, MAX_ROWS).rows()
    rows = [[*row[:-1], Styled(step.wilks_lambda, "size")] for row, step in zip(shown, fit.selection.steps)]
    grid = Grid(["step", "action", "variable", "F", "Wilks"], rows)
    return [Section("Steps", [grid, *rest_note(MAX_ROWS, len(table), "steps", "steps"), _OPTIMISM])]


def _axes(fit: LdaFit) -> Section:
    found = fit.discriminant
    count = len(found.eigenvalues)
    columns: dict[str, list[Cell]] = {
        "axis": [*numbered("LD", count)],
        "eigenvalue": [Styled(value, "size") for value in found.eigenvalues],
        "share": [*percents(fit.shares)],
        "canonical r": fit.canonical_correlations.tolist(),
    }
    if found.shrinkage:
        note = "Wilks' tests do not hold under shrinkage, so none is shown."
    else:
        note = "Each test asks whether that axis and the later ones separate the classes."
        tests = fit.axis_tests
        columns["Wilks"] = [Styled(value, "size") for value in tests.wilks_lambda]
        columns["chi2"] = tests.chi2.tolist()
        columns["df"] = tests.df.tolist()
        columns["p"] = [Styled(value, "p") for value in tests.p_value]
    grid = Grid(list(columns), list(zip(*columns.values()))[:MAX_AXES])
    return Section("Axes", [choice_sentence(found.choice), grid, *rest_note(MAX_AXES, count, "axes", "variance"), note])


def _variables(fit: LdaFit) -> list[Section]:
    model = fit.model
    found = fit.discriminant
    shown = leading_variables(found.loadings)
    coefficients = [[Styled(value, "size") for value in row] for row in found.coefficients[shown, :MAX_AXES]]
    return [
        Section(
            "Coefficients (scores have variance 1 within classes)",
            by_variable(model.variables, model.axis_names, shown, coefficients, "coefficients"),
        ),
        Section(
            "Standardised coefficients (for variables with variance 1 within classes)",
            by_variable(
                model.variables,
                model.axis_names,
                shown,
                fit.standardized_coefficients[shown],
                "standardized-coefficients",
            ),
        ),
        Section(
            "Loadings (within-class correlations with the scores)",
            by_variable(model.variables, model.axis_names, shown, found.loadings[shown], "loadings"),
        ),
    ]


def _report_centroids(fit: LdaFit, names: Sequence[str]) -> Section:
    model = fit.model
    classes = zip(names[:MAX_SHOWN_CLASSES], fit.class_sizes, model.priors, model.centroids)
    rows = [
        [label, size, Styled(prior, "percent"), *centre[:_MAX_CENTROID_AXES]] for label, size, prior, centre in classes
    ]
    return Section(
        "Class centroids",
        [
            Grid(["class", "n", "prior", *model.axis_names[:_MAX_CENTROID_AXES]], rows),
            *rest_note(MAX_SHOWN_CLASSES, len(model.classes), "classes", "centroids"),
            *rest_note(_MAX_CENTROID_AXES, model.k, "axes", "centroids"),
        ],
    )


def _classification(
    fit: LdaFit, classes: Sequence[str], classified: Classified | None, splitting: Splitting | None
) -> list[Part]:
    baseline = f"Always naming the largest class would be right for {fit.largest_class_share:.1%}."
    advice = f"{cross_validation_flags(fit.model.preprocessor.missing)} estimates the accuracy on new rows."
    if classified is None:
        return [f"Not measured: {advice} {baseline}"]
    training = f"Training accuracy: {classified.confusion.accuracy:.1%}, which is optimistic: the fit saw these rows."
    held_out = classified.held_out_confusion
    if held_out is None:
        return [
            training,
            advice,
            baseline,
            *confusion_parts(classified.confusion, classes, "confusion", "Training rows"),
        ]
    validated = f"Cross-validated accuracy ({splitting}): {held_out.accuracy:.1%}."
    return [validated, training, baseline, *confusion_parts(held_out, classes, "cv-confusion", "Held-out rows")]


def _methods(fit: LdaFit, data: DataDescription, splitting: Splitting | None) -> str:
    model = fit.model
    priors = fit.priors if isinstance(fit.priors, str) else "given"
    sentences = [
        data.sentence,
        f"Linear discriminant analysis (Fisher, 1936) separated the {len(model.classes):,} classes of "
        f"{model.schema.target}, with {priors} priors.",
        *_first_steps(fit),
        choice_for_methods(fit.discriminant.choice, "discriminant"),
        *alignment_for_methods(fit.alignment, "The discriminants took their signs"),
    ]
    if fit.options.stepwise:
        sentences.append(_OPTIMISM)
    if splitting:
        sentences.append(f"Accuracy was cross-validated ({splitting}), refitting every step in each fold.")
    return " ".join(sentences)


def _scree(fit: LdaFit) -> Scree:
    return Scree(fit.discriminant.eigenvalues, fit.model.k, unit="Discriminant")


def _loadings_figure(fit: LdaFit) -> HeatMap | Lines:
    return loadings_figure(
        fit.discriminant.loadings, fit.model.variables, fit.model.axis_names, "Within-class correlation"
    )


_FIGURES: FigureMakers[LdaFit] = {"scree": _scree, "loadings": _loadings_figure}
