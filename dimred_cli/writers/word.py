"""A document as a Word file, with the same bytes each time. All lengths are in points."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from io import BytesIO
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import docx
from docx.document import Document as WordFile
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Emu, Pt, RGBColor
from docx.table import Table, _Cell, _Row
from docx.text.paragraph import Paragraph as WordParagraph

from dimred_cli.writers.paper import Grid, Layout, Paragraph, Picture, Span, Spans, plain_text, spanner_runs
from dimred_cli.writers.terminal import width_of
from dimred_cli.writers.text import split_columns

_FIXED_DATE = datetime(2000, 1, 1)
_MAX_PROPERTY_LENGTH = 255
# Word and LibreOffice replace this font where it is absent, or lacks a Chinese or Japanese letter.
_EAST_ASIAN_FONT = "Malgun Gothic"

# The page is A4.
_PAGE_WIDTH, _PAGE_HEIGHT = 595, 842
_PAGE_MARGIN = 72
_TEXT_WIDTH = _PAGE_WIDTH - 2 * _PAGE_MARGIN
_MAX_PICTURE_WIDTH = 400
_MAX_PICTURE_HEIGHT = 520

_TABLE_FONT_SIZE = 9
# A digit of Times New Roman is half as wide as the font is high, and a Korean letter is twice as wide as a digit.
_CHARACTER_WIDTH = 0.52 * _TABLE_FONT_SIZE
_CELL_MARGIN = 3
_CELL_PADDING = 2 * _CELL_MARGIN + 2
# A column of text may be squeezed to this width, and then wraps.
_WRAP_WIDTH = 90
# A table of more rows than this may break across pages.
_MAX_ROWS_KEPT_TOGETHER = 36
# The thickness of a table's rules, in eighths of a point.
_RULE, _THIN_RULE = 6, 2


class _Style(NamedTuple):
    """The font and the spacing of one paragraph style."""

    size: float
    before: float = 0
    after: float = 6
    bold: bool = False
    alignment: WD_ALIGN_PARAGRAPH | None = None
    keep_with_next: bool = False
    hanging_indent: float = 0
    font: str = "Times New Roman"


# All formatting is in named styles, so that the file's reader can change it in one place.
_STYLES = {
    "Normal": _Style(11),
    "Title": _Style(14, after=12, bold=True, alignment=WD_ALIGN_PARAGRAPH.CENTER),
    "Heading 1": _Style(12, before=16, bold=True, keep_with_next=True),
    "Finding": _Style(11),
    "Warning": _Style(11),
    "Caption": _Style(11, before=10, after=4, keep_with_next=True),
    "Picture": _Style(11, after=0, alignment=WD_ALIGN_PARAGRAPH.CENTER, keep_with_next=True),
    "Table Text": _Style(_TABLE_FONT_SIZE, before=1, after=1),
    "Table Number": _Style(_TABLE_FONT_SIZE, before=1, after=1, alignment=WD_ALIGN_PARAGRAPH.RIGHT),
    "Table Spanner": _Style(_TABLE_FONT_SIZE, before=1, after=1, alignment=WD_ALIGN_PARAGRAPH.CENTER),
    "Note": _Style(9, before=4, after=10),
    "Reference": _Style(11, hanging_indent=36),
    "Command": _Style(9, font="Courier New"),
}


def word_bytes(layout: Layout) -> bytes:
    """Return a document as a .docx file."""
    file = _new_file(plain_text(layout.spans(layout.document.title)), layout.language)
    elements = list(layout.elements())
    for element, following in zip(elements, [*elements[1:], None]):
        match element:
            case Paragraph(style, spans):
                _add_spans(file.add_paragraph(style=style), spans)
            case Picture():
                _add_picture(file, element)
            case Grid():
                _add_table(file, element, has_note=isinstance(following, Paragraph) and following.style == "Note")
    return _save_without_timestamps(file)


def _new_file(title: str, language: str) -> WordFile:
    """Return an empty Word file with its margins, styles and properties set."""
    file = docx.Document()
    page = file.sections[0]
    page.page_width, page.page_height = Pt(_PAGE_WIDTH), Pt(_PAGE_HEIGHT)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Pt(_PAGE_MARGIN)
    for name, options in _STYLES.items():
        _set_style(file, name, options)
    if language == "ko":
        file.styles.element.xpath("w:docDefaults//w:lang")[0].set(qn("w:eastAsia"), "ko-KR")
    properties = file.core_properties
    properties.title = title[:_MAX_PROPERTY_LENGTH]
    properties.language = language
    properties.author = properties.comments = ""
    properties.created = properties.modified = _FIXED_DATE
    return file


def _set_style(file: WordFile, name: str, options: _Style) -> None:
    """Create or redefine a paragraph style of the document."""
    styles = file.styles
    style = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
    # The template's own colours, borders and theme fonts would override these settings.
    for inherited in style.element.xpath("w:rPr | w:pPr/w:pBdr"):
        inherited.getparent().remove(inherited)
    font = style.font
    font.name = options.font
    style.element.rPr.rFonts.set(qn("w:eastAsia"), _EAST_ASIAN_FONT)
    font.size = Pt(options.size)
    font.bold = options.bold
    font.color.rgb = RGBColor(0, 0, 0)
    layout = style.paragraph_format
    layout.space_before = Pt(options.before)
    layout.space_after = Pt(options.after)
    layout.line_spacing = 1
    layout.keep_with_next = options.keep_with_next
    layout.left_indent = Pt(options.hanging_indent)
    layout.first_line_indent = Pt(-options.hanging_indent)
    layout.alignment = options.alignment
    # Word would otherwise put a space between a Korean letter and a Latin letter or a digit, as in 8개.
    for automatic_space in ("autoSpaceDE", "autoSpaceDN"):
        style.element.pPr.insert_element_before(_element(automatic_space, val=0), "w:spacing")


def _save_without_timestamps(file: WordFile) -> bytes:
    """Return the file's ZIP archive, without the time at which each member was written."""
    saved = BytesIO()
    file.save(saved)
    copy = BytesIO()
    with ZipFile(saved) as source, ZipFile(copy, "w") as archive:
        for name in source.namelist():
            archive.writestr(ZipInfo(name), source.read(name), ZIP_DEFLATED)
    return copy.getvalue()


