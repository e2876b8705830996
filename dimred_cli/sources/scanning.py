"""One ordered pass over a source: the only way that rows reach an analysis."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import PIECE_CELLS, CutInsideQuotes, Piece, Request, Source
from dimred_cli.sources.blocks import Block, to_block

Output = TypeVar("Output")


def scan(
    source: Source, request: Request, work: Callable[[Block], Output], engine: Engine, label: str
) -> Iterator[Output]:
    """What `work` makes of each block, in input order."""
    # Once glibc has freed a block this large, it reuses smaller ones instead of faulting in fresh pages for each.
    np.empty(30 << 20, dtype=np.uint8)
    request = replace(request, remote=engine.remote)
    task = partial(_work_on, request, work)
    # Text, parsed columns and the matrix are alive together: about 50 bytes for each cell.
    bytes_each = 50 * max(PIECE_CELLS, request.rows_per_piece(len(source.columns)) * len(source.columns))
    with engine.progress(label, source.size) as advance, ExitStack() as stack:

        def started(pieces: Iterable[Piece], keeper: ExitStack) -> Iterator[tuple[Piece, Any]]:
            return keeper.enter_context(closing(engine.scatter(task, pieces, bytes_each)))

        futures = started(source.pieces(request), stack)
        for piece, future in futures:
            with ExitStack() as retries:
                while isinstance(outputs := _outcome(future), CutInsideQuotes):
                    # The next piece began mid-row, so whatever became of it is discarded.
                    retries.close()
                    again = started(piece.recut(outputs.args[0], next(futures)[0]), retries)
                    (whole, first), (piece, future) = next(again), next(again)
                    yield from first.result()
                    advance(whole.size)
            yield from outputs
            advance(piece.size)


def _outcome(future: Any) -> Any:
    try:
        return future.result()
    except CutInsideQuotes as cut:
        return cut


def _work_on(request: Request, work: Callable[[Block], Output], piece: Piece) -> list[Output]:
    # Overflow is reported once, by name, from the merged result.
    with np.errstate(over="ignore", invalid="ignore"):
        return [work(to_block(raw, request)) for raw in piece.read() if len(raw.table)]
