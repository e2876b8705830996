"""Listing, reading and uploading objects on S3, by URL.

`pyarrow.fs` makes every request: it finds the access keys, signs, retries, and splits an upload into parts. This module
adds what it lacks: a check that an object has not changed, caches that save requests, uploads that appear whole or not
at all, the proxy and certificate variables, and errors with a remedy. Only an s3:// URL loads this module.
"""

import ctypes
import errno
import io
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import IO, TYPE_CHECKING, BinaryIO, ClassVar, NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import pyarrow as pa
from pyarrow import fs

from dimred_cli.core.errors import UsageError
from dimred_cli.runtime.files import FIRST_BYTES, AccessDenied, FileVersion, StorageError, metadata_cache, verify_at_end
from dimred_cli.runtime.process import before_fork

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# Arrow uploads in parts of this size, and S3 takes no more than 10,000 parts.
_PART_BYTES = 10 << 20
_MAX_PARTS = 10_000
# Arrow sends parts in the background. This bounds how many wait in memory.
_PARTS_AT_ONCE = 4

# An object up to this size is fetched once, and whole.
_SMALL_OBJECT_BYTES = 1 << 20
_MAX_READ_AHEAD = 8 << 20
_SECONDS_BETWEEN_CHECKS = 5

_ATTEMPTS = 3
_CONNECT_TIMEOUT_SECONDS = 5
_READ_TIMEOUT_SECONDS = 10
# Servers other than Amazon's commonly expect this region.
_DEFAULT_REGION = "us-east-1"
_ERROR_CODE = re.compile(r"AWS Error (\w+)(?: \(HTTP status (\d+)\))?")
_INVALID_KEY_CODES = ("INVALID_ACCESS_KEY_ID", "SIGNATURE_DOES_NOT_MATCH", "ExpiredToken", "InvalidToken")

# The names in a folder, each with whether it is a folder itself.
Listing = dict[str, bool]


class _InvalidKeys(AccessDenied):
    """The server does not accept the access keys at all."""


class _RequestFailed(StorageError):
    """The server answered with an error that has nothing to do with access keys, the bucket or the region."""


# Listing


def is_object(url: str) -> bool:
    """Return whether a URL names an object, other than an empty one with which some tools mark a folder."""
    if (siblings := _cached_siblings(url)) is not None:
        return siblings.get(_name_of(url)) is False
    version = _cached_version(url)
    return version is not None and (version.size > 0 or not is_prefix(url))


def is_prefix(url: str) -> bool:
    """Return whether a URL names a bucket, or a folder with something in it. A missing bucket raises StorageError."""
    return bool(list_folder(url)) or "/" not in _path_of(url)


def list_folder(url: str) -> Listing:
    """Return the names directly inside a folder, each with whether it is a folder. Anything else has no names."""
    if (siblings := _cached_siblings(url)) is not None and not siblings.get(_name_of(url)):
        return {}
    listings = metadata_cache("listings")
    if _path_of(url) not in listings:
        listings.update(_fetch_listings(url, recursive=False))
    return listings[_path_of(url)]


def walk(url: str, skip: Callable[[str], bool]) -> Iterator[tuple[str, ...]]:
    """Yield the relative path, in parts, of everything under a folder, sorted, except under names that `skip` accepts.

    One recursive listing serves the whole tree.
    """
    root = _path_of(url)
    listings = metadata_cache("listings")
    subfolders = [f"{root}/{name}" for name, is_folder in list_folder(url).items() if is_folder]
    if not listings.keys() >= {root, *subfolders}:
        listings.update(_fetch_listings(url, recursive=True))

    def descend(*parts: str) -> Iterator[tuple[str, ...]]:
        path = "/".join((root, *parts))
        listing = listings[path] if path in listings else list_folder(f"s3://{path}")
        for name, is_folder in sorted(listing.items()):
            if not skip(name):
                yield (*parts, name)
                if is_folder:
                    yield from descend(*parts, name)

    return descend()


