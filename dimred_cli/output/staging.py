"""All-or-nothing output. Files are written beside their destinations and renamed once everything has succeeded."""

import fcntl
import io
import os
import signal
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.orders import STDOUT, is_stream
from dimred_cli.core.words import printable

# Output this small is held back until the run has succeeded, even from a pipe.
_HELD_BYTES = 1 << 20


class PipeClosed(Exception):
    """The only reader has left, so there is nothing more to do."""


class Output(io.RawIOBase):
    """A destination. Libraries may close it when they are done; only the staging finishes it."""

    def __init__(self, name: str) -> None:
        self.name, self.used, self._position, self._discarded = name, False, 0, False

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        view = memoryview(data)
        self.used, self._position = True, self._position + view.nbytes
        if not self._discarded:
            with self.reporting():
                self._take(view)
        return view.nbytes

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DataError(
                f"Cannot write {self.name}: {reason_of(error)}. Check the path, its permissions and the free space."
            ) from None

    def _take(self, data: memoryview) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        raise NotImplementedError

    def discard(self) -> None:
        self._discarded = True


class Stream(Output):
    """Standard output, a pipe or a device, where nothing can be taken back."""

    def __init__(self, path: str, hold_everything: bool, alone: bool) -> None:
        super().__init__("standard output" if path == STDOUT else path)
        self._path, self._hold, self._alone = path, hold_everything, alone
        self._held: IO[bytes] = tempfile.SpooledTemporaryFile(2 * _HELD_BYTES)  # noqa: SIM115
        self._descriptor: int | None = None
        self._gone = False
        # A table is UTF-8 text that a terminal must show and not obey.
        self.escapes_controls = False

    def _take(self, data: memoryview) -> None:
        if self._descriptor is None and (self._hold or self.tell() < _HELD_BYTES):
            self._held.write(data)
        else:
            self._release()
            self._send(data)

    def _release(self) -> None:
        if self._descriptor is None:
            self._descriptor = sys.stdout.fileno() if self._path == STDOUT else os.open(self._path, os.O_WRONLY)
            self._held.seek(0)
            while data := self._held.read(_HELD_BYTES) + self._held.readline():
                self._send(memoryview(data))

    def _send(self, data: memoryview) -> None:
        assert self._descriptor is not None
        if self.escapes_controls and os.isatty(self._descriptor):
            lines = (line.split("\t") for line in str(data, errors="replace").split("\n"))
            data = memoryview("\n".join("\t".join(map(printable, cells)) for cells in lines).encode())
        try:
            while data and not self._gone:
                data = data[os.write(self._descriptor, data) :]
        except BrokenPipeError:
            self._gone = True
            if self._alone:
                raise PipeClosed from None

    def finish(self) -> None:
        with self.reporting():
            self._release()

    def discard(self) -> None:
        super().discard()
        self._held.close()
        if self._descriptor is not None and self._path != STDOUT:
            os.close(self._descriptor)


class StagedFile(Output):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        # A link keeps pointing at its file, which is what gets replaced.
        self.path = Path(os.path.realpath(path))
        self._temporary = self.path.with_name(f".dimred-{os.urandom(8).hex()}.tmp")
        self._file: IO[bytes] | None = None
        self._before = _identity(self.path)

    def open(self) -> None:
        if self._before and not os.access(self.path, os.W_OK):
            raise PermissionError("it is read-only")
        self._file = self._temporary.open("xb")
        if self._before:
            self._temporary.chmod(stat.S_IMODE(self.path.stat().st_mode))

    def _take(self, data: memoryview) -> None:
        assert self._file
        self._file.write(data)

    def finish(self) -> None:
        assert self._file
        with self.reporting():
            self._file.close()
            if self.path.is_dir():
                raise IsADirectoryError("it is a folder")

    @property
    def written_meanwhile(self) -> bool:
        return _identity(self.path) not in (self._before, None)

    def publish(self) -> None:
        with self.reporting():
            self._temporary.replace(self.path)

    def discard(self) -> None:
        super().discard()
        with suppress(OSError):
            self._temporary.unlink()
        with suppress(OSError):
            if self._file:
                self._file.close()


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A signal waits until the files are all in place, or all removed."""
    caught: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if in_main_thread else ()
    handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    for arrived in caught[:1]:
        signal.raise_signal(arrived)


class Staging:
    def __init__(self, hold_streams: bool = False, stop_when_unread: bool = False) -> None:
        self._hold_streams, self._stop_when_unread = hold_streams, stop_when_unread
        self._files: list[StagedFile] = []
        self._streams: list[Stream] = []
        self._made_folders: list[Path] = []

    def __enter__(self) -> "Staging":
        return self

    def __exit__(self, *error: object) -> None:
        with _undisturbed():
            for output in (*self._files, *self._streams):
                output.discard()
            for folder in reversed(self._made_folders):
                # One that now holds results stays.
                with suppress(OSError):
                    folder.rmdir()

    def reserve(self, path: str) -> Output:
        """Done before any data is read, so that an unwritable place costs no time."""
        if is_stream(path):
            self._streams.append(Stream(path, self._hold_streams, self._stop_when_unread))
            return self._streams[-1]
        self._files.append(file := StagedFile(path))
        with file.reporting():
            self._made_folders += [folder for folder in reversed(file.path.parents) if not folder.exists()]
            file.path.parent.mkdir(parents=True, exist_ok=True)
            file.open()
        return file

    @contextmanager
    def committing(self) -> Iterator[list[str]]:
        """Yields the paths that another job wrote meanwhile; they are replaced unless the caller raises."""
        files = [file for file in self._files if file.used]
        for output in (*files, *self._streams):
            output.finish()
        with ExitStack() as stack:
            # Two jobs then take turns, so a folder never holds a mixture of their files.
            for folder in sorted({file.path.parent for file in files}):
                with suppress(OSError):
                    stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                    _lock_briefly(descriptor)
            yield [file.name for file in files if file.written_meanwhile]
            with _undisturbed():
                for file in files:
                    file.publish()


def _lock_briefly(descriptor: int) -> None:
    """A longer hold is not dimred's: it may be a `flock` command that is waiting for this very run."""
    for _ in range(100):
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        time.sleep(0.01)
