"""Text as a stream of UTF-8 bytes, from a file, a pipe or memory, whatever its compression and encoding."""

import codecs
import io
import re
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, BinaryIO, cast

import pyarrow as pa

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.formats import split_extension
from dimred_cli.core.limits import MAX_LINE_BYTES
from dimred_cli.core.warnings import Finding, Setting, UnreadableText
from dimred_cli.runtime.files import FileVersion
from dimred_cli.runtime.location import Location
from dimred_cli.runtime.streams import temporary_folder_name

# The size of the blocks in which text is read.
READ_BYTES = 1 << 20
_PEEK_BYTES = 1 << 13
_COMPRESSION_SIGNATURES: dict[str, bytes | tuple[bytes, ...]] = {
    "gzip": b"\x1f\x8b",
    "bz2": tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)),
    "zstd": b"\x28\xb5\x2f\xfd",
    "xz": b"\xfd7zXZ\x00",
}


def detect_compression(start: bytes) -> str | None:
    """Return the compression whose signature begins these first bytes of a file, if any."""
    return next((name for name, signature in _COMPRESSION_SIGNATURES.items() if start.startswith(signature)), None)


def compression_of(location: Location) -> str | None:
    """Return a file's compression, as its first bytes or else its extension show."""
    _, by_extension = split_extension(location.path)
    return detect_compression(location.first_bytes()) or by_extension


@contextmanager
def decompress(file: BinaryIO, compression: str | None) -> Iterator[BinaryIO]:
    """Yield a file object for the decompressed contents. Reading damaged data raises OSError or `ArrowInvalid`."""
    if compression is None:
        yield file
    elif compression == "xz":
        import lzma

        try:
            with lzma.open(file) as contents:
                yield cast(BinaryIO, contents)
        except (lzma.LZMAError, EOFError) as error:
            raise OSError(str(error)) from None
    else:
        with pa.CompressedInputStream(file, compression) as contents:
            yield contents


def peek_contents(location: Location) -> bytes:
    """Return the start of a file's decompressed contents, or b"" if its first bytes are too few to decompress."""
    start = location.first_bytes()
    compression = detect_compression(start)
    if compression is None:
        return start
    with suppress(OSError, pa.ArrowInvalid), decompress(io.BytesIO(start), compression) as contents:
        return contents.read(_PEEK_BYTES)
    return b""


def first_invalid_line(data: bytes) -> int | None:
    """Return the position, from 0, of the first line that is not valid UTF-8, or None if every line is valid."""
    if data.isascii():
        return None
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return len((data[: error.start] + b"?").splitlines()) - 1
    return None


def encoding_error(place: str, encoding: str | None, data: bytes = b"") -> UnreadableText:
    """Return the error for text that is not in the expected encoding. It suggests an encoding that suits `data`."""
    guess = None if encoding else _guess_encoding(data)
    remedy = (Setting("encoding", guess),) if guess else ()
    advice = f"It looks like {guess}, so add {remedy[0]}, or say" if remedy else "Say"
    message = (
        f"{place} is not {encoding or 'UTF-8'} text. {advice} how it was saved, for example --encoding cp949 "
        "(Korean), cp1252 (Western European) or utf-16; if it is not text at all, use --input-format."
    )
    return UnreadableText(Finding("encoding", message, remedy=remedy, stops=True))


def _guess_encoding(data: bytes) -> str | None:
    """Return the encoding to suggest for these bytes (utf-16, cp949 or cp1252), or None if they are not text."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if not data or b"\0" in data:
        return None
    as_korean = data.decode("cp949", "replace")
    return "cp949" if "\ufffd" not in as_korean and re.search("[가-힣]{2}", as_korean) else "cp1252"


def side_encoding(location: Location, encoding: str | None) -> str | None:
    """Return the encoding of a file such as --labels: None if it begins as non-ASCII UTF-8, and otherwise `encoding`.

    --encoding describes the data, while the other file may be one that dimred wrote, and dimred always writes UTF-8.
    """
    start = location.first_bytes().rpartition(b"\n")[0]
    return None if not start.isascii() and first_invalid_line(start) is None else encoding


class TextStream(ABC):
    """Text that can be read from its start as blocks of UTF-8."""

    # The file, if its bytes on disk are the text itself, so that chunks can be read by their offsets.
    plain_file: FileVersion | None = None

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def parts(self) -> Iterator[bytes]:
        """Yield the text from its start, in blocks of about `READ_BYTES`."""

    def head(self, lines: int) -> tuple[bytes, bool]:
        """Return the start of the text, and whether it is the whole. It has at least `lines` lines, or else 64 MB."""
        blocks, is_complete = _first_blocks(self.parts(), lines)
        return b"".join(blocks), is_complete

    def decoded(self, encoding: str) -> "TextStream":
        """Return a stream of this text decoded with another encoding, which can be read once.

        Bytes that are invalid in that encoding become U+FFFD.
        """
        return PipedText(self.name, (text.encode() for text in codecs.iterdecode(self.parts(), encoding, "replace")))

    def expect_replay(self) -> None:  # noqa: B027
        """Declare that the text may be read again. Only a pipe needs to know."""

    def release_replay(self) -> None:  # noqa: B027
        """Undo one call of `expect_replay`."""


class FileText(TextStream):
    """The text of a file, which is opened again for each pass."""

    def __init__(self, name: str, file_version: FileVersion, compression: str | None, encoding: str | None) -> None:
        super().__init__(name)
        self._file_version = file_version
        self._compression = compression
        self._encoding = encoding
        if not compression and (encoding or "utf8").lower().replace("-", "") in ("utf8", "utf8sig"):
            self.plain_file = file_version

    def parts(self) -> Iterator[bytes]:
        return _read_as_utf8(self.name, self._file_version.open, self._compression, self._encoding)


class InMemoryText(TextStream):
    """Text that was made in memory, from a workbook's sheet or a printed matrix."""

    def __init__(self, name: str, text: bytes) -> None:
        super().__init__(name)
        self._text = text

    def parts(self) -> Iterator[bytes]:
        for start in range(0, len(self._text), READ_BYTES):
            yield self._text[start : start + READ_BYTES]


