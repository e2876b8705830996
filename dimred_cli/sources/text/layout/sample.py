"""The first records of a text file, by which its layout is judged."""

from collections.abc import Iterable, Iterator

from dimred_cli.sources.cells.sampling import sample_rows
from dimred_cli.sources.text.layout.units import MOST_UNITS_ROWS
from dimred_cli.sources.text.records import Dialect, Record, lines_of


def first_records(dialect: Dialect, text: bytes, first_line: int = 0) -> list[Record]:
    """Return enough filled records to judge by, with their lines counted from `first_line`."""
    return enough_of(filled_records(dialect, text, first_line))


def filled_records(dialect: Dialect, text: bytes, first_line: int) -> Iterator[Record]:
    for record in dialect.records(lines_of(dialect.tidied(text))):
        if not record.blank:
            yield Record(record.start + first_line, record.stop + first_line, record.fields)


def enough_of(records: Iterable[Record]) -> list[Record]:
    taken = []
    for record in records:
        taken.append(record)
        if len(taken) > sample_rows(len(record.fields)) + MOST_UNITS_ROWS:
            break
    return taken
