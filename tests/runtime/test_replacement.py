import os
from pathlib import Path

import pytest

from dimred_cli.runtime.location import Location
from dimred_cli.runtime.replacement import FileReplacement, NewFolders


def prepared(name):
    replacement = Location(name).replacement()
    replacement.open(NewFolders())
    replacement.write(memoryview(b"new"))
    replacement.close()
    return replacement


@pytest.mark.parametrize(("ending", "content"), [(FileReplacement.publish, "new"), (FileReplacement.discard, "old")])
def test_the_destination_changes_only_when_published(ending, content):
    Path("a").write_text("old")
    replacement = prepared("a")
    assert Path("a").read_text("utf-8") == "old"
    ending(replacement)
    assert Path("a").read_text("utf-8") == content and os.listdir() == ["a"]


def test_a_write_by_another_process_is_noticed():
    replacement = prepared("a")
    assert not replacement.written_meanwhile()
    Path("a").write_text("theirs")
    assert replacement.written_meanwhile()


def test_a_folder_in_the_way_is_found_before_publishing():
    os.mkdir("a")
    with pytest.raises(IsADirectoryError):
        prepared("a")
