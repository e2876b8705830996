"""Delimited text as a source: CSV files, pipes, and the printed matrices of --matrix.

Text is cut into chunks of whole lines. A file and a stream are cut at the same places, so both give identical results.
"""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from io import BufferedIOBase, BytesIO
from itertools import count, islice
from typing import Any, BinaryIO, Self, cast

import numpy as np
import pyarrow as pa

from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_JUDGED_COLUMNS, MAX_LINE_BYTES, MAX_MATRIX_SIDE
from dimred_cli.core.options import Options
from dimred_cli.core.warnings import Finding, Setting, UnreadableText
from dimred_cli.readers.bad_cells import PlaceWithAdvice
from dimred_cli.readers.csv_layout import Layout, detect_layout
from dimred_cli.readers.csv_parsing import (
    Parser,
    RepairedText,
    SkipAdvice,
    has_right_width,
    holds_numbers,
    is_row,
    repair_text,
)
from dimred_cli.readers.csv_records import Dialect, count_lines, detect_delimiter, has_content, split_lines
from dimred_cli.readers.inference import Sample
from dimred_cli.readers.numbers import is_number_like
from dimred_cli.readers.source import (
    CHUNK_CELLS,
    CHUNK_ROWS,
    MAX_GROWTH,
    Chunk,
    Numbers,
    Place,
    RawBatch,
    Request,
    Source,
)
from dimred_cli.readers.streams import (
    READ_BYTES,
    InMemoryText,
    TextStream,
    encoding_error,
    first_invalid_line,
    open_text_stream,
)
from dimred_cli.runtime.files import FileVersion
from dimred_cli.runtime.location import Location

# The usual size of a chunk of text.
CHUNK_BYTES = 4 << 20
# The layout is detected from at least this many lines below any that the options skip.
_HEAD_LINES = 20
# The size of the blocks in which a file is searched for a line end.
_SEARCH_BYTES = 1 << 16
# A longer text than this is not a footer, and is not read merely to count its lines for a message.
_MAX_FOOTER_BYTES = 32 << 20
# Papers print one of these on the diagonal of a correlation matrix.
_DASHES = ("-", "–", "—", "--")


@dataclass(frozen=True)
class DelimitedSource(Source):
    """Delimited text whose layout is known."""

    stream: TextStream
    layout: Layout
    # The number of non-blank lines at the end that are not data.
    footer_lines: int
    # The cells from which the types of the first columns were inferred. A pipe could not give them again.
    sample: Sample

    def first_cells(self, names: Sequence[str], count: int) -> dict[str, list[str | None]]:
        return {name: list(self.sample[name][:count]) for name in names if name in self.sample}

    def chunks(self, request: Request) -> Iterator[Chunk]:
        parser = Parser(self.layout, request)
        sizes = _chunk_sizes(self.layout, request)
        if file_version := self.stream.plain_file:
            return _cut_file(file_version, parser, sizes, self.footer_lines)
        return _cut_stream(self.stream.parts(), parser, sizes, self.footer_lines)

    def expect_replay(self) -> None:
        self.stream.expect_replay()

    def release_replay(self) -> None:
        self.stream.release_replay()


def open_text(location: Location, options: Options) -> Source:
    """Return the delimited text in a file or a pipe as a source."""
    return open_stream(open_text_stream(location, options.encoding), options)


def open_stream(stream: TextStream, options: Options, unit: str = "line") -> Source:
    """Return a stream of delimited text as a source. `unit` is what messages count: "line", or a sheet's "row"."""
    # `inspect` reads on as its own remedies for the encoding and the header would, so that its others go with those.
    is_inspecting = options.command == "inspect"
    followed: list[Finding] = []
    try:
        head, is_complete = _read_head(stream, options)
    except UnreadableText as error:
        if not (is_inspecting and error.finding.remedy):
            raise
        followed.append(error.finding)
        stream = stream.decoded(str(error.finding.remedy[0].value))
        head, is_complete = _read_head(stream, options)
    layout, metadata, sample = detect_layout(head, is_complete, stream.name, unit, options)
    doubts = [own for own in metadata.warnings if isinstance(own, Finding) and own.code not in options.allow]
    if is_inspecting and doubts and doubts[0].remedy:
        followed.append(doubts[0])
        option, value = doubts[0].remedy[0]
        changes: dict[str, Any] = {option: int(value) if value else True}
        layout, metadata, sample = detect_layout(head, is_complete, stream.name, unit, replace(options, **changes))
    metadata = replace(metadata, warnings=(*followed, *metadata.warnings))
    if file_version := stream.plain_file:
        size = file_version.size - layout.data_offset
        metadata = replace(metadata, size=size, estimated_rows=size / layout.row_bytes, file_versions=(file_version,))
    return DelimitedSource(
        metadata, stream, layout, options.skip_footer, dict(islice(sample.items(), MAX_JUDGED_COLUMNS))
    )


