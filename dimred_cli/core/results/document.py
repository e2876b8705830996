"""A result as a paper shows it. The page and the Word file both render this, and all its text is printable."""

from collections.abc import Sequence

from dimred_cli.core.frozen import frozen


@frozen
class Span:
    text: str
    bold: bool = False
    italic: bool = False


Text = Sequence[Span]


@frozen
class Paragraph:
    text: Text


@frozen
class Code:
    text: str


@frozen
class RowGroup:
    # The main rows have no label.
    label: str
    rows: Sequence[Sequence[Span]]


@frozen
class NumberedTable:
    number: int
    title: str
    header: Sequence[Span]
    groups: Sequence[RowGroup]
    # The positions of the columns of words, which wrap. The first column names the rows.
    prose: Sequence[int]
    note: Text


@frozen
class NumberedFigure:
    number: int
    # Its kind, as --plot names it.
    name: str
    title: str
    caption: str
    # The bytes of an SVG file for the page, and of a PNG file for Word.
    picture: bytes


@frozen
class WarningList:
    # Each has a code and a message.
    entries: Sequence[tuple[str, str]]


@frozen
class ReferenceList:
    entries: Sequence[Text]


Block = Paragraph | Code | NumberedTable | NumberedFigure | WarningList | ReferenceList


@frozen
class Chapter:
    heading: str
    blocks: Sequence[Block]


@frozen
class Document:
    title: str
    opening: Sequence[Block]
    chapters: Sequence[Chapter]
