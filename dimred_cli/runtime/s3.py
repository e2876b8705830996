"""A `Location` on S3. A folder is a prefix that some object has."""

import ctypes
import errno
import io
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, BinaryIO, ClassVar, cast

import pyarrow as pa
from pyarrow import fs

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.text import size_in_words
from dimred_cli.runtime.executor import before_fork
from dimred_cli.runtime.location import FIRST_BYTES, S3, FileVersion, Location, is_a_note
from dimred_cli.runtime.replacement import NewFolders, Replacement, temporary_folder
from dimred_cli.runtime.s3_client import (
    BadKeys,
    Connection,
    Refused,
    Rejected,
    asking,
    connection_to,
    key_of,
    require_bucket,
    store_of,
)
from dimred_cli.runtime.watching import StoreFailure, answers, watch

# PART: Reading one version of an object by ranges.


if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SECONDS_BETWEEN_CHECKS = 5
# An object up to this size is fetched once, and whole.
_SMALL_BYTES = 1 << 20
_MAX_READ_AHEAD = 8 << 20


@dataclass(frozen=True)
class ObjectVersion(FileVersion):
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
        if handle is None or _file_version_of(self.path, handle) != self:
            _version_of.cache_clear()
            raise self._changed()
        return handle

    def _changed(self) -> DataError:
        return DataError(f"{self.path} changed while it was being read. Run again once it is complete.")

    def _version(self) -> "_Version":
        return _version_of(self, connection_to(self.path))


class _Version:
    """What this process holds of an object. Opening a handle costs a request, so handles are used again."""

    def __init__(self, file_version: ObjectVersion) -> None:
        self._file_version = file_version
        self._idle: list[pa.NativeFile] = []
        self.confirmed = time.monotonic()

    @cached_property
    def start(self) -> bytes:
        size = self._file_version.size
        return self._file_version.fetch(0, size if size <= _SMALL_BYTES else FIRST_BYTES)

    def take(self) -> pa.NativeFile | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def give_back(self, handle: pa.NativeFile) -> None:
        handle.seek(0)
        self._idle.append(handle)


@lru_cache(maxsize=64)
def _version_of(file_version: ObjectVersion, connection: Connection) -> _Version:
    """A handle belongs to the server that opened it."""
    return _Version(file_version)


# Each handle keeps its client alive.
before_fork(_version_of.cache_clear)


def look_up(url: str) -> ObjectVersion | None:
    handle = _handle_of(url)
    if handle is None:
        return None
    file_version = _file_version_of(url, handle)
    file_version._version().give_back(handle)
    return file_version


def _handle_of(url: str) -> pa.NativeFile | None:
    try:
        with asking("read", url):
            return store_of(url).open_input_file(key_of(url))
    except FileNotFoundError:
        return None


def _file_version_of(url: str, handle: pa.NativeFile) -> ObjectVersion:
    # A copy of the same bytes is no change, so the time is left out.
    return ObjectVersion(url, handle.size(), 0, handle.metadata().get("ETag", b"").decode())


class _Ranges(io.RawIOBase):
    """A file over an object. Requests grow while it is read straight through, and start small again after a seek."""

    def __init__(self, file_version: ObjectVersion) -> None:
        self._file_version = file_version
        self._position = 0
        self._fetched = memoryview(b"")
        self._read_straight = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file_version.size)[whence]
        if position < 0:
            raise OSError("the file is too short")
        if position != self._position:
            self._position = position
            self._fetched = memoryview(b"")
            self._read_straight = 0
        return position

    def readall(self) -> bytes:
        rest = self._file_version.read(self._position, max(0, self._file_version.size - self._position))
        self.seek(len(rest), os.SEEK_CUR)
        return rest

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer).cast("B")
        if not self._fetched:
            # A buffered reader asks for whole blocks and then for one more, which must not cost another request.
            wanted = max(len(target) + FIRST_BYTES, min(self._read_straight, _MAX_READ_AHEAD))
            left = max(0, self._file_version.size - self._position)
            self._fetched = memoryview(self._file_version.read(self._position, min(wanted, left)))
        count = min(len(target), len(self._fetched))
        target[:count] = self._fetched[:count]
        self._fetched = self._fetched[count:]
        self._position += count
        self._read_straight += count
        return count


# PART: An object that is written to a temporary file here, and appears on S3 whole or not at all.


# Arrow sends parts of 10 MB in the background. This bounds how many wait in memory.
_PART_BYTES = 10 << 20
_PARTS_AT_ONCE = 4
# S3 takes no more than 10,000 parts.
_MAX_BYTES = 10_000 * _PART_BYTES


