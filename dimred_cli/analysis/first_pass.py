"""The first pass: one read that gives the census, the moments and those of each fold."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from dimred_cli.analysis.census import Census, CensusTaker
from dimred_cli.analysis.job import Job
from dimred_cli.analysis.passes import Collector, Held, RowSet, Streamed, added
from dimred_cli.analysis.room import require_room
from dimred_cli.core.errors import DataError
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.scanning import scan
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.system.resources import require_memory

# So few values are kept, which spares later passes the reading.
_SMALL_TABLE = 1_000_000
# Sorting, ranking or resampling held rows makes a few copies of them.
_COPIES = 6


@dataclass(frozen=True)
class FirstPass:
    census: Census
    collected: dict[Any, Any]
    rows: RowSet


def first_pass(job: Job[Any], taker: CensusTaker, collectors: Mapping[Any, Collector]) -> FirstPass:
    source, intake, holder = job.source, taker.intake, job.plan.holds_rows_for
    size = len(intake.variables)

    def may_hold(rows: float) -> bool:
        if holder:
            require_memory(_COPIES * rows * size, f"{holder} holds every row, which", "Use fewer rows or columns.")
        return bool(holder) or (rows * size <= _SMALL_TABLE and not job.engine.remote)

    # An estimate can be high, so only a clear excess is refused unread.
    expected = 0.8 * (source.estimated_rows or 0)
    require_room(expected, size)
    held: list[Rows] | None = [] if may_hold(expected) else None
    work = partial(_summarize, taker, tuple(collectors.values()), held is not None)
    total = None
    for rows, parts in scan(source, intake.request(taker.texts), work, job.engine, "Reading"):
        total = added(total, parts)
        if held is not None and rows is not None and may_hold(total[0].rows):
            held.append(rows)
        else:
            held = None
    if total is None:
        raise DataError(f"{source.name} has no rows.")
    later_rows = Streamed(source, intake, job.engine) if held is None else Held(held)
    return FirstPass(total[0], dict(zip(collectors, total[1:])), later_rows)


def _summarize(
    taker: CensusTaker, collectors: tuple[Collector, ...], keep: bool, block: Block
) -> tuple[Rows | None, list[Any]]:
    rows = taker.intake.rows(block)
    return rows if keep else None, [taker(block, rows), *(collector(rows) for collector in collectors)]
