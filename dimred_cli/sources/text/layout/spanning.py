"""A header of several lines: where it begins, and the names that its lines make together."""

from collections.abc import Sequence
from itertools import zip_longest
from unicodedata import normalize

from dimred_cli.core.remembered import Remembered
from dimred_cli.sources.text.layout.headers import HeaderFinder
from dimred_cli.sources.text.records import Record

_MOST_LINES_TO_SUGGEST = 4


def joined(lines: Sequence[Record]) -> Record:
    """Return the lines as one header. A blank upper cell continues the one to its left, within a higher heading."""
    if len(lines) == 1:
        return lines[0]
    names = []
    left = [""] * len(lines)
    for column in zip_longest(*(line.fields for line in lines), fillvalue=""):
        parts = [cell.strip() for cell in column]
        highest = next((level for level, part in enumerate(parts) if part), 0)
        parts[:highest] = left[:highest]
        left = parts
        names.append(" ".join(part for part, above in zip(parts, ["", *parts]) if part and part != above))
    return Record(lines[0].start, lines[-1].stop, names)


def first_line(finder: HeaderFinder, found: Record, lines: int, skipped: int) -> Record:
    """Return the start of a header of so many `lines`, given the one line that was `found` likeliest to be it.

    That may be any of its lines, or, if it could not name the columns, one of those to be `skipped` below it.
    """
    if found not in finder.records:
        return found
    records = finder.records
    at = records.index(found)
    is_enough = _names_every_column(found)
    reach = lines - 1 if is_enough else lines - 1 + skipped
    # A heading over all the columns looks like a title, and is told from one by the data that follows at once.
    may_be_title = not (is_enough and at + 1 < len(records) and finder.is_observation(records[at + 1]))
    while reach and at and _adjoin(records[at - 1], records[at]):
        if may_be_title and records[at - 1].filled_width < 2:
            break
        at -= 1
        reach -= 1
    return records[at]


def lines_for_distinct_names(finder: HeaderFinder, found: Record) -> int | None:
    """Return the --header-rows that would name each column differently, without taking in a row of data."""
    for count in range(2, _MOST_LINES_TO_SUGGEST + 1):
        lines = _spanned(finder, found, count)
        if len(lines) < count or any(finder.is_observation(line) for line in lines if line is not found):
            return None
        names = [name for name in joined(lines).fields if name]
        if len(set(names)) == len(names):
            return count
    return None


def remembered_lines(finder: HeaderFinder, found: Record, remembered: Remembered) -> int:
    """Return the lines of the model's header, unless a single line gives as many of its variables."""
    if remembered.header_rows == 1:
        return 1
    variables = set(remembered.variables)

    def variables_given(lines: list[Record]) -> int:
        # In a table that is to be transposed, they begin the rows.
        row_names = [row.fields[0] for row in finder.below(lines[-1])]
        return len(variables.intersection(normalize("NFC", name.strip()) for name in joined(lines).fields + row_names))

    spanned = _spanned(finder, found, remembered.header_rows)
    names_itself = bool(variables.intersection(map(str.strip, found.fields)))
    gain = variables_given(spanned) - variables_given([found])
    return remembered.header_rows if gain > 0 or (gain == 0 and not names_itself) else 1


def _spanned(finder: HeaderFinder, found: Record, count: int) -> list[Record]:
    first = first_line(finder, found, count, 0)
    return [first, *finder.below(first)[: count - 1]]


def _names_every_column(record: Record) -> bool:
    names = [field.strip() for field in record.fields[: record.filled_width]]
    return all(names) and len(set(names)) == len(names)


def _adjoin(upper: Record, lower: Record) -> bool:
    return upper.stop == lower.start and len(upper.fields) == len(lower.fields)
