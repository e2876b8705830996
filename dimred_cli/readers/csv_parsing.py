"""Parsing of one chunk of delimited text.

Regular text, with one row on each line, is read by the compiled kernel or else by Arrow. Irregular text, which Arrow
would misread, is first repaired line by line, or is refused with its line number.
"""

import re
from collections.abc import Callable
from functools import cached_property, partial
from io import BufferedIOBase
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv as arrow_csv

from dimred_cli.core.limits import MAX_LINE_BYTES
from dimred_cli.core.text import counted
from dimred_cli.core.warnings import AnalysisWarning, Finding, Setting
from dimred_cli.kernel.text import NO_MARK, TableFormat, read_table
from dimred_cli.readers.bad_cells import control_character_advice
from dimred_cli.readers.batches import na_to_null
from dimred_cli.readers.csv_layout import Layout
from dimred_cli.readers.csv_records import Record, count_lines, is_comment, split_lines
from dimred_cli.readers.numbers import MISSING
from dimred_cli.readers.source import CutInsideQuotes, Numbers, Request

# Both parsers convert a block of text column by column, which is fastest while the block stays in the cache. A block
# of long rows is larger, so that it has enough rows to repay each column's fixed cost.
_KERNEL_BLOCK_BYTES = 256 << 10
_KERNEL_BLOCK_ROWS = 16
_ARROW_BLOCK_BYTES = 512 << 10
_ARROW_BLOCK_ROWS = 256
_MANY_COLUMNS = 1_000
# A faulty line within this many lines of the end of the file may be a footnote.
_FOOTER_LINES = 20

# A sentence on how to skip a line, and the flag for that unless it could discard rows of data.
SkipAdvice = tuple[str, tuple[Setting, ...]]


class RepairedText(NamedTuple):
    """Text in which every line is a row, with what was found while it was repaired."""

    text: bytes
    # About the first quoted field that seems to contain rows.
    warnings: tuple[AnalysisWarning, ...]
    # The function that describes the first line that could not be repaired. It may read the file again.
    bad_line: Callable[[], Finding] | None


