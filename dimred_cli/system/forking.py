"""Many small fits on several cores. They are bound by the interpreter, so threads would only slow them."""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from typing import BinaryIO, NoReturn, TypeVar

from dimred_cli.core.errors import DataError

# Windows has no fork, and macOS's own libraries do not survive one.
CAN_FORK = sys.platform == "linux"

Output = TypeVar("Output")


def before_fork(release: Callable[[], None]) -> None:
    """Have `release` drop something that no child may inherit."""
    if CAN_FORK:
        os.register_at_fork(before=release)


def forked_map(work: Callable[[int], Output], numbers: range, workers: int) -> Generator[Output, None, None]:
    """What `work` makes of each number, in order.

    A child inherits `work` and its data, takes every nth number, and sends the results down a pipe of its own.
    """
    with ExitStack() as stack:
        pipes: list[BinaryIO] = []
        for worker in range(workers):
            reading_end, writing_end = os.pipe()
            pipes.append(stack.enter_context(open(reading_end, "rb")))
            with open(writing_end, "wb") as results:
                child = os.fork()
                if child == 0:
                    _serve(work, numbers[worker::workers], results, pipes)
            # These run in reverse: the child is killed, and then waited for.
            stack.callback(os.waitpid, child, 0)
            stack.callback(os.kill, child, signal.SIGKILL)
        for turn in range(len(numbers)):
            try:
                succeeded, outcome = pickle.load(pipes[turn % workers])
            except (EOFError, pickle.UnpicklingError):
                raise DataError("A worker process was killed, perhaps for lack of memory. Try --threads 1.") from None
            if not succeeded:
                raise outcome
            yield outcome


def _serve(work: Callable[[int], object], numbers: range, results: BinaryIO, inherited: Sequence[BinaryIO]) -> NoReturn:
    """The whole life of a child. For each number it sends whether `work` succeeded, and the result or the error."""
    # Whatever happens, a signal included, a child must not go on to run the parent's cleanup.
    with suppress(BaseException):
        # With no reader but the parent, a child ends at its next result if the parent is killed.
        for pipe in inherited:
            pipe.close()
        for number in numbers:
            try:
                pickle.dump((True, work(number)), results)
            except Exception as error:
                pickle.dump((False, error), results)
            results.flush()
    os._exit(0)