class Upload(Replacement):
    may_fail_late = True

    def __init__(self, place: Location) -> None:
        self._place = place
        self._original: object = None
        self._file: BinaryIO | None = None
        self._stream: pa.NativeFile | None = None

    def open(self, folders: NewFolders) -> None:
        self._original = self._identity()
        _require_writable(self._place)
        with self._staging():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def write(self, data: memoryview) -> None:
        assert self._file
        if self._file.tell() + data.nbytes > _MAX_BYTES:
            raise DataError(
                f"{self._place} would be over {size_in_words(_MAX_BYTES)}, which is the limit for one output on S3. "
                "Write it to a local disk, or score the input files one at a time with dimred apply."
            )
        with self._staging():
            self._file.write(data)

    def close(self) -> None:
        """The parts of a large object are sent now. They stay out of sight until the upload is completed."""
        assert self._file
        with self._staging():
            self._file.flush()
        if self._file.tell() > _PART_BYTES:
            self._send()

    def written_meanwhile(self) -> bool:
        return self._identity() not in (None, self._original)

    def publish(self) -> None:
        stream = self._stream or self._send()
        with asking("write", self._place.path):
            stream.close()
        self._stream = None

    def discard(self) -> None:
        if self._stream is not None:
            _abandon(self._stream)
            self._stream = None
        if self._file:
            with suppress(OSError):
                self._file.close()

    def _send(self) -> pa.NativeFile:
        assert self._file
        url = self._place.path
        self._file.seek(0)
        with asking("write", url):
            # The bytes are compressed already, if the name asks for that.
            self._stream = store_of(url).open_output_stream(key_of(url), compression=None)
            while parts := self._file.read(_PARTS_AT_ONCE * _PART_BYTES):
                self._stream.write(parts)
                self._stream.flush()
        return self._stream

    def _identity(self) -> object:
        with suppress(Refused):
            return look_up(self._place.path)
        return None

    @contextmanager
    def _staging(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DataError(
                f"Cannot hold the output for {self._place} in {temporary_folder()} until the run has succeeded: "
                f"{reason_of(error)}. Set TMPDIR to a folder with more room."
            ) from None


def _abandon(stream: pa.NativeFile) -> None:
    """Arrow cannot abort an upload. Collecting its stream would complete it, or hang if Python is exiting.

    A reference that is never released prevents both, which one held in a list would not.
    """
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(stream))


def _require_writable(place: Location) -> None:
    """Ask to copy an object that does not exist. That needs the right to write, and can leave nothing behind."""
    folder = place.parent
    if folder.path in answers().writable:
        return
    # Some servers would make a bucket whose name is misspelt.
    with suppress(Refused):
        require_bucket(place.path)
    absent = (folder / f".dimred-{os.urandom(8).hex()}").path
    try:
        with suppress(Rejected, FileNotFoundError), asking("write", place.path):
            store_of(absent).copy_file(key_of(absent), key_of(f"{absent}.tmp"))
    except Refused as refusal:
        # Keys that may not look are refused for the copy's source alone, so only the upload can tell.
        if isinstance(refusal, BadKeys) or _may_look_at(absent):
            raise
    answers().writable.add(folder.path)


def _may_look_at(url: str) -> bool:
    try:
        look_up(url)
    except Refused:
        return False
    return True


# PART: A `Location` on S3. A folder is a prefix that some object has.