class Parser:
    """Reads the requested columns from chunks of normalized text. Its settings are worked out once for a whole pass."""

    def __init__(self, layout: Layout, request: Request) -> None:
        self.layout = layout
        self.is_tolerant = request.tolerant
        self._labels = request.labels
        positions = {name: position for position, name in enumerate(layout.names)}
        # Arrow mishandles some column names, so it is given each requested column's position as its name.
        self._fields = {name: str(positions[name]) for name in request.names}
        # The fields that trailing delimiters leave are read only to check that they are empty.
        self._trailing_fields = [str(position) for position in range(len(layout.names), layout.width)]
        needs_text = {*request.texts, *request.labels, *layout.formatted}
        # Plain numeric columns are parsed straight to floats, and all other columns are read as text.
        self._floats = tuple(name for name in request.numbers if name not in needs_text)
        self._texts = [name for name in self._fields if name in needs_text]

    def read_with_kernel(self, file: BufferedIOBase, size: int) -> tuple[pa.Table, Numbers, bytes] | None:
        """Return the text columns and the plain numeric columns of the next `size` bytes, and their non-ASCII parts.

        Return None if the kernel is not in use or declines the text, which Arrow must then read.
        """
        read = read_table(file, size, self._kernel_format)
        if read is None:
            return None
        # The column of nulls gives the table its length even if there are no text columns.
        table = pa.Table.from_arrays([*read.texts, pa.nulls(len(read.numbers))], [*self._texts, ""])
        texts = self._trim_padding(table.select(range(len(read.texts))))
        return texts, Numbers(self._floats, read.numbers, totals=read.totals), read.non_ascii

    def table(self, data: bytes) -> pa.Table | None:
        """Return the requested and the trailing fields as Arrow reads them, or None if a row has the wrong width."""
        style = self.layout.style
        # Arrow would take a point for the decimal mark, which this file has not yet shown it to be.
        is_ambiguous = not style.decimal and not style.default_decimal and b"." in data
        if not is_ambiguous:
            block_bytes = int(max(_ARROW_BLOCK_BYTES, _ARROW_BLOCK_ROWS * self.layout.row_bytes))
            table = self._read_with_arrow(data, self._options_with_floats, block_bytes)
            if table is not None:
                return table
        return self._read_with_arrow(data, self._options_all_text)

    def is_regular(self, data: bytes, table: pa.Table) -> bool:
        """Return whether Arrow's `table` has the data's true rows: one to a line, none too long, and none blank."""
        if b'"' in data and not _has_one_row_to_a_line(data, table, self.layout):
            return False
        trailing_cells = (cell for field in self._trailing_fields for cell in table[field].unique().to_pylist())
        if any(cell.strip() for cell in trailing_cells):
            return False
        return not _has_blank_row(data, table, self.layout)

    def requested_columns(self, table: pa.Table) -> pa.Table:
        """Return Arrow's table without its trailing fields and padding, and under the columns' own names."""
        return self._trim_padding(table.select(range(len(self._fields))).rename_columns(list(self._fields)))

    def labels(self, text: Callable[[], bytes], table: pa.Table) -> dict[str, pa.Array]:
        """Return the label columns of the `table` read from the `text`, in which NA is null unless it is in quotes."""
        labels = {name: na_to_null(table[name].combine_chunks()) for name in self._labels}
        if any(label.null_count for label in labels.values()) and b'"NA"' in (data := text()):
            exact = self._read_with_arrow(data, self._options_with_unquoted_na_as_null)
            if exact is not None:
                return {name: exact[self._fields[name]].combine_chunks() for name in self._labels}
        return labels

    @cached_property
    def _kernel_format(self) -> TableFormat:
        """Return the file's layout and the requested columns, in the form that the C++ parser takes."""
        layout = self.layout
        style = layout.style
        named = len(layout.names)
        return TableFormat(
            block_bytes=int(max(_KERNEL_BLOCK_BYTES, _KERNEL_BLOCK_ROWS * layout.row_bytes)),
            delimiter=layout.dialect.separator.encode(),
            mark=(style.decimal or ".").encode() if style.decimal or style.default_decimal else NO_MARK,
            width=layout.width,
            named=named,
            # Spaces inside quotes are not rewritten as the separator, so they cannot be counted.
            suspicious_delimiters=0 if layout.dialect.delimiter == " " else 2 * (named - 1),
            missing_spellings=tuple(spelling.encode(errors="surrogateescape") for spelling in sorted(style.missing)),
            numbers=tuple(int(self._fields[name]) for name in self._floats),
            texts=tuple(int(self._fields[name]) for name in self._texts),
        )

    @cached_property
    def _options_with_floats(self) -> arrow_csv.ConvertOptions:
        """Return the options with which Arrow itself parses the numeric columns as floats."""
        style = self.layout.style
        if len(self._floats) > _MANY_COLUMNS:
            # Arrow builds a lookup table of these for each column. A rarer spelling is still read, slowly, as text.
            nulls = {"", "NA", *style.na}
        else:
            nulls = {form for text in (*MISSING, *style.na) for form in (text, text.lower(), text.upper())}
        return self._convert_options(set(self._floats), null_values=sorted(nulls), decimal_point=style.decimal or ".")

    @cached_property
    def _options_all_text(self) -> arrow_csv.ConvertOptions:
        """Return the options with which Arrow reads every requested column as text."""
        return self._convert_options(set())

    @cached_property
    def _options_with_unquoted_na_as_null(self) -> arrow_csv.ConvertOptions:
        """Return the options with which Arrow reads text, taking NA for a missing value unless it is in quotes."""
        return self._convert_options(
            set(), null_values=["NA"], strings_can_be_null=True, quoted_strings_can_be_null=False
        )

    def _convert_options(self, floats: set[str], **settings: object) -> arrow_csv.ConvertOptions:
        """Return Arrow's options for reading the columns named in `floats` as numbers, and the others as text."""
        types = {field: pa.float64() if name in floats else pa.string() for name, field in self._fields.items()}
        types |= dict.fromkeys(self._trailing_fields, pa.string())
        return arrow_csv.ConvertOptions(column_types=types, include_columns=list(types), check_utf8=False, **settings)

    def _read_with_arrow(
        self, data: bytes, convert_options: arrow_csv.ConvertOptions, block_bytes: int | None = None
    ) -> pa.Table | None:
        """Return Arrow's table, or None if Arrow refuses the text. Without `block_bytes`, the text is one block."""
        everything = len(data) + 1
        read_options = arrow_csv.ReadOptions(
            column_names=[str(position) for position in range(self.layout.width)],
            use_threads=False,
            block_size=min(block_bytes or everything, everything),
        )
        has_quotes = b'"' in data
        parse_options = arrow_csv.ParseOptions(
            delimiter=self.layout.dialect.separator,
            quote_char='"' if has_quotes else False,
            newlines_in_values=has_quotes,
        )
        try:
            return arrow_csv.read_csv(pa.py_buffer(data), read_options, parse_options, convert_options)
        except pa.ArrowInvalid:
            return None

    def _trim_padding(self, table: pa.Table) -> pa.Table:
        """Return the table without the spaces around its strings, if the dialect pads its fields."""
        if not self.layout.dialect.padded:
            return table
        import pyarrow.compute as pc

        columns = [pc.utf8_trim(column, " ") if column.type == pa.string() else column for column in table.columns]
        return pa.Table.from_arrays(columns, table.column_names)


