"""The data as an analysis gets it: variables settled, checked, and summarised."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from dimred_cli.analysis.census import Census, CensusTaker
from dimred_cli.analysis.first_pass import FirstPass, first_pass
from dimred_cli.analysis.folds import FoldMoments, Folds
from dimred_cli.analysis.intake import Intake, LabelColumn
from dimred_cli.analysis.job import Job
from dimred_cli.analysis.passes import Collector, RowSet, filling, viewing
from dimred_cli.analysis.plan import View
from dimred_cli.analysis.roles import Roles, assign_roles, no_variables
from dimred_cli.analysis.screening import check_rows, check_spreads, corrected_kinds, or_keep_gaps, warn_about_columns
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError, Unavailable
from dimred_cli.core.options import FitOptions, LdaOptions
from dimred_cli.core.words import counted, named
from dimred_cli.sources.base import Column, Source
from dimred_cli.stats.failures import TooManyClasses
from dimred_cli.stats.moments.hashing import text_hashes
from dimred_cli.stats.moments.pairwise import ColumnMeans
from dimred_cli.stats.moments.pooled import Moments, is_constant
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.system.resources import require_memory

VIEWS: dict[View, Callable[[Rows], Rows]] = {"plain": Rows.plain, "labelled": Rows.labelled}


@dataclass(frozen=True)
class Dataset:
    job: Job[FitOptions]
    roles: Roles
    intake: Intake
    census: Census
    rows: RowSet
    # Of the rows that are fitted. None under --missing pairwise, which has no one set of rows.
    moments: Moments | None
    # Each variable's mean over the rows that have it, where gaps are not simply dropped.
    column_means: Array | None
    collected: dict[Any, Any] = field(repr=False)

    @property
    def variables(self) -> list[str]:
        return list(self.intake.variables)

    @property
    def fill(self) -> Array | None:
        return self.column_means if self.job.options.missing == "mean" else None

    def folds(self, view: View) -> tuple[Folds, dict[int, Moments]]:
        """The assignment of rows to folds, and the moments of each fold that has rows."""
        if self.census.ungrouped:
            raise self.census.ungrouped.gap_error("Every row needs a value for --cv-group.")
        hashed = _hashed_folds(self.job.options, self.intake)
        units = self.collected[view, "units"]
        if self.job.options.sampling_weights and units.rows:
            # A row is one observation whatever its weight, so the folds must not depend on the weights' scale.
            units = replace(units, weights=units.rows)
        folds = hashed.balanced(units, self.intake.group is not None)
        found = self.collected.get((view, "moments"))
        if folds is not hashed:
            collector = viewing(VIEWS[view], partial(FoldMoments.of, folds.rewound()))
            found = self.rows.collect(collector, "Filling the folds", in_order=folds.dealt is not None)
        assert found
        if len(parts := dict(sorted(found.parts.items()))) < 2:
            raise Unavailable("The rows fill only one fold.")
        factor = _weight_factor(self.job.options, list(parts.values()))
        return folds, {fold: part.reweighted(factor) for fold, part in parts.items()}


def label_column(column: Column | None, source: Source) -> LabelColumn | None:
    return LabelColumn(column.name, source.style if column.kind == "number" else None) if column else None


def _weight_factor(options: FitOptions, parts: list[Moments]) -> float:
    """Sampling weights are scaled to add up to the effective n, after which they act as frequencies do."""
    if not options.sampling_weights:
        return 1
    return sum(part.n for part in parts) / sum(part.squared_weights for part in parts)


def _hashed_folds(options: Any, intake: Intake) -> Folds:
    return Folds(None if options.cv == "loo" else options.cv, text_hashes(intake.variables), options.seed)


def _intake(job: Job[Any], roles: Roles) -> Intake:
    options, target = job.options, roles.target
    classes = isinstance(options, LdaOptions)
    if not classes and "labelled" not in job.plan.folds:
        target = None
    elif target and not classes:
        classes = options.task == "classify" or (not options.task and target.kind != "number")
    return Intake(
        roles.variables,
        options.transform,
        classes=label_column(target, job.source) if classes else None,
        outcome=target.name if target and not classes else None,
        weights=roles.weights,
        whole_weights=bool(options.weights),
        group=label_column(roles.group, job.source) if job.plan.folds else None,
    )


def _fitted_rows(options: FitOptions) -> Collector:
    return viewing(Rows.labelled if isinstance(options, LdaOptions) else Rows.plain, Moments.of)


def _read(job: Job[FitOptions], roles: Roles, intake: Intake) -> FirstPass:
    options, source = job.options, job.source
    dropping = options.missing not in ("mean", "pairwise")
    collectors: dict[Any, Collector] = {"moments": _fitted_rows(options)} if dropping else {"means": ColumnMeans.of}
    for view in job.plan.folds:
        folds = _hashed_folds(options, intake)
        collectors[view, "units"] = viewing(VIEWS[view], folds.units)
        if folds.count:
            side = min(len(intake.variables), (source.estimated_rows or 0) / folds.count)
            require_memory(3 * folds.count * side * len(intake.variables), "Cross-validation", "Use fewer folds.")
            collectors[view, "moments"] = viewing(VIEWS[view], partial(FoldMoments.of, folds))
    headings = [column.name for column in source.columns if column.kind == "text" or column.aside == "identifier"]
    watched = tuple(column.name for column in roles.watched)
    try:
        return first_pass(job, CensusTaker(intake, watched, tuple(headings[:2]), source.style.na), collectors)
    except TooManyClasses as error:
        raise DataError(f"{error} It looks continuous or like an identifier; --target needs classes.") from None


def read_dataset(job: Job[FitOptions], check_size: Callable[[int], None] | None = None) -> Dataset:
    """Reads again whenever a column turns out empty, constant or numeric and that changes which rows are complete."""
    options, source = job.options, job.source
    kinds: dict[str, str] = {}
    unfit: dict[str, str] = {}
    roles = assign_roles(source, options, kinds)
    if check_size:
        check_size(len(roles.variables))
    candidates = {*roles.variables, *(column.name for column in roles.watched)}
    if job.plan.replay or any(column.steady for column in source.columns if column.name in candidates):
        source.expect_replay()
    while True:
        intake = _intake(job, roles)
        found = _read(job, roles, intake)
        census, moments = found.census, found.collected.get("moments")
        summary_rows = None if "summary-row" in options.allow else census.suspects.verdict(options.transpose)
        corrections = corrected_kinds(roles, census)
        newly_unfit = {} if "number" in corrections.values() else _unfit(roles, census, moments)
        kinds, unfit = kinds | corrections, unfit | newly_unfit
        settled = assign_roles(source, options, kinds).without(unfit) if corrections else roles.without(unfit)
        if census.rows < 2:
            raise DataError(f"{source.name} has only one row, and a variance needs at least two.")
        if not settled.variables:
            raise no_variables(source, settled.left_out)
        if settled.variables == roles.variables:
            break
        kept = np.flatnonzero([name not in unfit for name in roles.variables])
        plain = not job.plan.folds and not job.plan.holds_rows_for
        if newly_unfit and moments and plain and (np.delete(census.present, kept) == census.rows).all():
            # Columns without gaps decided nothing about the rows, so they can be cut from what is known.
            census, intake = census.subset(kept), replace(intake, variables=settled.variables)
            found = FirstPass(census, {"moments": moments.subset(kept)}, found.rows.subset(kept))
            break
        roles = settled
    if summary_rows:
        job.warn("summary-row", summary_rows)
    warn_about_columns(job, roles, settled, found.census)
    return _finished(job, settled, intake, found)


def _unfit(roles: Roles, census: Census, moments: Moments | None) -> dict[str, str]:
    """Those that are so in the whole file go first, since their gaps may be what leaves the others constant."""
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        constant = census.high - census.low <= 4 * np.finfo(float).eps * np.abs(census.high)
    reasons = {roles.variables[at]: "constant" for at in np.flatnonzero(constant)}
    reasons |= {roles.variables[at]: "empty" for at in np.flatnonzero(census.present == 0)}
    if (census.present[constant] < census.rows).any() or not census.present.all():
        return reasons
    check_spreads(roles, census, constant)
    if moments and moments.rows > 1:
        constant = is_constant(moments.total.diagonal / moments.n, moments.mean)
        reasons |= {roles.variables[at]: "constant" for at in np.flatnonzero(constant)}
    return reasons


def _finished(job: Job[FitOptions], roles: Roles, intake: Intake, found: FirstPass) -> Dataset:
    options, census = job.options, found.census
    check_rows(job, intake, census)
    moments, means = found.collected.get("moments"), found.collected.get("means")
    if means and options.missing == "mean":
        moments = found.rows.collect(filling(means.means, _fitted_rows(options)), "Filling gaps")
    if moments:
        if moments.rows < 2:
            raise _too_few_rows(job, intake, census, moments.rows)
        if (constant := is_constant(moments.total.diagonal / moments.n, moments.mean)).any():
            names = named(intake.variables[at] for at in np.flatnonzero(constant))
            raise DataError(f"{names} cannot be analysed, being constant in the rows that count. Use --exclude.")
        moments = moments.reweighted(_weight_factor(options, [moments]))
    return Dataset(job, roles, intake, census, found.rows, moments, means and means.means, found.collected)


def _too_few_rows(job: Job[FitOptions], intake: Intake, census: Census, usable: int) -> DataError:
    start = f"{job.source.name} has {counted(usable, 'usable row')} of {census.rows:,}, and at least two are needed."
    if not census.incomplete:
        return DataError(f"{start} The others have no weight or no target.")
    worst = named((intake.variables[at] for at in np.argsort(-census.missing, kind="stable") if census.missing[at]), 3)
    triangle = " If the file is a triangle of correlations, add --matrix --n N." * (census.rows == len(census.present))
    return DataError(f"{start} Most gaps are in {worst}: use --exclude{or_keep_gaps(job)}.{triangle}")
