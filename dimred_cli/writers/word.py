"""A document as a Word file, with the same bytes each time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from typing import assert_never
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import docx
from docx.document import Document as WordFile
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Emu, Pt, RGBColor
from docx.table import Table, _Row
from docx.text.paragraph import Paragraph as WordParagraph

from dimred_cli.core.document import (
    Block,
    Code,
    Document,
    NumberedFigure,
    NumberedTable,
    Paragraph,
    ReferenceList,
    Span,
    Text,
    WarningList,
)
from dimred_cli.writers.terminal import width_of

# PART: The look of a Word file, as named styles that its reader can change in one place.


# Lengths are in points.
TEXT_WIDTH = 468
TABLE_FONT_SIZE = 9
_MARGIN = 72
_SERIF = "Times New Roman"
# Word and LibreOffice replace it where it is absent, or lacks a Chinese or Japanese letter.
_EAST_ASIAN = "Malgun Gothic"


@dataclass(frozen=True)
class _Style:
    size: float
    before: float = 0
    after: float = 6
    bold: bool = False
    italic: bool = False
    centred: bool = False
    keeps_with_next: bool = False
    hanging: float = 0
    font: str = _SERIF


_STYLES = {
    "Normal": _Style(11),
    "Title": _Style(14, after=12, bold=True, centred=True),
    "Heading 1": _Style(12, before=16, bold=True, keeps_with_next=True),
    "Caption": _Style(11, before=10, after=2, bold=True, keeps_with_next=True),
    "Caption Title": _Style(11, italic=True, keeps_with_next=True),
    "Picture": _Style(11, after=0, keeps_with_next=True),
    "Table Text": _Style(TABLE_FONT_SIZE, before=1, after=1),
    "Table Number": _Style(TABLE_FONT_SIZE, before=1, after=1),
    "Note": _Style(9, before=4, after=10),
    "Reference": _Style(11, hanging=36),
    "Command": _Style(9, font="Courier New"),
}


def element(tag: str, **attributes: str | int) -> BaseOxmlElement:
    """A piece of WordprocessingML for which python-docx has no call."""
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})


def set_styles(file: WordFile) -> None:
    page = file.sections[0]
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Pt(_MARGIN)
    for name, look in _STYLES.items():
        _set_style(file, name, look)
    file.styles["Table Number"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT


def _set_style(file: WordFile, name: str, look: _Style) -> None:
    styles = file.styles
    style = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
    # The template's own colours, borders and theme fonts would win over these settings.
    for inherited in style.element.xpath("w:rPr | w:pPr/w:pBdr"):
        inherited.getparent().remove(inherited)
    font = style.font
    font.name = look.font
    style.element.rPr.rFonts.set(qn("w:eastAsia"), _EAST_ASIAN)
    font.size = Pt(look.size)
    font.bold = look.bold
    font.italic = look.italic
    font.color.rgb = RGBColor(0, 0, 0)
    layout = style.paragraph_format
    layout.space_before = Pt(look.before)
    layout.space_after = Pt(look.after)
    layout.line_spacing = 1
    layout.keep_with_next = look.keeps_with_next
    layout.left_indent = Pt(look.hanging)
    layout.first_line_indent = Pt(-look.hanging)
    if look.centred:
        layout.alignment = WD_ALIGN_PARAGRAPH.CENTER


# PART: A table in Word, with horizontal rules only and a header that repeats on each page.


# Widths are in points. They allow for the wider font that stands in where Times New Roman is absent.
_LETTER = 0.62 * TABLE_FONT_SIZE
_CELL_MARGIN = 3
_PADDING = 2 * _CELL_MARGIN + 5
_NARROWEST_PROSE = 130
_WIDEST_COLUMN = 160
# A table of more rows than this may break across pages.
_MAX_KEPT_TOGETHER = 20


def add_spans(paragraph: WordParagraph, text: Text) -> None:
    for span in text:
        run = paragraph.add_run(span.text)
        if span.bold:
            run.bold = True
        if span.italic:
            run.italic = True


def add_table(file: WordFile, table: NumberedTable) -> None:
    """Columns that do not fit continue below, beside the rows' names again."""
    widths = [_least_width(table, column) for column in range(len(table.header))]
    for at, columns in enumerate(_groups_that_fit(widths)):
        if at:
            file.add_paragraph(f"Table {table.number} (continued)", "Caption")
        _add_columns(file, table, _filling_the_page({column: widths[column] for column in columns}, table.prose))


def _least_width(table: NumberedTable, column: int) -> float:
    """A heading may wrap between its words."""
    cells = [row[column].text for group in table.groups for row in group.rows]
    widest = max(map(width_of, [*cells, *table.header[column].text.split(" ")]))
    return min(_PADDING + _LETTER * widest, _NARROWEST_PROSE if column in table.prose else _WIDEST_COLUMN)


def _groups_that_fit(widths: Sequence[float]) -> list[list[int]]:
    groups = [[0]]
    for column in range(1, len(widths)):
        if sum(widths[other] for other in groups[-1]) + widths[column] > TEXT_WIDTH:
            groups.append([0])
        groups[-1].append(column)
    return groups


def _filling_the_page(widths: dict[int, float], prose: Sequence[int]) -> dict[int, float]:
    """The room that is left goes to the columns of words, or else to all."""
    growing = [column for column in widths if column in prose] or list(widths)
    share = (TEXT_WIDTH - sum(widths.values())) / len(growing)
    return {column: width + share if column in growing else width for column, width in widths.items()}


