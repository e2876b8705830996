"""A document as a Word file, with the same bytes each time."""

from datetime import datetime
from io import BytesIO
from typing import assert_never
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import docx
from docx.document import Document as WordFile
from docx.shared import Emu, Pt

from dimred_cli.core.results.document import (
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
from dimred_cli.output.paper.word_styles import TEXT_WIDTH, set_styles
from dimred_cli.output.paper.word_tables import add_spans, add_table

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
