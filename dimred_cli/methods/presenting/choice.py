"""How k was chosen, in words and as a scree plot."""

from dimred_cli.core.figures import Scree
from dimred_cli.core.table import Table
from dimred_cli.core.words import counted
from dimred_cli.methods.choosing.answers import Answer, Choice, ScreeLines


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
    if not choice.by_rule:
        return f"{kept}."
    return f"{kept}, by dimred's {choice.answer.rule} rule: {choice.answer.reason}."


def scree_figure(lines: ScreeLines, k: int) -> Scree:
    if lines.kind == "threshold":
        return Scree(lines.values, k, lines.noise, "Gavish-Donoho noise threshold")
    if lines.kind == "reduced":
        return Scree(lines.values, k, lines.noise, "95th percentile of noise", "Reduced eigenvalue", "Factor")
    return Scree(lines.values, k, lines.noise, "95th percentile of noise")