def open_printed_matrix(location: Location, options: Options) -> Source:
    """Return the text of --matrix, which may be a lower triangle, as a square table, or raise DataError if too long.

    Dashes and the absent triangle become missing values, and significance stars are dropped.
    """
    stream = open_text_stream(location, options.encoding)
    text, is_complete = stream.head(MAX_MATRIX_SIDE)
    if not is_complete:
        raise DataError(f"{stream.name} is too long for a matrix. If it holds rows of data, leave out --matrix.")
    # Papers put stars after significant correlations.
    text = re.sub(rb"(?<=[0-9])\*+", b"", text)
    # Reliabilities on the diagonal may be in square brackets, but only round brackets are read as part of a number.
    text = re.sub(rb"\[(0?[.,][0-9]+)\]", rb"(\1)", text)
    with_dashes = replace(options, na=(*options.na, *_DASHES))
    return open_stream(InMemoryText(stream.name, _pad_triangle(text, options.delimiter)), with_dashes)


def _pad_triangle(text: bytes, delimiter: str | None) -> bytes:
    """Return the text with the short lines of a lower triangle padded with NA, to the width of the last line."""
    lines = text.rstrip().splitlines()
    if len(lines) < 2 or first_invalid_line(text) is not None:
        return text
    # Only the last line is sure to be full, so the delimiter is detected from copies of that line.
    dialect = Dialect(delimiter or detect_delimiter(b"\n".join([lines[-1]] * 3)))
    rows = [next((record.fields for record in dialect.nonblank_records(line)), []) for line in lines]
    padding = f"{dialect.delimiter}NA".encode()
    padded = []
    for line, fields in zip(lines, rows):
        if fields and (is_number_like(last := fields[-1].strip()) or last in _DASHES):
            line += padding * (len(rows[-1]) - len(fields))
        padded.append(line + b"\n")
    return b"".join(padded)


def _read_head(stream: TextStream, options: Options) -> tuple[bytes, bool]:
    """Return the stream's first whole lines, and whether they are all its lines.

    A footer is removed only if the lines are all of the stream. Invalid UTF-8 or too long a line raises DataError.
    """
    above_the_rows = (options.skip_rows or 0) + (options.header_rows or 0) + (options.skip_after_header or 0)
    head, is_complete = stream.head(_HEAD_LINES + above_the_rows)
    if is_complete:
        newline = b"\n" if b"\n" in head else b"\r"
        head = head[: _footer_start(head, options.skip_footer, newline)]
    else:
        # A carriage return at the very end may be only half of a line end.
        last_line_end = max(head.rfind(b"\n"), head.rfind(b"\r", 0, -1))
        if last_line_end < 0:
            raise _line_too_long_error(stream.name)
        head = head[: last_line_end + 1]
    # UTF-16 without a byte order mark can be valid UTF-8, but it has a zero byte in every line end.
    is_utf16 = head.count(b"\0") >= head.count(b"\n") - 1 and b"\0" in head[: head.find(b"\n") + 2]
    line = 0 if is_utf16 else first_invalid_line(head)
    if line is not None:
        raise encoding_error(f"{stream.name}, line {line + 1}", options.encoding, head)
    return head, is_complete


