"""The first records of a text file, by which its layout is judged."""

from collections import Counter

from dimred_cli.sources.cells.sampling import sample_rows
from dimred_cli.sources.text.records import Dialect, Record, lines_of
from dimred_cli.sources.text.units import MOST_UNITS_ROWS


def first_records(dialect: Dialect, text: bytes, first_line: int = 0) -> list[Record]:
    """Return enough filled records to judge by, with their lines counted from `first_line`."""
    records: list[Record] = []
    for record in dialect.records(lines_of(dialect.tidied(text))):
        if record.blank:
            continue
        records.append(Record(record.start + first_line, record.stop + first_line, record.fields))
        if len(records) > sample_rows(len(record.fields)) + MOST_UNITS_ROWS:
            break
    return records


def usual_width(records: list[Record]) -> int:
    """Return how many fields a row has. Votes are weighted, so that a few rows outvote many short lines of preamble."""
    counts = Counter(len(record.fields) for record in records[1:] or records)

    def merit(width: int) -> tuple[int, bool, int]:
        votes = counts[width] * min(width, 4)
        return votes, width == len(records[0].fields), width

    return max(counts, key=merit)