def _add_spans(paragraph: WordParagraph, spans: Iterable[Span]) -> None:
    """Append spans of text to a paragraph, in bold or italics as they are marked."""
    for span in spans:
        run = paragraph.add_run(span.text)
        if span.bold:
            run.bold = True
        if span.italic:
            run.italic = True


def _add_picture(file: WordFile, picture: Picture) -> None:
    """Add a picture, shrunk to fit the page if need be."""
    shape = file.add_paragraph(style="Picture").add_run().add_picture(BytesIO(picture.content))
    scale = min(1, Pt(_MAX_PICTURE_WIDTH) / shape.width, Pt(_MAX_PICTURE_HEIGHT) / shape.height)
    shape.width = Emu(round(scale * shape.width))
    shape.height = Emu(round(scale * shape.height))
    shape._inline.docPr.set("descr", picture.description)


def _add_table(file: WordFile, grid: Grid, has_note: bool) -> None:
    """Add a table. Columns that do not fit across the page continue below, beside the rows' names again."""
    least, wanted = zip(*(_column_widths(grid, column) for column in range(len(grid.header))))
    parts = split_columns(least, _TEXT_WIDTH, grid.stub_width)
    for columns in parts:
        part = grid.subset(columns)
        table = _new_table(file, _stretch_to_page([least[at] for at in columns], [wanted[at] for at in columns]))
        # Looking a style up by its name for each cell would take most of the time.
        style_ids = [file.styles["Table Text" if is_text else "Table Number"].style_id for is_text in part.is_text]
        is_last = columns is parts[-1]
        _fill_table(table, part, style_ids, keep_with_next=has_note and is_last)
        if not (has_note and is_last):
            file.add_paragraph(style="Table Text")


def _column_widths(grid: Grid, column: int) -> tuple[float, float]:
    """Return the least width that a column needs, and the width at which neither its cells nor its heading wrap."""
    heading = plain_text(grid.header[column])
    rows = grid.rows if column < grid.stub_width and grid.stub_width > 1 else [*grid.rows, *grid.footer]
    cells = [plain_text(row[column]) for row in rows]

    def width(texts: Iterable[str]) -> float:
        return _CELL_PADDING + _CHARACTER_WIDTH * max(map(width_of, texts))

    least = width([*cells, *heading.split(" ")])
    return min(least, _WRAP_WIDTH) if grid.is_text[column] else least, width([*cells, heading])


