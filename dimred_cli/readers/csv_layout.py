"""The one place that decides how a text file is laid out, from its first lines and the user's flags."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise, takewhile

from dimred_cli.core.errors import NoRows
from dimred_cli.core.options import Options
from dimred_cli.core.table import numbered
from dimred_cli.core.text import counted, listing, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.csv_header import (
    MAX_UNITS_ROWS,
    HeaderFinder,
    count_known,
    first_line,
    is_second_header,
    joined,
    lines_for_distinct_names,
    marks_of,
    remembered_lines,
    units_rows,
    usual_width,
)
from dimred_cli.readers.csv_records import Dialect, Record, is_comment, is_remark, lines_of
from dimred_cli.readers.inference import Judged, judge, sample_rows, style_from, with_questions
from dimred_cli.readers.names import RENAME, column_names
from dimred_cli.readers.numbers import NumberStyle, is_number_like

# PART: The first records of a text file, by which its layout is judged.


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
        if len(taken) > sample_rows(len(record.fields)) + MAX_UNITS_ROWS:
            break
    return taken


# PART: Choosing what divides the fields of a text file.


# These are in order of precedence.
_DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars", " ": "spaces"}


def delimiter_in_words(delimiter: str) -> str:
    return _DELIMITERS.get(delimiter, quoted(delimiter))


def choose_dialect(text: bytes, delimiter: str | None) -> Dialect:
    """Return the dialect of the text, whose delimiter may be known already."""
    delimiter = delimiter or likeliest_delimiter(text)
    return Dialect(delimiter, padded=delimiter != " " and _is_padded(text, delimiter.encode()))


def likeliest_delimiter(text: bytes) -> str:
    """Return the delimiter that cuts the lines evenly and leaves the most numbers."""
    lines = [line.strip().decode() for line in text.splitlines()[:100] if line.strip()]
    if _is_one_column(lines):
        return _delimiter_of_one_column(lines)
    scores = {",": 0.0}
    is_settled = False
    for delimiter in _DELIMITERS:
        if delimiter.encode() not in text:
            continue
        if delimiter == " " and is_settled:
            # Answers such as "3. yes" would pass for numbers once they were cut at their spaces.
            continue
        weight = _weight_of_spaces(text, lines) if delimiter == " " else 1
        if weight < 1 and max(scores.values()) >= weight:
            # Spaces cannot win, and trying them is slow.
            continue
        if score := _score(text, delimiter, weight):
            scores[delimiter] = score
            is_settled = is_settled or _cuts_better_than_spaces(text, delimiter)
    best = max(scores.values())
    return next(delimiter for delimiter in _DELIMITERS if scores.get(delimiter) == best)


def _cuts_better_than_spaces(text: bytes, delimiter: str) -> bool:
    """Return whether the delimiter cuts a header and its rows alike, and spaces do not cut them into numbers."""
    if b" " not in text:
        return False
    records = first_records(Dialect(delimiter), text)
    width = usual_width(records)
    even = [record for record in records if len(record.fields) == width]
    has_header = not any(is_number_like(field.strip()) for field in even[0].fields)
    # A title or a footnote may be among the lines.
    return has_header and len(records) - len(even) <= len(even) / 4 and _score(text, " ", 1) < 0.5


def _is_one_column(lines: list[str]) -> bool:
    heading, *cells = lines
    return "," not in heading and all(map(is_number_like, cells)) and not is_number_like(heading)


def _delimiter_of_one_column(lines: list[str]) -> str:
    """Any comma below the heading is a decimal mark, so the delimiter must be something else."""
    heading, *cells = lines
    if cells or "\t" in heading:
        return "\t"
    return ";" if ";" in heading else ","


def _weight_of_spaces(text: bytes, lines: list[str]) -> float:
    """Spaces also occur inside fields, so they need stronger evidence, unless nothing else divides the header."""
    nothing_else = "," not in lines[0] and not re.search(rb"[\t;|]", text)
    fits_the_rows = len(lines[0].split()) == len(lines[-1].split())
    return 0.95 if nothing_else and fits_the_rows else 0.5


def _score(text: bytes, delimiter: str, weight: float) -> float:
    """Return the weighted share of numbers among the cells, times the share of rows with the usual width."""
    records = first_records(Dialect(delimiter), text)
    if not records:
        return 0
    width = usual_width(records)
    if width < 2:
        return 0
    even = [record for record in records if len(record.fields) == width]
    cells = [field.strip() for record in even[-20:] for field in record.fields[:200] if field.strip()]
    share_of_numbers = sum(map(is_number_like, cells)) / max(len(cells), 1)
    # The small addition lets evenness decide where there are no numbers.
    return weight * (share_of_numbers + 0.01) * len(even) / len(records)


def _is_padded(text: bytes, delimiter: bytes) -> bool:
    """Whether a space follows a delimiter, outside quotes, in the fullest of the first lines."""
    unquoted = [re.sub(rb'"[^"]*"', b"", line) for line in text.splitlines()[:20]]
    fullest = max(unquoted, key=lambda line: line.count(delimiter))
    return delimiter + b" " in fullest


# PART: Sorting a file's first records into the header, the lines below it that are not data, and rows.


@dataclass(frozen=True)
class Parts:
    # A header of several lines is one record here.
    header: Record | None
    header_lines: int
    # The lines that --skip-after-header or a model names, and those guessed to be units.
    skipped: list[Record]
    units: list[Record]
    rows: list[Record]
    # It knows the numeric columns of the rows.
    finder: HeaderFinder


def without_header(finder: HeaderFinder, options: Options) -> Parts:
    rows = finder.without_titles() if options.skip_rows is None else finder.records
    return Parts(None, 0, [], [], rows, finder)


def with_header(
    finder: HeaderFinder, found: Record, records_from: Callable[[int], Iterator[Record]], options: Options
) -> Parts:
    """`found` is the line likeliest to be the header, and `records_from` reads on from any line."""
    stored_parsing = options.stored_parsing
    asked = options.skip_after_header
    lines = options.header_rows or remembered_lines(finder, found, stored_parsing)
    most_skipped = len(stored_parsing.skipped_lines) if asked is None else asked
    header = found
    skipped = []
    rows = finder.below(found)
    if lines > 1 or most_skipped:
        first = first_line(finder, found, lines, most_skipped)
        records = records_from(first.stop)
        header = joined([first, *islice(records, lines - 1)])
        below = [*islice(records, most_skipped), *enough_of(records)]
        fields = [row.fields for row in below]
        count = count_known(stored_parsing, header.fields, fields, style_from(options)) if asked is None else asked
        skipped = below[:count]
        rows = below[count:]
        finder = finder.of([header, *rows])
    units = units_rows(finder, header, rows) if asked is None and not options.transpose else []
    return Parts(header, lines, skipped, units, rows[len(units) :], finder)


# PART: The one place that decides how a text file is laid out, from its first lines and the user's flags.


_MAX_LINES = 2_000
_SMALLEST_TRIANGLE = 4
# Excel's way to declare a delimiter, as in "sep=;".
_DECLARATION = r'"?sep=([^\w"])"?[\s,;]*'


@dataclass(frozen=True)
class Layout:
    name: str
    # What messages count in: "line", or "row" for a sheet.
    unit: str
    dialect: Dialect
    newline: bytes
    # The fields in a row. Those beyond `names` are empty, left by a trailing separator.
    width: int
    names: tuple[str, ...]
    # Where the first row of data is, in bytes from 0 and in units from 1.
    data_offset: int
    data_line: int
    row_bytes: float
    # The positions of the numeric columns, as far as they are looked at.
    numeric: tuple[int, ...]
    # How many filled lines between the header and the first row are skipped, and how a model knows them again.
    lines_skipped: int
    marks: tuple[str, ...]
    # How many of the first rows have no number at all.
    wordy_rows: int
    judged: Judged
    notes: tuple[str, ...]
    warnings: tuple[AnalysisWarning, ...]


@dataclass(frozen=True)
class _Head:
    """A file's first lines."""

    name: str
    unit: str
    lines: list[bytes]
    # Whether the file ends with them.
    whole: bool

    def place(self, record: Record) -> str:
        return f"{self.name}, {self.unit} {record.start + 1}"

    def records_from(self, dialect: Dialect, most: int, line: int) -> Iterator[Record]:
        return filled_records(dialect, b"".join(self.lines[line : line + most]), line)


