"""The tables of a discriminant analysis."""

from collections.abc import Callable

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.results.table import Table, numbered, renamed_apart
from dimred_cli.methods.lda.fit import LdaFit
from dimred_cli.stats.discriminant.spreads import ClassSpreads
from dimred_cli.stats.moments.scatter import Scatter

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
