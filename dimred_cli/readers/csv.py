"""--matrix: a matrix as papers print it, perhaps as a lower triangle with stars and dashes."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import BinaryIO, Self

import pyarrow as pa

from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_LINE_BYTES, MAX_MATRIX_SIDE
from dimred_cli.core.options import Options
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.csv_layout import Layout, detect_layout, first_records, likeliest_delimiter
from dimred_cli.readers.csv_parsing import Parser, footer_advice, holds_numbers, is_data, is_regular, mended
from dimred_cli.readers.csv_records import Dialect, count_lines, is_filled, lines_of
from dimred_cli.readers.detection import compression_of
from dimred_cli.readers.numbers import StrayPlace, is_number_like
from dimred_cli.readers.source import CHUNK_CELLS, CHUNK_ROWS, Chunk, Metadata, Numbers, RawBatch, Request, Source
from dimred_cli.readers.streams import (
    READ_BYTES,
    FileText,
    HeldText,
    TextStream,
    decoded,
    encoding_error,
    from_offset,
    invalid_line,
)
from dimred_cli.runtime.location import FileVersion, Location

# PART: Pieces of delimited text, each of which reads its own rows and can say on which line any of them is.


# More than this is no footer, and is not read for the sake of a message.
_LONGEST_FOOTER_BYTES = 32 << 20


class TextChunk(Chunk):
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

    def read(self) -> Iterator[RawBatch]:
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
        warnings: tuple[AnalysisWarning, ...] = ()
        if table is None or not is_regular(data, table, parser):
            data, warnings = mended(data, parser.layout, self.last, self._line, self._advice)
            if not data:
                return
            table = parser.table(data)
        if table is None:
            raise DataError(f"{self._line(0)} and the lines after it cannot be read as a table. Check their quotes.")
        table = parser.requested_columns(table)
        yield replace(self._raw(data, table), warnings=warnings)

    def _require_utf8(self, data: bytes) -> None:
        line = invalid_line(data)
        if line is not None:
            raise encoding_error(self._line(line), None)

    def _raw(self, data: bytes, table: pa.Table, numbers: Numbers | None = None) -> RawBatch:
        labels = self.parser.labels(data, table)
        return RawBatch(table, self.place, self.parser.layout.judged.style, labels, numbers)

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


@dataclass(frozen=True)
class FileChunk(TextChunk):
    """Part of a plain file, which whoever gets the piece reads from disk."""

    parser: Parser
    file_version: FileVersion
    start: int
    size: int
    last: bool

    def data(self) -> bytes:
        with self.file_version.open() as file:
            file.seek(self.start)
            data = file.read(self.size)
        self.file_version.check()
        return data

    def following(self) -> bytes | None:
        end = self.start + self.size
        if self.file_version.size - end > _LONGEST_FOOTER_BYTES:
            return None
        with self.file_version.open() as file:
            file.seek(end)
            return file.read()

    def first_line(self) -> int:
        """All the lines before it must be counted, so only messages ask."""
        layout = self.parser.layout
        line = layout.data_line
        with self.file_version.open() as file:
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


@dataclass(frozen=True)
class BufferChunk(TextChunk):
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


# PART: Cutting text into pieces of whole lines. A file and a stream are cut alike, so that both give the same bytes.


_SEARCH_BYTES = 1 << 16


def cut_file(file_version: FileVersion, parser: Parser, size: int, footer: int) -> Iterator[FileChunk]:
    """Yield ranges that each run to the first line end after `size` bytes. Only the cuts are read here."""
    layout = parser.layout
    start = layout.data_offset
    end = file_version.size
    with file_version.open() as file:
        if footer:
            end = _footer_start_in(file, file_version.size, footer, layout.newline)
        while start < end:
            stop = min(_next_line_start(file, start + size, end, layout), end)
            yield FileChunk(parser, file_version, start, size=stop - start, last=stop == end)
            start = stop


def _footer_start_in(file: BinaryIO, size: int, lines: int, newline: bytes) -> int:
    """Read ever more of the file's end, until that holds the whole footer."""
    tail = _SEARCH_BYTES
    while True:
        offset = file.seek(max(0, size - tail))
        start = footer_start(file.read(size - offset), lines, newline)
        if start or not offset:
            return offset + start
        tail *= 4


