"""The report as one HTML file that needs nothing else."""

import re
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files

from dimred_cli.core.figures import Scree
from dimred_cli.core.notices import Notice
from dimred_cli.core.report import Grid, Part
from dimred_cli.core.result import Result
from dimred_cli.core.version import VERSION
from dimred_cli.core.words import printable
from dimred_cli.output.report.numbers import cell_text, is_strong, sentence_text

_CAPTIONS = {
    "scree": "Eigenvalues in order. The dashed line follows the last one that was kept.",
    "scores": "Each point is a row, placed by its scores.",
    "biplot": "Scores, with arrows for the variables' correlations with each axis (top and right scales).",
    "loadings": "Loadings, with each variable sorted to the column where it is largest.",
    "projection": "Rows, the principal axes, and a line from each row to its reconstruction.",
    "outliers": ("Distance within the model (T²) against distance from it (Q). Rows past a dashed limit are outliers."),
    "curves": "What each rule looked at, by k. A ring marks the rule's choice.",
}
_PIXELS_IN_A_POINT = 1.4
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def _text(text: str) -> str:
    return escape(printable(text))


def page_html(result: Result, pictures: Mapping[str, str], notices: Sequence[Notice], command: str, digits: int) -> str:
    first, *rest = result.report
    placed = {"scree" for section in result.report for part in section.parts if isinstance(part, Scree)}

    def parts(of: Sequence[Part]) -> list[str]:
        return [_figure("scree", pictures["scree"]) if isinstance(part, Scree) else _part(part, digits) for part in of]

    body = [f"<h1>{_text(first.heading)}</h1>", *parts(first.parts)]
    if notices:
        items = "".join(f"<li><code>{notice.code}</code> {_text(notice.message)}</li>" for notice in notices)
        body.append(f'<section class="warnings"><h2>Warnings</h2><ul>{items}</ul></section>')
    body += [_section(section.heading, parts(section.parts)) for section in rest]
    if figures := [_figure(name, svg) for name, svg in pictures.items() if name not in placed]:
        body.append(_section("Figures", figures))
    methods = f"<p>{_text(result.methods)} The analysis was run with dimred {VERSION}:</p>"
    body.append(_section("Methods", [methods, f"<pre><code>{_text(command)}</code></pre>"]))
    head = [
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        # Without an icon of its own, a browser asks the server for one.
        '<link rel="icon" href="data:,">',
        f"<title>{_text(first.heading)}</title>",
        f"<style>\n{files('dimred_cli.output.report').joinpath('page.css').read_text('utf-8')}</style>",
    ]
    return "\n".join(
        [
            "<!doctype html>",
            '<html lang="en">',
            "<head>",
            *head,
            "</head>",
            "<body>",
            "<main>",
            *body,
            "</main>",
            "</body>",
            "</html>",
            "",
        ]
    )


def _section(heading: str, parts: Sequence[str]) -> str:
    return "\n".join([f"<section><h2>{_text(heading)}</h2>", *parts, "</section>"])


def _part(part: Part, digits: int) -> str:
    assert not isinstance(part, Scree)
    if not isinstance(part, Grid):
        return f"<p>{escape(sentence_text(part, digits))}</p>"
    header = "".join(f'<th scope="col">{_text(name)}</th>' for name in part.header)
    rows = []
    for name, *cells in part.rows:
        texts = ((escape(cell_text(cell, digits)), is_strong(cell)) for cell in cells)
        row = "".join(f"<td><b>{text}</b></td>" if strong else f"<td>{text}</td>" for text, strong in texts)
        rows.append(f'<tr><th scope="row">{escape(cell_text(name, digits))}</th>{row}</tr>\n')
    kind = "scrolls prose" if part.prose else "scrolls"
    return f'<div class="{kind}"><table><thead><tr>{header}</tr></thead><tbody>\n{"".join(rows)}</tbody></table></div>'


def _figure(name: str, svg: str) -> str:
    start = svg.index("<svg")
    box = re.search(r'viewBox="0 0 ([0-9.]+) [^"]*"', svg)
    assert box
    # Every figure numbers its groups from 1, and a page may use an id only once.
    content = re.sub('<g id="[^"]*"', "<g", svg[svg.index(">", start) + 1 :])
    caption = escape(_CAPTIONS[name])
    picture = (
        f'<svg {box[0]} width="{_PIXELS_IN_A_POINT * float(box[1]):.0f}" role="img" aria-label="{caption}">{content}'
    )
    return f'<figure id="{name}">{picture}<figcaption>{caption}</figcaption></figure>'
