"""The report as one HTML file that needs nothing else."""

import re
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files

from dimred_cli.core.figures import Scree
from dimred_cli.core.notices import Notice
from dimred_cli.core.report import Cell, Grid, Part, Section
from dimred_cli.core.result import Result
from dimred_cli.core.version import VERSION
from dimred_cli.core.words import printable
from dimred_cli.output.report.numbers import cell_text, is_strong, rows_as_shown, sentence_text

_CAPTIONS = {
    "scree": "Eigenvalues in order. The dashed line follows the last one that was kept.",
    "scores": "Each point is a row, placed by its scores.",
    "biplot": "Scores, with arrows for the variables' correlations with each axis (top and right scales).",
    "loadings": "Loadings, with each variable sorted to the column where it is largest.",
    "projection": "Rows, the principal axes, and a line from each row to its reconstruction.",
    "outliers": "Distance within the model (T²) against distance from it (Q). Rows past a dashed limit are outliers.",
    "curves": "What each rule looked at, by k. A ring marks the rule's choice.",
}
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


def page_html(result: Result, pictures: Mapping[str, str], notices: Sequence[Notice], command: str, digits: int) -> str:
    """The whole page. `pictures` holds each figure's SVG under its name."""
    opening, *sections = result.report
    title = _text(opening.heading)
    body = [f"<h1>{title}</h1>"]
    body += [_part(part, pictures, digits) for part in opening.parts]
    if notices:
        body.append(_warnings(notices))
    for section in sections:
        parts = [_part(part, pictures, digits) for part in section.parts]
        body.append(_section(section.heading, parts))
    if figures := _remaining_figures(result.report, pictures):
        body.append(_section("Figures", figures))
    body.append(_methods(result.methods, command))
    style = files("dimred_cli.output.report").joinpath("page.css").read_text("utf-8")
    return _PAGE.format(title=title, style=style, body="\n".join(body))


def _text(text: str) -> str:
    return escape(printable(text))


def _section(heading: str, parts: Sequence[str]) -> str:
    return "\n".join([f"<section><h2>{_text(heading)}</h2>", *parts, "</section>"])


def _warnings(notices: Sequence[Notice]) -> str:
    items = "".join(f"<li><code>{notice.code}</code> {_text(notice.message)}</li>" for notice in notices)
    return f'<section class="warnings"><h2>Warnings</h2><ul>{items}</ul></section>'


def _methods(methods: str, command: str) -> str:
    paragraph = f"<p>{_text(methods)} The analysis was run with dimred {VERSION}:</p>"
    return _section("Methods", [paragraph, f"<pre><code>{_text(command)}</code></pre>"])


def _part(part: Part, pictures: Mapping[str, str], digits: int) -> str:
    if isinstance(part, Scree):
        return _figure("scree", pictures["scree"])
    if isinstance(part, Grid):
        return _grid(part, digits)
    return f"<p>{escape(sentence_text(part, digits))}</p>"


def _grid(grid: Grid, digits: int) -> str:
    header = "".join(f'<th scope="col">{_text(name)}</th>' for name in grid.header)
    rows = "".join(_row(cells, digits) for cells in rows_as_shown(grid, digits))
    classes = "scrolls prose" if grid.prose else "scrolls"
    return f'<div class="{classes}"><table><thead><tr>{header}</tr></thead><tbody>\n{rows}</tbody></table></div>'


def _row(cells: Sequence[Cell], digits: int) -> str:
    name, *others = cells
    html = f'<th scope="row">{escape(cell_text(name, digits))}</th>'
    for cell in others:
        text = escape(cell_text(cell, digits))
        html += f"<td><b>{text}</b></td>" if is_strong(cell) else f"<td>{text}</td>"
    return f"<tr>{html}</tr>\n"


def _remaining_figures(report: Sequence[Section], pictures: Mapping[str, str]) -> list[str]:
    """The figures that no section shows."""
    remaining = dict(pictures)
    if any(isinstance(part, Scree) for section in report for part in section.parts):
        del remaining["scree"]
    return [_figure(name, svg) for name, svg in remaining.items()]


def _figure(name: str, svg: str) -> str:
    """The SVG file's drawing with a caption, under an opening tag that suits a page."""
    view_box = re.search(r'viewBox="0 0 (?P<width>[0-9.]+) [^"]*"', svg)
    assert view_box
    width = _PIXELS_IN_A_POINT * float(view_box["width"])
    end_of_opening_tag = svg.index(">", svg.index("<svg")) + 1
    # Every figure numbers its groups from 1, and a page may use an id only once.
    drawing = re.sub('<g id="[^"]*"', "<g", svg[end_of_opening_tag:])
    caption = escape(_CAPTIONS[name])
    opening_tag = f'<svg {view_box[0]} width="{width:.0f}" role="img" aria-label="{caption}">'
    return f'<figure id="{name}">{opening_tag}{drawing}<figcaption>{caption}</figcaption></figure>'
