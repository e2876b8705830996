"""The parts that the reports of several commands share.

They are, in order: tables with a row for each variable, the choice of k, alignment to a reference, confusion tables,
outliers, and the associations of other columns with the scores.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import (
    Block,
    Cell,
    Column,
    Number,
    ReportTable,
    Section,
    Sentence,
    bounded_column,
    name_columns,
    percents,
)
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_CONFUSION_CLASSES
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.result import Statistics, Tables
from dimred_cli.core.table import Table, numbered
from dimred_cli.core.text import counted, listing, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.alignment import Alignment
from dimred_cli.methods.rules import Choice, RuleResult
from dimred_cli.model.evaluation import Associations, Confusion
from dimred_cli.model.model import Model, PcaModel
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.figures import association_matrices, strongest_rows_by_column
from dimred_cli.stats.association import RegressionSums
from dimred_cli.stats.eigen import Spectrum

# A report's tables are cut to these sizes, so that it stays a screen or two long.
MAX_ROWS = 30
MAX_AXES = 10
MAX_SHOWN_CLASSES = 12
# This many variables are shown where there are more than MAX_ROWS.
_LEADING_VARIABLES = 20

# Below this congruence, Lorenzo-Seva and ten Berge's (2006) judges saw two factors as different.
FAIR_CONGRUENCE = 0.85

# Normal data would not by chance give this many outliers at this multiple of the rate that --alpha sets.
_MIN_OUTLIERS_TO_WARN = 10
_MAX_OUTLIER_RATE_RATIO = 5

_AXES_WITH_ASSOCIATIONS = 3
_SIGNIFICANCE_LEVEL = 0.05

# Each work that is cited here is in writers/references.py.
_PUBLISHED_RULES = {
    "kaiser": "Kaiser's (1960) rule",
    "elbow": "an automatic form of the scree test (Cattell, 1966)",
    "parallel": "parallel analysis (Horn, 1965)",
    "parallel-smc": "parallel analysis (Horn, 1965) with squared multiple correlations on the diagonal",
    "ekc": "the empirical Kaiser criterion (Braeken & van Assen, 2017)",
    "map": "the minimum average partial test (Velicer, 1976)",
    "gavish-donoho": "the optimal hard threshold (Gavish & Donoho, 2014)",
    "chi2": "sequential likelihood ratio tests",
    "bic": "the Bayesian information criterion (Schwarz, 1978)",
    "hull": "the Hull method (Lorenzo-Seva et al., 2011)",
    "nest": "the next eigenvalue sufficiency test (Achim, 2017)",
    "cv": "cross-validation",
}


class OutlierFindings(NamedTuple):
    """What the check for outliers adds to a result."""

    # These are entries of the summary table.
    statistics: Statistics
    sections: tuple[Section, ...] = ()
    # How many outliers there are and where the first is, for the message of --fail-on-outliers. None if there are none.
    message: str | None = None


def truncation_note(shown: int, total: int, noun: str, table: str, which: str = "first") -> list[str]:
    """Return a note that only `shown` of the `total` are shown and that `--table` has all, or no note if all are."""
    if shown >= total:
        return []
    return [f"The {which} {shown} of {total:,} {noun}; --table {table} has them all."]


def leading_variables(loadings: Array) -> Array:
    """Return the positions of the variables that a report shows: all of up to 30, or else the 20 that load most."""
    if len(loadings) <= MAX_ROWS:
        return np.arange(len(loadings))
    return strongest_rows_by_column(loadings[:, :MAX_AXES], _LEADING_VARIABLES)


def variables_by_axes(
    table: str,
    variables: Sequence[str],
    axes: Sequence[Column],
    shown: Array,
    cells: Iterable[Sequence[Cell]] | Array,
    communalities: Array | None = None,
    notes: Sequence[str | Sentence] = (),
) -> ReportTable:
    """Return a report's table with a row for each variable at the positions `shown`, and a column for each axis.

    `cells` has a row for each variable that is shown, while `communalities`, an optional last column, has every
    variable's. `table` is the name under which `--table` writes whatever is left out. Only the first `MAX_AXES` axes
    get a column.
    """
    columns = [Column("variable"), *axes[:MAX_AXES]]
    rows: list[list[Cell]] = [[variables[at], *own[:MAX_AXES]] for at, own in zip(shown, cells)]
    if communalities is not None:
        columns.append(bounded_column("communality", communalities[shown]))
        rows = [[*row, communality] for row, communality in zip(rows, communalities[shown])]
    notes = [
        *truncation_note(len(shown), len(variables), "variables, by size of loading", table, "leading"),
        *truncation_note(MAX_AXES, len(axes), "columns", table),
        *notes,
    ]
    return ReportTable(columns, rows, notes=notes, rows_are_variables=True)


def variance_table(spectrum: Spectrum) -> Table:
    """Return the `variance` table of a PCA: each component's eigenvalue and share of the variance."""
    return Table.of(
        component=numbered("PC", spectrum.rank),
        eigenvalue=spectrum.values,
        proportion=spectrum.proportions,
        cumulative=spectrum.cumulative,
    )