class TextChunk(Chunk):
    """Whole lines of delimited text, which can parse themselves and give the line number of any of their rows."""

    parser: Parser
    # Whether the data ends with this chunk.
    is_last: bool

    @abstractmethod
    def data(self) -> bytes:
        """Return the chunk's text as it is in the file."""

    @abstractmethod
    def first_line(self) -> int:
        """Return the number, from 1, of the chunk's first line in the file. This may be slow."""

    @abstractmethod
    def rest_of_file(self) -> bytes | None:
        """Return all the text after this chunk, including any footer, or None if it is too long or not yet read."""

    def read(self) -> Iterator[RawBatch]:
        """Yield the rows as one batch, read in the fastest way that works: the kernel, Arrow, or repair then Arrow.

        Raise CutInsideQuotes if the chunk ends inside a quoted field, and DataError for text that cannot be repaired.
        """
        parser = self.parser
        style = parser.layout.style
        text = cache(lambda: parser.layout.dialect.normalize(self.data()))
        if read := self._read_with_kernel(text):
            table, numbers, non_ascii = read
            if first_invalid_line(non_ascii) is not None:
                self._require_utf8(text())
            yield RawBatch(table, self._place_of(numbers), style, parser.labels(text, table), numbers)
            return
        data = text()
        self._require_utf8(data)
        table = parser.table(data)
        repaired = RepairedText(data, (), None)
        if table is None or not parser.is_regular(data, table):
            repaired = repair_text(data, parser.layout, self.is_last, self._line_place, self._skip_advice)
            data = repaired.text
            if repaired.bad_line and not (parser.is_tolerant and data):
                raise UnreadableText(repaired.bad_line())
            if not data:
                return
            table = parser.table(data)
        if table is None:
            raise DataError(
                f"{self._line_place(0)} and the lines after it cannot be read as a table. Check their quotes."
            )
        table = parser.requested_columns(table)
        labels = parser.labels(lambda: data, table)
        yield RawBatch(table, self.place, style, labels, warnings=repaired.warnings, bad_line=repaired.bad_line)

    def place(self, row: int) -> str:
        """Return where the chunk's `row` is in the file. The text is read again, since not every line is a row."""
        layout = self.parser.layout
        records = enumerate(layout.dialect.records(self._lines()))
        rows = ((at, record) for at, record in records if is_row(record, layout) and has_right_width(record, layout))
        for at, record in islice(rows, row, None):
            place = self._line_place(record.start if layout.unit == "line" else at)
            return place if holds_numbers(record, layout) else PlaceWithAdvice.of(place, *self._skip_advice(at))
        return layout.name

    def _read_with_kernel(self, text: Callable[[], bytes]) -> tuple[pa.Table, Numbers, bytes] | None:
        """Return what `Parser.read_with_kernel` makes of the chunk, whose normalized `text` is read only on request."""
        return self.parser.read_with_kernel(BytesIO(text()), len(text()))

    def _place_of(self, numbers: Numbers) -> Place:
        """Return the function that locates the rows from which the kernel read these numbers."""
        return self.place

    def _lines(self) -> list[str]:
        """Return the chunk's normalized lines."""
        return split_lines(self.parser.layout.dialect.normalize(self.data()))

    def _line_place(self, offset: int) -> str:
        """Return where the chunk's line at this offset is, such as "data.csv, line 8"."""
        return _line_place(self.parser.layout, self.first_line(), offset)

    def _require_utf8(self, data: bytes) -> None:
        """Raise DataError, naming the line, if the chunk's bytes are not valid UTF-8."""
        line = first_invalid_line(data)
        if line is not None:
            raise encoding_error(self._line_place(line), None, data)

    def _skip_advice(self, at: int) -> SkipAdvice:
        """Return the advice to use --skip-after-header or --skip-footer for the chunk's record number `at`."""
        layout = self.parser.layout
        lines = self._lines()
        records = list(islice(layout.dialect.records(lines), at + 1))
        nonblank = sum(not record.is_blank for record in records)
        if nonblank <= layout.leading_text_rows and self.first_line() == layout.data_line:
            flag = Setting("skip_after_header", str(layout.lines_skipped + layout.leading_text_rows))
            return f"If the {layout.unit} is not data, add {flag}.", (flag,)
        rest = self.rest_of_file()
        if rest is None:
            return "If the table ends above it, use --skip-footer with the number of non-blank lines from there on.", ()
        # The title of a second table belongs to the footer too.
        first = at
        while first and not holds_numbers(records[first - 1], layout):
            first -= 1
        footer = "".join(lines[records[first].start :]).encode() + rest
        flag = Setting("skip_footer", str(sum(map(has_content, footer.splitlines()))))
        below = layout.dialect.nonblank_records(footer.decode(errors="replace").encode())
        has_rows_below = any(has_right_width(record, layout) and holds_numbers(record, layout) for record in below)
        if has_rows_below and not any(record.is_blank for record in records[first:]):
            return "Delete the line if it is not data.", ()
        return f"If the table ends above it, leave out the rest with {flag}.", (flag,)

    def _offset_after(self, lines: int) -> int:
        """Return the number of bytes in the chunk's first `lines` lines."""
        return sum(map(len, self.data().splitlines(keepends=True)[:lines]))


