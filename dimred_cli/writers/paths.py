"""The files that a run will write, and the checks that none of them overwrites an input or another of them.

These checks come before NumPy is loaded, so this module must not load it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dimred_cli.core.errors import UsageError
from dimred_cli.core.formats import PARQUET_EXTENSIONS, PARQUET_START, saved_kind, split_extension
from dimred_cli.runtime.location import STANDARD, Location

STDOUT = Location(STANDARD)
# The remedy for a flag whose path was left out, so that it took the first file of a shell pattern as its path.
FORGOTTEN_PATH = "Is the output's path missing from the command? If not, delete that file first."

Kind = Literal["table", "report", "answer", "scree", "json", "model", "figure", "page", "word"]


@dataclass(frozen=True)
class OutputFile:
    """One output of a run, such as a table or the report, with where and how to write it."""

    kind: Kind
    place: Location
    # The flag that asked for the output, which messages name.
    flag: str
    # Only a table or a figure has a name and a format.
    name: str = ""
    format: str = ""
    compression: str | None = None
    # An optional output is skipped where it is unavailable. Any other is then an error.
    optional: bool = False
    # The name of the one list column that replaces the columns of scores, under --vector.
    vector: str | None = None
    # Whether --keep or --keep-all asked for the input columns that are passed through to a row table.
    has_kept_columns: bool = False
    # Whether --excel asked for CSV or TSV that a spreadsheet opens safely.
    for_spreadsheet: bool = False


def check_output_paths(
    outputs: Sequence[OutputFile], inputs: Sequence[Location], earlier_model: str | None = None
) -> None:
    """Raise UsageError at the first output whose path is a folder, a closed descriptor, another output or an input.

    The one exception is that a new model may replace the input `earlier_model`.
    """
    written = [output for output in outputs if not output.place.is_null]
    for position, output in enumerate(written):
        location = output.place
        if location.names_a_folder():
            raise UsageError(f"{output.flag}: {location} is a folder. Give a file's path, or use --out for a folder.")
        # Later in the run, that descriptor could be a file which dimred itself has opened.
        if location.descriptor() is not None and not location.exists():
            raise UsageError(f"{output.flag}: {location} is not open. Redirect it in the shell, or give a file's path.")
        for earlier in written[:position]:
            _check_no_overlap(earlier, output)
        protected = [source for source in inputs if output.kind != "model" or source.path != earlier_model]
        if not location.is_stream() and any(_is_read_as_part_of(location, source) for source in protected):
            raise UsageError(f"{output.flag}: {location} is also an input, which would be lost. Write to another path.")


def check_saved_files(outputs: Sequence[OutputFile], saves: str) -> None:
    """Raise UsageError if --save would replace another kind of file, or another flag would replace a saved file.

    `saves` is the kind that the command saves, as `saved_kind` names it. Empty files and those under --out are exempt.
    """
    for output in outputs:
        start = output.place.first_bytes() if output.flag != "--out" and output.place.descriptor() is None else b""
        found = saved_kind(start)
        if start and found != (saves if output.kind == "model" else None):
            fact = f"is a saved {found}" if found else f"is not a saved {saves}"
            raise UsageError(f"{output.flag}: {output.place} {fact}, and would be lost. {FORGOTTEN_PATH}")


def _check_no_overlap(first: OutputFile, second: OutputFile) -> None:
    """Raise UsageError if two outputs have one path, or one lies inside the other, unless both come from --out."""
    # The sheets of a workbook share a path on purpose.
    if first.flag == second.flag == "--out":
        return
    if second.place.is_within(first.place) or first.place.is_within(second.place):
        shorter_path = min(second.place.path, first.place.path, key=len)
        where = "standard output" if second.place.is_standard else shorter_path
        raise UsageError(f"{first.flag} and {second.flag} would both write to {where}. Give each its own path.")


def _is_read_as_part_of(location: Location, source: Location) -> bool:
    """Return whether reading the input `source` reads this location. A folder is read as all its Parquet files."""
    if not source.is_folder():
        return location.is_same_file(source)
    extension, _ = split_extension(location.resolve().path)
    if extension in PARQUET_EXTENSIONS and location.is_within(source):
        return True
    # A Parquet file in the folder may have no extension, or be reached through a link.
    is_in_folder = location.is_file() and any(location.is_same_file(file) for file, _ in source.walk())
    return is_in_folder and re.match(PARQUET_START, location.first_bytes()) is not None
