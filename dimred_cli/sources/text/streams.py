"""Any file or pipe as a replayable stream of UTF-8 bytes."""

import fcntl
import io
import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from select import select
from typing import IO, Any, BinaryIO

import pyarrow as pa

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.limits import MAX_LINE_BYTES
from dimred_cli.sources.text.parsing import encoding_error
from dimred_cli.system.location import Location, Stamp

READ_BYTES = 1 << 20
STDIN = "-"


class TextStream:
    def __init__(
        self,
        name: str,
        open_bytes: Callable[[], BinaryIO],
        *,
        once: bool = False,
        compression: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self.name = name
        # Set where the bytes on disk are the text, so that pieces can be read by offset.
        self.plain_file: Stamp | None = None
        self._open, self._compression, self._encoding = open_bytes, compression, encoding
        self._pipe = self._decoded() if once else None
        self._head: list[bytes] = []
        self._spool: IO[bytes] | None = None
        self._drained = self._all_in_head = False

    @classmethod
    def of_path(cls, path: str, compression: str | None, encoding: str | None) -> "TextStream":
        if path == STDIN:
            return cls("standard input", partial(_open_pipe, path), once=True, encoding=encoding)
        if not os.path.isfile(path):
            return cls(path, partial(_open_pipe, path), once=True, compression=compression, encoding=encoding)
        stamp = Location(path).stamp()
        stream = cls(path, stamp.open, compression=compression, encoding=encoding)
        if not compression and (encoding or "utf8").lower().replace("-", "") in ("utf8", "utf8sig"):
            stream.plain_file = stamp
        return stream

    def head(self, lines: int) -> tuple[bytes, bool]:
        """At least this many lines, and whether that is everything."""
        parts: list[bytes] = self._head if self._pipe else []
        for data in self._pipe or self._decoded():
            parts.append(data)
            lines -= max(data.count(b"\n"), data.count(b"\r"))
            if len(parts) > 1 and (lines < 0 or len(parts) * READ_BYTES > 2 * MAX_LINE_BYTES):
                return b"".join(parts), False
        self._all_in_head = True
        return b"".join(parts), True

    def expect_replay(self) -> None:
        if self._pipe and not self._spool:
            self._spool = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._spool.close)

    def from_offset(self, offset: int) -> Iterator[bytes]:
        for data in self._replayed(self._pipe) if self._pipe else self._decoded():
            if offset < len(data):
                yield data[offset:]
            offset = max(0, offset - len(data))

    def _replayed(self, pipe: Iterator[bytes]) -> Iterator[bytes]:
        if self._drained and not (self._spool or self._all_in_head):
            raise DataError(
                f"{self.name} must be read again without a column that turned out empty or constant. "
                "Save it to a file first, or leave that column out with --exclude."
            )
        self._drained = True
        yield from self._head
        try:
            if self._spool:
                self._spool.seek(0)
                while data := self._spool.read(READ_BYTES):
                    yield data
            for data in pipe:
                if self._spool:
                    self._spool.write(data)
                yield data
        except OSError as error:
            raise DataError(
                f"Cannot keep a copy of {self.name} in {tempfile.gettempdir()} for a second pass: "
                f"{reason_of(error)}. Set TMPDIR to a folder with more room, or give a file."
            ) from None

    def _decoded(self) -> Iterator[bytes]:
        try:
            with ExitStack() as stack:
                file = stack.enter_context(self._open())
                if self._compression:
                    file = stack.enter_context(pa.CompressedInputStream(file, self._compression))
                if self._encoding:
                    text = io.TextIOWrapper(file, self._encoding, newline="")
                    while characters := text.read(READ_BYTES):
                        yield characters.encode()
                else:
                    while data := file.read(READ_BYTES):
                        yield data
        except UnicodeError:
            raise encoding_error(self.name, self._encoding) from None
        except (OSError, pa.ArrowInvalid) as error:
            raise DataError(f"Cannot read {self.name}: {reason_of(error)}. Check that it is whole.") from None


class _Pipe(io.FileIO):
    def readinto(self, buffer: Any) -> int:
        # Python handles a signal only between calls, so it must never wait long inside one.
        while not select([self], [], [], 0.2)[0]:
            pass
        return super().readinto(buffer) or 0


def _open_pipe(path: str) -> BinaryIO:
    pipe = _Pipe(sys.stdin.fileno(), closefd=False) if path == STDIN else _Pipe(path)
    # Linux's usual 64 kB would keep the writer waiting on every thread switch.
    with suppress(OSError, AttributeError):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, READ_BYTES)
    return io.BufferedReader(pipe)
