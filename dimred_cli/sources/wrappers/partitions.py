"""A folder of Parquet files, whose `key=value` folders give each file more columns."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from urllib.parse import unquote

from dimred_cli.core.errors import DataError
from dimred_cli.core.extensions import PARQUET_EXTENSIONS, PARQUET_START, split_extension
from dimred_cli.system.location import Location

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
