"""The same ordered map on Dask. Workers get paths and ranges, and return summaries."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Generic

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.frozen import frozen
from dimred_cli.core.version import VERSION
from dimred_cli.engine.ordered import Engine, Item, Output, Pending, Progress, no_progress, submitted
from dimred_cli.engine.scheduler import Scheduler
from dimred_cli.engine.worker import Task, run_task, surveyor, version_error

if TYPE_CHECKING:
    from distributed import Future

_PACKAGE = "dimred_cli"
_TASKS_AHEAD_FOR_EACH_THREAD = 2
_TASK_SECONDS = 0.5
_MOST_PIECES_IN_A_TASK = 16
_SECONDS_BETWEEN_CHECKS = 2


class Cluster(Engine):
    """Scatters pieces to the workers of the scheduler at `address`. All other work stays on local threads."""

    remote = True

    def __init__(
        self, threads: int | None = None, progress: Progress = no_progress, may_fork: bool = False, address: str = ""
    ) -> None:
        super().__init__(threads, progress, may_fork)
        self._scheduler = Scheduler(address)

    def close(self) -> None:
        self._scheduler.close()

    def require_files(self, sizes: dict[str, int]) -> None:
        with self._scheduler.reporting():
            self._scheduler.wait_for_workers()
            installed = self._scheduler.client.get_versions(packages=[_PACKAGE])
            workers = installed["workers"]
            for worker, versions in sorted(workers.items()):
                _require_same_python(worker, versions["host"]["python"])
                self._scheduler.versions[f"The worker {worker}"] = versions["packages"]["distributed"]
            answers = self._scheduler.client.run(surveyor(sizes), workers=list(workers), on_error="return")
        for worker, answer in sorted(answers.items()):
            # A worker that has died needs no check, and the others will do its share.
            if isinstance(answer, OSError):
                continue
            if isinstance(answer, Exception):
                raise DataError(f"The worker {worker} cannot load dimred: {reason_of(answer)}. Install it there again.")
            version, unseen = answer
            if version != VERSION:
                raise version_error(f"The worker {worker}", version, VERSION)
            if unseen:
                raise DataError(f"The worker {worker} {unseen}")
        # The scheduler unpickles each task before it hands it on.
        on_scheduler = installed["scheduler"]["packages"][_PACKAGE]
        if on_scheduler != VERSION:
            raise version_error("The scheduler", on_scheduler, VERSION)

    def scatter(
        self, work: Callable[[Item], Output], items: Iterable[Item], bytes_each: float = 0, batched: bool = True
    ) -> Generator[tuple[Item, Pending[Output]], None, None]:
        pace = _Pace()

        def submit(group: list[Item]) -> _Batch[Output]:
            future = self._scheduler.client.submit(run_task, VERSION, Task(work, group), pure=False)
            return _Batch(self._scheduler, future, pace)

        with self._scheduler.reporting():
            window = _TASKS_AHEAD_FOR_EACH_THREAD * self._scheduler.wait_for_workers()
            groups = pace.groups(items) if batched else ([item] for item in items)
            for group, batch in submitted(submit, groups, window):
                for position, item in enumerate(group):
                    yield item, _Remote(batch, position)


def _require_same_python(worker: str, version: str) -> None:
    """Dask sends the survey as bytecode, which would kill a worker that runs another Python."""
    theirs = ".".join(version.split(".")[:2])
    ours = f"{sys.version_info.major}.{sys.version_info.minor}"
    if theirs != ours:
        raise DataError(
            f"The worker {worker} runs Python {theirs}, and this command runs Python {ours}. "
            "Start every worker with the same Python as dimred."
        )


class _Pace:
    """Decides how many pieces make a task, since a task costs the driver far more than one more output does."""

    def __init__(self) -> None:
        self._pieces = 1

    def groups(self, items: Iterable[Item]) -> Iterator[list[Item]]:
        """The items in groups, each of the size that seems best when it is taken."""
        remaining = iter(items)
        while group := list(islice(remaining, self._pieces)):
            yield group

    def adjust(self, seconds_each: float) -> None:
        shortest = _TASK_SECONDS / _MOST_PIECES_IN_A_TASK
        self._pieces = max(1, int(_TASK_SECONDS / max(seconds_each, shortest)))


class _Batch(Generic[Output]):
    """One task on its way through the cluster."""

    def __init__(self, scheduler: Scheduler, future: "Future", pace: _Pace) -> None:
        self._scheduler = scheduler
        self._future = future
        self._pace = pace

    @cached_property
    def outcomes(self) -> list[Output | Exception]:
        with self._scheduler.reporting():
            outcomes, seconds = self._wait()
        self._pace.adjust(seconds / len(outcomes))
        return outcomes

    def _wait(self) -> tuple[list[Output | Exception], float]:
        while True:
            try:
                return self._future.result(timeout=_SECONDS_BETWEEN_CHECKS)
            except TimeoutError:
                # Without workers, Dask would wait for ever.
                self._scheduler.wait_for_workers()


@frozen
class _Remote(Generic[Output]):
    """The pending output of one item in a batch."""

    batch: _Batch[Output]
    position: int

    def result(self) -> Output:
        outcome = self.batch.outcomes[self.position]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome
