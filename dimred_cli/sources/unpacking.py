"""Compressed input, which is known by its first bytes or else by its name."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, cast

import pyarrow as pa

from dimred_cli.core.extensions import split_extension
from dimred_cli.system.location import Location

_SIGNATURES: dict[str, bytes | tuple[bytes, ...]] = {
    "gzip": b"\x1f\x8b",
    "bz2": tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)),
    "zstd": b"\x28\xb5\x2f\xfd",
    "xz": b"\xfd7zXZ\x00",
}
_BYTES_TO_UNPACK = 1 << 13


def compression_shown(start: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if start.startswith(signature)), None)


def compression_of(location: Location) -> str | None:
    _, by_name = split_extension(location.path)
    return compression_shown(location.first_bytes()) or by_name


@contextmanager
def unpacked(file: BinaryIO, compression: str | None) -> Iterator[BinaryIO]:
    """Yield the file's contents to be read. Damage raises OSError or Arrow's `ArrowInvalid`."""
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


def unpacked_start(start: bytes) -> bytes:
    """Return how the contents begin, given a file's first bytes. It is empty if those are too few to unpack."""
    compression = compression_shown(start)
    if compression is None:
        return start
    with suppress(OSError, pa.ArrowInvalid), unpacked(io.BytesIO(start), compression) as contents:
        return contents.read(_BYTES_TO_UNPACK)
    return b""
