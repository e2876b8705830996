"""The report as a piece of HTML for a notebook. Every style is inline, so the page around it is untouched."""

from collections.abc import Sequence
from html import escape

from dimred_cli.core.notices import Notice
from dimred_cli.core.results.figures import Scree
from dimred_cli.core.results.report import Cell, Grid, Part, Section
from dimred_cli.core.words import printable
from dimred_cli.output.figures.text_scree import scree_lines
from dimred_cli.output.report.numbers import cell_text, is_strong, rows_as_shown, sentence_text
from dimred_cli.output.terminal import Look

# Jupyter and MathJax leave these classes alone, and would otherwise typeset whatever lies between two dollar signs.
_NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"


def notebook_html(sections: Sequence[Section], notices: Sequence[Notice], digits: int) -> str:
    blocks = [_warning(notice) for notice in notices]
    for section in sections:
        blocks.append(f'<p style="margin:1em 0 0.3em"><b>{escape(printable(section.heading))}</b></p>')
        blocks += [_part(part, digits) for part in section.parts]
    return "\n".join([f'<div class="{_NO_MATHEMATICS}">', *blocks, "</div>"])


def _warning(notice: Notice) -> str:
    style = "margin:0.3em 0;padding-left:0.6em;border-left:4px solid #d55e00"
    return f'<p style="{style}">{escape(printable(str(notice)))}</p>'


def _part(part: Part, digits: int) -> str:
    if isinstance(part, Scree):
        drawing = "\n".join(scree_lines(part, digits, Look()))
        return f'<pre style="line-height:1.15">{escape(drawing)}</pre>'
    if isinstance(part, Grid):
        return _table(part, digits)
    return f'<p style="margin:0.2em 0">{escape(sentence_text(part, digits))}</p>'


def _table(grid: Grid, digits: int) -> str:
    rows = rows_as_shown(grid, digits)
    if grid.wording:
        rows = [(f"{cell_text(name, digits)} {words}", *rest) for (name, *rest), words in zip(rows, grid.wording)]
    head = _row("th", grid.header, grid.prose, digits)
    body = "\n".join(_row("td", cells, grid.prose, digits) for cells in rows)
    return f'<table style="margin:0.5em 0"><thead>{head}</thead><tbody>\n{body}</tbody></table>'


def _row(tag: str, cells: Sequence[Cell], ends_in_prose: bool, digits: int) -> str:
    shown = []
    for column, cell in enumerate(cells):
        is_text = column == 0 or (ends_in_prose and column == len(cells) - 1)
        text = escape(cell_text(cell, digits))
        if is_strong(cell):
            text = f"<b>{text}</b>"
        shown.append(f'<{tag} style="padding:0.2em 0.6em;text-align:{"left" if is_text else "right"}">{text}</{tag}>')
    return f"<tr>{''.join(shown)}</tr>"