def choice_paragraph(choice: Choice, *more: str) -> Sentence:
    """Return the report's paragraph that gives k and the reason for it, followed by `more` sentences."""
    rule_result = choice.rule_result
    reason = rule_result.reason
    if choice.by_rule:
        reason = f"by the {rule_result.rule} rule: {reason}{'' if rule_result.k else ', so one was kept'}"
    return Sentence(f"k = {choice.k}, {{}}", [" ".join([f"{reason}.", *more])])


def choice_for_methods(choice: Choice, noun: str) -> str:
    """Return the sentence of a methods paragraph that says how many of `noun` were kept, and why."""
    kept = f"The analysis kept {counted(choice.k, noun)}"
    if choice.rule_result.rule == "all":
        return f"{kept}, the most that the data allowed."
    if not choice.by_rule:
        return f"{kept}, as the analyst specified."
    return f"{kept}, by {rule_in_words(choice.rule_result.rule, noun)}: {choice.rule_result.reason}."


def rule_in_words(rule: str, noun: str) -> str:
    """Return a rule for k as a paper names it, with its source. `noun` is "factor" or another word for an axis."""
    if rule == "auto" and noun == "factor":
        return "dimred's auto rule, which builds on parallel analysis (Horn, 1965)"
    return _PUBLISHED_RULES.get(rule, f"dimred's {rule} rule")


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
        reason=[level.reason for level in levels],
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


def alignment_sections(alignment: Alignment | None, names: Sequence[str], variable_count: int) -> list[Section]:
    """Return the section on how well the named axes agree with the reference, or none if the fit was not aligned."""
    if alignment is None:
        return []
    reference = alignment.reference
    partners = alignment.partner_names
    introduction = (
        f"Aligned to {reference.title} by {counted(alignment.shared, 'shared variable')}, of {variable_count:,} here "
        f"and {len(reference.variables):,} there."
    )
    columns = [Column("component"), Column("compared with"), Column("congruence", bounded=True)]
    rows: list[list[Cell]] = [
        [name, partner, float(congruence) if partner else None]
        for name, partner, congruence in zip(names, partners, alignment.congruences)
    ]
    notes = truncation_note(MAX_ROWS, len(rows), "components", "congruence")
    if np.isnan(alignment.congruences[alignment.partners >= 0]).any():
        notes.append("Congruence with a column of zeros is undefined.")
    if reference.holds_coefficients:
        notes.append("That model has no loadings, so they are those that its axes have in these rows.")
    if unused := [name for name in reference.names if name not in partners]:
        notes.append(f"Without a counterpart here: {listing(unused, 12)}.")
    return [Section("Congruence", [introduction, ReportTable(columns, rows[:MAX_ROWS], notes=notes)])]


def alignment_for_methods(alignment: Alignment | None, opening: str) -> list[str]:
    """Return the sentence of a methods paragraph on the alignment, or none if the fit was not aligned.

    `opening` says what the fit took from the reference, as in "The components took their signs".
    """
    if alignment is None:
        return []
    return [
        f"{opening} from a reference solution, with which they were compared by Tucker's (1951) congruence over "
        f"{counted(alignment.shared, 'shared variable')}."
    ]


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


def confusion_for_report(confusion: Confusion, classes: Sequence[str], name: str, caption: str) -> ReportTable:
    """Return a report's confusion table, or only the lowest hit rates if there are many classes.

    `name` is the one under which `--table` writes the whole table, and `caption` says which rows were classified.
    """
    rates = percents(confusion.hit_rates)
    if len(classes) > MAX_SHOWN_CLASSES:
        lowest = confusion.hit_rates.argsort(kind="stable")[:MAX_SHOWN_CLASSES]
        has_table = len(classes) <= MAX_CONFUSION_CLASSES
        return ReportTable(
            [Column("actual"), Column("hit rate")],
            [[classes[at], rates[at]] for at in lowest],
            caption=f"{caption}, in the {MAX_SHOWN_CLASSES} classes with the lowest hit rates",
            notes=[f"--table {name} shows which classes are confused."] if has_table else [],
        )
    table = confusion.table(classes)
    return ReportTable(
        [Column("actual"), *name_columns(table.names[1:]), Column("hit rate")],
        [[*counts, rate] for counts, rate in zip(table.rows(), rates)],
        caption=f"{caption}, with predicted classes across",
    )


