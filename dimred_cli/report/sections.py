"""The parts that the reports of several commands share.

They are, in order: tables with a row for each variable, the choice of k, alignment to a reference, confusion tables,
and the table of associations.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import Cell, Column, Hint, Medium, Number, ReportTable, Section, Variable, percents
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_CONFUSION_CLASSES
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.phrases import Text, joined, listed, phrase
from dimred_cli.core.result import Tables
from dimred_cli.core.table import Table, axis_names
from dimred_cli.core.text import counted, listing
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.alignment import Alignment
from dimred_cli.methods.rules import Choice, RuleResult
from dimred_cli.model.evaluation import Associations, Confusion
from dimred_cli.model.model import Model
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.figures import association_matrices
from dimred_cli.report.findings import ends, peaks
from dimred_cli.stats.eigen import Spectrum

# A report's tables are cut to these sizes, so that it stays a screen or two long.
MAX_ROWS = 30
MAX_AXES = 10
MAX_SHOWN_CLASSES = 12
# With more variables than this, a table lists the top ones of each axis in place of a row for each.
MAX_VARIABLES = {Medium.TERMINAL: MAX_ROWS, Medium.PAPER: 60}
_TOP_VARIABLES = 8
# Below this congruence, Lorenzo-Seva and ten Berge's (2006) judges saw two factors as different.
FAIR_CONGRUENCE = 0.85


def cut_note(shown: int, total: int, table: str, across: bool = False) -> list[Text]:
    """Return the note that only the first rows, or the first columns if `across`, are shown; or no note if all are.

    `table` is the name under which --table writes them all.
    """
    if shown >= total:
        return []
    counts = {"shown": shown, "total": total}
    if across:
        note = phrase("The first {shown} of {total:,} axes are shown.", **counts)
    else:
        note = phrase("The first {shown} of {total:,} rows are shown.", **counts)
    return [note, Hint(f"--table {table} has them all.")]


def variable_column(variables: Sequence[str], are_items: bool = False) -> tuple[Column, list[Variable]]:
    """Return the first column of a table with a row for each variable, with its cells."""
    return Column(phrase("Item") if are_items else phrase("Variable"), "names"), list(map(Variable, variables))


def top_variables_table(
    loadings: Array, variables: Sequence[str], axes: Sequence[str], are_channels: bool
) -> ReportTable:
    """Return the table that lists the variables with the largest loadings at each end of the first `MAX_AXES` axes."""
    rows: list[list[Cell]] = []
    for name, own in zip(axes[:MAX_AXES], loadings.T):
        label: str | None = name
        for end, positions in zip((phrase("High"), phrase("Low")), ends(peaks(own, are_channels))):
            entries = [
                phrase("{name} ({value})", name=Variable(variables[at]), value=Number(own[at], bounded=True))
                for at in positions[:_TOP_VARIABLES]
            ]
            if entries:
                rows.append([label, end, joined(entries, ", ")])
                label = None
    columns = [Column(phrase("Axis")), Column(phrase("End"), "names"), Column(phrase("Variables (loading)"), "prose")]
    notes = [phrase("The largest loadings among {count:,} variables are shown.", count=len(variables))]
    rest = cut_note(MAX_AXES, len(axes), "loadings", across=True) or [Hint("--table loadings has them all.")]
    return ReportTable(columns, rows, notes=[*notes, *rest])


def variance_table(spectrum: Spectrum, names: Sequence[str] | None = None) -> Table:
    """Return the `variance` table of a PCA: each component's eigenvalue and share. `names` are those of --names."""
    return Table.of(
        component=axis_names("PC", spectrum.rank, names),
        eigenvalue=spectrum.values,
        proportion=spectrum.proportions,
        cumulative=spectrum.cumulative,
    )


def choice_lines(choice: Choice, noun: str) -> list[str]:
    """Return what a terminal says of k: the rule's reason and its alternatives, or what the rules make of a given k."""
    result = choice.rule_result
    if choice.by_rule:
        reason = f"k = {choice.k}, by the {result.rule} rule: {result.reason_for(choice.k)}."
        return [" ".join([reason, *levels_sentences(result, choice.k, noun)])]
    if result.rule == "all" or not choice.other_rules:
        return []
    answers = listing(f"{k} ({rule})" for rule, k in choice.other_rules.items())
    return [f"You chose {choice.k}, where the rules find {answers}."]


def levels_sentences(rule_result: RuleResult, k: int, noun: str) -> list[str]:
    """Return sentences on any smaller or larger k that the data supports, and on any doubt about the rule's k."""
    sentences = []
    if others := [counted(level.k, f"{level.name} {noun}") for level in rule_result.levels(k) if level.k != k]:
        sentences.append(f"The data also supports {' or '.join(others)}.")
    if rule_result.doubt:
        sentences.append(f"The evidence is weak: {rule_result.doubt}.")
    return sentences


def levels_table(rule_result: RuleResult, k: int) -> Table:
    """Return the `levels` table: the kept k, and at most one smaller and one larger alternative, with reasons."""
    levels = rule_result.levels(k)
    return Table.of(
        level=[level.name for level in levels],
        k=[level.k for level in levels],
        reason=[str(level.reason) for level in levels],
    )


