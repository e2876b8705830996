"""A folder of Parquet files, whose `key=value` folders give each file more columns."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from urllib.parse import unquote

import pyarrow as pa

from dimred_cli.core.arrow import scalar
from dimred_cli.core.errors import DataError
from dimred_cli.core.formats import PARQUET_EXTENSIONS, PARQUET_START, split_extension
from dimred_cli.core.text import named, quoted
from dimred_cli.readers.levels import AMBIGUOUS, changes_numbers
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.opening import require_percentages
from dimred_cli.readers.source import Amended, Chunk, Column, Kind, Metadata, RawBatch, Request, Source
from dimred_cli.runtime.location import Location

# PART: Several files as one table, matched by column name, with partition folders as text columns.


# Where files disagree about a column, the earliest of these wins, so that numbers are never hidden as text.
_PRECEDENCE: tuple[Kind, ...] = ("number", "text", "boolean", "date", "nested", "unknown", "empty")


@dataclass(frozen=True)
class Part:
    source: Source
    # The values that its folders give to every row.
    constants: Mapping[str, str | None]


@dataclass(frozen=True)
class CombinedSource(Source):
    parts: tuple[Part, ...]

    def chunks(self, request: Request) -> Iterator[Chunk]:
        # Every file is checked for the columns before the first is read.
        shares = [_share_of(part, request) for part in self.parts]
        for part in self.parts:
            require_percentages(part.source, request.numbers, self.metadata.style.percentages, "another of the files")
            _require_same_codes(part.source.metadata, request.numbers, self.metadata.style)
        for file, part in enumerate(self.parts):
            stored, added = shares[file]
            amend = partial(_with_constants, file, added)
            scale = _bytes_for_a_unit(part.source.metadata)
            for chunk in part.source.chunks(stored):
                yield Amended(chunk, amend, chunk.size * scale)

    def expect_replay(self) -> None:
        for part in self.parts:
            part.source.expect_replay()

    def release_replay(self) -> None:
        for part in self.parts:
            part.source.release_replay()


def combine(name: str, parts: Sequence[Part]) -> Source:
    outlines = [part.source.metadata for part in parts]
    notes = (note for own in outlines for note in own.notes)
    metadata = Metadata(
        name=name,
        columns=_all_columns(parts),
        notes=tuple(dict.fromkeys(notes)),
        warnings=tuple(warning for own in outlines for warning in own.warnings),
        style=_common_style(outlines),
        dropped=tuple(dropped for own in outlines for dropped in own.dropped),
        marks=tuple(dict.fromkeys(marks for own in outlines for marks in own.marks)),
        lines_skipped=outlines[0].lines_skipped,
        array_width=max(own.array_width or 0 for own in outlines) or None,
    )
    if all(own.file_versions for own in outlines):
        file_versions = tuple(file_version for own in outlines for file_version in own.file_versions or ())
        size = sum(file_version.size for file_version in file_versions)
        rows = sum(own.estimated_rows or 0 for own in outlines)
        metadata = replace(metadata, size=size, estimated_rows=rows, file_versions=file_versions)
    return CombinedSource(metadata, tuple(parts))


def _all_columns(parts: Sequence[Part]) -> tuple[Column, ...]:
    columns: dict[str, Column] = {}
    for part in parts:
        for column in part.source.metadata.columns:
            known = columns.setdefault(column.name, column)
            if known != column:
                columns[column.name] = _reconciled(known, column)
    for part in parts:
        for key in part.constants:
            columns.setdefault(key, Column(key, "text", exclusion_reason="partition"))
    return tuple(columns.values())


def _reconciled(first: Column, second: Column) -> Column:
    winner = min(first, second, key=lambda column: _PRECEDENCE.index(column.kind))
    common_type = first.type if first.type == second.type else pa.string()
    if first.vector_type and second.vector_type and first.vector_type != second.vector_type:
        winner = replace(winner, vector_type=pa.large_list(pa.float64()))
    return replace(winner, type=common_type)


def _common_style(outlines: list[Metadata]) -> NumberStyle:
    """Return the first style that is no guess. A file whose guess contradicts it is refused."""
    certain = [metadata.style for metadata in outlines if not metadata.style.guessed]
    style = certain[0] if certain else outlines[0].style
    for metadata in outlines:
        metadata.require_decimal(style.decimal, "another of the files")
    styles = [metadata.style for metadata in outlines]
    units = {name: unit for own in styles for name, unit in own.units.items()}
    level_codes = {
        name: codes for own in styles for name, codes in own.level_codes.items() if name not in own.maybe_levels
    }
    levels = tuple(dict.fromkeys(scale for own in styles for scale in own.levels))
    return replace(style, units=units, level_codes=level_codes, levels=levels)


def _require_same_codes(metadata: Metadata, names: Sequence[str], common: NumberStyle) -> None:
    """Each file chooses a column's scale by the words that it has."""
    plain = {column.name for column in metadata.columns if column.kind == "number"} - metadata.style.level_codes.keys()
    for name in filter(plain.__contains__, names):
        if changes_numbers(common.level_codes.get(name, {})):
            raise DataError(
                f"{metadata.name}: {quoted(name)} has numbers that are not on the scale of --levels, as they are in the "
                "other files. Correct them, add --na, or leave the column out with --exclude."
            )
    for name in filter(metadata.style.level_codes.__contains__, names):
        for word, code in metadata.style.level_codes[name].items():
            if code != AMBIGUOUS and common.level_codes.get(name, {}).get(word, code) not in (code, AMBIGUOUS):
                raise DataError(
                    f"{metadata.name}: the words in {quoted(name)} suit another scale of --levels than in the other "
                    "files. Join the files into one, or leave the column out with --exclude."
                )


