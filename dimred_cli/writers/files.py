"""All-or-nothing output.

A run reserves a `Destination` for each output from its `Staging`, and writes to it as to a file. The bytes go to a
temporary file, and are published under their own name only once the whole run has succeeded.
"""

import io
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.text import printable, size_in_words
from dimred_cli.runtime.files import AccessDenied, FileVersion, lock_folders, require_replaceable
from dimred_cli.runtime.location import Location, S3Location
from dimred_cli.runtime.process import deferring_signals
from dimred_cli.runtime.streams import is_terminal, temporary_folder_name, write_all

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# Output to a stream that is shorter than this is withheld until the run has succeeded.
_WITHHELD_BYTES = 1 << 20


class PipeClosed(Exception):
    """The reader of a run's only output has left, so the run has nothing more to do."""


def write_file(path: str, text: str) -> None:
    """Write text as UTF-8 to a local path or an s3:// URL. The file is replaced whole, or left as it was."""
    with Staging() as staging:
        staging.reserve(Location(path)).write(text.encode())
        with staging.committing():
            pass


class Staging:
    """The destinations of one run. Leaving its `with` block removes whatever was not committed.

    With `withhold_streams`, nothing reaches a stream before the commit, however long the output is. With
    `stop_when_unread`, a write to a pipe whose reader has left raises `PipeClosed`.
    """

    def __init__(self, withhold_streams: bool = False, stop_when_unread: bool = False) -> None:
        self._withhold_streams = withhold_streams
        self._stop_when_unread = stop_when_unread
        self._objects: list[_S3Object] = []
        self._files: list[_LocalFile] = []
        self._streams: list[_Stream] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        # A file removes the folders that it made, so any later files in them must go first.
        with deferring_signals():
            for destination in (*self._objects, *reversed(self._files), *self._streams):
                destination.discard()

    def reserve(self, location: Location) -> "Destination":
        """Return a file to write an output to, or raise DataError for a bad path. Call this before reading data."""
        if isinstance(location, S3Location):
            self._objects.append(_S3Object(location))
            return self._objects[-1]
        if location.is_stream() or location.descriptor() is not None:
            self._streams.append(_Stream(location, self._withhold_streams, self._stop_when_unread))
            return self._streams[-1]
        # The file is listed before it is created, so that not even a signal can leave it behind.
        self._files.append(_LocalFile(location))
        self._files[-1].create()
        return self._files[-1]

    @contextmanager
    def committing(self) -> Iterator[list[str]]:
        """Publish every file that was written to, when the block ends without an error.

        The block is given the paths that another job has written since they were reserved, which will be replaced.
        Streams are sent their withheld output before the block runs.
        """
        objects = [file for file in self._objects if file.used]
        files = [file for file in self._files if file.used]
        for destination in (*files, *objects, *self._streams):
            with destination.translating_errors():
                destination.finish()
        # An upload may fail even at its last step. Uploads go first, so that such a failure changes no local file.
        staged: list[_S3Object | _LocalFile] = [*objects, *files]
        # Two jobs commit one after the other, so a folder never has a mixture of their files.
        with lock_folders(str(file.target.parent) for file in files):
            yield [file.name for file in staged if file.changed_since_reserved()]
            with deferring_signals():
                _publish_all(staged)


