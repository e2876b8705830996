"""Pieces of delimited text, each of which reads its own rows and can say on which line any of them is."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Self

import pyarrow as pa

from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.sources.base import Numbers, Piece, Raw
from dimred_cli.sources.cells.numbers import StrayPlace
from dimred_cli.sources.text.encoding import encoding_error, invalid_line
from dimred_cli.sources.text.mending import is_data, is_regular, mended
from dimred_cli.sources.text.parsing import Parser
from dimred_cli.sources.text.records import count_lines, lines_of
from dimred_cli.sources.text.strays import footer_advice, holds_numbers
from dimred_cli.sources.text.streams import READ_BYTES
from dimred_cli.system.location import Stamp

# More than this is no footer, and is not read for the sake of a message.
_LONGEST_FOOTER_BYTES = 32 << 20


class TextPiece(Piece):
    """Whole lines of a file."""

    parser: Parser
    # Whether the data ends with this piece.
    last: bool

    @abstractmethod
    def data(self) -> bytes: ...

    @abstractmethod
    def first_line(self) -> int: ...

    @abstractmethod
    def following(self) -> bytes | None:
        """Return the rest of the file, with any footer, if that can be had."""

    def read(self) -> Iterator[Raw]:
        """Yield the rows by the quickest way that can read them: the kernel, Arrow's reader, or mending first."""
        parser = self.parser
        data = parser.layout.dialect.tidied(self.data())
        if read := parser.by_kernel(data):
            table, numbers, is_ascii = read
            if not is_ascii:
                self._require_utf8(data)
            yield self._raw(data, table, numbers)
            return
        self._require_utf8(data)
        table = parser.table(data)
        notices: tuple[Notice, ...] = ()
        if table is None or not is_regular(data, table, parser):
            data, notices = mended(data, parser.layout, self.last, self._line, self._advice)
            if not data:
                return
            table = parser.table(data)
        if table is None:
            raise DataError(f"{self._line(0)} and the lines after it cannot be read as a table. Check their quotes.")
        table = parser.requested_columns(table)
        yield replace(self._raw(data, table), notices=notices)

    def _require_utf8(self, data: bytes) -> None:
        line = invalid_line(data)
        if line is not None:
            raise encoding_error(self._line(line), None)

    def _raw(self, data: bytes, table: pa.Table, numbers: Numbers | None = None) -> Raw:
        labels = self.parser.labels(data, table)
        return Raw(table, self.place, self.parser.layout.judged.style, labels, numbers)

    def place(self, row: int, column: str | None = None) -> str:
        """Return where a row is. The piece is read again, since blank lines and comments are not rows."""
        layout = self.parser.layout
        lines = lines_of(layout.dialect.tidied(self.data()))
        rows_seen = 0
        for ordinal, record in enumerate(layout.dialect.records(lines)):
            if is_data(record, layout):
                rows_seen += 1
            if rows_seen > row:
                place = self._line(record.start if layout.unit == "line" else ordinal)
                if holds_numbers(record, layout):
                    return place
                stray = StrayPlace(place)
                stray.advice = self._advice(ordinal)
                return stray
        return layout.name

    def _advice(self, ordinal: int) -> str:
        """Return how to skip a record that is no row: as a line below the header, or as the start of a footer."""
        layout = self.parser.layout
        lines = lines_of(layout.dialect.tidied(self.data()))
        records = list(islice(layout.dialect.records(lines), ordinal + 1))
        filled = sum(not record.blank for record in records)
        if filled <= layout.wordy_rows and self.first_line() == layout.data_line:
            count = layout.lines_skipped + layout.wordy_rows
            return f"If the {layout.unit} is not data, add --skip-after-header {count}."
        return footer_advice(lines, records, ordinal, layout, self.following())

    def _line(self, offset: int) -> str:
        layout = self.parser.layout
        return f"{layout.name}, {layout.unit} {self.first_line() + offset}"

    def _bytes_in(self, lines: int) -> int:
        first_lines = self.data().splitlines(keepends=True)[:lines]
        return sum(map(len, first_lines))


@frozen
class Range(TextPiece):
    """Part of a plain file, which whoever gets the piece reads from disk."""

    parser: Parser
    stamp: Stamp
    start: int
    size: int
    last: bool

    def data(self) -> bytes:
        with self.stamp.open() as file:
            file.seek(self.start)
            data = file.read(self.size)
        self.stamp.check()
        return data

    def following(self) -> bytes | None:
        end = self.start + self.size
        if self.stamp.size - end > _LONGEST_FOOTER_BYTES:
            return None
        with self.stamp.open() as file:
            file.seek(end)
            return file.read()

    def first_line(self) -> int:
        """All the lines before it must be counted, so only messages ask."""
        layout = self.parser.layout
        line = layout.data_line
        with self.stamp.open() as file:
            file.seek(layout.data_offset)
            for offset in range(layout.data_offset, self.start, READ_BYTES):
                data = file.read(min(READ_BYTES, self.start - offset))
                line += count_lines(data, layout.newline)
        return line

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        cut = self._bytes_in(lines)
        whole_rows = replace(self, size=cut)
        rest = replace(following, start=self.start + cut, size=self.size - cut + following.size)
        return whole_rows, rest


@frozen
class Chunk(TextPiece):
    """Text that the one reader of a stream has read already."""

    parser: Parser
    text: bytes
    line: int
    size: int
    last: bool
    # What --skip-footer leaves out after the last chunk.
    footer: bytes | None = None

    def data(self) -> bytes:
        return self.text

    def following(self) -> bytes | None:
        return self.footer

    def first_line(self) -> int:
        return self.line

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        cut = self._bytes_in(lines)
        whole_rows = replace(self, text=self.text[:cut], size=cut)
        text = self.text[cut:] + following.text
        line = self.line + count_lines(whole_rows.text, self.parser.layout.newline)
        return whole_rows, replace(following, text=text, line=line, size=len(text))
