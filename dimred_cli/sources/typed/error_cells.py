"""A workbook's error values, such as #DIV/0!. The library that reads sheets would give them as empty cells."""

import io
import re
import zipfile
from collections.abc import Iterator

from dimred_cli.core.errors import require_extra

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