def _add_columns(file: WordFile, table: NumberedTable, widths: dict[int, float]) -> None:
    grid = file.add_table(0, len(widths))
    grid.autofit = False
    margins = element("tblCellMar")
    margins.extend(element(side, w=Pt(_CELL_MARGIN).twips, type="dxa") for side in ("left", "right"))
    grid._tbl.tblPr.insert_element_before(margins, "w:tblLook")
    for column, width in zip(grid.columns, widths.values()):
        column.width = Pt(width)
    names = ["Table Text" if column == 0 or column in table.prose else "Table Number" for column in widths]
    # Looking a style up by its name for each cell would take most of the time.
    styles = [file.styles[name].style_id for name in names]
    is_short = sum(len(group.rows) for group in table.groups) <= _MAX_KEPT_TOGETHER
    header = _add_row(grid, [table.header[column] for column in widths], styles, keeps_with_next=True)
    header._tr.get_or_add_trPr().append(element("tblHeader"))
    _rule(header, "top", "bottom")
    last = header
    for group in table.groups:
        if group.label:
            label = _add_row(grid, [Span(group.label, italic=True)], styles, keeps_with_next=True)
            label.cells[0].merge(label.cells[-1])
            _rule(label, "top")
        for cells in group.rows:
            last = _add_row(grid, [cells[column] for column in widths], styles, is_short or bool(group.label))
    if last is not header:
        _rule(last, "bottom")
        for cell in last.cells:
            cell.paragraphs[0].paragraph_format.keep_with_next = bool(table.note)


def _add_row(grid: Table, spans: Sequence[Span], styles: Sequence[str], keeps_with_next: bool) -> _Row:
    row: _Row = grid.add_row()
    row._tr.get_or_add_trPr().append(element("cantSplit"))
    for cell, span, style in zip(row.cells, spans, styles):
        paragraph = cell.paragraphs[0]
        paragraph._p.style = style
        if keeps_with_next:
            paragraph.paragraph_format.keep_with_next = True
        add_spans(paragraph, [span])
    return row


def _rule(row: _Row, *sides: str) -> None:
    for cell in row._tr.tc_lst:
        borders = element("tcBorders")
        borders.extend(element(side, val="single", sz=6, space=0, color="000000") for side in sides)
        cell.get_or_add_tcPr().append(borders)


# PART: A document as a Word file, with the same bytes each time.


_FIXED_DATE = datetime(2000, 1, 1)
# In points. It leaves room on the page for a heading, a title and a note.
_TALLEST_PICTURE = 520
_LONGEST_PROPERTY = 255


def word_bytes(document: Document) -> bytes:
    file = docx.Document()
    set_styles(file)
    properties = file.core_properties
    properties.title = document.title[:_LONGEST_PROPERTY]
    properties.author = properties.comments = ""
    properties.created = properties.modified = _FIXED_DATE
    file.add_paragraph(document.title, "Title")
    for block in document.opening:
        _add_block(file, block)
    for chapter in document.chapters:
        file.add_paragraph(chapter.heading, "Heading 1")
        for block in chapter.blocks:
            _add_block(file, block)
    saved = BytesIO()
    file.save(saved)
    return _undated(saved)


def _add_block(file: WordFile, block: Block) -> None:
    match block:
        case Paragraph():
            add_spans(file.add_paragraph(), block.text)
        case Code():
            file.add_paragraph(block.text, "Command")
        case NumberedTable():
            _add_label(file, f"Table {block.number}", block.title)
            add_table(file, block)
            _add_note(file, block.note)
        case NumberedFigure():
            _add_label(file, f"Figure {block.number}", block.title)
            _add_picture(file, block)
            _add_note(file, [Span(block.caption)])
        case WarningList():
            for code, message in block.entries:
                add_spans(file.add_paragraph(), [Span(code, bold=True), Span(f" {message}")])
        case ReferenceList():
            for entry in block.entries:
                add_spans(file.add_paragraph(style="Reference"), entry)
        case _:
            assert_never(block)


def _add_label(file: WordFile, number: str, title: str) -> None:
    file.add_paragraph(number, "Caption")
    file.add_paragraph(title, "Caption Title")


def _add_note(file: WordFile, note: Text) -> None:
    if note:
        add_spans(file.add_paragraph(style="Note"), [Span("Note.", italic=True), Span(" "), *note])


def _add_picture(file: WordFile, figure: NumberedFigure) -> None:
    picture = file.add_paragraph(style="Picture").add_run().add_picture(BytesIO(figure.picture))
    scale = min(1, Pt(TEXT_WIDTH) / picture.width, Pt(_TALLEST_PICTURE) / picture.height)
    picture.width = Emu(round(scale * picture.width))
    picture.height = Emu(round(scale * picture.height))
    # A screen reader says this.
    picture._inline.docPr.set("descr", figure.caption)


def _undated(saved: BytesIO) -> bytes:
    """The same archive, without the time at which each member was written."""
    undated = BytesIO()
    with ZipFile(saved) as source, ZipFile(undated, "w") as archive:
        for name in source.namelist():
            archive.writestr(ZipInfo(name), source.read(name), ZIP_DEFLATED)
    return undated.getvalue()
