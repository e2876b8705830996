"""The result of `select-k`, which sets the rules for k side by side: its tables, report and figures."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dimred_cli.core.document import (
    Block,
    Cell,
    Column,
    Number,
    NumberStyle,
    ReportFigure,
    ReportTable,
    Section,
    Sentence,
    symbol_column,
)
from dimred_cli.core.figures import Curve, Curves, Scree
from dimred_cli.core.result import FigureMakers, Result, bound
from dimred_cli.core.table import Table
from dimred_cli.core.text import counted, listing
from dimred_cli.methods.rules import RuleResult
from dimred_cli.methods.select_k import SelectKFit
from dimred_cli.report.data import DataDescription, matrix_in_words
from dimred_cli.report.figures import scree_figure
from dimred_cli.report.sections import levels_sentences, levels_table, rule_in_words, truncation_note, variance_table


class _Panel(NamedTuple):
    """One panel that the curves figure has if any of its lines was computed."""

    title: str
    # The rule whose choice the panel marks.
    rule: str
    # Each line's column in the curves table, with its label.
    lines: Mapping[str, str]
    rises_steeply: bool = False


_PANELS = (
    _Panel("Eigenvalue", "parallel", {"eigenvalue": "data", "noise": "noise"}),
    _Panel("Reduced eigenvalue", "parallel-smc", {"reduced": "data", "reduced_noise": "noise"}),
    _Panel("Cumulative share of variance", "variance", {"cumulative": ""}),
    _Panel("Mean squared partial correlation", "map", {"map": ""}),
    _Panel(
        "Held-out error",
        "cv",
        {"cv_error": "from the other variables", "projection_error": "plain projection"},
        rises_steeply=True,
    ),
    _Panel("Held-out log likelihood", "cv", {"cv_log_likelihood": ""}),
    _Panel("Error in predicting the target", "target", {"target_error": ""}),
    _Panel("BIC", "bic", {"bic": ""}),
    _Panel("RMSEA and RMSR", "", {"rmsea": "RMSEA", "rmsr": "RMSR"}),
    _Panel("Split-half stability", "", {"stability": ""}),
)
# The columns of the report's table of fits, each with the style of its numbers. Their names are those of the curves.
_FIT_COLUMNS: dict[Column, NumberStyle] = {
    Column("chi2", title="χ²"): "tenths",
    symbol_column("df"): "whole",
    Column("p_value", title="p", italic=True): "p",
    Column("rmsea", title="RMSEA"): "index",
    Column("tli", title="TLI"): "index",
    Column("bic", title="BIC"): "tenths",
    Column("rmsr", title="RMSR", bounded=True): "index",
    Column("stability", bounded=True): "plain",
}
_MAX_FITS_SHOWN = 12


def report_select_k(fit: SelectKFit, data: DataDescription) -> Result:
    """Return everything that `select-k` can write. With --rule, its answer is the number alone."""
    noun = "factor" if fit.options.counts_factors else "component"
    matrix = matrix_in_words(fit.matrix)
    columns = [Column("rule"), symbol_column("k"), Column("reason")]
    report = [
        Section(f"How many {noun}s? From {matrix}", data.lines),
        Section("Scree plot", [ReportFigure("scree", _scree_figure(fit))]),
        Section("What each rule says", [ReportTable(columns, list(_rules_table(fit).rows()), ends_in_prose=True)]),
    ]
    if "bic" in fit.curves:
        report.append(Section("Maximum likelihood fit by k", [_fits_by_k(fit)]))
    report.append(Section("Recommendation", _recommendation(fit, noun)))
    return Result(
        summary={**data.counts, "p": len(fit.matrix.variables), "k": fit.k, "k_rule": fit.chosen.rule},
        tables=bound(_TABLES, fit),
        report=report,
        figures=bound(_FIGURES, fit),
        methods=f"{data.sentence} {_methods_sentences(fit, noun)}",
        answer=str(fit.k) if fit.options.rule else None,
    )


def _methods_sentences(fit: SelectKFit, noun: str) -> str:
    """Return the sentences for the methods section of a paper that name the rules and the one that was followed."""
    answered = [rule_in_words(rule, noun) for rule, answer in fit.answers.items() if answer.k is not None]
    return (
        f"The number of {noun}s in their {matrix_in_words(fit.matrix)} was judged by {'; '.join(answered)}. "
        f"The {fit.chosen.rule} rule was followed and gave {fit.k}: {fit.chosen.reason}."
    )


def _recommendation(fit: SelectKFit, noun: str) -> list[Block]:
    """Return the paragraphs that recommend a k, and say how far the other rules agree."""
    keep = f"Keep {counted(fit.k, noun)}" if fit.k else f"No {noun} stands out from noise (k = 0)"
    blocks: list[Block] = [Sentence(f"{keep}, by the {fit.chosen.rule} rule: {{}}.", [fit.chosen.reason])]
    blocks += levels_sentences(fit.chosen, fit.k, noun)
    votes = {rule: answer.k for rule, answer in fit.answers.items() if answer.k is not None and rule != "auto"}
    if others := [f"{rule} found {k}" for rule, k in votes.items() if k != fit.k]:
        blocks.append(
            f"The rules disagree: {len(votes) - len(others)} of the {len(votes)} besides auto found {fit.k}, but "
            f"{listing(others, 20)}. Look at the nearest solutions too, and keep the one that you can interpret."
        )
    elif len(votes) > 1:
        blocks.append(f"All {len(votes)} rules that answered agree.")
    return blocks


def _fits_by_k(fit: SelectKFit) -> ReportTable:
    """Return the report's table with the test of fit and the fit indices for each k up to `_MAX_FITS_SHOWN`."""
    styles = {column: style for column, style in _FIT_COLUMNS.items() if column.name in fit.curves}
    count = int(np.count_nonzero(~np.isnan(fit.curves["rmsr"])))
    rows: list[list[Cell]] = [
        [at + 1, *(Number(fit.curves[column.name][at], style) for column, style in styles.items())]
        for at in range(min(count, _MAX_FITS_SHOWN))
    ]
    notes = truncation_note(_MAX_FITS_SHOWN, count, "models", "curves")
    if "stability" in fit.curves:
        notes.append("Stability is how alike the factors of two halves of the rows are, at worst; 1 is identical.")
    return ReportTable([symbol_column("k"), *styles], rows, notes=notes)


