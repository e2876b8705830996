"""Knowing the lines of --skip-after-header again, in a file that is given to `apply`."""

import re
from collections.abc import Sequence

from dimred_cli.core.remembered import SkippedLine
from dimred_cli.sources.cells.numbers import PLAIN, NumberStyle, is_number_like

# A model remembers no more lines than this.
MOST_REMEMBERED = 20

Row = Sequence[str]


def marks_of(lines: Sequence[Row], rows: Sequence[Row]) -> tuple[SkippedLine, ...]:
    """Return the marks of these lines, without any that one of the `rows` of data has too."""
    if not lines:
        return ()
    of_rows = list(map(_marks, rows))
    labels = {marks.label for marks in of_rows}
    wholes = {marks.whole for marks in of_rows}
    return tuple(
        SkippedLine("" if label in labels else label, "" if whole in wholes else whole)
        for label, whole in map(_marks, lines[:MOST_REMEMBERED])
    )


def count_known(remembered: Sequence[SkippedLine], rows: Sequence[Row]) -> int:
    """Return how many of the first rows are remembered lines. Each of those can account for one row."""
    unused = list(remembered)
    first = marks_of(rows[: len(remembered)], rows[len(remembered) :])
    for count, marks in enumerate(first):
        same = [line for line in unused if _is_same(line, marks)]
        if not same:
            return count
        unused.remove(same[0])
    return len(first)


def _is_same(line: SkippedLine, other: SkippedLine) -> bool:
    return any(mark and mark == others for mark, others in zip(line, other))


def _marks(row: Row) -> SkippedLine:
    """The label is the first field that is text. Numbers are spelt alike, since formats differ in that."""
    missing = NumberStyle().missing
    fields = [field.strip() for field in row if field.strip().lower() not in missing]
    label = next((field for field in fields if not is_number_like(field)), "")
    spelt = (repr(float(field)) if re.fullmatch(PLAIN, field) else field for field in fields)
    return SkippedLine(label, "\t".join(spelt))
