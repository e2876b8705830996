"""The result of `summarize`."""

from dataclasses import replace
from functools import partial

from dimred_cli.core.results.report import Section
from dimred_cli.core.results.result import Result
from dimred_cli.core.words import counted
from dimred_cli.methods.presenting.data import describe_rows
from dimred_cli.sources.base import Outline
from dimred_cli.summary.saved.file import to_text
from dimred_cli.summary.saved.part import Saved
from dimred_cli.summary.summary import MOST_NUMERIC_CLASSES


def present_summary(saved: Saved, outline: Outline, transposed: bool) -> Result:
    summary = saved.summary
    fitted = replace(summary, sums=summary.recipe.missing.sums_from(saved.reserve))
    data = describe_rows(fitted, outline, saved.left_out, transposed, saved.filtered_out)
    return Result(
        summary={**data.counts, "p": len(summary.variables)},
        tables={},
        report=[Section("Summary", [*data.lines, *_classes(saved)])],
        methods=data.sentence,
        model_text=partial(to_text, saved),
    )


def _classes(saved: Saved) -> list[str]:
    target = saved.summary.recipe.target
    if by_class := saved.reserve.by_class:
        return [f"{target} has {counted(len(by_class.labels), 'class', 'classes')}, whose means are kept for lda."]
    if target:
        return [f"{target} has over {MOST_NUMERIC_CLASSES} different numbers, so no classes are kept for lda."]
    return []
