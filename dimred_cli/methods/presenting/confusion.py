"""A confusion table as part of a report."""

from collections.abc import Sequence

from dimred_cli.core.report import Grid, Part
from dimred_cli.models.scoring.confusion import Confusion

MOST_CLASSES = 12


def confusion_parts(confusion: Confusion, classes: Sequence[str], name: str, caption: str) -> list[Part]:
    if len(classes) > MOST_CLASSES:
        return [f"--table {name} shows which classes are confused."]
    table = confusion.table(classes)
    return [f"{caption}, with predicted classes across:", Grid(table.names, list(table.rows()))]
