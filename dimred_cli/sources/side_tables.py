"""Small tables that describe the data, such as keys or loadings. They are read whole, as text, in any format."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from unicodedata import normalize

import pyarrow as pa

from dimred_cli.core.arrow import as_text
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.extensions import split_extension
from dimred_cli.core.frozen import frozen
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.options import InputOptions
from dimred_cli.core.words import listing, named
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Place, Request, Source
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.opening import open_input
from dimred_cli.sources.scanning import scan
from dimred_cli.sources.text.encoding import side_encoding
from dimred_cli.system.location import Location


@frozen
class Line:
    # By the column's name in lower case. An empty cell is "".
    cells: Mapping[str, str]
    _place: Place
    _row: int

    @property
    def place(self) -> str:
        return self._place(self._row, None)


def read_lines(path: str, flag: str, required: Sequence[str], encoding: str | None) -> list[Line]:
    source = open_input([path], InputOptions(encoding=side_encoding(Location(path), encoding)), Engine(1))
    names = tuple(column.name for column in source.outline.columns)
    if not set(required) <= {name.lower() for name in names}:
        raise DataError(f"{flag} needs a header that names {listing(required)}, but {path} has {named(names)}.")
    return _all_lines(source, names, flag, path)


def read_loadings(table: str | pa.Table, title: str, encoding: str | None) -> tuple[tuple[str, ...], list[Line]]:
    """The header as it is spelt, and the lines. It reads whatever --table loadings or a workbook of --out wrote."""
    if isinstance(table, str):
        encoding = side_encoding(Location(table), encoding)
    source = _open_loadings(table, title, InputOptions(encoding=encoding))
    names = tuple(column.name for column in source.outline.columns)
    if "variable" not in {name.lower() for name in names}:
        raise DataError(
            f"--align-to needs a saved model, or a table with 'variable' and a column for each factor, but {title} "
            f"has {named(names)}."
        )
    return names, _all_lines(source, names, "--align-to", title)


def _open_loadings(table: str | pa.Table, title: str, options: InputOptions) -> Source:
    from dimred_cli.sources.typed.displayed import displayed_table
    from dimred_cli.sources.typed.tables import open_table

    if isinstance(table, pa.Table):
        return open_table(table, title, options)
    if (displayed := displayed_table(Location(table))) is not None:
        return open_table(displayed, title, options)
    if split_extension(table)[0] == "xlsx":
        # A workbook without such a sheet is read from its first.
        with suppress(UsageError):
            return open_input([table], replace(options, sheet="loadings"), Engine(1))
    return open_input([table], options, Engine(1))


def _all_lines(source: Source, names: tuple[str, ...], flag: str, path: str) -> list[Line]:
    lines = []
    for part in scan(source, Request(texts=names), partial(_lines, names), Engine(1), "Reading"):
        lines += part
        if len(lines) > MAX_COLUMNS:
            raise DataError(f"{flag} takes up to {MAX_COLUMNS:,} lines, and {path} has more. Is it the data?")
    return lines


def _lines(names: Sequence[str], block: Block) -> list[Line]:
    headings = [name.lower() for name in names]
    rows = zip(*(as_text(block.texts[name]).to_pylist() for name in names))
    tidy = ([_as_meant(cell or "") for cell in row] for row in rows)
    return [Line(dict(zip(headings, cells)), block.place, row) for row, cells in enumerate(tidy)]


def _as_meant(cell: str) -> str:
    """Return a cell without padding, and without the apostrophe that dimred writes before what looks like a formula."""
    return normalize("NFC", re.sub(r"^'(?=[-+=@])", "", cell.strip()))