@dataclass(frozen=True)
class _FileChunk(TextChunk):
    """A range of bytes in a plain file, which the thread or worker that gets the chunk reads from disk."""

    parser: Parser
    file_version: FileVersion
    start: int
    size: int
    is_last: bool

    def data(self) -> bytes:
        with self.file_version.open() as file:
            file.seek(self.start)
            data = file.read(self.size)
        self.file_version.check()
        return data

    def _read_with_kernel(self, text: Callable[[], bytes]) -> tuple[pa.Table, Numbers, bytes] | None:
        # The kernel reads the file itself, unless small reads are costly or the text has to be rewritten first.
        dialect = self.parser.layout.dialect
        if self.file_version.read_ahead or dialect.padded or dialect.delimiter == " ":
            return super()._read_with_kernel(text)
        with self.file_version.open() as file:
            file.seek(self.start)
            read = self.parser.read_with_kernel(cast(BufferedIOBase, file), self.size)
        self.file_version.check()
        return read

    def first_line(self) -> int:
        layout = self.parser.layout
        line = layout.data_line
        with self.file_version.open() as file:
            file.seek(layout.data_offset)
            for offset in range(layout.data_offset, self.start, READ_BYTES):
                line += count_lines(file.read(min(READ_BYTES, self.start - offset)), layout.newline)
        return line

    def rest_of_file(self) -> bytes | None:
        end = self.start + self.size
        if self.file_version.size - end > _MAX_FOOTER_BYTES:
            return None
        with self.file_version.open() as file:
            file.seek(end)
            return file.read()

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        cut = self._offset_after(lines)
        whole_rows = replace(self, size=cut)
        return whole_rows, replace(following, start=self.start + cut, size=self.size - cut + following.size)


@dataclass(frozen=True)
class _BufferChunk(TextChunk):
    """Text that has been read from a stream into memory."""

    parser: Parser
    text: bytes
    line: int
    size: int
    is_last: bool
    # In the last chunk, the text that --skip-footer leaves out.
    footer: bytes | None = None

    def data(self) -> bytes:
        return self.text

    def first_line(self) -> int:
        return self.line

    def rest_of_file(self) -> bytes | None:
        return self.footer

    def _place_of(self, numbers: Numbers) -> Place:
        # `place` would keep the text in memory, which only a row without numbers or of several lines needs.
        layout = self.parser.layout
        is_plain = self.text.endswith(layout.newline) and count_lines(self.text, layout.newline) == len(numbers.values)
        if is_plain and not np.isnan(numbers.values).all(axis=1).any():
            return partial(_line_place, layout, self.line)
        return self.place

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        cut = self._offset_after(lines)
        whole_rows = replace(self, text=self.text[:cut], size=cut)
        text = self.text[cut:] + following.text
        line = self.line + count_lines(whole_rows.text, self.parser.layout.newline)
        return whole_rows, replace(following, text=text, line=line, size=len(text))


def _line_place(layout: Layout, first_line: int, offset: int) -> str:
    """Return where the line at this offset from `first_line` is, such as "data.csv, line 8"."""
    return f"{layout.name}, {layout.unit} {first_line + offset}"


