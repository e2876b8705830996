"""Detection of a text file's layout from its first lines and the options: its dialect, its header and its first row."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from dimred_cli.core.errors import NoRows
from dimred_cli.core.options import Options
from dimred_cli.core.table import numbered
from dimred_cli.core.text import counted, listing, quoted
from dimred_cli.core.warnings import Finding, Setting
from dimred_cli.readers.csv_header import (
    HeaderFinder,
    count_rows_to_skip,
    hash_skipped_rows,
    is_second_header,
    join_header,
)
from dimred_cli.readers.csv_records import (
    DELIMITERS,
    Dialect,
    Record,
    detect_dialect,
    is_comment,
    split_lines,
    starts_like_comment,
    take_sample,
)
from dimred_cli.readers.inference import Inference, Sample, infer_columns, label_with_questions, style_from
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.recoding import with_recoding
from dimred_cli.readers.selection import column_names
from dimred_cli.readers.source import Metadata

_MAX_SAMPLED_LINES = 2_000
_MIN_TRIANGLE_ROWS = 4
# Excel's way to declare a delimiter, as in "sep=;".
_DECLARATION = r'"?sep=([^\w"])"?[\s,;]*'


class Layout(NamedTuple):
    """Everything that a parser needs to know to read any chunk of a text file."""

    name: str
    # What messages count: "line", or "row" for a workbook's sheet.
    unit: str
    dialect: Dialect
    newline: bytes
    # The number of fields in a row. Those beyond `names` are empty, and are left by trailing delimiters.
    width: int
    names: tuple[str, ...]
    # Where the first row of data is, in bytes from 0 and in lines or rows from 1.
    data_offset: int
    data_line: int
    # The mean length of the sampled rows.
    row_bytes: float
    # The positions of the numeric columns, among the columns that were sampled.
    numeric: tuple[int, ...]
    # The number of non-blank lines that are skipped between the header and the first row.
    lines_skipped: int
    # The number of leading rows that have no number at all, and that --skip-after-header could skip.
    leading_text_rows: int
    style: NumberStyle
    # The numeric columns that a plain float parser cannot read.
    formatted: frozenset[str]


class _Head(NamedTuple):
    """A file's first lines, with their line ends."""

    name: str
    unit: str
    lines: list[bytes]
    # Whether the file ends with these lines.
    is_complete: bool

    def place(self, record: Record) -> str:
        """Return where a record is, such as "data.csv, line 3"."""
        return f"{self.name}, {self.unit} {record.start + 1}"


class _Sections(NamedTuple):
    """A file's first records, divided into the header, the lines below it that are not data, and the rows."""

    # A header of several lines is joined into one record.
    header: Record | None
    header_rows: int
    # The lines that --skip-after-header or a model skips.
    skipped: list[Record]
    # The lines that were detected as units or question texts.
    units: list[Record]
    rows: list[Record]
    # A finder whose numeric columns and width are those of `rows`.
    finder: HeaderFinder


