"""A place that the user named. Every question about a file, and every read of one, goes through `Location`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.frozen import frozen
from dimred_cli.system.pipes import open_pipe

if TYPE_CHECKING:
    import pyarrow as pa

# Standard input where it is read, and standard output where it is written.
STANDARD = "-"


@frozen
class Location:
    # As the user gave it, which is how messages name it.
    path: str

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> "Location":
        return Location(os.path.join(self.path, name))

    @classmethod
    def for_output(cls, path: str) -> "Location":
        """The shell expands ~ only at the start of a word, so not in NAME=~/file."""
        if path in ("/dev/stdout", "/dev/fd/1"):
            return cls(STANDARD)
        return cls(os.path.expanduser(path))

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def is_standard(self) -> bool:
        return self.path == STANDARD

    @property
    def is_null(self) -> bool:
        return self.path == os.devnull

    def exists(self) -> bool:
        return self.is_standard or os.path.exists(self.path)

    def is_file(self) -> bool:
        return not self.is_standard and os.path.isfile(self.path)

    def is_folder(self) -> bool:
        return not self.is_standard and os.path.isdir(self.path)

    def is_stream(self) -> bool:
        """Whether it is a pipe or a device, where nothing can be read twice or taken back."""
        return self.exists() and not self.is_file() and not self.is_folder()

    def names_a_folder(self) -> bool:
        """Also true of a folder that does not exist yet."""
        return self.is_folder() or self.path.endswith(os.sep)

    def is_within(self, other: "Location") -> bool:
        """Whether it is the other or lies inside it, once links are followed."""
        return Path(self.followed().path).is_relative_to(other.followed().path)

    def is_read_by(self, source: "Location") -> bool:
        """Whether `source` is this very file, under any name or as redirected standard input."""
        with suppress(OSError):
            status = os.fstat(0) if source.is_standard else os.stat(source.path)
            return os.path.samestat(status, os.stat(self.path))
        return False

    def followed(self) -> "Location":
        """The place that a write here would change, once links are followed."""
        return self if self.is_standard else Location(os.path.realpath(self.path))

    def neighbours(self) -> list[str]:
        """The names in its folder, for a suggestion. There are none if that cannot be listed."""
        with suppress(OSError):
            return os.listdir(os.path.dirname(self.path) or ".")
        return []

    def files_below(self) -> list[tuple["Location", tuple[str, ...]]]:
        """A folder's files at any depth, in order, each with the parts of its path from the folder."""
        files = [file for file in sorted(Path(self.path).rglob("*")) if file.is_file()]
        return [(Location(str(file)), file.relative_to(self.path).parts) for file in files]

    def open(self) -> BinaryIO:
        """Raises OSError, which the caller words."""
        if self.is_stream():
            return open_pipe(None if self.is_standard else self.path)
        return open(self.path, "rb")

    def stamp(self) -> "Stamp":
        status = os.stat(self.path)
        return Stamp(os.path.abspath(self.path), status.st_size, status.st_mtime_ns)


@frozen
class Stamp:
    """A file as it was when first opened, so that a change between passes is noticed."""

    # Absolute, since a cluster's workers have working folders of their own.
    path: str
    size: int
    modified: int

    def check(self) -> None:
        location = Location(self.path)
        if not location.exists() or location.stamp() != self:
            raise DataError(f"{self.path} changed while it was being read. Run again once it is complete.")

    def open(self) -> BinaryIO:
        self.check()
        try:
            return open(self.path, "rb")
        except OSError as error:
            raise DataError(f"Cannot read {self.path}: {reason_of(error)}. Check its permissions.") from None

    def open_for_arrow(self) -> "pa.NativeFile":
        """Arrow reads a file of its own without holding the interpreter's lock. Raises OSError."""
        import pyarrow as pa

        self.check()
        return pa.OSFile(os.fsencode(self.path))
