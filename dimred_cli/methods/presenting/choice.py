"""How k was chosen, in words and as a scree plot."""

from dimred_cli.core.results.figures import Scree
from dimred_cli.core.results.table import Table
from dimred_cli.core.words import counted
from dimred_cli.methods.choosing.answers import Answer, Choice, ScreeLines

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


def levels_sentences(answer: Answer, k: int, noun: str) -> list[str]:
    """What else the data supports, and any doubt about k."""
    sentences = []
    if others := [counted(level.k, f"{level.name} {noun}") for level in answer.levels(k) if level.k != k]:
        sentences.append(f"The data also supports {' or '.join(others)}.")
    if answer.doubt:
        sentences.append(f"The evidence is weak: {answer.doubt}.")
    return sentences


def levels_table(answer: Answer, k: int) -> Table:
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
