"""A table in Word, with horizontal rules only and a header that repeats on each page."""

from collections.abc import Sequence

from docx.document import Document as WordFile
from docx.shared import Pt
from docx.table import Table, _Row
from docx.text.paragraph import Paragraph

from dimred_cli.core.results.document import NumberedTable, Span, Text
from dimred_cli.output.paper.word_styles import TABLE_FONT_SIZE, TEXT_WIDTH, element
from dimred_cli.output.terminal import width_of

# Widths are in points. They allow for the wider font that stands in where Times New Roman is absent.
_LETTER = 0.62 * TABLE_FONT_SIZE
_CELL_MARGIN = 3
_PADDING = 2 * _CELL_MARGIN + 5
_NARROWEST_PROSE = 130
_WIDEST_COLUMN = 160
# A table of more rows than this may break across pages.
_MOST_KEPT_TOGETHER = 20


def add_spans(paragraph: Paragraph, text: Text) -> None:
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
    is_short = sum(len(group.rows) for group in table.groups) <= _MOST_KEPT_TOGETHER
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
