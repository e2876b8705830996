"""A confusion table as part of a report."""

from collections.abc import Sequence
from functools import partial

from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_CONFUSION_CLASSES
from dimred_cli.core.results.catalogue import Wanted
from dimred_cli.core.results.report import Grid, Part, percents
from dimred_cli.core.results.result import Tables
from dimred_cli.models.scoring.confusion import Confusion

MOST_CLASSES = 12


def check_confusion_size(classes: int, wanted: Wanted) -> None:
    """Raise if a confusion table is asked for by name and would be past the limit."""
    if classes > MAX_CONFUSION_CLASSES and wanted.tables & {"confusion", "cv-confusion"}:
        raise DataError(
            f"A confusion table is limited to {MAX_CONFUSION_CLASSES:,} classes, and there are {classes:,}. "
            "The summary table has the accuracy, and the report the lowest hit rates."
        )


def confusion_tables(confusion: Confusion, classes: Sequence[str], name: str) -> Tables:
    return {name: partial(confusion.table, classes)} if len(classes) <= MAX_CONFUSION_CLASSES else {}


def confusion_parts(confusion: Confusion, classes: Sequence[str], name: str, caption: str) -> list[Part]:
    rates = percents(confusion.hit_rates)
    if len(classes) > MOST_CLASSES:
        lowest = confusion.hit_rates.argsort(kind="stable")[:MOST_CLASSES]
        return [
            f"{caption}, in the {MOST_CLASSES} classes with the lowest hit rates:",
            Grid(["actual", "hit rate"], [[classes[at], rates[at]] for at in lowest]),
            *(f"--table {name} shows which classes are confused." for _ in confusion_tables(confusion, classes, name)),
        ]
    table = confusion.table(classes)
    rows = [[*counts, rate] for counts, rate in zip(table.rows(), rates)]
    return [f"{caption}, with predicted classes across:", Grid([*table.names, "hit rate"], rows)]
