"""A folder of Parquet files, whose `key=value` folders give each file more columns."""

from urllib.parse import unquote

from dimred_cli.core.errors import DataError
from dimred_cli.system.location import Location

_MISSING_VALUE = "__HIVE_DEFAULT_PARTITION__"


def parquet_files(folder: Location) -> list[tuple[Location, dict[str, str | None]]]:
    """Return the Parquet files at any depth, each with the values that its folders give it."""
    found = []
    for file, parts in folder.files_below():
        is_parquet = file.name.lower().endswith((".parquet", ".pq"))
        if is_parquet and not any(map(_is_hidden, parts)):
            found.append((file, _partition_values(parts[:-1])))
    if not found:
        raise DataError(f"The folder {folder} holds no Parquet files. For other formats name the files, as in *.csv.")
    return found


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name


def _partition_values(folders: tuple[str, ...]) -> dict[str, str | None]:
    values = {}
    for folder in folders:
        if "=" in folder:
            key, value = map(unquote, folder.split("=", 1))
            values[key] = None if value == _MISSING_VALUE else value
    return values
