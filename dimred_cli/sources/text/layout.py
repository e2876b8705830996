"""The one place that decides how a text file is laid out, from its first lines and the user's flags."""

import re
from codecs import BOM_UTF8
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from dimred_cli.core.errors import DataError
from dimred_cli.core.notices import Notice
from dimred_cli.core.options import InputOptions
from dimred_cli.core.table import numbered
from dimred_cli.core.words import counted, listing, quoted
from dimred_cli.sources.base import column_names
from dimred_cli.sources.cells.numbers import is_number_like
from dimred_cli.sources.cells.sampling import Judged, judge, sample_rows, style_from
from dimred_cli.sources.text.headers import MOST_UNITS_ROWS, HeaderFinder
from dimred_cli.sources.text.records import Dialect, Record, invalid_line, is_comment

# In order of precedence. Spaces also occur inside fields, so they need stronger evidence.
_DELIMITERS = {"\t": ("tabs", 1), ",": ("commas", 1), ";": ("semicolons", 1), "|": ("bars", 1), " ": ("spaces", 0.5)}


@dataclass(frozen=True)
class Layout:
    name: str
    # "line", or "row" for a sheet.
    unit: str
    dialect: Dialect
    newline: bytes
    # Fields in a row. Those beyond `names` are empty, left by a trailing separator.
    width: int
    names: list[str]
    data_offset: int
    data_line: int
    row_bytes: float
    judged: Judged
    notes: list[str]
    notices: list[Notice]


def detect_layout(head: bytes, whole: bool, name: str, unit: str, options: InputOptions) -> Layout:
    """`head` is valid UTF-8 that ends with a line, and is the `whole` file if that is short."""
    offset = len(BOM_UTF8) if head.startswith(BOM_UTF8) else 0
    raw = head[offset:].splitlines(keepends=True)
    first, delimiter = options.skip_rows or 0, options.delimiter
    while first < len(raw) and options.skip_rows is None:
        line = raw[first].decode()
        if declared := re.fullmatch(r'"?sep=([^\w"])"?[\s,;]*', line):
            delimiter = delimiter or declared[1]
        elif line.strip() and not is_comment(line):
            break
        first += 1
    body = b"".join(raw[first : first + 2_000])
    if not body.strip():
        raise DataError(f"{name} has no rows{' below the skipped lines' if first else ': it is empty'}.")

    delimiter = delimiter or _likeliest_delimiter(body)
    dialect = Dialect(
        delimiter, padded=delimiter != " " and f"{delimiter} ".encode() in _first_full_line(body, delimiter)
    )
    records = _sample(dialect, body, first)
    if not records:
        raise DataError(f"{name} has no rows: its fields are all empty.")
    width = _usual_width(records)
    style = style_from(options, delimiter)
    finder = HeaderFinder(records, width, style.missing)
    notes, notices = [], []

    header = None if options.no_header else records[0] if options.skip_rows is not None else finder.header()
    if header and options.skip_rows is None and finder.looks_like_data(header):
        comment = raw[first - 1].lstrip(b"# ") if first and header is records[0] else b""
        header = finder.header_instead(header, _sample(dialect, comment, first - 1))
    rows = finder.below(header) if header else records if options.skip_rows is not None else finder.without_titles()
    units = finder.units_rows(rows) if header and not options.transpose else []
    rows = rows[len(units) :]
    if not rows:
        raise DataError(f"{name} has a header but no rows.")

    if header is None:
        names = numbered("V", max(record.filled_width for record in rows if len(record.fields) == width))
    else:
        fields, width, row_names = _aligned(header, rows, width)
        if row_names:
            notes.append("row names in the first column")
        if finder.looks_like_data(header) and not finder.has_numbers_for_names(header) and not options.transpose:
            message = (
                f"{name}, {unit} {header.start + 1} was taken as the header, but it looks like data "
                f"({listing(fields, 3)}). If it is, add --no-header."
            )
            notices.append(Notice("header-looks-like-data", message))
        remedy = "If that line is data, add --no-header." if notices else "Rename one of them."
        names = column_names(fields, name, remedy)

    if header and not options.transpose and options.skip_rows is None and finder.is_second_header(rows):
        message = (
            f"{name}, {unit} {rows[0].start + 1} was taken as data, but it looks like a header "
            f"({listing(rows[0].fields, 4)}). If it is, add --skip-rows {rows[0].start}."
        )
        notices.append(Notice("row-looks-like-header", message))
    if skipped := (header or rows[0]).start:
        notes.append(f"{counted(skipped, unit)} above the {'header' if header else 'data'} skipped")
    notes += [f"{unit} {row.start + 1} ({listing(filter(None, row.fields), 3)}) skipped as units" for row in units]
    if delimiter != "," and width > 1 and unit == "line":
        notes.insert(0, f"fields separated by {_DELIMITERS.get(delimiter, (quoted(delimiter),))[0]}")

    complete = whole and not any(line.strip() for line in raw[rows[-1].stop :])
    regular = [row for row in rows if row.filled_width <= len(names) <= len(row.fields)]
    judged = judge(
        dict(zip(names, zip(*(row.fields for row in regular)) if regular else [("0",)] * len(names))),
        style,
        complete,
        lambda row, _: f"{name}, {unit} {regular[row].start + 1}",
    )
    start = rows[0].start
    return Layout(
        name=name,
        unit=unit,
        dialect=dialect,
        newline=b"\n"
        if b"\n" in b"".join(line[-1:] for line in (raw[row.stop - 1] for row in rows)) or b"\r" not in body
        else b"\r",
        width=width,
        names=names,
        data_offset=offset + sum(map(len, raw[:start])),
        data_line=start + 1
        if unit == "line"
        else sum(1 for _ in dialect.records(dialect.lines(b"".join(raw[:start])))) + 1,
        row_bytes=sum(map(len, raw[start : rows[-1].stop])) / len(rows),
        judged=judged,
        notes=notes + judged.notes,
        notices=notices,
    )


