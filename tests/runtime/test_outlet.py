import os

import pytest

from dimred_cli.runtime.location import Location
from dimred_cli.runtime.replacement import Outlet


@pytest.mark.posix
def test_a_named_pipe_is_written_until_its_reader_leaves():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    outlet = Outlet(Location("pipe"))
    outlet.write(memoryview(b"rows"))
    assert os.read(reader, 9) == b"rows" and not outlet.is_terminal()
    os.close(reader)
    with pytest.raises(BrokenPipeError):
        outlet.write(memoryview(b"more"))
    outlet.close()


def test_standard_output_stays_open(capfd):
    outlet = Outlet(Location("-"))
    outlet.close()
    outlet.write(memoryview(b"rows"))
    assert capfd.readouterr().out == "rows"
