"""Knowing the lines of --skip-after-header again, in a file that is given to `apply`."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile, zip_longest
from typing import NamedTuple
from unicodedata import normalize

from dimred_cli.core.options import Parsing, digest_of
from dimred_cli.readers.csv_records import Record
from dimred_cli.readers.numbers import PLAIN, TOTAL_LABEL, NumberStyle, is_number_like

# PART: Telling titles and the header from data, among a text file's first records.


# A wide table is judged by its first columns.
MAX_COLUMNS = 200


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
        for position in range(min(self.width, MAX_COLUMNS)):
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
        if above and self._heads_batches(above[-1], doubtful):
            wide_enough.append(above[-1])
        if wide_enough and not self.has_numbers_for_names(doubtful):
            return wide_enough[0]
        return doubtful

    def _heads_batches(self, record: Record, row: Record) -> bool:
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
    for cells in zip(*(row.fields[:MAX_COLUMNS] for row in rows[:20])):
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


# PART: A header of several lines: where it begins, and the names that its lines make together.


_MAX_LINES_TO_SUGGEST = 4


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
    for count in range(2, _MAX_LINES_TO_SUGGEST + 1):
        lines = _spanned(finder, found, count)
        if len(lines) < count or any(finder.is_observation(line) for line in lines if line is not found):
            return None
        names = [name for name in joined(lines).fields if name]
        if len(set(names)) == len(names):
            return count
    return None


def remembered_lines(finder: HeaderFinder, found: Record, stored_parsing: Parsing) -> int:
    """Return the lines of the model's header, unless a single line gives as many of its variables."""
    if stored_parsing.header_rows == 1:
        return 1
    variables = set(stored_parsing.variables)

    def variables_given(lines: list[Record]) -> int:
        # In a table that is to be transposed, they begin the rows.
        row_names = [row.fields[0] for row in finder.below(lines[-1])]
        return len(variables.intersection(normalize("NFC", name.strip()) for name in joined(lines).fields + row_names))

    spanned = _spanned(finder, found, stored_parsing.header_rows)
    names_itself = bool(variables.intersection(map(str.strip, found.fields)))
    gain = variables_given(spanned) - variables_given([found])
    return stored_parsing.header_rows if gain > 0 or (gain == 0 and not names_itself) else 1


def _spanned(finder: HeaderFinder, found: Record, count: int) -> list[Record]:
    first = first_line(finder, found, count, 0)
    return [first, *finder.below(first)[: count - 1]]


def _names_every_column(record: Record) -> bool:
    names = [field.strip() for field in record.fields[: record.filled_width]]
    return all(names) and len(set(names)) == len(names)


def _adjoin(upper: Record, lower: Record) -> bool:
    return upper.stop == lower.start and len(upper.fields) == len(lower.fields)


# PART: Rows below the header that describe the columns, with units or with a survey's questions.


MAX_UNITS_ROWS = 3

# Most files never need these patterns, so they are compiled on first use.
_SIMPLE_UNIT = (
    r"[pnuµμmcdkhMG]?(?:m|g|s|l|mol|Hz|Pa|V|A|W|J|N|K|Wh|eV|bar|cal|B|Hg|eq)|°[CF]?|[%‰$€£₩]|1|pp[mbt]|h|hrs?|mins?|sec|d"
    r"|days?|weeks?|months?|y|yrs?|years?|in|ft|lbs?|oz|t|ha|rpm|bpm|mmHg|I?U|a\.?u\.?|deg|points?|score|count"
    r"|EUR|USD|KRW|GBP|JPY|CHF|[천만억]?(?:명|원|개|건)|백만원|세|점|년|회|분|초|일"
)
# Anything in brackets, or up to four units with their powers, such as kg/m².
_UNIT = rf"(?i)[(\[].*[)\]]|(?:{_SIMPLE_UNIT})(?:\^?-?[23²³]|-1)?(?:[/·* ](?:{_SIMPLE_UNIT})(?:\^?-?[123²³])?){{0,3}}"
_UNITS_HEADING = r"(?i)\W*(?:units?|einheit|unité|단위|単位|单位)\W*"
_PLACEHOLDER = r"(?i)\W+|[<>~#].*|n\.?[/ ]?[dat]\.?|b\.?d\.?l\.?|b?lo[dq]|missing|unknown|trace|error"
# A survey export repeats each question in full, and then as JSON.
_WORDING = r"(?s)\{.*|.*\w.*[?？].*|(?:\S+\s+){3}\S.*"


