"""A sheet is rewritten as text, so that its titles, units and totals are handled as a CSV file's are."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from dimred_cli.core.errors import UsageError, require_extra
from dimred_cli.core.options import Options
from dimred_cli.core.text import named, quoted
from dimred_cli.readers.csv import open_stream
from dimred_cli.readers.source import Source, require_room_for_workbook
from dimred_cli.readers.spss import reading_as
from dimred_cli.readers.streams import HeldText
from dimred_cli.runtime.location import Location

# PART: A workbook's error values, such as #DIV/0!. The library that reads sheets would give them as empty cells.


_XLS_START = b"\xd0\xcf\x11\xe0"
_XLSX_ERROR_TYPE = rb""" t=["']e["'](?=[^<>]*>)"""
_ODS_ERROR_TAG = rb'<table:table-cell [^<>]*value-type="error"[^<>]*>'
_ODS_VALUE = rb' (?:office|calcext):(?:value-type|value|string-value)="[^"]*"'


def with_errors_as_text(workbook: bytes) -> bytes:
    """Return an .xlsx or .ods file in which each error cell is a text cell. Any other file comes back as it is."""
    if not workbook.startswith(b"PK"):
        return workbook
    rewritten = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as original:
        changed = dict(_changed_members(original))
        if not changed:
            return workbook
        with zipfile.ZipFile(rewritten, "w") as copy:
            for name in original.namelist():
                copy.writestr(name, changed.get(name) or original.read(name))
    return rewritten.getvalue()


def _changed_members(archive: zipfile.ZipFile) -> Iterator[tuple[str, bytes]]:
    for name in archive.namelist():
        if name == "content.xml":
            content, errors = re.subn(_ODS_ERROR_TAG, _as_ods_text_tag, archive.read(name))
        elif name.lower().endswith(".xml"):
            content, errors = re.subn(_XLSX_ERROR_TYPE, b' t="str"', archive.read(name))
        else:
            continue
        if errors:
            yield name, content


def _as_ods_text_tag(tag: re.Match[bytes]) -> bytes:
    """Without a value of its own, a text cell is read as the text that it shows."""
    without_value = re.sub(_ODS_VALUE, b"", tag[0])
    return without_value.replace(b"<table:table-cell", b'<table:table-cell office:value-type="string"')


def xls_errors(workbook: bytes, sheet: str) -> Iterator[tuple[int, int, str]]:
    """Yield the row, column and text of each error cell in an .xls file, which is binary and cannot be rewritten."""
    if not workbook.startswith(_XLS_START):
        return
    require_extra("formats", "xlrd", "Reading an .xls file")
    import xlrd

    book = xlrd.open_workbook(
        file_contents=workbook, on_demand=True, logfile=io.StringIO(), ignore_workbook_corruption=True
    )
    for row, cells in enumerate(book.sheet_by_name(sheet).get_rows()):
        for column, cell in enumerate(cells):
            if cell.ctype == xlrd.XL_CELL_ERROR:
                yield row, column, xlrd.error_text_from_code.get(cell.value, "#VALUE!")


# PART: A sheet is rewritten as text, so that its titles, units and totals are handled as a CSV file's are.


if TYPE_CHECKING:
    import pandas as pd

# A cell is text, a number or a date. An empty one is "".
_Rows = list[list[object]]


def open_workbook(location: Location, options: Options) -> Source:
    require_extra("formats", "python_calamine", f"Reading {location}")
    import pandas as pd

    require_room_for_workbook(location)
    with reading_as("a workbook", location), location.open() as file:
        content = with_errors_as_text(file.read())
        with pd.ExcelFile(io.BytesIO(content), engine="calamine") as book:
            sheets = book.sheet_names
            sheet = _chosen_sheet(sheets, options.sheet, location) if options.sheet else _first_visible(book)
            rows = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False).to_numpy().tolist()
        for row, column, error in xls_errors(content, sheet):
            rows[row][column] = error
    rows = _without_margin(rows)
    text_options = replace(options, delimiter="\t", decimal=options.decimal or _decimal_mark(rows))
    source = open_stream(HeldText(location.path, _as_text(rows)), text_options, unit="row")
    if len(sheets) == 1:
        return source
    notes = (f"sheet {quoted(sheet)} of {len(sheets)}", *source.metadata.notes)
    return replace(source, metadata=replace(source.metadata, notes=notes))


def _first_visible(book: "pd.ExcelFile") -> str:
    from python_calamine import SheetVisibleEnum

    hidden = {sheet.name for sheet in book.book.sheets_metadata if sheet.visible != SheetVisibleEnum.Visible}
    visible = [name for name in book.sheet_names if name not in hidden]
    return (visible or book.sheet_names)[0]


def _chosen_sheet(sheets: list[str], asked: str | int, location: Location) -> str:
    """Return the sheet with that name, or else the one with that number."""
    by_number = {str(number): name for number, name in enumerate(sheets, 1)}
    by_name = {name.casefold(): name for name in sheets}
    sheet = (by_number | by_name).get(str(asked).casefold())
    if sheet is None:
        raise UsageError(f"--sheet: {location} has no sheet {quoted(str(asked))}. It has {named(sheets, 12)}.")
    return sheet


def _without_margin(rows: _Rows) -> _Rows:
    """Return the rows without the empty columns on their left, since a table often starts in column B."""
    margin = min((_first_filled(row) for row in rows if set(row) != {""}), default=0)
    return [row[margin:] for row in rows]


def _first_filled(row: list[object]) -> int:
    return next(at for at, cell in enumerate(row) if cell != "")


def _decimal_mark(rows: _Rows) -> str | None:
    """A cell that is a number is written with a point, so only a sheet of text cells can have another mark."""
    has_fractions = any(isinstance(cell, float) for row in rows[:300] for cell in row)
    return "." if has_fractions else None


def _as_text(rows: _Rows) -> bytes:
    text = io.StringIO()
    # The writer quotes a cell for a carriage return only if that is part of its line ending.
    writer = csv.writer(text, delimiter="\t", lineterminator="\r\n")
    writer.writerows(map(_cell_text, row) for row in rows)
    return text.getvalue().encode()


def _cell_text(cell: object) -> str:
    is_date = hasattr(cell, "year")
    return str(cell).removesuffix(" 00:00:00") if is_date else str(cell)
