"""A document as a Word file, with the same bytes each time. All lengths are in points."""

from collections.abc import Callable, Iterable, Sequence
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
from docx.table import Table, _Row
from docx.text.paragraph import Paragraph

from dimred_cli.core.document import Block, Document, ReportFigure, ReportTable
from dimred_cli.core.text import printable
from dimred_cli.writers.paper import (
    FIGURE_CAPTIONS,
    Span,
    header_spans,
    label_counter,
    methods_spans,
    note_spans,
    paper_sections,
    prose_columns,
    reference_list,
    row_groups,
    sentence_spans,
)
from dimred_cli.writers.terminal import width_of

_FIXED_DATE = datetime(2000, 1, 1)
_MAX_PROPERTY_LENGTH = 255
# Word and LibreOffice replace this font where it is absent, or lacks a Chinese or Japanese letter.
_EAST_ASIAN_FONT = "Malgun Gothic"

_PAGE_MARGIN = 72
_TEXT_WIDTH = 468
# This leaves room on the page for a heading, a title and a note.
_MAX_PICTURE_HEIGHT = 520

_TABLE_FONT_SIZE = 9
# This allows for the wider font that stands in where Times New Roman is absent.
_CHARACTER_WIDTH = 0.62 * _TABLE_FONT_SIZE
_CELL_MARGIN = 3
_CELL_PADDING = 2 * _CELL_MARGIN + 5
# A column that would need more than this wraps instead.
_PROSE_WRAP_WIDTH = 130
_OTHER_WRAP_WIDTH = 160
# A table of more rows than this may break across pages.
_MAX_ROWS_KEPT_TOGETHER = 20


class _Style(NamedTuple):
    """The font and the spacing of one paragraph style."""

    size: float
    before: float = 0
    after: float = 6
    bold: bool = False
    italic: bool = False
    alignment: WD_ALIGN_PARAGRAPH | None = None
    keep_with_next: bool = False
    hanging_indent: float = 0
    font: str = "Times New Roman"


# All formatting is in named styles, so that the file's reader can change it in one place.
_STYLES = {
    "Normal": _Style(11),
    "Title": _Style(14, after=12, bold=True, alignment=WD_ALIGN_PARAGRAPH.CENTER),
    "Heading 1": _Style(12, before=16, bold=True, keep_with_next=True),
    "Caption": _Style(11, before=10, after=2, bold=True, keep_with_next=True),
    "Caption Title": _Style(11, italic=True, keep_with_next=True),
    "Picture": _Style(11, after=0, keep_with_next=True),
    "Table Text": _Style(_TABLE_FONT_SIZE, before=1, after=1),
    "Table Number": _Style(_TABLE_FONT_SIZE, before=1, after=1, alignment=WD_ALIGN_PARAGRAPH.RIGHT),
    "Note": _Style(9, before=4, after=10),
    "Reference": _Style(11, hanging_indent=36),
    "Command": _Style(9, font="Courier New"),
}


def word_bytes(document: Document) -> bytes:
    """Return the document as a .docx file."""
    first, *sections = paper_sections(document)
    next_label = label_counter()
    file = _new_file(first.heading)
    file.add_paragraph(first.heading, "Title")
    for block in first.blocks:
        _add_block(file, block, document, next_label)
    if document.warnings:
        file.add_paragraph("Warnings", "Heading 1")
        for warning in document.warnings:
            _add_spans(file.add_paragraph(), [Span(warning.code, bold=True), Span(f" {printable(warning.message)}")])
    if document.methods:
        file.add_paragraph("Methods", "Heading 1")
        _add_spans(file.add_paragraph(), methods_spans(document))
        file.add_paragraph(printable(document.command), "Command")
    for section in sections:
        file.add_paragraph(section.heading, "Heading 1")
        for block in section.blocks:
            _add_block(file, block, document, next_label)
    if references := reference_list(document):
        file.add_paragraph("References", "Heading 1")
        for entry in references:
            _add_spans(file.add_paragraph(style="Reference"), entry)
    return _save_without_timestamps(file)


