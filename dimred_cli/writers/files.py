"""All-or-nothing output. Files are written beside their destinations and renamed once everything has succeeded."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.text import printable
from dimred_cli.runtime.location import Location
from dimred_cli.runtime.process import undisturbed
from dimred_cli.runtime.replacement import NewFolders, Outlet, locked, temporary_folder

# PART: Where bytes go: a file that appears only once the run has succeeded, or a stream.


if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# Output this small is held back until the run has succeeded, even from a pipe.
_HELD_BYTES = 1 << 20


class PipeClosed(Exception):
    """The only reader has left, so there is nothing more to do."""


class Destination(io.RawIOBase):
    """A library may close it when it is done, but only the staging finishes or discards it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.used = False
        # A table in text can carry the user's control codes, which a terminal must show and not obey.
        self.holds_text_table = False
        self._position = 0
        self._discarded = False

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: "ReadableBuffer") -> int:
        view = memoryview(data)
        self.used = True
        self._position += view.nbytes
        if not self._discarded:
            with self.reporting():
                self._take(view)
        return view.nbytes

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn the system's error into one that names the place and a remedy."""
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
        """Later writes are ignored, since a library may flush its buffer as it is torn down."""
        self._discarded = True


class StagedFile(Destination):
    """A file that stays out of sight until it is published."""

    def __init__(self, place: Location) -> None:
        super().__init__(place.path)
        self.replacement = place.replacement()

    def _take(self, data: memoryview) -> None:
        self.replacement.write(data)

    def finish(self) -> None:
        with self.reporting():
            self.replacement.close()

    def publish(self) -> None:
        with self.reporting():
            self.replacement.publish()

    def discard(self) -> None:
        super().discard()
        self.replacement.discard()


class Stream(Destination):
    """Standard output, a pipe or a device. Nothing can be taken back there, so the first bytes are held."""

    def __init__(self, place: Location, hold_everything: bool, stop_when_unread: bool) -> None:
        super().__init__("standard output" if place.is_standard else place.path)
        self._place = place
        self._hold_everything = hold_everything
        self._stop_when_unread = stop_when_unread
        self._held = SpooledTemporaryFile(2 * _HELD_BYTES)  # noqa: SIM115
        self._outlet: Outlet | None = None
        self._reader_left = False

    def _take(self, data: memoryview) -> None:
        may_hold = self._hold_everything or self.tell() < _HELD_BYTES
        if self._outlet is None and may_hold:
            self._hold(data)
        else:
            self._send(self._released(), data)

    def _hold(self, data: memoryview) -> None:
        try:
            self._held.write(data)
            # A full disk must show now, and not as a fault of the stream.
            self._held.flush()
        except OSError as error:
            raise DataError(
                f"Cannot hold the output for {self.name} in {temporary_folder()} until the run has succeeded: "
                f"{reason_of(error)}. Set TMPDIR to a folder with more room, or write to a file."
            ) from None

    def _released(self) -> Outlet:
        """The open outlet, to which all that was held has been sent."""
        if self._outlet is None:
            self._outlet = Outlet(self._place)
            self._held.seek(0)
            # Each part ends with a whole line, so that no character is cut in two.
            while part := self._held.read(_HELD_BYTES) + self._held.readline():
                self._send(self._outlet, memoryview(part))
        return self._outlet

    def _send(self, outlet: Outlet, data: memoryview) -> None:
        if self._reader_left:
            return
        if self.holds_text_table and outlet.is_terminal():
            data = _controls_escaped(data)
        try:
            outlet.write(data)
        except BrokenPipeError:
            self._reader_left = True
            if self._stop_when_unread:
                raise PipeClosed from None

    def finish(self) -> None:
        with self.reporting():
            self._released()

    def discard(self) -> None:
        super().discard()
        # Closing tries once more to write what a full disk refused.
        with suppress(OSError):
            self._held.close()
        if self._outlet is not None:
            self._outlet.close()


def _controls_escaped(data: memoryview) -> memoryview:
    """The same UTF-8 text with every control code spelled out, except tabs and line ends."""
    lines = []
    for line in str(data, "utf-8-sig", "replace").split("\n"):
        cells = [printable(cell) for cell in line.split("\t")]
        lines.append("\t".join(cells))
    return memoryview("\n".join(lines).encode())


# PART: All-or-nothing output. Files are written beside their destinations and renamed once everything has succeeded.


__all__ = ["PipeClosed", "Staging"]


class Staging:
    """The destinations of one run. Leaving its `with` block removes whatever was not committed.

    With `hold_streams`, nothing reaches a stream before the commit, however long it is. With `stop_when_unread`,
    a write to a pipe whose reader has left raises `PipeClosed`.
    """

    def __init__(self, hold_streams: bool = False, stop_when_unread: bool = False) -> None:
        self._hold_streams = hold_streams
        self._stop_when_unread = stop_when_unread
        self._files: list[StagedFile] = []
        self._streams: list[Stream] = []
        self._new_folders = NewFolders()

    def __enter__(self) -> "Staging":
        return self

    def __exit__(self, *error: object) -> None:
        with undisturbed():
            for destination in (*self._files, *self._streams):
                destination.discard()
            self._new_folders.remove_empty()

    def reserve(self, place: Location) -> Destination:
        """A destination to write to. Ask before any data is read, so that an unwritable place costs no time."""
        if place.is_stream() or place.descriptor() is not None:
            stream = Stream(place, self._hold_streams, self._stop_when_unread)
            self._streams.append(stream)
            return stream
        file = StagedFile(place)
        self._files.append(file)
        with file.reporting():
            file.replacement.open(self._new_folders)
        return file

    @contextmanager
    def committing(self) -> Iterator[list[str]]:
        """Yield the paths that another job wrote meanwhile, then publish every file unless the caller has raised."""
        files = [file for file in self._files if file.used]
        for destination in (*files, *self._streams):
            destination.finish()
        # Two jobs take turns, so a folder never holds a mixture of their files.
        with locked(folder for file in files for folder in file.replacement.folders_to_lock):
            yield [file.name for file in files if file.replacement.written_meanwhile()]
            with undisturbed():
                _publish(files)


def _publish(files: list[StagedFile]) -> None:
    """Those that may still fail go first, so that such a failure leaves the rest untouched."""
    published: list[str] = []
    for file in sorted(files, key=lambda file: not file.replacement.may_fail_late):
        try:
            file.publish()
        except DataError as error:
            if published:
                error.add_note(f"Written before that, and whole: {', '.join(published)}.")
            raise
        published.append(file.name)


def write_file(path: str, text: str) -> None:
    with Staging() as staging:
        staging.reserve(Location(path)).write(text.encode())
        with staging.committing():
            pass
