"""Text that is not in the encoding that was expected."""

import numpy as np
import pyarrow as pa

from dimred_cli.core.errors import DataError
from dimred_cli.system.location import Location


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
