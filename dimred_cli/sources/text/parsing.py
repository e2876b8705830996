"""One piece of delimited text to an Arrow table. Irregular text is mended first, or refused with its line."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_LINE_BYTES
from dimred_cli.core.words import counted
from dimred_cli.sources.base import CutInsideQuotes, Piece, Raw, Request
from dimred_cli.sources.blocks import without_na
from dimred_cli.sources.cells.numbers import MISSING
from dimred_cli.sources.text.layout import Layout
from dimred_cli.sources.text.records import Record, invalid_line, is_comment
from dimred_cli.sources.text.splitting import Fields

# Arrow converts a block column by column, which is fastest while the block stays in the cache.
_BLOCK_BYTES = 512 << 10
_BLOCK_ROWS = 256
_MANY_COLUMNS = 1_000
# Splitting loads pyarrow.compute, which a small file would not repay.
_WORTH_SPLITTING = 1 << 19


def count_lines(data: bytes, newline: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == newline[0]))


def encoding_error(place: str, encoding: str | None) -> DataError:
    return DataError(
        f"{place} is not {encoding or 'UTF-8'} text. Say how it was saved, for example --encoding cp949 "
        "(Korean), cp1252 (Western European) or utf-16; if it is not text at all, use --input-format."
    )


@dataclass(frozen=True)
class Parser:
    """A layout and a request, with Arrow's options for them worked out once."""

    layout: Layout
    request: Request
    # Set once the quick way has met text that it cannot convert, since a file with some has more.
    irregular: list[bool] = field(default_factory=list)

    @cached_property
    def fields(self) -> dict[str, str]:
        """Positional names, since Arrow mishandles odd ones. A trailing separator's field is read to check it."""
        positions = {name: str(position) for position, name in enumerate(self.layout.names)}
        return {name: positions[name] for name in self.request.names}

    @cached_property
    def spare(self) -> list[str]:
        return [str(position) for position in range(len(self.layout.names), self.layout.width)]

    @cached_property
    def direct(self) -> tuple[str, ...]:
        """The columns that are wanted as numbers only, and are written as Arrow reads them."""
        as_text = {*self.request.texts, *self.request.labels, *self.layout.judged.unusual}
        return tuple(name for name in self.request.numbers if name not in as_text)

    @cached_property
    def _positions(self) -> tuple[Array, dict[str, int]]:
        """Of the direct columns, and of the others."""
        direct = set(self.direct)
        others = {name: int(at) for name, at in self.fields.items() if name not in direct}
        return np.array([int(self.fields[name]) for name in self.direct]), others

    def split(self, data: bytes) -> tuple[pa.Table, Array] | None:
        """The other columns as text and the direct ones as a matrix, if the quick way can read this piece."""
        layout, style = self.layout, self.layout.judged.style
        plain = (style.decimal or style.presumed.get(".")) == "." and not (layout.dialect.padded or self.spare)
        if self.irregular or not plain or not self.direct or len(data) < _WORTH_SPLITTING:
            return None
        fields, (direct, others) = Fields.of(data, layout.dialect.separator, layout.width), self._positions
        try:
            if fields is None or (numbers := fields.numbers(direct)) is None:
                return None
        except pa.ArrowInvalid:
            self.irregular.append(True)
            return None
        # The column of nulls gives a table without texts its length.
        columns = [*map(fields.texts, others.values()), pa.nulls(len(numbers))]
        return pa.Table.from_arrays(columns, [*others, ""]).select(range(len(others))), numbers

    @cached_property
    def typed(self) -> arrow_csv.ConvertOptions:
        style = self.layout.judged.style
        direct = set(self.direct)
        nulls = {form for text in (*MISSING, *style.na) for form in (text, text.lower(), text.upper())}
        if len(direct) > _MANY_COLUMNS:
            # Arrow builds a lookup of these for each column. A rarer spelling is still read, by the slower way.
            nulls = {"", "NA", *style.na}
        return self._converting(direct, null_values=sorted(nulls), decimal_point=style.decimal or ".")

    @cached_property
    def textual(self) -> arrow_csv.ConvertOptions:
        return self._converting(set())

    @cached_property
    def quoted_na(self) -> arrow_csv.ConvertOptions:
        return self._converting(set(), null_values=["NA"], strings_can_be_null=True, quoted_strings_can_be_null=False)

    def _converting(self, direct: set[str], **settings: object) -> arrow_csv.ConvertOptions:
        types = {field: pa.float64() if name in direct else pa.string() for name, field in self.fields.items()}
        types |= dict.fromkeys(self.spare, pa.string())
        return arrow_csv.ConvertOptions(column_types=types, include_columns=list(types), check_utf8=False, **settings)

    def read(self, data: bytes, converting: arrow_csv.ConvertOptions) -> pa.Table | None:
        quotes = b'"' in data
        block = max(_BLOCK_BYTES, _BLOCK_ROWS * self.layout.row_bytes) if converting is self.typed else len(data) + 1
        try:
            return arrow_csv.read_csv(
                pa.py_buffer(data),
                arrow_csv.ReadOptions(
                    column_names=list(map(str, range(self.layout.width))),
                    use_threads=False,
                    block_size=int(min(block, len(data) + 1)),
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.layout.dialect.separator, quote_char=quotes and '"', newlines_in_values=quotes
                ),
                converting,
            )
        except pa.ArrowInvalid:
            return None

    def table(self, data: bytes) -> pa.Table | None:
        """None if some row has the wrong number of fields."""
        style = self.layout.judged.style
        # Arrow would take a point for the decimal mark, which this file has not yet shown.
        undecided = not (style.decimal or style.presumed) and b"." in data
        table = None if undecided else self.read(data, self.typed)
        return self.read(data, self.textual) if table is None else table