def _new_file(title: str) -> WordFile:
    """Return an empty Word file with its margins, styles and properties set."""
    file = docx.Document()
    page = file.sections[0]
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Pt(_PAGE_MARGIN)
    for name, options in _STYLES.items():
        _set_style(file, name, options)
    properties = file.core_properties
    properties.title = title[:_MAX_PROPERTY_LENGTH]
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
    font.italic = options.italic
    font.color.rgb = RGBColor(0, 0, 0)
    layout = style.paragraph_format
    layout.space_before = Pt(options.before)
    layout.space_after = Pt(options.after)
    layout.line_spacing = 1
    layout.keep_with_next = options.keep_with_next
    layout.left_indent = Pt(options.hanging_indent)
    layout.first_line_indent = Pt(-options.hanging_indent)
    layout.alignment = options.alignment


def _save_without_timestamps(file: WordFile) -> bytes:
    """Return the file's ZIP archive, without the time at which each member was written."""
    saved = BytesIO()
    file.save(saved)
    copy = BytesIO()
    with ZipFile(saved) as source, ZipFile(copy, "w") as archive:
        for name in source.namelist():
            archive.writestr(ZipInfo(name), source.read(name), ZIP_DEFLATED)
    return copy.getvalue()


def _add_block(file: WordFile, block: Block, document: Document, next_label: Callable[[str], str]) -> None:
    """Add one block of the document to the file. `next_label` numbers the tables and the figures."""
    match block:
        case ReportTable():
            label = next_label("Table")
            _add_caption(file, label, block.caption)
            _add_table(file, block, label, document.digits)
            _add_note(file, note_spans(block, document.digits))
        case ReportFigure(name):
            title, note = FIGURE_CAPTIONS[name]
            _add_caption(file, next_label("Figure"), title)
            _add_picture(file, document.pictures[name], note)
            _add_note(file, [Span(note)])
        case _:
            _add_spans(file.add_paragraph(), sentence_spans(block, document.digits))


def _add_spans(paragraph: Paragraph, spans: Iterable[Span]) -> None:
    """Append spans of text to a paragraph, in bold or italics as they are marked."""
    for span in spans:
        run = paragraph.add_run(span.text)
        if span.bold:
            run.bold = True
        if span.italic:
            run.italic = True


def _add_caption(file: WordFile, label: str, title: str) -> None:
    """Append a caption: a label such as "Table 1", and then its title."""
    file.add_paragraph(label, "Caption")
    file.add_paragraph(title, "Caption Title")


def _add_note(file: WordFile, note: Sequence[Span]) -> None:
    """Append the note beneath a table or figure, if there is one."""
    if note:
        _add_spans(file.add_paragraph(style="Note"), [Span("Note.", italic=True), Span(" "), *note])


def _add_picture(file: WordFile, png: bytes, alt_text: str) -> None:
    """Add a picture, shrunk to fit the page if need be."""
    picture = file.add_paragraph(style="Picture").add_run().add_picture(BytesIO(png))
    scale = min(1, Pt(_TEXT_WIDTH) / picture.width, Pt(_MAX_PICTURE_HEIGHT) / picture.height)
    picture.width = Emu(round(scale * picture.width))
    picture.height = Emu(round(scale * picture.height))
    picture._inline.docPr.set("descr", alt_text)


def _add_table(file: WordFile, table: ReportTable, label: str, digits: int) -> None:
    """Add a table. Columns that do not fit across the page continue below, beside the rows' names again."""
    header = header_spans(table)
    groups = row_groups(table, digits)
    prose = prose_columns(table)
    widths = [
        _min_width(heading, [row[column] for _, rows in groups for row in rows], column in prose)
        for column, heading in enumerate(header)
    ]
    for position, columns in enumerate(_split_columns(widths)):
        if position > 0:
            file.add_paragraph(f"{label} (continued)", "Caption")
        names = ["Table Text" if column == 0 or column in prose else "Table Number" for column in columns]
        _fill_table(
            _new_table(file, _stretch_to_page({column: widths[column] for column in columns}, prose)),
            [header[column] for column in columns],
            [(heading, [[row[column] for column in columns] for row in rows]) for heading, rows in groups],
            # Looking a style up by its name for each cell would take most of the time.
            style_ids=[file.styles[name].style_id for name in names],
            has_note=bool(table.notes),
        )


