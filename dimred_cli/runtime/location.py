"""The places that a user can name: local paths, standard input and output, and s3:// URLs.

Every question about a file, and every read of one, goes through `Location`, so no reader needs to know of S3.
"""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import translate
from pathlib import Path
from typing import BinaryIO, ClassVar

from dimred_cli.core.errors import DataError, UsageError, reason_of
from dimred_cli.runtime.files import FIRST_BYTES, AccessDenied, FileVersion, require_readable, translating_read_errors
from dimred_cli.runtime.streams import open_pipe, peek_pipe

# The path that means standard input where it is read, and standard output where it is written.
STANDARD = "-"

_IS_WINDOWS = sys.platform == "win32"
_SEPARATORS = ("\\", "/") if _IS_WINDOWS else ("/",)
_MAX_LINKS = 40
_WILDCARD = re.compile(r"[*?]")
# Wildcards skip names that start like this. Excel keeps a file named ~$book.xlsx beside each open workbook.
_HIDDEN_PREFIXES = (".", "~$")

_S3 = "s3://"
# A scheme has two letters or more, since one letter would be a Windows drive.
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_BUCKET = re.compile(r"[\w.-]+", re.ASCII)
_CREDENTIALS_IN_URL = re.compile(
    r"s3[an]?://([^/,]*[:@]|.*[?&][\w-]*(key|secret|token|signature|credential)[\w-]*=)", re.IGNORECASE
)
_REMEDY_BY_SCHEME = {
    **dict.fromkeys(("s3a", "s3n", "S3"), "Write it as s3://bucket/key."),
    "file": "Give the path alone.",
    **dict.fromkeys(("http", "https"), "Download the file first, or pipe it in with curl."),
}
_REMEDY_FOR_OTHER_SCHEMES = "Copy the file here, or use the store's S3 interface, with s3:// and AWS_ENDPOINT_URL."

# Files and folders inside a folder, each with the parts of its path relative to that folder.
_Walk = Iterator[tuple["Location", tuple[str, ...]]]


