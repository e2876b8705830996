"""Patterns in the names of inputs, where no shell has expanded them."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import translate
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, ClassVar

from dimred_cli.core.errors import DataError, UsageError, reason_of
from dimred_cli.runtime.pipes import open_pipe, peek_pipe

# PART: Which URLs may stand for a path. No message here repeats the URL, since it may hold keys.


S3 = "s3://"
# One letter would be a drive.
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_BUCKET = re.compile(r"[\w.-]+", re.ASCII)
_KEYS_IN_URL = re.compile(
    r"s3[an]?://([^/,]*[:@]|.*[?&][\w-]*(key|secret|token|signature|credential)[\w-]*=)", re.IGNORECASE
)
_REMEDIES = {
    **dict.fromkeys(("s3a", "s3n", "S3"), "Write it as s3://bucket/key."),
    "file": "Give the path alone.",
    **dict.fromkeys(("http", "https"), "Download the file first, or pipe it in with curl."),
}
_OTHER_REMEDY = "Copy the file here, or use the store's S3 interface, with s3:// and AWS_ENDPOINT_URL."


def refuse_keys(text: str) -> None:
    if _KEYS_IN_URL.search(text):
        raise UsageError(
            "An s3:// URL may hold only a bucket and a key. Give the access keys in AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, and the server in AWS_ENDPOINT_URL."
        )


def is_on_s3(path: str) -> bool:
    """Raises UsageError at any other URL, and at one that cannot name an object."""
    scheme = _SCHEME.match(path)
    if not scheme:
        return False
    if scheme[0] != S3:
        remedy = _REMEDIES.get(scheme[1], _OTHER_REMEDY)
        raise UsageError(f"dimred reads and writes paths and s3:// URLs, not {scheme[0]}. {remedy}")
    refuse_keys(path)
    bucket, *names = path.removeprefix(S3).removesuffix("/").split("/")
    if not _BUCKET.fullmatch(bucket):
        raise UsageError("An s3:// URL must begin with the whole name of one bucket, as in s3://bucket/key.")
    # Some servers tidy these away and others do not, so two spellings might name one object.
    if {"", ".", ".."}.intersection(names):
        raise UsageError(f"{path} has //, . or .. in its key. Write the key without them.")
    return True


# PART: What a local path means on this platform, and whether another program holds its file.


IS_WINDOWS = sys.platform == "win32"
SEPARATORS = ("\\", "/") if IS_WINDOWS else ("/",)

_FORBIDDEN_ON_WINDOWS = re.compile(r'[<>:"|?*]')
_HELD = "it is open in another program, such as Excel. Close it there"


def at_home(path: str) -> str:
    """The path with ~ expanded. Windows would take ~draft.csv for the home of a user of that name."""
    if IS_WINDOWS and not path.startswith(("~/", "~\\")):
        return path
    return os.path.expanduser(path)


def is_null_device(path: str) -> bool:
    if IS_WINDOWS:
        return path.lower() in ("nul", "nul:", r"\\.\nul", "/dev/null")
    return path == os.devnull


def require_readable(path: str) -> None:
    if sys.platform == "win32":
        from dimred_cli.runtime.windows import READING, is_held

        if is_held(path, READING):
            raise DataError(f"Cannot read {path}: {_HELD}, or give a copy.")


def require_replaceable(path: str) -> None:
    """Raise now for what Windows would refuse only when the finished file is renamed."""
    if sys.platform == "win32":
        from dimred_cli.runtime.windows import REPLACING, is_held

        if forbidden := _FORBIDDEN_ON_WINDOWS.search(os.path.splitdrive(path)[1]):
            raise DataError(f"Cannot write {path}: Windows allows no {forbidden[0]} in a name. Choose another.")
        if is_held(path, REPLACING):
            raise DataError(f"Cannot write {path}: {_HELD}, or write to another path.")


# PART: A place that the user named. Every question about a file, and every read of one, goes through `Location`.


if TYPE_CHECKING:
    import pyarrow as pa

    from dimred_cli.runtime.replacement import Replacement

# Standard input where it is read, and standard output where it is written.
STANDARD = "-"
FIRST_BYTES = 1 << 16
_MAX_LINKS = 40


@dataclass(frozen=True)
class Location:
    """A local path. An s3:// URL makes an `S3Location` instead, and any other URL is refused."""

    # As the user gave it, which is how messages name it.
    path: str

    shell_expands: ClassVar[bool] = not IS_WINDOWS
    ignores_case: ClassVar[bool] = IS_WINDOWS

    def __new__(cls, path: str = "", *other_fields: object) -> "Location":
        if cls is Location and is_on_s3(path):
            from dimred_cli.runtime.s3 import S3Location

            return object.__new__(S3Location)
        return object.__new__(cls)

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> "Location":
        return Location(os.path.join(self.path, name))

    @classmethod
    def for_output(cls, path: str) -> "Location":
        """The shell expands ~ only at the start of a word, so not in NAME=~/file."""
        place = cls(os.devnull if is_null_device(path) else at_home(path))
        return cls(STANDARD) if place.descriptor() == 1 else place

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def input_name(self) -> str:
        return "standard input" if self.is_standard else self.path

    @property
    def parent(self) -> "Location":
        return Location(os.path.dirname(self.path) or ".")

    @property
    def is_standard(self) -> bool:
        return self.path == STANDARD

    @property
    def is_null(self) -> bool:
        return is_null_device(self.path)

    def exists(self) -> bool:
        return self.is_standard or self.is_null or os.path.exists(self.path)

    def is_file(self) -> bool:
        return not self.is_standard and os.path.isfile(self.path)

    def is_folder(self) -> bool:
        return not self.is_standard and os.path.isdir(self.path)

    def is_stream(self) -> bool:
        """Whether it is a pipe or a device, where nothing can be read twice or taken back."""
        return self.exists() and not self.is_file() and not self.is_folder()

    def descriptor(self) -> int | None:
        """The number of the descriptor that it names, as /dev/stderr and /dev/fd/3 do, or a link to one of them."""
        if IS_WINDOWS:
            return None
        own_folders = {os.path.realpath(folder) for folder in ("/dev/fd", "/proc/self/fd")}
        path = self.path
        for _ in range(_MAX_LINKS):
            folder, name = os.path.split(path)
            if name.isdecimal() and os.path.realpath(folder) in own_folders:
                return int(name)
            if not os.path.islink(path):
                break
            path = os.path.join(folder, os.readlink(path))
        return None

    def names_a_folder(self) -> bool:
        """Also true of a folder that does not exist yet."""
        return self.is_folder() or self.path.endswith(SEPARATORS)

    def is_within(self, other: "Location") -> bool:
        """Whether it is the other or lies inside it, once links are followed."""
        return Path(self.followed().path).is_relative_to(other.followed().path)

    def is_read_by(self, source: "Location") -> bool:
        """Whether `source` is this very file, under any name or as redirected standard input."""
        with suppress(OSError):
            status = os.fstat(0) if source.is_standard else os.stat(source.path)
            # Some network drives give every file the number zero.
            if status.st_ino == 0:
                return Path(self.followed().path) == Path(source.followed().path)
            return os.path.samestat(status, os.stat(self.path))
        return False

    def followed(self) -> "Location":
        """The place that a write here would change, once links are followed."""
        return self if self.is_standard else Location(os.path.realpath(self.path))

    def listed(self) -> list[str]:
        """The names in this folder, which must be readable if it is one."""
        with _reading(self.path):
            return os.listdir(self.path) if self.is_folder() else []

    def names_inside(self) -> list[str]:
        """The names in this folder. There are none if it cannot be listed."""
        with suppress(OSError):
            return os.listdir(self.path)
        return []

    def neighbours(self) -> list[str]:
        """The names in its folder, for a suggestion."""
        return self.parent.names_inside()

    def below(self) -> Iterator[tuple["Location", tuple[str, ...]]]:
        """A folder's files and folders at any depth, in order, each with the parts of its path from the folder.

        Links are followed. Names that begin with . or _ are a writer's own notes, unless they are `key=value`.
        """
        return _below(self, (), {})

    def first_bytes(self) -> bytes:
        """How a file begins. A pipe shows nothing until it has been `peeked`."""
        if not self.is_file():
            return b""
        with _reading(self.path), self.open() as file:
            return file.read(FIRST_BYTES)

    def peeked(self) -> "Location":
        """The same place, with `first_bytes` that can be read without losing them."""
        if not self.is_stream():
            return self
        with _reading(self.input_name):
            return _PeekedPipe(self.path, *peek_pipe(None if self.is_standard else self.path, FIRST_BYTES))

    def open(self) -> BinaryIO:
        """Raises OSError, which the caller words."""
        if self.is_stream():
            return open_pipe(None if self.is_standard else self.path)
        require_readable(self.path)
        return open(self.path, "rb")

    @contextmanager
    def as_local_file(self) -> Iterator[str]:
        """Yield a path for a library that opens files for itself."""
        require_readable(self.path)
        yield self.path

    def file_version(self) -> "FileVersion":
        status = os.stat(self.path)
        return FileVersion(os.path.abspath(self.path), status.st_size, status.st_mtime_ns)

    def replacement(self) -> "Replacement":
        from dimred_cli.runtime.replacement import FileReplacement

        return FileReplacement(self)


