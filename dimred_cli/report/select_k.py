"""The rules for k side by side, as tables, sentences and figures."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dimred_cli.core.document import Cell, Grid, Part, Section, Styled
from dimred_cli.core.figures import Curve, Curves, Scree
from dimred_cli.core.result import FigureMakers, Result, bound
from dimred_cli.core.table import Table
from dimred_cli.core.text import counted, listing
from dimred_cli.methods.rules import RuleResult
from dimred_cli.methods.select_k import SelectKFit
from dimred_cli.report.data import DataDescription, matrix_in_words
from dimred_cli.report.loadings import rest_note
from dimred_cli.report.sections import levels_sentences, levels_table, rule_in_words, scree_figure, variance_table


@dataclass(frozen=True)
class _Panel:
    title: str
    # The rule whose choice it marks.
    rule: str
    # Each line's column in the curves table, with its label.
    lines: Mapping[str, str]
    soars: bool = False


_PANELS = (
    _Panel("Eigenvalue", "parallel", {"eigenvalue": "data", "noise": "noise"}),
    _Panel("Reduced eigenvalue", "parallel-smc", {"reduced": "data", "reduced_noise": "noise"}),
    _Panel("Cumulative share of variance", "variance", {"cumulative": ""}),
    _Panel("Mean squared partial correlation", "map", {"map": ""}),
    _Panel(
        "Held-out error",
        "cv",
        {"cv_error": "from the other variables", "projection_error": "plain projection"},
        soars=True,
    ),
    _Panel("Held-out log likelihood", "cv", {"cv_log_likelihood": ""}),
    _Panel("Error in predicting the target", "target", {"target_error": ""}),
    _Panel("BIC", "bic", {"bic": ""}),
    _Panel("RMSEA and RMSR", "", {"rmsea": "RMSEA", "rmsr": "RMSR"}),
    _Panel("Split-half stability", "", {"stability": ""}),
)
# The columns of the grid of fits, each with the style of its numbers.
_FIT_STYLES = {
    "chi2": "tenths",
    "df": "whole",
    "p_value": "p",
    "rmsea": "index",
    "tli": "index",
    "bic": "tenths",
    "rmsr": "index",
    "stability": "plain",
}
_MAX_FITS = 12


def present_select_k(fit: SelectKFit, data: DataDescription) -> Result:
    noun = "factor" if fit.options.counts_factors else "component"
    matrix = matrix_in_words(fit.matrix)
    rules = _rules(fit)
    report = [
        Section(f"How many {noun}s? From {matrix}", data.lines),
        Section("Scree plot", [_scree(fit)]),
        Section("What each rule says", [Grid(rules.names, list(rules.rows()), prose=True)]),
    ]
    if "bic" in fit.curves:
        report.append(Section("Maximum likelihood fit by k", _fit_parts(fit)))
    report.append(Section("Recommendation", _recommendation(fit, noun)))
    return Result(
        summary={**data.counts, "p": len(fit.matrix.variables), "k": fit.k, "k_rule": fit.chosen.rule},
        tables=bound(TABLES, fit),
        report=report,
        figures=bound(_FIGURES, fit),
        methods=f"{data.sentence} {_methods(fit, noun)}",
        answer=str(fit.k) if fit.options.rule else None,
    )


def _methods(fit: SelectKFit, noun: str) -> str:
    answered = [rule_in_words(rule, noun) for rule, answer in fit.answers.items() if answer.k is not None]
    return (
        f"The number of {noun}s in their {matrix_in_words(fit.matrix)} was judged by {'; '.join(answered)}. "
        f"The {fit.chosen.rule} rule was followed and gave {fit.k}: {fit.chosen.reason}."
    )


def _recommendation(fit: SelectKFit, noun: str) -> list[Part]:
    keep = f"Keep {counted(fit.k, noun)}" if fit.k else f"No {noun} stands out from noise (k = 0)"
    parts: list[Part] = [f"{keep}, by the {fit.chosen.rule} rule: {fit.chosen.reason}."]
    parts += levels_sentences(fit.chosen, fit.k, noun)
    votes = {rule: answer.k for rule, answer in fit.answers.items() if answer.k is not None and rule != "auto"}
    if others := [f"{rule} found {k}" for rule, k in votes.items() if k != fit.k]:
        parts.append(
            f"The rules disagree: {len(votes) - len(others)} of the {len(votes)} besides auto found {fit.k}, but "
            f"{listing(others, 20)}. Look at the nearest solutions too, and keep the one that you can interpret."
        )
    elif len(votes) > 1:
        parts.append(f"All {len(votes)} rules that answered agree.")
    return parts


def _fit_parts(fit: SelectKFit) -> list[Part]:
    names = [name for name in _FIT_STYLES if name in fit.curves]
    fitted = int(np.count_nonzero(~np.isnan(fit.curves["rmsr"])))
    rows: list[list[Cell]] = [
        [str(at + 1), *(Styled(fit.curves[name][at], _FIT_STYLES[name]) for name in names)]
        for at in range(min(fitted, _MAX_FITS))
    ]
    parts = [Grid(["k", *names], rows), *rest_note(_MAX_FITS, fitted, "models", "curves")]
    if "stability" in names:
        parts.append("Stability is how alike the factors of two halves of the rows are, at worst; 1 is identical.")
    return parts


def _reason(rule: str, answer: RuleResult) -> str:
    if answer.k is None:
        return f"no answer: {answer.reason}"
    return answer.reason if answer.rule == rule else f"follows the {answer.rule} rule"


def _rules(fit: SelectKFit) -> Table:
    return Table.of(
        rule=list(fit.answers),
        k=[answer.k for answer in fit.answers.values()],
        reason=[_reason(rule, answer) for rule, answer in fit.answers.items()],
    )


def _levels(fit: SelectKFit) -> Table:
    return levels_table(fit.chosen, fit.k)


def _variance(fit: SelectKFit) -> Table:
    return variance_table(fit.spectrum)


def _curves(fit: SelectKFit) -> Table:
    return Table.of(k=np.arange(1, len(fit.curves["eigenvalue"]) + 1), **fit.curves)


def _scree(fit: SelectKFit) -> Scree:
    return scree_figure(fit.scree, fit.k)


def _panels(fit: SelectKFit) -> Curves:
    panels = []
    for panel in _PANELS:
        if lines := {label: fit.curves[name] for name, label in panel.lines.items() if name in fit.curves}:
            answer = fit.consulted.get(panel.rule)
            panels.append(Curve(panel.title, lines, answer.k if answer else None, panel.rule, panel.soars))
    return Curves(panels)


TABLES = {"rules": _rules, "variance": _variance, "curves": _curves, "levels": _levels}
_FIGURES: FigureMakers[SelectKFit] = {"scree": _scree, "curves": _panels}
