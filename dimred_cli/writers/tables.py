"""The writer for each format that holds one table in a file."""

import io
import json
import re
import shutil
import weakref
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy_format

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, factorized, scalar, strings, to_arrow, to_floats
from dimred_cli.core.errors import DataError, UsageError, reason_of
from dimred_cli.core.table import Table, Values, arrow_parts, is_float_array, plain, renamed_apart
from dimred_cli.core.text import named, printable, quoted
from dimred_cli.kernel.text import number_texts
from dimred_cli.runtime.replacement import temporary_folder
from dimred_cli.writers.files import Destination
from dimred_cli.writers.paths import OutputFile

# PART: --vector: a table's results as one list column.


def with_vector(name: str, table: Table) -> Table:
    """The carried columns, then the results as fixed-size lists of float32. A row without results has a null list."""
    results = [column for column in table.columns if is_float_array(column)]
    passthrough = {name: column for name, column in zip(table.names, table.columns) if not is_float_array(column)}
    with np.errstate(over="ignore"):
        matrix = np.ascontiguousarray(np.array(results, np.float32).T)
    if np.isinf(matrix).any():
        raise DataError(
            f"A score of {np.nanmax(np.abs(results)):g} is too large for the float32 of --vector. "
            "Leave --vector out, or add --standardize."
        )
    unscored = np.asarray(np.isnan(matrix).all(axis=1))
    mask = to_arrow(unscored) if unscored.any() else None
    lists = pa.FixedSizeListArray.from_arrays(to_arrow(matrix.ravel()), len(results), mask=mask)
    return Table([*renamed_apart(passthrough, [name]), name], [*passthrough.values(), lists])


# PART: What every writer of a table does, whatever its format.


Encoded = TypeVar("Encoded")

_CELLS_AT_ONCE = 500_000
_MIN_ROWS_AT_ONCE = 64