def alignment_warnings(alignment: Alignment | None, names: Sequence[str]) -> Iterator[AnalysisWarning]:
    """Yield a warning if any of the named axes is too unlike its counterpart in the reference of --align-to."""
    if alignment is None:
        return
    weak = [f"{name} ({value:.2f})" for name, value in zip(names, alignment.congruences) if value < FAIR_CONGRUENCE]
    if weak:
        yield AnalysisWarning(
            "weak-alignment",
            f"The congruence with {alignment.reference.title} is below {FAIR_CONGRUENCE} for {listing(weak)}, so those "
            "scores cannot be compared with its scores. Check what has changed in the data, or leave out --align-to.",
        )


def alignment_tables(alignment: Alignment | None, names: Sequence[str]) -> Tables:
    """Return {"congruence": the function that builds that table}, or {} if the fit was not aligned."""
    if alignment is None:
        return {}
    return {"congruence": partial(Table.of, component=list(names), congruence=alignment.congruences)}


def alignment_section(alignment: Alignment | None, names: Sequence[str], variable_count: int) -> Section:
    """Return the section on how well the named axes agree with the reference, which is empty without one."""
    heading = phrase("Congruence with the reference solution")
    if alignment is None:
        return Section(heading, [])
    reference = alignment.reference
    partners = alignment.partner_names
    introduction = Hint(
        f"Aligned to {reference.title} by {counted(alignment.shared, 'shared variable')}, of {variable_count:,} here "
        f"and {len(reference.variables):,} there."
    )
    columns = [
        Column(phrase("Axis")),
        Column(phrase("Compared with"), "names"),
        Column(phrase("Congruence"), bounded=True),
    ]
    rows: list[list[Cell]] = [
        [name, partner, float(congruence) if partner else None]
        for name, partner, congruence in zip(names, partners, alignment.congruences)
    ]

    notes = cut_note(MAX_ROWS, len(rows), "congruence")
    if np.isnan(alignment.congruences[alignment.partners >= 0]).any():
        notes.append(phrase("Congruence with a column of zeros is undefined."))
    if reference.holds_coefficients:
        notes.append(phrase("The reference has no loadings, so they are those that its axes have in these rows."))
    if unused := [name for name in reference.names if name not in partners]:
        notes.append(phrase("Without a counterpart here: {names}.", names=listed(unused, 12)))
    lead = phrase("Each axis was compared with its counterpart in the reference solution.")
    return Section(heading, [introduction, ReportTable(columns, rows[:MAX_ROWS], notes=notes)], lead=lead)


def check_confusion_size(classes: int, requested: RequestedOutputs) -> None:
    """Raise DataError if a confusion table is asked for by name and this number of classes is over the limit."""
    if classes > MAX_CONFUSION_CLASSES and requested.tables & {"confusion", "cv-confusion"}:
        raise DataError(
            f"A confusion table is limited to {MAX_CONFUSION_CLASSES:,} classes, and there are {classes:,}. "
            "The summary table has the accuracy, and the report the lowest hit rates."
        )


def confusion_tables(confusion: Confusion, classes: Sequence[str], name: str) -> Tables:
    """Return {name: the function that builds the confusion table}, or {} with over `MAX_CONFUSION_CLASSES` classes."""
    return {name: partial(confusion.table, classes)} if len(classes) <= MAX_CONFUSION_CLASSES else {}


def confusion_for_report(confusion: Confusion, classes: Sequence[str], name: str, caption: Text) -> ReportTable:
    """Return a report's confusion table, or only the lowest hit rates if there are many classes.

    `name` is the one under which --table writes the whole table, and `caption` says which rows were classified.
    """
    actual, hit_rate = Column(phrase("Actual class")), Column(phrase("Hit rate"))
    rates = percents(confusion.hit_rates)
    if len(classes) > MAX_SHOWN_CLASSES:
        lowest = confusion.hit_rates.argsort(kind="stable")[:MAX_SHOWN_CLASSES]
        notes: list[Text] = [phrase("The {count} classes with the lowest hit rates are shown.", count=len(lowest))]
        if len(classes) <= MAX_CONFUSION_CLASSES:
            notes.append(Hint(f"--table {name} shows which classes are confused."))
        return ReportTable([actual, hit_rate], [[classes[at], rates[at]] for at in lowest], caption, notes)

    predicted = [Column(label, spanner=phrase("Predicted class")) for label in classes]
    rows = [[*counts, rate] for counts, rate in zip(confusion.table(classes).rows(), rates)]
    return ReportTable([actual, *predicted, hit_rate], rows, caption)


def association_tables(model: Model | None, score_stats: ScoreStatistics | None) -> Tables:
    """Return {"associations": the function that builds that table}, or {} if no column was compared with the scores."""
    if model is None or score_stats is None or score_stats.associations is None:
        return {}
    return {"associations": partial(_associations_table, score_stats.associations, model.axis_names)}


def _associations_table(associations: Associations, axes: Sequence[str]) -> Table:
    """Return the `associations` table: R² and its p-value for each pair of a column and a component or factor."""
    r2, p_values = association_matrices(associations)
    return Table.of(
        column=[name for name in associations.sums for _ in axes],
        component=list(axes) * len(associations.sums),
        r2=r2.ravel(),
        p_value=p_values.ravel(),
    )
