"""From a result to a document. Every section of the report is in it, so a new one needs nothing here."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, takewhile

from dimred_cli.core.notices import Notice
from dimred_cli.core.results.document import (
    Block,
    Chapter,
    Code,
    Document,
    NumberedFigure,
    NumberedTable,
    Paragraph,
    ReferenceList,
    WarningList,
)
from dimred_cli.core.results.figures import Scree
from dimred_cli.core.results.report import Grid, Part, Section, Sentence
from dimred_cli.core.results.result import Result
from dimred_cli.core.version import VERSION
from dimred_cli.core.words import printable
from dimred_cli.output.paper.apa import table_of, text_of, with_italics
from dimred_cli.output.paper.references import references_for

# Each figure's title and caption.
_FIGURES = {
    "scree": ("Scree plot", "Eigenvalues in order. The dashed line follows the last one that was kept."),
    "scores": ("Scores", "Each point is a row, placed by its scores."),
    "biplot": ("Biplot", "Scores, with arrows for the variables' correlations with each axis (top and right scales)."),
    "loadings": (
        "Heat map of the loadings",
        "Loadings, with each variable sorted to the column where it is largest.",
    ),
    "loading-lines": ("Loadings along the spectrum", "Each line shows the loadings of one axis."),
    "associations": ("Associations", "The share of each score's variance that each column explains by itself."),
    "projection": ("Projection", "Rows, the principal axes, and a line from each row to its reconstruction."),
    "outliers": (
        "Outlier map",
        "Distance within the model (T²) against distance from it (Q). Rows past a dashed limit are outliers.",
    ),
    "curves": (
        "Criteria for the number of dimensions",
        "What each rule looked at, by k. A ring marks the rule's choice.",
    ),
}


def compose(
    result: Result, pictures: Mapping[str, bytes], notices: Sequence[Notice], command: str, digits: int
) -> Document:
    """`pictures` holds each figure's file under its name."""
    first, *sections = result.report
    composer = _Composer(pictures, digits)
    opening = composer.blocks(first)
    chapters = []
    if notices:
        chapters.append(Chapter("Warnings", [WarningList([(one.code, printable(one.message)) for one in notices])]))
    methods = printable(f"{result.methods} The analysis was run with dimred {VERSION}:")
    chapters.append(Chapter("Methods", [Paragraph(with_italics(methods)), Code(printable(command))]))
    # What a heading says in brackets is in the title of its table.
    chapters += [Chapter(printable(one.heading.partition(" (")[0]), composer.blocks(one)) for one in sections]
    chapters.append(Chapter("Figures", composer.remaining_figures()))
    if references := references_for("; ".join(_prose(chapters))):
        chapters.append(Chapter("References", [ReferenceList(references)]))
    return Document(printable(first.heading), opening, [chapter for chapter in chapters if chapter.blocks])


def _prose(chapters: Sequence[Chapter]) -> Iterator[str]:
    for block in (block for chapter in chapters for block in chapter.blocks):
        if isinstance(block, Paragraph):
            yield "".join(span.text for span in block.text)
        elif isinstance(block, NumberedTable):
            yield "".join(span.text for span in block.note)


def _introduces(part: Part) -> bool:
    return isinstance(part, str) and part.endswith(":")


def _is_remark(part: Part) -> bool:
    return isinstance(part, str | Sentence) and not _introduces(part)


class _Composer:
    """It numbers tables and figures in the order in which they are asked for."""

    def __init__(self, pictures: Mapping[str, bytes], digits: int) -> None:
        self._unused = dict(pictures)
        self._digits = digits
        self._table_numbers = count(1)
        self._figure_numbers = count(1)

    def blocks(self, section: Section) -> list[Block]:
        """A line that ends with a colon titles the grid below it, and the sentences after a grid are its note."""
        parts = list(section.parts if section.for_paper is None else section.for_paper)
        blocks: list[Block] = []
        title = section.heading
        while parts:
            part = parts.pop(0)
            if isinstance(part, Scree):
                blocks.append(self._figure("scree"))
            elif isinstance(part, Grid):
                remarks = list(takewhile(_is_remark, parts))
                del parts[: len(remarks)]
                blocks.append(self._table(part, part.title or title, remarks))
                title = f"{section.heading}, further results"
            elif _introduces(part) and parts and isinstance(parts[0], Grid):
                title = str(part).removesuffix(":")
            else:
                blocks.append(Paragraph(with_italics(text_of(part, self._digits))))
        return blocks

    def remaining_figures(self) -> list[Block]:
        return [self._figure(name) for name in list(self._unused)]

    def _table(self, grid: Grid, title: str, remarks: Sequence[Part]) -> NumberedTable:
        note = " ".join(text_of(remark, self._digits) for remark in remarks if isinstance(remark, str | Sentence))
        return table_of(grid, next(self._table_numbers), title, note, self._digits)

    def _figure(self, name: str) -> NumberedFigure:
        title, caption = _FIGURES[name]
        return NumberedFigure(next(self._figure_numbers), name, title, caption, self._unused.pop(name))
