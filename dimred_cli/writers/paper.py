"""From a result to a document. Every section of the report is in it, so a new one needs nothing here."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile

from dimred_cli.core import VERSION
from dimred_cli.core.document import (
    Block,
    Cell,
    Chapter,
    Code,
    Document,
    Grid,
    NumberedFigure,
    NumberedTable,
    Paragraph,
    Part,
    ReferenceList,
    RowGroup,
    Section,
    Sentence,
    Span,
    Styled,
    Text,
    WarningList,
)
from dimred_cli.core.figures import Scree
from dimred_cli.core.result import Result
from dimred_cli.core.text import printable
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.writers.numbers import cell_text, is_strong, rows_as_shown, sentence_text
from dimred_cli.writers.references import references_for
from dimred_cli.writers.terminal import width_of

# PART: Grids and sentences in APA's style.


# Wherever they appear, these columns cannot pass 1.
_BOUNDED = frozenset(
    (
        *("alpha", "omega", "ordinal alpha", "ordinal omega", "determinacy", "communality"),
        *("canonical r", "Wilks", "stability", "rmsr", "tolerance"),
    )
)
# A heading that is not here may be the user's name for a class or a factor, so it stays as it is.
_CAPITALISED = _BOUNDED | {
    *("eigenvalue", "proportion", "cumulative", "share", "items", "prior", "reason"),
    *("factor", "estimate", "low", "high", "action", "variable"),
}
_HEADINGS = {"chi2": "χ²", "p_value": "p", "rmsea": "RMSEA", "rmsr": "RMSR", "tli": "TLI", "bic": "BIC"}
# These widths are in letters.
_ROOM_FOR_NAMES = 44
_WIDTH_OF_A_NUMBER = 6
_GAP = 2
_SYMBOLS = ("p", "n", "k", "df", "F")
_SYMBOL_IN_TEXT = re.compile(r"(?<![^ (])([pnNk](?= [<=] )|F(?=\([0-9]))")


def text_of(sentence: str | Sentence, digits: int) -> str:
    if isinstance(sentence, str):
        return printable(sentence)
    numbers = [cell if isinstance(cell, str) else _number(cell, digits, bounded=False) for cell in sentence.numbers]
    return sentence_text(Sentence(sentence.template.replace("chi2", "χ²"), numbers), digits)


def with_italics(text: str) -> Text:
    """The symbols of statistics are italic."""
    return [Span(chunk, italic=at % 2 == 1) for at, chunk in enumerate(_SYMBOL_IN_TEXT.split(text)) if chunk]


def table_of(grid: Grid, number: int, title: str, note: str, digits: int) -> NumberedTable:
    if numbers := _numbers_for_names(grid):
        grid = _numbered(grid, numbers)
        key = "; ".join(f"{short} = {printable(name)}" for name, short in numbers.items())
        note = f"{key}. {note}".strip()
    header = _header(grid)
    bounded = [_is_bounded(grid, column) for column in range(len(header))]

    def spans(cells: Sequence[Cell]) -> list[Span]:
        name, *others = cells
        numbers = [Span(_number(cell, digits, own), bold=is_strong(cell)) for cell, own in zip(others, bounded[1:])]
        return [Span(cell_text(name, digits)), *numbers]

    rows = [spans(cells) for cells in rows_as_shown(grid, digits)]
    # A row beneath may mix kinds of number with its column, so each of its cells says whether it is bounded.
    beneath = [
        (label, [[Span(_number(cell, digits, bounded=False)) for cell in cells] for cells in group])
        for label, group in grid.beneath
    ]
    prose = [len(header) - 1] if grid.prose else []
    if grid.variable_labels:
        header[0] = Span("Variable and wording")
        rows = [[_worded(row[0], text), *row[1:]] for row, text in zip(rows, grid.variable_labels)]
        prose.append(0)
    groups = [RowGroup("", rows), *(RowGroup(label, group) for label, group in beneath)]
    return NumberedTable(number, printable(title), header, groups, prose, with_italics(note))


def _numbers_for_names(grid: Grid) -> dict[str, str]:
    """Factors whose names would not fit across the page are numbered, and the note says which is which."""
    # The general factor's g stays, so that the others have the same numbers in every table.
    names = [name for name in grid.header[1:] if name in grid.bounded and name != "g"]
    widths = [width_of(name) for name in names]
    if sum(widths) + _GAP * len(widths) <= _ROOM_FOR_NAMES or max(widths) <= _WIDTH_OF_A_NUMBER:
        return {}
    return {name: str(number) for number, name in enumerate(names, start=1)}


def _numbered(grid: Grid, numbers: Mapping[str, str]) -> Grid:
    def renamed(name: Cell, *cells: Cell) -> list[Cell]:
        return [f"{numbers[name]}. {name}" if isinstance(name, str) and name in numbers else name, *cells]

    return replace(
        grid,
        header=[grid.header[0], *(numbers.get(name, name) for name in grid.header[1:])],
        bounded=[numbers.get(name, name) for name in grid.bounded],
        beneath=[(label, [renamed(*row) for row in rows]) for label, rows in grid.beneath],
    )


def _worded(name: Span, variable_labels: str) -> Span:
    return Span(f"{name.text}. {printable(variable_labels)}") if variable_labels else name


def _header(grid: Grid) -> list[Span]:
    first, *others = map(printable, grid.header)
    # A confusion table is headed by the user's classes.
    if first == "actual":
        return [Span("Actual"), *map(Span, others)]
    headings = [Span(name) if name in grid.bounded else _heading(name) for name in others]
    return [_heading(first if first in _SYMBOLS else _capitalised(first)), *headings]


def _heading(name: str) -> Span:
    name = _HEADINGS.get(name, name)
    return Span(_capitalised(name) if name in _CAPITALISED else name, italic=name in _SYMBOLS)


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _is_bounded(grid: Grid, column: int) -> bool:
    return grid.header[column] in grid.bounded or (grid.header[column] in _BOUNDED and _are_small(grid, column))


def _are_small(grid: Grid, column: int) -> bool:
    """Communalities, for one, may be in the variables' units."""
    cells = (row[column] for row in grid.rows)
    values = (cell.value if isinstance(cell, Styled) else cell for cell in cells)
    return not any(isinstance(value, float) and abs(value) > 1 + 1e-9 for value in values)


def _number(cell: Cell, digits: int, bounded: bool) -> str:
    """A cell's text, with a true minus sign, and with no leading zero if it cannot pass 1."""
    text = cell_text(cell, digits)
    # A column of sizes is text by now.
    if isinstance(cell, str) and not re.fullmatch(r"-?[0-9]+\.[0-9]+(e[-+][0-9]+)?", cell):
        return text
    if bounded or (isinstance(cell, Styled) and cell.style in ("p", "p=", "bounded", "bounded index")):
        text = re.sub(r"(?<![0-9])0(?=\.)", "", text)
    return re.sub("^-", "−", text)


# PART: From a result to a document. Every section of the report is in it, so a new one needs nothing here.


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
    result: Result, pictures: Mapping[str, bytes], warnings: Sequence[AnalysisWarning], command: str, digits: int
) -> Document:
    """`pictures` holds each figure's file under its name."""
    first, *sections = result.report
    composer = _Composer(pictures, digits)
    opening = composer.blocks(first)
    chapters = []
    if warnings:
        chapters.append(Chapter("Warnings", [WarningList([(one.code, printable(one.message)) for one in warnings])]))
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
