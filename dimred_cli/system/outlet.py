"""Writing to standard output, a pipe or a device, with no buffer in between."""

import os
import sys

from dimred_cli.system.location import Location


class Outlet:
    """Opening a named pipe waits for its reader. Opening and writing may raise OSError."""

    def __init__(self, place: Location) -> None:
        self._borrowed = place.is_standard
        self._descriptor = sys.stdout.fileno() if place.is_standard else os.open(place.path, os.O_WRONLY)

    def is_terminal(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, data: memoryview) -> None:
        """Write all of it. Raises BrokenPipeError if the reader has left."""
        while data:
            written = os.write(self._descriptor, data)
            data = data[written:]

    def close(self) -> None:
        """Standard output stays open."""
        if not self._borrowed:
            os.close(self._descriptor)
