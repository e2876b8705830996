"""Telling titles, the header and rows of units from data, among a text file's first records."""

import re
from collections.abc import Iterable
from itertools import pairwise, takewhile

from dimred_cli.sources.cells.numbers import PLAIN, is_number_like
from dimred_cli.sources.text.records import Record

MOST_UNITS_ROWS = 3

_UNIT = (
    r"[pnuµμmcdkhMG]?(?:m|g|s|l|mol|Hz|Pa|V|A|W|J|N|K|Wh|eV|bar|cal|B|Hg|eq)|°[CF]?|[%‰$€£₩]|1|pp[mbt]|h|hrs?|mins?|sec|d"
    r"|days?|weeks?|months?|y|yrs?|years?|in|ft|lbs?|oz|t|ha|rpm|bpm|mmHg|I?U|a\.?u\.?|deg|points?|score|count"
    r"|EUR|USD|KRW|GBP|JPY|CHF|[천만억]?(?:명|원|개|건)|백만원|세|점|년|회|분|초|일"
)
_is_unit = re.compile(
    rf"[(\[].*[)\]]|(?:{_UNIT})(?:\^?-?[23²³]|-1)?(?:[/·* ](?:{_UNIT})(?:\^?-?[123²³])?){{0,3}}", re.I
).fullmatch
_is_units_heading = re.compile(r"\W*(?:units?|einheit|unité|단위|単位|单位)\W*", re.I).fullmatch
_is_placeholder = re.compile(
    r"\W+|[<>~#].*|n\.?[/ ]?[dat]\.?|b\.?d\.?l\.?|b?lo[dq]|missing|unknown|trace|error", re.I
).fullmatch
# A survey export repeats each question in full, and then as JSON.
_is_wording = re.compile(r"\{.*|(?:\S+\s+){2}\S.*", re.DOTALL).fullmatch


