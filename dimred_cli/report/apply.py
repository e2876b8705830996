"""The result of `apply`: what a saved model found in new rows, including their drift from a PCA's training rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import Column, ReportTable, Section, percents
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.result import Result
from dimred_cli.core.table import Scalar, Table
from dimred_cli.core.text import counted, listing, named
from dimred_cli.model.evaluation import Confusion
from dimred_cli.model.model import LdaModel, Model, PcaModel
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.readers.source import Metadata
from dimred_cli.report.data import filter_lines, layout_lines
from dimred_cli.report.figures import row_figures
from dimred_cli.report.sections import association_tables, confusion_for_report, confusion_tables, outlier_findings
from dimred_cli.stats.drift import (
    LEAST_RISE_IN_MISSING,
    Baseline,
    Changes,
    Drift,
    DriftStatistics,
    detect_drift,
    missing_values_rose,
)

_RESIDUAL = "residual"
# Where a report's table would have more rows than this, it shows only those that drifted.
_MAX_ROWS_SHOWN = 20
# With fewer new rows than this, the report says that a change could hardly show.
_FEW_ROWS = 20


@dataclass(frozen=True)
class DriftFindings:
    """How far new rows have drifted from those that a PCA model was fitted to, as tables and in words."""

    model: PcaModel
    drift: Drift
    # The number of new rows that were scored.
    rows: int
    max_shift: float
    # For each variable: its share of missing values in the new rows, and whether that share has risen.
    missing_now: Array
    missing_rose: Array

    @classmethod
    def of(
        cls, model: PcaModel, watched: DriftStatistics | None, missing_now: Array, rows: int, max_shift: float
    ) -> "DriftFindings":
        """Return the drift of the new rows from the model.

        `watched` has the sums of the scored rows, or is None if none was scored. `missing_now` is each variable's share
        of missing values among all the `rows` that were read.
        """
        baseline = Baseline(
            model.n,
            model.eigenvalues,
            model.weights,
            model.held_out_q,
            model.inflation,
            model.least_kurtosis,
            model.variances,
            model.interquartile_ranges,
        )
        drift = detect_drift(baseline, watched, max_shift) if watched else Drift.of_no_rows(*model.weights.shape)
        missing_rose = np.zeros(len(missing_now), dtype=bool)
        if model.missing_shares is not None and model.rows_read:
            missing_rose = missing_values_rose(model.missing_shares, model.rows_read, missing_now, rows)
        return cls(model, drift, watched.n if watched else 0, max_shift, missing_now, missing_rose)

    @property
    def count(self) -> int:
        """The number of rows that are marked as drifted in the `drift` table or, if none is, in `variable-drift`."""
        return int(self.drift.components.drifted.sum() + self.drift.residual_changed or self._variables_drifted.sum())

    @property
    def _variables_drifted(self) -> Array:
        """Return whether each variable has drifted, or has more missing values than it had in the fit."""
        return self.drift.variables.drifted | self.missing_rose

    def variable_table(self) -> Table:
        """Return the `variable-drift` table: each variable's change in mean, spread and share of missing values."""
        before = self.model.missing_shares
        return Table.of(
            variable=list(self.model.variables),
            mean_shift=self.drift.variable_shifts,
            sd_ratio=self.drift.variable_ratios,
            missing_before=np.full(len(self.missing_now), np.nan) if before is None else before,
            missing_now=self.missing_now,
            drifted=self._variables_drifted,
        )

    def table(self) -> Table:
        """Return the `drift` table: each component's change in mean and spread, and the change in the residual."""
        drift = self.drift
        return Table.of(
            component=[*self.model.axis_names, _RESIDUAL],
            mean_shift=np.append(drift.mean_shifts, np.nan),
            sd_ratio=np.append(drift.sd_ratios, drift.residual_ratio),
            drifted=np.append(drift.components.drifted, drift.residual_changed),
        )

    @property
    def message(self) -> str | None:
        """The sentences that say what drifted, without the last full stop, or None if nothing did."""
        if not self.count:
            return None
        sentences = []
        if changes := list(self._changes_of_scores()):
            sentences.append(f"Drift in {listing(changes)}")
        if changes := list(self._changes_of_variables(self.drift.variables)):
            sentences.append(f"Drift in the variables: {'; '.join(changes)}")
        return ". ".join(sentences)

    def section(self) -> Section:
        """Return the report's section on drift."""
        ratio = 1 + 2 * self.max_shift
        notes = [
            f"Drift is a mean shift of over {self.max_shift:g} deviations (--max-shift), or a ratio of deviations "
            f"outside {1 / ratio:.3g} to {ratio:.3g}, beyond sampling error."
        ]
        if self.model.missing_shares is None:
            notes.append("Missing values were not checked, since this model lacks their shares. Fit it again.")
        else:
            notes.append(f"So is a rise of over {100 * LEAST_RISE_IN_MISSING:g} points in the share of missing values.")
        if self.rows < _FEW_ROWS:
            notes.append(f"Only a very large change can show in {counted(self.rows, 'row')}.")
        verdict = f"{self.message or 'Nothing has drifted'}."
        tables = [table for table in (self._components_for_report(), self._variables_for_report()) if table.rows]
        if not tables:
            return Section("Drift", [verdict, *notes])
        return Section("Drift", [verdict, *tables[:-1], replace(tables[-1], notes=notes)])

    def _components_for_report(self) -> ReportTable:
        """Return the report's table of the components and the residual. If k ≥ 20, only the first 20 that drifted."""
        rows = [
            [name, None if name == _RESIDUAL else float(shift), float(ratio), "yes" if drifted else "no"]
            for name, shift, ratio, drifted in zip(*self.table().columns)
            if drifted or self.model.k < _MAX_ROWS_SHOWN
        ]
        header = ("Component", "Mean shift", "SD ratio", "Drifted")
        return ReportTable([Column(name) for name in header], rows[:_MAX_ROWS_SHOWN])

    def _variables_for_report(self) -> ReportTable:
        """Return the report's table of the first `_MAX_ROWS_SHOWN` variables that drifted, which may have no rows."""
        rows = [
            [name, shift, ratio, *percents(missing)]
            for name, shift, ratio, *missing, drifted in zip(*self.variable_table().columns)
            if drifted
        ]
        header = ("Variable", "Mean shift", "SD ratio", "Missing before", "Missing now")
        return ReportTable([Column(name) for name in header], rows[:_MAX_ROWS_SHOWN])

    def _changes_of_scores(self) -> Iterator[str]:
        """Yield a phrase such as "PC1 (mean shift +0.5)" for each component that drifted, and for the residual."""
        drift = self.drift
        components = drift.components
        for at in np.flatnonzero(components.drifted):
            changes = []
            if components.moved[at]:
                changes.append(f"mean shift {drift.mean_shifts[at]:+.3g}")
            if components.grew[at] or components.shrank[at]:
                changes.append(f"SD ratio {round(drift.sd_ratios[at], 6):.3g}")
            yield f"{self.model.axis_names[at]} ({', '.join(changes)})"
        if drift.residual_changed:
            yield f"the residual (ratio {round(drift.residual_ratio, 6):.3g})"

    def _changes_of_variables(self, changes: Changes) -> Iterator[str]:
        """Yield a phrase such as "more spread in 'hue'" for each kind of change that any variable shows."""
        kinds: dict[str, Array] = {
            "a shifted mean": changes.moved,
            "more spread": changes.grew,
            "less spread or none": changes.shrank,
            "more missing values": self.missing_rose,
        }
        for kind, found in kinds.items():
            if found.any():
                yield f"{kind} in {named(self.model.variables[at] for at in np.flatnonzero(found))}"