@dataclass(frozen=True)
class _PeekedPipe(Location):
    start: bytes
    pipe: BinaryIO

    def first_bytes(self) -> bytes:
        return self.start

    def peeked(self) -> Location:
        return self

    def open(self) -> BinaryIO:
        return self.pipe


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"Cannot read {name}: {reason_of(error)}. Check its permissions.") from None


def is_a_note(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name


def _below(
    folder: Location, parts: tuple[str, ...], visited: dict[Location, Location]
) -> Iterator[tuple[Location, tuple[str, ...]]]:
    """`visited` holds the path by which each real folder was first reached."""
    first = visited.setdefault(folder.followed(), folder)
    if first != folder:
        raise DataError(f"{first} and {folder} are one folder, whose rows would count twice. Remove the link.")
    for name in sorted(folder.listed()):
        if is_a_note(name):
            continue
        place = folder / name
        try:
            os.stat(place.path)
        except OSError as error:
            raise DataError(
                f"Cannot read {place}: {reason_of(error)}. Check its permissions, or where it leads if it is a link."
            ) from None
        if not place.is_stream():
            yield place, (*parts, name)
        if place.is_folder():
            yield from _below(place, (*parts, name), visited)


@dataclass(frozen=True)
class FileVersion:
    """A file as it was when first opened, so that a change between passes is noticed."""

    # Absolute, since a cluster's workers have working folders of their own.
    path: str
    size: int
    modified: int

    # The bytes that are better fetched at once than in many small reads.
    read_ahead: ClassVar[int] = 0

    def check(self) -> None:
        location = Location(self.path)
        if not location.exists() or location.file_version() != self:
            raise DataError(f"{self.path} changed while it was being read. Run again once it is complete.")
        require_readable(self.path)

    def open(self) -> BinaryIO:
        self.check()
        with _reading(self.path):
            return open(self.path, "rb")

    def open_for_arrow(self) -> "AbstractContextManager[pa.NativeFile]":
        """Arrow reads a file of its own without holding the interpreter's lock. Raises OSError."""
        import pyarrow as pa

        self.check()
        return pa.OSFile(os.fsencode(self.path))


# PART: Patterns in the names of inputs, where no shell has expanded them.


_WILDCARD = re.compile(r"[*?]")
# Excel keeps a file named ~$book.xlsx beside each workbook that is open.
_HIDDEN = (".", "~$")


def expanded(paths: Iterable[str]) -> list[str]:
    """Return the paths, with each pattern replaced by its matches in order. As in a shell, * and ? stop at a slash."""
    found = []
    for path in paths:
        place = Location(path if Location.shell_expands else at_home(path))
        if place.shell_expands or not _is_pattern(place) or place.is_file():
            found.append(place.path)
            continue
        matches = _matches(place)
        if not matches:
            raise DataError(f"Nothing matches {path}. Check the pattern: * and ? do not stand for a slash.")
        found += [match.path for match in matches]
    return found


def _is_pattern(place: Location) -> bool:
    """The question mark that opens a long Windows path is part of its drive."""
    return bool(_WILDCARD.search(os.path.splitdrive(place.path)[1]))


def _matches(pattern: Location) -> list[Location]:
    if not _is_pattern(pattern):
        return [pattern]
    if not pattern.name:
        return [place for place in _matches(pattern.parent) if place.is_folder()]
    # Brackets are ordinary letters here.
    wanted = re.compile(translate(pattern.name.replace("[", "[[]")), re.IGNORECASE if pattern.ignores_case else 0)
    return [
        folder / name
        for folder in _matches(pattern.parent)
        for name in sorted(folder.listed())
        if wanted.match(name) and (pattern.name.startswith(_HIDDEN) or not name.startswith(_HIDDEN))
    ]
