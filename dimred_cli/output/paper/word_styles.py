"""The look of a Word file, as named styles that its reader can change in one place."""

from docx.document import Document as WordFile
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Pt, RGBColor

from dimred_cli.core.frozen import frozen

# Lengths are in points.
TEXT_WIDTH = 468
TABLE_FONT_SIZE = 9
_MARGIN = 72
_SERIF = "Times New Roman"
# Word and LibreOffice replace it where it is absent, or lacks a Chinese or Japanese letter.
_EAST_ASIAN = "Malgun Gothic"


@frozen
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
