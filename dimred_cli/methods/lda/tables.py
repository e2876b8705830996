"""The tables of a discriminant analysis."""

from dimred_cli.core.arrays import Array
from dimred_cli.core.table import Table, numbered
from dimred_cli.methods.lda.fit import LdaFit
from dimred_cli.stats.moments.scatter import Scatter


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
        variable=list(fit.model.variables), wilks_lambda=tests.wilks_lambda, f=tests.f, p_value=tests.p_value
    )


def _within_scatter(fit: LdaFit) -> Table:
    return _square(fit, fit.moments.within)


def _between_scatter(fit: LdaFit) -> Table:
    return _square(fit, Scatter.of_rows(fit.moments.between_root))


TABLES = {
    "variance": _variance,
    "coefficients": _coefficients,
    "standardized-coefficients": _standardized_coefficients,
    "loadings": _loadings,
    "centroids": _centroids,
    "univariate": _univariate,
    "within-scatter": _within_scatter,
    "between-scatter": _between_scatter,
}
