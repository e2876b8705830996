"""Delimited text as a source."""

from collections.abc import Iterator
from dataclasses import replace

from dimred_cli.core.frozen import frozen
from dimred_cli.core.options import InputOptions
from dimred_cli.sources.base import PIECE_CELLS, PIECE_ROWS, Outline, Piece, Request, Source
from dimred_cli.sources.text.cutting import cut_file, cut_stream, footer_start, line_too_long
from dimred_cli.sources.text.encoding import encoding_error, invalid_line
from dimred_cli.sources.text.layout.deciding import Layout, detect_layout
from dimred_cli.sources.text.parsing import Parser
from dimred_cli.sources.text.streams import FileText, TextStream, decoded
from dimred_cli.sources.unpacking import compression_of
from dimred_cli.system.location import Location

PIECE_BYTES = 4 << 20
_HEAD_LINES = 20


@frozen
class DelimitedSource(Source):
    stream: TextStream
    layout: Layout
    # How many filled lines at the end are no data.
    footer: int

    def pieces(self, request: Request) -> Iterator[Piece]:
        parser = Parser(self.layout, request)
        size = _piece_bytes(self.layout, request)
        if stamp := self.stream.plain_file:
            return cut_file(stamp, parser, size, self.footer)
        return cut_stream(self.stream.parts(), parser, size, self.footer)

    def expect_replay(self) -> None:
        self.stream.expect_replay()

    def release_replay(self) -> None:
        self.stream.release_replay()


def open_text(location: Location, options: InputOptions) -> Source:
    return open_stream(stream_at(location, options.encoding), options)


def stream_at(location: Location, encoding: str | None) -> TextStream:
    """Return the text of a file or a pipe."""
    location = location.peeked()
    compression = compression_of(location)
    if location.is_file():
        return FileText(location.path, location.stamp(), compression, encoding)
    from dimred_cli.sources.text.piped import PipedText

    name = location.input_name
    return PipedText(name, decoded(name, location.open, compression, encoding))


def open_stream(stream: TextStream, options: InputOptions, unit: str = "line") -> Source:
    """Return the stream as a source, once its first lines have shown its layout."""
    head, whole = _first_lines(stream, options)
    layout = detect_layout(head, whole, stream.name, unit, options)
    outline = Outline(
        stream.name,
        layout.judged.columns,
        layout.notes,
        layout.notices,
        layout.judged.style,
        marks=layout.marks,
        lines_skipped=layout.lines_skipped,
    )
    if stamp := stream.plain_file:
        size = stamp.size - layout.data_offset
        outline = replace(outline, size=size, estimated_rows=size / layout.row_bytes, stamps=(stamp,))
    return DelimitedSource(outline, stream, layout, options.skip_footer)


def _first_lines(stream: TextStream, options: InputOptions) -> tuple[bytes, bool]:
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


def _piece_bytes(layout: Layout, request: Request) -> int:
    # Memory follows the cells, of which a piece of one-digit ratings has many.
    size = min(PIECE_BYTES, layout.row_bytes * 1.2 * PIECE_CELLS / layout.width)
    # A piece of long rows may be larger, so that it has enough of them.
    size = max(size, PIECE_ROWS * layout.row_bytes)
    size = min(size, 3 * PIECE_BYTES)
    if request.output_width:
        size = min(size, layout.row_bytes * request.most_rows)
    return int(size)
