"""A progress bar on standard error, shown only once the work has proved long."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE_SECONDS = 0.7


@contextmanager
def progress_bar(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar by an amount. The total is None if it is unknown."""
    start = time.monotonic()
    done = 0.0
    bar: Progress | None = None

    def advance(amount: float) -> None:
        nonlocal done, bar
        done += amount
        if bar is None and time.monotonic() - start > _PATIENCE_SECONDS:
            bar = stack.enter_context(_new_bar(size_known=total is not None))
            bar.add_task(label, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield advance


def _new_bar(size_known: bool) -> "Progress":
    from rich.console import Console
    from rich.progress import FileSizeColumn, Progress, TimeElapsedColumn

    columns = Progress.get_default_columns()
    if not size_known:
        label_and_bar = columns[:2]
        columns = (*label_and_bar, FileSizeColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
