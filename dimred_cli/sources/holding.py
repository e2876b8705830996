"""What it costs to hold something whole. Each cost is counted in float64 values, and checked before it is spent."""

from dimred_cli.system.location import Location
from dimred_cli.system.resources import require_memory

_FOR_A_BYTE_OF_WORKBOOK = 5
_FOR_A_BYTE_OF_STATISTICS_FILE = 2
_FOR_A_BYTE_OF_ARROW_STREAM = 0.25
_FOR_A_ROW_OF_LABELS = 30
_FOR_A_TRANSPOSED_CELL = 4


def require_room_for_workbook(location: Location) -> None:
    _require_room_for_file(location, _FOR_A_BYTE_OF_WORKBOOK)


def require_room_for_statistics_file(location: Location) -> None:
    _require_room_for_file(location, _FOR_A_BYTE_OF_STATISTICS_FILE)


def require_room_for_arrow_stream(name: str, size: int) -> None:
    require_memory(_FOR_A_BYTE_OF_ARROW_STREAM * size, f"Reading {name}", "Save it as a plain file first.")


def require_room_for_labels(rows: float) -> None:
    require_memory(_FOR_A_ROW_OF_LABELS * rows, "--labels", "Put its columns in the data file.")


def require_room_to_transpose(cells: int) -> None:
    require_memory(_FOR_A_TRANSPOSED_CELL * cells, "--transpose", "Save the table with observations in rows.")


def _require_room_for_file(location: Location, for_a_byte: float) -> None:
    require_memory(for_a_byte * location.stamp().size, f"Reading {location}", "Save it as CSV or Parquet.")