@dataclass(frozen=True)
class Location:
    """A local path, or `STANDARD`. An s3:// URL makes an `S3Location` instead, and any other URL is refused."""

    # The path as the user gave it, which is how messages name it.
    path: str

    # Whether the shell has expanded wildcards in such a path already, and whether they match in any case.
    shell_expands: ClassVar[bool] = not _IS_WINDOWS
    ignores_case: ClassVar[bool] = _IS_WINDOWS

    def __new__(cls, path: str = "", *other_fields: object) -> "Location":
        return object.__new__(S3Location if cls is Location and _is_s3_url(path) else cls)

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> "Location":
        return Location(os.path.join(self.path, name))

    @classmethod
    def for_output(cls, path: str) -> "Location":
        """Return the location of an output, with one spelling each for the null device and for standard output.

        It also expands ~, which a shell leaves alone in NAME=~/file.
        """
        location = cls(os.devnull if _is_null_device(path) else _expand_home(path))
        return cls(STANDARD) if location.descriptor() == 1 else location

    @property
    def name(self) -> str:
        """The last part of the path, which is empty after a trailing slash."""
        return os.path.basename(self.path)

    @property
    def input_name(self) -> str:
        """What a message calls this location when it is read."""
        return "standard input" if self.is_standard else self.path

    @property
    def parent(self) -> "Location":
        """The folder that contains this location."""
        return Location(os.path.dirname(self.path) or ".")

    @property
    def is_standard(self) -> bool:
        """Whether this is standard input or standard output."""
        return self.path == STANDARD

    @property
    def is_null(self) -> bool:
        """Whether this is the null device, such as /dev/null."""
        return _is_null_device(self.path)

    def exists(self) -> bool:
        """Return whether there is a file, a folder or a stream here."""
        return self.is_standard or self.is_null or os.path.exists(self.path)

    def is_file(self) -> bool:
        """Return whether this is a regular file, or a link to one."""
        return not self.is_standard and os.path.isfile(self.path)

    def is_folder(self) -> bool:
        """Return whether this is an existing folder, or a link to one."""
        return not self.is_standard and os.path.isdir(self.path)

    def is_stream(self) -> bool:
        """Return whether this is a pipe or a device, where nothing can be read twice and no write can be undone."""
        return self.exists() and not self.is_file() and not self.is_folder()

    def descriptor(self) -> int | None:
        """Return the file descriptor that a path such as /dev/stderr or /dev/fd/3 names, even by a link, or None."""
        if _IS_WINDOWS:
            return None
        descriptor_folders = {os.path.realpath(folder) for folder in ("/dev/fd", "/proc/self/fd")}
        path = self.path
        for _ in range(_MAX_LINKS):
            folder, name = os.path.split(path)
            if name.isdecimal() and os.path.realpath(folder) in descriptor_folders:
                return int(name)
            if not os.path.islink(path):
                break
            path = os.path.join(folder, os.readlink(path))
        return None

    def names_a_folder(self) -> bool:
        """Return whether this is an existing folder, or is written as a folder, with a trailing slash."""
        return self.is_folder() or self.path.endswith(_SEPARATORS)

    def is_within(self, other: "Location") -> bool:
        """Return whether this location is `other` or lies inside it, once links are resolved."""
        return Path(self.resolve().path).is_relative_to(other.resolve().path)

    def is_same_file(self, source: "Location") -> bool:
        """Return whether the input `source` is this very file, under any name or as redirected standard input."""
        with suppress(OSError):
            status = os.fstat(0) if source.is_standard else os.stat(source.path)
            # Some network drives give every file the inode number zero.
            if status.st_ino == 0:
                return Path(self.resolve().path) == Path(source.resolve().path)
            return os.path.samestat(status, os.stat(self.path))
        return False

    def resolve(self) -> "Location":
        """Return the canonical form of this location: an absolute path with every link resolved."""
        return self if self.is_standard else Location(os.path.realpath(self.path))

    def list_folder(self) -> list[str]:
        """Return the names in this folder, or none if it is no folder. Raise DataError if it is unreadable."""
        with translating_read_errors(self.path):
            return os.listdir(self.path) if self.is_folder() else []

    def try_list_folder(self) -> list[str]:
        """Return the names in this folder, or none if it cannot be listed."""
        with suppress(OSError):
            return os.listdir(self.path)
        return []

    def walk(self) -> _Walk:
        """Yield every file and folder under this folder, sorted, each with the parts of its relative path.

        Links are followed, and a folder that is reached twice raises DataError, as does a broken link. Pipes are
        skipped, and so are names that begin with . or _, such as _SUCCESS, unless they contain =.
        """
        return _walk(self, (), {})

    def first_bytes(self) -> bytes:
        """Return the first `FIRST_BYTES` of a file or of a peeked pipe, and no bytes for anything else."""
        if not self.is_file():
            return b""
        with translating_read_errors(self.path), self.open() as file:
            return file.read(FIRST_BYTES)

    def peek(self) -> "Location":
        """Return this location in a form whose `first_bytes` work even for a pipe. This opens it, so call it once."""
        if not self.is_stream():
            return self
        with translating_read_errors(self.input_name):
            return _PeekedPipe(self.path, *peek_pipe(None if self.is_standard else self.path, FIRST_BYTES))

    def open(self) -> BinaryIO:
        """Open the file or stream for reading bytes. The caller turns an OSError into a message."""
        if self.is_stream():
            return open_pipe(None if self.is_standard else self.path)
        require_readable(self.path)
        return open(self.path, "rb")

    @contextmanager
    def as_local_file(self) -> Iterator[str]:
        """Yield a local path to this file's contents, for a library that opens files for itself."""
        require_readable(self.path)
        yield self.path

    def file_version(self) -> FileVersion:
        """Return the file's current version. Raise OSError if there is no such file."""
        return FileVersion.of(self.path)


