"""Writing to standard output, a pipe or a device, with no buffer in between."""

import io
import os
import sys
from select import select
from typing import TYPE_CHECKING, TextIO

from dimred_cli.system.location import Location

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class Outlet:
    """Opening a named pipe waits for its reader. Opening and writing may raise OSError."""

    def __init__(self, place: Location) -> None:
        # A descriptor is used as it was given. Opening it anew would write over a log that it appends to.
        given = sys.stdout.fileno() if place.is_standard else place.descriptor()
        self._borrowed = given is not None
        self._descriptor = os.open(place.path, os.O_WRONLY) if given is None else given

    def is_terminal(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, data: memoryview) -> None:
        """Write all of it. Raises BrokenPipeError if the reader has left."""
        _write_all(self._descriptor, data)

    def close(self) -> None:
        """A descriptor that the process was given stays open."""
        if not self._borrowed:
            os.close(self._descriptor)


def patient(stream: TextIO) -> TextIO:
    """The standard stream, made to wait for a slow reader even if the parent process left it non-blocking."""
    if os.get_blocking(stream.fileno()):
        return stream
    file = _PatientFile(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(file, stream.encoding, stream.errors, write_through=True)


class _PatientFile(io.FileIO):
    def write(self, data: "ReadableBuffer") -> int:
        view = memoryview(data)
        _write_all(self.fileno(), view)
        return view.nbytes


def _write_all(descriptor: int, data: memoryview) -> None:
    while data:
        try:
            written = os.write(descriptor, data)
            data = data[written:]
        except BlockingIOError:
            # Other processes share the non-blocking mode, so it is left as it is.
            select([], [descriptor], [])
