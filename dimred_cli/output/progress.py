"""A progress bar on standard error, shown only once the work has proved long."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_PATIENCE = 0.7


@contextmanager
def progress_bar(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    start, done = time.monotonic(), 0.0
    bar: Any = None

    def advance(amount: float) -> None:
        nonlocal done, bar
        done += amount
        if bar is None and time.monotonic() - start > _PATIENCE:
            bar = stack.enter_context(_new_bar(total is not None))
            bar.add_task(label, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield advance


def _new_bar(size_known: bool) -> Any:
    from rich import progress
    from rich.console import Console

    columns = progress.Progress.get_default_columns()
    if not size_known:
        columns = (*columns[:2], progress.FileSizeColumn(), progress.TimeElapsedColumn())
    return progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
