"""Output that is written out of sight, and then takes its destination's place in a single step."""

import errno
import io
import os
import stat
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from select import select
from typing import IO, TYPE_CHECKING, BinaryIO, TextIO

from dimred_cli.runtime.location import Location, require_replaceable

# PART: Writing to standard output, a pipe or a device, with no buffer in between.


if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class Outlet:
    """Opening a named pipe waits for its reader. Opening and writing may raise OSError."""

    def __init__(self, place: Location) -> None:
        # A descriptor is used as it was given. Opening it anew would write over a log that it appends to.
        given = sys.stdout.fileno() if place.is_standard else place.descriptor()
        self._borrowed = given is not None
        descriptor = os.open(place.path, os.O_WRONLY) if given is None else given
        # On Windows this sets binary mode, and gives a console its text as Unicode, whatever the code page.
        self._file = open(descriptor, "wb", buffering=0, closefd=not self._borrowed)  # noqa: SIM115

    def is_terminal(self) -> bool:
        return is_terminal(self._file)

    def write(self, data: memoryview) -> None:
        """Write all of it. Raises BrokenPipeError if the reader has left."""
        _write_all(self._file.write, self._file.fileno(), data)

    def close(self) -> None:
        """A descriptor that the process was given stays open."""
        if not self._borrowed:
            self._file.close()


def is_terminal(stream: IO[str] | IO[bytes]) -> bool:
    """Windows says `isatty` of NUL too."""
    if sys.platform == "win32":
        from dimred_cli.runtime.windows import is_console

        return stream.isatty() and is_console(stream.fileno())
    return stream.isatty()


def shows_colour(stream: TextIO) -> bool:
    if sys.platform == "win32":
        from dimred_cli.runtime.windows import enable_escape_codes

        return is_terminal(stream) and enable_escape_codes(stream.fileno())
    return is_terminal(stream)


def prepare_standard_streams() -> None:
    for name in ("stdout", "stderr"):
        given = getattr(sys, name) or _null_stream()
        setattr(sys, name, _in_utf8(given) if sys.platform == "win32" else patient(given))


def _null_stream() -> TextIO:
    """Its descriptor stays open, since a wrapper may borrow it."""
    return open(os.open(os.devnull, os.O_WRONLY), "w", encoding="utf-8", closefd=False)


def _in_utf8(stream: TextIO) -> TextIO:
    """Redirected text would be in the code page, which lacks most of the world's letters. A console takes Unicode."""
    if is_terminal(stream):
        return stream
    encoding = stream.encoding if os.environ.get("PYTHONIOENCODING") else "utf-8"
    file = _PatientFile(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(file, encoding, "backslashreplace", write_through=True)


def patient(stream: TextIO) -> TextIO:
    """The standard stream, made to wait for a slow reader even if the parent process left it non-blocking."""
    if os.get_blocking(stream.fileno()):
        return stream
    file = _PatientFile(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(file, stream.encoding, stream.errors, write_through=True)


class _PatientFile(io.FileIO):
    def write(self, data: "ReadableBuffer") -> int:
        view = memoryview(data)
        _write_all(super().write, self.fileno(), view)
        return view.nbytes


def _write_all(write: Callable[[memoryview], int | None], descriptor: int, data: memoryview) -> None:
    while data:
        try:
            written = write(data)
        except OSError as error:
            # Windows calls a write to a closed pipe an invalid argument.
            if sys.platform == "win32" and error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise
        if written is None:
            # Other processes share the non-blocking mode, so it is left as it is.
            select([], [descriptor], [])
        else:
            data = data[written:]


# PART: The folders that results go into: making them, and taking turns in them.


# A longer hold may be a `flock` command that is waiting for this very run.
_PATIENCE_SECONDS = 1
_SECONDS_BETWEEN_ATTEMPTS = 0.01


class NewFolders:
    """Makes folders and remembers which, so that a run that fails leaves none behind."""

    def __init__(self) -> None:
        self._made: list[Path] = []

    def make(self, folder: Location) -> None:
        """Make the folder and any that are missing above it. Raises OSError."""
        path = Path(folder.path)
        outermost_first = [*reversed(path.parents), path]
        self._made += [level for level in outermost_first if not level.exists()]
        path.mkdir(parents=True, exist_ok=True)

    def remove_empty(self) -> None:
        for folder in reversed(self._made):
            with suppress(OSError):
                folder.rmdir()


def temporary_folder() -> str:
    """Where temporary files go, for a message. Python leaves it unset if no folder could be written to."""
    return tempfile.tempdir or "a temporary folder"


@contextmanager
def locked(folders: Iterable[Location]) -> Iterator[None]:
    """Other jobs wait to enter these folders until the block ends. A folder that cannot be locked is passed over."""
    with ExitStack() as stack:
        # Every job locks in the same order, so that no two wait for each other.
        for path in sorted({folder.path for folder in folders}):
            with suppress(OSError):
                stack.enter_context(_turn_in(path, _PATIENCE_SECONDS))
        yield


if sys.platform == "win32":
    from dimred_cli.runtime.windows import turn_in as _turn_in
else:
    import fcntl

    @contextmanager
    def _turn_in(folder: str, patience_seconds: float) -> Iterator[None]:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            for _ in range(round(patience_seconds / _SECONDS_BETWEEN_ATTEMPTS)):
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(_SECONDS_BETWEEN_ATTEMPTS)
            yield
        finally:
            os.close(descriptor)


# PART: Output that is written out of sight, and then takes its destination's place in a single step.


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
