"""Knowing the lines of --skip-after-header again, in a file that is given to `apply`."""

import re
from collections.abc import Sequence

from dimred_cli.core.remembered import Remembered, digest_of
from dimred_cli.sources.cells.numbers import PLAIN, TOTAL_LABEL, NumberStyle

# A model remembers no more lines than this.
MOST_REMEMBERED = 20

Row = Sequence[str]


def marks_of(lines: Sequence[Row], rows: Sequence[Row]) -> tuple[str, ...]:
    """Return a hash of each skipped line, or "" for a line that one of the `rows` of data repeats."""
    of_rows = set(map(_digest, rows)) if lines else set()
    return tuple("" if digest in of_rows else digest for digest in map(_digest, lines[:MOST_REMEMBERED]))


def count_known(remembered: Remembered, names: Row, rows: Sequence[Row], style: NumberStyle) -> int:
    """Return the number of rows at the top of a new file that `apply` should skip.

    A row is skipped if its hash is that of a line which the fit skipped, or if the row is plainly not data. No more
    rows are skipped than the fit skipped.
    """
    variables = set(remembered.variables)
    positions = [at for at, name in enumerate(names) if name.strip() in variables] or range(1, len(names))
    unused = list(remembered.skipped_lines)
    for count, row in enumerate(rows[: len(unused)]):
        if _digest(row) in unused:
            unused.remove(_digest(row))
        elif _may_be_data(row, positions, style):
            return count
    return min(len(rows), len(remembered.skipped_lines))


def _may_be_data(row: Row, positions: Sequence[int], style: NumberStyle) -> bool:
    """Return whether a row could be an observation.

    A row of totals is not one, nor is a row with a caption such as "Codes:" or with text for every variable.
    """
    if row and re.fullmatch(rf"{TOTAL_LABEL}|\D+:", row[0].strip(), re.IGNORECASE):
        return False
    missing = style.missing
    filled = [cell for at in positions if at < len(row) and (cell := row[at].strip()).lower() not in missing]
    return not filled or any(map(style.is_value, filled))


def _digest(row: Row) -> str:
    """Return the hash of a row's filled fields. Numbers are spelt alike first, since formats differ in that."""
    missing = NumberStyle().missing
    fields = [field.strip() for field in row if field.strip().lower() not in missing]
    return digest_of("\t".join(repr(float(field)) if re.fullmatch(PLAIN, field) else field for field in fields))
