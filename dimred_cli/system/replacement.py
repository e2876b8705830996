"""A file that is written beside its destination, and then takes that one's place in a single step."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from dimred_cli.system.location import Location


class Replacement:
    """Every method but `discard` may raise OSError, which the caller words."""

    def __init__(self, place: Location) -> None:
        # A link keeps pointing at its file, which is what gets replaced.
        self._destination = Path(place.followed().path)
        self._temporary = self._destination.with_name(f".dimred-{os.urandom(8).hex()}.tmp")
        self._original = _identity(self._destination)
        self._file: BinaryIO | None = None

    @property
    def folder(self) -> Location:
        return Location(str(self._destination.parent))

    def open(self) -> None:
        """Create the temporary file, with the mode of the file that it will replace."""
        if self._original and not os.access(self._destination, os.W_OK):
            raise PermissionError("it is read-only")
        self._file = self._temporary.open("xb")
        if self._original:
            mode = stat.S_IMODE(self._destination.stat().st_mode)
            self._temporary.chmod(mode)

    def write(self, data: memoryview) -> None:
        assert self._file
        self._file.write(data)

    def close(self) -> None:
        """Raise now whatever can be foreseen, while no destination has been touched."""
        assert self._file
        self._file.close()
        if self._destination.is_dir():
            raise IsADirectoryError("it is a folder")

    def written_meanwhile(self) -> bool:
        """Whether another process has written the destination since this object was made."""
        current = _identity(self._destination)
        return current is not None and current != self._original

    def publish(self) -> None:
        self._temporary.replace(self._destination)

    def discard(self) -> None:
        """Remove the temporary file. After `publish` there is none."""
        with suppress(OSError):
            self._temporary.unlink()
        if self._file:
            with suppress(OSError):
                self._file.close()


def _identity(path: Path) -> tuple[int, int] | None:
    """The file's number and the time of its last change, or None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
