"""A document as HTML: a page that needs no other file, or the same markup as a fragment for a notebook."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from dimred_cli.writers.paper import (
    Element,
    Grid,
    Layout,
    Paragraph,
    Picture,
    Span,
    Spans,
    Style,
    plain_text,
    spanner_runs,
)

_PIXELS_PER_POINT = 1.4
# The styles that have an element of their own. Any other is a paragraph with the style's name as its class.
_TAGS: dict[Style, str] = {"Title": "h1", "Heading 1": "h2", "Command": "pre", "Plot": "pre"}
# The page has an empty icon, because a browser would otherwise ask the server for one.
_PAGE = """\
<!doctype html>
<html lang="{language}">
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


def page_html(layout: Layout) -> str:
    """Return a document as a whole HTML file, with its style sheet and its figures inside."""
    title = escape(plain_text(layout.spans(layout.document.title)))
    return _PAGE.format(language=layout.language, title=title, style=_style_sheet(), body=_body_html(layout))


def notebook_html(layout: Layout) -> str:
    """Return a document as one HTML element for a notebook."""
    return _NOTEBOOK.format(style=_style_sheet(), body=_body_html(layout))


def _style_sheet() -> str:
    """Return the text of page.css."""
    return files("dimred_cli.writers").joinpath("page.css").read_text("utf-8")


def _body_html(layout: Layout) -> str:
    """Return the markup of all the document's elements."""
    return "\n".join(map(_element_html, layout.elements()))


def _element_html(element: Element) -> str:
    """Return the markup of a paragraph, a table or a figure."""
    match element:
        case Paragraph(style, spans):
            tag = _TAGS.get(style, "p")
            attributes = "" if style in ("Title", "Heading 1", "Normal") else f' class="{style.lower()}"'
            return f"<{tag}{attributes}>{_spans_html(spans)}</{tag}>"
        case Grid():
            return _table_html(element)
        case Picture():
            return _figure_html(element)


def _table_html(grid: Grid) -> str:
    """Return the markup of a table, which scrolls sideways if the page is too narrow for it."""
    head = ""
    if any(grid.spanners):
        head += f"<tr>{''.join(_spanner_html(*run) for run in spanner_runs(grid.spanners))}</tr>"
    head += f"<tr>{''.join(map(_cell_html, grid.header, grid.is_text, ['col'] * len(grid.header)))}</tr>"
    bodies = "".join(_row_html(grid, row, 1, grid.starts_group(row)) for row in grid.rows)
    if grid.footer:
        bodies += f"</tbody><tbody>\n{''.join(_row_html(grid, row, grid.stub_width) for row in grid.footer)}"
    return f'<div class="scrolls"><table><thead>{head}</thead><tbody>\n{bodies}</tbody></table></div>'


def _spanner_html(spanner: Spans, width: int) -> str:
    """Return the cell of a heading above `width` columns, or an empty cell if they have none."""
    if not spanner:
        return f'<td colspan="{width}"></td>'
    return f'<th scope="colgroup" colspan="{width}">{_spans_html(spanner)}</th>'


def _row_html(grid: Grid, cells: Sequence[Spans], stub_width: int, starts_group: bool = False) -> str:
    """Return a <tr> whose first cell is the row's header, and spans `stub_width` columns."""
    others = "".join(map(_cell_html, cells[stub_width:], grid.is_text[stub_width:]))
    start = '<tr class="group">' if starts_group else "<tr>"
    return f'{start}<th scope="row" colspan="{stub_width}" class="text">{_spans_html(cells[0])}</th>{others}</tr>\n'


def _cell_html(spans: Spans, is_text: bool, scope: str = "") -> str:
    """Return one cell of a table, which is a header if it has a `scope`."""
    tag = "th" if scope else "td"
    attributes = (f' scope="{scope}"' if scope else "") + (' class="text"' if is_text else "")
    return f"<{tag}{attributes}>{_spans_html(spans)}</{tag}>"


def _figure_html(picture: Picture) -> str:
    """Return the markup of a figure, from its SVG file."""
    svg = picture.content.decode()
    view_box = re.search(r'viewBox="0 0 (?P<width>[0-9.]+) [^"]*"', svg)
    assert view_box
    width = _PIXELS_PER_POINT * float(view_box["width"])
    opening_tag = f'<svg {view_box[0]} width="{width:.0f}" role="img" aria-label="{escape(picture.description)}">'
    end_of_own_opening_tag = svg.index(">", svg.index("<svg")) + 1
    # Every figure numbers its groups from 1, and a page may use an id only once.
    drawing = re.sub('<g id="[^"]*"', "<g", svg[end_of_own_opening_tag:])
    return f'<figure id="{picture.name}">{opening_tag}{drawing}</figure>'


def _spans_html(spans: Iterable[Span]) -> str:
    """Return the escaped HTML of consecutive spans of text, in italics or bold as they are marked."""
    html = ""
    for span in spans:
        text = f"<i>{escape(span.text)}</i>" if span.italic else escape(span.text)
        html += f"<b>{text}</b>" if span.bold else text
    return html