def _cached_siblings(url: str) -> Listing | None:
    """Return the listing of the folder that contains a URL, or None if this run has not requested it."""
    return metadata_cache("listings").get(_path_of(url).rpartition("/")[0]) if _name_of(url) else None


def _fetch_listings(url: str, recursive: bool) -> dict[str, Listing]:
    """Request the listing of a folder, and if `recursive` those of the folders under it, and return them by path.

    Raise StorageError for a missing bucket and, if `recursive`, for a key that cannot be a path in a tree of folders.
    """
    filesystem = _filesystem_for(url)
    with _translating_errors("read", url):
        entries = filesystem.get_file_info(fs.FileSelector(_path_of(url), allow_not_found=True, recursive=recursive))
    if not entries:
        _require_bucket(url)
    listings: dict[str, Listing] = {_path_of(url): {}}
    folders = {entry.path for entry in entries if entry.type == fs.FileType.Directory}
    for entry in entries:
        # No path in a tree of folders could name these objects, so their rows would be skipped silently.
        if recursive and entry.is_file and re.search(r"/\.{0,2}/", entry.path):
            raise StorageError(
                f"The key of s3://{entry.path} has //, /./ or /../ in it. Copy it to a key without that."
            )
        if recursive and entry.is_file and entry.size and entry.path in folders:
            raise StorageError(f"s3://{entry.path} is both an object and a folder. Rename the object.")
        folder, _, name = entry.path.rpartition("/")
        listings.setdefault(folder, {})[name] = entry.path in folders
    return listings


# Reading


def open_version(url: str) -> "ObjectVersion":
    """Return the version of an object that this run reads, and have it verified at the run's end.

    Raise FileNotFoundError if there is no such object.
    """
    version = _cached_version(url)
    if version is None:
        raise FileNotFoundError(errno.ENOENT, "it is a folder" if is_prefix(url) else "there is no such object")
    verify_at_end(version)
    return version


def current_version(url: str) -> "ObjectVersion | None":
    """Request the version that an object has now. Return None if there is no such object."""
    try:
        with _translating_errors("read", url):
            handle = _filesystem_for(url).open_input_file(_path_of(url))
    except FileNotFoundError:
        return None
    # A copy of the same bytes is no change, so the modification time is left out.
    version = ObjectVersion(url, handle.size(), 0, handle.metadata().get("ETag", b"").decode())
    version._state.idle_handles.append(handle)
    return version


def _cached_version(url: str) -> "ObjectVersion | None":
    """Return the version that an object had when this run first asked, or None if there was no such object."""
    versions = metadata_cache("versions")
    if url not in versions:
        versions[url] = current_version(url) if _name_of(url) else None
    return versions[url]


