"""A result as a paper shows it. The page and the Word file both render this, and all its text is printable."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from dimred_cli.core.figures import Scree

# PART: The parts of a report, which is shown as text or made into a document.


@dataclass(frozen=True)
class Styled:
    """A number in a grid that is not shown in the plain way. The styles are in output/report/numbers.py."""

    value: float | None
    style: str


# None is a blank left on purpose, and NaN is a number that is undefined.
Cell = int | float | str | Styled | None


@dataclass(frozen=True)
class Grid:
    """A small table. Its first column names the rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    # The last column is prose, which wraps.
    prose: bool = False
    # What each row's variable means, such as a question's text. It is empty if no row has any.
    variable_labels: Sequence[str] = ()
    # The columns whose numbers cannot pass 1, which a paper writes without a leading zero.
    bounded: Sequence[str] = ()
    # Only a document shows these two: a title in place of the section's heading, and labelled groups of last rows.
    title: str = ""
    beneath: Sequence[tuple[str, Sequence[Sequence[Cell]]]] = ()


@dataclass(frozen=True)
class Sentence:
    """Text whose `{}` are filled with numbers at the report's precision, and with any text of the user's."""

    template: str
    numbers: Sequence[Cell]


Part = str | Sentence | Grid | Scree


@dataclass(frozen=True)
class Section:
    heading: str
    parts: Sequence[Part] = field(default_factory=list)
    # What a document shows in place of the parts, where it has room for more than a screen has.
    for_paper: Sequence[Part] | None = None


def percents(values: Iterable[float]) -> list[Styled]:
    return [Styled(value, "percent") for value in values]


# PART: A result as a paper shows it. The page and the Word file both render this, and all its text is printable.


@dataclass(frozen=True)
class Span:
    text: str
    bold: bool = False
    italic: bool = False


Text = Sequence[Span]


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class RowGroup:
    # The main rows have no label.
    label: str
    rows: Sequence[Sequence[Span]]


@dataclass(frozen=True)
class NumberedTable:
    number: int
    title: str
    header: Sequence[Span]
    groups: Sequence[RowGroup]
    # The positions of the columns of words, which wrap. The first column names the rows.
    prose: Sequence[int]
    note: Text


@dataclass(frozen=True)
class NumberedFigure:
    number: int
    # Its kind, as --plot names it.
    name: str
    title: str
    caption: str
    # The bytes of an SVG file for the page, and of a PNG file for Word.
    picture: bytes


@dataclass(frozen=True)
class WarningList:
    # Each has a code and a message.
    entries: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class ReferenceList:
    entries: Sequence[Text]


Block = Paragraph | Code | NumberedTable | NumberedFigure | WarningList | ReferenceList


@dataclass(frozen=True)
class Chapter:
    heading: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    opening: Sequence[Block]
    chapters: Sequence[Chapter]
