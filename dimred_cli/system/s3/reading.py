"""Reading one version of an object by ranges."""

import io
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, BinaryIO, ClassVar

import pyarrow as pa

from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.system.forking import before_fork
from dimred_cli.system.location import FIRST_BYTES, Stamp
from dimred_cli.system.s3.client import Connection, Rejected, asking, connection_to, key_of, store_of

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SECONDS_BETWEEN_CHECKS = 5
# An object up to this size is fetched once, and whole.
_SMALL_BYTES = 1 << 20
_MOST_READ_AHEAD = 8 << 20


@frozen
class ObjectStamp(Stamp):
    """It holds no client and no keys, so it can travel to a worker."""

    # The server's own mark of the contents. The time of a change is known only to the second.
    etag: str

    read_ahead: ClassVar[int] = 128 << 20

    def check(self) -> None:
        """This only ends a long run early. It is `watching` that lets no change through."""
        version = self._version()
        if time.monotonic() - version.confirmed > _SECONDS_BETWEEN_CHECKS:
            version.confirmed = time.monotonic()
            self.confirm()

    def confirm(self) -> None:
        self._version().give_back(self._fresh_handle())

    def first_bytes(self) -> bytes:
        return self._version().start[:FIRST_BYTES]

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Ranges(self))

    @contextmanager
    def open_for_arrow(self) -> Iterator[pa.NativeFile]:
        if self.size <= _SMALL_BYTES:
            yield pa.BufferReader(self._version().start)
            return
        try:
            with self._borrowed() as handle:
                yield handle
        except (OSError, pa.ArrowException):
            self.confirm()
            raise

    def read(self, start: int, size: int) -> bytes:
        if self.size <= _SMALL_BYTES:
            return self._version().start[start : start + size]
        return self.fetch(start, size)

    def fetch(self, start: int, size: int) -> bytes:
        """Make one request, for bytes that lie within the object."""
        if not size:
            return b""
        with self._borrowed() as handle:
            data = handle.read_at(size, start)
        if len(data) < size:
            raise self._changed()
        return data

    @contextmanager
    def _borrowed(self) -> Iterator[pa.NativeFile]:
        version = self._version()
        handle = version.take() or self._fresh_handle()
        try:
            with asking("read", self.path):
                yield handle
        except Rejected:
            # The range is gone if the object has shrunk, or has been deleted.
            self.confirm()
            raise
        version.give_back(handle)

    def _fresh_handle(self) -> pa.NativeFile:
        handle = _handle_of(self.path)
        if handle is None or _stamp_of(self.path, handle) != self:
            _version_of.cache_clear()
            raise self._changed()
        return handle

    def _changed(self) -> DataError:
        return DataError(f"{self.path} changed while it was being read. Run again once it is complete.")

    def _version(self) -> "_Version":
        return _version_of(self, connection_to(self.path))


class _Version:
    """What this process holds of an object. Opening a handle costs a request, so handles are used again."""

    def __init__(self, stamp: ObjectStamp) -> None:
        self._stamp = stamp
        self._idle: list[pa.NativeFile] = []
        self.confirmed = time.monotonic()

    @cached_property
    def start(self) -> bytes:
        size = self._stamp.size
        return self._stamp.fetch(0, size if size <= _SMALL_BYTES else FIRST_BYTES)

    def take(self) -> pa.NativeFile | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def give_back(self, handle: pa.NativeFile) -> None:
        handle.seek(0)
        self._idle.append(handle)


@lru_cache(maxsize=64)
def _version_of(stamp: ObjectStamp, connection: Connection) -> _Version:
    """A handle belongs to the server that opened it."""
    return _Version(stamp)


# Each handle keeps its client alive.
before_fork(_version_of.cache_clear)


def look_up(url: str) -> ObjectStamp | None:
    handle = _handle_of(url)
    if handle is None:
        return None
    stamp = _stamp_of(url, handle)
    stamp._version().give_back(handle)
    return stamp


def _handle_of(url: str) -> pa.NativeFile | None:
    try:
        with asking("read", url):
            return store_of(url).open_input_file(key_of(url))
    except FileNotFoundError:
        return None


def _stamp_of(url: str, handle: pa.NativeFile) -> ObjectStamp:
    # A copy of the same bytes is no change, so the time is left out.
    return ObjectStamp(url, handle.size(), 0, handle.metadata().get("ETag", b"").decode())


class _Ranges(io.RawIOBase):
    """A file over an object. Requests grow while it is read straight through, and start small again after a seek."""

    def __init__(self, stamp: ObjectStamp) -> None:
        self._stamp = stamp
        self._position = 0
        self._fetched = memoryview(b"")
        self._read_straight = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._stamp.size)[whence]
        if position < 0:
            raise OSError("the file is too short")
        if position != self._position:
            self._position = position
            self._fetched = memoryview(b"")
            self._read_straight = 0
        return position

    def readall(self) -> bytes:
        rest = self._stamp.read(self._position, max(0, self._stamp.size - self._position))
        self.seek(len(rest), os.SEEK_CUR)
        return rest

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer).cast("B")
        if not self._fetched:
            # A buffered reader asks for whole blocks and then for one more, which must not cost another request.
            wanted = max(len(target) + FIRST_BYTES, min(self._read_straight, _MOST_READ_AHEAD))
            left = max(0, self._stamp.size - self._position)
            self._fetched = memoryview(self._stamp.read(self._position, min(wanted, left)))
        count = min(len(target), len(self._fetched))
        target[:count] = self._fetched[:count]
        self._fetched = self._fetched[count:]
        self._position += count
        self._read_straight += count
        return count