@dataclass(frozen=True)
class ObjectVersion(FileVersion):
    """One version of an object, which is read by ranges. It has no client or keys, so it can be sent to a worker."""

    # The server's hash of the contents. The time of a change is known only to the second.
    etag: str

    read_ahead: ClassVar[int] = 128 << 20

    def verify(self) -> None:
        """Make a request, and raise DataError if the object is no longer this version."""
        if current_version(self.path) != self:
            _state_of.cache_clear()
            raise self._changed_error()

    def check(self) -> None:
        """Verify the object at most every few seconds. This only ends a long run early: its end is verified anyway."""
        state = self._state
        if time.monotonic() - state.verified_at > _SECONDS_BETWEEN_CHECKS:
            state.verified_at = time.monotonic()
            self.verify()

    def open(self) -> BinaryIO:
        """Return a seekable Python file over the object."""
        return io.BufferedReader(_RangeReader(self))

    @contextmanager
    def open_for_arrow(self) -> Iterator[pa.NativeFile]:
        """Yield an Arrow file over the object."""
        if self.size <= _SMALL_OBJECT_BYTES:
            yield pa.BufferReader(self._start())
            return
        try:
            with self._borrow_handle() as handle:
                yield handle
        except (OSError, pa.ArrowException):
            self.verify()
            raise

    def first_bytes(self) -> bytes:
        """Return the first `FIRST_BYTES` of the object."""
        return self._start()[:FIRST_BYTES]

    def read(self, offset: int, size: int) -> bytes:
        """Return `size` bytes from `offset`, or fewer at the end of the object, with at most one request."""
        if self.size <= _SMALL_OBJECT_BYTES:
            return self._start()[offset : offset + size]
        return self._fetch(offset, min(size, self.size - offset))

    @property
    def _state(self) -> "_ReadState":
        """The state that this process's readers of the object share."""
        return _state_of(self, _settings_for(self.path))

    def _start(self) -> bytes:
        """Return all of a small object, or the first bytes of a large one. They are fetched only once."""
        state = self._state
        if state.start is None:
            state.start = self._fetch(0, self.size if self.size <= _SMALL_OBJECT_BYTES else FIRST_BYTES)
        return state.start

    def _fetch(self, offset: int, size: int) -> bytes:
        """Request a range of bytes within the object. Raise DataError if fewer arrive, since the object has changed."""
        if size <= 0:
            return b""
        with self._borrow_handle() as handle:
            data = handle.read_at(size, offset)
        if len(data) < size:
            raise self._changed_error()
        return data

    @contextmanager
    def _borrow_handle(self) -> Iterator[pa.NativeFile]:
        """Yield an Arrow file at the object's start that no other thread is using, and keep it for reuse afterwards."""
        handle = None
        while handle is None:
            try:
                handle = self._state.idle_handles.pop()
            except IndexError:
                # Verifying opens a handle, and leaves it idle.
                self.verify()
        try:
            with _translating_errors("read", self.path):
                yield handle
        except _RequestFailed:
            # The range is gone if the object has shrunk, or has been deleted.
            self.verify()
            raise
        handle.seek(0)
        self._state.idle_handles.append(handle)


class _ReadState:
    """What this process keeps of one version of an object in order to save requests. Opening a handle costs one."""

    def __init__(self) -> None:
        self.idle_handles: list[pa.NativeFile] = []
        self.start: bytes | None = None
        self.verified_at = time.monotonic()


@lru_cache(maxsize=64)
def _state_of(version: ObjectVersion, settings: "_Settings") -> _ReadState:
    """Return the shared state of an object's version at one server. A handle belongs to the server that opened it."""
    return _ReadState()


class _RangeReader(io.RawIOBase):
    """A file over an object, whose requests grow while it is read sequentially and start small again after a seek.

    Arrow's own file makes a request for every read, and its buffered stream cannot seek.
    """

    def __init__(self, version: ObjectVersion) -> None:
        self._version = version
        self._position = 0
        self._buffered = memoryview(b"")
        self._bytes_since_seek = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._version.size)[whence]
        if position < 0:
            raise OSError("the file is too short")
        if position != self._position:
            self._position = position
            self._buffered = memoryview(b"")
            self._bytes_since_seek = 0
        return position

    def readall(self) -> bytes:
        rest = self._version.read(self._position, self._version.size)
        self.seek(len(rest), os.SEEK_CUR)
        return rest

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer).cast("B")
        if not self._buffered:
            # A buffered reader asks for whole blocks and then for one more, which must not cost another request.
            size = max(len(target) + FIRST_BYTES, min(self._bytes_since_seek, _MAX_READ_AHEAD))
            self._buffered = memoryview(self._version.read(self._position, size))
        count = min(len(target), len(self._buffered))
        target[:count] = self._buffered[:count]
        self._buffered = self._buffered[count:]
        self._position += count
        self._bytes_since_seek += count
        return count


# Writing


def require_writable(url: str) -> None:
    """Raise StorageError if the bucket is missing, or if the access keys may not write in the folder of this URL.

    The test is to copy an object that does not exist, which needs the right to write and can leave nothing behind.
    """
    folder = url.rpartition("/")[0]
    writable = metadata_cache("writable")
    if folder in writable:
        return
    # Some servers would create a bucket whose name is misspelt.
    _require_bucket(url)
    absent = f"{folder}/.dimred-{os.urandom(8).hex()}"
    try:
        with suppress(_RequestFailed, FileNotFoundError), _translating_errors("write", url):
            _filesystem_for(url).copy_file(_path_of(absent), _path_of(f"{absent}.tmp"))
    except AccessDenied as denial:
        # Keys that may not read are refused because of the copy's source, so only the upload can tell.
        if isinstance(denial, _InvalidKeys) or _may_read(absent):
            raise
    writable[folder] = True