@dataclass(frozen=True)
class _Heading:
    """The names of the columns, lined up with the fields of the rows."""

    fields: list[str]
    width: int
    # Whether each row begins with a name for which the header has no field.
    has_row_names: bool = False


def detect_layout(text: bytes, whole: bool, name: str, unit: str, options: Options) -> Layout:
    """Return the layout of a file that begins with `text`: whole lines of UTF-8, which may be the `whole` file."""
    mark = BOM_UTF8 if text.startswith(BOM_UTF8) else b""
    head = _Head(name, unit, text[len(mark) :].splitlines(keepends=True), whole)
    skipped, declared = _preamble(head, options)
    body = _body(head, skipped)
    dialect = choose_dialect(body, options.delimiter or declared)

    records = first_records(dialect, body, skipped)
    if not records:
        raise NoRows(f"{name} has no rows: its fields are all empty.")
    style = style_from(options, dialect.delimiter)
    finder = HeaderFinder(records, style)
    if options.no_header:
        parts = without_header(finder, options)
    else:
        records_from = partial(head.records_from, dialect, _MAX_LINES + (options.skip_after_header or 0))
        parts = with_header(finder, _header(finder, head, skipped, dialect, options), records_from, options)
    if not parts.rows:
        raise NoRows(f"{name} has a header but no rows{' below the skipped lines' if parts.skipped else ''}.")

    heading = _heading(parts)
    header_doubt = _doubt_about_header(head, parts, heading, options)
    row_doubt = _doubt_about_first_row(head, parts, options)
    names = column_names(heading.fields, name, partial(_remedy_for_names, finder, parts, header_doubt))
    judged = _judge_rows(head, parts.rows, names, style)

    if skipped_rows := [row.fields for row in parts.skipped if len(row.fields) >= len(names)]:
        judged = replace(judged, columns=with_questions(judged.columns, names, skipped_rows, style))
    above = head.lines[: parts.rows[0].start]
    sampled = head.lines[parts.rows[0].start : parts.rows[-1].stop]
    return Layout(
        name=name,
        unit=unit,
        dialect=dialect,
        newline=_newline(head, body, parts.rows),
        width=heading.width,
        names=tuple(names),
        data_offset=len(mark) + sum(map(len, above)),
        data_line=_units_in(above, unit, dialect) + 1,
        row_bytes=sum(map(len, sampled)) / len(parts.rows),
        numeric=tuple(parts.finder.numeric),
        lines_skipped=len(parts.skipped) + len(parts.units) if parts.header else parts.rows[0].start,
        marks=marks_of([row.fields for row in parts.skipped], [row.fields for row in parts.rows]),
        wordy_rows=_wordy_rows(parts),
        judged=judged,
        notes=(*_notes(unit, dialect, parts, heading), *judged.notes),
        warnings=tuple(doubt for doubt in (header_doubt, row_doubt, _doubt_about_triangle(name, parts.rows)) if doubt),
    )


