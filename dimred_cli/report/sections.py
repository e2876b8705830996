"""Which other columns go with the scores, as a table, a heat map and a sentence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import Cell, Grid, Part, Section, Sentence, Styled, percents
from dimred_cli.core.errors import DataError, Unavailable
from dimred_cli.core.figures import HeatMap, Scree
from dimred_cli.core.limits import MAX_CONFUSION_CLASSES
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.result import Figures, Statistics, Tables
from dimred_cli.core.table import Table, numbered
from dimred_cli.core.text import counted, listing, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.alignment import Alignment
from dimred_cli.methods.rules import Choice, RuleResult, ScreeLines
from dimred_cli.model.evaluation import Associations, Confusion
from dimred_cli.model.model import Model, PcaModel
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.loadings import MAX_ROWS, rest_note, shown_in_heat_map
from dimred_cli.stats.association import WithNumber
from dimred_cli.stats.eigen import Spectrum

# PART: How k was chosen, in words and as a scree plot.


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


def choice_sentence(choice: Choice) -> str:
    answer = choice.answer
    if not choice.by_rule:
        return f"k = {choice.k}, {answer.reason}."
    reason = answer.reason if answer.k else f"{answer.reason}, so one was kept"
    return f"k = {choice.k}, by the {answer.rule} rule: {reason}."


def levels_sentences(answer: RuleResult, k: int, noun: str) -> list[str]:
    """What else the data supports, and any doubt about k."""
    sentences = []
    if others := [counted(level.k, f"{level.name} {noun}") for level in answer.levels(k) if level.k != k]:
        sentences.append(f"The data also supports {' or '.join(others)}.")
    if answer.doubt:
        sentences.append(f"The evidence is weak: {answer.doubt}.")
    return sentences


def levels_table(answer: RuleResult, k: int) -> Table:
    levels = answer.levels(k)
    return Table.of(
        level=[level.name for level in levels],
        k=[level.k for level in levels],
        reason=[level.reason for level in levels],
    )


def choice_for_methods(choice: Choice, noun: str) -> str:
    kept = f"The analysis kept {counted(choice.k, noun)}"
    if choice.answer.rule == "all":
        return f"{kept}, the most that the data allowed."
    if not choice.by_rule:
        return f"{kept}, as the analyst specified."
    return f"{kept}, by {rule_in_words(choice.answer.rule, noun)}: {choice.answer.reason}."


def rule_in_words(rule: str, noun: str) -> str:
    """A rule as a paper names it, with its source."""
    if rule == "auto" and noun == "factor":
        return "dimred's auto rule, which builds on parallel analysis (Horn, 1965)"
    return _PUBLISHED_RULES.get(rule, f"dimred's {rule} rule")


def scree_figure(lines: ScreeLines, k: int) -> Scree:
    if lines.kind == "threshold":
        return Scree(lines.values, k, lines.noise, "Gavish-Donoho noise threshold")
    if lines.kind == "reduced":
        return Scree(lines.values, k, lines.noise, "95th percentile of noise", "Reduced eigenvalue", "Factor")
    return Scree(lines.values, k, lines.noise, "95th percentile of noise")


# PART: A spectrum as a table and as part of a report.


_MIN_SHOWN = 6
_MAX_SHOWN = 12


def variance_table(spectrum: Spectrum) -> Table:
    return Table.of(
        component=numbered("PC", spectrum.rank),
        eigenvalue=spectrum.values,
        proportion=spectrum.proportions,
        cumulative=spectrum.cumulative,
    )


def variance_parts(spectrum: Spectrum, k: int) -> list[Part]:
    count = min(spectrum.rank, max(_MIN_SHOWN, min(k + 2, _MAX_SHOWN)))
    columns = zip(numbered("PC", count), spectrum.values, spectrum.proportions, spectrum.cumulative)
    rows: list[list[Cell]] = [
        [name, Styled(value, "size"), *percents([share, total])] for name, value, share, total in columns
    ]
    grid = Grid(["component", "eigenvalue", "proportion", "cumulative"], rows)
    return [grid, *rest_note(count, spectrum.rank, "components", "variance")]


# PART: How well a fit agrees with what it was aligned to. Without an alignment there is nothing to show.


# Below this, Lorenzo-Seva and ten Berge's (2006) judges saw two factors as different.
FAIR = 0.85


def alignment_warnings(alignment: Alignment | None, names: Sequence[str]) -> Iterator[AnalysisWarning]:
    if alignment is None:
        return
    if weak := [f"{name} ({value:.2f})" for name, value in zip(names, alignment.congruences) if value < FAIR]:
        yield AnalysisWarning(
            "weak-alignment",
            f"The congruence with {alignment.reference.title} is below {FAIR} for {listing(weak)}, so those scores "
            "cannot be compared with its scores. Check what has changed in the data, or leave out --align-to.",
        )


def alignment_tables(alignment: Alignment | None, names: Sequence[str]) -> Tables:
    if alignment is None:
        return {}
    return {"congruence": partial(Table.of, component=list(names), congruence=alignment.congruences)}


def alignment_sections(alignment: Alignment | None, names: Sequence[str], variables: int) -> list[Section]:
    """`variables` is how many the fit has."""
    if alignment is None:
        return []
    reference = alignment.reference
    partners = alignment.partner_names
    rows: list[list[Cell]] = [
        [name, partner, float(congruence) if partner else None]
        for name, partner, congruence in zip(names, partners, alignment.congruences)
    ]
    parts: list[Part] = [
        f"Aligned to {reference.title} by {counted(alignment.shared, 'shared variable')}, of {variables:,} here and "
        f"{len(reference.variables):,} there.",
        Grid(["component", "compared with", "congruence"], rows[:MAX_ROWS], bounded=["congruence"]),
        *rest_note(MAX_ROWS, len(rows), "components", "congruence"),
    ]
    if np.isnan(alignment.congruences[alignment.partners >= 0]).any():
        parts.append("Congruence with a column of zeros is undefined.")
    if reference.holds_coefficients:
        parts.append("That model has no loadings, so they are those that its axes have in these rows.")
    if unused := [name for name in reference.names if name not in partners]:
        parts.append(f"Without a counterpart here: {listing(unused, 12)}.")
    return [Section("Congruence", parts)]


def alignment_for_methods(alignment: Alignment | None, taken: str) -> list[str]:
    """`taken` says what the fit took from the reference, as in "The components took their signs"."""
    if alignment is None:
        return []
    return [
        f"{taken} from a reference solution, with which they were compared by Tucker's (1951) congruence over "
        f"{counted(alignment.shared, 'shared variable')}."
    ]


# PART: A confusion table as part of a report.


MAX_SHOWN_CLASSES = 12


def check_confusion_size(classes: int, requested: RequestedOutputs) -> None:
    """Raise if a confusion table is asked for by name and would be past the limit."""
    if classes > MAX_CONFUSION_CLASSES and requested.tables & {"confusion", "cv-confusion"}:
        raise DataError(
            f"A confusion table is limited to {MAX_CONFUSION_CLASSES:,} classes, and there are {classes:,}. "
            "The summary table has the accuracy, and the report the lowest hit rates."
        )


def confusion_tables(confusion: Confusion, classes: Sequence[str], name: str) -> Tables:
    return {name: partial(confusion.table, classes)} if len(classes) <= MAX_CONFUSION_CLASSES else {}


def confusion_parts(confusion: Confusion, classes: Sequence[str], name: str, caption: str) -> list[Part]:
    rates = percents(confusion.hit_rates)
    if len(classes) > MAX_SHOWN_CLASSES:
        lowest = confusion.hit_rates.argsort(kind="stable")[:MAX_SHOWN_CLASSES]
        return [
            f"{caption}, in the {MAX_SHOWN_CLASSES} classes with the lowest hit rates:",
            Grid(["actual", "hit rate"], [[classes[at], rates[at]] for at in lowest]),
            *(f"--table {name} shows which classes are confused." for _ in confusion_tables(confusion, classes, name)),
        ]
    table = confusion.table(classes)
    rows = [[*counts, rate] for counts, rate in zip(table.rows(), rates)]
    return [f"{caption}, with predicted classes across:", Grid([*table.names, "hit rate"], rows)]


# PART: What pca and apply say of outliers.


# So many outliers, at so many times the rate of --alpha, are no accident of normal data.
_MIN_TO_DOUBT_LIMITS = 10
_LARGEST_RATE_RATIO = 5


def limit_warnings(alpha: float, score_stats: ScoreStatistics | None) -> Iterator[AnalysisWarning]:
    """Yield a warning if the rows of an ordinary fit pass its own limits far too often."""
    if score_stats is None or score_stats.outliers is None:
        return
    count = score_stats.outliers.count
    if count >= _MIN_TO_DOUBT_LIMITS and count > _LARGEST_RATE_RATIO * alpha * score_stats.scored:
        yield AnalysisWarning(
            "many-outliers",
            f"{count:,} of the {score_stats.scored:,} fitted rows pass the outlier limits, where normal data would give "
            f"{alpha * score_stats.scored:.2g}, and ordinary new rows will pass them as often. For skewed data use "
            "--transform log or log1p; if these rows really are faulty, use --robust.",
        )


@dataclass(frozen=True)
class OutlierFindings:
    statistics: Statistics = field(default_factory=dict)
    sections: tuple[Section, ...] = ()
    # For the message of --fail-on-outliers, if there are any.
    complaint: str | None = None


def outlier_findings(
    model: Model | None, score_stats: ScoreStatistics | None, requested: RequestedOutputs
) -> OutlierFindings:
    if not isinstance(model, PcaModel) or not model.has_limits:
        return OutlierFindings()
    if not (requested.counts_outliers or "outliers" in requested.all_tables):
        return OutlierFindings()
    limits = {"t2_limit": model.limits.t2, "q_limit": model.limits.q}
    if score_stats is None or score_stats.outliers is None:
        return OutlierFindings(limits)
    count = score_stats.outliers.count
    if all(map(math.isinf, limits.values())):
        reason = f"No row can be an outlier: {counted(model.k, 'component')} fit so few rows exactly. Lower --k."
        return OutlierFindings({**limits, "n_outliers": count}, (Section("Outliers", [reason]),))
    distances = "Hotelling's T2 of {}"
    if math.isfinite(model.limits.q):
        distances += " or squared residual Q of {}"
    template = (
        f"{count:,} of {counted(score_stats.scored, 'row')} exceeded a limit: {distances}. "
        f"Clean normal data would give about {100 * model.alpha:g}% (--alpha)."
    )
    parts: list[Part] = [Sentence(template, [Styled(limit, "size") for limit in limits.values()])]
    complaint = None
    if first := score_stats.outliers.first:
        where = f"{first.line}, mostly through {quoted(first.column)}"
        parts.append(f"The first is at {where}.")
        complaint = f"{counted(count, 'outlier')}, the first at {where}"
    if score_stats.scored < score_stats.rows:
        parts.append(f"{counted(score_stats.rows - score_stats.scored, 'incomplete row')} could not be checked.")
    return OutlierFindings({**limits, "n_outliers": count}, (Section("Outliers", parts),), complaint)


# PART: Which other columns go with the scores, as a table, a heat map and a sentence.


_LEADING_AXES = 3
_LEVEL = 0.05


def association_tables(model: Model | None, score_stats: ScoreStatistics | None) -> Tables:
    if model is None or score_stats is None or score_stats.associations is None:
        return {}
    return {"associations": partial(_table, score_stats.associations, model.axis_names)}


def association_figures(model: Model | None, score_stats: ScoreStatistics | None) -> Figures:
    if model is None or score_stats is None or score_stats.associations is None:
        return {}
    return {"associations": partial(_heat_map, score_stats.associations, model.axis_names)}


def association_sections(model: Model | None, score_stats: ScoreStatistics | None) -> list[Section]:
    if model is None or score_stats is None or score_stats.associations is None:
        return []
    found = score_stats.associations
    r2, p_values = _matrices(found)
    if np.isnan(r2).all():
        return []
    leading = model.axis_names[:_LEADING_AXES]
    clauses = [_clause(found, axis, r2[:, at], p_values[:, at]) for at, axis in enumerate(leading)]
    among = "Without the outliers, " if found.skips_outliers else ""
    return [Section("Associations", [f"{among}{'; '.join(clauses)}. --table associations has each R² and its test."])]


def _clause(found: Associations, axis: str, r2: Array, p_values: Array) -> str:
    """The column is chosen by its test, since R² grows with the number of categories alone."""
    best = np.lexsort((-r2, p_values))[0]
    if not p_values[best] < _LEVEL:
        return f"{axis} goes with no column at p < {_LEVEL}"
    name = list(found.sums)[best]
    taken_as = " as a number" if isinstance(found.sums[name], WithNumber) else ""
    return f"{axis} goes with {name}{taken_as} (R² = {r2[best]:.1%})"


def _matrices(found: Associations) -> tuple[Array, Array]:
    """R² and the p-values, each as columns by axes."""
    each = [found.explained_by(name) for name in found.sums]
    return np.array([one.r2 for one in each]), np.array([one.p_value for one in each])


def _table(found: Associations, axes: Sequence[str]) -> Table:
    r2, p_values = _matrices(found)
    return Table.of(
        column=[name for name in found.sums for _ in axes],
        component=list(axes) * len(found.sums),
        r2=r2.ravel(),
        p_value=p_values.ravel(),
    )


def _heat_map(found: Associations, axes: Sequence[str]) -> HeatMap:
    r2, _ = _matrices(found)
    if np.isnan(r2).all():
        raise Unavailable(
            "The associations figure has nothing to show: each column is constant, empty or an identifier. "
            "Name another with --keep or --categorical."
        )
    rows, columns, note = shown_in_heat_map(np.nan_to_num(r2), "columns", "axes")
    rows = np.sort(rows)
    names = list(found.sums)
    return HeatMap(r2[rows, :columns], [names[at] for at in rows], axes[:columns], "R²", note, are_shares=True)