def _next_line_start(file: BinaryIO, offset: int, end: int, layout: Layout) -> int:
    position = file.seek(offset)
    while position < end:
        window = file.read(_SEARCH_BYTES)
        if not window:
            break
        found = window.find(layout.newline)
        if found >= 0:
            return position + found + 1
        position += len(window)
        if position - offset > MAX_LINE_BYTES:
            raise line_too_long(layout.name)
    return position


def cut_stream(parts: Iterable[bytes], parser: Parser, size: int, footer: int) -> Iterator[BufferChunk]:
    """Yield chunks that end where `cut_file` would end its ranges."""
    layout = parser.layout
    line = layout.data_line
    buffer = bytearray()
    for part in from_offset(parts, layout.data_offset):
        buffer += part
        if len(buffer) <= size:
            continue
        # The last lines so far are held back, since they may turn out to be the footer.
        end = footer_start(buffer, footer, layout.newline)
        stop = buffer.find(layout.newline, size) + 1
        while 0 < stop < end:
            text = bytes(memoryview(buffer)[:stop])
            del buffer[:stop]
            yield BufferChunk(parser, text, line, size=len(text), last=False)
            line += count_lines(text, layout.newline)
            end -= stop
            stop = buffer.find(layout.newline, size) + 1
        if end > size + MAX_LINE_BYTES + READ_BYTES:
            raise line_too_long(layout.name)
    end = footer_start(buffer, footer, layout.newline)
    yield BufferChunk(parser, bytes(buffer[:end]), line, size=end, last=True, footer=bytes(buffer[end:]))


def footer_start(data: bytes | bytearray, lines: int, newline: bytes) -> int:
    """Return the offset at which the last few filled lines begin."""
    end = len(data)
    while lines and end:
        start = data.rfind(newline, 0, end - 1) + 1
        if is_filled(data[start:end]):
            lines -= 1
        end = start
    return end


def line_too_long(name: str) -> DataError:
    return DataError(f"{name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB. Check that it is a table.")


# PART: Delimited text as a source.


CHUNK_BYTES = 4 << 20
_HEAD_LINES = 20


@dataclass(frozen=True)
class DelimitedSource(Source):
    stream: TextStream
    layout: Layout
    # How many filled lines at the end are no data.
    footer: int

    def chunks(self, request: Request) -> Iterator[Chunk]:
        parser = Parser(self.layout, request)
        size = _chunk_bytes(self.layout, request)
        if file_version := self.stream.plain_file:
            return cut_file(file_version, parser, size, self.footer)
        return cut_stream(self.stream.parts(), parser, size, self.footer)

    def expect_replay(self) -> None:
        self.stream.expect_replay()

    def release_replay(self) -> None:
        self.stream.release_replay()


def open_text(location: Location, options: Options) -> Source:
    return open_stream(stream_at(location, options.encoding), options)


def stream_at(location: Location, encoding: str | None) -> TextStream:
    """Return the text of a file or a pipe."""
    location = location.peeked()
    compression = compression_of(location)
    if location.is_file():
        return FileText(location.path, location.file_version(), compression, encoding)
    from dimred_cli.readers.pipe import PipedText

    name = location.input_name
    return PipedText(name, decoded(name, location.open, compression, encoding))


def open_stream(stream: TextStream, options: Options, unit: str = "line") -> Source:
    """Return the stream as a source, once its first lines have shown its layout."""
    head, whole = _first_lines(stream, options)
    layout = detect_layout(head, whole, stream.name, unit, options)
    metadata = Metadata(
        stream.name,
        layout.judged.columns,
        layout.notes,
        layout.warnings,
        layout.judged.style,
        marks=layout.marks,
        lines_skipped=layout.lines_skipped,
    )
    if file_version := stream.plain_file:
        size = file_version.size - layout.data_offset
        metadata = replace(metadata, size=size, estimated_rows=size / layout.row_bytes, file_versions=(file_version,))
    return DelimitedSource(metadata, stream, layout, options.skip_footer)


