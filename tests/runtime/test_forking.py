import os

import pytest

from dimred_cli.core.errors import DataError
from dimred_cli.runtime.executor import CAN_FORK, forked_map

pytestmark = pytest.mark.skipif(not CAN_FORK, reason="Forking is unsafe on this platform")


def test_children_share_the_numbers_and_answer_in_order():
    numbers, processes = zip(*forked_map(lambda number: (number, os.getpid()), range(7), 3))
    assert numbers == tuple(range(7))
    assert len(set(processes) - {os.getpid()}) == 3


def test_an_error_in_a_child_is_raised_in_its_turn():
    outputs = forked_map(lambda number: 1 / number, range(-1, 3), 2)
    assert next(outputs) == -1
    with pytest.raises(ZeroDivisionError):
        next(outputs)


def test_a_child_that_dies_is_reported():
    with pytest.raises(DataError, match="--threads 1"):
        list(forked_map(os._exit, range(2), 2))
