"""Reading from a pipe without going deaf to signals."""

import io
import os
import sys
import threading
from contextlib import suppress
from select import select
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# Linux's usual 64 kB would keep the writer waiting on every thread switch.
_PIPE_BYTES = 1 << 20
_WAIT_SECONDS = 0.2


if sys.platform == "win32":
    from concurrent.futures import Future, wait

    from dimred_cli.runtime.windows import cancel_reads

    class _Pipe(io.FileIO):
        """Windows can neither watch a pipe nor interrupt a read from one, so another thread does the reading."""

        def readinto(self, buffer: "WriteableBuffer") -> int:
            view = memoryview(buffer)
            reading: Future[bytearray] = Future()
            threading.Thread(target=self._fill, args=(reading, view.nbytes), daemon=True).start()
            try:
                while not reading.done():
                    wait([reading], _WAIT_SECONDS)
            finally:
                if not reading.done():
                    cancel_reads(self.fileno())
            data = reading.result()
            view[: len(data)] = data
            return len(data)

        def _fill(self, reading: Future[bytearray], size: int) -> None:
            """A pipe gives as little as 4 kB at a time, which is too little to start a thread for."""
            data = bytearray()
            try:
                while len(data) < size and (part := os.read(self.fileno(), min(size - len(data), _PIPE_BYTES))):
                    data += part
                reading.set_result(data)
            except Exception as error:
                reading.set_exception(error)

else:

    class _Pipe(io.FileIO):
        def readinto(self, buffer: "WriteableBuffer") -> int:
            count = None
            # A non-blocking pipe gives None while it has nothing, which is not its end.
            while count is None:
                # Python handles a signal only between calls, so it must never wait long inside one.
                if select([self], [], [], _WAIT_SECONDS)[0]:
                    count = super().readinto(buffer)
            return count


class _Resumed(io.RawIOBase):
    """The bytes that were taken from a pipe, and then the rest of it."""

    def __init__(self, taken: bytes, rest: io.BufferedReader) -> None:
        self._taken = io.BytesIO(taken)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return self._taken.readinto(buffer) or self._rest.readinto(buffer)

    def close(self) -> None:
        self._rest.close()
        super().close()


def peek_pipe(path: str | None, count: int) -> tuple[bytes, BinaryIO]:
    """The first `count` bytes of a pipe, and the pipe as if they were still unread."""
    pipe = open_pipe(path)
    start = pipe.read(count)
    return start, io.BufferedReader(_Resumed(start, pipe))


def open_pipe(path: str | None) -> io.BufferedReader:
    """A named pipe or a device; without a path, standard input."""
    pipe = _Pipe(sys.stdin.fileno(), closefd=False) if path is None else _Pipe(path)
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return io.BufferedReader(pipe)
