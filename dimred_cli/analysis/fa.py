"""Exploratory factor analysis."""

from dimred_cli.analysis import fa_checks, fa_report
from dimred_cli.analysis.bootstrap import loading_intervals
from dimred_cli.analysis.choosing import choose, scree
from dimred_cli.analysis.evidence import Evidence
from dimred_cli.analysis.fa_findings import Findings, fit_factors
from dimred_cli.analysis.job import Job
from dimred_cli.analysis.matrices import read_covariance
from dimred_cli.analysis.models import FaModel
from dimred_cli.analysis.pictures import heat_map, row_figures
from dimred_cli.analysis.scoring import fitted_fields, score_if_needed, scorer_for, streamer
from dimred_cli.core.options import FaOptions
from dimred_cli.core.result import Result
from dimred_cli.stats.factor.extraction import METHODS


def run(job: Job[FaOptions]) -> Result:
    options, method = job.options, METHODS[job.options.method]
    matrix = read_covariance(job, options.standardize, fa_checks.check_size)
    standardize = matrix.standardize or method.scale_free
    evidence = Evidence(matrix.covariance, standardize, matrix.by_name, options, job.engine, True, matrix.dataset)
    fa_checks.check_matrix(job, matrix, evidence)
    k, answer = choose(evidence, options.k, *fa_checks.most_allowed(evidence, method), job)
    solution = fit_factors(matrix.covariance, k, options, matrix.by_name, matrix.standardize)
    found = Findings(options, matrix, evidence, solution)
    weights = found.score_weights
    fa_checks.warn_about(job, found)
    tables = found.tables()
    if options.bootstrap:
        job.check_strict()
        intervals = loading_intervals(job, found)
        tables["intervals"] = lambda: intervals
    plot = scree(evidence, k, answer, "scree" in job.wanted.all_figures)
    result = Result(
        summary={**matrix.counts, "p": len(matrix.variables), "k": k, "k_rule": answer.rule, **found.summary()},
        tables=tables,
        report=fa_report.sections(found, answer, plot, tables["intervals"]() if options.bootstrap else None),
        figures={
            "scree": lambda: plot,
            "loadings": lambda: heat_map(
                solution.pattern, matrix.variables, found.names, "Standardised pattern loading"
            ),
        },
        methods=fa_report.methods(found, answer),
    )
    if matrix.dataset:
        model = FaModel(
            **fitted_fields(matrix.dataset, matrix.covariance.means),
            scale=matrix.covariance.deviations,
            weights=weights,
            shares=found.shares,
            correlation=options.correlation,
        )
        scorer = scorer_for(matrix.dataset, model)
        result.figures |= row_figures(model, score_if_needed(job, scorer), solution.structure)
        result.model, result.stream = model, streamer(job, scorer)
    return result
