"""Text as a stream of UTF-8 bytes, whatever its compression and encoding."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.limits import MAX_LINE_BYTES
from dimred_cli.readers.detection import unpacked
from dimred_cli.runtime.location import FileVersion, Location

# PART: Text that is not in the encoding that was expected.


def invalid_line(data: bytes) -> int | None:
    """Return how many lines precede the first bytes that are not UTF-8, if there are any."""
    if _is_utf8(data):
        return None
    try:
        data.decode()
    except UnicodeDecodeError as error:
        lines_so_far = (data[: error.start] + b"?").splitlines()
        return len(lines_so_far) - 1
    return None


def _is_utf8(data: bytes) -> bool:
    """Arrow checks several times as fast as Python decodes, and lets other threads run."""
    offsets = pa.py_buffer(np.array([0, len(data)], dtype=np.int64))
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def encoding_error(place: str, encoding: str | None) -> DataError:
    return DataError(
        f"{place} is not {encoding or 'UTF-8'} text. Say how it was saved, for example --encoding cp949 "
        "(Korean), cp1252 (Western European) or utf-16; if it is not text at all, use --input-format."
    )


def side_encoding(place: Location, encoding: str | None) -> str | None:
    """--encoding describes the data. A table beside it may be one that dimred wrote, and those are always UTF-8."""
    start = place.first_bytes().rpartition(b"\n")[0]
    return None if not start.isascii() and _is_utf8(start) else encoding


# PART: Text as a stream of UTF-8 bytes, whatever its compression and encoding.


READ_BYTES = 1 << 20


class TextStream(ABC):
    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def plain_file(self) -> FileVersion | None:
        """Return the file if the bytes on disk are the text, so that pieces can be read by offset."""
        return None

    @abstractmethod
    def parts(self) -> Iterator[bytes]:
        """Yield the text from its start, about `READ_BYTES` at a time."""

    def head(self, lines: int) -> tuple[bytes, bool]:
        """Return at least this many lines, and whether that is everything."""
        parts, whole = first_parts(self.parts(), lines)
        return b"".join(parts), whole

    def expect_replay(self) -> None:  # noqa: B027
        """Only a pipe needs to know that it may be read again."""

    def release_replay(self) -> None:  # noqa: B027
        """Undo one call of `expect_replay`."""


class FileText(TextStream):
    def __init__(self, name: str, file_version: FileVersion, compression: str | None, encoding: str | None) -> None:
        super().__init__(name)
        self._file_version = file_version
        self._compression = compression
        self._encoding = encoding

    @property
    def plain_file(self) -> FileVersion | None:
        encoding = (self._encoding or "utf8").lower().replace("-", "")
        if self._compression or encoding not in ("utf8", "utf8sig"):
            return None
        return self._file_version

    def parts(self) -> Iterator[bytes]:
        return decoded(self.name, self._file_version.open, self._compression, self._encoding)


class HeldText(TextStream):
    """Text that was made in memory, from a sheet or a printed matrix."""

    def __init__(self, name: str, text: bytes) -> None:
        super().__init__(name)
        self._text = text

    def parts(self) -> Iterator[bytes]:
        for start in range(0, len(self._text), READ_BYTES):
            yield self._text[start : start + READ_BYTES]


def decoded(
    name: str, open_bytes: Callable[[], BinaryIO], compression: str | None, encoding: str | None
) -> Iterator[bytes]:
    """Yield the contents of a file or a pipe as UTF-8."""
    try:
        with open_bytes() as packed, unpacked(packed, compression) as file:
            if encoding:
                text = io.TextIOWrapper(file, encoding, newline="")
                while characters := text.read(READ_BYTES):
                    yield characters.encode()
            else:
                while data := file.read(READ_BYTES):
                    yield data
    except UnicodeError:
        raise encoding_error(name, encoding) from None
    except (OSError, pa.ArrowInvalid) as error:
        raise DataError(f"Cannot read {name}: {reason_of(error)}. Check that it is whole.") from None


def first_parts(parts: Iterable[bytes], lines: int) -> tuple[list[bytes], bool]:
    """Return enough parts to hold this many lines, and whether they are all the parts."""
    taken = []
    lines_taken = 0
    for part in parts:
        taken.append(part)
        lines_taken += max(part.count(b"\n"), part.count(b"\r"))
        enough = lines_taken > lines or len(taken) * READ_BYTES > 2 * MAX_LINE_BYTES
        # Only asking for a second part shows whether the first was the last.
        if enough and len(taken) > 1:
            return taken, False
    return taken, True


def from_offset(parts: Iterable[bytes], offset: int) -> Iterator[bytes]:
    """Yield the parts without their first `offset` bytes."""
    for part in parts:
        if offset < len(part):
            yield part[offset:]
        offset = max(0, offset - len(part))
