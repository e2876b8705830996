"""A confusion table as part of a report."""

from collections.abc import Sequence

from dimred_cli.core.results.report import Grid, Part, percents
from dimred_cli.models.scoring.confusion import Confusion

MOST_CLASSES = 12


def confusion_parts(confusion: Confusion, classes: Sequence[str], name: str, caption: str) -> list[Part]:
    rates = percents(confusion.hit_rates)
    if len(classes) > MOST_CLASSES:
        lowest = confusion.hit_rates.argsort(kind="stable")[:MOST_CLASSES]
        return [
            f"{caption}, in the {MOST_CLASSES} classes with the lowest hit rates:",
            Grid(["actual", "hit rate"], [[classes[at], rates[at]] for at in lowest]),
            f"--table {name} shows which classes are confused.",
        ]
    table = confusion.table(classes)
    rows = [[*counts, rate] for counts, rate in zip(table.rows(), rates)]
    return [f"{caption}, with predicted classes across:", Grid([*table.names, "hit rate"], rows)]
