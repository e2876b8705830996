"""A place that the user named. Every question about a file, and every read of one, goes through `Location`."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, ClassVar

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.frozen import frozen
from dimred_cli.system.addresses import is_on_s3
from dimred_cli.system.names import IS_WINDOWS, SEPARATORS, at_home, is_null_device, require_readable
from dimred_cli.system.pipes import open_pipe, peek_pipe

if TYPE_CHECKING:
    import pyarrow as pa

    from dimred_cli.system.replacement import Replacement

# Standard input where it is read, and standard output where it is written.
STANDARD = "-"
FIRST_BYTES = 1 << 16
_MOST_LINKS = 40


@frozen
class Location:
    """A local path. An s3:// URL makes an `S3Location` instead, and any other URL is refused."""

    # As the user gave it, which is how messages name it.
    path: str

    shell_expands: ClassVar[bool] = not IS_WINDOWS
    ignores_case: ClassVar[bool] = IS_WINDOWS

    def __new__(cls, path: str = "", *other_fields: object) -> "Location":
        if cls is Location and is_on_s3(path):
            from dimred_cli.system.s3.place import S3Location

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
        for _ in range(_MOST_LINKS):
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

    def stamp(self) -> "Stamp":
        status = os.stat(self.path)
        return Stamp(os.path.abspath(self.path), status.st_size, status.st_mtime_ns)

    def replacement(self) -> "Replacement":
        from dimred_cli.system.replacement import FileReplacement

        return FileReplacement(self)


@frozen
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


@frozen
class Stamp:
    """A file as it was when first opened, so that a change between passes is noticed."""

    # Absolute, since a cluster's workers have working folders of their own.
    path: str
    size: int
    modified: int

    # The bytes that are better fetched at once than in many small reads.
    read_ahead: ClassVar[int] = 0

    def check(self) -> None:
        location = Location(self.path)
        if not location.exists() or location.stamp() != self:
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
