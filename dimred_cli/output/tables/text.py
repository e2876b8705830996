"""Tables as lines of text. The kernel and Arrow write the numbers, exactly and far faster than Python could.

pyarrow.compute is slow to load, so it is imported only once there are rows to write.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, factorized, scalar, strings, to_arrow, to_floats
from dimred_cli.core.results.table import Table, Values, arrow_parts, is_float_array, plain
from dimred_cli.kernel.text import number_texts
from dimred_cli.output.destinations import Destination
from dimred_cli.output.tables.base import Writer
from dimred_cli.output.tables.text_formats import TextFormat


class EncodedText(NamedTuple):
    """One block in UTF-8. Every block has the header, since a worker cannot tell which comes first."""

    header: bytes
    lines: bytes | pa.Buffer


class TextWriter(Writer[EncodedText]):
    def __init__(
        self,
        text_format: TextFormat,
        destination: Destination,
        digits: int | None,
        compression: str | None,
        vector: str | None,
    ) -> None:
        encode = partial(encode_text, text_format)
        if text_format.pads_decimals and digits is not None:
            encode = partial(_encode_padded, text_format, digits)
        super().__init__(encode, digits, vector)
        destination.holds_text_table = True
        self._destination = destination
        self._compression = compression
        self._stream: Destination | pa.CompressedOutputStream | None = None

    def write(self, encoded: EncodedText) -> None:
        if self._stream is None:
            self._stream = self._open()
            self._stream.write(encoded.header)
        self._stream.write(encoded.lines)

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()

    def _open(self) -> "Destination | pa.CompressedOutputStream":
        if self._compression:
            return pa.CompressedOutputStream(self._destination, self._compression)
        return self._destination


def encode_text(text_format: TextFormat, table: Table) -> EncodedText:
    names = [text_format.escape(name) for name in table.names]
    header = text_format.header(names).encode(errors="backslashreplace")
    if len(table) == 0:
        return EncodedText(header, b"")
    cells = _table_cells(text_format, table.columns)
    return EncodedText(header, _lines(text_format, names, cells))


def _encode_padded(text_format: TextFormat, digits: int, table: Table) -> EncodedText:
    return encode_text(text_format, Table(table.names, [_padded(column, digits) for column in table.columns]))


def _padded(column: Values, digits: int) -> Values:
    """The results in a column as text with this many decimals. Counts and carried columns stay as they are."""
    if not is_float_array(column) and not isinstance(column, list):
        return column
    return [f"{value:.{digits}f}" if isinstance(value, float) else value for value in map(plain, column)]


def _lines(text_format: TextFormat, names: Sequence[str], cells: Sequence[pa.Array]) -> pa.Buffer:
    """The bytes of all the lines, from one array of text for each column."""
    import pyarrow.compute as pc

    parts = []
    for prefix, column in zip(strings(text_format.prefixes(names)), cells):
        parts += [prefix, column]
    parts.append(scalar(text_format.line_end))
    null = text_format.null_among(len(names))
    lines = pc.binary_join_element_wise(*parts, scalar(""), null_handling="replace", null_replacement=null)
    # Arrow keeps an array's strings end to end in one buffer, which is therefore the text itself.
    _, offsets, data = lines.buffers()
    size = int(np.frombuffer(offsets, np.int32)[len(lines)])
    return data[:size]


def _table_cells(text_format: TextFormat, columns: Sequence[Values]) -> list[pa.Array]:
    """Each column as text that is safe in this format, with null where a value is missing."""
    floats = {position: column for position, column in enumerate(columns) if is_float_array(column)}
    cells = dict(zip(floats, _float_cells(list(floats.values()))))
    for position, column in enumerate(columns):
        if position not in cells:
            cells[position] = _column_cells(text_format, column)
    return [cells[position] for position in range(len(columns))]


def _float_cells(columns: Sequence[Array]) -> list[pa.Array]:
    """Each column as text. They are converted in one call, since a table can have thousands of them."""
    if not columns:
        return []
    length = len(columns[0])
    text = number_texts(np.concatenate(columns))
    return [text.slice(start, length) for start in range(0, len(text), length)]


def _column_cells(text_format: TextFormat, column: Values) -> pa.Array:
    """One column as text. A list may mix types, so each type is written apart and the parts are overlaid."""
    import pyarrow.compute as pc

    parts = [_array_cells(text_format, part) for part in arrow_parts(column)]
    return pc.coalesce(*parts)


def _array_cells(text_format: TextFormat, array: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    if pa.types.is_floating(array.type):
        finite = pc.if_else(pc.is_finite(array), array, pa.nulls(len(array), array.type))
        return as_text(finite)
    if pa.types.is_integer(array.type) or pa.types.is_boolean(array.type) or pa.types.is_decimal(array.type):
        return as_text(array)
    if text_format.keyed and isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return _json_lists(text_format, array)
    return _escaped(text_format, as_text(array))


def _json_lists(text_format: TextFormat, array: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    elements = pc.coalesce(_array_cells(text_format, array.flatten()), scalar(text_format.null))
    offsets = np.cumsum([0, *np.nan_to_num(to_floats(array.value_lengths()))]).astype(np.int32)
    lists = pa.ListArray.from_arrays(to_arrow(offsets), elements, mask=array.is_null())
    return pc.binary_join_element_wise(scalar("["), pc.binary_join(lists, scalar(",")), scalar("]"), scalar(""))


def _escaped(text_format: TextFormat, text: pa.Array) -> pa.Array:
    """The text made safe. Python does the escaping, so it sees each distinct value once, and only if need be."""
    import pyarrow.compute as pc

    is_unsafe = pc.match_substring_regex(text, text_format.unsafe)
    if not pc.any(is_unsafe).as_py():
        return text
    distinct, codes = factorized(text)
    escaped = [None if value is None else text_format.escape(value) for value in distinct.to_pylist()]
    return strings(escaped).take(to_arrow(codes))
