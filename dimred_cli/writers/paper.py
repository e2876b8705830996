"""What the HTML and Word writers share: the titles, numbering and typography of a paper in APA style."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from dimred_cli.core.document import Block, Cell, Document, Number, ReportTable, Section, Sentence
from dimred_cli.core.text import printable
from dimred_cli.writers.numbers import format_cell, format_rows, format_sentence, is_bold
from dimred_cli.writers.references import cited_works
from dimred_cli.writers.terminal import width_of

# The title and the note of each figure.
FIGURE_CAPTIONS = {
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

# These widths are in characters.
_MAX_WIDTH_OF_FACTOR_NAMES = 44
_NUMBER_WIDTH = 6
_COLUMN_SPACING = 2
_SYMBOL = re.compile(r"(?<![^ (])([pnNk](?= [<=] )|F(?=\([0-9]))")
# The methods paragraph also holds the user's text, such as a condition "n < 5", so only dimred's own phrases match.
_SYMBOL_IN_METHODS = re.compile(r"((?<=\.[0-9]{2}, )p(?= [<=] 1?\.[0-9]{3})|(?<=The tests used )n(?= = ))")


class Span(NamedTuple):
    """A run of printable text in one type style."""

    text: str
    bold: bool = False
    italic: bool = False


def paper_sections(document: Document) -> list[Section]:
    """Return the document's sections as HTML and Word show them: with printable headings, and every table captioned.

    A section with nothing to show is left out, except the first, whose heading is the title.
    """
    first, *others = [
        Section(printable(section.paper_heading or section.heading), list(_paper_blocks(section)))
        for section in document.sections
    ]
    return [first, *(section for section in others if section.blocks)]


def label_counter() -> Callable[[str], str]:
    """Return a function that numbers each kind of thing in turn: "Table" gives "Table 1", then "Table 2"."""
    counts: Counter[str] = Counter()

    def next_label(kind: str) -> str:
        counts[kind] += 1
        return f"{kind} {counts[kind]}"

    return next_label


def sentence_spans(sentence: str | Sentence, digits: int) -> list[Span]:
    """Return a paragraph as spans. A `Sentence`'s template and numbers are set in APA style, and plain text is not."""
    if isinstance(sentence, str):
        return [Span(printable(sentence))]
    start, *continuations = sentence.template.replace("chi2", "χ²").split("{}")
    spans = _italicize_symbols(start)
    for value, continuation in zip(sentence.values, continuations):
        text = _apa_text(value, format_cell(value, digits))
        spans += [Span(text)] if isinstance(value, str) else _italicize_symbols(text)
        spans += _italicize_symbols(continuation)
    return _merge_spans(spans)


def methods_spans(document: Document) -> list[Span]:
    """Return the methods paragraph as spans, with the p and n of its tests in italics."""
    return _italicize_alternately(_SYMBOL_IN_METHODS.split(printable(document.methods)))


def header_spans(table: ReportTable) -> list[Span]:
    """Return the heading of each column of a table."""
    spans = []
    for column in table.columns:
        title = column.name[:1].upper() + column.name[1:] if column.title is None else column.title
        spans.append(Span(printable(title), italic=column.italic))
    if table.variable_labels:
        spans[0] = Span("Variable and label")
    return spans


def row_groups(table: ReportTable, digits: int) -> list[tuple[str, list[list[Span]]]]:
    """Return a table's cells as pairs of a heading and rows: the main rows, with no heading, and then the footer's."""
    rows = _row_spans(table.rows, [column.bounded for column in table.columns], digits)
    for row, label in zip(rows, table.variable_labels):
        if label:
            row[0] = Span(f"{row[0].text}. {printable(label)}")
    # A footer holds other statistics than the column above it, so each of its numbers says whether it is bounded.
    unbounded = [False] * len(table.columns)
    return [("", rows), *((heading, _row_spans(group, unbounded, digits)) for heading, group in table.footer)]


def prose_columns(table: ReportTable) -> list[int]:
    """Return the positions of the columns that hold sentences, which wrap."""
    positions = [0] if table.variable_labels else []
    return [*positions, len(table.columns) - 1] if table.ends_in_prose else positions


