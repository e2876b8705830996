"""Tables as lines of text. Arrow writes the numbers, exactly and far faster than Python could."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrow import as_text, factorized, scalar, strings, to_arrow
from dimred_cli.core.table import Table, Values, plain
from dimred_cli.core.words import printable

# Python writes this many cells in less time than pyarrow.compute takes to load.
_FEW_CELLS = 20_000


@dataclass(frozen=True)
class TextFormat:
    # Makes any text safe as one cell.
    escape: Callable[[str], str]
    # Text without a match is safe as it stands.
    unsafe: str
    separator: str
    header: Callable[[Sequence[str]], str]
    start: str = ""
    end: str = "\n"
    null: str = ""
    # Whether each cell is preceded by its column's name.
    keyed: bool = False

    def encode(self, table: Table) -> tuple[bytes, bytes | pa.Buffer]:
        """The header, and the rows."""
        names = [self.escape(name) for name in table.names]
        header = self.header(names).encode(errors="backslashreplace")
        # A line with nothing on it would be skipped by readers, and the rows would shift.
        null = self.null or '""' * (len(names) == 1 and not self.start)
        glue = [self.start, *[self.separator] * (len(names) - 1)]
        glue = [f"{before}{name}:" for before, name in zip(glue, names)] if self.keyed else glue
        if not len(table) or (isinstance(table.columns[0], list) and len(table) * len(names) <= _FEW_CELLS):
            cells = ((self._value(value) or null for value in row) for row in table.rows())
            return header, "".join("".join(map(str.__add__, glue, row)) + self.end for row in cells).encode()
        return header, self._lines(table, glue, null)

    def _lines(self, table: Table, glue: list[str], null: str) -> pa.Buffer:
        import pyarrow.compute as pc

        parts = [part for pair in zip(strings(glue), self._cells(table.columns)) for part in pair]
        lines = pc.binary_join_element_wise(
            *parts, scalar(self.end), scalar(""), null_handling="replace", null_replacement=null
        )
        _, offsets, data = lines.buffers()
        return data[: int(np.frombuffer(offsets, np.int32)[len(lines)])]

    def _cells(self, columns: Sequence[Values]) -> list[pa.Array]:
        # All floats are converted in one call, since a table can have thousands of columns.
        floats = [
            at for at, column in enumerate(columns) if isinstance(column, np.ndarray) and column.dtype.kind == "f"
        ]
        length = len(columns[0])
        text = to_arrow(np.concatenate([columns[at] for at in floats])).cast(pa.string()) if floats else None
        done = {at: text.slice(order * length, length) for order, at in enumerate(floats)}  # type: ignore[union-attr]
        return [done[at] if at in done else self._column(column) for at, column in enumerate(columns)]

    def _column(self, column: Values) -> pa.Array:
        import pyarrow.compute as pc

        if isinstance(column, list):
            return strings([self._value(plain(value)) for value in column])
        column = to_arrow(column) if isinstance(column, np.ndarray) else column
        if pa.types.is_floating(column.type):
            return as_text(pc.if_else(pc.is_finite(column), column, pa.nulls(len(column), column.type)))
        text = as_text(column)
        bare = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type) or pa.types.is_decimal(column.type)
        if bare or not pc.any(pc.match_substring_regex(text, self.unsafe)).as_py():
            return text
        distinct, codes = factorized(text)
        return strings([self._value(value) for value in distinct.to_pylist()]).take(to_arrow(codes))

    def _value(self, value: object) -> str | None:
        if value is None:
            return None
        return self.escape(value) if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def _quoted(unsafe: str, text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search(unsafe, text) else text


def _plain_header(separator: str, names: Sequence[str]) -> str:
    return separator.join(names) + "\n"


def _delimited(separator: str) -> TextFormat:
    unsafe = f'["\r\n{separator}]'
    return TextFormat(partial(_quoted, unsafe), unsafe, separator, partial(_plain_header, separator))


def _markdown_cell(text: str) -> str:
    # An underscore inside a word is no markup.
    return re.sub(r"([\\|*`\[\]<>&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", printable(text))


def _markdown_header(names: Sequence[str]) -> str:
    return f"| {' | '.join(names)} |\n|{' --- |' * len(names)}\n"


def _no_header(names: Sequence[str]) -> str:
    return ""


TEXT_FORMATS = {
    "csv": _delimited(","),
    "tsv": _delimited("\t"),
    "jsonl": TextFormat(partial(json.dumps, ensure_ascii=False), "", ",", _no_header, "{", "}\n", "null", keyed=True),
    "markdown": TextFormat(_markdown_cell, r"[^0-9A-Za-z .-]", " | ", _markdown_header, "| ", " |\n"),
}
