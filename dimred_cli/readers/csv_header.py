"""Telling a text file's header from its titles, its rows of units and its data, given its first records."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile, zip_longest

from dimred_cli.core.options import Parsing, digest_of
from dimred_cli.readers.csv_records import MAX_UNITS_ROWS, SAMPLED_COLUMNS, Record, usual_width
from dimred_cli.readers.levels import MAX_WORDS, MIN_ITEMS
from dimred_cli.readers.numbers import PLAIN, TOTAL_LABEL, NumberStyle, is_number_like
from dimred_cli.readers.selection import clean_text

Row = Sequence[str]

_MAX_SUGGESTED_HEADER_ROWS = 4
# A model stores the hashes of at most this many skipped lines.
_MAX_HASHED_LINES = 20

# Most files never need these patterns, so they are compiled on first use.
_SIMPLE_UNIT = (
    r"[pnuµμmcdkhMG]?(?:m|g|s|l|mol|Hz|Pa|V|A|W|J|N|K|Wh|eV|bar|cal|B|Hg|eq)|°[CF]?|[%‰$€£₩]|1|pp[mbt]|h|hrs?|mins?|sec|d"
    r"|days?|weeks?|months?|y|yrs?|years?|in|ft|lbs?|oz|t|ha|rpm|bpm|mmHg|I?U|a\.?u\.?|deg|points?|score|count"
    r"|EUR|USD|KRW|GBP|JPY|CHF|[천만억]?(?:명|원|개|건)|백만원|세|점|년|회|분|초|일"
)
# Anything in brackets, or up to four units with their powers, such as kg/m².
_UNIT = rf"(?i)[(\[].*[)\]]|(?:{_SIMPLE_UNIT})(?:\^?-?[23²³]|-1)?(?:[/·* ](?:{_SIMPLE_UNIT})(?:\^?-?[123²³])?){{0,3}}"
_UNITS_HEADING = r"(?i)\W*(?:units?|einheit|unité|단위|単位|单位)\W*"
# What a laboratory writes in place of a measurement.
_PLACEHOLDER = r"(?i)\W+|[<>~#].*|n\.?[/ ]?[dat]\.?|b\.?d\.?l\.?|b?lo[dq]|missing|unknown|trace|error"
# A survey export repeats each question in full, and then as JSON.
_QUESTION = r"(?s)\{.*|.*\w.*[?？].*|(?:\S+\s+){3}\S.*"


class HeaderFinder:
    """Classifies a file's first records by what each holds in the columns that are numeric further down."""

    def __init__(self, records: list[Record], style: NumberStyle) -> None:
        self.records = records
        self.style = style
        self.width = usual_width(records)
        # A cell that is just one of these signs says nothing of whether its line is a header.
        self._missing = style.missing | {"?", "-", "*"}
        # The positions of the columns in which at least half of the last sampled values are numbers.
        self.numeric: list[int] = []
        last_rows = [record.fields for record in records[1:] if len(record.fields) == self.width][-30:]
        for position in range(min(self.width, SAMPLED_COLUMNS)):
            numbers, texts = self._numbers_and_texts([fields[position] for fields in last_rows])
            if numbers and len(numbers) >= len(texts):
                self.numeric.append(position)

    def numeric_cells(self, record: Record) -> tuple[list[str], list[str]]:
        """Return the numbers and the texts that a record has in the numeric columns, or none if its width is wrong."""
        if record.trimmed_width > self.width or len(record.fields) < self.width - 1:
            return [], []
        fields = record.fields
        if len(fields) < self.width:
            # A header that is one field short has no heading for the row names, unless rows end with a delimiter.
            has_trailing_delimiters = all(other.trimmed_width < self.width for other in self.records)
            fields = [*fields, ""] if has_trailing_delimiters else ["", *fields]
        return self._numbers_and_texts([fields[position] for position in self.numeric])

    def looks_like_data(self, record: Record) -> bool:
        """Return whether a record has some numbers, and no text, in the numeric columns."""
        numbers, texts = self.numeric_cells(record)
        return bool(numbers) and not texts

    def is_observation(self, record: Record) -> bool:
        """Return whether a record `looks_like_data`, unless all its plain numbers could be years, as in a header."""
        numbers, texts = self.numeric_cells(record)
        return bool(numbers) and not texts and not _are_years(_plain_values(numbers))

    def has_numbers_for_names(self, record: Record) -> bool:
        """Return whether a record holds years, positions or wavelengths, which are names although they are numbers."""
        values = _plain_values(record.fields)
        if not _is_monotonic(values):
            return False
        counts_from_zero = values == list(range(len(values)))
        # A row of data may well be 1, 2, 3, but not after a heading for the row names.
        counts_from_one = record.fields[1:] == [str(position) for position in range(1, self.width)]
        return _are_years(values) or counts_from_zero or counts_from_one or self._is_spectral_axis(record, values)

    def below(self, header: Record) -> list[Record]:
        """Return the records that follow `header`."""
        return [record for record in self.records if record.start >= header.stop]

    def without_titles(self) -> list[Record]:
        """Return the records without the leading lines of one text field. The last record is always kept."""
        if self.width == 1:
            return self.records
        titles = len(list(takewhile(_is_title, self.records[:-1])))
        return self.records[titles:]

    def find_header(self) -> Record:
        """Return the line above the data that names the most columns, or the first row of data if none names enough."""
        if not self.numeric:
            return next((record for record in self.records[:-1] if record.trimmed_width > 1), self.records[0])
        data = self._first_data_row()
        if data == 0:
            return self.records[data]
        scores = [self._header_score(row, data) for row in range(data)]
        best = max(scores)
        columns_named = best[0]
        if columns_named > 0 and 2 * columns_named >= len(self.numeric) - 1:
            return self.records[scores.index(best)]
        return self.records[data]

    def better_header(self, candidate: Record, comment: Record | None) -> Record:
        """Return a better header than a `candidate` that looks like data, or the candidate if there is none.

        The `comment` just above the candidate may be better, and so may an earlier line with too few names.
        """
        if comment and len(comment.fields) == self.width and not self.looks_like_data(comment):
            return comment
        above = [record for record in self.records if record.start < candidate.start]
        wide_enough = [record for record in above if 2 * record.trimmed_width > self.width]
        if above and self._has_spanning_headings(above[-1], candidate):
            wide_enough.append(above[-1])
        if wide_enough and not self.has_numbers_for_names(candidate):
            return wide_enough[0]
        return candidate

    def header_start(self, found: Record, header_rows: int, skipped: int) -> Record:
        """Return the first line of a header of `header_rows` lines, given the one line that was `found` to be it.

        That line may be any of the header's or, if it does not name every column, one of the `skipped` lines below.
        """
        records = self.records
        if found not in records:
            return found
        at = records.index(found)
        names = [field.strip() for field in found.fields[: found.trimmed_width]]
        names_every_column = all(names) and len(set(names)) == len(names)
        max_steps = header_rows - 1 if names_every_column else header_rows - 1 + skipped
        # A heading over all the columns looks like a title. It is a heading if data follows the found line at once.
        may_be_title = not (names_every_column and at + 1 < len(records) and self.is_observation(records[at + 1]))
        while max_steps and at and _are_adjacent_and_alike(records[at - 1], records[at]):
            if may_be_title and records[at - 1].trimmed_width < 2:
                break
            at -= 1
            max_steps -= 1
        return records[at]

    def suggest_header_rows(self, found: Record) -> int | None:
        """Return the least --header-rows, from 2 to 4, that makes the names distinct and takes in no data, or None."""
        for count in range(2, _MAX_SUGGESTED_HEADER_ROWS + 1):
            lines = self._header_lines(found, count)
            if len(lines) < count or any(self.is_observation(line) for line in lines if line is not found):
                return None
            names = [name for name in join_header(lines).fields if name]
            if len(set(names)) == len(names):
                return count
        return None

    def header_rows_for_model(self, found: Record, stored_parsing: Parsing) -> int:
        """Return the --header-rows that a model was fitted with, or 1 if the `found` line names as many variables."""
        if stored_parsing.header_rows == 1:
            return 1
        variables = set(stored_parsing.variables)

        def count_variables(lines: list[Record]) -> int:
            # In a table that is to be transposed, the variables' names begin the rows.
            row_names = [row.fields[0] for row in self.below(lines[-1])]
            return len(variables.intersection(map(clean_text, join_header(lines).fields + row_names)))

        names_a_variable = bool(variables.intersection(map(str.strip, found.fields)))
        gain = count_variables(self._header_lines(found, stored_parsing.header_rows)) - count_variables([found])
        return stored_parsing.header_rows if gain > 0 or (gain == 0 and not names_a_variable) else 1

    def units_rows(self, header: Record, rows: list[Record]) -> list[Record]:
        """Return up to `MAX_UNITS_ROWS` leading `rows` that hold units or questions. The last row is always data."""
        answers = _answers_by_column([row for row in rows[MAX_UNITS_ROWS:] if len(row.fields) == self.width])

        def describes(row: Record) -> bool:
            return self._describes_columns(header, row) or (
                len(row.fields) == self.width and _asks_questions(row, answers)
            )

        return list(takewhile(describes, rows[:-1][:MAX_UNITS_ROWS]))

    def are_labels(self, rows: list[Record]) -> bool:
        """Return whether some of these rows has words in the numeric columns, other than those for no measurement."""
        texts = [text for row in rows for text in self.numeric_cells(row)[1]]
        return _count_matches(_PLACEHOLDER, texts) < len(texts) and not any(map(self._recurs, rows))

    def _numbers_and_texts(self, fields: list[str]) -> tuple[list[str], list[str]]:
        """Return the fields that are numbers or answers, and those that are other text. Missing values are dropped."""
        numbers: list[str] = []
        texts: list[str] = []
        for text in map(str.strip, fields):
            if text.lower() not in self._missing:
                (numbers if self.style.is_value(text) else texts).append(text)
        return numbers, texts

    def _first_data_row(self) -> int:
        """Return the position of the first record that is mostly numbers, or else of the first later one with any."""
        first_with_any = 0
        for row, record in enumerate(self.records):
            numbers, texts = self.numeric_cells(record)
            if len(numbers) > len(texts) and 2 * len(numbers) > len(self.numeric):
                return row
            if numbers and not first_with_any:
                first_with_any = row
        return first_with_any

    def _header_score(self, row: int, data: int) -> tuple[int, int, bool, bool]:
        """Return a sort key for how well the record at `row` would do as the header of data that begins at `data`."""
        record = self.records[row]
        numbers, texts = self.numeric_cells(record)
        columns_named = len(numbers) + len(texts) if texts else 0
        nonblank_fields = sum(1 for field in record.fields[1:] if field.strip())
        has_usual_width = len(record.fields) == self.width
        no_blank_line_before_data = self.records[data].start - record.stop <= data - row - 1
        return columns_named, nonblank_fields, has_usual_width, no_blank_line_before_data

    def _has_spanning_headings(self, record: Record, row: Record) -> bool:
        """Return whether a record directly above `row` could be a header in which one heading spans many columns."""
        if record.stop != row.start or len(record.fields) != self.width:
            return False
        _, texts = self.numeric_cells(record)
        return record.trimmed_width > 1 or bool(texts)

    def _is_spectral_axis(self, record: Record, values: list[float]) -> bool:
        """Return whether a record's monotonic values are evenly spaced or many, while the next row is not monotonic."""
        steps = {high - low for low, high in pairwise(values)}
        evenly_spaced = len(values) > 2 and min(values) >= 100 and len(steps) == 1
        rows = self.below(record)
        next_is_monotonic = bool(rows) and _is_monotonic(_plain_values(rows[0].fields))
        return (evenly_spaced or len(values) >= 8) and not next_is_monotonic

    def _header_lines(self, found: Record, count: int) -> list[Record]:
        """Return the lines of a header of `count` lines that includes the `found` line."""
        first = self.header_start(found, count, 0)
        return [first, *self.below(first)[: count - 1]]

    def _recurs(self, row: Record) -> bool:
        """Return whether most of a row's words in the numeric columns come again further down, as answers do."""
        texts = self.numeric_cells(row)[1]
        later = {text for other in self.below(row)[MAX_UNITS_ROWS:] for text in self.numeric_cells(other)[1]}
        return 2 * sum(text in later for text in texts) > len(texts)

    def _describes_columns(self, header: Record, row: Record) -> bool:
        """Return whether a row holds units or question texts.

        A first observation may be all words, such as "refused", so words in the numeric columns are not enough.
        """
        numbers, texts = self.numeric_cells(row)
        if numbers or not texts or len(row.fields) != self.width or self._recurs(row):
            return False
        labels = {at: field.strip() for at, field in enumerate(row.fields[:SAMPLED_COLUMNS]) if at not in self.numeric}
        observations = [
            other.fields for other in self.below(row) if len(other.fields) == self.width and self.looks_like_data(other)
        ]
        if _count_matches(_UNITS_HEADING, labels.values()):
            return True
        if _is_named_like(observations, labels):
            return False
        if 2 * _count_matches(_UNIT, texts) > len(texts) or _repeats_a_name(header, row):
            return True
        if _count_matches(_PLACEHOLDER, texts) or len(set(texts)) < 2:
            return False
        observations_have_names = any(all(fields[at].strip() for fields in observations) for at in labels)
        lacks_its_name = observations_have_names and not any(labels.values())
        return lacks_its_name or 2 * _count_matches(_QUESTION, texts) > len(texts)


