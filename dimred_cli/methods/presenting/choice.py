"""How k was chosen, in words and as a scree plot."""

from dimred_cli.core.figures import Scree
from dimred_cli.core.words import counted
from dimred_cli.methods.choosing.answers import Choice, ScreeLines


def choice_sentence(choice: Choice) -> str:
    answer = choice.answer
    if not choice.by_rule:
        return f"k = {choice.k}, {answer.reason}."
    reason = answer.reason if answer.k else f"{answer.reason}, so one was kept"
    return f"k = {choice.k}, by the {answer.rule} rule: {reason}."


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