def _min_width(heading: Span, cells: Sequence[Span], is_prose: bool) -> float:
    """Return the width that a column needs, up to the limit at which its cells wrap. Its heading may wrap too."""
    longest = max(map(width_of, [*(cell.text for cell in cells), *heading.text.split(" ")]))
    return min(_CELL_PADDING + _CHARACTER_WIDTH * longest, _PROSE_WRAP_WIDTH if is_prose else _OTHER_WRAP_WIDTH)


def _split_columns(widths: Sequence[float]) -> list[list[int]]:
    """Return the columns' positions in groups that fit across the page. Each group begins with the first column."""
    groups = [[0]]
    for column in range(1, len(widths)):
        if sum(widths[other] for other in groups[-1]) + widths[column] > _TEXT_WIDTH:
            groups.append([0])
        groups[-1].append(column)
    return groups


def _stretch_to_page(widths: dict[int, float], prose: Sequence[int]) -> list[float]:
    """Return the columns' widths, with the page's spare room shared among the prose columns, or else among all."""
    growing = [column for column in widths if column in prose] or list(widths)
    share = (_TEXT_WIDTH - sum(widths.values())) / len(growing)
    return [width + share if column in growing else width for column, width in widths.items()]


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


def _fill_table(
    table: Table,
    header: Sequence[Span],
    groups: Sequence[tuple[str, Sequence[Sequence[Span]]]],
    style_ids: Sequence[str],
    has_note: bool,
) -> None:
    """Add a header that repeats on each page and the groups of rows to an empty table, with horizontal rules only."""
    is_short = sum(len(rows) for _, rows in groups) <= _MAX_ROWS_KEPT_TOGETHER
    header_row = _add_row(table, header, style_ids, keep_with_next=True)
    header_row._tr.get_or_add_trPr().append(_element("tblHeader"))
    _add_borders(header_row, "top", "bottom")
    last_row = None
    for heading, rows in groups:
        if heading:
            heading_row = _add_row(table, [Span(heading, italic=True)], style_ids, keep_with_next=True)
            heading_row.cells[0].merge(heading_row.cells[-1])
            _add_borders(heading_row, "top")
        for cells in rows:
            last_row = _add_row(table, cells, style_ids, keep_with_next=is_short or bool(heading))
    if last_row is not None:
        _add_borders(last_row, "bottom")
        for cell in last_row.cells:
            cell.paragraphs[0].paragraph_format.keep_with_next = has_note


def _add_row(table: Table, spans: Sequence[Span], style_ids: Sequence[str], keep_with_next: bool) -> _Row:
    """Add a row with one span in each cell, which no page break may split, and return it."""
    row: _Row = table.add_row()
    row._tr.get_or_add_trPr().append(_element("cantSplit"))
    for cell, span, style_id in zip(row.cells, spans, style_ids):
        paragraph = cell.paragraphs[0]
        paragraph._p.style = style_id
        if keep_with_next:
            paragraph.paragraph_format.keep_with_next = True
        _add_spans(paragraph, [span])
    return row


def _add_borders(row: _Row, *sides: str) -> None:
    """Draw a line along these sides of each cell in a row."""
    for cell in row._tr.tc_lst:
        borders = _element("tcBorders")
        borders.extend(_element(side, val="single", sz=6, space=0, color="000000") for side in sides)
        cell.get_or_add_tcPr().append(borders)


def _element(tag: str, **attributes: str | int) -> BaseOxmlElement:
    """Return an element of WordprocessingML, for a feature that python-docx has no call for."""
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
