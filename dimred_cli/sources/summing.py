"""A pass whose outputs add up. They are added in runs of pieces, so that a cluster's workers do most of the adding.

The order of a sum decides its rounding. Runs depend on the input alone, and threads add the same runs as a cluster.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial, reduce
from typing import Generic, Protocol, Self, TypeVar

from dimred_cli.core.frozen import frozen
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import CutInsideQuotes, Filtered, Piece, Request, Source
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.scanning import Pass, Yield

# A run is this share of all that came before it. So a small file still has several, and the caller, who checks memory
# between runs, is never far behind.
_GROWTH = 0.5
# About 500 MB of text, beside which a task costs the driver little.
_LONGEST_RUN = 128


class Mergeable(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


Part = TypeVar("Part", bound=Mergeable)
_Advance = Callable[[float], None]


def total_of(parts: Iterable[Part]) -> Part:
    return reduce(lambda total, part: total + part, parts)


def subtotals(
    source: Source,
    request: Request,
    work: Callable[[Block], Part],
    engine: Engine,
    label: str,
    count_filtered: Callable[[Filtered], None] | None = None,
) -> Generator[Part, None, None]:
    """Like `scan`, but yield the sum of each run's outputs. Their `+` must be associative, but for rounding."""
    reading = Pass.over(source, request, work, engine)
    add_runs = _added_by_workers if engine.remote else _added_here
    with engine.progress(label, source.outline.size) as advance, closing(add_runs(reading, advance)) as runs:
        for run in runs:
            yield from run.outputs
            if count_filtered:
                count_filtered(run.filtered)


class _RunEnds:
    """Is shown each piece in order, and tells which of them end a run."""

    def __init__(self) -> None:
        self._in_earlier_runs = 0
        self._in_this_run = 0

    def is_end(self, piece: Piece) -> bool:
        self._in_this_run += piece.load
        length = min(max(1, int(_GROWTH * self._in_earlier_runs)), _LONGEST_RUN)
        if self._in_this_run < length:
            return False
        self._in_earlier_runs += self._in_this_run
        self._in_this_run = 0
        return True


def _with_piece(run: Yield[Part], piece: Yield[Part]) -> Yield[Part]:
    """Return the run with a piece added. It has one output, or none while no piece has had rows."""
    parts = run.outputs + piece.outputs
    return Yield([total_of(parts)] if parts else [], run.filtered + piece.filtered)


def _added_here(reading: Pass[Part], advance: _Advance) -> Generator[Yield[Part], None, None]:
    """Threads take single pieces, which keeps them equally busy."""
    ends = _RunEnds()
    run: Yield[Part] = Yield([], Filtered())
    with closing(reading.finished()) as finished:
        for piece, done in finished:
            run = _with_piece(run, done)
            advance(piece.size)
            if ends.is_end(piece):
                yield run
                run = Yield([], Filtered())
    yield run


@frozen
class _Run:
    pieces: list[Piece]
    # The first piece of the next run, which takes any row that this run leaves unfinished.
    following: Piece | None


@frozen
class _Added(Generic[Part]):
    total: Yield[Part]
    # What the next run must begin with in place of its first piece, if this run ended inside quotes.
    handed_on: Piece | None


def _added_by_workers(reading: Pass[Part], advance: _Advance) -> Generator[Yield[Part], None, None]:
    start = partial(reading.engine.scatter, partial(_add_run, reading.read), batched=False)
    handed_on = None
    with closing(start(_runs(reading.pieces()))) as started:
        for run, pending in started:
            if handed_on is None:
                added = pending.result()
            else:
                # The run began in the middle of a row, so whatever became of it is discarded.
                with closing(start([_Run([handed_on, *run.pieces[1:]], run.following)])) as again:
                    _, repeated = next(again)
                    added = repeated.result()
            handed_on = added.handed_on
            advance(sum(piece.size for piece in run.pieces))
            yield added.total


def _runs(pieces: Iterable[Piece]) -> Iterator[_Run]:
    ends = _RunEnds()
    members: list[Piece] = []
    for piece in pieces:
        if members and ends.is_end(members[-1]):
            yield _Run(members, following=piece)
            members = []
        members.append(piece)
    yield _Run(members, following=None)


def _add_run(read: Callable[[Piece], Yield[Part]], run: _Run) -> _Added[Part]:
    """This runs in a worker, and mends cuts inside quotes as `Pass.finished` does."""
    total: Yield[Part] = Yield([], Filtered())
    handed_on = None
    for own, following in zip(run.pieces, [*run.pieces[1:], run.following]):
        piece = handed_on or own
        try:
            done = read(piece)
            handed_on = None
        except CutInsideQuotes as cut:
            # The last piece of a file never complains.
            assert following
            whole_rows, handed_on = piece.recut(cut.lines, following)
            done = read(whole_rows)
        total = _with_piece(total, done)
    return _Added(total, handed_on)
