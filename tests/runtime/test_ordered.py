import threading
from contextlib import contextmanager

import pytest

from dimred_cli.runtime import executor as ordered
from dimred_cli.runtime.executor import CAN_FORK, Executor, SerialExecutor, submitted


@pytest.fixture(autouse=True)
def four_cores_and_a_gigabyte(monkeypatch):
    monkeypatch.setattr(ordered, "usable_cores", lambda: 4)
    monkeypatch.setattr(ordered, "usable_memory", lambda: 1e9)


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
    ahead = [len(started) - item - 1 for item, _ in submitted(started.append, range(6), window=2)]
    assert ahead == [2, 2, 2, 2, 1, 0]


def test_an_error_waits_for_its_turn_and_spares_the_other_items():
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


@pytest.mark.parametrize("may_fork", [False, CAN_FORK])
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