def _reason_in_words(rule: str, answer: RuleResult) -> str:
    """Return why a rule gave its answer or gave none, or else the name of the other rule that it followed."""
    if answer.k is None:
        return f"no answer: {answer.reason}"
    return answer.reason if answer.rule == rule else f"follows the {answer.rule} rule"


def _rules_table(fit: SelectKFit) -> Table:
    """Return each rule's k, with its reason."""
    return Table.of(
        rule=list(fit.answers),
        k=[answer.k for answer in fit.answers.values()],
        reason=[_reason_in_words(rule, answer) for rule, answer in fit.answers.items()],
    )


def _levels_table(fit: SelectKFit) -> Table:
    """Return the `levels` table: the recommended k, and any smaller or larger alternative."""
    return levels_table(fit.chosen, fit.k)


def _variance_table(fit: SelectKFit) -> Table:
    """Return the `variance` table: each eigenvalue with its share of the total."""
    return variance_table(fit.spectrum)


def _curves_table(fit: SelectKFit) -> Table:
    """Return the value of each rule's criterion at each k."""
    return Table.of(k=np.arange(1, len(fit.curves["eigenvalue"]) + 1), **fit.curves)


def _scree_figure(fit: SelectKFit) -> Scree:
    """Return the scree plot, with the recommended k marked."""
    return scree_figure(fit.scree, fit.k)


def _curves_figure(fit: SelectKFit) -> Curves:
    """Return the figure with a panel for each criterion, on which its rule's choice is marked."""
    panels = []
    for panel in _PANELS:
        if lines := {label: fit.curves[name] for name, label in panel.lines.items() if name in fit.curves}:
            answer = fit.consulted.get(panel.rule)
            panels.append(Curve(panel.title, lines, answer.k if answer else None, panel.rule, panel.rises_steeply))
    return Curves(panels)


_TABLES = {"rules": _rules_table, "variance": _variance_table, "curves": _curves_table, "levels": _levels_table}
_FIGURES: FigureMakers[SelectKFit] = {"scree": _scree_figure, "curves": _curves_figure}