def _first_lines(stream: TextStream, options: Options) -> tuple[bytes, bool]:
    """Return whole lines of valid UTF-8 without any footer, and whether they are all the lines."""
    above_the_rows = (options.skip_rows or 0) + (options.header_rows or 0) + (options.skip_after_header or 0)
    head, whole = stream.head(_HEAD_LINES + above_the_rows)
    if whole:
        newline = b"\n" if b"\n" in head else b"\r"
        head = head[: footer_start(head, options.skip_footer, newline)]
    else:
        # A carriage return at the very end may be only half of a line end.
        last_line_end = max(head.rfind(b"\n"), head.rfind(b"\r", 0, -1))
        if last_line_end < 0:
            raise line_too_long(stream.name)
        head = head[: last_line_end + 1]
    # UTF-16 without its mark is valid UTF-8 but for its zero bytes, of which it has one in every line ending.
    is_utf16 = head.count(b"\0") >= head.count(b"\n") - 1 and b"\0" in head[: head.find(b"\n") + 2]
    line = 0 if is_utf16 else invalid_line(head)
    if line is not None:
        raise encoding_error(f"{stream.name}, line {line + 1}", options.encoding)
    return head, whole


def _chunk_bytes(layout: Layout, request: Request) -> int:
    # Memory follows the cells, of which a piece of one-digit ratings has many.
    size = min(CHUNK_BYTES, layout.row_bytes * 1.2 * CHUNK_CELLS / layout.width)
    # A piece of long rows may be larger, so that it has enough of them.
    size = max(size, CHUNK_ROWS * layout.row_bytes)
    size = min(size, 3 * CHUNK_BYTES)
    if request.output_width:
        size = min(size, layout.row_bytes * request.most_rows)
    return int(size)


# PART: --matrix: a matrix as papers print it, perhaps as a lower triangle with stars and dashes.


# Papers put one of these on the diagonal.
_DASHES = ("-", "–", "—", "--")


def open_printed_matrix(location: Location, options: Options) -> Source:
    """Return the matrix as a square table, in which dashes and the absent triangle are missing values."""
    stream = stream_at(location, options.encoding)
    text, whole = stream.head(MAX_MATRIX_SIDE)
    if not whole:
        raise DataError(f"{stream.name} is too long for a matrix. If it holds rows of data, leave out --matrix.")
    square = squared_off(_with_round_brackets(_without_stars(text)), options.delimiter)
    with_dashes = replace(options, na=(*options.na, *_DASHES))  # type: ignore[misc]
    return open_stream(HeldText(stream.name, square), with_dashes)


def _without_stars(text: bytes) -> bytes:
    """Papers star their significant correlations."""
    return re.sub(rb"(?<=[0-9])\*+", b"", text)


def _with_round_brackets(text: bytes) -> bytes:
    """Reliabilities on the diagonal may be in square ones, which no number has."""
    return re.sub(rb"\[(0?[.,][0-9]+)\]", rb"(\1)", text)


def squared_off(text: bytes, delimiter: str | None) -> bytes:
    """Return the text with a lower triangle's short lines filled with NA, to the length of its last line."""
    lines = text.rstrip().splitlines()
    if len(lines) < 2 or invalid_line(text) is not None:
        return text
    # Only the last line is sure to be full, so the delimiter is judged from copies of it.
    dialect = Dialect(delimiter or likeliest_delimiter(b"\n".join([lines[-1]] * 3)))
    width = len(_fields(lines[-1], dialect))
    filler = f"{dialect.delimiter}NA".encode()
    squared = []
    for line in lines:
        fields = _fields(line, dialect)
        if fields and _is_entry(fields[-1].strip()):
            line += filler * (width - len(fields))
        squared.append(line + b"\n")
    return b"".join(squared)


def _fields(line: bytes, dialect: Dialect) -> list[str]:
    records = first_records(dialect, line)
    return records[0].fields if records else []


def _is_entry(text: str) -> bool:
    return is_number_like(text) or text in _DASHES
