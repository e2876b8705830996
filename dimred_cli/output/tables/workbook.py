"""A workbook with a sheet for each table. Numbers are numbers, and text is never a formula."""

from collections.abc import Sequence
from datetime import datetime
from io import BytesIO
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.table import Table
from dimred_cli.core.words import quoted
from dimred_cli.output.tables.writers import Writer
from dimred_cli.output.terminal import width_of
from dimred_cli.system.resources import require_memory

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_576, 16_384, 32_767
# A spreadsheet keeps 15 digits, so a longer identifier must be text.
_LARGEST_INTEGER = 10**15
_REMEDY = "Give --out a folder, which takes tables of any size."


class Sheet(Writer):
    """Holds its blocks, so that a table too large is refused before any time is spent on writing it."""

    def __init__(self, name: str, digits: int | None) -> None:
        super().__init__(Table.compact, digits)
        self.name, self.rows = name, 0
        self.blocks: list[Table] = []

    def write(self, encoded: Table) -> None:
        self.blocks.append(encoded)
        self.rows += len(encoded)
        if self.rows >= _MOST_ROWS:
            raise DataError(f"The {self.name} table has more rows than a sheet holds ({_MOST_ROWS:,}). {_REMEDY}")
        if len(encoded.names) > _MOST_COLUMNS:
            raise DataError(f"The {self.name} table has more columns than a sheet holds ({_MOST_COLUMNS:,}). {_REMEDY}")
        require_memory(4 * self.rows * len(encoded.names), f"The {self.name} sheet", _REMEDY)


def workbook_bytes(sheets: Sequence[Sheet]) -> bytes:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    content = BytesIO()
    try:
        with TemporaryDirectory() as folder:
            book = Workbook(content, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
            # A fixed date keeps the bytes the same from run to run.
            book.set_properties({"created": datetime(2000, 1, 1)})
            bold = book.add_format({"bold": True})
            for sheet in sheets:
                if sheet.blocks:
                    _fill(book.add_worksheet(sheet.name), sheet, bold)
            book.close()
    except (OSError, FileCreateError) as error:
        raise DataError(
            f"Cannot build the workbook in {gettempdir()}: {reason_of(error)}. Set TMPDIR to a folder with more room."
        ) from None
    return content.getvalue()


def _fill(page: Any, sheet: Sheet, bold: Any) -> None:
    first = sheet.blocks[0]
    page.freeze_panes(1, 0)
    for column, cells in enumerate(zip(first.names, *first.sliced(0, 50).rows())):
        longest = max((width_of(cell) for cell in cells if isinstance(cell, str)), default=0)
        page.set_column(column, column, min(60, max(12, longest + 2)))
        _write_text(page, 0, column, cells[0], bold)
    for row, values in enumerate((values for block in sheet.blocks for values in block.rows()), 1):
        for column, value in enumerate(values):
            if isinstance(value, bool):
                page.write_boolean(row, column, value)
            elif isinstance(value, float) or (isinstance(value, int) and abs(value) < _LARGEST_INTEGER):
                page.write_number(row, column, value)
            elif value not in (None, ""):
                _write_text(page, row, column, str(value))


def _write_text(page: Any, row: int, column: int, text: str, *style: Any) -> None:
    if len(text) > _LONGEST_TEXT:
        raise DataError(f"{quoted(text)} is longer than a cell holds ({_LONGEST_TEXT:,} characters). {_REMEDY}")
    if text.startswith("<r>") and text.endswith("</r>"):
        # The library takes such a string for its own markup, unless it comes in parts.
        page.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        page.write_string(row, column, text, *style)
