"""Delimited text as a source. A plain file is cut by offset; anything else is cut by its one reader."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_LINE_BYTES
from dimred_cli.core.options import InputOptions
from dimred_cli.sources.base import PIECE_CELLS, PIECE_ROWS, Piece, Request, Source
from dimred_cli.sources.text.layout import detect_layout
from dimred_cli.sources.text.parsing import Parser, TextPiece, count_lines, encoding_error
from dimred_cli.sources.text.records import invalid_line
from dimred_cli.sources.text.streams import READ_BYTES, TextStream
from dimred_cli.system.location import Stamp

PIECE_BYTES = 4 << 20
_HEAD_LINES = 20


@dataclass(frozen=True)
class Range(TextPiece):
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

    def first_line(self) -> int:
        layout = self.parser.layout
        line = layout.data_line
        with self.stamp.open() as file:
            file.seek(layout.data_offset)
            while data := file.read(min(PIECE_BYTES, self.start - file.tell())):
                line += count_lines(data, layout.newline)
        return line

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        cut = self.length_of(lines)
        return replace(self, size=cut), replace(
            following, start=self.start + cut, size=self.size - cut + following.size
        )


@dataclass(frozen=True)
class Chunk(TextPiece):
    parser: Parser
    text: bytes
    line: int
    size: int
    last: bool

    def data(self) -> bytes:
        return self.text

    def first_line(self) -> int:
        return self.line

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        cut = self.length_of(lines)
        whole, rest = self.text[:cut], self.text[cut:] + following.text
        line = self.line + count_lines(whole, self.parser.layout.newline)
        return replace(self, text=whole, size=cut), replace(following, text=rest, line=line, size=len(rest))


class DelimitedSource(Source):
    def __init__(self, stream: TextStream, options: InputOptions, unit: str = "line") -> None:
        super().__init__(stream.name)
        self._stream, self._footer = stream, options.skip_footer
        head, whole = stream.head(_HEAD_LINES + (options.skip_rows or 0))
        if whole:
            head = head[: _footer_start(head, self._footer, b"\n" if b"\n" in head else b"\r")]
        else:
            head = head[: max(head.rfind(b"\n"), head.rfind(b"\r", 0, -1)) + 1]
            if not head:
                raise self._line_too_long()
        # UTF-16 without its mark is valid UTF-8 but for its zero bytes.
        if (line := invalid_line(head.replace(b"\0", b"\xff"))) is not None:
            raise encoding_error(f"{self.name}, line {line + 1}", options.encoding)
        self._layout = layout = detect_layout(head, whole, self.name, unit, options)
        self.columns, self.notes, self.notices = layout.judged.columns, layout.notes, layout.notices
        self.style = layout.judged.style
        if stream.plain_file:
            self.stamps = [stream.plain_file]
            self.size = stream.plain_file.size - layout.data_offset
            self.estimated_rows = self.size / layout.row_bytes

    def expect_replay(self) -> None:
        self._stream.expect_replay()

    def pieces(self, request: Request) -> Iterator[Piece]:
        row_bytes = self._layout.row_bytes
        # Memory follows the cells, of which a piece of one-digit ratings has many.
        size = min(PIECE_BYTES, row_bytes * 1.2 * PIECE_CELLS / self._layout.width)
        size = min(max(size, PIECE_ROWS * row_bytes), 3 * PIECE_BYTES)
        if request.output_width:
            size = min(size, row_bytes * (PIECE_CELLS // request.output_width + 16))
        parser, stamp = Parser(self._layout, request), self._stream.plain_file
        return self._ranges(parser, stamp, int(size)) if stamp else self._chunks(parser, int(size))

    def _ranges(self, parser: Parser, stamp: Stamp, size: int) -> Iterator[Piece]:
        start, end, newline = self._layout.data_offset, stamp.size, self._layout.newline
        with stamp.open() as file:
            if self._footer:
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                    end = _footer_start(mapped, self._footer, newline)
            while start < end:
                stop = file.seek(start + size)
                while stop < end and (window := file.read(1 << 16)):
                    if (found := window.find(newline)) >= 0:
                        stop += found + 1
                        break
                    stop += len(window)
                    if stop - start > size + MAX_LINE_BYTES:
                        raise self._line_too_long()
                stop = min(stop, end)
                yield Range(parser, stamp, start, stop - start, stop == end)
                start = stop

    def _chunks(self, parser: Parser, size: int) -> Iterator[Piece]:
        """Cut where `_ranges` would, so that a pipe and a path give the same bytes."""
        line, newline = self._layout.data_line, self._layout.newline
        buffer = bytearray()
        for data in self._stream.from_offset(self._layout.data_offset):
            buffer += data
            end = _footer_start(buffer, self._footer, newline) if len(buffer) > size else 0
            while 0 < (stop := buffer.find(newline, size) + 1) < end:
                text = bytes(memoryview(buffer)[:stop])
                del buffer[:stop]
                yield Chunk(parser, text, line, stop, False)
                line, end = line + count_lines(text, newline), end - stop
            if end > size + MAX_LINE_BYTES + READ_BYTES:
                raise self._line_too_long()
        text = bytes(buffer[: _footer_start(buffer, self._footer, newline)])
        yield Chunk(parser, text, line, len(text), True)

    def _line_too_long(self) -> DataError:
        return DataError(
            f"{self.name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB. Check that it is a table."
        )


def _footer_start(data: bytes | bytearray | mmap.mmap, lines: int, newline: bytes) -> int:
    """Where the last few filled lines begin."""
    end = len(data)
    while lines and end:
        start = data.rfind(newline, 0, end - 1) + 1
        lines -= bool(data[start:end].strip(b' \t\r\n,;|"'))
        end = start
    return end