def _answers_by_column(rows: list[Record]) -> dict[int, set[str]]:
    """Return the distinct cells of each column that holds a few recurring words, by the column's position."""
    distinct = (set(map(str.strip, cells)) for cells in zip(*(row.fields[:SAMPLED_COLUMNS] for row in rows)))
    return {
        at: cells
        for at, cells in enumerate(distinct)
        if len(cells) <= min(MAX_WORDS, len(rows) / 2) and not all(is_number_like(cell) for cell in cells if cell)
    }


def _asks_questions(row: Record, answers: dict[int, set[str]]) -> bool:
    """Return whether a row has a question of its own, and no answer, above each of several columns of answers."""
    cells = [row.fields[at].strip() for at in answers]
    are_new = all(cell and cell not in own for cell, own in zip(cells, answers.values()))
    return are_new and len(set(cells)) >= MIN_ITEMS and 2 * _count_matches(_QUESTION, cells) > len(cells)


def join_header(lines: Sequence[Record]) -> Record:
    """Return a header of several lines as one record, with the parts of each column's name joined by spaces.

    The blank cells at the top of a column continue the headings to their left, as merged cells do.
    """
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


def is_second_header(rows: list[Record]) -> bool:
    """Return whether the first row's numbers are monotonic, and each is far from the other values in its column."""
    numeric_columns = []
    for cells in zip(*(row.fields[:SAMPLED_COLUMNS] for row in rows[:20])):
        values = _plain_values(cells)
        if len(values) == len(cells) and len(values) > 3:
            numeric_columns.append(values)
    distant = [first for first, *rest in numeric_columns if _is_far_from(first, rest)]
    return len(distant) >= max(3, len(numeric_columns) - 1) and _is_monotonic(distant)


