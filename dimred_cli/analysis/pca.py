"""Principal component analysis."""

from typing import Any

import numpy as np

from dimred_cli.analysis.choosing import choice_for_methods, choice_sentence, choose, scree
from dimred_cli.analysis.evidence import Evidence
from dimred_cli.analysis.excerpts import MOST_AXES, by_variable, leading_variables, variance_parts, variance_table
from dimred_cli.analysis.job import Job
from dimred_cli.analysis.matrices import Matrix, read_covariance, warn_if_units_decide
from dimred_cli.analysis.models import PcaModel
from dimred_cli.analysis.pictures import heat_map, row_figures
from dimred_cli.analysis.scoring import fitted_fields, score_if_needed, scorer_for, streamer
from dimred_cli.analysis.tallies import Tally
from dimred_cli.core.arrays import Array
from dimred_cli.core.options import PcaOptions
from dimred_cli.core.report import Part, Section, Sentence, Styled
from dimred_cli.core.result import Result
from dimred_cli.core.table import Table, numbered
from dimred_cli.core.words import counted, quoted
from dimred_cli.stats.spectrum.decomposition import Spectrum


def run(job: Job[PcaOptions]) -> Result:
    options = job.options
    matrix = read_covariance(job, options.standardize)
    covariance, variables, standardize = matrix.covariance, matrix.variables, matrix.standardize
    if not standardize:
        warn_if_units_decide(job, variables, covariance)
    evidence = Evidence(covariance, standardize, matrix.by_name, options, job.engine, dataset=matrix.dataset)
    spectrum = evidence.spectrum
    k, answer = choose(evidence, options.k, spectrum.rank, f"the data has rank {spectrum.rank}", job)
    axes, names = spectrum.axes(k, matrix.by_name), numbered("PC", k)
    spreads = covariance.deviations / covariance.scale(standardize)
    correlations = (axes * np.sqrt(spectrum.values[:k]) / spreads[:, None]).clip(-1, 1)
    communalities = (correlations**2).sum(axis=1).clip(max=1)
    plot = scree(evidence, k, answer, "scree" in job.wanted.all_figures)
    cumulative = float(spectrum.cumulative[k - 1])

    def analysed() -> Array:
        return covariance.correlation if standardize else covariance.scatter.matrix

    shown = leading_variables(axes[:, :MOST_AXES])
    result = Result(
        summary={
            **matrix.counts,
            "p": len(variables),
            "k": k,
            "k_rule": answer.rule,
            "cumulative": cumulative,
            "reconstruction_error": float((covariance.n - 1) * spectrum.values[k:].sum()),
            "rank": spectrum.rank,
        },
        tables={
            "variance": lambda: variance_table(spectrum),
            "loadings": lambda: Table.of_matrix("variable", variables, names, axes),
            "correlations": lambda: Table.of_matrix("variable", variables, names, correlations),
            "communalities": lambda: Table.of(variable=variables, communality=communalities),
            "covariance": lambda: Table.of_matrix("variable", variables, variables, analysed()),
        },
        report=[
            Section(f"Principal components of {matrix.kind}", [*matrix.parts, *_rank_note(matrix, spectrum)]),
            Section(
                "Variance",
                [
                    f"{choice_sentence(k, answer)} That keeps {cumulative:.1%} of the variance.",
                    *variance_parts(spectrum, k),
                ],
            ),
            Section("Scree plot", [plot]),
            Section(
                "Loadings (unit-length eigenvectors) and communalities",
                by_variable(variables, names, axes[shown], shown, "loadings", communality=communalities),
            ),
        ],
        figures={
            "scree": lambda: plot,
            "loadings": lambda: heat_map(axes, variables, names, "Loading (unit-length eigenvector)"),
        },
        methods=(
            f"{matrix.sentence} Principal components were extracted from their {matrix.kind}, without "
            f"rotation. {choice_for_methods(k, answer, 'component')} The share of variance kept was "
            f"{cumulative:.1%}."
        )
        + " Scores were scaled to unit variance." * options.whiten,
    )
    if matrix.dataset:
        _add_rows(result, job, matrix, spectrum, axes, correlations)
    return result


def _rank_note(matrix: Matrix, spectrum: Spectrum) -> list[Part]:
    if spectrum.rank == spectrum.size:
        return []
    few_rows = spectrum.rank >= matrix.covariance.highest_rank
    cause = "there are no more rows than variables" if few_rows else "some variables are combinations of others"
    return [f"The rank is {spectrum.rank:,}, because {cause}."]


def _add_rows(
    result: Result, job: Job[PcaOptions], matrix: Matrix, spectrum: Spectrum, axes: Array, correlations: Array
) -> None:
    assert matrix.dataset
    options, covariance = job.options, matrix.covariance
    model = PcaModel(
        **fitted_fields(matrix.dataset, covariance.means),
        scale=covariance.scale(matrix.standardize),
        weights=axes,
        shares=spectrum.proportions[: axes.shape[1]],
        correlation=options.correlation,
        eigenvalues=spectrum.values,
        n=covariance.n,
        whiten=options.whiten,
        alpha=options.alpha,
    )
    scorer = scorer_for(matrix.dataset, model, count_outliers=counts_outliers(job))
    tally = score_if_needed(job, scorer)
    result.model, result.stream = model, streamer(job, scorer)
    result.figures |= row_figures(model, tally, correlations)
    add_outliers(result, job, model, tally)


def counts_outliers(job: Job[Any]) -> bool:
    return job.wanted.outlier_count or "outliers" in job.wanted.tables | job.wanted.all_figures


def add_outliers(result: Result, job: Job[Any], model: PcaModel, tally: Tally | None) -> None:
    if counts_outliers(job) or "outliers" in job.wanted.all_tables:
        result.summary |= dict(zip(("t2_limit", "q_limit"), model.limits))
    if tally and counts_outliers(job):
        result.summary["n_outliers"] = tally.outliers
        t2, q = (Styled(limit, "size") for limit in model.limits)
        limits = "Hotelling's T2 of {}" + " or squared residual Q of {}" * bool(np.isfinite(model.limits[1]))
        template = (
            f"{tally.outliers:,} of {counted(tally.scored, 'row')} exceeded a limit: {limits}. "
            f"Clean normal data would give about {100 * model.alpha:g}% (--alpha)."
        )
        parts: list[Part] = [Sentence(template, [t2, q])]
        if first := tally.first_outlier:
            result.first_outlier = f"{first.place(first.row, None)}, mostly through {quoted(first.name)}"
            parts.append(f"The first is at {result.first_outlier}.")
        if unchecked := tally.rows - tally.scored:
            parts.append(f"{counted(unchecked, 'incomplete row')} could not be checked.")
        result.report.append(Section("Outliers", parts))
