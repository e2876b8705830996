"""Reading back a small table that dimred wrote as Markdown or JSON Lines, which are no formats for data."""

import json
import re
from collections.abc import Callable, Mapping, Sequence

import pyarrow as pa

from dimred_cli.core.arrow import strings
from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.sources.unpacking import compression_of, unpacked, unpacked_start
from dimred_cli.system.location import Location

_MOST_BYTES = 1 << 27
_Rows = Sequence[Mapping[str, object]]


def _markdown_rows(lines: Sequence[str]) -> _Rows:
    header, _, *rows = (
        [re.sub(r"\\([^\w]|_)", r"\1", cell.strip()) for cell in re.findall(r"((?:\\.|[^|\\])*)\|", line[1:])]
        for line in lines
    )
    if len(set(header)) < len(header) or any(len(row) != len(header) for row in rows):
        raise ValueError("each line needs one cell under each of the header's distinct names")
    return [dict(zip(header, row)) for row in rows]


def _json_rows(lines: Sequence[str]) -> _Rows:
    rows = [json.loads(line) for line in lines]
    if not all(isinstance(row, dict) for row in rows):
        raise ValueError("each line must be an object")
    return rows


_READERS: dict[bytes, Callable[[Sequence[str]], _Rows]] = {b"| ": _markdown_rows, b'{"': _json_rows}


def displayed_table(location: Location) -> pa.Table | None:
    """Return every cell as text, or None if the file does not begin as either format does."""
    reader = _READERS.get(unpacked_start(location.first_bytes())[:2])
    if reader is None:
        return None
    try:
        with location.open() as packed, unpacked(packed, compression_of(location)) as file:
            content = file.read(_MOST_BYTES)
        if len(content) == _MOST_BYTES:
            raise ValueError("it is too large")
        rows = reader([line.strip() for line in content.decode().split("\n") if line.strip()])
    except (OSError, ValueError, RecursionError) as error:
        raise DataError(f"Cannot read {location} as a table: {reason_of(error)}. Save it as CSV.") from None
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table(
        {name: strings([None if row.get(name) is None else str(row[name]) for row in rows]) for name in names}
    )