class TextPiece(Piece):
    """Whole lines of a file."""

    parser: Parser
    # Whether the data ends with this piece.
    last: bool

    @abstractmethod
    def data(self) -> bytes: ...

    @abstractmethod
    def first_line(self) -> int: ...

    def length_of(self, lines: int) -> int:
        return sum(map(len, self.data().splitlines(keepends=True)[:lines]))

    def read(self) -> Iterator[Raw]:
        parser, layout = self.parser, self.parser.layout
        data = self.data()
        if (line := invalid_line(data)) is not None:
            raise encoding_error(self._line(line), None)
        data = layout.dialect.tidied(data)
        if split := parser.split(data):
            table, numbers = split
        else:
            (data, table), numbers = self._parsed(data), None
            if table is None:
                return
        labels = {name: without_na(table[name].combine_chunks()) for name in parser.request.labels}
        # The search for one byte is much the faster, and most pieces end there.
        if labels and b'"' in data and b'"NA"' in data and (strict := parser.read(data, parser.quoted_na)) is not None:
            labels = {name: strict[parser.fields[name]].combine_chunks() for name in labels}
        converted = None if numbers is None else (parser.direct, numbers)
        yield Raw(table, self.place, layout.judged.style, labels, converted)

    def _parsed(self, data: bytes) -> tuple[bytes, pa.Table | None]:
        """The text as it was finally read, and its rows if it has any."""
        parser = self.parser
        table = parser.table(data)
        if table is None or not self._is_regular(data, table):
            if not (data := self._mended(data)):
                return data, None
            table = parser.table(data)
        if table is None:
            raise DataError(f"{self._line(0)} and the lines after it cannot be read as a table. Check their quotes.")
        table = table.select(range(len(parser.fields))).rename_columns(list(parser.fields))
        return data, _trimmed(table) if parser.layout.dialect.padded else table

    def place(self, row: int, column: str | None = None) -> str:
        dialect = self.parser.layout.dialect
        for ordinal, record in enumerate(dialect.records(dialect.lines(dialect.tidied(self.data())))):
            row -= self._is_data(record)
            if row < 0:
                return self._line(record.start if self.parser.layout.unit == "line" else ordinal)
        return self.parser.layout.name

    def _line(self, offset: int) -> str:
        return f"{self.parser.layout.name}, {self.parser.layout.unit} {self.first_line() + offset}"

    def _is_data(self, record: Record) -> bool:
        comment = len(record.fields) != self.parser.layout.width and record.fields and is_comment(record.fields[0])
        return not (record.blank or comment)

    def _is_regular(self, data: bytes, table: pa.Table) -> bool:
        """Whether Arrow's rows are the data's: one to a line, none of them blank, none with a value to spare."""
        layout = self.parser.layout
        if b'"' in data:
            lines = count_lines(data, layout.newline) + (not data.endswith(layout.newline))
            last_line = data[data.rfind(layout.newline, 0, -1) + 1 :].decode()
            if lines != len(table) or any(
                record.unclosed for record in layout.dialect.records(layout.dialect.lines(last_line.encode()))
            ):
                return False
        if any(cell.strip() for field in self.parser.spare for cell in table[field].unique().to_pylist()):
            return False
        # A blank row leaves a null in every numeric column, so most pieces need no search.
        if any(
            pa.types.is_floating(field.type) and not table[at].null_count for at, field in zip(range(50), table.schema)
        ):
            return True
        blank = rb'[ \t"' + re.escape(layout.dialect.separator.encode()) + rb"]++(?:[\r\n]|\Z)"
        return not (re.match(blank, data) or re.search(layout.newline + blank, data))

    def _mended(self, data: bytes) -> bytes:
        """Without blank rows and comments, and with each row's trailing separators made alike."""
        layout = self.parser.layout
        dialect, named = layout.dialect, len(layout.names)
        lines, kept = dialect.lines(data), []
        for record in dialect.records(lines):
            own = lines[record.start : record.stop]
            if record.unclosed and not self.last and sum(map(len, own)) < MAX_LINE_BYTES:
                raise CutInsideQuotes(record.start)
            if record.unclosed or (len(own) > 1 and not dialect.padded and not dialect.is_well_quoted(own)):
                raise DataError(
                    f"{self._line(record.start)} opens a quote that is not properly closed. "
                    "Correct the quotes, or check that the file is complete."
                )
            if not self._is_data(record):
                continue
            if record.filled_width > named or len(record.fields) < named:
                raise self._ragged(record, ends_file=self.last and record.stop > len(lines) - 20)
            text = "".join(own).rstrip("\r\n")
            if len(record.fields) > named:
                text = text.rsplit(dialect.separator, len(record.fields) - named)[0]
            kept.append(text + dialect.separator * (layout.width - named) + "\n")
        return "".join(kept).encode()

    def _ragged(self, record: Record, ends_file: bool) -> DataError:
        fields, expected = len(record.fields), len(self.parser.layout.names)
        remedy = "Correct the line, or set --delimiter or --skip-rows if the layout was misjudged."
        if fields > expected:
            remedy = "Quote any value that holds the separator, or set --delimiter or --skip-rows."
        elif ends_file:
            remedy = "Correct the line, check that the file is complete, or use --skip-footer for notes at its end."
        counts = f"{counted(fields, 'field')} {'of' if fields < expected else 'instead of'} {expected}"
        return DataError(f"{self._line(record.start)} has {counts}. {remedy}")


def _trimmed(table: pa.Table) -> pa.Table:
    import pyarrow.compute as pc

    columns = [pc.utf8_trim(column, " ") if column.type == pa.string() else column for column in table.columns]
    return pa.Table.from_arrays(columns, table.column_names)
