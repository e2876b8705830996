"""All-or-nothing output to files and streams. tests/runtime/test_s3.py covers objects."""

import os
from pathlib import Path

import pytest

from dimred_cli.core.errors import DataError
from dimred_cli.runtime.location import Location
from dimred_cli.writers.files import PipeClosed, Staging, write_file


def commit(staging):
    """Publish the files, and return the paths that another job wrote meanwhile."""
    with staging.committing() as replaced:
        return replaced


@pytest.mark.parametrize(("commits", "content"), [(True, "new"), (False, "old")])
def test_a_file_changes_only_when_committed(commits, content):
    Path("a").write_text("old")
    with Staging() as staging:
        staging.reserve(Location("a")).write(b"new")
        assert Path("a").read_text("utf-8") == "old"
        if commits:
            assert commit(staging) == []
    assert Path("a").read_text("utf-8") == content and os.listdir() == ["a"]


def test_a_write_by_another_process_is_reported():
    with Staging() as staging:
        staging.reserve(Location("a")).write(b"new")
        Path("a").write_text("theirs")
        assert commit(staging) == ["a"]


def test_a_folder_in_the_way_is_found_before_any_file_is_published():
    with Staging() as staging, pytest.raises(DataError, match="Cannot write b: it is a folder"):
        for name in "ab":
            staging.reserve(Location(name)).write(b"new")
        os.mkdir("b")
        commit(staging)
    assert os.listdir() == ["b"]


def test_only_new_and_empty_folders_are_removed():
    os.mkdir("old")
    with Staging() as staging:
        for path in ("old/a/b/x", "old/a/y", "old/a/b/z", "full/x"):
            staging.reserve(Location(path))
        Path("full/file").touch()
    assert sorted(path.as_posix() for path in Path().rglob("*")) == ["full", "full/file", "old"]


@pytest.mark.posix
def test_a_new_file_has_its_text_and_the_usual_mode():
    Path("usual").touch()
    write_file("new/a.json", "키")
    assert Path("new/a.json").read_text("utf-8") == "키" and os.listdir("new") == ["a.json"]
    assert os.stat("new/a.json").st_mode == os.stat("usual").st_mode


@pytest.mark.posix
def test_a_named_pipe_is_written_until_its_reader_leaves():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    with Staging(stop_when_unread=True) as staging:
        pipe = staging.reserve(Location("pipe"))
        pipe.holds_text_table = True
        pipe.write(b"rows\x1b")
        commit(staging)
        # A pipe is no terminal, so the control code is not escaped.
        assert os.read(reader, 9) == b"rows\x1b"
        os.close(reader)
        with pytest.raises(PipeClosed):
            pipe.write(b"more")


def test_standard_output_stays_open(capfd):
    write_file("-", "rows")
    write_file("-", " and more")
    assert capfd.readouterr().out == "rows and more"
