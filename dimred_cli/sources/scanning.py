"""One ordered pass over a source: the only way that rows reach an analysis."""

from collections.abc import Callable, Iterator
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
    scattered: Any = engine.scatter(task, source.pieces(request), bytes_each)
    with engine.progress(label, source.size) as advance, closing(scattered) as futures, ExitStack() as retries:
        for piece, future in futures:
            while True:
                try:
                    outputs = future.result()
                    break
                except CutInsideQuotes:
                    # The next piece began mid-row, so whatever became of it is discarded.
                    piece = piece.joined(next(futures)[0])
                    future = next(retries.enter_context(closing(engine.scatter(task, [piece]))))[1]  # type: ignore[type-var]
            retries.close()
            yield from outputs
            advance(piece.size)


def _work_on(request: Request, work: Callable[[Block], Output], piece: Piece) -> list[Output]:
    # Overflow is reported once, by name, from the merged result.
    with np.errstate(over="ignore", invalid="ignore"):
        return [work(to_block(raw, request)) for raw in piece.read() if len(raw.table)]
