"""Linear discriminant analysis."""

from collections.abc import Callable
from copy import copy
from dataclasses import astuple

import numpy as np

from dimred_cli.analysis import lda_checks, lda_report
from dimred_cli.analysis.dataset import read_dataset
from dimred_cli.analysis.description import data_parts, data_sentence, row_counts
from dimred_cli.analysis.job import Job
from dimred_cli.analysis.labels import sorted_labels
from dimred_cli.analysis.lda_fit import Discriminant, fit_discriminant, priors_for
from dimred_cli.analysis.lda_validation import held_out
from dimred_cli.analysis.models import LdaModel
from dimred_cli.analysis.pictures import heat_map, row_figures
from dimred_cli.analysis.scoring import fitted_fields, score_if_needed, scorer_for, streamer
from dimred_cli.core.arrays import Array
from dimred_cli.core.figures import Scree
from dimred_cli.core.options import LdaOptions
from dimred_cli.core.report import Section
from dimred_cli.core.result import Result
from dimred_cli.core.table import Table, numbered
from dimred_cli.stats.discriminant.significance import univariate_tests, wilks_tests
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.scatter import Scatter


def run(job: Job[LdaOptions]) -> Result:
    dataset = read_dataset(job)
    assert dataset.moments and dataset.intake.classes
    moments, variables = dataset.moments.in_order(sorted_labels(dataset.moments.labels)), dataset.variables
    lda_checks.check_classes(dataset, moments)
    options = copy(job.options)
    options.priors = lda_checks.checked_priors(dataset, moments.labels, options.priors)
    fit = fit_discriminant(moments, variables, options, job)
    lda_checks.warn_about_variables(dataset, moments, options)
    model = LdaModel(
        **fitted_fields(dataset, moments.mean),
        scale=np.ones(moments.size),
        weights=fit.coefficients,
        shares=fit.eigenvalues[: fit.answer.k] / fit.eigenvalues.sum(),
        classes=moments.labels,
        numeric_classes=dataset.intake.classes.style is not None,
        priors=priors_for(moments.labels, moments.counts, options.priors),
        centroids=(moments.means - moments.mean) @ fit.coefficients,
    )
    job.check_strict()
    validation, splitting = held_out(dataset, moments, model, options) if options.cv else (None, None)
    classify = bool(job.wanted.accuracy or options.cv or {"confusion", "predictions"} & job.wanted.tables)
    scorer = scorer_for(dataset, model, classify=classify, held_out=validation)
    tally = score_if_needed(job, scorer)

    counts, tables = (row_counts(dataset, moments.rows, moments.n, moments.n), _tables(moments, fit, model, options))
    summary = {**counts, "p": moments.size, "k": model.k, "k_rule": fit.answer.rule}
    summary |= {"classes": len(model.classes), "shrinkage": fit.shrinkage}
    summary |= {"largest_class_share": float(moments.counts.max() / moments.n)}
    summary |= {"pca_k": fit.dimensions} if fit.pca else {}
    if tally and classify:
        summary["training_accuracy"] = tally.confusion.accuracy
        tables["confusion"] = lambda: tally.confusion.table(model.classes)
    if tally and validation:
        summary["cv_accuracy"] = tally.cv_confusion.accuracy
        tables["cv-confusion"] = lambda: tally.cv_confusion.table(model.classes)
    recipe = lda_report.recipe(fit, options)
    return Result(
        summary=summary,
        tables=tables,
        report=[
            Section(f"Linear discriminant analysis of {model.target}", [*data_parts(dataset, counts), *recipe]),
            *lda_report.sections(fit, model, tables),
            lda_report.classification(summary, tables, splitting),
        ],
        figures={
            "scree": lambda: Scree(fit.eigenvalues, model.k, unit="Discriminant"),
            "loadings": lambda: heat_map(fit.loadings, variables, model.axis_names, "Within-class correlation"),
            **row_figures(model, tally, fit.loadings),
        },
        methods=" ".join([data_sentence(dataset, counts), *lda_report.methods(fit, model, options, splitting)]),
        model=model,
        stream=streamer(job, scorer),
    )


def _tables(
    moments: Moments, fit: Discriminant, model: LdaModel, options: LdaOptions
) -> dict[str, Callable[[], Table]]:
    variables, classes = list(model.variables), list(model.classes)
    deviations = np.sqrt(moments.within.diagonal / (moments.n - len(classes)))
    sizes = moments.counts if options.sampling_weights else moments.counts.round().astype(int)

    def by_axis(values: Array) -> Table:
        return Table.of_matrix("variable", variables, model.axis_names, values)

    def square(scatter: Scatter) -> Table:
        return Table.of_matrix("variable", variables, variables, scatter.matrix)

    return {
        "variance": lambda: _variance(moments, fit),
        "coefficients": lambda: by_axis(fit.coefficients),
        "standardized-coefficients": lambda: by_axis(fit.coefficients * deviations[:, None]),
        "loadings": lambda: by_axis(fit.loadings),
        "centroids": lambda: Table(
            ["class", "n", "prior", *model.axis_names], [classes, sizes, model.priors, *model.centroids.T]
        ),
        "univariate": lambda: Table(
            ["variable", "wilks_lambda", "f", "p_value"], [variables, *astuple(univariate_tests(moments))]
        ),
        "within-scatter": lambda: square(moments.within),
        "between-scatter": lambda: square(Scatter.of_rows(moments.between_root)),
    }


def _variance(moments: Moments, fit: Discriminant) -> Table:
    values = fit.eigenvalues
    tests: tuple[Array, ...] = (np.full(len(values), np.nan),) * 4
    if not fit.shrinkage:
        tests = astuple(wilks_tests(values, moments.n, fit.dimensions, len(moments.labels)))
    return Table.of(
        component=numbered("LD", len(values)),
        eigenvalue=values,
        proportion=values / values.sum(),
        cumulative=values.cumsum() / values.cumsum()[-1],
        canonical_correlation=np.sqrt(values / (1 + values)),
        **dict(zip(("wilks_lambda", "chi2", "df", "p_value"), tests)),
    )
