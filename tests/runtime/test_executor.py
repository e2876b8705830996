"""Maps on threads and in forked processes."""

import multiprocessing
import os
import signal
import threading
import time
from contextlib import contextmanager
from multiprocessing.connection import wait
from unittest.mock import patch

import pytest

from dimred_cli.core.errors import DataError
from dimred_cli.runtime.executor import Executor, SerialExecutor, forked_map, open_executor, submit_ahead
from dimred_cli.runtime.process import CAN_FORK

needs_fork = pytest.mark.skipif(not CAN_FORK, reason="Forking is unsafe on this platform")


@pytest.fixture(autouse=True)
def four_cores_and_a_gigabyte(monkeypatch):
    monkeypatch.setattr("dimred_cli.runtime.executor.usable_cores", lambda: 4)
    monkeypatch.setattr("dimred_cli.runtime.executor.usable_memory", lambda: 1e9)


def test_outputs_keep_their_order_when_a_later_item_ends_first():
    second_ended = threading.Event()

    def work(number):
        if number == 0:
            assert second_ended.wait(30)
        second_ended.set()
        return number

    assert list(Executor(2).map(work, range(9), "Working", 9)) == list(range(9))


def test_only_a_window_of_items_is_ahead_of_the_consumer():
    started = []
    ahead = [len(started) - item - 1 for item, _ in submit_ahead(started.append, range(6), window=2)]
    assert ahead == [2, 2, 2, 2, 1, 0]


def test_an_error_comes_in_order_and_spares_the_other_items():
    outcomes = []
    for _, pending in Executor(2).scatter(lambda number: 1 / number, [1, 0, 2]):
        try:
            outcomes.append(pending.result())
        except ZeroDivisionError:
            outcomes.append("error")
    assert outcomes == [1, "error", 0.5]


def test_workers_are_limited_by_the_request_the_cores_and_the_memory():
    assert [Executor(threads).workers() for threads in (None, 2, 64)] == [4, 2, 4]
    assert [Executor().workers(size) for size in (1e8, 1e12)] == [2, 1]


@pytest.mark.parametrize("may_fork", [False, True])
def test_refits_come_in_order_and_fill_the_bar(may_fork):
    remaining = []

    @contextmanager
    def progress(label, total):
        remaining.append(total)
        yield lambda amount: remaining.append(-amount)

    assert Executor(2, progress, may_fork).refits(lambda number: number**2, 5, "Fitting") == [0, 1, 4, 9, 16]
    assert remaining and sum(remaining) == 0


def test_inline_work_stays_on_the_calling_thread():
    assert set(SerialExecutor().map(lambda _: threading.get_ident(), range(3), "Working", 3)) == {threading.get_ident()}


def test_without_a_scheduler_the_executor_is_local():
    with open_executor(3, None) as executor:
        assert not executor.remote and executor.workers() == 3


@needs_fork
def test_children_share_the_numbers_and_answer_in_order():
    all_three = multiprocessing.get_context("fork").Barrier(3)

    def work(number):
        if number < 3:
            all_three.wait(30)
        return number, os.getpid()

    numbers, processes = zip(*forked_map(work, range(7), 3))
    assert numbers == tuple(range(7))
    assert len(set(processes) - {os.getpid()}) == 3


@needs_fork
def test_an_error_in_a_child_is_raised_in_order_and_ends_the_other_children():
    others = set(multiprocessing.active_children())
    outputs = forked_map(lambda number: time.sleep(600) if number > 0 else 1 / number, range(-1, 3), 2)
    assert next(outputs) == -1
    children = set(multiprocessing.active_children()) - others
    with pytest.raises(ZeroDivisionError):
        next(outputs)
    assert len(children) == 2 and all(wait([child.sentinel], 30) for child in children)


@needs_fork
@pytest.mark.parametrize("work", [os._exit, lambda _: signal.raise_signal(signal.SIGTERM)])
def test_a_child_that_dies_is_reported(work):
    with pytest.raises(DataError, match="--threads 1"):
        list(forked_map(work, range(2), 2))


@needs_fork
def test_without_semaphores_the_work_is_done_here():
    with patch("_multiprocessing.SemLock", side_effect=OSError("Function not implemented")):
        assert list(forked_map(lambda _: os.getpid(), range(2), 2)) == [os.getpid()] * 2