def squared_off(text: bytes, delimiter: str | None) -> bytes:
    """A lower triangle's short lines, filled with missing values to the length of its last line."""
    lines = text.rstrip().splitlines()
    if len(lines) < 2 or invalid_line(text) is not None:
        return text
    dialect = Dialect(delimiter or _likeliest_delimiter(b"\n".join(lines[-1:] * 3)))
    fields = [records[0].fields if (records := _sample(dialect, line, 0)) else [] for line in lines]
    filler = f"{dialect.delimiter}NA".encode()
    return b"".join(
        line
        + filler
        * (len(fields[-1]) - len(own))
        * (len(own) > 0 and bool(is_number_like(last := own[-1].strip()) or last in ("-", "--", "–", "—")))
        + b"\n"
        for line, own in zip(lines, fields)
    )


def _sample(dialect: Dialect, body: bytes, first_line: int) -> list[Record]:
    records: list[Record] = []
    for record in dialect.records(dialect.lines(dialect.tidied(body))):
        if not record.blank:
            records.append(Record(record.start + first_line, record.stop + first_line, record.fields))
            if len(records) > sample_rows(len(record.fields)) + MOST_UNITS_ROWS:
                break
    return records


def _first_full_line(body: bytes, delimiter: str) -> bytes:
    """Outside its quotes, the line with the most delimiters among the first few."""
    lines = (re.sub(rb'"[^"]*"', b"", line) for line in islice(body.splitlines(), 20))
    return max(lines, key=lambda line: line.count(delimiter.encode()))


def _usual_width(records: list[Record]) -> int:
    """Weighted by fields, so that a few rows of data outvote many short lines of preamble."""
    widths = Counter(len(record.fields) for record in records[1:] or records)
    return max(widths, key=lambda width: (widths[width] * min(width, 4), width == len(records[0].fields), width))


def _likeliest_delimiter(body: bytes) -> str:
    """The one that cuts the lines evenly and leaves the most numbers."""
    lines = [line.strip().decode() for line in body.splitlines()[:100] if line.strip()]
    if "," not in lines[0] and all(is_number_like(line) for line in lines[1:]) and not is_number_like(lines[0]):
        # One column, in which any comma is a decimal mark.
        return "\t" if len(lines) > 1 or "\t" in lines[0] else ";" if ";" in lines[0] else ","
    # Under a header that only spaces divide, commas are decimal marks.
    spaced_header = (
        "," not in lines[0] and not re.search(rb"[\t;|]", body) and len(lines[0].split()) == len(lines[-1].split())
    )
    scores = {",": 0.0}
    for delimiter, (_, weight) in _DELIMITERS.items():
        weight = 0.95 if delimiter == " " and spaced_header else weight
        if delimiter.encode() not in body or (weight < 1 and max(scores.values()) >= weight):
            continue
        records = _sample(Dialect(delimiter), body, 0)
        if records and (width := _usual_width(records)) > 1:
            even = [record for record in records if len(record.fields) == width]
            cells = [field.strip() for record in even[-20:] for field in record.fields[:200] if field.strip()]
            numbers = sum(bool(is_number_like(cell)) for cell in cells) / max(len(cells), 1)
            scores[delimiter] = weight * (numbers + 0.01) * len(even) / len(records)
    best = max(scores.values())
    return next(delimiter for delimiter in _DELIMITERS if scores.get(delimiter) == best)


def _aligned(header: Record, rows: list[Record], width: int) -> tuple[list[str], int, bool]:
    """The header's names, the fields in a row, and whether the rows begin with a name that the header lacks."""
    even = [row for row in rows if len(row.fields) == width]
    filled = max((row.filled_width for row in even), default=0)
    if len(header.fields) == width - 1 and filled == width and len({row.fields[0] for row in even}) == len(even):
        return ["", *header.fields], width, True
    if header.filled_width <= width and filled <= len(header.fields):
        return header.fields[: max(header.filled_width, filled)], width, False
    # The rows disagree with the header, and the reader will name the first that does.
    return header.fields, len(header.fields), False
