"""One ordered pass over a source: the only way that rows reach an analysis."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from dimred_cli.core.frozen import frozen
from dimred_cli.engine.ordered import Engine, Pending
from dimred_cli.sources.base import PIECE_CELLS, CutInsideQuotes, Filtered, Piece, Request, Source
from dimred_cli.sources.blocks import Block, to_block
from dimred_cli.system.allocator import return_freed_memory

Output = TypeVar("Output")

# A piece's text, its parsed columns and its matrix are alive together.
_BYTES_FOR_A_CELL = 50
# The summary of a table this wide keeps its rows, and the gaps between them are seldom used again.
_VERY_WIDE = 10_000


@frozen
class Yield(Generic[Output]):
    """What became of one piece, or of a run of them."""

    outputs: list[Output]
    filtered: Filtered


# Pieces that have been handed to the engine, in order, each with its pending yield.
_Started = Generator[tuple[Piece, Pending[Yield[Output]]], None, None]


def scan(
    source: Source,
    request: Request,
    work: Callable[[Block], Output],
    engine: Engine,
    label: str,
    count_filtered: Callable[[Filtered], None] | None = None,
) -> Iterator[Output]:
    """Yield what `work` makes of each block, in input order. `count_filtered` hears of rows that --where drops."""
    reading = Pass.over(source, request, work, engine)
    with engine.progress(label, source.outline.size) as advance, closing(reading.finished()) as finished:
        for piece, done in finished:
            yield from done.outputs
            if count_filtered:
                count_filtered(done.filtered)
            advance(piece.size)


@frozen
class Pass(Generic[Output]):
    """A source, what is done with each of its pieces, and where."""

    source: Source
    request: Request
    # This alone is sent to workers.
    read: Callable[[Piece], Yield[Output]]
    engine: Engine

    @classmethod
    def over(cls, source: Source, request: Request, work: Callable[[Block], Output], engine: Engine) -> "Pass[Output]":
        if len(request.numbers) < _VERY_WIDE:
            _warm_allocator()
        request = replace(request, remote=engine.remote)
        return cls(source, request, partial(_work_on, request, work), engine)

    def pieces(self) -> Iterator[Piece]:
        return self.source.pieces(self.request)

    def finished(self) -> Generator[tuple[Piece, Yield[Output]], None, None]:
        """Yield each piece with its outputs. One that ends inside quotes gives its unfinished row to the next."""
        with closing(self._start(self.pieces())) as started:
            for piece, future in started:
                cut = _bad_cut(future)
                while cut is not None:
                    # The following piece began in the middle of a row, so whatever became of it is discarded.
                    following, _ = next(started)
                    with closing(self._start(piece.recut(cut.lines, following))) as again:
                        whole_rows, whole_future = next(again)
                        piece, future = next(again)
                        yield whole_rows, whole_future.result()
                        cut = _bad_cut(future)
                yield piece, future.result()

    def _start(self, pieces: Iterable[Piece]) -> _Started[Output]:
        bytes_each = _bytes_for_a_piece(self.request, len(self.source.outline.columns))
        return self.engine.scatter(self.read, pieces, bytes_each)


def _bad_cut(future: Pending[Yield[Output]]) -> CutInsideQuotes | None:
    """Wait for a piece, and return its complaint if it ended inside quotes."""
    try:
        future.result()
    except CutInsideQuotes as cut:
        return cut
    return None


def _work_on(request: Request, work: Callable[[Block], Output], piece: Piece) -> Yield[Output]:
    outputs = []
    filtered = Filtered()
    # Overflow is reported once, by name, from the merged result.
    with np.errstate(over="ignore", invalid="ignore"):
        for raw in piece.read():
            filtered += raw.filtered
            if len(raw.table):
                outputs.append(work(to_block(raw, request)))
    if len(request.numbers) >= _VERY_WIDE:
        return_freed_memory()
    return Yield(outputs, filtered)


def _bytes_for_a_piece(request: Request, width: int) -> int:
    cells = max(PIECE_CELLS, request.rows_per_piece(width) * width)
    return _BYTES_FOR_A_CELL * cells


def _warm_allocator() -> None:
    """Once glibc has freed a block this large, it reuses smaller ones instead of asking for fresh pages each time."""
    np.empty(30 << 20, dtype=np.uint8)