def _has_one_row_to_a_line(data: bytes, table: pa.Table, layout: Layout) -> bool:
    """Return whether the table has a row for each line of the data, and the last line leaves no quote open."""
    lines = count_lines(data, layout.newline)
    if not data.endswith(layout.newline):
        lines += 1
    if lines != len(table):
        return False
    last_line = data[data.rfind(layout.newline, 0, -1) + 1 :]
    return not any(record.unclosed for record in layout.dialect.records(split_lines(last_line)))


def _has_blank_row(data: bytes, table: pa.Table, layout: Layout) -> bool:
    """Return whether some line of the data holds only delimiters, spaces and quotes."""
    # A blank row leaves a null in every numeric column of the table, so most chunks need no search.
    first_fields = enumerate(islice(table.schema, 50))
    if any(pa.types.is_floating(field.type) and not table[at].null_count for at, field in first_fields):
        return False
    blank = rb'[ \t"' + re.escape(layout.dialect.separator.encode()) + rb"]++(?:[\r\n]|\Z)"
    return bool(re.match(blank, data) or re.search(layout.newline + blank, data))


def is_row(record: Record, layout: Layout) -> bool:
    """Return whether a record is a row, though perhaps a faulty one, and is neither blank nor a comment.

    A record with exactly the width of a row is never a comment.
    """
    return not record.is_blank and (len(record.fields) == layout.width or not is_comment(record.fields))


def has_right_width(record: Record, layout: Layout) -> bool:
    """Return whether a record has a field for each column, and nothing beyond the last."""
    return record.trimmed_width <= len(layout.names) <= len(record.fields)


def holds_numbers(record: Record, layout: Layout) -> bool:
    """Return whether a record has a number or a word of --levels in a numeric column (any, if its width is wrong)."""
    fields = record.fields
    if len(fields) == layout.width:
        fields = [fields[at] for at in layout.numeric]
    return any(layout.style.is_value(field.strip()) for field in fields)


