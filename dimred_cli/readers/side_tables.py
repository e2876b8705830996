"""--codebook: the variables' wording, from a table of its own."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from unicodedata import normalize

import pyarrow as pa

from dimred_cli.core.arrow import as_text, strings
from dimred_cli.core.errors import DataError, UsageError, reason_of
from dimred_cli.core.formats import split_extension
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.options import Options
from dimred_cli.core.text import listing, named, quoted
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.detection import compression_of, unpacked, unpacked_start
from dimred_cli.readers.opening import open_source
from dimred_cli.readers.scan import scan
from dimred_cli.readers.source import Column, Place, Request, Source
from dimred_cli.readers.streams import side_encoding
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.location import Location

# PART: Reading back a small table that dimred wrote as Markdown or JSON Lines, which are no formats for data.


_MAX_BYTES = 1 << 27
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
            content = file.read(_MAX_BYTES)
        if len(content) == _MAX_BYTES:
            raise ValueError("it is too large")
        rows = reader([line.strip() for line in content.decode().split("\n") if line.strip()])
    except (OSError, ValueError, RecursionError) as error:
        raise DataError(f"Cannot read {location} as a table: {reason_of(error)}. Save it as CSV.") from None
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table(
        {name: strings([None if row.get(name) is None else str(row[name]) for row in rows]) for name in names}
    )


# PART: Small tables that describe the data, such as keys or loadings. They are read whole, as text, in any format.


@dataclass(frozen=True)
class Line:
    # By the column's name in lower case. An empty cell is "".
    cells: Mapping[str, str]
    _place: Place
    _row: int

    @property
    def place(self) -> str:
        return self._place(self._row, None)


def read_lines(path: str, flag: str, required: Sequence[str], encoding: str | None) -> list[Line]:
    source = open_source([path], Options(encoding=side_encoding(Location(path), encoding)), Executor(1))
    names = tuple(column.name for column in source.metadata.columns)
    if not set(required) <= {name.lower() for name in names}:
        raise DataError(f"{flag} needs a header that names {listing(required)}, but {path} has {named(names)}.")
    return _all_lines(source, names, flag, path)


def read_loadings(table: str | pa.Table, title: str, encoding: str | None) -> tuple[tuple[str, ...], list[Line]]:
    """The header as it is spelt, and the lines. It reads whatever --table loadings or a workbook of --out wrote."""
    if isinstance(table, str):
        encoding = side_encoding(Location(table), encoding)
    source = _open_loadings(table, title, Options(encoding=encoding))
    names = tuple(column.name for column in source.metadata.columns)
    if "variable" not in {name.lower() for name in names}:
        raise DataError(
            f"--align-to needs a saved model, or a table with 'variable' and a column for each factor, but {title} "
            f"has {named(names)}."
        )
    return names, _all_lines(source, names, "--align-to", title)


def _open_loadings(table: str | pa.Table, title: str, options: Options) -> Source:
    from dimred_cli.readers.tables import open_table

    if isinstance(table, pa.Table):
        return open_table(table, title, options)
    if (displayed := displayed_table(Location(table))) is not None:
        return open_table(displayed, title, options)
    if split_extension(table)[0] == "xlsx":
        # A workbook without such a sheet is read from its first.
        with suppress(UsageError):
            return open_source([table], replace(options, sheet="loadings"), Executor(1))
    return open_source([table], options, Executor(1))


def _all_lines(source: Source, names: tuple[str, ...], flag: str, path: str) -> list[Line]:
    lines = []
    for part in scan(source, Request(texts=names), partial(_lines, names), Executor(1), "Reading"):
        lines += part
        if len(lines) > MAX_COLUMNS:
            raise DataError(f"{flag} takes up to {MAX_COLUMNS:,} lines, and {path} has more. Is it the data?")
    return lines


def _lines(names: Sequence[str], batch: Batch) -> list[Line]:
    headings = [name.lower() for name in names]
    rows = zip(*(as_text(batch.texts[name]).to_pylist() for name in names))
    tidy = ([_as_meant(cell or "") for cell in row] for row in rows)
    return [Line(dict(zip(headings, cells)), batch.place, row) for row, cells in enumerate(tidy)]


def _as_meant(cell: str) -> str:
    """Return a cell without padding, and without the apostrophe that dimred writes before what looks like a formula."""
    return normalize("NFC", re.sub(r"^'(?=[-+=@])", "", cell.strip()))


# PART: --codebook: the variables' wording, from a table of its own.


def variable_labels(
    columns: Sequence[Column], source_name: str, codebook: Location | None, encoding: str | None
) -> dict[str, str]:
    """Return the wording of each column that has any. The codebook's wins, and its empty label removes the file's."""
    variable_label = {column.name: column.variable_label for column in columns}
    if codebook:
        labels = _read_codebook(codebook, encoding)
        if not labels.keys() & variable_label.keys():
            raise DataError(
                f"--codebook: {codebook} names no column of {source_name}. It has {named(labels, 3) or 'no rows'}, "
                f"and the data has {named(variable_label, 3)}. Spell the variables as the data does."
            )
        variable_label |= labels
    tidy = {name: " ".join(text.split()) for name, text in variable_label.items()}
    return {name: text for name, text in tidy.items() if text not in ("", name)}


def _read_codebook(place: Location, encoding: str | None) -> dict[str, str]:
    labels: dict[str, str] = {}
    for line in read_lines(place.path, "--codebook", ("variable", "label"), encoding):
        variable = line.cells["variable"]
        label = " ".join(line.cells["label"].split())
        if variable and labels.setdefault(variable, label) != label:
            raise DataError(f"--codebook: {line.place} gives {quoted(variable)} a second label. Keep one.")
    return labels
