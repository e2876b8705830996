"""45% is read as 0.45, so a column must have the sign in all of the files that are used together, or in none."""

import re
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from dimred_cli.core.arrow import as_text
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.formats import PARQUET_EXTENSIONS, PARQUET_START, split_extension
from dimred_cli.core.options import Options
from dimred_cli.core.text import counted, quoted, suggestion
from dimred_cli.readers.csv import open_text
from dimred_cli.readers.detection import compression_shown, refuse_foreign, unpacked_start
from dimred_cli.readers.levels import changes_numbers, codes_of, read_scale
from dimred_cli.readers.numbers import is_number_like
from dimred_cli.readers.scan import scan
from dimred_cli.readers.selection import mentions_element
from dimred_cli.readers.source import FirstText, Request, Source
from dimred_cli.readers.streams import side_encoding
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.location import STANDARD, Location

# PART: From paths to a source. Each format is one entry in `FORMATS`.
# Whatever a plain text file does not need is imported where it is used, which keeps a small job quick.


def _with_tabs(options: Options) -> Options:
    return replace(options, delimiter=options.delimiter or "\t")


def _open_tabs(location: Location, options: Options) -> Source:
    return open_text(location, _with_tabs(options))


def _open_parquet(location: Location, options: Options) -> Source:
    from dimred_cli.readers.parquet import Parquet, open_columnar

    return open_columnar(Parquet, location, options)


def _open_feather(location: Location, options: Options) -> Source:
    from dimred_cli.readers.parquet import ArrowStream, Feather, open_columnar

    if not _is_plain_file(location):
        from dimred_cli.readers.parquet import open_arrow_pipe

        return open_arrow_pipe(location, options)
    is_stream = location.first_bytes().startswith(_ARROW_STREAM_START)
    return open_columnar(ArrowStream if is_stream else Feather, location, options)


def _open_npy(location: Location, options: Options) -> Source:
    from dimred_cli.readers.npy import open_npy

    return open_npy(location, options)


def _open_workbook(location: Location, options: Options) -> Source:
    from dimred_cli.readers.excel import open_workbook

    return open_workbook(location, options)


def _open_statistics_file(kind: str, location: Location, options: Options) -> Source:
    from dimred_cli.readers.spss import open_statistics_file

    return open_statistics_file(kind, location, options)


FORMATS: dict[str, Callable[[Location, Options], Source]] = {
    "csv": open_text,
    "tsv": _open_tabs,
    "parquet": _open_parquet,
    "feather": _open_feather,
    "npy": _open_npy,
    "xlsx": _open_workbook,
    "xls": _open_workbook,
    "ods": _open_workbook,
    "sav": partial(_open_statistics_file, "sav"),
    "dta": partial(_open_statistics_file, "dta"),
    "sas7bdat": partial(_open_statistics_file, "sas7bdat"),
}
_TEXT_FORMATS = ("csv", "tsv")
# A .tsv file is inspected like any other text, since its name is often wrong.
_EXTENSIONS = {
    **{name: name for name in FORMATS},
    **dict.fromkeys(PARQUET_EXTENSIONS, "parquet"),
    **dict.fromkeys(("arrow", "arrows", "ipc"), "feather"),
    "tsv": "csv",
    "xlsm": "xlsx",
    "zsav": "sav",
}
_ARROW_STREAM_START = b"\xff\xff\xff\xff"
# These first bytes show a format whatever the file is called.
_SIGNATURES = {"parquet": PARQUET_START, "feather": b"ARROW1\x00|" + _ARROW_STREAM_START, "npy": b"\x93NUMPY"}


def open_source(
    data: Sequence[str] | pa.Table,
    options: Options,
    executor: Executor,
    *,
    matrix: bool = False,
    exclude: Sequence[str] = (),
) -> Source:
    """Return the one source that the files, or the table, make under these options.

    `matrix` says that text is a printed matrix. `exclude` may name columns that --transpose must not take for
    observations.
    """
    sources = _open_each(data, options, matrix)
    headers = frozenset(map(header_of, sources))
    _require_levels_in_use(sources, options)
    if options.transpose:
        from dimred_cli.readers.transpose import transpose

        # Each file brings more observations of the same variables.
        sources = [transpose(source, options, exclude) for source in sources]
    source = _as_one(sources)
    if options.labels:
        from dimred_cli.readers.join import join_labels

        # The layout flags describe the data; the labels are often saved another way.
        place = Location(str(options.labels))
        label_options = Options(encoding=side_encoding(place, options.encoding), na=options.na)
        labels = _open_location(place, label_options, matrix=False, opened={})
        source = join_labels(source, labels, executor)
    if options.where:
        from dimred_cli.readers.filter import keep_where

        source = keep_where(_with_tested_elements(source, options.where), options.where)
    return replace(source, metadata=replace(source.metadata, headers=headers))


def header_of(source: Source) -> frozenset[str]:
    return frozenset(column.name for column in source.metadata.columns if column.exclusion_reason != "partition")


def _require_levels_in_use(sources: Sequence[Source], options: Options) -> None:
    """Raise an error if a scale of --levels that renumbers answers cannot be applied to the input.

    The answers would otherwise be analysed with their original numbers.
    """
    used = [codes for source in sources for codes in source.metadata.style.level_codes.values()]
    for listed in options.levels:
        codes = codes_of([read_scale(listed)])
        if changes_numbers(codes) and options.transpose:
            raise UsageError(f"--levels {quoted(listed)} renumbers answers, which cannot go with --transpose.")
        has_only_numbers = all(map(is_number_like, codes))
        if has_only_numbers and changes_numbers(codes) and not any(codes.keys() <= own.keys() for own in used):
            raise DataError(
                f"No column has only answers of --levels {quoted(listed)}. Add --na for other codes, or leave it out."
            )


