"""One thing to write, and where. Orders are checked before NumPy is loaded, so this file must not load it."""

from typing import Literal

from dimred_cli.core.frozen import frozen
from dimred_cli.system.location import STANDARD, Location

STDOUT = Location(STANDARD)

Kind = Literal["table", "report", "answer", "scree", "json", "model", "figure", "page", "word"]


@frozen
class Order:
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