def report_apply(
    model: Model,
    metadata: Metadata,
    score_stats: ScoreStatistics,
    requested: RequestedOutputs,
    drift: DriftFindings | None,
) -> Result:
    """Return the result of `apply`, less the tables with a row per input row. `drift` is None unless measured."""
    outliers = outlier_findings(model, score_stats, requested)
    summary: dict[str, Scalar] = {
        "n": score_stats.scored,
        "n_dropped": score_stats.rows - score_stats.scored,
        "p": len(model.variables),
        "k": model.k,
        "k_rule": "model",
        **outliers.statistics,
    }
    description = (
        f"Read {counted(score_stats.rows, 'row')} from {metadata.name} and scored {score_stats.scored:,}, on "
        f"{counted(model.k, 'axis', 'axes')} of {counted(len(model.variables), 'variable')}."
    )
    report = [
        Section(
            f"A saved {model.kind} model, applied",
            [description, *filter_lines(metadata, score_stats.filtered_out, "row"), *layout_lines(metadata)],
        )
    ]
    report += outliers.sections
    tables = dict(association_tables(model, score_stats))
    if drift:
        summary["n_drifted"] = drift.count
        tables |= {"drift": drift.table, "variable-drift": drift.variable_table}
        report.append(drift.section())
    if isinstance(model, LdaModel) and score_stats.classified:
        confusion = score_stats.classified.confusion
        summary["accuracy"] = confusion.accuracy
        tables |= confusion_tables(confusion, model.classes, "confusion")
        if confusion.total:
            report.append(_classification_section(model, confusion))
    return Result(
        summary=summary,
        tables=tables,
        report=report,
        figures=row_figures(model, score_stats, None),
        methods=f"{counted(score_stats.scored, 'observation')} were scored with a saved {model.kind} model.",
        outliers=outliers.message,
        drift=drift.message if drift else None,
    )


def _classification_section(model: LdaModel, confusion: Confusion) -> Section:
    """Return the section with the accuracy and the confusion table of the rows whose class is known."""
    accuracy = f"Right for {confusion.accuracy:.1%} of the {counted(confusion.total, 'row')} whose class is known."
    return Section(
        "Classification", [accuracy, confusion_for_report(confusion, model.classes, "confusion", "Those rows")]
    )