class Upload:
    """The upload of a local file to a URL. No object appears there until `complete` is called."""

    max_bytes = _MAX_PARTS * _PART_BYTES

    def __init__(self, url: str) -> None:
        self._url = url
        self._stream: pa.NativeFile | None = None

    def prepare(self, file: IO[bytes]) -> None:
        """Send the parts of a large file, which stay hidden. A small file waits, since one request will upload it."""
        if file.seek(0, os.SEEK_END) > _PART_BYTES:
            self._send(file)

    def complete(self, file: IO[bytes]) -> None:
        """Send the file unless `prepare` has done so, and make the object appear."""
        stream = self._stream or self._send(file)
        with _translating_errors("write", self._url):
            stream.close()
        self._stream = None

    def abandon(self) -> None:
        """Make sure that an upload which was started and not completed never completes."""
        if self._stream is not None:
            # Arrow cannot abort an upload, and collecting its stream would complete it, or hang if Python is exiting.
            # A reference that is never released prevents both, which a reference from a list would not.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._stream))
            self._stream = None

    def _send(self, file: IO[bytes]) -> pa.NativeFile:
        """Write the whole file to an Arrow stream, and return the stream unclosed."""
        file.seek(0)
        with _translating_errors("write", self._url):
            # The bytes are compressed already, if the name asks for that.
            self._stream = _filesystem_for(self._url).open_output_stream(_path_of(self._url), compression=None)
            while parts := file.read(_PARTS_AT_ONCE * _PART_BYTES):
                self._stream.write(parts)
                self._stream.flush()
        return self._stream


def _may_read(url: str) -> bool:
    """Return whether the credentials allow this object to be read."""
    with suppress(AccessDenied):
        current_version(url)
        return True
    return False


# The client and its errors


class _Settings(NamedTuple):
    """All that the environment decides about a client, except the access keys, which Arrow finds for itself."""

    endpoint: str | None
    region: str
    # Arrow reads the profile when a client is made, so another profile needs another client.
    profile: str | None
    certificates: str | None
    proxy: str | None


def _path_of(url: str) -> str:
    """Return a URL as Arrow spells it: bucket/key."""
    return url.removeprefix("s3://").removesuffix("/")


def _bucket_of(url: str) -> str:
    """Return the name of the bucket in an s3:// URL."""
    return _path_of(url).partition("/")[0]


def _name_of(url: str) -> str:
    """Return the last part of a URL's key, which is empty for a bucket and after a trailing slash."""
    return url.rpartition("/")[2] if "/" in _path_of(url) else ""


def _filesystem_for(url: str) -> fs.S3FileSystem:
    """Return Arrow's S3 file system with the settings that apply to this URL."""
    return _filesystem(_settings_for(url))


@cache
def _filesystem(settings: _Settings) -> fs.S3FileSystem:
    """Return Arrow's S3 file system for these settings."""
    return fs.S3FileSystem(
        endpoint_override=settings.endpoint,
        region=settings.region,
        tls_ca_file_path=settings.certificates,
        proxy_options=settings.proxy,
        connect_timeout=_CONNECT_TIMEOUT_SECONDS,
        request_timeout=_READ_TIMEOUT_SECONDS,
        retry_strategy=fs.AwsStandardS3RetryStrategy(_ATTEMPTS),
        # A small object is then written in one request.
        allow_delayed_open=True,
    )


# A child must not share the parent's connections, which clients and their handles keep open. The parent reconnects.
before_fork(_filesystem.cache_clear)
before_fork(_state_of.cache_clear)


