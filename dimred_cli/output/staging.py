"""All-or-nothing output. Files are written beside their destinations and renamed once everything has succeeded."""

from collections.abc import Iterator
from contextlib import contextmanager

from dimred_cli.core.errors import DataError
from dimred_cli.output.destinations import Destination, PipeClosed, StagedFile, Stream
from dimred_cli.system.folders import NewFolders, locked
from dimred_cli.system.location import Location
from dimred_cli.system.signals import undisturbed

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
