"""An object that is written to a temporary file here, and appears on S3 whole or not at all."""

import ctypes
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import pyarrow as pa

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.words import size_in_words
from dimred_cli.system.folders import NewFolders, temporary_folder
from dimred_cli.system.location import Location
from dimred_cli.system.replacement import Replacement
from dimred_cli.system.s3.client import BadKeys, Refused, Rejected, asking, key_of, require_bucket, store_of
from dimred_cli.system.s3.reading import look_up
from dimred_cli.system.watching import answers

# Arrow sends parts of 10 MB in the background. This bounds how many wait in memory.
_PART_BYTES = 10 << 20
_PARTS_AT_ONCE = 4
# S3 takes no more than 10,000 parts.
_MOST_BYTES = 10_000 * _PART_BYTES


class Upload(Replacement):
    may_fail_late = True

    def __init__(self, place: Location) -> None:
        self._place = place
        self._original: object = None
        self._file: BinaryIO | None = None
        self._stream: pa.NativeFile | None = None

    def open(self, folders: NewFolders) -> None:
        self._original = self._identity()
        _require_writable(self._place)
        with self._staging():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def write(self, data: memoryview) -> None:
        assert self._file
        if self._file.tell() + data.nbytes > _MOST_BYTES:
            raise DataError(
                f"{self._place} would be over {size_in_words(_MOST_BYTES)}, which is the limit for one output on S3. "
                "Write it to a local disk, or score the input files one at a time with dimred apply."
            )
        with self._staging():
            self._file.write(data)

    def close(self) -> None:
        """The parts of a large object are sent now. They stay out of sight until the upload is completed."""
        assert self._file
        with self._staging():
            self._file.flush()
        if self._file.tell() > _PART_BYTES:
            self._send()

    def written_meanwhile(self) -> bool:
        return self._identity() not in (None, self._original)

    def publish(self) -> None:
        stream = self._stream or self._send()
        with asking("write", self._place.path):
            stream.close()
        self._stream = None

    def discard(self) -> None:
        if self._stream is not None:
            _abandon(self._stream)
            self._stream = None
        if self._file:
            with suppress(OSError):
                self._file.close()

    def _send(self) -> pa.NativeFile:
        assert self._file
        url = self._place.path
        self._file.seek(0)
        with asking("write", url):
            # The bytes are compressed already, if the name asks for that.
            self._stream = store_of(url).open_output_stream(key_of(url), compression=None)
            while parts := self._file.read(_PARTS_AT_ONCE * _PART_BYTES):
                self._stream.write(parts)
                self._stream.flush()
        return self._stream

    def _identity(self) -> object:
        with suppress(Refused):
            return look_up(self._place.path)
        return None

    @contextmanager
    def _staging(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DataError(
                f"Cannot hold the output for {self._place} in {temporary_folder()} until the run has succeeded: "
                f"{reason_of(error)}. Set TMPDIR to a folder with more room."
            ) from None


def _abandon(stream: pa.NativeFile) -> None:
    """Arrow cannot abort an upload. Collecting its stream would complete it, or hang if Python is exiting.

    A reference that is never released prevents both, which one held in a list would not.
    """
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(stream))


def _require_writable(place: Location) -> None:
    """Ask to copy an object that does not exist. That needs the right to write, and can leave nothing behind."""
    folder = place.parent
    if folder.path in answers().writable:
        return
    # Some servers would make a bucket whose name is misspelt.
    with suppress(Refused):
        require_bucket(place.path)
    absent = (folder / f".dimred-{os.urandom(8).hex()}").path
    try:
        with suppress(Rejected, FileNotFoundError), asking("write", place.path):
            store_of(absent).copy_file(key_of(absent), key_of(f"{absent}.tmp"))
    except Refused as refusal:
        # Keys that may not look are refused for the copy's source alone, so only the upload can tell.
        if isinstance(refusal, BadKeys) or _may_look_at(absent):
            raise
    answers().writable.add(folder.path)


def _may_look_at(url: str) -> bool:
    try:
        look_up(url)
    except Refused:
        return False
    return True
