"""Many small fits on several cores. They are bound by the interpreter, so threads would only slow them."""

import os
import pickle
import signal
from collections.abc import Callable, Generator
from contextlib import ExitStack, suppress
from typing import IO, Any, NoReturn

from dimred_cli.core.errors import DataError


def forked_map(work: Callable[[int], Any], numbers: range, workers: int) -> Generator[Any, None, None]:
    """In order. A child inherits `work` and its data, takes every nth number, and sends results down its own pipe."""
    with ExitStack() as stack:
        pipes = []
        for worker in range(workers):
            reading, writing = os.pipe()
            pipes.append(stack.enter_context(open(reading, "rb")))
            with open(writing, "wb") as results:
                if not (child := os.fork()):
                    _serve(work, numbers[worker::workers], results, pipes)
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


def _serve(work: Callable[[int], Any], numbers: range, results: IO[bytes], inherited: list[Any]) -> NoReturn:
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