def many_outliers_warnings(alpha: float, score_stats: ScoreStatistics | None) -> Iterator[AnalysisWarning]:
    """Yield a warning if at least 10 fitted rows exceed the outlier limits, at over five times the rate `alpha`."""
    if score_stats is None or score_stats.outliers is None:
        return
    count = score_stats.outliers.count
    if count >= _MIN_OUTLIERS_TO_WARN and count > _MAX_OUTLIER_RATE_RATIO * alpha * score_stats.scored:
        yield AnalysisWarning(
            "many-outliers",
            f"{count:,} of the {score_stats.scored:,} fitted rows pass the outlier limits, where normal data would "
            f"give {alpha * score_stats.scored:.2g}, and ordinary new rows will pass them as often. For skewed data "
            "use --transform log or log1p; if these rows really are faulty, use --robust.",
        )


def outlier_findings(
    model: Model | None, score_stats: ScoreStatistics | None, requested: RequestedOutputs
) -> OutlierFindings:
    """Return the outlier limits, count and section, which are empty unless a PCA's outliers were asked for."""
    if not isinstance(model, PcaModel) or not model.has_limits:
        return OutlierFindings({})
    if not (requested.counts_outliers or "outliers" in requested.all_tables):
        return OutlierFindings({})
    limits = {"t2_limit": model.limits.t2, "q_limit": model.limits.q}
    if score_stats is None or score_stats.outliers is None:
        return OutlierFindings(limits)
    count = score_stats.outliers.count
    statistics = {**limits, "n_outliers": count}
    if all(map(math.isinf, limits.values())):
        reason = f"No row can be an outlier: {counted(model.k, 'component')} fit so few rows exactly. Lower --k."
        return OutlierFindings(statistics, (Section("Outliers", [reason]),))
    distances = "Hotelling's T2 of {}"
    if math.isfinite(model.limits.q):
        distances += " or squared residual Q of {}"
    template = (
        f"{count:,} of {counted(score_stats.scored, 'row')} exceeded a limit: {distances}. "
        f"Clean normal data would give about {100 * model.alpha:g}% (--alpha)."
    )
    blocks: list[Block] = [Sentence(template, [Number(limit, "size") for limit in limits.values()])]
    message = None
    if first := score_stats.outliers.first:
        where = f"{first.line}, mostly through {quoted(first.column)}"
        blocks.append(f"The first is at {where}.")
        message = f"{counted(count, 'outlier')}, the first at {where}"
    if score_stats.scored < score_stats.rows:
        blocks.append(f"{counted(score_stats.rows - score_stats.scored, 'incomplete row')} could not be checked.")
    return OutlierFindings(statistics, (Section("Outliers", blocks),), message)


def association_tables(model: Model | None, score_stats: ScoreStatistics | None) -> Tables:
    """Return {"associations": the function that builds that table}, or {} if no column was compared with the scores."""
    if model is None or score_stats is None or score_stats.associations is None:
        return {}
    return {"associations": partial(_associations_table, score_stats.associations, model.axis_names)}


def association_sections(model: Model | None, score_stats: ScoreStatistics | None) -> list[Section]:
    """Return the section that names the input column most associated with each of the first three axes, or []."""
    if model is None or score_stats is None or score_stats.associations is None:
        return []
    associations = score_stats.associations
    r2, p_values = association_matrices(associations)
    if np.isnan(r2).all():
        return []
    clauses = []
    names = []
    for at, axis in enumerate(model.axis_names[:_AXES_WITH_ASSOCIATIONS]):
        # The column is chosen by its test, since R² grows with the number of categories alone.
        best = np.lexsort((-r2[:, at], p_values[:, at]))[0]
        if p_values[best, at] < _SIGNIFICANCE_LEVEL:
            column = list(associations.sums)[best]
            taken_as = " as a number" if isinstance(associations.sums[column], RegressionSums) else ""
            clauses.append(f"{{}} goes with {{}}{taken_as} (R² = {r2[best, at]:.1%})")
            names += [axis, column]
        else:
            clauses.append(f"{{}} goes with no column at p < {_SIGNIFICANCE_LEVEL}")
            names.append(axis)
    among = "Without the outliers, " if associations.skips_outliers else ""
    template = f"{among}{'; '.join(clauses)}. --table associations has each R² and its test."
    return [Section("Associations", [Sentence(template, names)])]


def _associations_table(associations: Associations, axes: Sequence[str]) -> Table:
    """Return the `associations` table: R² and its p-value for each pair of a column and a component or factor."""
    r2, p_values = association_matrices(associations)
    return Table.of(
        column=[name for name in associations.sums for _ in axes],
        component=list(axes) * len(associations.sums),
        r2=r2.ravel(),
        p_value=p_values.ravel(),
    )
