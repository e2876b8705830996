"""What became of new rows, as tables, sentences and figures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import Grid, Part, Section, percents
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
from dimred_cli.report.sections import association_tables, confusion_parts, confusion_tables, outlier_findings
from dimred_cli.stats.drift import (
    LEAST_RISE_IN_MISSING,
    Baseline,
    Changes,
    Drift,
    DriftStatistics,
    judge_drift,
    missing_values_rose,
)

# PART: Whether new rows have drifted from a PCA model's, and how that is told.


_RESIDUAL = "residual"
# With more rows than this, the report shows only those that drifted.
_MAX_ROWS_SHOWN = 20
_FEW_ROWS = 20


@dataclass(frozen=True)
class DriftFindings:
    model: PcaModel
    drift: Drift
    rows: int
    max_shift: float
    # For each variable: its share of missing values in the new rows, and whether that share has risen.
    missing_now: Array
    missing_rose: Array

    @classmethod
    def of(
        cls, model: PcaModel, watched: DriftStatistics | None, missing_now: Array, rows: int, max_shift: float
    ) -> "DriftFindings":
        """Return the drift of the new rows from the model. `watched` has their sums, or is None if none was scored."""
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
        drift = judge_drift(baseline, watched, max_shift) if watched else Drift.of_no_rows(*model.weights.shape)
        missing_rose = np.zeros(len(missing_now), dtype=bool)
        if model.missing_shares is not None and model.rows_read:
            missing_rose = missing_values_rose(model.missing_shares, model.rows_read, missing_now, rows)
        return cls(model, drift, watched.n if watched else 0, max_shift, missing_now, missing_rose)

    @property
    def count(self) -> int:
        """Return the number of marked rows in the `drift` table or, if it has none, in `variable-drift`."""
        return int(self.drift.components.drifted.sum() + self.drift.residual_changed or self._variables_drifted.sum())

    @property
    def _variables_drifted(self) -> Array:
        return self.drift.variables.drifted | self.missing_rose

    def variable_table(self) -> Table:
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
        drift = self.drift
        return Table.of(
            component=[*self.model.axis_names, _RESIDUAL],
            mean_shift=np.append(drift.mean_shifts, np.nan),
            sd_ratio=np.append(drift.sd_ratios, drift.residual_ratio),
            drifted=np.append(drift.components.drifted, drift.residual_changed),
        )

    @property
    def complaint(self) -> str | None:
        """What drifted, if anything did."""
        if not self.count:
            return None
        sentences = []
        if changes := list(self._changes_of_scores()):
            sentences.append(f"Drift in {listing(changes)}")
        if changes := list(self._changes_of_variables(self.drift.variables)):
            sentences.append(f"Drift in the variables: {'; '.join(changes)}")
        return ". ".join(sentences)

    def section(self) -> Section:
        ratio = 1 + 2 * self.max_shift
        rule = (
            f"Drift is a mean shift of over {self.max_shift:g} deviations (--max-shift), or a ratio of deviations "
            f"outside {1 / ratio:.3g} to {ratio:.3g}, beyond sampling error."
        )
        parts: list[Part] = [f"{self.complaint or 'Nothing has drifted'}.", *self._grid(), *self._variable_grid(), rule]
        if self.model.missing_shares is None:
            parts.append("Missing values were not checked, since this model lacks their shares. Fit it again.")
        else:
            parts.append(f"So is a rise of over {100 * LEAST_RISE_IN_MISSING:g} points in the share of missing values.")
        if self.rows < _FEW_ROWS:
            parts.append(f"Only a very large change can show in {counted(self.rows, 'row')}.")
        return Section("Drift", parts)

    def _grid(self) -> Iterator[Grid]:
        table = self.table()
        rows = [
            [name, None if name == _RESIDUAL else float(shift), float(ratio), "yes" if drifted else "no"]
            for name, shift, ratio, drifted in zip(*table.columns)
            if drifted or self.model.k < _MAX_ROWS_SHOWN
        ]
        if rows:
            yield Grid(["Component", "Mean shift", "SD ratio", "Drifted"], rows[:_MAX_ROWS_SHOWN])

    def _variable_grid(self) -> Iterator[Grid]:
        rows = [
            [name, shift, ratio, *percents(missing)]
            for name, shift, ratio, *missing, drifted in zip(*self.variable_table().columns)
            if drifted
        ]
        if rows:
            header = ["Variable", "Mean shift", "SD ratio", "Missing before", "Missing now"]
            yield Grid(header, rows[:_MAX_ROWS_SHOWN])

    def _changes_of_scores(self) -> Iterator[str]:
        drift = self.drift
        components = drift.components
        for at in np.flatnonzero(components.drifted):
            figures = []
            if components.moved[at]:
                figures.append(f"mean shift {drift.mean_shifts[at]:+.3g}")
            if components.grew[at] or components.shrank[at]:
                figures.append(f"SD ratio {round(drift.sd_ratios[at], 6):.3g}")
            yield f"{self.model.axis_names[at]} ({', '.join(figures)})"
        if drift.residual_changed:
            yield f"the residual (ratio {round(drift.residual_ratio, 6):.3g})"

    def _changes_of_variables(self, changes: Changes) -> Iterator[str]:
        kinds: dict[str, Array] = {
            "a shifted mean": changes.moved,
            "more spread": changes.grew,
            "less spread or none": changes.shrank,
            "more missing values": self.missing_rose,
        }
        for kind, found in kinds.items():
            if found.any():
                yield f"{kind} in {named(self.model.variables[at] for at in np.flatnonzero(found))}"


# PART: What became of new rows, as tables, sentences and figures.


def present_apply(
    model: Model,
    metadata: Metadata,
    score_stats: ScoreStatistics,
    requested: RequestedOutputs,
    drift: DriftFindings | None,
) -> Result:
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
            report.append(_classification(model, confusion))
    return Result(
        summary=summary,
        tables=tables,
        report=report,
        figures=row_figures(model, score_stats, None),
        methods=f"{counted(score_stats.scored, 'observation')} were scored with a saved {model.kind} model.",
        outliers=outliers.complaint,
        drift=drift.complaint if drift else None,
    )


def _classification(model: LdaModel, confusion: Confusion) -> Section:
    accuracy = f"Right for {confusion.accuracy:.1%} of the {counted(confusion.total, 'row')} whose class is known."
    return Section("Classification", [accuracy, *confusion_parts(confusion, model.classes, "confusion", "Those rows")])