def _share_of(part: Part, request: Request) -> tuple[Request, dict[str, str | None]]:
    """Return the request for what the file stores, and the one value of each other column."""
    metadata = part.source.metadata
    stored = {column.name for column in metadata.columns}
    needed = (*request.numbers, *request.labels)
    absent = [name for name in needed if name not in stored and name not in part.constants]
    if absent:
        raise DataError(
            f"{metadata.name} lacks {named(absent)}, which other files have. "
            "Give every file the same columns, or use --exclude."
        )
    own = request.within(stored)
    if not own.names:
        # Some column must be read, to tell how many rows there are.
        own = replace(own, texts=(metadata.columns[0].name,))
    added = {name: part.constants.get(name) for name in request.names if name not in stored}
    return own, added


def _bytes_for_a_unit(metadata: Metadata) -> float:
    """Return what one unit of a file's size is in bytes, since some formats count their rows instead."""
    if not metadata.file_versions or not metadata.size:
        return 1
    return sum(file_version.size for file_version in metadata.file_versions) / metadata.size


def _with_constants(file: int, constants: Mapping[str, str | None], raw: RawBatch) -> RawBatch:
    table = raw.table
    for name, value in constants.items():
        table = table.append_column(name, pa.repeat(scalar(value), len(table)))
    return replace(raw, table=table, file=file)


# PART: A folder of Parquet files, whose `key=value` folders give each file more columns.


_MISSING_VALUE = "__HIVE_DEFAULT_PARTITION__"
# Hive, Trino and Spark end a part's name with no extension, with a number, or with the compression inside it.
_EXTENSION_OF_A_PART = r"|c?[0-9]+|snappy|lz4|brotli"


def parquet_files(folder: Location) -> list[tuple[Location, dict[str, str | None]]]:
    """Return the Parquet files at any depth, each with the values that its folders give it."""
    for above in _tables_around(folder):
        _refuse_logged_table(above)
    found = []
    is_committed = cache(_commit_test)
    for place, parts in folder.below():
        if place.is_folder():
            _refuse_logged_table(place)
        elif is_committed(place.parent)(place.name) and _is_part(place):
            found.append((place, _partition_values(parts[:-1])))
    if not found:
        raise DataError(f"The folder {folder} holds no Parquet files. For other formats name the files, as in *.csv.")
    return found


def _commit_test(folder: Location) -> Callable[[str], bool]:
    """Return a test of whether a file's name belongs to the table, by the markers that Databricks leaves in a folder.

    A file of a transaction that failed, or that a later transaction replaced, stays in the folder until it is vacuumed.
    """
    markers = [name for name in folder.names_inside() if name.startswith(("_started_", "_committed_"))]
    transactions = {name.rpartition("_")[2] for name in markers}
    added: set[str] = set()
    removed: set[str] = set()
    for marker in (folder / name for name in markers if name.startswith("_committed_")):
        try:
            with marker.open() as file:
                commit = json.load(file)
            added.update(commit["added"])
            removed.update(commit["removed"])
        except (OSError, ValueError, KeyError, TypeError):
            raise DataError(
                f"{marker} should list the files of a finished write, and cannot be read. Export the table again."
            ) from None

    def is_committed(name: str) -> bool:
        transaction = re.search(r"-tid-([0-9]+)-", name)
        is_marked = transaction is not None and transaction[1] in transactions
        return name not in removed and (name in added or not is_marked)

    return is_committed


def _is_part(file: Location) -> bool:
    extension, _ = split_extension(file.path)
    if extension in PARQUET_EXTENSIONS:
        return True
    if not re.match(PARQUET_START, file.first_bytes()):
        return False
    if re.fullmatch(_EXTENSION_OF_A_PART, extension):
        return True
    # It may as well be a backup as a part, and either guess could give the wrong rows.
    raise DataError(
        f"{file} holds Parquet under another extension. If its rows belong to the table, end its name with .parquet; "
        "if not, move it out of the folder."
    )


def _tables_around(folder: Location) -> Iterator[Location]:
    """Yield the folder, and those above it of which it may be a partition or the data."""
    yield folder
    folder = folder.followed()
    while "=" in folder.name or folder.name == "data":
        folder = folder.parent
        yield folder


def _refuse_logged_table(folder: Location) -> None:
    """These formats keep deleted and outdated rows in their Parquet files, and only a log says which are current."""
    if (folder / "_delta_log").is_folder():
        kind, reader = "a Delta Lake", "deltalake"
    elif (folder / "_spark_metadata").is_folder():
        kind, reader = "a Spark streaming", "pyspark"
    elif (folder / ".hoodie").is_folder():
        kind, reader = "a Hudi", "hudi"
    elif any(".metadata.json" in name for name in (folder / "metadata").names_inside()):
        kind, reader = "an Iceberg", "pyiceberg"
    else:
        return
    raise DataError(
        f"{folder} is {kind} table, whose files also hold deleted and outdated rows. "
        f"Export its current rows as plain Parquet, with Spark or Python's {reader} package."
    )


def _partition_values(folders: tuple[str, ...]) -> dict[str, str | None]:
    values = {}
    for folder in folders:
        if "=" in folder:
            key, value = map(unquote, folder.split("=", 1))
            values[key] = None if value == _MISSING_VALUE else value
    return values