def _preamble(head: _Head, options: Options) -> tuple[int, str | None]:
    """Return how many lines to skip at the top, and any delimiter that they declare."""
    if options.skip_rows is not None:
        return options.skip_rows, None
    declared = None
    for skipped, line in enumerate(map(bytes.decode, head.lines)):
        if declaration := re.fullmatch(_DECLARATION, line):
            declared = declared or declaration[1]
        elif line.strip() and not _is_preamble(line, options):
            return skipped, declared
    return len(head.lines), declared


def _is_preamble(line: str, options: Options) -> bool:
    """Where there is no header, the first row may have a name that begins with #."""
    if options.no_header:
        return is_remark(re.split(r"[\s,;|]+", line.strip()))
    return is_comment(line)


def _body(head: _Head, skipped: int) -> bytes:
    body = b"".join(head.lines[skipped : skipped + _MAX_LINES])
    if body.strip():
        return body
    if skipped:
        raise NoRows(f"{head.name} has no rows below the skipped lines.")
    raise NoRows(f"{head.name} has no rows: it is empty.")


def _header(finder: HeaderFinder, head: _Head, skipped: int, dialect: Dialect, options: Options) -> Record:
    """Return the one line that is likeliest to be the header."""
    if options.skip_rows is not None:
        return finder.records[0]
    header = finder.header()
    if not finder.looks_like_data(header):
        return header
    comment = None
    if skipped and header is finder.records[0]:
        comment = _as_record(head, skipped - 1, dialect)
    return finder.header_instead(header, comment)


def _as_record(head: _Head, line: int, dialect: Dialect) -> Record | None:
    """Return a comment line as a record, since some programs write their header as a comment."""
    records = first_records(dialect, head.lines[line].lstrip(b"# "), line)
    return records[0] if records else None


def _heading(parts: Parts) -> _Heading:
    header = parts.header
    width = parts.finder.width
    even = [row for row in parts.rows if len(row.fields) == width]
    filled = max((row.filled_width for row in even), default=0)
    if header is None:
        return _Heading(numbered("V", filled), width)
    first_fields_differ = len({row.fields[0] for row in even}) == len(even)
    if len(header.fields) == width - 1 and filled == width and first_fields_differ:
        return _Heading(["", *header.fields], width, has_row_names=True)
    if header.filled_width <= width and filled <= len(header.fields):
        return _Heading(header.fields[: max(header.filled_width, filled)], width)
    # The rows disagree with the header, and the reader will name the first that does.
    return _Heading(header.fields, len(header.fields))


def _doubt_about_header(head: _Head, parts: Parts, heading: _Heading, options: Options) -> AnalysisWarning | None:
    header = parts.header
    finder = parts.finder
    if header is None or options.transpose:
        return None
    if not finder.looks_like_data(header) or finder.has_numbers_for_names(header):
        return None
    message = (
        f"{head.place(header)} was taken as the header, but it looks like data "
        f"({listing(heading.fields, 3)}). If it is, add --no-header."
    )
    return AnalysisWarning("header-looks-like-data", message)


