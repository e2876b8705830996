"""dimred pca"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dimred_cli.core.options import PcaSettings
from dimred_cli.core.outputs import SCREENING, Catalogue
from dimred_cli.pipeline.command import Command, Needs
from dimred_cli.pipeline.commands.aligning import AligningOptions
from dimred_cli.pipeline.commands.shared import (
    GROUP_TABLES,
    GroupOptions,
    matrix_needs,
    needs_pearson,
    needs_rows,
    unasked_groups,
    unasked_levels,
)

if TYPE_CHECKING:
    from dimred_cli.model.model import Model
    from dimred_cli.pipeline.job import Job, Outcome


@dataclass(frozen=True, kw_only=True)
class PcaOptions(PcaSettings, AligningOptions, GroupOptions):
    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.pareto and (self.standardize or self.correlation != "pearson"):
            yield "--pareto scales the variables in its own way. Leave out --standardize and --correlation."
        if self.robust:
            yield from _robust_conflicts(self)


def _robust_conflicts(options: PcaOptions) -> Iterator[str]:
    if options.matrix:
        yield needs_rows("--robust")
    if options.correlation != "pearson":
        yield f"--robust measures distances between values, so it cannot go with --correlation {options.correlation}."
    if options.weights or options.sampling_weights:
        flag = "--weights" if options.weights else "--sampling-weights"
        yield f"--robust keeps or sets aside single rows, so it cannot go with {flag}."
    if options.covariates:
        yield "--robust cannot go with --covariates, whose regression the outliers would pull. Leave one out."
    if options.pareto:
        yield "--robust cannot go with --pareto, whose scales the outliers would pull. Use --standardize, or neither."
    if options.k in ("cv", "target"):
        yield f"--robust cannot go with --k {options.k}, whose folds are ordinary fits. Use --k auto, or a count."


def _needs(options: PcaOptions, model: "Model | None") -> Needs:
    components = options.k if isinstance(options.k, int) else None
    return replace(
        matrix_needs(options),
        by=options.by,
        rules=[str(options.k)],
        robust=options.robust,
        limits_outliers=options.correlation == "pearson",
        no_table={} if options.correlation == "pearson" else {"outliers": needs_pearson(options.correlation)},
        components=components,
        can_truncate=True,
        unasked=unasked_levels(options.k) | unasked_groups(options.by) | options.unasked_congruence,
    )


def _run(job: "Job[PcaOptions]") -> "Outcome":
    from dimred_cli.core.table import numbered
    from dimred_cli.methods.groups import ComponentRefit
    from dimred_cli.methods.pca import fit_pca, residual_collector, with_residuals, with_spare_axes
    from dimred_cli.pipeline.job import Outcome
    from dimred_cli.pipeline.steps.groups import fit_groups, present_groups
    from dimred_cli.pipeline.steps.leading import summarise_for_pca
    from dimred_cli.pipeline.steps.reference import reference_for
    from dimred_cli.pipeline.steps.score import score_fitted_rows
    from dimred_cli.pipeline.steps.screen import screen
    from dimred_cli.report.pca import present_pca
    from dimred_cli.report.sections import alignment_warnings, limit_warnings

    reference = reference_for(job.options, "pca")
    data, found = summarise_for_pca(job, job.options)
    if data.reading and job.options.robust:
        from dimred_cli.methods.robust_pca import fit_robust_pca, fitted_values

        job.check_strict()
        values = fitted_values(data.reading.summary, data.reading.rows)
        fit = fit_robust_pca(data.reading.summary, values, job.options, data.support, reference)
    else:
        fit = fit_pca(data.summary, job.options, data.support, reference, found)
    job.warn([*fit.warnings, *alignment_warnings(fit.alignment, numbered("PC", fit.k))])
    groups = fit_groups(job, data.reading, ComponentRefit(fit))
    if data.reading and job.plan.measures_residuals and (collector := residual_collector(fit, data.reading.summary)):
        job.check_strict()
        fit = with_residuals(fit, data.reading.rows.collect(collector, "Measuring residuals"))
    scored = score_fitted_rows(
        job, data.reading, fit.model_for_fitted_rows, wider=with_spare_axes(fit, job.requested).model
    )
    if not job.options.robust:
        job.warn(limit_warnings(job.options.alpha, scored.score_stats))
    result = present_pca(fit, data.description, scored.score_stats, job.requested)
    return Outcome(present_groups(result, data.reading, groups), fit.model, scored.rows, screen(job, data.reading))


PCA = Command(
    name="pca",
    purpose="Principal components: the directions that keep the most variance.",
    examples=(
        "dimred pca wine.csv --standardize --k auto",
        "zcat big.csv.gz | dimred pca --k 3 --scores - | head",
        "dimred pca train.parquet --standardize --k 90% --save model.json",
    ),
    common={
        "standardize": "Give each variable variance 1. Use it if units differ.",
        "k": "How many to keep: 3, 80%, all, or auto (the default).",
        "columns": "The variables, as a,b or first:last. Unset, all numbers.",
        "exclude": "Columns that are not variables, such as codes.",
        "target": "A class or outcome, which colours the figures.",
        "missing": "Gaps: drop, mean, pairwise, em or error.",
        "scores": "Each row's scores; - is standard output.",
        "table": "One table, such as loadings, variance or outliers.",
        "plot": "A figure, such as biplot=b.png or scree=s.svg.",
        "out": "Everything, in a folder, a .xlsx or a .docx.",
        "save": "The model, for dimred apply.",
    },
    options=PcaOptions,
    catalogue=Catalogue(
        small=("variance", "loadings", "correlations", "communalities", "levels", "congruence", *GROUP_TABLES),
        square=("covariance",),
        named=(*SCREENING, "associations"),
        rows=("scores", "reconstruction", "outliers", "contributions"),
        figures=("scree", "scores", "biplot", "loadings", "projection", "outliers", "associations"),
    ),
    needs=_needs,
    run=_run,
)
