"""The report as a piece of HTML for a notebook. Every style is inline, so the page around it is untouched."""

import re
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import assert_never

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
    Span,
    Text,
    WarningList,
)
from dimred_cli.core.figures import Scree
from dimred_cli.core.text import printable
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.writers.numbers import cell_text, is_strong, rows_as_shown, sentence_text
from dimred_cli.writers.terminal import TerminalStyle
from dimred_cli.writers.text_plots import scree_lines

# PART: A document as one HTML file that needs nothing else.


_PIXELS_IN_A_POINT = 1.4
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
<body>
<main>
{body}
</main>
</body>
</html>
"""


def page_html(document: Document) -> str:
    title = escape(document.title)
    body = [f"<h1>{title}</h1>", *map(_block, document.opening), *map(_chapter, document.chapters)]
    style = files("dimred_cli.output.report").joinpath("page.css").read_text("utf-8")
    return _PAGE.format(title=title, style=style, body="\n".join(body))


def _chapter(chapter: Chapter) -> str:
    tag = '<section class="warnings">' if isinstance(chapter.blocks[0], WarningList) else "<section>"
    return "\n".join([f"{tag}<h2>{escape(chapter.heading)}</h2>", *map(_block, chapter.blocks), "</section>"])


def _block(block: Block) -> str:
    match block:
        case Paragraph():
            return f"<p>{_text(block.text)}</p>"
        case Code():
            return f"<pre><code>{escape(block.text)}</code></pre>"
        case NumberedTable():
            return _table(block)
        case NumberedFigure():
            return _figure(block)
        case WarningList():
            items = "".join(f"<li><code>{code}</code> {escape(message)}</li>" for code, message in block.entries)
            return f"<ul>{items}</ul>"
        case ReferenceList():
            return "\n".join(f'<p class="reference">{_text(entry)}</p>' for entry in block.entries)
        case _:
            assert_never(block)


def _text(text: Text) -> str:
    return "".join(map(_span, text))


def _span(span: Span) -> str:
    html = escape(span.text)
    if span.italic:
        html = f"<i>{html}</i>"
    return f"<b>{html}</b>" if span.bold else html


def _label(kind: str, number: int, title: str) -> str:
    return f'<p class="label"><b>{kind} {number}</b><br><i>{escape(title)}</i></p>'


def _note(html: str) -> str:
    return f"<i>Note.</i> {html}"


def _table(table: NumberedTable) -> str:
    header = "".join(
        f'<th scope="col"{_class_of(column, table)}>{_span(name)}</th>' for column, name in enumerate(table.header)
    )
    groups = "".join(_group(group, table) for group in table.groups)
    lines = [
        _label("Table", table.number, table.title),
        f'<div class="scrolls"><table><thead><tr>{header}</tr></thead>{groups}</table></div>',
    ]
    if table.note:
        lines.append(f'<p class="note">{_note(_text(table.note))}</p>')
    return "\n".join(lines)


def _class_of(column: int, table: NumberedTable) -> str:
    return ' class="prose"' if column in table.prose else ""


def _group(group: RowGroup, table: NumberedTable) -> str:
    rows = [_row(cells, table) for cells in group.rows]
    if group.label:
        rows.insert(0, f'<tr><th scope="rowgroup" colspan="{len(table.header)}">{escape(group.label)}</th></tr>\n')
    return f"<tbody>\n{''.join(rows)}</tbody>"


def _row(cells: Sequence[Span], table: NumberedTable) -> str:
    name, *others = cells
    html = f'<th scope="row"{_class_of(0, table)}>{_span(name)}</th>'
    for column, cell in enumerate(others, start=1):
        html += f"<td{_class_of(column, table)}>{_span(cell)}</td>"
    return f"<tr>{html}</tr>\n"


def _figure(figure: NumberedFigure) -> str:
    """The SVG file's drawing with a caption, under an opening tag that suits a page."""
    svg = figure.picture.decode()
    view_box = re.search(r'viewBox="0 0 (?P<width>[0-9.]+) [^"]*"', svg)
    assert view_box
    width = _PIXELS_IN_A_POINT * float(view_box["width"])
    end_of_opening_tag = svg.index(">", svg.index("<svg")) + 1
    # Every figure numbers its groups from 1, and a page may use an id only once.
    drawing = re.sub('<g id="[^"]*"', "<g", svg[end_of_opening_tag:])
    caption = escape(figure.caption)
    label = _label("Figure", figure.number, figure.title)
    opening_tag = f'<svg {view_box[0]} width="{width:.0f}" role="img" aria-label="{caption}">'
    return f'<figure id="{figure.name}">{label}{opening_tag}{drawing}<figcaption>{_note(caption)}</figcaption></figure>'


# PART: The report as a piece of HTML for a notebook. Every style is inline, so the page around it is untouched.


# Jupyter and MathJax leave these classes alone, and would otherwise typeset whatever lies between two dollar signs.
_NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"


def notebook_html(sections: Sequence[Section], warnings: Sequence[AnalysisWarning], digits: int) -> str:
    blocks = [_warning(warning) for warning in warnings]
    for section in sections:
        blocks.append(f'<p style="margin:1em 0 0.3em"><b>{escape(printable(section.heading))}</b></p>')
        blocks += [_part(part, digits) for part in section.parts]
    return "\n".join([f'<div class="{_NO_MATHEMATICS}">', *blocks, "</div>"])


def _warning(warning: AnalysisWarning) -> str:
    style = "margin:0.3em 0;padding-left:0.6em;border-left:4px solid #d55e00"
    return f'<p style="{style}">{escape(printable(str(warning)))}</p>'


def _part(part: Part, digits: int) -> str:
    if isinstance(part, Scree):
        drawing = "\n".join(scree_lines(part, digits, TerminalStyle()))
        return f'<pre style="line-height:1.15">{escape(drawing)}</pre>'
    if isinstance(part, Grid):
        return _notebook_table(part, digits)
    return f'<p style="margin:0.2em 0">{escape(sentence_text(part, digits))}</p>'


def _notebook_table(grid: Grid, digits: int) -> str:
    rows = rows_as_shown(grid, digits)
    if grid.variable_labels:
        rows = [
            (f"{cell_text(name, digits)} {words}", *rest) for (name, *rest), words in zip(rows, grid.variable_labels)
        ]
    head = _notebook_row("th", grid.header, grid.prose, digits)
    body = "\n".join(_notebook_row("td", cells, grid.prose, digits) for cells in rows)
    return f'<table style="margin:0.5em 0"><thead>{head}</thead><tbody>\n{body}</tbody></table>'


def _notebook_row(tag: str, cells: Sequence[Cell], ends_in_prose: bool, digits: int) -> str:
    shown = []
    for column, cell in enumerate(cells):
        is_text = column == 0 or (ends_in_prose and column == len(cells) - 1)
        text = escape(cell_text(cell, digits))
        if is_strong(cell):
            text = f"<b>{text}</b>"
        shown.append(f'<{tag} style="padding:0.2em 0.6em;text-align:{"left" if is_text else "right"}">{text}</{tag}>')
    return f"<tr>{''.join(shown)}</tr>"
