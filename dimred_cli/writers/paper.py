"""The layout that HTML pages and Word files share (together called paper): order, captions and typography.

English follows APA style, and Korean the customs of theses.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from typing import Literal, NamedTuple

from dimred_cli.core import VERSION
from dimred_cli.core.document import (
    REPORT_DIGITS,
    Block,
    Cell,
    Document,
    Hint,
    Medium,
    Number,
    ReportFigure,
    ReportTable,
    Section,
    Variable,
)
from dimred_cli.core.phrases import Phrase, Text, Wording, joined, load_translations, phrase
from dimred_cli.core.text import printable, without_stems
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.writers.numbers import UNDEFINED, format_cell, format_rows, is_bold
from dimred_cli.writers.references import cited_works
from dimred_cli.writers.terminal import width_of
from dimred_cli.writers.text import scree_lines

# These warnings are not repeated on paper, since the text states the same facts or they concern only the files.
_STATED_WARNINGS = (
    *("missing-rows", "missing-labels", "constant-column", "empty-column", "no-structure", "weak-factor"),
    *("missing-font", "stale-output"),
)
# These widths are in characters.
_MAX_WIDTH_OF_AXIS_NAMES = 44
_NUMBER_WIDTH = 6
_COLUMN_SPACING = 2


class Span(NamedTuple):
    """A run of printable text in one type style."""

    text: str
    bold: bool = False
    italic: bool = False


Spans = list[Span]
Style = Literal["Title", "Heading 1", "Finding", "Normal", "Warning", "Caption", "Note", "Command", "Plot", "Reference"]


class Paragraph(NamedTuple):
    """A paragraph or a heading, with the name of its style."""

    style: Style
    spans: Spans


class Grid(NamedTuple):
    """A table whose cells have been typeset. Every row has a cell for each column."""

    # Whether each column holds text, which is aligned to the left and may wrap.
    is_text: Sequence[bool]
    spanners: Sequence[Spans]
    header: Sequence[Spans]
    rows: Sequence[Sequence[Spans]]
    footer: Sequence[Sequence[Spans]]

    @property
    def stub_width(self) -> int:
        """The number of leading columns of text, which name the rows. A footer's first cell spans them."""
        return len(list(takewhile(bool, self.is_text)))

    def subset(self, columns: Sequence[int]) -> "Grid":
        """Return the table with only the columns at these positions."""
        spanners, header, *rows = ([row[at] for at in columns] for row in (self.spanners, self.header, *self.rows))
        footer = [[row[at] for at in columns] for row in self.footer]
        return Grid([self.is_text[at] for at in columns], spanners, header, rows, footer)

    def starts_group(self, row: Sequence[Spans]) -> bool:
        """Return whether a row is the first of a group, in a table where only such rows have a first cell."""
        return bool(row[0]) and not all(other[0] for other in self.rows)


class Picture(NamedTuple):
    """The image file of a figure, with the figure's name and a description for those who cannot see it."""

    name: str
    content: bytes
    description: str


Element = Paragraph | Grid | Picture


