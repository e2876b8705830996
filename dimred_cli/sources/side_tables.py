"""Small tables that describe the data, such as keys or loadings. They are read whole, as text, in any format."""

from collections.abc import Mapping, Sequence
from functools import partial
from unicodedata import normalize

from dimred_cli.core.arrow import as_text
from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.options import InputOptions
from dimred_cli.core.words import listing, named
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Place, Request
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.opening import open_input
from dimred_cli.sources.scanning import scan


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
    source = open_input([path], InputOptions(encoding=encoding), Engine(1))
    names = tuple(column.name for column in source.outline.columns)
    if not set(required) <= {name.lower() for name in names}:
        raise DataError(f"{flag} needs a header that names {listing(required)}, but {path} has {named(names)}.")
    lines = []
    for part in scan(source, Request(texts=names), partial(_lines, names), Engine(1), "Reading"):
        lines += part
        if len(lines) > MAX_COLUMNS:
            raise DataError(f"{flag} takes up to {MAX_COLUMNS:,} lines, and {path} has more. Is it the data?")
    return lines


def _lines(names: Sequence[str], block: Block) -> list[Line]:
    headings = [name.lower() for name in names]
    rows = zip(*(as_text(block.texts[name]).to_pylist() for name in names))
    tidy = ([normalize("NFC", (cell or "").strip()) for cell in row] for row in rows)
    return [Line(dict(zip(headings, cells)), block.place, row) for row, cells in enumerate(tidy)]
