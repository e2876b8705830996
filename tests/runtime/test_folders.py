import fcntl
import os
from pathlib import Path

import pytest

from dimred_cli.runtime import replacement as folders
from dimred_cli.runtime.location import Location
from dimred_cli.runtime.replacement import NewFolders, locked


@pytest.fixture
def rival():
    """The working folder, as another job would open it."""
    descriptor = os.open(".", os.O_RDONLY)
    yield descriptor
    os.close(descriptor)


def test_only_new_and_empty_folders_are_removed():
    os.mkdir("old")
    new = NewFolders()
    new.make(Location("old/a/b"))
    new.make(Location("full"))
    Path("full/file").touch()
    new.remove_empty()
    assert sorted(map(str, Path().rglob("*"))) == ["full", "full/file", "old"]


def test_a_folder_is_locked_for_the_block_alone(rival):
    with locked([Location("."), Location("absent")]), pytest.raises(BlockingIOError):
        fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
    fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_lock_that_is_never_released_does_not_stop_the_run(rival, monkeypatch):
    monkeypatch.setattr(folders, "_PATIENCE_SECONDS", 0.02)
    fcntl.flock(rival, fcntl.LOCK_EX)
    with locked([Location(".")]):
        pass