@dataclass
class Layout:
    """The typesetting of one document for a page, a Word file or a notebook, which shows a terminal's sections."""

    document: Document
    medium: Medium
    digits: int = REPORT_DIGITS
    language: str = "en"
    warnings: Sequence[AnalysisWarning] = ()
    # The command line that reproduces the run.
    command: str = ""
    # The function that returns a named figure's image file, or None if the result lacks that figure.
    draw: Callable[[str], bytes | None] = lambda name: None

    def __post_init__(self) -> None:
        self._counts: Counter[type] = Counter()
        self._translations = load_translations(self.language)
        self._labels = dict(zip(self.document.labels, without_stems(list(self.document.labels.values()))))

    def elements(self) -> Iterator[Element]:
        """Yield the whole document in order. A paper has its methods before its results, and a page after them."""
        document = self.document
        sections = document.sections_for(self.medium)
        yield self._paragraph("Title", document.title)
        if self.medium is Medium.WORD:
            yield self._paragraph("Heading 1", phrase("Summary"))
        yield from self.finding()
        yield from self._warning_paragraphs()
        if self.medium is Medium.WORD:
            yield from self._methods()
            if sections:
                yield self._paragraph("Heading 1", phrase("Results"))
        for section in sections:
            yield from self._section(section)
        if self.medium is Medium.PAGE:
            yield from self._methods()
        if self.medium in Medium.PAPER and (works := cited_works(self._english_wording(sections))):
            yield self._paragraph("Heading 1", phrase("References"))
            for work in works:
                spans = [Span(text, italic=at % 2 == 1) for at, text in enumerate(work.split("*"))]
                yield Paragraph("Reference", spans)

    def finding(self) -> list[Paragraph]:
        """Return the opening paragraphs. They show variables by label, since no table has explained the names yet."""
        return [
            Paragraph("Finding", self.spans(text, with_labels=True))
            for text in self.document.finding
            if self._shows(text)
        ]

    def spans(self, text: Text, with_labels: bool = False) -> Spans:
        """Return a text in the layout's language. Only dimred's own wording and numbers are restyled.

        `with_labels` puts a variable's label, if it has one, in place of its name.
        """
        spans = []
        italic = False
        for part in text.parts(self._translations) if isinstance(text, Phrase) else [text]:
            if isinstance(part, Wording):
                for at, words in enumerate(part.split("*")):
                    italic ^= at > 0
                    spans.append(Span(words, italic=italic))
            elif isinstance(part, Variable):
                name = printable(self._labels[part].removesuffix(".") if with_labels and part in self._labels else part)
                spans.append(Span(f"“{name}”" if " " in name else name))
            else:
                spans.append(Span(_apa_text(part, format_cell(part, self.digits))))
        runs = groupby((span for span in spans if span.text), key=lambda span: span.italic)
        return [Span("".join(span.text for span in run), italic=italic) for italic, run in runs]

    def _paragraph(self, style: Style, text: Text) -> Paragraph:
        """Return a text as a paragraph in this style."""
        return Paragraph(style, self.spans(text))

    def _shows(self, block: Block) -> bool:
        """Return whether the medium shows a block, which paper does unless it is advice about flags."""
        return self.medium is Medium.TERMINAL or not isinstance(block, Hint)

    def _warning_paragraphs(self) -> Iterator[Paragraph]:
        """Yield the warnings. Paper has only those that its text does not state, without their advice about flags."""
        for warning in self.warnings:
            message = warning.message
            if self.medium in Medium.PAPER:
                if warning.code in _STATED_WARNINGS:
                    continue
                sentences = re.split(r"(?<=\.) ", message)
                message = " ".join(one for one in sentences if not re.search(r"(?<![^ ])--[a-z]", one)) or message
            label = self.spans(phrase("Warning ({code}):", code=warning.code))
            yield Paragraph("Warning", [*_in_bold(label), Span(f" {printable(message)}")])

    def _methods(self) -> Iterator[Paragraph]:
        """Yield the methods section, which ends with the command line."""
        yield self._paragraph("Heading 1", phrase("Methods"))
        yield from (self._paragraph("Normal", text) for text in self.document.methods)
        yield self._paragraph("Normal", phrase("The analysis was run with dimred {version}:", version=VERSION))
        yield self._paragraph("Command", self.command)

    def _section(self, section: Section) -> Iterator[Element]:
        """Yield a section's paragraphs, tables and figures. In Word it has no heading, and the text cites them."""
        lead = [section.lead] if section.lead and self.medium is Medium.WORD else []
        blocks = [(block, self._content(block)) for block in (*lead, *section.blocks) if self._shows(block)]
        blocks = [(block, content) for block, content in blocks if content]
        if blocks and self.medium is not Medium.WORD:
            yield self._paragraph("Heading 1", section.heading)
        labels = [self._next_label(content) for _, content in blocks]
        for at, (block, content) in enumerate(blocks):
            assert content
            if isinstance(block, ReportTable | ReportFigure):
                yield from self._captioned(block, content, labels[at], section.heading)
            elif following := list(takewhile(bool, labels[at + 1 :])):
                *start, last = self.spans(block)
                reference = self.spans(phrase("{sentence} ({labels}).", sentence="", labels=joined(following, ", ")))
                yield Paragraph("Normal", [*start, last._replace(text=last.text.removesuffix(".")), *reference])
            else:
                yield content

    def _content(self, block: Block) -> Element | None:
        """Return a block without any caption or note, or None for a figure that cannot be drawn."""
        match block:
            case ReportTable():
                return self._grid(block)
            case ReportFigure(scree=scree) if self.medium is Medium.TERMINAL:
                return Paragraph("Plot", [Span("\n".join(scree_lines(scree, self.digits)))]) if scree else None
            case ReportFigure():
                image = self.draw(block.name)
                return Picture(block.name, image, plain_text(self.spans(block.note))) if image else None
            case _:
                return self._paragraph("Normal", block)

    def _next_label(self, content: Element | None) -> Text:
        """Return a label such as "Table 1" for a table or a figure in a Word file, and "" for anything else."""
        if self.medium is not Medium.WORD or isinstance(content, Paragraph):
            return ""
        kind = type(content)
        self._counts[kind] += 1
        if isinstance(content, Grid):
            return phrase("Table {number}", number=self._counts[kind])
        return phrase("Figure {number}", number=self._counts[kind])

    def _captioned(
        self, block: ReportTable | ReportFigure, content: Element, label: Text, heading: Text
    ) -> list[Element]:
        """Return a table or a figure with its caption and its note. A caption never repeats the heading above it."""
        title = self.spans(block.caption or heading)
        if not label:
            caption = [] if title == self.spans(heading) else title
        elif self.language == "ko":
            caption = _in_bold([*self.spans(label), Span(" "), *title])
        else:
            caption = [*_in_bold(self.spans(label)), Span("\n"), *(span._replace(italic=True) for span in title)]
        notes = (
            [block.note] if isinstance(block, ReportFigure) else [*_axis_key(block), *filter(self._shows, block.notes)]
        )
        if label and notes:
            notes.insert(0, phrase("*Note.*"))
        above = [Paragraph("Caption", caption)] if caption else []
        below = [self._paragraph("Note", joined(notes))] if notes and not isinstance(content, Paragraph) else []
        is_caption_below = label and self.language == "ko" and isinstance(content, Picture)
        return [content, *above, *below] if is_caption_below else [*above, content, *below]

    def _grid(self, table: ReportTable) -> Grid:
        """Return a table with its cells typeset, and with numbers for the names of axes if those are too wide."""
        columns = table.columns
        numbers = _axis_numbers(table)
        is_text = [at == 0 or column.kind != "numbers" for at, column in enumerate(columns)]
        header = [
            self.spans(str(numbers[column.heading]) if column.may_be_numbered and numbers else column.heading)
            for column in columns
        ]
        rows = [[f"{numbers[first]}. {first}" if first in numbers else first, *others] for first, *others in table.rows]
        blanks = [None] * (len(list(takewhile(bool, is_text))) - 1)
        # A footer holds other statistics than the columns above it, so each of its numbers says whether it is bounded.
        footer = [[first, *blanks, *others, *[None] * len(columns)][: len(columns)] for first, *others in table.footer]
        return Grid(
            is_text=is_text,
            spanners=[self.spans(column.spanner) for column in columns],
            header=header,
            rows=self._cells(rows, [column.bounded for column in columns]),
            footer=[row for own in footer for row in self._cells([own], [False] * len(columns))],
        )

    def _cells(self, rows: Sequence[Sequence[Cell]], bounded: Sequence[bool]) -> list[list[Spans]]:
        """Return the typeset cells of some rows. `bounded` says of each column whether its numbers cannot exceed 1."""

        def spans(cell: Cell, text: str, is_bounded: bool) -> Spans:
            if isinstance(cell, Phrase):
                return self.spans(cell)
            if isinstance(cell, Variable) and cell in self._labels:
                text += f". {printable(self.document.labels[cell])}"
            return [Span(_apa_text(cell, text, is_bounded), is_bold(cell))] if text else []

        return [list(map(spans, cells, texts, bounded)) for cells, texts in zip(rows, format_rows(rows, self.digits))]

    def _english_wording(self, sections: Iterable[Section]) -> str:
        """Return the English text of the finding, the methods and these sections, in which to look for citations."""
        texts: list[object] = [*self.document.finding, *self.document.methods]
        for block in (block for section in sections for block in section.blocks):
            texts += [*block.notes, *(row[0] for row in block.rows)] if isinstance(block, ReportTable) else [block]
        return "; ".join(str(text) for text in texts if isinstance(text, Phrase))


