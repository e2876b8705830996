"""Text that Arrow would misread is mended, or refused with its line."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import pyarrow as pa
import pyarrow.csv as arrow_csv

from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_LINE_BYTES
from dimred_cli.core.text import counted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.kernel.text import NO_MARK, TableFormat, read_table
from dimred_cli.readers.batches import without_na
from dimred_cli.readers.csv_layout import Layout
from dimred_cli.readers.csv_records import Record, count_filled_lines, count_lines, is_remark, lines_of
from dimred_cli.readers.numbers import MISSING, control_character_advice
from dimred_cli.readers.source import CutInsideQuotes, Numbers, Request

# PART: Lines among the rows that may be no rows, or may hide some: what to tell the user of each.


def footer_advice(lines: Sequence[str], records: Sequence[Record], at: int, layout: Layout, rest: bytes | None) -> str:
    """Return how to leave out a record, and all below it. `rest` is the text after these lines, if known."""
    while at and not holds_numbers(records[at - 1], layout):
        # A second table's title belongs to it.
        at -= 1
    if rest is None:
        return "If the table ends above it, use --skip-footer with the number of filled lines from there on."
    count = count_filled_lines("".join(lines[records[at].start :]).encode() + rest)
    return f"If the table ends above it, leave out the rest with --skip-footer {count}."


def holds_numbers(record: Record, layout: Layout) -> bool:
    """Whether it has a number where the rows have theirs, or anywhere if it is not as wide as they are."""
    fields = record.fields
    if len(fields) == layout.width:
        fields = [fields[at] for at in layout.numeric]
    return any(layout.judged.style.is_value(field.strip()) for field in fields)


def swallowed_rows(lines: Sequence[str], layout: Layout) -> int:
    """Return how many rows one record's lines would be, less one, if their quotes were ordinary characters."""
    if len(lines) < 2:
        return 0
    return max(0, sum(is_like_a_row(line, layout) for line in lines) - 1)


def quoted_rows_warning(place: str, rows: int) -> AnalysisWarning:
    return AnalysisWarning(
        "quoted-rows",
        f"{place} opens a quote that takes in what looks like {counted(rows, 'more row')}, as one field. "
        "If the quotes are ditto or inch marks, replace them; if the field is right, add --allow quoted-rows.",
    )


def is_like_a_row(line: str, layout: Layout) -> bool:
    dialect = layout.dialect
    # Python counts the separator of tidied text as a space too.
    fields = line.split() if dialect.delimiter == " " else line.split(dialect.separator)
    if not len(layout.names) <= len(fields) <= layout.width:
        return False
    cells = [fields[at].strip().strip('"') for at in layout.numeric if at < len(fields)]
    style = layout.judged.style
    missing = style.missing
    filled = [cell for cell in cells if cell.lower() not in missing]
    return bool(filled) and all(map(style.is_value, filled))


# PART: Regular delimited text to columns, by the kernel where it can and otherwise by Arrow.


# Arrow converts a block column by column, which is fastest while the block stays in the cache.
_BATCH_BYTES = 512 << 10
_BATCH_ROWS = 256
_MANY_COLUMNS = 1_000


