"""An Excel workbook with a sheet for each table. Numbers are numbers, and text is never a formula."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from io import BytesIO
from itertools import chain
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.limits import MAX_SHEET_SIDE
from dimred_cli.core.table import Scalar, Table, Values
from dimred_cli.core.text import quoted
from dimred_cli.runtime.process import require_memory
from dimred_cli.runtime.streams import temporary_folder_name
from dimred_cli.writers.tables import Writer
from dimred_cli.writers.terminal import width_of, wrap

_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_TEXT_LENGTH = 32_767
# A spreadsheet keeps 15 digits, so a longer identifier must be text.
_MAX_EXACT_INTEGER = 10**15
_ROWS_MEASURED = 50
_MIN_COLUMN_WIDTH = 12
_MAX_COLUMN_WIDTH = 60
# A column whose first numbers are all smaller than this is shown with exponents.
_SMALL = 0.005
_P_VALUES = ("p_value", "bartlett_p")
# These tables equal the loadings after an orthogonal rotation, or without any.
_MAY_REPEAT_LOADINGS = ("structure", "unrotated")
# The box of the finding has lines of this many characters. Its sizes are in pixels.
_BOX_CHARACTERS = 80
_BOX_WIDTH = 640
_BOX_LINE_HEIGHT = 20
_REMEDY = "Give --out a folder, which takes tables of any size."


class Sheet(Writer[Table]):
    """A writer that keeps one table in memory, so that a table too large is refused before time goes on writing it."""

    def __init__(self, name: str, digits: int | None, is_optional: bool) -> None:
        super().__init__(Table.compact, digits)
        self.name = name
        self.is_optional = is_optional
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


def workbook_bytes(sheets: Sequence[Sheet], finding: Sequence[str], decimals: int) -> bytes:
    """Return an .xlsx file that opens on the summary, with `finding` beside it, and has no empty or repeated sheet.

    Numbers are shown with so many `decimals`. Raise DataError for a full TMPDIR or too long a text.
    """
    content = BytesIO()
    try:
        # After an error the sheets' files are still open, and Windows' refusal to delete them must not hide it.
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            book = Workbook(content, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
            # A fixed date keeps the bytes the same from run to run.
            book.set_properties({"created": datetime(2000, 1, 1)})
            bold = book.add_format({"bold": True})
            style_of = cache(lambda number_format: book.add_format({"num_format": number_format}))
            for sheet in sheets:
                if _adds_something(sheet, sheets):
                    worksheet = book.add_worksheet(sheet.name)
                    _write_header(worksheet, sheet.batches[0], bold)
                    _write_rows(worksheet, sheet, decimals, style_of)
                    if sheet.name == "summary" and sheet.is_optional:
                        _add_finding(worksheet, finding)
            book.close()
    except (OSError, FileCreateError) as error:
        raise DataError(
            f"Cannot build the workbook in {temporary_folder_name()}: {reason_of(error)}. "
            "Set TMPDIR to a folder with more room."
        ) from None
    return content.getvalue()


def _adds_something(sheet: Sheet, sheets: Sequence[Sheet]) -> bool:
    """Return whether to write a sheet. An empty or repeated table is written only if the user asked for it by name."""
    if not (sheet.batches and sheet.is_optional):
        return bool(sheet.batches)
    if sheet.name in _MAY_REPEAT_LOADINGS:
        loadings = next(other for other in sheets if other.name == "loadings")
        own, repeated = (np.array(one.batches[0].columns[1:]) for one in (sheet, loadings))
        return not np.allclose(own, repeated, rtol=1e-9, atol=0)
    return any(map(len, sheet.batches))


def _add_finding(worksheet: Worksheet, paragraphs: Sequence[str]) -> None:
    """Put the finding in a text box beside a sheet's table, where a program that reads the cells will not meet it."""
    text = "\n\n".join(paragraphs)
    lines = sum(len(wrap(line, _BOX_CHARACTERS)) for line in text.splitlines())
    worksheet.insert_textbox(1, 3, text, {"width": _BOX_WIDTH, "height": _BOX_LINE_HEIGHT * (lines + 1)})


def _number_format(name: str, values: Values, decimals: int) -> str:
    """Return the format in which a column's floats are shown, given its first values. Input columns get none."""
    if isinstance(values, pa.Array):
        return "General"
    if name in _P_VALUES:
        return '[<0.001]"< 0.001";0.000'
    largest = max((abs(value) for value in values if isinstance(value, float) and not np.isnan(value)), default=0)
    return "0.00E+00" if 0 < largest < _SMALL else f"{0:.{decimals}f}"


def _write_header(worksheet: Worksheet, first_batch: Table, bold: Format) -> None:
    """Write the columns' names in a frozen row, and make each column as wide as the text in its first rows."""
    worksheet.freeze_panes(1, 0)
    first_rows = list(first_batch.sliced(0, _ROWS_MEASURED).rows())
    for column, name in enumerate(first_batch.names):
        cells = [name, *(row[column] for row in first_rows)]
        longest = max(width_of(cell) for cell in cells if isinstance(cell, str))
        worksheet.set_column(column, column, min(_MAX_COLUMN_WIDTH, max(_MIN_COLUMN_WIDTH, longest + 2)))
        _write_text(worksheet, 0, column, name, bold)


def _write_rows(worksheet: Worksheet, sheet: Sheet, decimals: int, style_of: Callable[[str], Format]) -> None:
    """Write the rows of a sheet below its header. `style_of` gives the workbook's style for a number format."""
    first_rows = sheet.batches[0].sliced(0, _ROWS_MEASURED)
    styles = [style_of(_number_format(*column, decimals)) for column in zip(first_rows.names, first_rows.columns)]
    for row, values in enumerate(chain.from_iterable(batch.rows() for batch in sheet.batches), start=1):
        if sheet.name == "summary":
            # Each row holds another statistic.
            styles[1] = style_of(_number_format(str(values[0]), values[1:], decimals))
        for column, value in enumerate(values):
            _write_cell(worksheet, row, column, value, styles[column])


def _write_cell(worksheet: Worksheet, row: int, column: int, value: Scalar, style_of_floats: Format) -> None:
    """Write a value as a boolean, a number or text. An integer of over 15 digits is text, and None is left empty."""
    if isinstance(value, bool):
        worksheet.write_boolean(row, column, value)
    elif isinstance(value, float):
        worksheet.write_number(row, column, value, style_of_floats)
    elif isinstance(value, int) and abs(value) < _MAX_EXACT_INTEGER:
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
