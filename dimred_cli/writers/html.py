"""A document as HTML: a page that needs no other file, or the same markup as a fragment for a notebook."""

import re
from collections.abc import Callable, Iterable, Sequence
from html import escape
from importlib.resources import files

from dimred_cli.core.document import REPORT_DIGITS, Block, Document, ReportFigure, ReportTable, Section
from dimred_cli.core.text import printable
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.writers.paper import (
    FIGURE_CAPTIONS,
    Span,
    header_spans,
    label_counter,
    methods_spans,
    note_spans,
    paper_sections,
    prose_columns,
    reference_list,
    row_groups,
    sentence_spans,
)
from dimred_cli.writers.text import scree_lines

_PIXELS_PER_POINT = 1.4
# The page has an empty icon, because a browser would otherwise ask the server for one.
_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
{style}</style>
</head>
<body class="dimred-page">
<main class="dimred">
{body}
</main>
</body>
</html>
"""
# Without the last two classes, Jupyter and MathJax would typeset whatever lies between two dollar signs.
_NOTEBOOK = """\
<div class="dimred tex2jax_ignore mathjax_ignore">
<style>
{style}</style>
{body}
</div>"""


def page_html(document: Document) -> str:
    """Return the document as a whole HTML file, with its style sheet and its figures inside."""
    title = escape(printable(document.sections[0].heading))
    return _PAGE.format(title=title, style=_style_sheet(), body=_body_html(document))


def notebook_html(
    sections: Sequence[Section], warnings: Iterable[AnalysisWarning] = (), digits: int = REPORT_DIGITS
) -> str:
    """Return a report as one HTML element for a notebook. Its only figure is the scree plot, drawn in characters."""
    return _NOTEBOOK.format(style=_style_sheet(), body=_body_html(Document(sections, list(warnings), digits)))


def _style_sheet() -> str:
    """Return the text of page.css."""
    return files("dimred_cli.writers").joinpath("page.css").read_text("utf-8")


def _body_html(document: Document) -> str:
    """Return the markup of the title, the introduction, the warnings, the methods, the results and the references."""
    first, *sections = paper_sections(document)
    next_label = label_counter()
    lines = [f"<h1>{escape(first.heading)}</h1>", *(_block_html(block, document, next_label) for block in first.blocks)]
    if document.warnings:
        items = "".join(
            f"<li><code>{one.code}</code> {escape(printable(one.message))}</li>" for one in document.warnings
        )
        lines += _section_html("Warnings", [f"<ul>{items}</ul>"], ' class="warnings"')
    if document.methods:
        command = f'<pre class="command"><code>{escape(printable(document.command))}</code></pre>'
        lines += _section_html("Methods", [f"<p>{_spans_html(methods_spans(document))}</p>", command])
    for section in sections:
        lines += _section_html(section.heading, [_block_html(block, document, next_label) for block in section.blocks])
    if references := reference_list(document):
        lines += _section_html("References", [f'<p class="reference">{_spans_html(entry)}</p>' for entry in references])
    return "\n".join(lines)


def _section_html(heading: str, content: Sequence[str], attributes: str = "") -> list[str]:
    """Return the lines of a section element around `content`, which is markup already."""
    return [f"<section{attributes}><h2>{escape(heading)}</h2>", *content, "</section>"]


def _block_html(block: Block, document: Document, next_label: Callable[[str], str]) -> str:
    """Return the markup of one block. `next_label` numbers the tables and the figures."""
    match block:
        case ReportTable():
            return _table_html(block, next_label("Table"), document.digits)
        case ReportFigure(name) if name in document.pictures:
            return _figure_html(name, document.pictures[name].decode(), next_label("Figure"))
        case ReportFigure(scree=scree):
            plot = "\n".join(scree_lines(scree, document.digits)) if scree else ""
            return f'<pre class="plot">{escape(plot)}</pre>'
        case _:
            return f"<p>{_spans_html(sentence_spans(block, document.digits))}</p>"


def _table_html(table: ReportTable, label: str, digits: int) -> str:
    """Return the markup of a table, with its label (such as "Table 1") and title above and its note below."""
    prose = prose_columns(table)
    classes = [' class="prose"' if column in prose else "" for column in range(len(table.columns))]
    header = "".join(f'<th scope="col"{own}>{_span_html(cell)}</th>' for cell, own in zip(header_spans(table), classes))
    bodies = ""
    for heading, rows in row_groups(table, digits):
        bodies += "<tbody>\n"
        if heading:
            bodies += f'<tr><th scope="rowgroup" colspan="{len(classes)}">{escape(heading)}</th></tr>\n'
        bodies += "".join(_row_html(cells, classes) for cells in rows) + "</tbody>"
    lines = [
        _caption_html(label, table.caption),
        f'<div class="scrolls"><table><thead><tr>{header}</tr></thead>{bodies}</table></div>',
    ]
    if table.notes:
        lines.append(f'<p class="note"><i>Note.</i> {_spans_html(note_spans(table, digits))}</p>')
    return "\n".join(lines)


def _row_html(cells: Sequence[Span], classes: Sequence[str]) -> str:
    """Return a <tr> whose first cell is the row's header. Each of `classes` is "" or text such as ' class="left"'."""
    others = "".join(f"<td{own}>{_span_html(cell)}</td>" for cell, own in zip(cells[1:], classes[1:]))
    return f'<tr><th scope="row"{classes[0]}>{_span_html(cells[0])}</th>{others}</tr>\n'


def _figure_html(name: str, svg: str, label: str) -> str:
    """Return the markup of a figure, from the text of an SVG file. `name` is its key in `FIGURE_CAPTIONS`."""
    title, note = FIGURE_CAPTIONS[name]
    view_box = re.search(r'viewBox="0 0 (?P<width>[0-9.]+) [^"]*"', svg)
    assert view_box
    width = _PIXELS_PER_POINT * float(view_box["width"])
    opening_tag = f'<svg {view_box[0]} width="{width:.0f}" role="img" aria-label="{escape(note)}">'
    end_of_own_opening_tag = svg.index(">", svg.index("<svg")) + 1
    # Every figure numbers its groups from 1, and a page may use an id only once.
    drawing = re.sub('<g id="[^"]*"', "<g", svg[end_of_own_opening_tag:])
    below = f"<figcaption><i>Note.</i> {escape(note)}</figcaption>"
    return f'<figure id="{name}">{_caption_html(label, title)}{opening_tag}{drawing}{below}</figure>'


def _caption_html(label: str, title: str) -> str:
    """Return the HTML of a caption: a bold label such as "Table 1" above a title in italics."""
    return f'<p class="label"><b>{label}</b><br/><i>{escape(title)}</i></p>'


def _spans_html(spans: Iterable[Span]) -> str:
    """Return the HTML of consecutive spans of text."""
    return "".join(map(_span_html, spans))


def _span_html(span: Span) -> str:
    """Return the escaped HTML of one span, in italics or bold as it is marked."""
    html = escape(span.text)
    if span.italic:
        html = f"<i>{html}</i>"
    return f"<b>{html}</b>" if span.bold else html
