"""Output that is written out of sight, and then takes its destination's place in a single step."""

import os
import stat
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from dimred_cli.system.folders import NewFolders
from dimred_cli.system.location import Location
from dimred_cli.system.names import require_replaceable


class Replacement(ABC):
    """Every method but `discard` may raise OSError, which the caller words."""

    # Whether `publish` may well fail although `close` has succeeded.
    may_fail_late = False

    @property
    def folders_to_lock(self) -> list[Location]:
        return []

    @abstractmethod
    def open(self, folders: NewFolders) -> None:
        """Get ready to write, and raise if the destination cannot be written."""

    @abstractmethod
    def write(self, data: memoryview) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Raise now whatever can be foreseen, while no destination has been touched."""

    @abstractmethod
    def written_meanwhile(self) -> bool:
        """Whether another process has written the destination since this object was made."""

    @abstractmethod
    def publish(self) -> None: ...

    @abstractmethod
    def discard(self) -> None:
        """Remove what is temporary. After `publish` the destination stays."""


class FileReplacement(Replacement):
    """A temporary file beside the destination, which is renamed."""

    def __init__(self, place: Location) -> None:
        self._place = place
        # A link keeps pointing at its file, which is what gets replaced.
        self._destination = Path(place.followed().path)
        self._temporary = self._destination.with_name(f".dimred-{os.urandom(8).hex()}.tmp")
        self._original = _identity(self._destination)
        self._file: BinaryIO | None = None

    @property
    def folders_to_lock(self) -> list[Location]:
        return [Location(str(self._destination.parent))]

    def open(self, folders: NewFolders) -> None:
        """Create the temporary file, with the mode of the file that it will replace."""
        require_replaceable(self._place.path)
        folders.make(Location(str(self._destination.parent)))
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
        assert self._file
        self._file.close()
        if self._destination.is_dir():
            raise IsADirectoryError("it is a folder")
        require_replaceable(self._place.path)

    def written_meanwhile(self) -> bool:
        current = _identity(self._destination)
        return current is not None and current != self._original

    def publish(self) -> None:
        self._temporary.replace(self._destination)

    def discard(self) -> None:
        # Windows cannot delete a file that is open.
        if self._file:
            with suppress(OSError):
                self._file.close()
        with suppress(OSError):
            self._temporary.unlink()


def _identity(path: Path) -> tuple[int, int] | None:
    """The file's number and the time of its last change, or None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