def hash_skipped_rows(skipped: Sequence[Row], data: Sequence[Row]) -> tuple[str, ...]:
    """Return hashes of the first `_MAX_HASHED_LINES` rows skipped below the header, with "" for any also in `data`."""
    data_hashes = set(map(_hash_row, data)) if skipped else set()
    return tuple("" if digest in data_hashes else digest for digest in map(_hash_row, skipped[:_MAX_HASHED_LINES]))


def count_rows_to_skip(stored_parsing: Parsing, names: Row, rows: Sequence[Row], style: NumberStyle) -> int:
    """Return the number of rows at the top of a new file that `apply` should skip.

    A row is skipped if its hash is that of a line which the fit skipped, or if the row is plainly not data. No more
    rows are skipped than the fit skipped.
    """
    variables = set(stored_parsing.variables)
    positions = [at for at, name in enumerate(names) if name.strip() in variables] or range(1, len(names))
    unused = list(stored_parsing.skipped_lines)
    for count, row in enumerate(rows[: len(unused)]):
        if _hash_row(row) in unused:
            unused.remove(_hash_row(row))
        elif _may_be_data(row, positions, style):
            return count
    return min(len(rows), len(stored_parsing.skipped_lines))


def _may_be_data(row: Row, positions: Sequence[int], style: NumberStyle) -> bool:
    """Return whether a row could be an observation of the variables at these positions.

    A row of totals is not one, nor is a row with a caption such as "Codes:" or with text for every variable.
    """
    if row and re.fullmatch(rf"{TOTAL_LABEL}|\D+:", row[0].strip(), re.IGNORECASE):
        return False
    missing = style.missing
    present = [cell for at in positions if at < len(row) and (cell := row[at].strip()).lower() not in missing]
    return not present or any(map(style.is_value, present))


