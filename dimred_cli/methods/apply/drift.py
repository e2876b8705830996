"""Whether new rows have drifted from a PCA model's, and how that is told."""

from collections.abc import Iterator

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.core.results.report import Grid, Part, Section, percents
from dimred_cli.core.results.table import Table
from dimred_cli.core.words import counted, listing, named
from dimred_cli.models.pca import PcaModel
from dimred_cli.stats.spectrum.drift import (
    LEAST_RISE_IN_MISSING,
    Baseline,
    Changes,
    Drift,
    Watched,
    judge_drift,
    missing_values_rose,
)

_RESIDUAL = "residual"
# With more rows than this, the report shows only those that drifted.
_MOST_ROWS_SHOWN = 20
_FEW_ROWS = 20


@frozen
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
        cls, model: PcaModel, watched: Watched | None, missing_now: Array, rows: int, max_shift: float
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
        return cls(model, drift, watched.scores.n if watched else 0, max_shift, missing_now, missing_rose)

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
            if drifted or self.model.k < _MOST_ROWS_SHOWN
        ]
        if rows:
            yield Grid(["Component", "Mean shift", "SD ratio", "Drifted"], rows[:_MOST_ROWS_SHOWN])

    def _variable_grid(self) -> Iterator[Grid]:
        rows = [
            [name, shift, ratio, *percents(missing)]
            for name, shift, ratio, *missing, drifted in zip(*self.variable_table().columns)
            if drifted
        ]
        if rows:
            header = ["Variable", "Mean shift", "SD ratio", "Missing before", "Missing now"]
            yield Grid(header, rows[:_MOST_ROWS_SHOWN])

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