def detect_layout(
    text: bytes, is_complete: bool, name: str, unit: str, options: Options
) -> tuple[Layout, Metadata, Sample]:
    """Return the layout, the metadata and the first cells of a file that begins with `text`, whole lines of UTF-8.

    `is_complete` says that the text is the whole file, and `unit` is what messages count: "line" or "row".
    Raise NoRows if there is no row of data.
    """
    bom = BOM_UTF8 if text.startswith(BOM_UTF8) else b""
    head = _Head(name, unit, text[len(bom) :].splitlines(keepends=True), is_complete)
    preamble, declared_delimiter = _read_preamble(head, options)
    body = b"".join(head.lines[preamble : preamble + _MAX_SAMPLED_LINES])
    if not body.strip():
        raise NoRows(f"{name} has no rows{' below the skipped lines' if preamble else ': it is empty'}.")
    dialect = detect_dialect(body, options.delimiter or declared_delimiter)

    records = dialect.first_records(body, preamble)
    if not records:
        raise NoRows(f"{name} has no rows: its fields are all empty.")
    finder = HeaderFinder(records, style_from(options, dialect.delimiter))
    sections = _divide_records(head, preamble, dialect, finder, options)
    rows = sections.rows
    if not rows:
        raise NoRows(f"{name} has a header but no rows{' below the skipped lines' if sections.skipped else ''}.")

    headings, width, has_row_names = _align_header(sections)
    header_finding = (
        _repeated_names_finding(head, finder, sections, options)
        or _header_warning(head, sections, headings, options)
        or _first_row_warning(head, sections, options)
        or _leading_text_finding(head, sections, options)
    )
    names, name_notes = column_names(headings, name)
    sample, inference = _infer_from_rows(head, rows, names, with_recoding(finder.style, options, names))
    columns, style, formatted, number_notes = inference
    if skipped_rows := [row.fields for row in sections.skipped if len(row.fields) >= len(names)]:
        columns = label_with_questions(columns, skipped_rows, finder.style)

    above = head.lines[: rows[0].start]
    # One row of a sheet may span several lines.
    count_above = len(above) if unit == "line" else len(list(dialect.records(split_lines(b"".join(above)))))
    has_line_feeds = any(head.lines[row.stop - 1].endswith(b"\n") for row in rows)
    layout = Layout(
        name=name,
        unit=unit,
        dialect=dialect,
        newline=b"\r" if b"\r" in body and not has_line_feeds else b"\n",
        width=width,
        names=tuple(names),
        data_offset=len(bom) + sum(map(len, above)),
        data_line=count_above + 1,
        row_bytes=sum(map(len, head.lines[rows[0].start : rows[-1].stop])) / len(rows),
        numeric=tuple(sections.finder.numeric),
        lines_skipped=len(sections.skipped) + len(sections.units) if sections.header else rows[0].start,
        leading_text_rows=_count_leading_text_rows(sections),
        style=style,
        formatted=formatted,
    )
    metadata = Metadata(
        name,
        columns,
        notes=(*_layout_notes(layout, sections, has_row_names), *name_notes, *number_notes),
        warnings=tuple(filter(None, (header_finding, _triangle_warning(name, rows)))),
        style=style,
        skipped_line_hashes=hash_skipped_rows([row.fields for row in sections.skipped], [row.fields for row in rows]),
        lines_skipped=layout.lines_skipped,
        skips_top_with="skip_after_header" if sections.header else "skip_rows",
    )
    return layout, metadata, sample


def _read_preamble(head: _Head, options: Options) -> tuple[int, str | None]:
    """Return --skip-rows, or else the number of leading blank, comment and "sep=" lines, and any declared delimiter."""
    if options.skip_rows is not None:
        return options.skip_rows, None
    declared = None
    for at, line in enumerate(map(bytes.decode, head.lines)):
        if declaration := re.fullmatch(_DECLARATION, line):
            declared = declared or declaration[1]
        elif line.strip():
            # Where there is no header, the first row may have a name that begins with #.
            skip = is_comment(re.split(r"[\s,;|]+", line.strip())) if options.no_header else starts_like_comment(line)
            if not skip:
                return at, declared
    return len(head.lines), declared


def _divide_records(head: _Head, preamble: int, dialect: Dialect, finder: HeaderFinder, options: Options) -> _Sections:
    """Return a file's first records, below `preamble` lines, as its header, skipped lines, units and data rows."""
    if options.no_header:
        rows = finder.without_titles() if options.skip_rows is None else finder.records
        return _Sections(header=None, header_rows=0, skipped=[], units=[], rows=rows, finder=finder)

    header = finder.records[0] if options.skip_rows is not None else _find_header(head, preamble, dialect, finder)
    stored_parsing = options.stored_parsing
    asked = options.skip_after_header
    header_rows = options.header_rows or finder.header_rows_for_model(header, stored_parsing)
    max_skipped = len(stored_parsing.skipped_lines) if asked is None else asked
    skipped = []
    rows = finder.below(header)
    if header_rows > 1 or max_skipped:
        # The skipped lines may fill the whole sample, so the records are read again from the top of the header.
        first = finder.header_start(header, header_rows, max_skipped)
        text = b"".join(head.lines[first.stop : first.stop + _MAX_SAMPLED_LINES + (asked or 0)])
        records = dialect.nonblank_records(text, first.stop)
        header = join_header([first, *islice(records, header_rows - 1)])
        below = [*islice(records, max_skipped), *take_sample(records)]
        fields = [row.fields for row in below]
        count = count_rows_to_skip(stored_parsing, header.fields, fields, finder.style) if asked is None else asked
        skipped = below[:count]
        rows = below[count:]
        finder = HeaderFinder([header, *rows], finder.style)
    units = finder.units_rows(header, rows) if asked is None and not options.transpose else []
    return _Sections(header, header_rows, skipped, units, rows[len(units) :], finder)


