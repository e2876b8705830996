"""The one place that decides how a text file is laid out, from its first lines and the user's flags."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise, takewhile

from dimred_cli.core.errors import NoRows
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.core.options import InputOptions
from dimred_cli.core.results.table import numbered
from dimred_cli.core.words import counted, listing
from dimred_cli.sources.cells.numbers import NumberStyle
from dimred_cli.sources.cells.sampling import Judged, judge, style_from
from dimred_cli.sources.columns.names import RENAME, column_names
from dimred_cli.sources.columns.wording import with_questions
from dimred_cli.sources.skipped import marks_of
from dimred_cli.sources.text.layout.delimiters import choose_dialect, delimiter_in_words
from dimred_cli.sources.text.layout.headers import HeaderFinder, is_second_header
from dimred_cli.sources.text.layout.parts import Parts, with_header, without_header
from dimred_cli.sources.text.layout.sample import filled_records, first_records
from dimred_cli.sources.text.layout.spanning import lines_for_distinct_names
from dimred_cli.sources.text.records import Dialect, Record, is_comment, is_remark, lines_of

_MOST_LINES = 2_000
_SMALLEST_TRIANGLE = 4
# Excel's way to declare a delimiter, as in "sep=;".
_DECLARATION = r'"?sep=([^\w"])"?[\s,;]*'


@frozen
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
    notices: tuple[Notice, ...]


@frozen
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


@frozen
class _Heading:
    """The names of the columns, lined up with the fields of the rows."""

    fields: list[str]
    width: int
    # Whether each row begins with a name for which the header has no field.
    has_row_names: bool = False


def detect_layout(text: bytes, whole: bool, name: str, unit: str, options: InputOptions) -> Layout:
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
        records_from = partial(head.records_from, dialect, _MOST_LINES + (options.skip_after_header or 0))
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
        notices=tuple(doubt for doubt in (header_doubt, row_doubt, _doubt_about_triangle(name, parts.rows)) if doubt),
    )


def _preamble(head: _Head, options: InputOptions) -> tuple[int, str | None]:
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


def _is_preamble(line: str, options: InputOptions) -> bool:
    """Where there is no header, the first row may have a name that begins with #."""
    if options.no_header:
        return is_remark(re.split(r"[\s,;|]+", line.strip()))
    return is_comment(line)


def _body(head: _Head, skipped: int) -> bytes:
    body = b"".join(head.lines[skipped : skipped + _MOST_LINES])
    if body.strip():
        return body
    if skipped:
        raise NoRows(f"{head.name} has no rows below the skipped lines.")
    raise NoRows(f"{head.name} has no rows: it is empty.")


def _header(finder: HeaderFinder, head: _Head, skipped: int, dialect: Dialect, options: InputOptions) -> Record:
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


def _doubt_about_header(head: _Head, parts: Parts, heading: _Heading, options: InputOptions) -> Notice | None:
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
    return Notice("header-looks-like-data", message)


def _doubt_about_first_row(head: _Head, parts: Parts, options: InputOptions) -> Notice | None:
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
    return Notice("row-looks-like-header", message)


def _doubt_about_triangle(name: str, rows: list[Record]) -> Notice | None:
    grows_by_one = all(below.filled_width == above.filled_width + 1 for above, below in pairwise(rows))
    if len(rows) < _SMALLEST_TRIANGLE or not grows_by_one:
        return None
    message = f"{name} is a triangle, but was analysed as rows of data. If it holds correlations, add --matrix --n N."
    return Notice("looks-like-matrix", message)


def _continues_header(finder: HeaderFinder, header: Record, rows: list[Record]) -> bool:
    """Whether the first row alone holds years, below headings that each stand over several columns."""
    has_blanks = not all(field.strip() for field in header.fields[1 : rows[0].filled_width])
    holds_years = finder.looks_like_data(rows[0]) and not finder.is_observation(rows[0])
    return has_blanks and holds_years and all(map(finder.is_observation, rows[1:3]))


def _remedy_for_names(finder: HeaderFinder, parts: Parts, header_doubt: Notice | None) -> str:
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
