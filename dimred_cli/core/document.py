"""The model of a report: one `Document`, whose sections are each meant for a terminal, a page, a Word file or several.

The three have different readers. The analyst at a terminal needs the checks and the next command. A page is for a
colleague who wants the finding, and a Word file is part of a paper. "On paper" means on a page or in a Word file. Text
is stored as it came, and each writer escapes it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from typing import Literal, NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.figures import Scree
from dimred_cli.core.phrases import Phrase, Text, phrase

# The number of decimals in a report, unless --digits gives another.
REPORT_DIGITS = 3

# writers/numbers.py says how each style is written.
NumberStyle = Literal["plain", "index", "size", "whole", "tenths", "short", "percent", "p", "p="]


class Medium(Flag):
    """Where a report is read. A notebook shows what a terminal does."""

    TERMINAL = auto()
    PAGE = auto()
    WORD = auto()
    PAPER = PAGE | WORD
    ALL = TERMINAL | PAPER


class Number(NamedTuple):
    """A number in a sentence or a table, with how it is to be written."""

    value: float | None
    style: NumberStyle = "plain"
    # The number cannot exceed 1, so it has no leading zero on paper.
    bounded: bool = False
    bold: bool = False


class Variable(str):
    """The name of a variable, which a writer may show with its label."""


class Hint(str):
    """Advice about flags, which only a terminal shows."""


class Flags(Hint):
    """Flags for the reader to copy, which a terminal therefore keeps on one line."""


# None is a blank left on purpose, and NaN is a number that is undefined.
Cell = int | float | Text | Number | None


class Column(NamedTuple):
    """The heading of one column of a `ReportTable`, and how the column is set."""

    heading: Text
    # Names and prose are aligned to the left, as the first column always is. Only the last column may be prose.
    kind: Literal["numbers", "names", "prose"] = "numbers"
    # The column's numbers cannot exceed 1, so they have no leading zero on paper.
    bounded: bool = False
    # The heading is an axis's name, which a number replaces on paper if such names are too wide for the page.
    may_be_numbered: bool = False
    # On paper, a heading above those of all the neighbouring columns that have the same one.
    spanner: Text = ""


# Some columns of a table, each with its cells.
Columns = list[tuple[Column, Iterable[Cell]]]


@dataclass(frozen=True)
class ReportTable:
    """A small table for people to read."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    # The table's title, if the heading of its section does not serve.
    caption: Text = ""
    notes: Sequence[Text] = ()
    # Rows of other statistics below a rule, whose first cells stand for all the columns of names. Only for paper.
    footer: Sequence[Sequence[Cell]] = ()

    @classmethod
    def of(
        cls, columns: Iterable[tuple[Column, Iterable[Cell]]], caption: Text = "", notes: Sequence[Text] = ()
    ) -> "ReportTable":
        """Return a table from each column with its cells. It has as many rows as its shortest column."""
        headings, cells = zip(*columns)
        return cls(headings, list(zip(*cells)), caption, notes)


class ReportFigure(NamedTuple):
    """The place of a figure in a report. The name is a key of `Result.figures`."""

    name: str
    caption: Text
    note: Text
    # A scree plot comes with its data, so that a terminal can draw it in characters. It draws no other figure.
    scree: Scree | None = None


Block = Text | ReportTable | ReportFigure


class Section(NamedTuple):
    """A heading and the paragraphs, tables and figures below it. In a Word file the heading is its table's title."""

    heading: Text
    blocks: Sequence[Block]
    media: Medium = Medium.ALL
    # The paragraph that stands for the heading in a Word file, where every table must be cited in the text.
    lead: Text = ""


@dataclass(frozen=True)
class Document:
    """A whole report."""

    title: Text
    # The paragraphs that every medium opens with.
    finding: Sequence[Text]
    sections: Sequence[Section]
    # The paragraphs of the methods section, which is shown only on paper.
    methods: Sequence[Text] = ()
    # The labels of those variables that have one, such as the text of a question, by name.
    labels: Mapping[str, str] = field(default_factory=dict)

    def with_sections(self, *sections: Section) -> "Document":
        """Return the document with more sections at its end."""
        return replace(self, sections=[*self.sections, *sections])

    def sections_for(self, medium: Medium) -> list[Section]:
        """Return the non-empty sections that belong in this medium: the terminal, a page or a Word file."""
        return [section for section in self.sections if medium in section.media and section.blocks]


def percents(values: Iterable[float]) -> list[Number]:
    """Return proportions as cells that are written as percentages."""
    return [Number(value, "percent") for value in values]


def sizes(values: Iterable[float]) -> list[Number]:
    """Return cells for numbers in the data's own units, which may be tiny or huge."""
    return [Number(value, "size") for value in values]


def coefficients(values: Iterable[float]) -> list[Number]:
    """Return cells for numbers that cannot exceed 1, such as correlations."""
    return [Number(value, bounded=True) for value in values]


def axis_columns(names: Iterable[str], bounded: bool = True, spanner: Text = "") -> list[Column]:
    """Return a column for each named axis. `bounded` says that they hold correlations or the like."""
    return [Column(name, bounded=bounded, may_be_numbered=True, spanner=spanner) for name in names]


def bounded_column(heading: Text, values: Iterable[float]) -> Column:
    """Return a column that a paper prints without leading zeros, unless some value exceeds 1 in size."""
    return Column(heading, bounded=not any(abs(value) > 1 + 1e-9 for value in values))


def chi2_test(chi2: float, df: float | None, p_value: float) -> Phrase:
    """Return the outcome of a test as APA writes it, such as "χ²(36) = 904.10, p < .001"."""
    return phrase("χ²({df}) = {chi2:,.2f}, *p* {p}", df=df, chi2=chi2, p=Number(p_value, "p="))


def range_in_words(values: Array, bounded: bool = False) -> Phrase:
    """Return the lowest and the highest of the values that are defined, as in "0.21 to 0.84"."""
    low, high = (Number(extreme.reduce(values), bounded=bounded) for extreme in (np.fmin, np.fmax))
    return phrase("{low} to {high}", low=low, high=high)
