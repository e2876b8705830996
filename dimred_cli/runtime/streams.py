"""Pipes, terminals and the standard streams, made to behave alike on every platform and under any parent process."""

import errno
import io
import os
import sys
import tempfile
import threading
from contextlib import suppress
from select import select
from typing import IO, TYPE_CHECKING, BinaryIO, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

# The capacity to ask for in a pipe. Linux's usual 64 kB would keep the writer waiting on every thread switch.
_PIPE_BYTES = 1 << 20
# Python handles a signal only between system calls, so no wait for a pipe lasts longer than this.
_WAIT_SECONDS = 0.2


def open_pipe(path: str | None) -> io.BufferedReader:
    """Open a named pipe or a device, or standard input if `path` is None, for reads that a signal can interrupt."""
    pipe = _InterruptibleReader(sys.stdin.fileno(), closefd=False) if path is None else _InterruptibleReader(path)
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return io.BufferedReader(pipe)


def peek_pipe(path: str | None, count: int) -> tuple[bytes, BinaryIO]:
    """Open a pipe, and return its first `count` bytes together with a file that reads it from the very start."""
    pipe = open_pipe(path)
    start = pipe.read(count)
    return start, io.BufferedReader(_PrefixedReader(start, pipe))


def write_all(file: io.RawIOBase, data: memoryview) -> None:
    """Write all the bytes to an unbuffered file, waiting if it is non-blocking and full.

    Raise BrokenPipeError if the file is a pipe whose reader has left.
    """
    while data:
        try:
            written = file.write(data)
        except OSError as error:
            # Windows calls a write to a closed pipe an invalid argument.
            if sys.platform == "win32" and error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise
        if written is None:
            # Other processes share the non-blocking mode, so it must not be switched off.
            select([], [file], [])
        else:
            data = data[written:]


def prepare_standard_streams() -> None:
    """Replace `sys.stdout` and `sys.stderr` where they would lose text: if closed, non-blocking or in a code page."""
    for name in ("stdout", "stderr"):
        # The null device's descriptor stays open, since a wrapper may share it.
        stream = getattr(sys, name) or open(os.open(os.devnull, os.O_WRONLY), "w", encoding="utf-8", closefd=False)  # noqa: SIM115
        if sys.platform == "win32":
            # A console takes Unicode, but redirected text would be in the code page, which lacks most letters.
            if not is_terminal(stream):
                encoding = stream.encoding if os.environ.get("PYTHONIOENCODING") else "utf-8"
                stream = _blocking_text_stream(stream, encoding, "backslashreplace")
        elif not os.get_blocking(stream.fileno()):
            stream = _blocking_text_stream(stream, stream.encoding, stream.errors)
        setattr(sys, name, stream)


def is_terminal(stream: IO[str] | IO[bytes]) -> bool:
    """Return whether a stream is a terminal. On Windows, `isatty` alone is also true of NUL."""
    if sys.platform == "win32":
        from dimred_cli.runtime.windows import is_console

        return stream.isatty() and is_console(stream.fileno())
    return stream.isatty()


def shows_colour(stream: TextIO) -> bool:
    """Return whether a stream is a terminal that obeys colour codes, which on Windows this call switches on."""
    if sys.platform == "win32":
        from dimred_cli.runtime.windows import enable_escape_codes

        return is_terminal(stream) and enable_escape_codes(stream.fileno())
    return is_terminal(stream)


def temporary_folder_name() -> str:
    """Return the temporary folder's path for a message, or the words "a temporary folder" if Python has found none."""
    return tempfile.tempdir or "a temporary folder"


def _blocking_text_stream(stream: TextIO, encoding: str, errors: str | None) -> TextIO:
    """Return an unbuffered text stream on the same descriptor, whose writes wait for a slow reader."""
    file = _BlockingWriter(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(file, encoding, errors, write_through=True)


class _BlockingWriter(io.FileIO):
    """A file whose `write` never returns before it has written everything."""

    def write(self, data: "ReadableBuffer") -> int:
        view = memoryview(data)
        write_all(io.FileIO(self.fileno(), "w", closefd=False), view)
        return view.nbytes


class _PrefixedReader(io.RawIOBase):
    """A file that gives the bytes that were already read from a pipe, and then the rest of the pipe."""

    def __init__(self, prefix: bytes, rest: io.BufferedReader) -> None:
        self._prefix = io.BytesIO(prefix)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return self._prefix.readinto(buffer) or self._rest.readinto(buffer)

    def close(self) -> None:
        self._rest.close()
        super().close()


if sys.platform == "win32":
    from concurrent.futures import Future, wait

    from dimred_cli.runtime.windows import cancel_reads

    class _InterruptibleReader(io.FileIO):
        """A pipe that is read on another thread, since Windows can neither poll a pipe nor interrupt a read."""

        def readinto(self, buffer: "WriteableBuffer") -> int:
            view = memoryview(buffer)
            reading: Future[bytearray] = Future()
            threading.Thread(target=self._read_fully, args=(reading, view.nbytes), daemon=True).start()
            try:
                while not reading.done():
                    wait([reading], _WAIT_SECONDS)
            finally:
                if not reading.done():
                    cancel_reads(self.fileno())
            data = reading.result()
            view[: len(data)] = data
            return len(data)

        def _read_fully(self, reading: Future[bytearray], size: int) -> None:
            """Read `size` bytes, or to the end, into the future. One read may give only 4 kB, too few for a thread."""
            data = bytearray()
            try:
                while len(data) < size and (part := os.read(self.fileno(), min(size - len(data), _PIPE_BYTES))):
                    data += part
                reading.set_result(data)
            except Exception as error:
                reading.set_exception(error)

else:

    class _InterruptibleReader(io.FileIO):
        """A pipe that is polled before each read, so that a signal is handled while the pipe is empty."""

        def readinto(self, buffer: "WriteableBuffer") -> int:
            count = None
            # A non-blocking pipe gives None while it is empty, which is not its end.
            while count is None:
                if select([self], [], [], _WAIT_SECONDS)[0]:
                    count = super().readinto(buffer)
            return count