@dataclass(frozen=True)
class _PeekedPipe(Location):
    """An open pipe whose first bytes have been buffered."""

    start: bytes
    pipe: BinaryIO

    def first_bytes(self) -> bytes:
        return self.start

    def open(self) -> BinaryIO:
        return self.pipe


class S3Location(Location):
    """An object on S3, or a folder there, which is a prefix that some object has. `Location` documents the methods.

    Access keys may be allowed to write and not to read, so only `exists`, `list_folder`, `walk` and the reads raise
    AccessDenied. The methods import the client as they need it, since it loads Arrow.
    """

    shell_expands = False
    ignores_case = False

    def __truediv__(self, name: str) -> Location:
        return S3Location(f"{self._url}/{name}")

    @property
    def _url(self) -> str:
        """The URL without a trailing slash."""
        return self.path.removesuffix("/")

    @property
    def _is_bucket(self) -> bool:
        """Whether the URL names a whole bucket, with no key."""
        return "/" not in self._url.removeprefix(_S3)

    @property
    def name(self) -> str:
        return "" if self._is_bucket else self.path.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return self if self._is_bucket else S3Location(self.path.rpartition("/")[0])

    def exists(self) -> bool:
        from dimred_cli.runtime import s3

        return s3.is_object(self.path) or s3.is_prefix(self.path)

    def is_file(self) -> bool:
        from dimred_cli.runtime import s3

        with suppress(AccessDenied):
            return s3.is_object(self.path)
        return False

    def is_folder(self) -> bool:
        from dimred_cli.runtime import s3

        with suppress(AccessDenied):
            return not s3.is_object(self.path) and s3.is_prefix(self.path)
        return False

    def is_stream(self) -> bool:
        return False

    def descriptor(self) -> None:
        return None

    def names_a_folder(self) -> bool:
        return not self.name or self.is_folder()

    def is_within(self, other: Location) -> bool:
        return f"{self._url}/".startswith(f"{other.resolve().path}/")

    def is_same_file(self, source: Location) -> bool:
        return source == self

    def resolve(self) -> Location:
        return S3Location(self._url)

    def list_folder(self) -> list[str]:
        from dimred_cli.runtime import s3

        return list(s3.list_folder(self.path))

    def try_list_folder(self) -> list[str]:
        with suppress(AccessDenied):
            return self.list_folder()
        return []

    def walk(self) -> _Walk:
        from dimred_cli.runtime import s3

        paths = s3.walk(self.path, skip=_is_metadata_name)
        return ((self / "/".join(parts), parts) for parts in paths)

    def first_bytes(self) -> bytes:
        from dimred_cli.runtime import s3

        return s3.open_version(self.path).first_bytes() if self.is_file() else b""

    def open(self) -> BinaryIO:
        return self.file_version().open()

    @contextmanager
    def as_local_file(self) -> Iterator[str]:
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "copy")
            with self.open() as source, open(path, "wb") as copy:
                shutil.copyfileobj(source, copy)
            yield path

    def file_version(self) -> FileVersion:
        from dimred_cli.runtime import s3

        return s3.open_version(self.path)


def expand_patterns(paths: Iterable[str]) -> list[str]:
    """Return the paths with each pattern that no shell has expanded, on S3 or Windows, replaced by its sorted matches.

    As in a shell, * and ? do not match a slash. Raise DataError if a pattern matches nothing.
    """
    found = []
    for path in paths:
        location = Location(path if Location.shell_expands else _expand_home(path))
        if location.shell_expands or not _is_pattern(location) or location.is_file():
            found.append(location.path)
        elif matches := _glob(location):
            found += [match.path for match in matches]
        else:
            raise DataError(f"Nothing matches {path}. Check the pattern: * and ? do not stand for a slash.")
    return found


