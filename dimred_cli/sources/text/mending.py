"""Text that Arrow would misread is mended, or refused with its line."""

import re
from collections.abc import Callable
from itertools import islice

import pyarrow as pa

from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_LINE_BYTES
from dimred_cli.core.notices import Notice
from dimred_cli.core.words import counted
from dimred_cli.sources.base import CutInsideQuotes
from dimred_cli.sources.cells.numbers import control_character_advice
from dimred_cli.sources.text.layout.deciding import Layout
from dimred_cli.sources.text.parsing import Parser
from dimred_cli.sources.text.records import Record, count_lines, is_remark, lines_of
from dimred_cli.sources.text.strays import holds_numbers, is_like_a_row, quoted_rows_notice, swallowed_rows

# A faulty line as near as this to the end of the file may be a footnote.
_FOOTER_LINES = 20


def is_data(record: Record, layout: Layout) -> bool:
    """Whether it is a row, though it may be a faulty one. A line with the width of a row is never a comment."""
    if record.blank:
        return False
    return len(record.fields) == layout.width or not is_remark(record.fields)


def is_regular(data: bytes, table: pa.Table, parser: Parser) -> bool:
    """Whether Arrow's rows are the data's: one to a line, none with a value to spare, and none blank."""
    layout = parser.layout
    if b'"' in data and not _has_one_row_to_a_line(data, table, layout):
        return False
    spare_cells = (cell for field in parser.spare for cell in table[field].unique().to_pylist())
    if any(cell.strip() for cell in spare_cells):
        return False
    return not _has_blank_row(data, table, layout)


def _has_one_row_to_a_line(data: bytes, table: pa.Table, layout: Layout) -> bool:
    lines = count_lines(data, layout.newline)
    if not data.endswith(layout.newline):
        lines += 1
    if lines != len(table):
        return False
    last_line = data[data.rfind(layout.newline, 0, -1) + 1 :]
    return not any(record.unclosed for record in layout.dialect.records(lines_of(last_line)))


def _has_blank_row(data: bytes, table: pa.Table, layout: Layout) -> bool:
    # A blank row leaves a null in every numeric column, so most pieces need no search.
    first_fields = enumerate(islice(table.schema, 50))
    if any(pa.types.is_floating(field.type) and not table[at].null_count for at, field in first_fields):
        return False
    blank = rb'[ \t"' + re.escape(layout.dialect.separator.encode()) + rb"]++(?:[\r\n]|\Z)"
    return bool(re.match(blank, data) or re.search(layout.newline + blank, data))


def mended(
    data: bytes, layout: Layout, last: bool, place: Callable[[int], str], advice: Callable[[int], str]
) -> tuple[bytes, tuple[Notice, ...]]:
    """Return the text without blank rows and comments, and with the rows' trailing separators made alike.

    Also return a notice of the first quotes that seem to swallow rows. `last` says that the file ends with this text.
    `place` says where one of its lines is, and `advice` how to skip one of its records.
    """
    lines = lines_of(data)
    named = len(layout.names)
    rows = []
    notices: tuple[Notice, ...] = ()
    after_gap = False
    for at, record in enumerate(layout.dialect.records(lines)):
        own_lines = lines[record.start : record.stop]
        if record.unclosed and not last and sum(map(len, own_lines)) < MAX_LINE_BYTES:
            raise CutInsideQuotes(record.start)
        if _is_badly_quoted(record, own_lines, layout):
            raise DataError(
                f"{place(record.start)} opens a quote that is not properly closed. "
                "Correct the quotes, or check that the file is complete."
            )
        if not is_data(record, layout):
            after_gap = True
            continue
        if record.filled_width > named or len(record.fields) < named:
            near_end = last and record.stop > len(lines) - _FOOTER_LINES
            is_footnote = near_end and not any(is_like_a_row(line, layout) for line in lines[record.stop :])
            is_apart = after_gap or is_footnote or not holds_numbers(record, layout)
            remedies = (control_character_advice("".join(record.fields)), advice(at) if is_apart else "")
            raise _wrong_width(place(record.start), len(record.fields), named, " ".join(filter(None, remedies)))
        if not notices and (swallowed := swallowed_rows(own_lines, layout)):
            notices = (quoted_rows_notice(place(record.start), swallowed),)
        after_gap = False
        rows.append(_at_usual_width(record, own_lines, layout))
    return "".join(rows).encode(), notices


def _is_badly_quoted(record: Record, lines: list[str], layout: Layout) -> bool:
    """A stray quote can join several rows into one record, so a record of several lines is checked strictly."""
    if record.unclosed:
        return True
    return len(lines) > 1 and not layout.dialect.padded and not layout.dialect.is_well_quoted(lines)


def _at_usual_width(record: Record, lines: list[str], layout: Layout) -> str:
    separator = layout.dialect.separator
    named = len(layout.names)
    text = "".join(lines).rstrip("\r\n")
    if len(record.fields) > named:
        text = text.rsplit(separator, len(record.fields) - named)[0]
    return text + separator * (layout.width - named) + "\n"


def _wrong_width(place: str, fields: int, expected: int, advice: str) -> DataError:
    if fields > expected:
        fault = f"instead of {expected}. Quote any value that holds the separator"
    else:
        fault = f"of {expected}. Correct the line"
    if advice:
        remedy = f"or check that the file is complete. {advice}"
    else:
        remedy = "or set --delimiter or --skip-rows if the layout was misjudged."
    return DataError(f"{place} has {counted(fields, 'field')} {fault}, {remedy}")