def repair_text(
    data: bytes, layout: Layout, is_last: bool, place: Callable[[int], str], advice: Callable[[int], SkipAdvice]
) -> RepairedText:
    """Return the text without blank rows, comments and bad lines, and with the same trailing delimiters on every row.

    A quote left open at the end raises CutInsideQuotes unless `is_last`, which says that the file ends with this text.
    `place` describes where the line at a position is, and `advice` says how to skip the record at a position.
    """
    lines = split_lines(data)
    rows: list[str] = []
    warnings: tuple[AnalysisWarning, ...] = ()
    bad_line = None
    follows_skipped_line = False
    for at, record in enumerate(layout.dialect.records(lines)):
        own_lines = lines[record.start : record.stop]
        if record.unclosed and not is_last and sum(map(len, own_lines)) < MAX_LINE_BYTES:
            raise CutInsideQuotes(record.start)
        if _is_badly_quoted(record, own_lines, layout):
            bad_line = bad_line or partial(_bad_quote_finding, place, record.start)
            break
        if not is_row(record, layout):
            follows_skipped_line = True
            continue
        if not has_right_width(record, layout):
            is_near_end = is_last and record.stop > len(lines) - _FOOTER_LINES
            is_footnote = is_near_end and not any(_looks_like_row(line, layout) for line in lines[record.stop :])
            may_be_no_row = follows_skipped_line or is_footnote or not holds_numbers(record, layout)
            skipping = partial(advice, at) if may_be_no_row else None
            bad_line = bad_line or partial(_wrong_width_finding, place, record, len(layout.names), skipping)
            if follows_skipped_line and rows:
                # What follows a blank line and a title is another table.
                break
            continue
        if not warnings and len(own_lines) > 1:
            extra_rows = sum(_looks_like_row(line, layout) for line in own_lines) - 1
            if extra_rows > 0:
                warnings = (_quoted_rows_warning(place(record.start), extra_rows),)
        follows_skipped_line = False
        rows.append(_pad_to_width(record, own_lines, layout))
    return RepairedText("".join(rows).encode(), warnings, bad_line)


def _is_badly_quoted(record: Record, lines: list[str], layout: Layout) -> bool:
    """Return whether a record leaves a quote open, or spans several `lines` that a strict parser refuses.

    Only a record of several lines is checked strictly, because a stray quote there may have joined several rows.
    """
    if record.unclosed:
        return True
    return len(lines) > 1 and not layout.dialect.padded and not layout.dialect.is_well_quoted(lines)


def _looks_like_row(line: str, layout: Layout) -> bool:
    """Return whether a line, with its quotes ignored, has the width of a row and only numbers where rows have them."""
    dialect = layout.dialect
    # `str.split` counts the separator of normalized text as a space too.
    fields = line.split() if dialect.delimiter == " " else line.split(dialect.separator)
    if not len(layout.names) <= len(fields) <= layout.width:
        return False
    cells = [fields[at].strip().strip('"') for at in layout.numeric if at < len(fields)]
    missing = layout.style.missing
    present = [cell for cell in cells if cell.lower() not in missing]
    return bool(present) and all(map(layout.style.is_value, present))


def _pad_to_width(record: Record, lines: list[str], layout: Layout) -> str:
    """Return the text of a record, with trailing delimiters added or removed to give it the layout's width."""
    separator = layout.dialect.separator
    named = len(layout.names)
    text = "".join(lines).rstrip("\r\n")
    if len(record.fields) > named:
        text = text.rsplit(separator, len(record.fields) - named)[0]
    return text + separator * (layout.width - named) + "\n"


def _quoted_rows_warning(place: str, rows: int) -> AnalysisWarning:
    """Return the warning for a quoted field that seems to have taken in this many further rows."""
    return AnalysisWarning(
        "quoted-rows",
        f"{place} opens a quote that takes in what looks like {counted(rows, 'more row')}, as one field. "
        "If the quotes are ditto or inch marks, replace them; if the field is right, add --allow quoted-rows.",
    )


def _bad_quote_finding(place: Callable[[int], str], line: int) -> Finding:
    """Return the finding for the line at this position, which opens a quote and does not close it."""
    message = (
        f"{place(line)} opens a quote that is not properly closed. Correct the quotes, or check that the file is "
        "complete."
    )
    return Finding("bad-line", message, stops=True)


def _wrong_width_finding(
    place: Callable[[int], str], record: Record, expected: int, skipping: Callable[[], SkipAdvice] | None
) -> Finding:
    """Return the finding for a line with too many or too few fields. `skipping` is given if it may not be a row."""
    if len(record.fields) > expected:
        fault = f"instead of {expected}. Quote any value that holds the separator"
    else:
        fault = f"of {expected}. Correct the line"
    how_to_skip, remedy = skipping() if skipping else ("", ())
    if advice := f"{control_character_advice(''.join(record.fields))} {how_to_skip}".strip():
        fault += f", or check that the file is complete. {advice}"
    else:
        fault += ", or set --delimiter or --skip-rows if the layout was misjudged."
    message = f"{place(record.start)} has {counted(len(record.fields), 'field')} {fault}"
    return Finding("bad-line", message, remedy=remedy, stops=True)
