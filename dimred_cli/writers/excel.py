"""An Excel workbook with a sheet for each table. Numbers are numbers, and text is never a formula."""

from collections.abc import Sequence
from datetime import datetime
from io import BytesIO
from itertools import chain
from tempfile import TemporaryDirectory

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.limits import MAX_SHEET_SIDE
from dimred_cli.core.table import Scalar, Table
from dimred_cli.core.text import quoted
from dimred_cli.runtime.process import require_memory
from dimred_cli.runtime.streams import temporary_folder_name
from dimred_cli.writers.tables import Writer
from dimred_cli.writers.terminal import width_of

_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_TEXT_LENGTH = 32_767
# A spreadsheet keeps 15 digits, so a longer identifier must be text.
_MAX_EXACT_INTEGER = 10**15
_ROWS_MEASURED = 50
_MIN_COLUMN_WIDTH = 12
_MAX_COLUMN_WIDTH = 60
_REMEDY = "Give --out a folder, which takes tables of any size."


class Sheet(Writer[Table]):
    """A writer that keeps one table in memory, so that a table too large is refused before time goes on writing it."""

    def __init__(self, name: str, digits: int | None) -> None:
        super().__init__(Table.compact, digits)
        self.name = name
        self.batches: list[Table] = []
        self._rows = 0

    def write(self, encoded: Table) -> None:
        """Keep a batch of rows, or raise DataError if the table has grown too large for a sheet."""
        self.batches.append(encoded)
        self._rows += len(encoded)
        columns = len(encoded.names)
        if self._rows >= _MAX_ROWS:
            raise DataError(f"The {self.name} table has more rows than a sheet holds ({_MAX_ROWS:,}). {_REMEDY}")
        if columns > _MAX_COLUMNS:
            raise DataError(f"The {self.name} table has more columns than a sheet holds ({_MAX_COLUMNS:,}). {_REMEDY}")
        if min(self._rows, columns - 1) > MAX_SHEET_SIDE:
            raise DataError(
                f"The {self.name} table has over {MAX_SHEET_SIDE:,} rows and as many columns, which is the limit for a "
                f"sheet. {_REMEDY}"
            )
        require_memory(4 * self._rows * columns, f"The {self.name} sheet", _REMEDY)


def workbook_bytes(sheets: Sequence[Sheet]) -> bytes:
    """Return the sheets that have a table as an .xlsx file. Raise DataError for a full TMPDIR or too long a text."""
    content = BytesIO()
    try:
        # After an error the sheets' files are still open, and Windows' refusal to delete them must not hide it.
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            book = Workbook(content, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
            # A fixed date keeps the bytes the same from run to run.
            book.set_properties({"created": datetime(2000, 1, 1)})
            bold = book.add_format({"bold": True})
            for sheet in sheets:
                if sheet.batches:
                    worksheet = book.add_worksheet(sheet.name)
                    _write_header(worksheet, sheet.batches[0], bold)
                    _write_rows(worksheet, sheet.batches)
            book.close()
    except (OSError, FileCreateError) as error:
        raise DataError(
            f"Cannot build the workbook in {temporary_folder_name()}: {reason_of(error)}. "
            "Set TMPDIR to a folder with more room."
        ) from None
    return content.getvalue()


def _write_header(worksheet: Worksheet, first_batch: Table, bold: Format) -> None:
    """Write the columns' names in a frozen row, and make each column as wide as the text in its first rows."""
    worksheet.freeze_panes(1, 0)
    first_rows = list(first_batch.sliced(0, _ROWS_MEASURED).rows())
    for column, name in enumerate(first_batch.names):
        cells = [name, *(row[column] for row in first_rows)]
        longest = max(width_of(cell) for cell in cells if isinstance(cell, str))
        worksheet.set_column(column, column, min(_MAX_COLUMN_WIDTH, max(_MIN_COLUMN_WIDTH, longest + 2)))
        _write_text(worksheet, 0, column, name, bold)


def _write_rows(worksheet: Worksheet, batches: Sequence[Table]) -> None:
    """Write the rows of the batches to a worksheet, below its header."""
    rows = chain.from_iterable(batch.rows() for batch in batches)
    for row, values in enumerate(rows, start=1):
        for column, value in enumerate(values):
            _write_cell(worksheet, row, column, value)


def _write_cell(worksheet: Worksheet, row: int, column: int, value: Scalar) -> None:
    """Write a value as a boolean, a number or text. An integer of over 15 digits is text, and None is left empty."""
    if isinstance(value, bool):
        worksheet.write_boolean(row, column, value)
    elif isinstance(value, float) or (isinstance(value, int) and abs(value) < _MAX_EXACT_INTEGER):
        worksheet.write_number(row, column, value)
    elif value not in (None, ""):
        _write_text(worksheet, row, column, str(value))


def _write_text(worksheet: Worksheet, row: int, column: int, text: str, *style: Format) -> None:
    """Write text that Excel will show as it is, or raise DataError if it is too long for a cell."""
    if len(text) > _MAX_TEXT_LENGTH:
        raise DataError(f"{quoted(text)} is longer than a cell holds ({_MAX_TEXT_LENGTH:,} characters). {_REMEDY}")
    if text.startswith("<r>") and text.endswith("</r>"):
        # The library takes such a string for its own markup, unless it comes in parts.
        worksheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        worksheet.write_string(row, column, text, *style)