class HeaderFinder:
    """Tells titles, the header and units from data, by what they hold in the columns that are numeric below."""

    def __init__(self, records: list[Record], width: int, missing: set[str]) -> None:
        self.records, self.width, self.missing = records, width, missing
        bulk = [record.fields for record in records[1:] if len(record.fields) == width][-30:]
        self.numeric = []
        for position in range(min(width, 200)):
            numbers, texts = self._sorted([fields[position] for fields in bulk])
            if numbers and len(numbers) >= len(texts):
                self.numeric.append(position)

    def _sorted(self, cells: list[str]) -> tuple[list[str], list[str]]:
        filled = [text for cell in cells if (text := cell.strip()).lower() not in self.missing]
        return [cell for cell in filled if is_number_like(cell)], [cell for cell in filled if not is_number_like(cell)]

    def _numbers_and_texts(self, record: Record) -> tuple[list[str], list[str]]:
        if record.filled_width > self.width or len(record.fields) < self.width - 1:
            return [], []
        # A header one field short lacks the row names' heading, unless the rows end with a separator.
        short = len(record.fields) < self.width
        trailing = short and all(other.filled_width < self.width for other in self.records)
        fields = [*record.fields, ""] if trailing else [""] * short + record.fields
        return self._sorted([fields[position] for position in self.numeric])

    def looks_like_data(self, record: Record) -> bool:
        numbers, texts = self._numbers_and_texts(record)
        return bool(numbers) and not texts

    def _first_data_row(self) -> int:
        counts = [tuple(map(len, self._numbers_and_texts(record))) for record in self.records]
        full = (
            row for row, (numbers, texts) in enumerate(counts) if numbers > texts and 2 * numbers > len(self.numeric)
        )
        sparse = (row for row, (numbers, _) in enumerate(counts) if numbers and row)
        return next(full, next(sparse, 0))

    def header(self) -> Record:
        """The fullest line above the data; of equals the first, unless a blank line follows it."""
        data = self._first_data_row()

        def merit(row: int) -> tuple[int, int, bool, bool]:
            record = self.records[row]
            numbers, texts = self._numbers_and_texts(record)
            apart = record.stop < self.records[data].start - (data - row - 1)
            filled = sum(bool(field.strip()) for field in record.fields[1:])
            return (len(numbers) + len(texts) if texts else 0, filled, len(record.fields) == self.width, not apart)

        best = max(range(data), key=merit, default=data)
        enough = best < data and merit(best)[0] > 0 and 2 * merit(best)[0] >= len(self.numeric) - 1
        return self.records[best if enough else data]

    def header_instead(self, doubtful: Record, comment: list[Record]) -> Record:
        """Where the header looks like data: a comment just above it, or a line of names of the wrong length."""
        if comment and len(comment[0].fields) == self.width and not self.looks_like_data(comment[0]):
            return comment[0]
        above = [record for record in self.records if record.start < doubtful.start]
        if above and not self.has_numbers_for_names(doubtful):
            return next((record for record in above if 2 * record.filled_width > self.width), doubtful)
        return doubtful

    def below(self, header: Record) -> list[Record]:
        return [record for record in self.records if record.start >= header.stop]

    def without_titles(self) -> list[Record]:
        titles = 0
        while self.width > 1 and titles < len(self.records) - 1 and self._is_title(self.records[titles]):
            titles += 1
        return self.records[titles:]

    def _is_title(self, record: Record) -> bool:
        return len(record.fields) == 1 and not is_number_like(record.fields[0].strip())

    def has_numbers_for_names(self, record: Record) -> bool:
        """Years, positions and wavelengths are names, although they are numbers."""
        values = _values(record.fields)
        years = all(value.is_integer() and 1800 < value < 2200 for value in values)
        # A row of data can well be 1, 2, 3, but not after a heading for the rows' names.
        positions = values == list(range(len(values))) or record.fields[1:] == [str(at) for at in range(1, self.width)]
        even = len(values) > 2 and min(values) >= 100 and len({high - low for low, high in pairwise(values)}) == 1
        spectrum = (even or len(values) >= 8) and not any(
            _is_sorted(_values(row.fields)) for row in self.below(record)[:1]
        )
        return _is_sorted(values) and (years or positions or spectrum)

    def is_second_header(self, rows: list[Record]) -> bool:
        """Whether the first row's numbers run in order, each far from anything else in its column."""
        columns = zip(*(row.fields[:200] for row in rows[:20]))
        known = [values for column in columns if len(values := _values(column)) == len(column) > 3]
        distant = [
            first for first, *rest in known if abs(2 * first - max(rest) - min(rest)) > 4 * (max(rest) - min(rest))
        ]
        return len(distant) >= max(3, len(known) - 1) and _is_sorted(distant)

    def units_rows(self, rows: list[Record]) -> list[Record]:
        return list(takewhile(self._describes_columns, rows[:-1][:MOST_UNITS_ROWS]))

    def _describes_columns(self, row: Record) -> bool:
        """A first observation can be all placeholders, so words in the numeric columns are not enough."""
        numbers, texts = self._numbers_and_texts(row)
        if numbers or not texts or len(row.fields) != self.width:
            return False
        others = [field.strip() for at, field in enumerate(row.fields[:200]) if at not in self.numeric]
        if any(map(_is_units_heading, others)) or 2 * sum(map(bool, map(_is_unit, texts))) > len(texts):
            return True
        if any(map(_is_placeholder, texts)):
            return False
        each_its_own = len(set(texts)) == len(self.numeric) > 1
        unlabelled = bool(others) and not any(others) and len(set(texts)) > 1
        return unlabelled or (each_its_own and (len(texts) > 2 or any(map(_is_wording, texts))))


def _values(fields: Iterable[str]) -> list[float]:
    return [float(text) for field in fields if re.fullmatch(PLAIN, text := field.strip().replace(",", "."))]


def _is_sorted(values: list[float]) -> bool:
    return len({later > earlier for earlier, later in pairwise(values)}) == 1 and len(set(values)) == len(values)
