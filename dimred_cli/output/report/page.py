"""A document as one HTML file that needs nothing else."""

import re
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import assert_never

from dimred_cli.core.results.document import (
    Block,
    Chapter,
    Code,
    Document,
    NumberedFigure,
    NumberedTable,
    Paragraph,
    ReferenceList,
    RowGroup,
    Span,
    Text,
    WarningList,
)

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
