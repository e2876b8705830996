"""Telling titles and the header from data, among a text file's first records."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from dimred_cli.sources.cells.numbers import PLAIN, is_number_like
from dimred_cli.sources.text.records import Record

# A wide table is judged by its first columns.
MOST_COLUMNS = 200


class Cells(NamedTuple):
    """Filled cells, sorted by what they hold."""

    numbers: list[str]
    texts: list[str]


class _Merit(NamedTuple):
    """How well a record would serve as the header. Earlier fields count for more."""

    # How many of the numeric columns it names.
    named: int
    filled: int
    has_usual_width: bool
    adjoins_data: bool


class HeaderFinder:
    """Judges each record by what it holds in the columns that are numeric further down."""

    def __init__(self, records: list[Record], width: int, missing: set[str]) -> None:
        self.records = records
        self.width = width
        self._missing = missing
        # The positions of the numeric columns.
        self.numeric = _numeric_positions(records, width, missing)

    def numeric_cells(self, record: Record) -> Cells:
        """Return what the record holds in the numeric columns, which is nothing if it has the wrong width."""
        if record.filled_width > self.width or len(record.fields) < self.width - 1:
            return Cells([], [])
        fields = self._at_full_width(record)
        return _sorted_cells([fields[position] for position in self.numeric], self._missing)

    def _at_full_width(self, record: Record) -> list[str]:
        """A header one field short lacks the heading of the rows' names, unless the rows end with a separator."""
        if len(record.fields) >= self.width:
            return record.fields
        if all(other.filled_width < self.width for other in self.records):
            return [*record.fields, ""]
        return ["", *record.fields]

    def looks_like_data(self, record: Record) -> bool:
        numbers, texts = self.numeric_cells(record)
        return bool(numbers) and not texts

    def header(self) -> Record:
        """Return the fullest line above the data, or the first line of data if no line names enough columns."""
        data = self._first_data_row()
        if data == 0:
            return self.records[data]
        merits = [self._merit(row, data) for row in range(data)]
        best = max(merits)
        if best.named > 0 and 2 * best.named >= len(self.numeric) - 1:
            return self.records[merits.index(best)]
        return self.records[data]

    def _first_data_row(self) -> int:
        """Return the first row that is mostly numbers, or else the first below the top that has any."""
        first_with_any = 0
        for row, record in enumerate(self.records):
            numbers, texts = self.numeric_cells(record)
            if len(numbers) > len(texts) and 2 * len(numbers) > len(self.numeric):
                return row
            if numbers and not first_with_any:
                first_with_any = row
        return first_with_any

    def _merit(self, row: int, data: int) -> _Merit:
        record = self.records[row]
        numbers, texts = self.numeric_cells(record)
        lines_between = self.records[data].start - record.stop
        records_between = data - row - 1
        return _Merit(
            named=len(numbers) + len(texts) if texts else 0,
            filled=sum(1 for field in record.fields[1:] if field.strip()),
            has_usual_width=len(record.fields) == self.width,
            adjoins_data=lines_between <= records_between,
        )

    def header_instead(self, doubtful: Record, comment: Record | None) -> Record:
        """Return a better header than one that looks like data: the comment above it, or names of the wrong length."""
        if comment and len(comment.fields) == self.width and not self.looks_like_data(comment):
            return comment
        above = [record for record in self.records if record.start < doubtful.start]
        wide_enough = [record for record in above if 2 * record.filled_width > self.width]
        if wide_enough and not self.has_numbers_for_names(doubtful):
            return wide_enough[0]
        return doubtful

    def below(self, header: Record) -> list[Record]:
        return [record for record in self.records if record.start >= header.stop]

    def without_titles(self) -> list[Record]:
        """Return the records from the first that is no title. The last is always kept."""
        if self.width == 1:
            return self.records
        titles = 0
        while titles < len(self.records) - 1 and _is_title(self.records[titles]):
            titles += 1
        return self.records[titles:]

    def has_numbers_for_names(self, record: Record) -> bool:
        """Whether it holds years, positions or wavelengths, which are names although they are numbers."""
        values = _values(record.fields)
        if not _runs_in_order(values):
            return False
        years = all(value.is_integer() and 1800 < value < 2200 for value in values)
        from_zero = values == list(range(len(values)))
        # A row of data can well be 1, 2, 3, but not after a heading for the rows' names.
        from_one = record.fields[1:] == [str(position) for position in range(1, self.width)]
        return years or from_zero or from_one or self._is_spectral_axis(record, values)

    def _is_spectral_axis(self, record: Record, values: list[float]) -> bool:
        """Whether ordered values are evenly spaced or many, while the row below them has no order."""
        steps = {high - low for low, high in pairwise(values)}
        evenly_spaced = len(values) > 2 and min(values) >= 100 and len(steps) == 1
        rows = self.below(record)
        next_in_order = bool(rows) and _runs_in_order(_values(rows[0].fields))
        return (evenly_spaced or len(values) >= 8) and not next_in_order


def is_second_header(rows: list[Record]) -> bool:
    """Whether the first row's numbers run in order, each far from anything else in its column."""
    numeric_columns = []
    for cells in zip(*(row.fields[:MOST_COLUMNS] for row in rows[:20])):
        values = _values(cells)
        if len(values) == len(cells) and len(values) > 3:
            numeric_columns.append(values)
    distant = [first for first, *rest in numeric_columns if _is_far_from(first, rest)]
    return len(distant) >= max(3, len(numeric_columns) - 1) and _runs_in_order(distant)


def _is_far_from(value: float, others: list[float]) -> bool:
    """Whether it is more than twice their range away from the middle of their range."""
    low = min(others)
    high = max(others)
    return abs(2 * value - high - low) > 4 * (high - low)


def _numeric_positions(records: list[Record], width: int, missing: set[str]) -> list[int]:
    last_rows = [record.fields for record in records[1:] if len(record.fields) == width][-30:]
    positions = []
    for position in range(min(width, MOST_COLUMNS)):
        numbers, texts = _sorted_cells([fields[position] for fields in last_rows], missing)
        if numbers and len(numbers) >= len(texts):
            positions.append(position)
    return positions


def _sorted_cells(fields: list[str], missing: set[str]) -> Cells:
    cells = Cells([], [])
    for text in map(str.strip, fields):
        if text.lower() in missing:
            continue
        if is_number_like(text):
            cells.numbers.append(text)
        else:
            cells.texts.append(text)
    return cells


def _is_title(record: Record) -> bool:
    return len(record.fields) == 1 and not is_number_like(record.fields[0].strip())


def _values(fields: Iterable[str]) -> list[float]:
    """Return those fields that are plain numbers, with either decimal mark."""
    texts = (field.strip().replace(",", ".") for field in fields)
    return [float(text) for text in texts if re.fullmatch(PLAIN, text)]


def _runs_in_order(values: list[float]) -> bool:
    """Whether there are two or more, and they rise throughout or fall throughout."""
    rising = all(earlier < later for earlier, later in pairwise(values))
    falling = all(earlier > later for earlier, later in pairwise(values))
    return len(values) > 1 and (rising or falling)