def _stretch_to_page(least: Sequence[float], wanted: Sequence[float]) -> list[float]:
    """Return the columns' widths. The spare room goes first to the columns that would wrap, and then to all alike."""
    spare = _TEXT_WIDTH - sum(least)
    shortfall = sum(wanted) - sum(least)
    if shortfall > spare > 0:
        return [low + (high - low) * spare / shortfall for low, high in zip(least, wanted)]
    return [width + (spare - shortfall) / len(wanted) for width in wanted]


def _new_table(file: WordFile, widths: Sequence[float]) -> Table:
    """Add a table with columns of these widths and no rows, and return it."""
    table = file.add_table(0, len(widths))
    table.autofit = False
    margins = _element("tblCellMar")
    margins.extend(_element(side, w=Pt(_CELL_MARGIN).twips, type="dxa") for side in ("left", "right"))
    table._tbl.tblPr.insert_element_before(margins, "w:tblLook")
    for column, width in zip(table.columns, widths):
        column.width = Pt(width)
    return table


def _fill_table(table: Table, grid: Grid, style_ids: Sequence[str], keep_with_next: bool) -> None:
    """Add a header that repeats on each page, the rows and the footer to an empty table, with horizontal rules only."""
    headers = []
    if any(grid.spanners):
        headers.append(_add_row(table, [[]] * len(style_ids), style_ids, keep_with_next=True))
        cells = list(headers[0].cells)
        for spanner, width in spanner_runs(grid.spanners):
            merged, cells = cells[0].merge(cells[width - 1]), cells[width:]
            merged.paragraphs[0].style = "Table Spanner"
            _add_spans(merged.paragraphs[0], spanner)
            _add_rules([merged], top=_RULE, bottom=_THIN_RULE if spanner else 0)
    headers.append(_add_row(table, grid.header, style_ids, keep_with_next=True))
    _add_rules(headers[-1].cells, top=_RULE if len(headers) == 1 else 0, bottom=_RULE)
    for header in headers:
        header._tr.get_or_add_trPr().append(_element("tblHeader"))

    rows = [*grid.rows, *grid.footer]
    for at, spans in enumerate(rows):
        is_last = at == len(rows) - 1
        stays = len(rows) <= _MAX_ROWS_KEPT_TOGETHER or at >= len(grid.rows) - 1
        row = _add_row(table, spans, style_ids, keep_with_next if is_last else stays)
        top = _THIN_RULE if 0 < at < len(grid.rows) and grid.starts_group(spans) else 0
        first_ruled = 0
        if at >= len(grid.rows):
            row.cells[0].merge(row.cells[grid.stub_width - 1])
            top = _RULE if at == len(grid.rows) else 0
            first_ruled = grid.stub_width - 1
        if top or is_last:
            _add_rules(row.cells[first_ruled:], top, _RULE if is_last else 0)


def _add_row(table: Table, cells: Sequence[Spans], style_ids: Sequence[str], keep_with_next: bool) -> _Row:
    """Add a row with these cells, which no page break may split, and return it."""
    row: _Row = table.add_row()
    row._tr.get_or_add_trPr().append(_element("cantSplit"))
    for cell, spans, style_id in zip(row.cells, cells, style_ids):
        paragraph = cell.paragraphs[0]
        paragraph._p.style = style_id
        if keep_with_next:
            paragraph.paragraph_format.keep_with_next = True
        _add_spans(paragraph, spans)
    return row


def _add_rules(cells: Iterable[_Cell], top: int, bottom: int) -> None:
    """Draw lines of these thicknesses above and below each cell. A thickness of 0 is no line."""
    sides = {"top": top, "bottom": bottom}
    for cell in cells:
        borders = _element("tcBorders")
        borders.extend(
            _element(side, val="single", sz=size, space=0, color="000000") for side, size in sides.items() if size
        )
        cell._tc.get_or_add_tcPr().append(borders)


def _element(tag: str, **attributes: str | int) -> BaseOxmlElement:
    """Return an element of WordprocessingML, for a feature that python-docx has no call for."""
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