def refuse_credentials(text: str) -> None:
    """Raise UsageError if the text contains an S3 URL with access keys in it. The message does not repeat the URL."""
    if _CREDENTIALS_IN_URL.search(text):
        raise UsageError(
            "An s3:// URL may hold only a bucket and a key. Give the access keys in AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, and the server in AWS_ENDPOINT_URL."
        )


def _is_s3_url(path: str) -> bool:
    """Return whether a path is an s3:// URL. Raise UsageError for any other URL, and for a malformed bucket or key.

    No message repeats a URL that may contain access keys.
    """
    scheme = _SCHEME.match(path)
    if not scheme:
        return False
    if scheme[0] != _S3:
        remedy = _REMEDY_BY_SCHEME.get(scheme[1], _REMEDY_FOR_OTHER_SCHEMES)
        raise UsageError(f"dimred reads and writes paths and s3:// URLs, not {scheme[0]}. {remedy}")
    refuse_credentials(path)
    bucket, *names = path.removeprefix(_S3).removesuffix("/").split("/")
    if not _BUCKET.fullmatch(bucket):
        raise UsageError("An s3:// URL must begin with the whole name of one bucket, as in s3://bucket/key.")
    # Some servers normalise these parts away and others do not, so two spellings might name one object.
    if {"", ".", ".."}.intersection(names):
        raise UsageError(f"{path} has //, . or .. in its key. Write the key without them.")
    return True


def _expand_home(path: str) -> str:
    """Return the path with ~ expanded. On Windows only ~/ counts, or ~draft.csv would name a user's home."""
    if _IS_WINDOWS and not path.startswith(("~/", "~\\")):
        return path
    return os.path.expanduser(path)


def _is_null_device(path: str) -> bool:
    """Return whether a path names the device that discards what is written to it."""
    if _IS_WINDOWS:
        return path.lower() in ("nul", "nul:", r"\\.\nul", "/dev/null")
    return path == os.devnull


def _is_metadata_name(name: str) -> bool:
    """Return whether a name in a data folder is hidden or a writer's marker, and not a `key=value` partition."""
    return name.startswith((".", "_")) and "=" not in name


def _walk(folder: Location, parts: tuple[str, ...], visited: dict[Location, Location]) -> _Walk:
    """Yield what is under a local folder, whose own relative path is `parts`.

    `visited` maps each real folder to the path by which it was first reached, so that a second path is refused.
    """
    first = visited.setdefault(folder.resolve(), folder)
    if first != folder:
        raise DataError(f"{first} and {folder} are one folder, whose rows would count twice. Remove the link.")
    for name in sorted(folder.list_folder()):
        if _is_metadata_name(name):
            continue
        entry = folder / name
        try:
            os.stat(entry.path)
        except OSError as error:
            raise DataError(
                f"Cannot read {entry}: {reason_of(error)}. Check its permissions, or where it leads if it is a link."
            ) from None
        if not entry.is_stream():
            yield entry, (*parts, name)
        if entry.is_folder():
            yield from _walk(entry, (*parts, name), visited)


def _is_pattern(location: Location) -> bool:
    """Return whether a path has * or ? outside its drive. A long Windows path has a question mark in its drive."""
    return bool(_WILDCARD.search(os.path.splitdrive(location.path)[1]))


def _glob(pattern: Location) -> list[Location]:
    """Return the sorted matches of a pattern that may have * and ? in any part. Brackets are ordinary characters."""
    if not _is_pattern(pattern):
        return [pattern]
    if not pattern.name:
        return [match for match in _glob(pattern.parent) if match.is_folder()]
    regex = re.compile(translate(pattern.name.replace("[", "[[]")), re.IGNORECASE if pattern.ignores_case else 0)
    includes_hidden = pattern.name.startswith(_HIDDEN_PREFIXES)
    return [
        folder / name
        for folder in _glob(pattern.parent)
        for name in sorted(folder.list_folder())
        if regex.match(name) and (includes_hidden or not name.startswith(_HIDDEN_PREFIXES))
    ]