def units_rows(finder: HeaderFinder, header: Record, rows: list[Record]) -> list[Record]:
    """Return the first rows, as far as they describe the columns. The last row is always taken for data."""
    candidates = rows[:-1][:MAX_UNITS_ROWS]
    return list(takewhile(lambda row: _describes_columns(finder, header, row), candidates))


def _describes_columns(finder: HeaderFinder, header: Record, row: Record) -> bool:
    """A first observation can be all words, such as "refused", so words in the numeric columns are not enough."""
    numbers, texts = finder.numeric_cells(row)
    if numbers or not texts or len(row.fields) != finder.width:
        return False
    others = {at: field.strip() for at, field in enumerate(row.fields[:MAX_COLUMNS]) if at not in finder.numeric}
    observations = [other.fields for other in finder.below(row) if _is_whole_observation(finder, other)]
    if _count(_UNITS_HEADING, list(others.values())):
        return True
    if _is_named_like(observations, others):
        return False
    if 2 * _count(_UNIT, texts) > len(texts) or _repeats_a_name(header, row):
        return True
    if _count(_PLACEHOLDER, texts) or len(set(texts)) < 2:
        return False
    has_names = any(all(fields[at].strip() for fields in observations) for at in others)
    lacks_its_name = has_names and not any(others.values())
    return lacks_its_name or 2 * _count(_WORDING, texts) > len(texts)


def _is_whole_observation(finder: HeaderFinder, row: Record) -> bool:
    return len(row.fields) == finder.width and finder.looks_like_data(row)


def _is_named_like(observations: list[list[str]], texts: dict[int, str]) -> bool:
    """Whether one of these texts, each with its position, differs only in its digits from an observation's."""

    def shape(text: str) -> str:
        return re.sub("[0-9]+", "0", text.strip())

    return any(shape(text) == shape(fields[at]) for at, text in texts.items() if text for fields in observations)


def _repeats_a_name(header: Record, row: Record) -> bool:
    """Whether a field says again what the header says above it, as "Start Date" does below "StartDate"."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text).casefold()

    return any(letters(name) and letters(name) == letters(field) for name, field in zip(header.fields, row.fields))


def _count(pattern: str, texts: list[str]) -> int:
    return sum(1 for text in texts if re.fullmatch(pattern, text))


# PART: Knowing the lines of --skip-after-header again, in a file that is given to `apply`.


# A model remembers no more lines than this.
MAX_REMEMBERED = 20

Row = Sequence[str]


def marks_of(lines: Sequence[Row], rows: Sequence[Row]) -> tuple[str, ...]:
    """Return a hash of each skipped line, or "" for a line that one of the `rows` of data repeats."""
    of_rows = set(map(_digest, rows)) if lines else set()
    return tuple("" if digest in of_rows else digest for digest in map(_digest, lines[:MAX_REMEMBERED]))


def count_known(stored_parsing: Parsing, names: Row, rows: Sequence[Row], style: NumberStyle) -> int:
    """Return the number of rows at the top of a new file that `apply` should skip.

    A row is skipped if its hash is that of a line which the fit skipped, or if the row is plainly not data. No more
    rows are skipped than the fit skipped.
    """
    variables = set(stored_parsing.variables)
    positions = [at for at, name in enumerate(names) if name.strip() in variables] or range(1, len(names))
    unused = list(stored_parsing.skipped_lines)
    for count, row in enumerate(rows[: len(unused)]):
        if _digest(row) in unused:
            unused.remove(_digest(row))
        elif _may_be_data(row, positions, style):
            return count
    return min(len(rows), len(stored_parsing.skipped_lines))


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
