"""Writing to standard output, a pipe or a device, with no buffer in between."""

import errno
import io
import os
import sys
from collections.abc import Callable
from select import select
from typing import IO, TYPE_CHECKING, TextIO

from dimred_cli.system.location import Location

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class Outlet:
    """Opening a named pipe waits for its reader. Opening and writing may raise OSError."""

    def __init__(self, place: Location) -> None:
        # A descriptor is used as it was given. Opening it anew would write over a log that it appends to.
        given = sys.stdout.fileno() if place.is_standard else place.descriptor()
        self._borrowed = given is not None
        descriptor = os.open(place.path, os.O_WRONLY) if given is None else given
        # On Windows this sets binary mode, and gives a console its text as Unicode, whatever the code page.
        self._file = open(descriptor, "wb", buffering=0, closefd=not self._borrowed)  # noqa: SIM115

    def is_terminal(self) -> bool:
        return is_terminal(self._file)

    def write(self, data: memoryview) -> None:
        """Write all of it. Raises BrokenPipeError if the reader has left."""
        _write_all(self._file.write, self._file.fileno(), data)

    def close(self) -> None:
        """A descriptor that the process was given stays open."""
        if not self._borrowed:
            self._file.close()


def is_terminal(stream: IO[str] | IO[bytes]) -> bool:
    """Windows says `isatty` of NUL too."""
    if sys.platform == "win32":
        from dimred_cli.system.windows import is_console

        return stream.isatty() and is_console(stream.fileno())
    return stream.isatty()


def shows_colour(stream: TextIO) -> bool:
    if sys.platform == "win32":
        from dimred_cli.system.windows import enable_escape_codes

        return is_terminal(stream) and enable_escape_codes(stream.fileno())
    return is_terminal(stream)


def prepare_standard_streams() -> None:
    for name in ("stdout", "stderr"):
        given = getattr(sys, name) or _null_stream()
        setattr(sys, name, _in_utf8(given) if sys.platform == "win32" else patient(given))


def _null_stream() -> TextIO:
    """Its descriptor stays open, since a wrapper may borrow it."""
    return open(os.open(os.devnull, os.O_WRONLY), "w", encoding="utf-8", closefd=False)


def _in_utf8(stream: TextIO) -> TextIO:
    """Redirected text would be in the code page, which lacks most of the world's letters. A console takes Unicode."""
    if is_terminal(stream):
        return stream
    encoding = stream.encoding if os.environ.get("PYTHONIOENCODING") else "utf-8"
    file = _PatientFile(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(file, encoding, "backslashreplace", write_through=True)


def patient(stream: TextIO) -> TextIO:
    """The standard stream, made to wait for a slow reader even if the parent process left it non-blocking."""
    if os.get_blocking(stream.fileno()):
        return stream
    file = _PatientFile(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(file, stream.encoding, stream.errors, write_through=True)


class _PatientFile(io.FileIO):
    def write(self, data: "ReadableBuffer") -> int:
        view = memoryview(data)
        _write_all(super().write, self.fileno(), view)
        return view.nbytes


def _write_all(write: Callable[[memoryview], int | None], descriptor: int, data: memoryview) -> None:
    while data:
        try:
            written = write(data)
        except OSError as error:
            # Windows calls a write to a closed pipe an invalid argument.
            if sys.platform == "win32" and error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise
        if written is None:
            # Other processes share the non-blocking mode, so it is left as it is.
            select([], [descriptor], [])
        else:
            data = data[written:]