def _with_tested_elements(source: Source, tests: Sequence[str]) -> Source:
    tested = [name for name in source.metadata.unopened_vectors if mentions_element(tests, name)]
    if not tested:
        return source
    from dimred_cli.readers.vectors import with_elements

    return with_elements(source, tested)


def _open_each(data: Sequence[str] | pa.Table, options: Options, matrix: bool) -> list[Source]:
    if isinstance(data, pa.Table):
        from dimred_cli.readers.tables import open_table

        return [open_table(data, "the data", options)]
    paths = list(data) or [STANDARD]
    if paths.count(STANDARD) > 1:
        raise UsageError("Standard input ('-') can be given only once.")
    if STANDARD in paths and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("No input: give a FILE, or pipe a table in. Add -h for examples.")
    files = [Location(path) for path in paths if path != STANDARD]
    # Standard input may be redirected from one of the files.
    opened = {
        file.followed(): Location("standard input")
        for file in files
        if STANDARD in paths and file.is_read_by(Location(STANDARD))
    }
    return [_open_location(Location(path), options, matrix, opened) for path in paths]


def _as_one(sources: list[Source]) -> Source:
    if len(sources) == 1:
        return sources[0]
    from dimred_cli.readers.concat import Part, combine

    return combine(counted(len(sources), "file"), [Part(source, {}) for source in sources])


def _open_location(location: Location, options: Options, matrix: bool, opened: dict[Location, Location]) -> Source:
    """Return a file or a folder as a source. `opened` holds the path by which each real file was first reached."""

    def open_once(file: Location) -> Source:
        if first := opened.get(file.followed()):
            names = f"{file} is given twice" if first == file else f"{first} and {file} are one file"
            raise DataError(f"{names}, so its rows would count twice. Give each file once.")
        opened[file.followed()] = file
        return _open_file(file, options, matrix)

    if not location.is_folder():
        return open_once(location)
    from dimred_cli.readers.concat import Part, combine, parquet_files

    parts = [Part(open_once(file), constants) for file, constants in parquet_files(location)]
    return combine(f"{location} ({counted(len(parts), 'file')})", parts)


def _open_file(location: Location, options: Options, matrix: bool) -> Source:
    if not location.exists():
        hint = suggestion(location.name, location.neighbours()) or " Check the path."
        raise DataError(f"{location} does not exist.{hint}")
    location = location.peeked()
    kind = _format_of(location, options)
    if matrix and kind in _TEXT_FORMATS:
        from dimred_cli.readers.csv import open_printed_matrix

        return open_printed_matrix(location, _with_tabs(options) if kind == "tsv" else options)
    return FORMATS[kind](location, options)


def _format_of(location: Location, options: Options) -> str:
    """Return the file's key in `FORMATS`, if it can be read that way."""
    extension, _ = split_extension(location.path)
    start = unpacked_start(location.first_bytes())
    shown = next((name for name, signature in _SIGNATURES.items() if re.match(signature, start)), None)
    kind = options.input_format or shown or _EXTENSIONS.get(extension, "csv")
    # Whoever gives the format, or the lines to skip, has said how the file is to be read as text.
    as_told = options.input_format or (options.skip_rows is not None and b"\0" not in start)
    if kind in _TEXT_FORMATS and not as_told:
        refuse_foreign(location, start)
    is_sequential = kind in _TEXT_FORMATS or (kind == "feather" and start.startswith(_ARROW_STREAM_START))
    if not is_sequential and not _is_plain_file(location):
        raise UsageError(
            f"{kind} input must be a plain file, not a pipe or a compressed file. Save it as one first, or pipe CSV or "
            "an Arrow stream."
        )
    if options.sheet is not None and FORMATS[kind] is not _open_workbook:
        raise UsageError(f"--sheet applies to workbooks, and {location} is read as {kind}.")
    return kind


def _is_plain_file(location: Location) -> bool:
    """The name cannot say: in data.parquet.gzip, it tells how the columns inside are compressed."""
    return location.is_file() and not compression_shown(location.first_bytes())


# PART: 45% is read as 0.45, so a column must have the sign in all of the files that are used together, or in none.


def require_percentages(source: Source, names: Collection[str], expected: Collection[str], elsewhere: str) -> None:
    """Refuse the first value of any of these columns that has the sign and is not `expected` to, or the reverse."""
    differing = set(expected).symmetric_difference(source.metadata.style.percentages).intersection(names)
    for column in source.metadata.columns:
        if column.name not in differing or column.kind not in ("number", "unknown"):
            continue
        if first := _first_value(source, column.name):
            held = "percentages" if column.name in expected else "no percent signs"
            raise DataError(
                f"{first.place}, column {quoted(column.name)}: {quoted(first.value)} is not a number like those in "
                f"{elsewhere}, where the column has {held}. Write it the same way in both, or leave it out of the "
                "fit with --exclude."
            )


def _first_value(source: Source, name: str) -> FirstText | None:
    missing = source.metadata.style.missing
    # If the column proves empty, the run goes on.
    source.expect_replay()
    for batch in scan(source, Request(texts=(name,)), lambda batch: batch, Executor(1), "Reading"):
        for row, text in enumerate(as_text(batch.texts[name]).to_pylist()):
            if text and text.strip().lower() not in missing:
                return FirstText(text.strip(), batch.place(row, name))
    return None
