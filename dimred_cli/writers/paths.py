"""Refusing orders that would overwrite an input or each other. Like the orders, this must not load NumPy."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dimred_cli.core.errors import UsageError
from dimred_cli.core.formats import PARQUET_EXTENSIONS, PARQUET_START, saved_kind, split_extension
from dimred_cli.runtime.location import STANDARD, Location

# PART: One thing to write, and where. Orders are checked before NumPy is loaded, so this file must not load it.


STDOUT = Location(STANDARD)

Kind = Literal["table", "report", "answer", "scree", "json", "model", "figure", "page", "word"]


@dataclass(frozen=True)
class OutputFile:
    kind: Kind
    place: Location
    # The flag that asked for it, which messages name.
    flag: str
    # Only a table or a figure has a name and a format.
    name: str = ""
    format: str = ""
    compression: str | None = None
    # An optional order is skipped, not refused, where it is unavailable.
    optional: bool = False
    # The name of the one list column that takes the place of the scores.
    vector: str | None = None
    # Whether --keep or --keep-all asked for the columns that a row table carries.
    keeps: bool = False
    # Whether --excel asked for CSV or TSV that a spreadsheet opens safely.
    for_spreadsheet: bool = False


# PART: Refusing orders that would overwrite an input or each other. Like the orders, this must not load NumPy.


FORGOTTEN_PATH = "Is the output's path missing from the command? If not, delete that file first."


def check_places(orders: Sequence[OutputFile], inputs: Sequence[Location], earlier_model: str | None = None) -> None:
    """Raise UsageError at the first order whose place is a folder, is taken, or is an input.

    Only a model may replace the `earlier_model`.
    """
    kept = [order for order in orders if not order.place.is_null]
    for position, order in enumerate(kept):
        place = order.place
        if place.names_a_folder():
            raise UsageError(f"{order.flag}: {place} is a folder. Give a file's path, or use --out for a folder.")
        # Later on, the number could be that of a file which dimred itself has opened.
        if place.descriptor() is not None and not place.exists():
            raise UsageError(f"{order.flag}: {place} is not open. Redirect it in the shell, or give a file's path.")
        for earlier in kept[:position]:
            _check_apart(earlier, order)
        guarded = [source for source in inputs if order.kind != "model" or source.path != earlier_model]
        if not place.is_stream() and any(_is_part_of(place, source) for source in guarded):
            raise UsageError(f"{order.flag}: {place} is also an input, which would be lost. Write to another path.")


def check_saved_files(orders: Sequence[OutputFile], saves: str) -> None:
    """Raise UsageError if --save would replace anything but its own kind of file, or another output such a file.

    `saves` is "model" or "summary". With a glob after it, a flag whose path was forgotten takes the first data file.
    """
    for order in orders:
        start = order.place.first_bytes() if order.flag != "--out" and order.place.descriptor() is None else b""
        found = saved_kind(start)
        if start and found != (saves if order.kind == "model" else None):
            fact = f"is a saved {found}" if found else f"is not a saved {saves}"
            raise UsageError(f"{order.flag}: {order.place} {fact}, and would be lost. {FORGOTTEN_PATH}")


def _check_apart(first: OutputFile, second: OutputFile) -> None:
    # The sheets of a workbook share a place on purpose.
    if first.flag == second.flag == "--out":
        return
    if second.place.is_within(first.place) or first.place.is_within(second.place):
        shorter_path = min(second.place.path, first.place.path, key=len)
        where = "standard output" if second.place.is_standard else shorter_path
        raise UsageError(f"{first.flag} and {second.flag} would both write to {where}. Give each its own path.")


def _is_part_of(place: Location, source: Location) -> bool:
    """Whether the source reads this place. A folder is read as all the Parquet files below it."""
    if not source.is_folder():
        return place.is_read_by(source)
    extension, _ = split_extension(place.followed().path)
    if extension in PARQUET_EXTENSIONS and place.is_within(source):
        return True
    # A part may have no extension, or lie behind a link.
    is_listed = place.is_file() and any(place.is_read_by(file) for file, _ in source.below())
    return is_listed and re.match(PARQUET_START, place.first_bytes()) is not None