class Writer(ABC, Generic[Encoded]):
    """Takes one table, whole or block by block: `encode` runs in the workers, and `write` gets its results in order."""

    def __init__(self, encode: Callable[[Table], Encoded], digits: int | None, vector: str | None = None) -> None:
        # It is not a method, because it must travel to a cluster's workers without the open file.
        self.encode: Callable[[Table], Encoded] = partial(_shape_and_encode, encode, digits, vector)

    @abstractmethod
    def write(self, encoded: Encoded) -> None: ...

    def close(self) -> None:
        """Write the ending, in a format that has one."""

    def write_whole(self, table: Table) -> None:
        step = max(_MIN_ROWS_AT_ONCE, _CELLS_AT_ONCE // len(table.names))
        # A table without rows is still written once, for its header.
        for start in range(0, max(len(table), 1), step):
            block = table.sliced(start, start + step)
            self.write(self.encode(block))


def _shape_and_encode(
    encode: Callable[[Table], Encoded], digits: int | None, vector: str | None, table: Table
) -> Encoded:
    rounded = table.rounded(digits)
    return encode(with_vector(vector, rounded) if vector else rounded)


# PART: The punctuation and the escapes of each text format.


# An underscore inside a word is no markup.
_MARKUP = r"([\\|*`\[\]<>&~$]|(?<![^\W_])_|_(?![^\W_]))"
# A spreadsheet may run a cell that begins like this, unless it is just a number.
_FORMULA_START = r"^[\t\r]|^[ \t\r\n]*[-+=@]"
# Without an operator or a call after it, a sign or an @ computes nothing, and such keys must still join.
_HARMLESS = re.compile(r"\s*(?:[-+/]+|[-+@][\w. ]*|@[\w.-]*)\s*")
_SIGNED_NUMBER = re.compile(r" *[-+]([0-9][0-9.,]*|[.,][0-9]+)([eE][-+]?[0-9]+)?%? *")
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class TextFormat:
    # It makes any text safe as one cell.
    escape: Callable[[str], str]
    # Text that does not match this pattern is safe as it stands.
    unsafe: str
    # It makes the first lines from the escaped names.
    header: Callable[[Sequence[str]], str]
    separator: str
    line_start: str = ""
    line_end: str = "\n"
    null: str = ""
    # In a keyed format each cell follows its column's name.
    keyed: bool = False
    # In a format for people to read, rounded numbers keep their last zeros.
    pads_decimals: bool = False

    def prefixes(self, names: Sequence[str]) -> list[str]:
        """What comes before each cell of a line, given the escaped names."""
        prefixes = [self.line_start] + [self.separator] * (len(names) - 1)
        if self.keyed:
            return [f"{prefix}{name}:" for prefix, name in zip(prefixes, names)]
        return prefixes

    def null_among(self, column_count: int) -> str:
        """What stands for a missing value. Readers skip a line with nothing on it, which would shift the rows."""
        line_would_be_blank = column_count == 1 and not self.line_start and not self.null
        return '""' if line_would_be_blank else self.null


def _delimited(separator: str, for_spreadsheet: bool) -> TextFormat:
    needs_quotes = f'["\r\n{separator}]'
    return TextFormat(
        escape=partial(_inert_cell, needs_quotes, for_spreadsheet),
        unsafe=f"{needs_quotes}|{_FORMULA_START}",
        header=partial(_marked_header if for_spreadsheet else _delimited_header, separator),
        separator=separator,
    )


def _quoted_cell(unsafe: str, text: str) -> str:
    if re.search(unsafe, text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _delimited_header(separator: str, names: Sequence[str]) -> str:
    return separator.join(names) + "\n"


def _inert_cell(unsafe: str, for_spreadsheet: bool, text: str) -> str:
    """Return the text as one cell. Quotes do not stop a formula from running, but an apostrophe does.

    A spreadsheet shows an error in place of "@name" or "-word", so only a table for one protects those too.
    """
    would_run = re.match(_FORMULA_START, text) and not _SIGNED_NUMBER.fullmatch(text)
    if not for_spreadsheet:
        would_run = would_run and text.lstrip().startswith(("=", "+", "-", "@")) and not _HARMLESS.fullmatch(text)
    return _quoted_cell(unsafe, f"'{text}" if would_run else text)


def _marked_header(separator: str, names: Sequence[str]) -> str:
    """Without the mark, Excel reads the file in the computer's code page."""
    return _BYTE_ORDER_MARK + _delimited_header(separator, names)


def _markdown_cell(text: str) -> str:
    return re.sub(_MARKUP, r"\\\1", printable(text))


def _markdown_header(names: Sequence[str]) -> str:
    rules = ["---"] * len(names)
    return f"| {' | '.join(names)} |\n| {' | '.join(rules)} |\n"


def _no_header(names: Sequence[str]) -> str:
    return ""


SPREADSHEET_FORMATS = {"csv": _delimited(",", for_spreadsheet=True), "tsv": _delimited("\t", for_spreadsheet=True)}

TEXT_FORMATS = {
    "csv": _delimited(",", for_spreadsheet=False),
    "tsv": _delimited("\t", for_spreadsheet=False),
    "jsonl": TextFormat(
        escape=partial(json.dumps, ensure_ascii=False),
        # The empty pattern matches any text, since all of it needs quotes.
        unsafe="",
        header=_no_header,
        separator=",",
        line_start="{",
        line_end="}\n",
        null="null",
        keyed=True,
    ),
    "markdown": TextFormat(
        escape=_markdown_cell,
        unsafe=r"[^0-9A-Za-z .-]",
        header=_markdown_header,
        separator=" | ",
        line_start="| ",
        line_end=" |\n",
        pads_decimals=True,
    ),
}


# PART: Tables as lines of text. The kernel and Arrow write the numbers, exactly and far faster than Python could.
# pyarrow.compute is slow to load, so it is imported only once there are rows to write.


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


# PART: A row table of numbers as a NumPy array of float64, in which NaN is missing.


_HELD_BYTES = 1 << 22
_DTYPE = "<f8"
# Above this a float cannot tell whole numbers apart.
_LARGEST_EXACT = 2**53


class NpyWriter(Writer[Array]):
    """The header has the number of rows, and a pipe cannot go back to it, so the rows wait in a temporary file."""

    def __init__(self, order: OutputFile, destination: Destination, digits: int | None) -> None:
        super().__init__(partial(_as_matrix, order), digits)
        self._destination = destination
        self._held = SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115
        self._shape: tuple[int, int] | None = None
        # A run that fails never closes its writers.
        weakref.finalize(self, self._held.close)

    def write(self, encoded: Array) -> None:
        rows = self._shape[0] if self._shape else 0
        self._shape = (rows + len(encoded), encoded.shape[1])
        try:
            self._held.write(encoded.tobytes())
            self._held.flush()
        except OSError as error:
            raise DataError(
                f"Cannot hold the rows of {self._destination.name} in {temporary_folder()}: {reason_of(error)}. "
                "Set TMPDIR to a folder with more room."
            ) from None

    def close(self) -> None:
        if self._shape is None:
            return
        header = io.BytesIO()
        npy_format.write_array_header_1_0(header, {"descr": _DTYPE, "fortran_order": False, "shape": self._shape})
        self._destination.write(header.getvalue())
        with self._held, self._destination.reporting():
            self._held.seek(0)
            shutil.copyfileobj(self._held, self._destination, _HELD_BYTES)


def _as_matrix(order: OutputFile, table: Table) -> Array:
    arrays = {name: column for name, column in zip(table.names, table.columns) if not is_float_array(column)}
    others = Table(list(arrays), list(arrays.values())).to_arrow()
    if texts := [field.name for field in others.schema if not _is_number(field.type)]:
        raise UsageError(
            f"{order.flag}: {order.place} can hold only numbers, and not {named(texts)}. "
            "Add --bare to carry no column, or use .parquet."
        )
    passthrough = [name for name, column in arrays.items() if isinstance(column, pa.Array)]
    if passthrough and not order.keeps:
        raise UsageError(
            f"{order.flag}: {order.place} has no column names, so {named(passthrough)} would pass for a result. "
            "Add --bare to carry no column, or --keep to have it first."
        )
    matrix = np.empty((len(table), len(table.names)), _DTYPE)
    for at, (name, column) in enumerate(zip(table.names, table.columns)):
        matrix[:, at] = column if is_float_array(column) else _exact(order, name, others[name].combine_chunks())
    return matrix


def _is_number(kind: pa.DataType) -> bool:
    types = pa.types
    return types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind) or types.is_decimal(kind)


def _exact(order: OutputFile, name: str, column: pa.Array) -> Array:
    values = to_floats(column)
    if pa.types.is_integer(column.type) and (np.abs(values) >= _LARGEST_EXACT).any():
        raise DataError(f"{quoted(name)} has numbers too long for the floats of {order.place}. Use .parquet.")
    return values


# PART: Tables as Parquet and Feather files.


_ROW_GROUP_BYTES = 32 << 20


class ArrowFile(Protocol):
    def write_table(self, table: pa.Table) -> None: ...

    def close(self) -> None: ...


FileOpener = Callable[[Destination, pa.Schema], ArrowFile]


class ColumnarWriter(Writer[pa.Table]):
    """Gathers blocks into groups that are large enough for the file to read well."""

    def __init__(self, open_file: FileOpener, destination: Destination, digits: int | None, vector: str | None) -> None:
        super().__init__(Table.to_arrow, digits, vector)
        self._open_file = open_file
        self._destination = destination
        self._file: ArrowFile | None = None
        self._blocks: list[pa.Table] = []

    def write(self, encoded: pa.Table) -> None:
        self._blocks.append(encoded)
        if sum(block.get_total_buffer_size() for block in self._blocks) > _ROW_GROUP_BYTES:
            self._write_group()

    def write_whole(self, table: Table) -> None:
        # It is not sliced, because a list's type could differ from one slice to the next.
        self.write(self.encode(table))

    def close(self) -> None:
        if self._blocks:
            self._write_group()
        if self._file is not None:
            self._file.close()

    def _write_group(self) -> None:
        group = pa.concat_tables(self._blocks)
        self._blocks = []
        if self._file is None:
            self._file = self._open_file(self._destination, group.schema)
        self._file.write_table(group)


class _ParquetFile:
    """A writer of Parquet that declares fixed-size lists as plain lists if any list is null.

    Arrow 25 and older cannot read a null list of fixed size. Only the schema in the footer tells the two kinds apart.
    """

    def __init__(self, destination: Destination, schema: pa.Schema) -> None:
        import pyarrow.parquet as pq

        self._declared = schema
        self._stored = pa.schema(
            field.with_type(pa.list_(field.type.value_type)) if pa.types.is_fixed_size_list(field.type) else field
            for field in schema
        )
        # Labels repeat, so a dictionary shrinks them. Scores do not.
        text_columns = [field.name for field in schema if field.type == pa.string()]
        self._writer = pq.ParquetWriter(destination, self._stored, use_dictionary=text_columns, store_schema=False)

    def write_table(self, table: pa.Table) -> None:
        if any(column.null_count and pa.types.is_fixed_size_list(column.type) for column in table.columns):
            self._declared = self._stored
        columns = [_without_fixed_size(column) for column in table.columns]
        self._writer.write_table(pa.Table.from_arrays(columns, schema=self._stored))

    def close(self) -> None:
        self._writer.add_key_value_metadata({"ARROW:schema": b64encode(self._declared.serialize())})
        self._writer.close()


def _without_fixed_size(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Return the column with plain lists. A cast would leave values under a null list, which Arrow 23 cannot write."""
    if not pa.types.is_fixed_size_list(column.type):
        return column
    lists = column.combine_chunks()
    offsets = np.append(0, np.nan_to_num(to_floats(lists.value_lengths())).cumsum()).astype(np.int32)
    return pa.ListArray.from_arrays(to_arrow(offsets), lists.flatten(), mask=lists.is_null())


COLUMNAR_FORMATS: dict[str, FileOpener] = {"parquet": _ParquetFile, "feather": pa.ipc.new_file}


# PART: The writer for each format that holds one table in a file.


FileWriter = TextWriter | ColumnarWriter | NpyWriter


def file_writer(order: OutputFile, destination: Destination, digits: int | None) -> FileWriter:
    if order.format in TEXT_FORMATS:
        formats = SPREADSHEET_FORMATS if order.for_spreadsheet else TEXT_FORMATS
        return TextWriter(formats[order.format], destination, digits, order.compression, order.vector)
    if order.format == "npy":
        return NpyWriter(order, destination, digits)
    return ColumnarWriter(COLUMNAR_FORMATS[order.format], destination, digits, order.vector)
