"""dimred fa"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from dimred_cli.core.errors import DataError
from dimred_cli.core.flags import SCALES, Flag, path
from dimred_cli.core.limits import MAX_SHEET_SIDE
from dimred_cli.core.options import FaSettings
from dimred_cli.core.outputs import SCREENING, Catalogue
from dimred_cli.pipeline.command import Command, Needs
from dimred_cli.pipeline.commands.aligning import AligningOptions
from dimred_cli.pipeline.commands.shared import (
    GROUP_TABLES,
    GroupOptions,
    matrix_needs,
    needs_rows,
    unasked_groups,
    unasked_levels,
)

if TYPE_CHECKING:
    from dimred_cli.model.model import Model
    from dimred_cli.pipeline.job import Job, Outcome


@dataclass(frozen=True, kw_only=True)
class FaOptions(FaSettings, AligningOptions, GroupOptions):
    scales: Annotated[
        str | os.PathLike[str] | None, Flag(SCALES, "Your own keys, as variable,factor,reversed.", "FILE", path)
    ] = None

    @property
    def side_files(self) -> tuple[str, ...]:
        return (*super().side_files, str(self.scales)) if self.scales else super().side_files

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.rotation == "target" and self.align_to is None:
            yield "--rotation target needs --align-to FILE: the loadings to aim for, with free cells left empty."
        if self.matrix and self.bootstrap:
            yield needs_rows("--bootstrap")
        if self.covariates and self.bootstrap:
            yield "--bootstrap does not refit --covariates, so its intervals would be too narrow. Leave one out."
        if self.matrix and self.range:
            yield needs_rows("--range")
        if not self.standardize and self.correlation != "pearson":
            yield f"--correlation {self.correlation} has no covariances, so it cannot go with --no-standardize."


def _needs(options: FaOptions, model: "Model | None") -> Needs:
    unasked = unasked_levels(options.k) | unasked_groups(options.by) | options.unasked_congruence
    if options.rotation == "target":
        unasked["levels"] = "--rotation target takes k from --align-to"
    if not options.hierarchical:
        unasked["hierarchy"] = "it needs --hierarchical"
    return replace(
        matrix_needs(options),
        by=options.by,
        unasked=unasked,
        answer_range=options.answer_range,
        extracts_factors=True,
        counts_factors=True,
        bootstraps=bool(options.bootstrap),
        rules=[str(options.k)],
        no_table={} if options.bootstrap else {"intervals": _why_no_intervals(options)},
    )


def _why_no_intervals(options: FaOptions) -> str:
    if options.matrix:
        return "--matrix gives no rows to resample"
    if options.missing == "pairwise":
        return "it needs --bootstrap N with --missing drop"
    return "it needs --bootstrap N"


def _run(job: "Job[FaOptions]") -> "Outcome":
    from dimred_cli.methods.alignment import require_columns
    from dimred_cli.methods.bootstrap import loading_intervals
    from dimred_cli.methods.fa import fit_fa, ignores_units
    from dimred_cli.methods.groups import FactorRefit
    from dimred_cli.pipeline.job import Outcome
    from dimred_cli.pipeline.steps.groups import fit_groups, present_groups
    from dimred_cli.pipeline.steps.keys import keys_in
    from dimred_cli.pipeline.steps.reference import reference_for
    from dimred_cli.pipeline.steps.score import score_fitted_rows
    from dimred_cli.pipeline.steps.screen import screen
    from dimred_cli.pipeline.steps.summarise import summarise_for_matrix
    from dimred_cli.readers.side_tables import read_lines
    from dimred_cli.report.fa import present_fa
    from dimred_cli.report.sections import alignment_warnings

    options = job.options
    lines = None
    if options.scales:
        lines = read_lines(str(options.scales), "--scales", ("variable", "factor"), options.encoding)
    reference = reference_for(options, "fa")
    if reference and options.rotation == "target" and isinstance(options.k, int):
        require_columns(reference, options.k)
    data = summarise_for_matrix(job, ignores_units(options))
    if len(data.summary.variables) > MAX_SHEET_SIDE and job.requested.sheets & {"correlation-matrix", "residuals"}:
        raise DataError(
            f"A workbook takes the correlations of up to {MAX_SHEET_SIDE:,} variables, and there are "
            f"{len(data.summary.variables):,}. Give --out a folder, or write one table as in --loadings loadings.xlsx."
        )
    keys = [] if lines is None else keys_in(lines, data.summary.variables)
    fit = fit_fa(data.summary, options, data.support, keys, reference)
    job.warn([*fit.warnings, *alignment_warnings(fit.alignment, fit.factors.names)])
    by_group = data.reading.summary.groups if data.reading else None
    groups = fit_groups(job, data.reading, FactorRefit(fit, len(by_group.parts) if by_group else 0))
    intervals = None
    if options.bootstrap and data.reading:
        job.check_strict()
        job.plan.budget.before_bootstrap(options.bootstrap, fit.factors.pattern.size)
        intervals = loading_intervals(data.reading.summary, fit.factors, options.bootstrap, job.executor)
        job.warn(intervals.warnings)
    scored = score_fitted_rows(job, data.reading, fit.model)
    result = present_fa(fit, data.description, intervals, scored.score_stats)
    return Outcome(present_groups(result, data.reading, groups), fit.model, scored.rows, screen(job, data.reading))


FA = Command(
    name="fa",
    purpose="Exploratory factor analysis: the factors behind correlations.",
    examples=(
        "dimred fa bfi.csv --columns A1:O5 --k 5 --rotation oblimin --out results/",
        "dimred fa survey.csv --correlation polychoric --missing pairwise",
        "dimred fa published.csv --matrix --n 300 --method paf --rotation promax",
    ),
    common={
        "k": "How many factors: a count, or auto (the default).",
        "rotation": "varimax (default); oblimin lets factors correlate.",
        "method": "ml (default), minres, paf or pc.",
        "columns": "The variables, as a,b or first:last. Unset, all numbers.",
        "exclude": "Columns that are not variables, such as codes.",
        "missing": "Gaps: drop, mean, pairwise, em or error.",
        "na": "A code for no answer, such as -99.",
        "correlation": "pearson (default), spearman, or polychoric for ratings.",
        "table": "One table, such as loadings, reliability or scores.",
        "out": "Everything, in a folder, a .xlsx or a .docx.",
        "save": "The model, for dimred apply.",
    },
    options=FaOptions,
    catalogue=Catalogue(
        small=(
            *("loadings", "structure", "unrotated", "score-weights", "communalities", "variance", "eigenvalues"),
            *("factor-correlations", "correlation-matrix", "residuals", "adequacy", "groups", "items"),
            *("reliability", "intervals", "levels", "hierarchy", "congruence", *GROUP_TABLES),
        ),
        named=(*SCREENING, "associations"),
        also_in_out=SCREENING,
        rows=("scores", "scale-scores"),
        figures=("scree", "scores", "biplot", "loadings", "associations"),
    ),
    needs=_needs,
    run=_run,
)
