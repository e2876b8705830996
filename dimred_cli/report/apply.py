"""The result of `apply`: what a saved model found in new rows, including their drift from a PCA's training rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import (
    Cell,
    Column,
    Document,
    Hint,
    Medium,
    ReportTable,
    Section,
    Variable,
    percents,
)
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.phrases import Phrase, Text, joined, listed, phrase, plural
from dimred_cli.core.result import Result
from dimred_cli.core.table import Scalar, Table
from dimred_cli.core.text import counted, quoted
from dimred_cli.model.model import LdaModel, Model, PcaModel
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.readers.source import Metadata
from dimred_cli.report.data import filter_lines, layout_lines
from dimred_cli.report.figures import associations_section, row_figures, scores_section
from dimred_cli.report.methods import observations_in_words, variables_in_words
from dimred_cli.report.rows import extremes_section, outlier_findings
from dimred_cli.report.sections import association_tables, confusion_for_report, confusion_tables
from dimred_cli.stats.drift import (
    LEAST_RISE_IN_MISSING,
    Baseline,
    Drift,
    DriftStatistics,
    detect_drift,
    missing_values_rose,
)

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
            component=[*self.model.axis_names, "residual"],
            mean_shift=np.append(drift.mean_shifts, np.nan),
            sd_ratio=np.append(drift.sd_ratios, drift.residual_ratio),
            drifted=np.append(drift.components.drifted, drift.residual_changed),
        )

    @property
    def verdict(self) -> Phrase:
        """The sentences that say what drifted, or that nothing did."""
        sentences = []
        if changes := list(self._changes_of_scores()):
            sentences.append(phrase("Drift in {changes}.", changes=listed(changes)))
        if changes := list(self._changes_of_variables()):
            sentences.append(phrase("Drift in the variables: {changes}.", changes=joined(changes, "; ")))
        return joined(sentences) or phrase("Nothing has drifted.")

    def section(self) -> Section:
        """Return the report's section with the tables of drift, and what counts as drift."""
        ratio = 1 + 2 * self.max_shift
        notes: list[Text] = [
            phrase(
                "Drift is a mean shift of over {shift:g} deviations, or a ratio of deviations outside {low:.3g} to "
                "{high:.3g}, beyond sampling error.",
                shift=self.max_shift,
                low=1 / ratio,
                high=ratio,
            )
        ]
        if self.model.missing_shares is None:
            notes += [
                phrase("Missing values were not checked, since this model lacks their shares."),
                Hint("Fit it again."),
            ]
        else:
            rise = 100 * LEAST_RISE_IN_MISSING
            notes.append(phrase("So is a rise of over {points:g} points in the share of missing values.", points=rise))
        if self.rows < _FEW_ROWS:
            observations = observations_in_words(self.rows)
            notes.append(phrase("Only a very large change can show in {observations}.", observations=observations))

        tables = [table for table in (self._components_for_report(), self._variables_for_report()) if table.rows]
        return Section(phrase("Drift"), [*tables[:-1], replace(tables[-1], notes=notes)] if tables else notes)

    def _components_for_report(self) -> ReportTable:
        """Return the report's table of the components and the residual. If k ≥ 20, only the first 20 that drifted."""
        names, shifts, ratios, drifted = self.table().columns
        each = zip([*names[:-1], phrase("Residual")], [*shifts[:-1], None], ratios, drifted)
        rows: list[list[Cell]] = [
            [name, shift, ratio, phrase("yes") if has_drifted else phrase("no")]
            for name, shift, ratio, has_drifted in each
            if has_drifted or self.model.k < _MAX_ROWS_SHOWN
        ]
        headings = (phrase("Component"), phrase("Mean shift"), phrase("*SD* ratio"), phrase("Drifted"))
        return ReportTable(list(map(Column, headings)), rows[:_MAX_ROWS_SHOWN])

    def _variables_for_report(self) -> ReportTable:
        """Return the report's table of the first `_MAX_ROWS_SHOWN` variables that drifted, which may have no rows."""
        rows = [
            [Variable(name), shift, ratio, *percents(missing)]
            for name, shift, ratio, *missing, drifted in zip(*self.variable_table().columns)
            if drifted
        ]
        headings = [phrase("Variable"), phrase("Mean shift"), phrase("*SD* ratio")]
        headings += [phrase("Missing before"), phrase("Missing now")]
        return ReportTable(list(map(Column, headings)), rows[:_MAX_ROWS_SHOWN], phrase("Variables that drifted"))

    def _changes_of_scores(self) -> Iterator[Phrase]:
        """Yield a phrase such as "PC1 (mean shift +0.5)" for each component that drifted, and for the residual."""
        drift = self.drift
        components = drift.components
        for at in np.flatnonzero(components.drifted):
            changes = []
            if components.moved[at]:
                changes.append(phrase("mean shift {shift:+.3g}", shift=drift.mean_shifts[at]))
            if components.grew[at] or components.shrank[at]:
                changes.append(phrase("SD ratio {ratio:.3g}", ratio=round(drift.sd_ratios[at], 6)))
            yield phrase("{name} ({value})", name=self.model.axis_names[at], value=joined(changes, ", "))
        if drift.residual_changed:
            yield phrase("the residual (ratio {ratio:.3g})", ratio=round(drift.residual_ratio, 6))

    def _changes_of_variables(self) -> Iterator[Phrase]:
        """Yield a phrase such as "more spread in 'hue'" for each kind of change that any variable shows."""
        changes = self.drift.variables
        kinds: dict[Phrase, Array] = {
            phrase("a shifted mean"): changes.moved,
            phrase("more spread"): changes.grew,
            phrase("less spread or none"): changes.shrank,
            phrase("more missing values"): self.missing_rose,
        }
        for kind, found in kinds.items():
            if found.any():
                names = listed(quoted(self.model.variables[at]) for at in np.flatnonzero(found))
                yield phrase("{change} in {names}", change=kind, names=names)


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
    finding = list(outliers.paragraphs)
    read = f"Read {counted(score_stats.rows, 'row')} from {metadata.name}."
    lines = [read, *filter_lines(metadata, score_stats.filtered_out, "row"), *layout_lines(metadata)]
    sections = [Section("Data", lines, Medium.TERMINAL), Section(phrase("Outliers"), outliers.details, Medium.PAPER)]
    tables = dict(association_tables(model, score_stats))
    if drift:
        summary["n_drifted"] = drift.count
        tables |= {"drift": drift.table, "variable-drift": drift.variable_table}
        finding.append(drift.verdict)
        sections.append(drift.section())
    if isinstance(model, LdaModel) and score_stats.classified:
        confusion = score_stats.classified.confusion
        summary["accuracy"] = confusion.accuracy
        tables |= confusion_tables(confusion, model.classes, "confusion")
        if confusion.total:
            finding.append(
                phrase(
                    "The model was right for {accuracy:.1%} of the {observations} whose class is known.",
                    accuracy=confusion.accuracy,
                    observations=observations_in_words(confusion.total),
                )
            )
            table = confusion_for_report(confusion, model.classes, "confusion", caption="")
            sections.append(Section(phrase("Classification"), [table]))
    sections += [scores_section(Medium.PAPER), associations_section(score_stats), extremes_section(model, score_stats)]
    finding.append(
        plural(
            "The model scored {observations} on {count:,} axis, made from {variables}.",
            "The model scored {observations} on {count:,} axes, made from {variables}.",
            model.k,
            observations=observations_in_words(score_stats.scored),
            variables=variables_in_words(len(model.variables)),
        )
    )
    title = phrase("New rows under a saved {kind} model", kind=model.kind.upper())
    return Result(
        summary=summary,
        tables=tables,
        report=Document(title, finding, sections),
        figures=row_figures(model, score_stats, None),
        outliers=outliers.message,
        drift=str(drift.verdict).removesuffix(".") if drift and drift.count else None,
    )
