"""--matrix: a matrix as papers print it, perhaps as a lower triangle with stars and dashes."""

import re
from dataclasses import replace

from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_MATRIX_SIDE
from dimred_cli.core.options import InputOptions
from dimred_cli.sources.base import Source
from dimred_cli.sources.cells.numbers import is_number_like
from dimred_cli.sources.text.delimited import open_stream, stream_at
from dimred_cli.sources.text.encoding import invalid_line
from dimred_cli.sources.text.layout.delimiters import likeliest_delimiter
from dimred_cli.sources.text.layout.sample import first_records
from dimred_cli.sources.text.records import Dialect
from dimred_cli.sources.text.streams import HeldText
from dimred_cli.system.location import Location

# Papers put one of these on the diagonal.
_DASHES = ("-", "–", "—", "--")


def open_printed_matrix(location: Location, options: InputOptions) -> Source:
    """Return the matrix as a square table, in which dashes and the absent triangle are missing values."""
    stream = stream_at(location, options.encoding)
    text, whole = stream.head(MAX_MATRIX_SIDE)
    if not whole:
        raise DataError(f"{stream.name} is too long for a matrix. If it holds rows of data, leave out --matrix.")
    square = squared_off(_with_round_brackets(_without_stars(text)), options.delimiter)
    with_dashes = replace(options, na=(*options.na, *_DASHES))  # type: ignore[misc]
    return open_stream(HeldText(stream.name, square), with_dashes)


def _without_stars(text: bytes) -> bytes:
    """Papers star their significant correlations."""
    return re.sub(rb"(?<=[0-9])\*+", b"", text)


def _with_round_brackets(text: bytes) -> bytes:
    """Reliabilities on the diagonal may be in square ones, which no number has."""
    return re.sub(rb"\[(0?[.,][0-9]+)\]", rb"(\1)", text)


def squared_off(text: bytes, delimiter: str | None) -> bytes:
    """Return the text with a lower triangle's short lines filled with NA, to the length of its last line."""
    lines = text.rstrip().splitlines()
    if len(lines) < 2 or invalid_line(text) is not None:
        return text
    # Only the last line is sure to be full, so the delimiter is judged from copies of it.
    dialect = Dialect(delimiter or likeliest_delimiter(b"\n".join([lines[-1]] * 3)))
    width = len(_fields(lines[-1], dialect))
    filler = f"{dialect.delimiter}NA".encode()
    squared = []
    for line in lines:
        fields = _fields(line, dialect)
        if fields and _is_entry(fields[-1].strip()):
            line += filler * (width - len(fields))
        squared.append(line + b"\n")
    return b"".join(squared)


def _fields(line: bytes, dialect: Dialect) -> list[str]:
    records = first_records(dialect, line)
    return records[0].fields if records else []


def _is_entry(text: str) -> bool:
    return is_number_like(text) or text in _DASHES