def _doubt_about_first_row(head: _Head, parts: Parts, options: Options) -> AnalysisWarning | None:
    if parts.header is None or parts.header_lines > 1 or options.transpose or options.skip_after_header is not None:
        return None
    row = parts.rows[0]
    if _continues_header(parts.finder, parts.header, parts.rows):
        flag = "--header-rows 2"
    elif options.skip_rows is None and is_second_header(parts.rows):
        flag = f"--skip-rows {row.start}"
    else:
        return None
    message = (
        f"{head.place(row)} was taken as data, but it looks like a header "
        f"({listing(filter(None, row.fields), 4)}). If it is, add {flag}."
    )
    return AnalysisWarning("row-looks-like-header", message)


def _doubt_about_triangle(name: str, rows: list[Record]) -> AnalysisWarning | None:
    grows_by_one = all(below.filled_width == above.filled_width + 1 for above, below in pairwise(rows))
    if len(rows) < _SMALLEST_TRIANGLE or not grows_by_one:
        return None
    message = f"{name} is a triangle, but was analysed as rows of data. If it holds correlations, add --matrix --n N."
    return AnalysisWarning("looks-like-matrix", message)


def _continues_header(finder: HeaderFinder, header: Record, rows: list[Record]) -> bool:
    """Whether the first row alone holds years, below headings that each stand over several columns."""
    has_blanks = not all(field.strip() for field in header.fields[1 : rows[0].filled_width])
    holds_years = finder.looks_like_data(rows[0]) and not finder.is_observation(rows[0])
    return has_blanks and holds_years and all(map(finder.is_observation, rows[1:3]))


def _remedy_for_names(finder: HeaderFinder, parts: Parts, header_doubt: AnalysisWarning | None) -> str:
    if parts.header and (lines := lines_for_distinct_names(finder, parts.header)):
        return f"If the header spans {lines} lines, add --header-rows {lines}."
    return "If that line is data, add --no-header." if header_doubt else RENAME


def _wordy_rows(parts: Parts) -> int:
    """Without a header, --skip-after-header cannot help."""
    if parts.header is None:
        return 0
    return len(list(takewhile(lambda row: not parts.finder.numeric_cells(row).numbers, parts.rows)))


def _judge_rows(head: _Head, rows: list[Record], names: list[str], style: NumberStyle) -> Judged:
    regular = [row for row in rows if row.filled_width <= len(names) <= len(row.fields)]
    sample: Mapping[str, Sequence[str]]
    if regular:
        columns = zip(*(row.fields for row in regular))
        sample = dict(zip(names, columns))
    else:
        # Every column passes for numeric, so that the reader goes on to name the first faulty line.
        sample = dict.fromkeys(names, ("0",))
    is_every_row = head.whole and not any(line.strip() for line in head.lines[rows[-1].stop :])
    return judge(sample, style, is_every_row, lambda row, _: head.place(regular[row]))


def _newline(head: _Head, body: bytes, rows: list[Record]) -> bytes:
    """Return the byte that ends a line. It is a carriage return only if no row ends with a line feed."""
    has_line_feeds = any(head.lines[row.stop - 1].endswith(b"\n") for row in rows)
    return b"\r" if b"\r" in body and not has_line_feeds else b"\n"


def _units_in(lines: list[bytes], unit: str, dialect: Dialect) -> int:
    """Return how many lines or rows these are. A sheet's row may span several lines."""
    if unit == "line":
        return len(lines)
    return len(list(dialect.records(lines_of(b"".join(lines)))))


def _notes(unit: str, dialect: Dialect, parts: Parts, heading: _Heading) -> list[str]:
    notes = []
    if dialect.delimiter != "," and heading.width > 1 and unit == "line":
        notes.append(f"fields separated by {delimiter_in_words(dialect.delimiter)}")
    if heading.has_row_names:
        notes.append("row names in the first column")
    top = parts.header or parts.rows[0]
    if top.start:
        what = "header" if parts.header else "data"
        notes.append(f"{counted(top.start, unit)} above the {what} skipped")
    if parts.header_lines > 1:
        notes.append(f"a header of {parts.header_lines} {unit}s")
    if parts.skipped:
        first = listing(filter(None, parts.skipped[0].fields), 3)
        notes.append(f"{counted(len(parts.skipped), unit)} below the header ({first}) skipped")
    for row in parts.units:
        filled = listing(filter(None, row.fields), 3)
        notes.append(f"{unit} {row.start + 1} ({filled}) skipped as units")
    return notes
