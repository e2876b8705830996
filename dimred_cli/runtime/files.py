"""Sharing files with other programs, which may change an input during a run, lock a file, or write the same outputs."""

import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Self

from dimred_cli.core.errors import DataError, DimredError, reason_of

if TYPE_CHECKING:
    import pyarrow as pa

# How much of a file's start is read to detect its format.
FIRST_BYTES = 1 << 16

_PARALLEL_VERIFICATIONS = 16
_FORBIDDEN_ON_WINDOWS = re.compile(r'[<>:"|?*]')
_OPEN_ELSEWHERE = "it is open in another program, such as Excel. Close it there"
# A lock that lasts longer may belong to a `flock` command that is waiting for this very run.
_LOCK_TIMEOUT_SECONDS = 1
_SECONDS_BETWEEN_LOCK_ATTEMPTS = 0.01

_metadata_caches: ContextVar[dict[str, dict[str, Any]]] = ContextVar("metadata_caches")
_opened_versions: ContextVar[set["FileVersion"]] = ContextVar("opened_versions")


class StorageError(DataError):
    """A remote store, such as S3, refused a request or did not answer."""


class AccessDenied(StorageError):
    """The access keys do not allow a request."""


# Inputs that change


@dataclass(frozen=True)
class FileVersion:
    """A file's path, size and modification time when it was first opened, by which a later change is detected."""

    # The path is absolute, since a cluster's workers have working folders of their own.
    path: str
    size: int
    modified: int

    # How many bytes are better fetched at once than in many small reads.
    read_ahead: ClassVar[int] = 0

    @classmethod
    def of(cls, path: str) -> Self:
        """Return the current version of a local file. Raise OSError if there is none."""
        status = os.stat(path)
        return cls(os.path.abspath(path), status.st_size, status.st_mtime_ns)

    def verify(self) -> None:
        """Raise DataError if the file is no longer this version, or is locked against reading."""
        if not os.path.exists(self.path) or FileVersion.of(self.path) != self:
            raise self._changed_error()
        require_readable(self.path)

    def check(self) -> None:
        """Do what `verify` does, unless that is too slow to repeat for every chunk, as it is on S3."""
        self.verify()

    def open(self) -> BinaryIO:
        """Open the file for reading. Raise DataError if it has changed or is unreadable."""
        self.check()
        with translating_read_errors(self.path):
            return open(self.path, "rb")

    def open_for_arrow(self) -> "AbstractContextManager[pa.NativeFile]":
        """Open the file for Arrow to read without the GIL. Raise DataError if it has changed, OSError if unreadable."""
        import pyarrow as pa

        self.check()
        return pa.OSFile(os.fsencode(self.path))

    def _changed_error(self) -> DataError:
        """Return the error for a file that changed during the run."""
        return DataError(f"{self.path} changed while it was being read. Run again once it is complete.")


@contextmanager
def verifying_inputs(earlier: Iterable[FileVersion] = ()) -> Iterator[set[FileVersion]]:
    """Collect the versions of the remote files that the block opens, and raise DataError at its end if one has changed.

    The yielded set starts with the `earlier` versions. Verifying at the end costs one request for each file, where a
    check after each read would double the requests.
    """
    opened = set(earlier)
    token = _opened_versions.set(opened)
    try:
        with caching_metadata():
            yield opened
    except StorageError:
        raise
    except DimredError:
        # A file that changed under the reader is the better explanation of the error.
        _verify_all(opened)
        raise
    finally:
        _opened_versions.reset(token)
    _verify_all(opened)


def verify_at_end(version: FileVersion) -> None:
    """Have the enclosing `verifying_inputs` block, if there is one, verify this version when the block ends."""
    _opened_versions.get(set()).add(version)


@contextmanager
def caching_metadata() -> Iterator[None]:
    """Cache the listings and file versions of remote stores within the block, so that none is requested twice."""
    token = _metadata_caches.set(_metadata_caches.get({}))
    try:
        yield
    finally:
        _metadata_caches.reset(token)


def metadata_cache(name: str) -> dict[str, Any]:
    """Return the current run's cache of this name, keyed by URL. Outside a caching block it is a throwaway dict."""
    return _metadata_caches.get({}).setdefault(name, {})


def _verify_all(versions: set[FileVersion]) -> None:
    """Raise DataError if any of these files has changed since it was opened. They are checked in parallel."""
    if versions:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_PARALLEL_VERIFICATIONS) as pool:
            list(pool.map(lambda version: version.verify(), versions))


# Permissions and locks


@contextmanager
def translating_read_errors(name: str) -> Iterator[None]:
    """Raise an OSError from the block as a DataError that names the file and a remedy."""
    try:
        yield
    except OSError as error:
        raise DataError(f"Cannot read {name}: {reason_of(error)}. Check its permissions.") from None


def require_readable(path: str) -> None:
    """On Windows, raise DataError if another program has locked the file against reading."""
    if sys.platform == "win32":
        from dimred_cli.runtime.windows import READ_ACCESS, is_locked

        if is_locked(path, READ_ACCESS):
            raise DataError(f"Cannot read {path}: {_OPEN_ELSEWHERE}, or give a copy.")


def require_replaceable(path: str) -> None:
    """On Windows, raise DataError if renaming a file to this path would fail, because of a lock or an invalid name."""
    if sys.platform == "win32":
        from dimred_cli.runtime.windows import DELETE_ACCESS, is_locked

        if forbidden := _FORBIDDEN_ON_WINDOWS.search(os.path.splitdrive(path)[1]):
            raise DataError(f"Cannot write {path}: Windows allows no {forbidden[0]} in a name. Choose another.")
        if is_locked(path, DELETE_ACCESS):
            raise DataError(f"Cannot write {path}: {_OPEN_ELSEWHERE}, or write to another path.")


@contextmanager
def lock_folders(folders: Iterable[str]) -> Iterator[None]:
    """Hold an advisory lock on each folder during the block. A folder that cannot be locked in time is skipped."""
    with ExitStack() as stack:
        # Every job locks in the same order, which prevents a deadlock.
        for folder in sorted(set(folders)):
            with suppress(OSError):
                stack.enter_context(_lock_folder(folder, _LOCK_TIMEOUT_SECONDS))
        yield


if sys.platform == "win32":
    from dimred_cli.runtime.windows import lock_folder as _lock_folder
else:
    import fcntl

    @contextmanager
    def _lock_folder(folder: str, timeout_seconds: float) -> Iterator[None]:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            for _ in range(round(timeout_seconds / _SECONDS_BETWEEN_LOCK_ATTEMPTS)):
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(_SECONDS_BETWEEN_LOCK_ATTEMPTS)
            yield
        finally:
            os.close(descriptor)
