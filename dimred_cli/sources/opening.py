"""From paths to a source: each format is one entry in `FORMATS`."""

import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.extensions import split_extension
from dimred_cli.core.limits import MAX_MATRIX_SIDE
from dimred_cli.core.options import InputOptions, MatrixOptions
from dimred_cli.core.words import counted, suggestion
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Source
from dimred_cli.sources.text.delimited import DelimitedSource
from dimred_cli.sources.text.layout import squared_off
from dimred_cli.sources.text.streams import STDIN, TextStream
from dimred_cli.sources.typed.columnar import ColumnarSource, Feather, Parquet
from dimred_cli.sources.typed.imported import open_statistics_file, open_workbook
from dimred_cli.sources.typed.tables import TableSource
from dimred_cli.sources.wrappers.combined import CombinedSource
from dimred_cli.sources.wrappers.joined import JoinedSource
from dimred_cli.sources.wrappers.transposed import TransposedSource


def _open_text(path: str, options: InputOptions) -> Source:
    stream = TextStream.of_path(path, split_extension(path)[1], options.encoding)
    if isinstance(options, MatrixOptions) and options.matrix:
        text, whole = stream.head(MAX_MATRIX_SIDE)
        if not whole:
            raise DataError(f"{stream.name} is too long for a matrix. If it holds rows of data, leave out --matrix.")
        # Papers star their significant correlations, and put dashes on the diagonal.
        text = squared_off(re.sub(rb"(?<=[0-9])\*+", b"", text), options.delimiter)
        stream = TextStream(stream.name, partial(io.BytesIO, text))
        options = replace(options, na=(*options.na, *"-–—", "--"))  # type: ignore[misc]
    return DelimitedSource(stream, options)


def _open_tabs(path: str, options: InputOptions) -> Source:
    return _open_text(path, replace(options, delimiter=options.delimiter or "\t"))


FORMATS: dict[str, Callable[[str, InputOptions], Source]] = {
    "csv": _open_text,
    "tsv": _open_tabs,
    "parquet": partial(ColumnarSource, Parquet),
    "feather": partial(ColumnarSource, Feather),
    **dict.fromkeys(("xlsx", "xls", "ods"), open_workbook),
    **{name: partial(open_statistics_file, name) for name in ("sav", "dta", "sas7bdat")},
}
# A .tsv file is inspected like any other text, since its name is often wrong.
_EXTENSIONS = {name: name for name in FORMATS} | {"tsv": "csv", "pq": "parquet", "arrow": "feather", "xlsm": "xlsx"}


def open_input(data: Sequence[str] | pa.Table, options: InputOptions, engine: Engine) -> Source:
    if isinstance(data, pa.Table):
        sources: list[Source] = [TableSource(data, "the data", options)]
    else:
        sources = [_open_path(path, options) for path in _checked(list(data) or [STDIN])]
    if options.transpose:
        # Each file brings more observations of the same variables.
        sources = [TransposedSource(source, options) for source in sources]
    source = (
        sources[0]
        if len(sources) == 1
        else CombinedSource(counted(len(sources), "file"), [(part, {}) for part in sources])
    )
    if options.labels:
        # The layout flags describe the data; the labels are often saved another way.
        labels = _open_path(os.fspath(options.labels), InputOptions(encoding=options.encoding, na=options.na))
        source = JoinedSource(source, labels, engine)
    return source


def _checked(paths: list[str]) -> list[str]:
    if paths.count(STDIN) > 1:
        raise UsageError("Standard input ('-') can be given only once.")
    if STDIN in paths and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("No input: give a FILE, or pipe a table in. Add -h for examples.")
    return paths


def _open_path(path: str, options: InputOptions) -> Source:
    if path == STDIN or not os.path.isdir(path):
        return _open_file(path, options)
    parts = [(_open_file(file, options), constants) for file, constants in _files_in(path)]
    return CombinedSource(f"{path} ({counted(len(parts), 'file')})", parts)


def _open_file(path: str, options: InputOptions) -> Source:
    if path != STDIN and not os.path.exists(path):
        folder = os.path.dirname(path) or "."
        hint = (
            suggestion(os.path.basename(path), os.listdir(folder))
            if os.access(folder, os.R_OK) and os.path.isdir(folder)
            else ""
        )
        raise DataError(f"{path} does not exist.{hint or ' Check the path.'}")
    kind = options.input_format or _EXTENSIONS.get(split_extension(path)[0], "csv")
    if kind not in ("csv", "tsv") and (not os.path.isfile(path) or split_extension(path)[1]):
        raise UsageError(f"{kind} input must be a plain file, not a pipe or a compressed file. Save it as one first.")
    if options.sheet is not None and FORMATS[kind] is not open_workbook:
        raise UsageError(f"--sheet applies to workbooks, and {path} is read as {kind}.")
    return FORMATS[kind](path, options)


def _files_in(path: str) -> list[tuple[str, dict[str, str | None]]]:
    """A folder's Parquet files, with the values of their `key=value` folders."""
    found = []
    for file in sorted(Path(path).rglob("*")):
        parts = file.relative_to(path).parts
        hidden = any(part.startswith((".", "_")) and "=" not in part for part in parts)
        if file.suffix.lower() in (".parquet", ".pq") and file.is_file() and not hidden:
            pairs = (map(unquote, part.split("=", 1)) for part in parts[:-1] if "=" in part)
            values = {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}
            found.append((str(file), values))
    if not found:
        raise DataError(f"The folder {path} holds no Parquet files. For other formats name the files, as in *.csv.")
    return found
