"""Every rule for the number of dimensions, side by side."""

from contextlib import suppress

import numpy as np

from dimred_cli.analysis import factor_rules
from dimred_cli.analysis.choosing import ask, insist, scree
from dimred_cli.analysis.evidence import Answer, Evidence
from dimred_cli.analysis.excerpts import rest_note, variance_table
from dimred_cli.analysis.job import Job
from dimred_cli.analysis.matrices import read_covariance, warn_if_units_decide
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.figures import Curve, Curves
from dimred_cli.core.options import FA_RULES, PCA_RULES, SelectKOptions
from dimred_cli.core.report import Cell, Grid, Part, Section, Styled
from dimred_cli.core.result import Result
from dimred_cli.core.table import Table, padded
from dimred_cli.core.words import counted, listing

# Each panel of the curves figure: the rule whose choice it marks, and its lines' columns and labels.
_PANELS = {
    "Eigenvalue": ("parallel", {"eigenvalue": "data", "noise": "noise"}),
    "Reduced eigenvalue": ("parallel-smc", {"reduced": "data", "reduced_noise": "noise"}),
    "Cumulative share of variance": ("variance", {"cumulative": ""}),
    "Mean squared partial correlation": ("map", {"map": ""}),
    "Held-out error": ("cv", {"cv_error": "from the other variables", "projection_error": "plain projection"}),
    "Held-out log likelihood": ("cv", {"cv_log_likelihood": ""}),
    "Error in predicting the target": ("target", {"target_error": ""}),
    "BIC": ("bic", {"bic": ""}),
    "RMSEA and RMSR": ("", {"rmsea": "RMSEA", "rmsr": "RMSR"}),
    "Split-half stability": ("", {"stability": ""}),
}
_MOST_FITS = 12


def run(job: Job[SelectKOptions]) -> Result:
    options, factors = job.options, job.options.for_ == "fa"
    matrix = read_covariance(job, options.standardize or factors)
    if not matrix.standardize:
        warn_if_units_decide(job, matrix.variables, matrix.covariance)
    evidence = Evidence(
        matrix.covariance, matrix.standardize, matrix.by_name, options, job.engine, factors, matrix.dataset
    )
    evidence.answers |= {rule: Answer(rule, None, reason) for rule, reason in job.plan.no_rule.items()}
    chosen = insist(evidence, options.rule or ("target" if options.target else "auto"))
    assert chosen.k is not None
    rules = [rule for rule in (FA_RULES if factors else PCA_RULES) if rule != "target" or options.target]
    answers = {options.rule: chosen} if options.rule else {rule: ask(evidence, rule) for rule in rules}
    curves = {"eigenvalue": evidence.spectrum.values}
    curves |= {name: values for answer in answers.values() for name, values in answer.curves.items()}
    if factors and not options.rule and "cv" not in job.plan.no_rule:
        with suppress(Unavailable):
            curves["stability"] = factor_rules.stability(evidence)
    length = min(evidence.spectrum.rank, options.max_k or evidence.spectrum.rank)
    curves = {name: padded(values, length) for name, values in curves.items()}
    plot = scree(evidence, chosen.k, chosen, not options.rule or "scree" in job.wanted.all_figures)

    noun = "factor" if factors else "component"
    rows = [[rule, answer.k, _reason(rule, answer)] for rule, answer in answers.items()]
    report = [
        Section(f"How many {noun}s? From {matrix.kind}", matrix.parts),
        Section("Scree plot", [plot]),
        Section("What each rule says", [Grid(["rule", "k", "reason"], rows, prose=True)]),
        *([Section("Maximum likelihood fit by k", _fit_parts(curves))] if "bic" in curves else []),
        Section("Recommendation", _recommendation(chosen, answers, noun)),
    ]
    return Result(
        summary={**matrix.counts, "p": len(matrix.variables), "k": chosen.k, "k_rule": chosen.rule},
        tables={
            "rules": lambda: Table(["rule", "k", "reason"], [list(column) for column in zip(*rows)]),
            "variance": lambda: variance_table(evidence.spectrum),
            "curves": lambda: Table.of(k=np.arange(1, length + 1), **curves),
        },
        report=report,
        figures={"scree": lambda: plot, "curves": lambda: _panels(curves, evidence)},
        methods=(
            f"{matrix.sentence} The number of {noun}s in their {matrix.kind} was judged by "
            f"{listing(answers, 20)}. The {chosen.rule} rule of dimred was followed and gave {chosen.k}: "
            f"{chosen.reason}."
        ),
        answer=str(chosen.k) if options.rule else None,
    )


def _reason(rule: str, answer: Answer) -> str:
    if answer.k is None:
        return f"no answer: {answer.reason}"
    return answer.reason if answer.rule == rule else f"follows the {answer.rule} rule"


def _recommendation(chosen: Answer, answers: dict[str, Answer], noun: str) -> list[Part]:
    keep = f"Keep {counted(chosen.k, noun)}" if chosen.k else f"No {noun} stands out from noise (k = 0)"
    parts: list[Part] = [f"{keep}, by the {chosen.rule} rule: {chosen.reason}."]
    votes = {rule: answer.k for rule, answer in answers.items() if answer.k is not None and rule != "auto"}
    if others := [f"{rule} found {k}" for rule, k in votes.items() if k != chosen.k]:
        parts.append(
            f"The rules disagree: {len(votes) - len(others)} of the {len(votes)} besides auto found {chosen.k}, but "
            f"{listing(others, 20)}. Look at the nearest solutions too, and keep the one that you can interpret."
        )
    elif len(votes) > 1:
        parts.append(f"All {len(votes)} rules that answered agree.")
    return parts


def _fit_parts(curves: dict[str, Array]) -> list[Part]:
    names = [name for name in ("chi2", "df", "p_value", "rmsea", "tli", "bic", "rmsr", "stability") if name in curves]
    fitted = int(np.count_nonzero(~np.isnan(curves["rmsr"])))
    styles = {"p_value": "p", "df": "whole", "chi2": "tenths", "bic": "tenths"}
    rows: list[list[Cell]] = [
        [str(at + 1), *(Styled(curves[name][at], styles.get(name, "plain")) for name in names)]
        for at in range(min(fitted, _MOST_FITS))
    ]
    note = ["Stability is how alike the factors of two halves of the rows are, at worst; 1 is identical."]
    return [
        Grid(["k", *names], rows),
        *rest_note(len(rows), fitted, "models", "curves"),
        *note * ("stability" in names),
    ]


def _panels(curves: dict[str, Array], evidence: Evidence) -> Curves:
    panels = []
    for title, (rule, columns) in _PANELS.items():
        if lines := {label: curves[name] for name, label in columns.items() if name in curves}:
            answer = evidence.answers.get(rule)
            panels.append(Curve(title, lines, answer.k if answer else None, rule, soars="cv_error" in columns))
    return Curves(panels)