def _find_header(head: _Head, preamble: int, dialect: Dialect, finder: HeaderFinder) -> Record:
    """Return the one line that is most probably the header. Some programs write it as the last line of comments."""
    header = finder.find_header()
    if not finder.looks_like_data(header):
        return header
    comment = None
    if preamble and header is finder.records[0]:
        comment = next(dialect.nonblank_records(head.lines[preamble - 1].lstrip(b"# "), preamble - 1), None)
    return finder.better_header(header, comment)


def _align_header(sections: _Sections) -> tuple[list[str], int, bool]:
    """Return a heading for each column, the number of fields in a row, and whether rows begin with R's row names."""
    header = sections.header
    width = sections.finder.width
    regular = [row for row in sections.rows if len(row.fields) == width]
    used = max((row.trimmed_width for row in regular), default=0)
    if header is None:
        return numbered("V", used), width, False
    first_fields_differ = len({row.fields[0] for row in regular}) == len(regular)
    if len(header.fields) == width - 1 and used == width and first_fields_differ:
        return ["", *header.fields], width, True
    if header.trimmed_width <= width and used <= len(header.fields):
        return header.fields[: max(header.trimmed_width, used)], width, False
    # The rows disagree with the header, and the parser will report the first row that does.
    return header.fields, len(header.fields), False


def _infer_from_rows(head: _Head, rows: list[Record], names: list[str], style: NumberStyle) -> tuple[Sample, Inference]:
    """Return the cells of the sampled rows that have the right width, and the kinds and number style that they show."""
    regular = [row for row in rows if row.trimmed_width <= len(names) <= len(row.fields)]
    sample: Sample = dict(zip(names, zip(*(row.fields for row in regular))))
    if not regular:
        # Every column passes for numeric, so that the parser goes on to report the first faulty line.
        sample = dict.fromkeys(names, ("0",))
    is_every_row = head.is_complete and not any(line.strip() for line in head.lines[rows[-1].stop :])
    return sample, infer_columns(sample, style, is_every_row, lambda row: head.place(regular[row]))


def _count_leading_text_rows(sections: _Sections) -> int:
    """Return the number of rows below the header before the first that has a number, or 0 if there is no header."""
    if sections.header is None:
        return 0
    return len(list(takewhile(lambda row: not sections.finder.numeric_cells(row)[0], sections.rows)))


def _header_warning(head: _Head, sections: _Sections, headings: list[str], options: Options) -> Finding | None:
    """Return a warning if the line that was taken as the header looks like data."""
    header = sections.header
    if header is None or options.transpose:
        return None
    if not sections.finder.looks_like_data(header) or sections.finder.has_numbers_for_names(header):
        return None
    message = (
        f"{head.place(header)} was taken as the header, but it looks like data "
        f"({listing(headings, 3)}). If it is, add --no-header."
    )
    return Finding("header-looks-like-data", message, remedy=(Setting("no_header"),))


def _first_row_warning(head: _Head, sections: _Sections, options: Options) -> Finding | None:
    """Return a warning if the first row of data looks like a header, or like the header's second line."""
    header = sections.header
    if header is None or sections.header_rows > 1 or options.transpose or options.skip_after_header is not None:
        return None
    row = sections.rows[0]
    if _continues_header(sections.finder, header, sections.rows):
        flag = Setting("header_rows", "2")
    elif options.skip_rows is None and is_second_header(sections.rows) and sections.finder.has_numbers_for_names(row):
        flag = Setting("skip_rows", str(row.start))
    else:
        return None
    message = (
        f"{head.place(row)} was taken as data, but it looks like a header "
        f"({listing(filter(None, row.fields), 4)}). If it is, add {flag}."
    )
    return Finding("row-looks-like-header", message, remedy=(flag,))