class PipedText(TextStream):
    """Text from a pipe. Its start stays in memory, and the rest is copied to a file while another pass is expected."""

    def __init__(self, name: str, pipe: Iterator[bytes], refusal: str | None = None) -> None:
        super().__init__(name)
        self._pipe = pipe
        self._head: list[bytes] = []
        self._copy: _TemporaryCopy | None = None
        self._expected_replays = 0
        # Once some text has been lost, this is the message with which another pass is refused.
        self._refusal = refusal

    def __reduce__(self) -> tuple[type["PipedText"], tuple[str, Iterator[bytes], str]]:
        refusal = (
            f"The rows of {self.name} came through a pipe, so they were not pickled and cannot be read again. "
            "Take the row tables before pickling, or give a file."
        )
        return PipedText, (self.name, iter(()), refusal)

    def head(self, lines: int) -> tuple[bytes, bool]:
        """Return the start of the text, and whether that is the whole text. Call this once, before any pass."""
        self._head, is_complete = _first_blocks(self._pipe, lines)
        return b"".join(self._head), is_complete

    def expect_replay(self) -> None:
        self._expected_replays += 1

    def release_replay(self) -> None:
        self._expected_replays = max(0, self._expected_replays - 1)
        if self._copy and not self._expected_replays:
            self._stop_copying()

    def parts(self) -> Iterator[bytes]:
        if self._refusal:
            raise DataError(self._refusal)
        return self._read(self._copy)

    def _read(self, copy: "_TemporaryCopy | None") -> Iterator[bytes]:
        """Yield the head, the copy and then the rest of the pipe.

        The generator has its own reference to the copy, so `release_replay` cannot close it in the middle of a read.
        """
        yield from self._head
        if copy:
            try:
                yield from copy.blocks()
            except OSError as error:
                raise DataError(self._copy_failure(error)) from None
        del copy
        for block in self._pipe:
            if not self._refusal:
                self._append_to_copy(block)
            yield block

    def _append_to_copy(self, block: bytes) -> None:
        """Add a block to the temporary copy of the pipe, or stop copying if no further pass is expected."""
        if not self._expected_replays:
            self._stop_copying()
            return
        try:
            self._copy = self._copy or _TemporaryCopy()
            self._copy.append(block)
        except OSError as error:
            # There may never be a second pass, so this pass goes on.
            self._stop_copying(error)

    def _stop_copying(self, error: OSError | None = None) -> None:
        """Discard the copy, because no replay is expected or because of `error`, and refuse any later pass."""
        not_expected = (
            f"{self.name} must be read again without a column that turned out empty or constant. "
            "Save it to a file first, or leave that column out with --exclude."
        )
        self._refusal = self._copy_failure(error) if error else not_expected
        self._copy = None

    def _copy_failure(self, error: OSError) -> str:
        """Return the message for an error in writing or reading the temporary copy."""
        return (
            f"Cannot keep a copy of {self.name} in {temporary_folder_name()} for a second pass: "
            f"{reason_of(error)}. Set TMPDIR to a folder with more room, or give a file."
        )


class _TemporaryCopy:
    """A temporary file, which is closed and deleted as soon as nothing refers to it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, _close_quietly, self._file)

    def append(self, block: bytes) -> None:
        """Write a block and flush it, so that a full disk raises OSError at once and not when the copy is read."""
        self._file.write(block)
        self._file.flush()

    def blocks(self) -> Iterator[bytes]:
        """Yield everything that was written, which leaves the file at its end for `append`."""
        self._file.seek(0)
        while block := self._file.read(READ_BYTES):
            yield block


def open_text_stream(location: Location, encoding: str | None) -> TextStream:
    """Return the text of a file, or of a pipe as `Location.peek` gives it."""
    compression = compression_of(location)
    if location.is_file():
        return FileText(location.path, location.file_version(), compression, encoding)
    name = location.input_name
    return PipedText(name, _read_as_utf8(name, location.open, compression, encoding))


def _read_as_utf8(
    name: str, open_bytes: Callable[[], BinaryIO], compression: str | None, encoding: str | None
) -> Iterator[bytes]:
    """Yield the decompressed contents of a file or a pipe in blocks, converted from `encoding` if one is given."""
    try:
        with open_bytes() as stored, decompress(stored, compression) as file:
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


def _first_blocks(blocks: Iterable[bytes], lines: int) -> tuple[list[bytes], bool]:
    """Return the first blocks, enough for `lines` lines or for twice `MAX_LINE_BYTES`, and whether they are all."""
    taken = []
    lines_taken = 0
    for block in blocks:
        taken.append(block)
        lines_taken += max(block.count(b"\n"), block.count(b"\r"))
        is_enough = lines_taken > lines or len(taken) * READ_BYTES > 2 * MAX_LINE_BYTES
        # Only asking for a second block shows whether the first was the last.
        if is_enough and len(taken) > 1:
            return taken, False
    return taken, True


def _close_quietly(file: IO[bytes]) -> None:
    """Close a file, ignoring the error from its last attempt to write what a full disk refused."""
    with suppress(OSError):
        file.close()