@dataclass(frozen=True)
class Parser:
    """A layout and a request, with Arrow's options for them worked out once."""

    layout: Layout
    request: Request

    @cached_property
    def fields(self) -> dict[str, str]:
        """Return each requested column's name for Arrow. That is its position, since Arrow mishandles odd names."""
        positions = {name: str(position) for position, name in enumerate(self.layout.names)}
        return {name: positions[name] for name in self.request.names}

    @cached_property
    def spare(self) -> list[str]:
        """Return the fields that trailing separators leave. They are read only to check that they are empty."""
        return [str(position) for position in range(len(self.layout.names), self.layout.width)]

    @cached_property
    def direct(self) -> tuple[str, ...]:
        """Return the columns that are wanted as numbers only, and are written as programs write them."""
        as_text = {*self.request.texts, *self.request.labels, *self.layout.judged.unusual}
        return tuple(name for name in self.request.numbers if name not in as_text)

    def by_kernel(self, data: bytes) -> tuple[pa.Table, Numbers, bool] | None:
        """Return the other columns as text, the direct ones, and whether all is ASCII; or None if Arrow must read."""
        read = read_table(data, self._table_format)
        if read is None:
            return None
        # The column of nulls gives a table without texts its length.
        table = pa.Table.from_arrays([*read.texts, pa.nulls(len(read.numbers))], [*self._indirect, ""])
        return self._unpadded(table.select(range(len(read.texts)))), Numbers(self.direct, read.numbers), read.is_ascii

    @cached_property
    def _indirect(self) -> list[str]:
        direct = set(self.direct)
        return [name for name in self.fields if name not in direct]

    @cached_property
    def _table_format(self) -> TableFormat:
        layout = self.layout
        style = layout.judged.style
        named = len(layout.names)
        return TableFormat(
            delimiter=layout.dialect.separator.encode(),
            mark=(style.decimal or ".").encode() if style.decimal or style.presumed else NO_MARK,
            width=layout.width,
            named=named,
            # Spaces inside quotes are not rewritten as the separator, so they cannot be counted.
            suspicious_delimiters=0 if layout.dialect.delimiter == " " else 2 * (named - 1),
            gaps=tuple(spelling.encode(errors="surrogateescape") for spelling in sorted(style.missing)),
            numbers=tuple(int(self.fields[name]) for name in self.direct),
            texts=tuple(int(self.fields[name]) for name in self._indirect),
        )

    def table(self, data: bytes) -> pa.Table | None:
        """Return the requested and the spare fields, or None if some row has the wrong number of fields."""
        style = self.layout.judged.style
        # Arrow would take a point for the decimal mark, which this file has not yet shown.
        undecided = not style.decimal and not style.presumed and b"." in data
        if not undecided:
            batch_bytes = max(_BATCH_BYTES, _BATCH_ROWS * self.layout.row_bytes)
            table = self._read(data, self._with_numbers, int(batch_bytes))
            if table is not None:
                return table
        return self._read(data, self._all_as_text)

    def requested_columns(self, table: pa.Table) -> pa.Table:
        """Return the table without its spare fields and padding, under the columns' own names."""
        return self._unpadded(table.select(range(len(self.fields))).rename_columns(list(self.fields)))

    def _unpadded(self, table: pa.Table) -> pa.Table:
        return _trimmed(table) if self.layout.dialect.padded else table

    def labels(self, data: bytes, table: pa.Table) -> dict[str, pa.Array]:
        """Return the label columns, in which NA is missing unless it is in quotes."""
        names = self.request.labels
        labels = {name: without_na(table[name].combine_chunks()) for name in names}
        if any(label.null_count for label in labels.values()) and b'"NA"' in data:
            strict = self._read(data, self._with_bare_na_as_null)
            if strict is not None:
                return {name: strict[self.fields[name]].combine_chunks() for name in names}
        return labels

    @cached_property
    def _with_numbers(self) -> arrow_csv.ConvertOptions:
        style = self.layout.judged.style
        direct = set(self.direct)
        if len(direct) > _MANY_COLUMNS:
            # Arrow builds a lookup of these for each column. A rarer spelling is still read, by the slower way.
            nulls = {"", "NA", *style.na}
        else:
            nulls = {form for text in (*MISSING, *style.na) for form in (text, text.lower(), text.upper())}
        return self._converting(direct, null_values=sorted(nulls), decimal_point=style.decimal or ".")

    @cached_property
    def _all_as_text(self) -> arrow_csv.ConvertOptions:
        return self._converting(set())

    @cached_property
    def _with_bare_na_as_null(self) -> arrow_csv.ConvertOptions:
        return self._converting(set(), null_values=["NA"], strings_can_be_null=True, quoted_strings_can_be_null=False)

    def _converting(self, numbers: set[str], **settings: object) -> arrow_csv.ConvertOptions:
        types = {field: pa.float64() if name in numbers else pa.string() for name, field in self.fields.items()}
        types |= dict.fromkeys(self.spare, pa.string())
        return arrow_csv.ConvertOptions(column_types=types, include_columns=list(types), check_utf8=False, **settings)

    def _read(
        self, data: bytes, converting: arrow_csv.ConvertOptions, batch_bytes: int | None = None
    ) -> pa.Table | None:
        """Return None if Arrow refuses the text. Without `batch_bytes`, all of it is one block."""
        everything = len(data) + 1
        reading = arrow_csv.ReadOptions(
            column_names=[str(position) for position in range(self.layout.width)],
            use_threads=False,
            block_size=min(batch_bytes or everything, everything),
        )
        has_quotes = b'"' in data
        parsing = arrow_csv.ParseOptions(
            delimiter=self.layout.dialect.separator,
            quote_char='"' if has_quotes else False,
            newlines_in_values=has_quotes,
        )
        try:
            return arrow_csv.read_csv(pa.py_buffer(data), reading, parsing, converting)
        except pa.ArrowInvalid:
            return None


def _trimmed(table: pa.Table) -> pa.Table:
    import pyarrow.compute as pc

    columns = [pc.utf8_trim(column, " ") if column.type == pa.string() else column for column in table.columns]
    return pa.Table.from_arrays(columns, table.column_names)


# PART: Text that Arrow would misread is mended, or refused with its line.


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
) -> tuple[bytes, tuple[AnalysisWarning, ...]]:
    """Return the text without blank rows and comments, and with the rows' trailing separators made alike.

    Also return a notice of the first quotes that seem to swallow rows. `last` says that the file ends with this text.
    `place` says where one of its lines is, and `advice` how to skip one of its records.
    """
    lines = lines_of(data)
    named = len(layout.names)
    rows = []
    warnings: tuple[AnalysisWarning, ...] = ()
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
        if not warnings and (swallowed := swallowed_rows(own_lines, layout)):
            warnings = (quoted_rows_warning(place(record.start), swallowed),)
        after_gap = False
        rows.append(_at_usual_width(record, own_lines, layout))
    return "".join(rows).encode(), warnings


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
