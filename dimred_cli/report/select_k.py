"""The result of `select-k`, which sets the rules for k side by side: its tables, report and figures."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from dimred_cli.core.document import (
    Cell,
    Column,
    Document,
    Hint,
    Medium,
    Number,
    NumberStyle,
    ReportFigure,
    ReportTable,
    Section,
)
from dimred_cli.core.figures import Curve, Curves
from dimred_cli.core.phrases import Phrase, Text, joined, listed, phrase
from dimred_cli.core.result import Result
from dimred_cli.core.table import Table
from dimred_cli.methods.rules import RuleResult
from dimred_cli.methods.select_k import SelectKFit
from dimred_cli.report.data import DataDescription
from dimred_cli.report.figures import scree_block
from dimred_cli.report.methods import matrix_in_words, rule_in_words
from dimred_cli.report.sections import cut_note, levels_sentences, levels_table, variance_table


class _Panel(NamedTuple):
    """One panel of the curves figure. It is drawn if any of its lines was computed."""

    title: Text
    # The rule whose choice the panel marks.
    rule: str
    # Each line's column in the curves table, with its label.
    lines: Mapping[str, Text]
    rises_steeply: bool = False


_PANELS = (
    _Panel(phrase("Eigenvalue"), "parallel", {"eigenvalue": phrase("data"), "noise": phrase("noise")}),
    _Panel(phrase("Reduced eigenvalue"), "parallel-smc", {"reduced": phrase("data"), "reduced_noise": phrase("noise")}),
    _Panel(phrase("Cumulative variance explained"), "variance", {"cumulative": ""}),
    _Panel(phrase("Mean squared partial correlation"), "map", {"map": ""}),
    _Panel(
        phrase("Held-out error"),
        "cv",
        {"cv_error": phrase("from the other variables"), "projection_error": phrase("plain projection")},
        rises_steeply=True,
    ),
    _Panel(phrase("Held-out log likelihood"), "cv", {"cv_log_likelihood": ""}),
    _Panel(phrase("Error in predicting the target"), "target", {"target_error": ""}),
    _Panel("BIC", "bic", {"bic": ""}),
    _Panel("RMSEA, RMSR", "", {"rmsea": "RMSEA", "rmsr": "RMSR"}),
    _Panel(phrase("Stability"), "", {"stability": ""}),
)
# The curves that the report's table of fits shows, each with its column and the style of its numbers.
_FIT_COLUMNS: dict[str, tuple[Column, NumberStyle]] = {
    "chi2": (Column(phrase("χ²")), "tenths"),
    "df": (Column(phrase("*df*")), "whole"),
    "p_value": (Column(phrase("*p*")), "p"),
    "rmsea": (Column("RMSEA"), "index"),
    "tli": (Column("TLI"), "index"),
    "bic": (Column("BIC"), "tenths"),
    "rmsr": (Column("RMSR", bounded=True), "index"),
    "stability": (Column(phrase("Stability"), bounded=True), "plain"),
}
_MAX_FITS_SHOWN = 12


def report_select_k(fit: SelectKFit, data: DataDescription) -> Result:
    """Return everything that `select-k` can write. With --rule, its answer is the number alone."""
    options = fit.options
    axes = phrase("factors") if options.counts_factors else phrase("components")
    matrix = matrix_in_words(fit.matrix)
    columns = [Column(phrase("Rule")), Column(phrase("*k*")), Column(phrase("Reason"), "prose")]
    answers: list[list[Cell]] = [
        [rule_in_words(rule, options), answer.k, answer.reason]
        for rule, answer in fit.answers.items()
        if answer.k is not None and answer.rule == rule
    ]
    note = phrase("Each panel shows what one rule looked at, and a ring marks its choice.")
    curves = ReportFigure("curves", phrase("Criteria of the rules"), note)
    heading = phrase("What each rule says")
    fits = [_fits_by_k(fit)] if "bic" in fit.curves else []
    report = Document(
        title=phrase("The number of {axes}", axes=axes),
        finding=list(_recommendation(fit, axes)),
        sections=[
            data.section(f"The analysis is of the {matrix}."),
            Section(heading, [ReportTable(columns, list(_rules_table(fit).rows()))], Medium.TERMINAL),
            Section(heading, [ReportTable(columns, answers)], Medium.PAPER),
            Section(phrase("Scree plot"), [scree_block(fit.scree)]),
            Section(phrase("Maximum likelihood fit by number of factors"), fits),
            Section(curves.caption, [curves], Medium.PAPER),
        ],
        methods=[data.methods, phrase("The rules were applied to the {matrix}.", matrix=matrix)],
    )
    return Result(
        summary={**data.counts, "p": len(fit.matrix.variables), "k": fit.k, "k_rule": fit.chosen.rule},
        tables={
            "rules": partial(_rules_table, fit),
            "variance": partial(variance_table, fit.spectrum),
            "curves": partial(Table.of, k=np.arange(1, len(fit.curves["eigenvalue"]) + 1), **fit.curves),
            "levels": partial(levels_table, fit.chosen, fit.k),
        },
        report=report,
        figures={"scree": partial(getattr, fit, "scree"), "curves": partial(_curves_figure, fit)},
        answer=str(fit.k) if options.rule else None,
    )


def _recommendation(fit: SelectKFit, axes: Phrase) -> Iterator[Text]:
    """Yield the paragraphs that recommend a k, and say how far the other rules agree."""
    values = {
        "axes": axes,
        "count": fit.k,
        "rule": rule_in_words(fit.chosen.rule, fit.options),
        "reason": fit.chosen.reason,
    }
    if fit.k:
        yield phrase("The number of {axes} to keep is {count}, by {rule}: {reason}.", **values)
    else:
        yield phrase("No {axes} stand out from noise, by {rule}: {reason}.", **values)
    yield from map(Hint, levels_sentences(fit.chosen, fit.k, "factor" if fit.options.counts_factors else "component"))

    votes = [answer.k for rule, answer in fit.answers.items() if answer.k is not None and rule != "auto"]
    if others := sorted(set(votes) - {fit.k}):
        disagreement = phrase(
            "The rules disagree: {count} of the {total} found that number, and the others found {others}.",
            count=votes.count(fit.k),
            total=len(votes),
            others=listed(others, len(others), "or"),
        )
        advice = phrase("Look at the nearest solutions too, and keep the one that can be interpreted.")
        yield joined([disagreement, advice])
    elif len(votes) > 1:
        yield phrase("All {count} rules that answered agree.", count=len(votes))


def _fits_by_k(fit: SelectKFit) -> ReportTable:
    """Return the report's table with the test of fit and the fit indices for each k up to `_MAX_FITS_SHOWN`."""
    count = int(np.count_nonzero(~np.isnan(fit.curves["rmsr"])))
    columns = [
        (column, [Number(value, style) for value in fit.curves[name]])
        for name, (column, style) in _FIT_COLUMNS.items()
        if name in fit.curves
    ]
    notes = cut_note(_MAX_FITS_SHOWN, count, "curves")
    if "stability" in fit.curves:
        notes.append(
            phrase("Stability is how alike the factors of two halves of the rows are, at worst; 1 is identical.")
        )
    return ReportTable.of([(Column(phrase("*k*")), range(1, min(count, _MAX_FITS_SHOWN) + 1)), *columns], notes=notes)


def _reason_in_words(rule: str, answer: RuleResult) -> str:
    """Return why a rule gave its answer or gave none, or else the name of the other rule that it followed."""
    if answer.k is None:
        return f"no answer: {answer.reason}"
    return str(answer.reason) if answer.rule == rule else f"follows the {answer.rule} rule"


def _rules_table(fit: SelectKFit) -> Table:
    """Return each rule's k, with its reason."""
    return Table.of(
        rule=list(fit.answers),
        k=[answer.k for answer in fit.answers.values()],
        reason=[_reason_in_words(rule, answer) for rule, answer in fit.answers.items()],
    )


def _curves_figure(fit: SelectKFit) -> Curves:
    """Return the figure with a panel for each criterion, on which its rule's choice is marked."""
    panels = []
    for panel in _PANELS:
        if lines := {label: fit.curves[name] for name, label in panel.lines.items() if name in fit.curves}:
            answer = fit.consulted.get(panel.rule)
            panels.append(Curve(panel.title, lines, answer.k if answer else None, panel.rises_steeply))
    return Curves(panels)
