"""Locks on output folders."""

import os

import pytest

from dimred_cli.runtime.files import lock_folders

fcntl = pytest.importorskip("fcntl")


@pytest.fixture
def other_job():
    """A descriptor of the working folder, as another job would open it."""
    descriptor = os.open(".", os.O_RDONLY)
    yield descriptor
    os.close(descriptor)


def test_a_folder_is_locked_for_the_block_alone(other_job):
    with lock_folders([".", "absent"]), pytest.raises(BlockingIOError):
        fcntl.flock(other_job, fcntl.LOCK_EX | fcntl.LOCK_NB)
    fcntl.flock(other_job, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_lock_that_is_never_released_does_not_stop_the_run(other_job, monkeypatch):
    monkeypatch.setattr("dimred_cli.runtime.files._LOCK_TIMEOUT_SECONDS", 0.02)
    fcntl.flock(other_job, fcntl.LOCK_EX)
    with lock_folders(["."]):
        pass
