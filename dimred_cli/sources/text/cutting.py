"""Cutting text into pieces of whole lines. A file and a stream are cut alike, so that both give the same bytes."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_LINE_BYTES
from dimred_cli.sources.text.layout.deciding import Layout
from dimred_cli.sources.text.parsing import Parser
from dimred_cli.sources.text.pieces import Chunk, Range
from dimred_cli.sources.text.records import count_lines, is_filled
from dimred_cli.sources.text.streams import READ_BYTES, from_offset
from dimred_cli.system.location import Stamp

_SEARCH_BYTES = 1 << 16


def cut_file(stamp: Stamp, parser: Parser, size: int, footer: int) -> Iterator[Range]:
    """Yield ranges that each run to the first line end after `size` bytes. Only the cuts are read here."""
    layout = parser.layout
    start = layout.data_offset
    end = stamp.size
    with stamp.open() as file:
        if footer:
            end = _footer_start_in(file, stamp.size, footer, layout.newline)
        while start < end:
            stop = min(_next_line_start(file, start + size, end, layout), end)
            yield Range(parser, stamp, start, size=stop - start, last=stop == end)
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


def cut_stream(parts: Iterable[bytes], parser: Parser, size: int, footer: int) -> Iterator[Chunk]:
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
            yield Chunk(parser, text, line, size=len(text), last=False)
            line += count_lines(text, layout.newline)
            end -= stop
            stop = buffer.find(layout.newline, size) + 1
        if end > size + MAX_LINE_BYTES + READ_BYTES:
            raise line_too_long(layout.name)
    end = footer_start(buffer, footer, layout.newline)
    yield Chunk(parser, bytes(buffer[:end]), line, size=end, last=True, footer=bytes(buffer[end:]))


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