def note_spans(table: ReportTable, digits: int) -> list[Span]:
    """Return all the notes of a table as the spans of one paragraph."""
    spans = [span for note in table.notes for span in (Span(" "), *sentence_spans(note, digits))]
    return _merge_spans(spans[1:])


def reference_list(document: Document) -> list[list[Span]]:
    """Return the spans of each work that the methods paragraph or a section below it cites."""
    texts = [document.methods]
    for section in paper_sections(document)[1:]:
        for block in section.blocks:
            sentences = block.notes if isinstance(block, ReportTable) else [block]
            texts += [format_sentence(one, document.digits) for one in sentences if isinstance(one, str | Sentence)]
    return [_italicize_alternately(work.split("*")) for work in cited_works("; ".join(texts))]


def _paper_blocks(section: Section) -> Iterator[Block]:
    """Yield a section's blocks for HTML and Word. A table without a caption gets one from the section's heading."""
    default_caption = section.heading
    for block in section.blocks if section.paper_blocks is None else section.paper_blocks:
        if isinstance(block, ReportTable):
            yield _number_wide_factors(replace(block, caption=printable(block.caption or default_caption)))
            default_caption = f"{section.heading}, further results"
        else:
            yield block


def _number_wide_factors(table: ReportTable) -> ReportTable:
    """Return the table with numbers for its factors' names, and a note that explains them, if the names won't fit."""
    names = [column.name for column in table.columns if column.may_be_numbered]
    widths = [width_of(name) for name in names]
    if sum(widths) + _COLUMN_SPACING * len(widths) <= _MAX_WIDTH_OF_FACTOR_NAMES or max(widths) <= _NUMBER_WIDTH:
        return table
    numbers: dict[Cell, int] = {name: number for number, name in enumerate(names, start=1)}
    key = "; ".join(f"{number} = {name}" for name, number in numbers.items())
    columns = [one._replace(title=str(numbers[one.name])) if one.may_be_numbered else one for one in table.columns]
    footer = [
        (heading, [[f"{numbers[name]}. {name}" if name in numbers else name, *cells] for name, *cells in rows])
        for heading, rows in table.footer
    ]
    return replace(table, columns=columns, footer=footer, notes=[f"{key}.", *table.notes])


def _row_spans(rows: Sequence[Sequence[Cell]], bounded: Sequence[bool], digits: int) -> list[list[Span]]:
    """Return a span for each cell of the rows. `bounded` says of each column whether its numbers cannot exceed 1."""
    return [
        [
            Span(_apa_text(cell, text, is_bounded), is_bold(cell))
            for cell, text, is_bounded in zip(cells, texts, bounded)
        ]
        for cells, texts in zip(rows, format_rows(rows, digits))
    ]


def _apa_text(cell: Cell, text: str, bounded: bool = False) -> str:
    """Return a cell's `text` in APA style: a number has a true minus sign, and no leading zero if it is bounded."""
    if isinstance(cell, str):
        return text
    if bounded or (isinstance(cell, Number) and (cell.bounded or cell.style in ("p", "p="))):
        text = re.sub(r"(?<![0-9])0(?=\.)", "", text)
    return re.sub("^-", "−", text)


def _italicize_symbols(text: str) -> list[Span]:
    """Return the text as spans, in which a symbol such as the p of "p < .001" is italic."""
    return _italicize_alternately(_SYMBOL.split(text))


def _italicize_alternately(texts: Sequence[str]) -> list[Span]:
    """Return a `Span` for each text that is not empty. Counting the empty ones too, every second one is italic."""
    return [Span(text, italic=position % 2 == 1) for position, text in enumerate(texts) if text]


def _merge_spans(spans: Sequence[Span]) -> list[Span]:
    """Return the spans with neighbours of the same style joined into one."""
    runs = groupby(spans, key=lambda span: (span.bold, span.italic))
    return [Span("".join(span.text for span in run), *style) for style, run in runs]
