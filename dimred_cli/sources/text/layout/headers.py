"""Telling titles and the header from data, among a text file's first records."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from dimred_cli.sources.cells.numbers import PLAIN, NumberStyle, is_number_like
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

    def __init__(self, records: list[Record], style: NumberStyle) -> None:
        self.records = records
        self.width = usual_width(records)
        self._style = style
        self._missing = style.missing
        # The positions of the numeric columns.
        self.numeric = self._numeric_positions()

    def of(self, records: list[Record]) -> "HeaderFinder":
        return HeaderFinder(records, self._style)

    def _numeric_positions(self) -> list[int]:
        last_rows = [record.fields for record in self.records[1:] if len(record.fields) == self.width][-30:]
        positions = []
        for position in range(min(self.width, MOST_COLUMNS)):
            numbers, texts = self._sorted_cells([fields[position] for fields in last_rows])
            if numbers and len(numbers) >= len(texts):
                positions.append(position)
        return positions

    def _sorted_cells(self, fields: list[str]) -> Cells:
        cells = Cells([], [])
        for text in map(str.strip, fields):
            if text.lower() in self._missing:
                continue
            if self._style.is_value(text):
                cells.numbers.append(text)
            else:
                cells.texts.append(text)
        return cells

    def numeric_cells(self, record: Record) -> Cells:
        """Return what the record holds in the numeric columns, which is nothing if it has the wrong width."""
        if record.filled_width > self.width or len(record.fields) < self.width - 1:
            return Cells([], [])
        fields = self._at_full_width(record)
        return self._sorted_cells([fields[position] for position in self.numeric])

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

    def is_observation(self, record: Record) -> bool:
        """Whether it looks like data, and not like a line of years that belongs to the header."""
        return self.looks_like_data(record) and not _are_years(_values(self.numeric_cells(record).numbers))

    def header(self) -> Record:
        """Return the fullest line above the data, or the first line of data if no line names enough columns."""
        if not self.numeric:
            return self._first_of_several_fields()
        data = self._first_data_row()
        if data == 0:
            return self.records[data]
        merits = [self._merit(row, data) for row in range(data)]
        best = max(merits)
        if best.named > 0 and 2 * best.named >= len(self.numeric) - 1:
            return self.records[merits.index(best)]
        return self.records[data]

    def _first_of_several_fields(self) -> Record:
        return next((record for record in self.records[:-1] if record.filled_width > 1), self.records[0])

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
        if above and self._heads_blocks(above[-1], doubtful):
            wide_enough.append(above[-1])
        if wide_enough and not self.has_numbers_for_names(doubtful):
            return wide_enough[0]
        return doubtful

    def _heads_blocks(self, record: Record, row: Record) -> bool:
        """Whether it could be a header in which one heading stands over many columns."""
        if record.stop != row.start or len(record.fields) != self.width:
            return False
        return record.filled_width > 1 or bool(self.numeric_cells(record).texts)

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
        from_zero = values == list(range(len(values)))
        # A row of data can well be 1, 2, 3, but not after a heading for the rows' names.
        from_one = record.fields[1:] == [str(position) for position in range(1, self.width)]
        return _are_years(values) or from_zero or from_one or self._is_spectral_axis(record, values)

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


def usual_width(records: list[Record]) -> int:
    """Return how many fields a row has. Votes are weighted, so that a few rows outvote many short lines of preamble."""
    counts = Counter(len(record.fields) for record in records[1:] or records)

    def merit(width: int) -> tuple[int, bool, int]:
        votes = counts[width] * min(width, 4)
        return votes, width == len(records[0].fields), width

    return max(counts, key=merit)


def _are_years(values: list[float]) -> bool:
    return bool(values) and all(value.is_integer() and 1800 < value < 2200 for value in values)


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