@dataclass(frozen=True)
class S3Location(Location):
    """Keys may be allowed to write and not to look. Only `exists`, `listed` and the reads report a refusal."""

    ignores_case: ClassVar[bool] = False
    shell_expands: ClassVar[bool] = False

    def __truediv__(self, name: str) -> "S3Location":
        return S3Location(f"{self._url}/{name}")

    @property
    def _url(self) -> str:
        return self.path.removesuffix("/")

    @property
    def _is_bucket(self) -> bool:
        return "/" not in key_of(self.path)

    @property
    def name(self) -> str:
        return "" if self._is_bucket else self.path.rpartition("/")[2]

    @property
    def parent(self) -> "S3Location":
        return self if self._is_bucket else S3Location(self.path.rpartition("/")[0])

    def exists(self) -> bool:
        return self._is_object() or self._is_prefix()

    def is_file(self) -> bool:
        with suppress(Refused):
            return self._is_object()
        return False

    def is_folder(self) -> bool:
        with suppress(Refused):
            return not self._is_object() and self._is_prefix()
        return False

    def is_stream(self) -> bool:
        return False

    def descriptor(self) -> None:
        return None

    def names_a_folder(self) -> bool:
        return self._is_bucket or self.path.endswith("/") or self.is_folder()

    def is_within(self, other: Location) -> bool:
        return f"{self._url}/".startswith(f"{other.followed().path}/")

    def is_read_by(self, source: Location) -> bool:
        return source == self

    def followed(self) -> Location:
        return S3Location(self._url)

    def listed(self) -> list[str]:
        return list(self._listing())

    def names_inside(self) -> list[str]:
        with suppress(Refused):
            return self.listed()
        return []

    def below(self) -> Iterator[tuple[Location, tuple[str, ...]]]:
        listings = answers().listings
        inner = [(self / name).path for name, is_folder in self._listing().items() if is_folder]
        if not listings.keys() >= {self._url, *inner}:
            listings.update(self._ask_for_listings(recursive=True))
        return self._walk(listings, ())

    def _walk(
        self, listings: dict[str, dict[str, bool]], parts: tuple[str, ...]
    ) -> Iterator[tuple[Location, tuple[str, ...]]]:
        listing = listings[self._url] if self._url in listings else self._listing()
        for name, is_folder in sorted(listing.items()):
            if is_a_note(name):
                continue
            yield self / name, (*parts, name)
            if is_folder:
                yield from (self / name)._walk(listings, (*parts, name))

    def first_bytes(self) -> bytes:
        return self.file_version().first_bytes() if self.is_file() else b""

    def open(self) -> BinaryIO:
        return self.file_version().open()

    @contextmanager
    def as_local_file(self) -> Iterator[str]:
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "copy")
            with self.open() as source, open(path, "wb") as copy:
                shutil.copyfileobj(source, copy)
            yield path

    def file_version(self) -> ObjectVersion:
        file_version = self._looked_up()
        if file_version is None:
            reason = "it is a folder" if self._is_prefix() else "there is no such object"
            raise FileNotFoundError(errno.ENOENT, reason)
        watch(file_version)
        return file_version

    def replacement(self) -> Replacement:
        return Upload(self)

    def _looked_up(self) -> ObjectVersion | None:
        if self._is_bucket or self.path.endswith("/"):
            return None
        file_versions = answers().file_versions
        if self.path not in file_versions:
            file_versions[self.path] = look_up(self.path)
        return cast(ObjectVersion | None, file_versions[self.path])

    def _beside(self) -> dict[str, bool] | None:
        """The listing of its folder, if that is known already."""
        return None if self._is_bucket or not self.name else answers().listings.get(self.parent.path)

    def _is_object(self) -> bool:
        if (beside := self._beside()) is not None:
            return beside.get(self.name) is False
        file_version = self._looked_up()
        # Some tools mark a folder with an empty object of the same name.
        return file_version is not None and (file_version.size > 0 or not self._is_prefix())

    def _is_prefix(self) -> bool:
        return bool(self._listing()) or self._is_bucket

    def _listing(self) -> dict[str, bool]:
        if (beside := self._beside()) is not None and not beside.get(self.name):
            return {}
        listings = answers().listings
        if self._url not in listings:
            listings.update(self._ask_for_listings(recursive=False))
        return listings[self._url]

    def _ask_for_listings(self, recursive: bool) -> dict[str, dict[str, bool]]:
        store = store_of(self.path)
        with asking("read", self.path):
            found = store.get_file_info(fs.FileSelector(key_of(self.path), allow_not_found=True, recursive=recursive))
        if not found:
            # Keys that are limited to a prefix may not ask about the bucket.
            with suppress(Refused):
                require_bucket(self.path)
        listings: dict[str, dict[str, bool]] = {self._url: {}}
        folders = {entry.path for entry in found if entry.type == fs.FileType.Directory}
        for entry in found:
            if recursive and entry.type == fs.FileType.File:
                _require_plain_key(entry, folders)
            folder, _, name = entry.path.rpartition("/")
            listings.setdefault(S3 + folder, {})[name] = entry.path in folders
        return listings


def _require_plain_key(entry: fs.FileInfo, folders: set[str]) -> None:
    """Refuse an object that no path in a tree of folders could name, since its rows would be skipped."""
    if re.search(r"/\.{0,2}/", entry.path):
        raise StoreFailure(f"The key of {S3}{entry.path} has //, /./ or /../ in it. Copy it to a key without that.")
    if entry.size and entry.path in folders:
        raise StoreFailure(f"{S3}{entry.path} is both an object and a folder. Rename the object.")
