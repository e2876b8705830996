"""Small tables that describe the data: codebooks, scoring keys and reference loadings. They are read whole, as text."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from dimred_cli.core.arrow import as_text, strings
from dimred_cli.core.errors import DataError, UsageError, reason_of
from dimred_cli.core.formats import split_extension
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.options import Options
from dimred_cli.core.text import listing, named, quoted
from dimred_cli.readers.opening import open_source
from dimred_cli.readers.scan import scan
from dimred_cli.readers.selection import clean_text
from dimred_cli.readers.source import Column, Place, Request, Source
from dimred_cli.readers.streams import compression_of, decompress, peek_contents, side_encoding
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.location import Location

# The largest table in Markdown that is read.
_MAX_BYTES = 1 << 27


class Line(NamedTuple):
    """One row of a side table."""

    # Each cell, by its column's name in lower case. An empty cell is "".
    cells: Mapping[str, str]
    batch_place: Place
    row_in_batch: int

    @property
    def place(self) -> str:
        """Where the row is, such as "keys.csv, line 8". This may read the file again."""
        return self.batch_place(self.row_in_batch)


def read_side_table(path: str, flag: str, required: Sequence[str], encoding: str | None) -> list[Line]:
    """Return the rows of the table that `flag` names. Raise DataError if a `required` name, in any case, is absent."""
    source = open_source([path], Options(encoding=side_encoding(Location(path), encoding)), Executor(1))
    names = tuple(column.name for column in source.metadata.columns)
    if not set(required) <= {name.lower() for name in names}:
        raise DataError(f"{flag} needs a header that names {listing(required)}, but {path} has {named(names)}.")
    return _read_all(source, names, flag, path)


def read_loadings(table: str | pa.Table, title: str, encoding: str | None) -> tuple[tuple[str, ...], list[Line]]:
    """Return the column names and the rows of the loadings for --align-to, or raise DataError.

    `table` is an Arrow table, or the path of a file from --table loadings or of a workbook from --out. It must have a
    column "variable". `title` is its name in errors.
    """
    source = _open_loadings(table, title, encoding)
    names = tuple(column.name for column in source.metadata.columns)
    if "variable" not in {name.lower() for name in names}:
        raise DataError(
            f"--align-to needs a saved model, or a table with 'variable' and a column for each factor, but {title} "
            f"has {named(names)}."
        )
    return names, _read_all(source, names, "--align-to", title)


def variable_labels(
    columns: Sequence[Column], source_name: str, codebook: Location | None, encoding: str | None
) -> dict[str, str]:
    """Return the variable label of each column that has one, from the data file or from --codebook.

    A label in the codebook replaces the data file's label, and an empty one removes it. A label that only repeats the
    name is left out. A codebook that names none of the columns raises DataError.
    """
    labels = {column.name: column.variable_label for column in columns}
    if codebook:
        given = _read_codebook(codebook, encoding)
        if not given.keys() & labels.keys():
            raise DataError(
                f"--codebook: {codebook} names no column of {source_name}. It has {named(given, 3) or 'no rows'}, "
                f"and the data has {named(labels, 3)}. Spell the variables as the data does."
            )
        labels |= given
    single_spaced = {name: " ".join(text.split()) for name, text in labels.items()}
    return {name: text for name, text in single_spaced.items() if text not in ("", name)}


def _read_codebook(location: Location, encoding: str | None) -> dict[str, str]:
    """Return the label that a codebook gives to each variable. Raise DataError if it gives one two different labels."""
    labels: dict[str, str] = {}
    for line in read_side_table(location.path, "--codebook", ("variable", "label"), encoding):
        variable = line.cells["variable"]
        label = " ".join(line.cells["label"].split())
        if variable and labels.setdefault(variable, label) != label:
            raise DataError(f"--codebook: {line.place} gives {quoted(variable)} a second label. Keep one.")
    return labels


def _read_all(source: Source, names: tuple[str, ...], flag: str, path: str) -> list[Line]:
    """Return every row of a side table with these column names, or raise DataError if there are implausibly many."""
    headings = [name.lower() for name in names]
    lines = []
    for batch in scan(source, Request(texts=names), lambda batch: batch, Executor(1), "Reading"):
        for row, cells in enumerate(zip(*(as_text(batch.texts[name]).to_pylist() for name in names))):
            lines.append(Line(dict(zip(headings, map(_clean_cell, cells))), batch.place, row))
        if len(lines) > MAX_COLUMNS:
            raise DataError(f"{flag} takes up to {MAX_COLUMNS:,} lines, and {path} has more. Is it the data?")
    return lines


def _clean_cell(cell: str | None) -> str:
    """Return a cell's cleaned text, without the apostrophe that dimred writes before what looks like a formula."""
    return re.sub(r"^'(?=[-+=@])", "", clean_text(cell or ""))


def _open_loadings(table: str | pa.Table, title: str, encoding: str | None) -> Source:
    """Return a table of loadings, given as a path or in memory, as a source."""
    from dimred_cli.readers.tables import open_table

    if isinstance(table, pa.Table):
        return open_table(table, title, Options())
    options = Options(encoding=side_encoding(Location(table), encoding))
    if (parsed := _read_markdown(Location(table))) is not None:
        return open_table(parsed, title, options)
    if split_extension(table)[0] == "xlsx":
        # A workbook that has no sheet of this name is read from its first sheet.
        with suppress(UsageError):
            return open_source([table], replace(options, sheet="loadings"), Executor(1))
    return open_source([table], options, Executor(1))


def _read_markdown(location: Location) -> pa.Table | None:
    """Return a table in Markdown with every cell as text, or None if the file does not begin as one.

    dimred writes tables in this format, but does not read data from it.
    """
    if not peek_contents(location).startswith(b"| "):
        return None
    try:
        with location.open() as stored, decompress(stored, compression_of(location)) as file:
            content = file.read(_MAX_BYTES)
        if len(content) == _MAX_BYTES:
            raise ValueError("it is too large")
        header, _, *rows = (
            [re.sub(r"\\([^\w]|_)", r"\1", cell.strip()) for cell in re.findall(r"((?:\\.|[^|\\])*)\|", line[1:])]
            for line in filter(None, map(str.strip, content.decode().split("\n")))
        )
        if len(set(header)) < len(header) or any(len(row) != len(header) for row in rows):
            raise ValueError("each line needs one cell under each of the header's distinct names")
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {location} as a table: {reason_of(error)}. Save it as CSV.") from None
    return pa.table({name: strings([row[at] for row in rows]) for at, name in enumerate(header)})
