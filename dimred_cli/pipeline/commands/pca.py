"""dimred pca"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from dimred_cli.core.frozen import frozen_with_keywords
from dimred_cli.core.results.catalogue import SCREENING, Catalogue
from dimred_cli.methods.pca.settings import PcaSettings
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
    from dimred_cli.models.model import Model
    from dimred_cli.pipeline.job import Job, Outcome


@frozen_with_keywords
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
    from dimred_cli.core.results.table import numbered
    from dimred_cli.methods.groups.components import ComponentRefit
    from dimred_cli.methods.pca.fit import fit_pca
    from dimred_cli.methods.pca.report import present_pca
    from dimred_cli.methods.pca.residuals import residual_collector, with_residuals
    from dimred_cli.methods.pca.spare import with_spare_axes
    from dimred_cli.methods.presenting.alignment import alignment_notices
    from dimred_cli.methods.presenting.outliers import limit_notices
    from dimred_cli.pipeline.job import Outcome
    from dimred_cli.pipeline.steps.groups import fit_groups, present_groups
    from dimred_cli.pipeline.steps.leading import summarise_for_pca
    from dimred_cli.pipeline.steps.reference import reference_for
    from dimred_cli.pipeline.steps.score import score_fitted_rows
    from dimred_cli.pipeline.steps.screen import screen

    reference = reference_for(job.options, "pca")
    data, found = summarise_for_pca(job, job.options)
    if data.reading and job.options.robust:
        from dimred_cli.methods.pca.robust import fit_robust_pca, fitted_values

        job.check_strict()
        values = fitted_values(data.reading.summary, data.reading.rows)
        fit = fit_robust_pca(data.reading.summary, values, job.options, data.support, reference)
    else:
        fit = fit_pca(data.summary, job.options, data.support, reference, found)
    job.warn([*fit.notices, *alignment_notices(fit.alignment, numbered("PC", fit.k))])
    groups = fit_groups(job, data.reading, ComponentRefit(fit))
    if data.reading and job.plan.measures_residuals and (collector := residual_collector(fit, data.reading.summary)):
        job.check_strict()
        fit = with_residuals(fit, data.reading.rows.collect(collector, "Measuring residuals"))
    scored = score_fitted_rows(
        job, data.reading, fit.model_for_fitted_rows, wider=with_spare_axes(fit, job.wanted).model
    )
    if not job.options.robust:
        job.warn(limit_notices(job.options.alpha, scored.tally))
    result = present_pca(fit, data.description, scored.tally, job.wanted)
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