def _leading_text_finding(head: _Head, sections: _Sections, options: Options) -> Finding | None:
    """Return a finding for `inspect` if the first rows hold only words, such as types. A fit stops at their cells."""
    rows = sections.rows[: _count_leading_text_rows(sections)]
    if options.command != "inspect" or len(rows) == len(sections.rows) or not sections.finder.are_labels(rows):
        return None
    flag = Setting("skip_after_header", str(len(sections.skipped) + len(sections.units) + len(rows)))
    message = (
        f"{head.place(rows[0])} has no numbers ({listing(filter(None, rows[0].fields), 4)}). If it is not data, add "
        f"{flag}. If it is, add --na for each word."
    )
    return Finding("not-a-number", message, remedy=(flag,), stops=True)


def _continues_header(finder: HeaderFinder, header: Record, rows: list[Record]) -> bool:
    """Return whether the first row alone holds years, below headings that each span several columns."""
    has_blanks = not all(field.strip() for field in header.fields[1 : rows[0].trimmed_width])
    holds_years = finder.looks_like_data(rows[0]) and not finder.is_observation(rows[0])
    return has_blanks and holds_years and all(map(finder.is_observation, rows[1:3]))


def _triangle_warning(name: str, rows: list[Record]) -> Finding | None:
    """Return a warning if there are four rows or more, each one field longer than the last, as in a printed matrix."""
    grows_by_one = all(below.trimmed_width == above.trimmed_width + 1 for above, below in pairwise(rows))
    if len(rows) < _MIN_TRIANGLE_ROWS or not grows_by_one:
        return None
    message = f"{name} is a triangle, but was analysed as rows of data. If it holds correlations, add --matrix --n N."
    return Finding("looks-like-matrix", message)


def _repeated_names_finding(head: _Head, finder: HeaderFinder, sections: _Sections, options: Options) -> Finding | None:
    """Return a finding if the header has repeated names, which a header of several lines would make distinct."""
    header = sections.header
    if header is None or options.header_rows or sections.header_rows > 1:
        return None
    names = [name for name in map(str.strip, header.fields) if name]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    # A survey may use one name twice, and then has the questions below it.
    is_occasional = 4 * (len(names) - len(set(names))) < len(names) and all(a != b for a, b in pairwise(names))
    if not repeated or (is_occasional and (sections.units or sections.skipped)):
        return None
    lines = finder.suggest_header_rows(header)
    if not lines:
        return None
    flag = Setting("header_rows", str(lines))
    positions = listing(str(at) for at, name in enumerate(header.fields, 1) if name.strip() == repeated[0])
    message = (
        f"{head.name}: columns {positions} are each named {quoted(repeated[0])}. If the header spans {lines} lines, "
        f"add {flag}; if not, add --header-rows 1."
    )
    return Finding("row-looks-like-header", message, tuple(repeated), (flag,), stops=True)


def _layout_notes(layout: Layout, sections: _Sections, has_row_names: bool) -> Iterator[str]:
    """Yield a phrase for the report about each way in which the file differs from a plain CSV file."""
    unit = layout.unit
    delimiter = layout.dialect.delimiter
    if delimiter != "," and layout.width > 1 and unit == "line":
        yield f"fields separated by {DELIMITERS.get(delimiter, quoted(delimiter))}"
    if sections.header is None:
        yield "no header"
    if has_row_names:
        yield "row names in the first column"
    top = sections.header or sections.rows[0]
    if top.start:
        yield f"{counted(top.start, unit)} above the {'header' if sections.header else 'data'} skipped"
    if sections.header_rows > 1:
        yield f"a header of {sections.header_rows} {unit}s"
    if sections.skipped:
        first = listing(filter(None, sections.skipped[0].fields), 3)
        yield f"{counted(len(sections.skipped), unit)} below the header ({first}) skipped"
    for row in sections.units:
        yield f"{unit} {row.start + 1} ({listing(filter(None, row.fields), 3)}) skipped as units"