def _chunk_sizes(layout: Layout, request: Request) -> Iterator[int]:
    """Yield the size in bytes at which to cut each chunk. The sizes grow, since a pipe's length is not known."""
    # Memory use follows the number of cells, which is large in a chunk of one-digit ratings.
    size = min(CHUNK_BYTES, layout.row_bytes * 1.2 * CHUNK_CELLS / layout.width)
    # A chunk of long rows may be larger, so that it has enough rows.
    size = min(max(size, CHUNK_ROWS * layout.row_bytes), 3 * CHUNK_BYTES)
    if request.output_width:
        size = min(size, layout.row_bytes * request.max_rows)
    for so_far in count():
        yield int(min(size * request.growth(so_far), MAX_GROWTH * CHUNK_BYTES))


def _cut_file(
    file_version: FileVersion, parser: Parser, sizes: Iterator[int], footer_lines: int
) -> Iterator[_FileChunk]:
    """Yield chunks of a file that each end at the first line end after its size. Only their ends are read here."""
    layout = parser.layout
    start = layout.data_offset
    end = file_version.size
    with file_version.open() as file:
        if footer_lines:
            end = _footer_start_in_file(file, end, footer_lines, layout.newline)
        while start < end:
            stop = min(_next_line_start(file, start + next(sizes), end, layout), end)
            yield _FileChunk(parser, file_version, start, size=stop - start, is_last=stop == end)
            start = stop


def _cut_stream(
    blocks: Iterable[bytes], parser: Parser, sizes: Iterator[int], footer_lines: int
) -> Iterator[_BufferChunk]:
    """Yield chunks of a stream that end exactly where `_cut_file` would end them."""
    layout = parser.layout
    line = layout.data_line
    to_skip = layout.data_offset
    buffer = bytearray()
    size = next(sizes)
    for block in blocks:
        buffer += block[to_skip:]
        to_skip = max(0, to_skip - len(block))
        if len(buffer) <= size:
            continue
        # The last lines so far stay in the buffer, since they may turn out to be the footer.
        end = _footer_start(buffer, footer_lines, layout.newline)
        while 0 < (stop := buffer.find(layout.newline, size) + 1) < end:
            text = bytes(memoryview(buffer)[:stop])
            del buffer[:stop]
            yield _BufferChunk(parser, text, line, size=len(text), is_last=False)
            line += count_lines(text, layout.newline)
            end -= stop
            size = next(sizes)
        if end > size + MAX_LINE_BYTES + READ_BYTES:
            raise _line_too_long_error(layout.name)
    end = _footer_start(buffer, footer_lines, layout.newline)
    yield _BufferChunk(parser, bytes(buffer[:end]), line, size=end, is_last=True, footer=bytes(buffer[end:]))


def _next_line_start(file: BinaryIO, offset: int, end: int, layout: Layout) -> int:
    """Return the offset just after the first line end at or beyond `offset`. The search stops once it passes `end`.

    A line longer than `MAX_LINE_BYTES` raises DataError.
    """
    position = file.seek(offset)
    while position < end and (block := file.read(_SEARCH_BYTES)):
        found = block.find(layout.newline)
        if found >= 0:
            return position + found + 1
        position += len(block)
        if position - offset > MAX_LINE_BYTES:
            raise _line_too_long_error(layout.name)
    return position


def _footer_start(data: bytes | bytearray, lines: int, newline: bytes) -> int:
    """Return the offset at which the data's last `lines` non-blank lines begin."""
    end = len(data)
    while lines and end:
        start = data.rfind(newline, 0, end - 1) + 1
        if has_content(data[start:end]):
            lines -= 1
        end = start
    return end


def _footer_start_in_file(file: BinaryIO, size: int, lines: int, newline: bytes) -> int:
    """Return the offset at which a file's last `lines` non-blank lines begin, reading only as much as it must."""
    tail = _SEARCH_BYTES
    while True:
        offset = file.seek(max(0, size - tail))
        start = _footer_start(file.read(size - offset), lines, newline)
        if start or not offset:
            return offset + start
        tail *= 4


def _line_too_long_error(name: str) -> DataError:
    """Return the error for a file with a line beyond the limit on length."""
    return DataError(f"{name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB. Check that it is a table.")