def plain_text(spans: Iterable[Span]) -> str:
    """Return the text of consecutive spans, without their styles."""
    return "".join(span.text for span in spans)


def spanner_runs(spanners: Sequence[Spans]) -> list[tuple[Spans, int]]:
    """Return each heading that spans neighbouring columns, with their number. It is empty over any other columns."""
    return [(spanner, len(list(run))) for spanner, run in groupby(spanners)]


def _in_bold(spans: Iterable[Span]) -> Spans:
    """Return the spans in bold type."""
    return [span._replace(bold=True) for span in spans]


def _axis_numbers(table: ReportTable) -> dict[Cell, int]:
    """Return the number that stands for each axis in a table's header, or no numbers if the axes' names fit there."""
    names = [str(column.heading) for column in table.columns if column.may_be_numbered]
    widths = list(map(width_of, names))
    if sum(widths) + _COLUMN_SPACING * len(widths) <= _MAX_WIDTH_OF_AXIS_NAMES or max(widths) <= _NUMBER_WIDTH:
        return {}
    return {name: number for number, name in enumerate(dict.fromkeys(names), start=1)}


def _axis_key(table: ReportTable) -> list[Text]:
    """Return the note that explains the numbers in a table's header, unless its first column explains them all."""
    numbers = _axis_numbers(table)
    if numbers.keys() <= {row[0] for row in table.rows}:
        return []
    return [f"{'; '.join(f'{number} = {name}' for name, number in numbers.items())}."]


def _apa_text(cell: Cell, text: str, bounded: bool = False) -> str:
    """Return a cell's `text` in APA style: a number has a true minus sign, and no leading zero if it is bounded."""
    if isinstance(cell, str):
        return text
    if bounded or (isinstance(cell, Number) and (cell.bounded or cell.style in ("p", "p="))):
        text = re.sub(r"(?<![0-9])0(?=\.)", "", text)
    return "—" if text == UNDEFINED else re.sub("^-", "−", text)