class Destination(io.RawIOBase):
    """A binary file for one output. A library may close it, but only its `Staging` finishes or discards it."""

    # Where the bytes wait until the run has succeeded.
    _temporary: IO[bytes] | None = None

    def __init__(self, name: str) -> None:
        # What messages call the output.
        self.name = name
        # Whether anything was written. A file that was not used is not published.
        self.used = False
        # A text table may contain control codes from the data, which a terminal must show and not obey.
        self.holds_text_table = False
        self._position = 0
        self._discarded = False

    def writable(self) -> bool:
        """Return True, as libraries expect of a file that they write."""
        return True

    def tell(self) -> int:
        """Return the number of bytes written so far."""
        return self._position

    def write(self, data: "ReadableBuffer") -> int:
        """Write all the bytes, and return their number. Raise DataError on failure."""
        view = memoryview(data)
        self.used = True
        self._position += view.nbytes
        if not self._discarded:
            with self.translating_errors():
                self._write(view)
        return view.nbytes

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Raise an OSError from the block as a DataError that names this output and a remedy."""
        try:
            yield
        except OSError as error:
            raise DataError(
                f"Cannot write {self.name}: {reason_of(error)}. Check the path, its permissions and the free space."
            ) from None

    def finish(self) -> None:
        """End the writing, and raise every error that can be foreseen, while no file has been replaced yet."""
        raise NotImplementedError

    def discard(self) -> None:
        """Remove whatever is temporary. Later writes are ignored, since a library may flush as it is torn down."""
        self._discarded = True
        if self._temporary is not None:
            # Closing tries once more to write what a full disk refused.
            with suppress(OSError):
                self._temporary.close()

    def _write(self, data: memoryview) -> None:
        """Store or send the bytes, in the way of this kind of destination."""
        raise NotImplementedError

    def _spool(self, data: memoryview, other_remedy: str = "") -> None:
        """Append bytes to a temporary file, or raise a DataError that blames TMPDIR and ends with `other_remedy`."""
        try:
            if self._temporary is None:
                self._temporary = tempfile.SpooledTemporaryFile(2 * _WITHHELD_BYTES)  # noqa: SIM115
            self._temporary.write(data)
            self._temporary.flush()
        except OSError as error:
            raise DataError(
                f"Cannot hold the output for {self.name} in {temporary_folder_name()} until the run has succeeded: "
                f"{reason_of(error)}. Set TMPDIR to a folder with more room{other_remedy}."
            ) from None


class _LocalFile(Destination):
    """A file that is written under a temporary name in its own folder, and then renamed."""

    _temporary: IO[bytes]

    def __init__(self, location: Location) -> None:
        super().__init__(location.path)
        # A link keeps pointing at its file, which is what gets replaced.
        self.target = Path(location.resolve().path)
        self._temporary_path = self.target.with_name(f".dimred-{os.urandom(8).hex()}.tmp")
        self._original = self._target_version()
        self._new_folders = [folder for folder in self.target.parents if not os.path.exists(folder)]

    def create(self) -> None:
        """Create any missing folders and the temporary file, which gets the mode of the file that it will replace.

        Raise DataError if the path cannot be written, or the file there is read-only.
        """
        require_replaceable(self.name)
        with self.translating_errors():
            self.target.parent.mkdir(parents=True, exist_ok=True)
            if self._original and not os.access(self.target, os.W_OK):
                raise PermissionError("it is read-only")
            # `tempfile` would make the file private, whatever the umask and the folder's default permissions.
            self._temporary = self._temporary_path.open("xb")
            if self._original:
                self._temporary_path.chmod(stat.S_IMODE(self.target.stat().st_mode))

    def _write(self, data: memoryview) -> None:
        self._temporary.write(data)

    def finish(self) -> None:
        self._temporary.close()
        if self.target.is_dir():
            raise IsADirectoryError("it is a folder")
        require_replaceable(self.name)

    def changed_since_reserved(self) -> bool:
        return self._target_version() not in (None, self._original)

    def publish(self) -> None:
        os.replace(self._temporary_path, self.target)

    def discard(self) -> None:
        # This closes the file first, since Windows cannot delete one that is open.
        super().discard()
        with suppress(OSError):
            self._temporary_path.unlink()
        for folder in self._new_folders:
            # A folder stays if anything was published in it.
            with suppress(OSError):
                folder.rmdir()

    def _target_version(self) -> tuple[int, int] | None:
        """Return the inode number and modification time of the file to be replaced, or None if there is none."""
        with suppress(OSError):
            status = self.target.stat()
            return status.st_ino, status.st_mtime_ns
        return None


class _S3Object(Destination):
    """An object that is written to a local temporary file, and then uploaded."""

    _temporary: IO[bytes]

    def __init__(self, location: S3Location) -> None:
        from dimred_cli.runtime import s3

        super().__init__(location.path)
        self._upload = s3.Upload(self.name)
        with self.translating_errors():
            self._original = self._target_version()
            s3.require_writable(self.name)

    def _write(self, data: memoryview) -> None:
        if self.tell() > self._upload.max_bytes:
            raise DataError(
                f"{self.name} would be over {size_in_words(self._upload.max_bytes)}, which is the limit for one output "
                "on S3. Write it to a local disk, or score the input files one at a time with dimred apply."
            )
        self._spool(data)

    def finish(self) -> None:
        self._upload.prepare(self._temporary)

    def changed_since_reserved(self) -> bool:
        return self._target_version() not in (None, self._original)

    def publish(self) -> None:
        self._upload.complete(self._temporary)

    def discard(self) -> None:
        self._upload.abandon()
        super().discard()

    def _target_version(self) -> FileVersion | None:
        """Return the version of the object to be replaced, or None if there is none or the keys may not read it."""
        from dimred_cli.runtime import s3

        with suppress(AccessDenied):
            return s3.current_version(self.name)
        return None


class _Stream(Destination):
    """Standard output, a pipe or a device. No write can be undone there, so the first bytes are withheld."""

    def __init__(self, location: Location, withhold_all: bool, stop_when_unread: bool) -> None:
        super().__init__("standard output" if location.is_standard else location.path)
        self._location = location
        self._withhold_all = withhold_all
        self._stop_when_unread = stop_when_unread
        self._stream: io.FileIO | None = None
        self._reader_left = False

    def _write(self, data: memoryview) -> None:
        if self._stream is None and (self._withhold_all or self.tell() < _WITHHELD_BYTES):
            self._spool(data, other_remedy=", or write to a file")
        else:
            self._send(self._open(), data)

    def finish(self) -> None:
        self._open()

    def discard(self) -> None:
        super().discard()
        # A descriptor that the process was given stays open.
        if self._stream is not None and self._stream.closefd:
            self._stream.close()

    def _open(self) -> io.FileIO:
        """Return the open stream. The first call waits for a named pipe's reader, and sends what was withheld."""
        if self._stream is None:
            # A given descriptor is used as it is. Opening its path again would overwrite a log that it appends to.
            given = sys.stdout.fileno() if self._location.is_standard else self._location.descriptor()
            descriptor = os.open(self._location.path, os.O_WRONLY) if given is None else given
            # On Windows this sets binary mode, and gives a console its text as Unicode, whatever the code page.
            self._stream = open(descriptor, "wb", buffering=0, closefd=given is None)  # noqa: SIM115
            if self._temporary is not None:
                self._temporary.seek(0)
                # Each part ends with a whole line, so that no character is cut in two.
                while part := self._temporary.read(_WITHHELD_BYTES) + self._temporary.readline():
                    self._send(self._stream, memoryview(part))
        return self._stream

    def _send(self, stream: io.FileIO, data: memoryview) -> None:
        """Write the bytes to the stream, unless its reader has gone. Control codes are escaped for a terminal.

        A reader's leaving raises `PipeClosed` under `stop_when_unread`, and is otherwise ignored.
        """
        if self._reader_left:
            return
        if self.holds_text_table and is_terminal(stream):
            data = _escape_control_codes(data)
        try:
            write_all(stream, data)
        except BrokenPipeError:
            self._reader_left = True
            if self._stop_when_unread:
                raise PipeClosed from None


def _publish_all(files: list[_S3Object | _LocalFile]) -> None:
    """Publish the files in order. If one fails, its error lists those that were published before it."""
    published: list[str] = []
    for file in files:
        try:
            with file.translating_errors():
                file.publish()
        except DataError as error:
            if published:
                error.add_note(f"Written before that, and whole: {', '.join(published)}.")
            raise
        published.append(file.name)


def _escape_control_codes(data: memoryview) -> memoryview:
    """Return the same UTF-8 text with every control code spelled out, except tabs and line ends."""
    lines = str(data, "utf-8-sig", "replace").split("\n")
    return memoryview("\n".join("\t".join(map(printable, line.split("\t"))) for line in lines).encode())