def _hash_row(row: Row) -> str:
    """Return the hash of a row's non-missing values. Numbers are respelt, since formats write them differently."""
    missing = NumberStyle().missing
    fields = [field.strip() for field in row if field.strip().lower() not in missing]
    return digest_of("\t".join(repr(float(field)) if re.fullmatch(PLAIN, field) else field for field in fields))


def _plain_values(fields: Iterable[str]) -> list[float]:
    """Return the values of those fields that are plain numbers, with either decimal mark."""
    texts = (field.strip().replace(",", ".") for field in fields)
    return [float(text) for text in texts if re.fullmatch(PLAIN, text)]


def _is_monotonic(values: list[float]) -> bool:
    """Return whether there are two or more values, which strictly increase or strictly decrease."""
    increasing = all(earlier < later for earlier, later in pairwise(values))
    decreasing = all(earlier > later for earlier, later in pairwise(values))
    return len(values) > 1 and (increasing or decreasing)


def _is_far_from(value: float, others: list[float]) -> bool:
    """Return whether the value is more than twice the others' range away from the middle of that range."""
    low = min(others)
    high = max(others)
    return abs(2 * value - high - low) > 4 * (high - low)


def _are_years(values: list[float]) -> bool:
    """Return whether there are values, and all of them are whole numbers that could be years."""
    return bool(values) and all(value.is_integer() and 1800 < value < 2200 for value in values)


def _is_title(record: Record) -> bool:
    """Return whether a record is a single field that is not a number, as a title above a table is."""
    return len(record.fields) == 1 and not is_number_like(record.fields[0].strip())


def _are_adjacent_and_alike(upper: Record, lower: Record) -> bool:
    """Return whether one record directly follows the other, and has as many fields."""
    return upper.stop == lower.start and len(upper.fields) == len(lower.fields)


def _is_named_like(observations: list[list[str]], labels: dict[int, str]) -> bool:
    """Return whether one of a row's `labels`, keyed by column, differs from an observation's only in its digits."""

    def shape(text: str) -> str:
        return re.sub("[0-9]+", "0", text.strip())

    return any(shape(text) == shape(fields[at]) for at, text in labels.items() if text for fields in observations)


def _repeats_a_name(header: Record, row: Record) -> bool:
    """Return whether some field of the row repeats the name above it, as "Start Date" does below "StartDate"."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text).casefold()

    return any(letters(name) and letters(name) == letters(field) for name, field in zip(header.fields, row.fields))


def _count_matches(pattern: str, texts: Iterable[str]) -> int:
    """Return the number of texts that the pattern matches whole."""
    return sum(1 for text in texts if re.fullmatch(pattern, text))