def _settings_for(url: str) -> _Settings:
    """Return the environment's settings. An unset region is looked up at Amazon, or raises UsageError under a proxy."""
    endpoint = _endpoint()
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    proxy = _proxy_for(endpoint or "https://s3.amazonaws.com")
    if not region and proxy and not endpoint:
        raise UsageError("A bucket's region cannot be looked up through a proxy. Set AWS_REGION.")
    if not region:
        region = _DEFAULT_REGION if endpoint else _region_at_amazon(_bucket_of(url))
    return _Settings(endpoint, region, os.environ.get("AWS_PROFILE"), os.environ.get("AWS_CA_BUNDLE") or None, proxy)


def _endpoint() -> str | None:
    """Return the server's URL from the environment, or None for Amazon's. Raise UsageError if the URL is malformed."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if endpoint and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint):
        raise UsageError("AWS_ENDPOINT_URL and AWS_ENDPOINT_URL_S3 take https://HOST:PORT or http://HOST:PORT alone.")
    return endpoint.removesuffix("/") if endpoint else None


def _proxy_for(endpoint: str) -> str | None:
    """Return the proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY give for a server. Arrow itself ignores them."""
    address = urlsplit(endpoint)
    proxy = getproxies().get(address.scheme)
    if not proxy or proxy_bypass(address.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@cache
def _region_at_amazon(bucket: str) -> str:
    """Return the region of a bucket at Amazon, by asking over the network, or raise StorageError."""
    try:
        return fs.resolve_s3_region(bucket)
    except OSError:
        raise StorageError(
            f"Cannot find the region of the bucket {bucket} at Amazon. Check its name and the network, or "
            "set AWS_REGION, or AWS_ENDPOINT_URL for another server."
        ) from None


def _require_bucket(url: str) -> None:
    """Raise StorageError if the URL's bucket does not exist. Keys limited to a prefix may not ask, and pass."""
    with suppress(AccessDenied), _translating_errors("read", url):
        if _filesystem_for(url).get_file_info(_bucket_of(url)).type == fs.FileType.NotFound:
            raise _no_bucket_error(url)


@contextmanager
def _translating_errors(verb: str, url: str) -> Iterator[None]:
    """Raise an S3 error from the block as a StorageError that says "Cannot VERB URL", the cause and a remedy.

    The server's own text is never repeated, since it may quote the access keys.
    """
    try:
        yield
    except OSError as error:
        if found := _ERROR_CODE.search(str(error)):
            raise _storage_error(verb, url, found[1], found[2], str(error)) from None
        raise


def _storage_error(verb: str, url: str, code: str, status: str | None, text: str) -> StorageError:
    """Return the error to raise for an AWS error code, its HTTP status if known, and the server's text."""
    start = f"Cannot {verb} {url}:"
    if code == "NO_SUCH_BUCKET":
        return _no_bucket_error(url)
    invalid_keys = any(sign in text for sign in _INVALID_KEY_CODES)
    if invalid_keys or code == "ACCESS_DENIED" or status in ("401", "403"):
        kind = _InvalidKeys if invalid_keys else AccessDenied
        return kind(
            f"{start} access was refused. Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and "
            f"that those keys may {verb} there."
        )
    if code in ("NETWORK_CONNECTION", "REQUEST_TIMEOUT"):
        return StorageError(
            f"Cannot reach {url}: {_server_name()} does not answer, or the connection failed. Check the server, the "
            "network and AWS_ENDPOINT_URL, and run again. A private certificate needs AWS_CA_BUNDLE."
        )
    if status == "301":
        return StorageError(f"{start} the bucket is in another region. Set AWS_REGION to the bucket's own.")
    answer = f"HTTP status {status}" if status else code
    return _RequestFailed(
        f"{start} {_server_name()} answered {answer}. Check the server and AWS_REGION, and run again."
    )


def _no_bucket_error(url: str) -> StorageError:
    """Return the error for a URL whose bucket does not exist."""
    return StorageError(
        f"Cannot reach {url}: there is no bucket {_bucket_of(url)} at {_server_name()}. "
        "Check its name and AWS_ENDPOINT_URL."
    )


def _server_name() -> str:
    """Return the name of the S3 server for messages: the endpoint's host, or "Amazon S3"."""
    endpoint = _endpoint()
    return urlsplit(endpoint).netloc if endpoint else "Amazon S3"
