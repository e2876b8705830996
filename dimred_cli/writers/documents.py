"""The bytes of every output that is not a table: the report, JSON, the model, figures, the page and the Word file.

Each function imports its own writer, so that a run loads only the writers that it uses.
"""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from dimred_cli.core.document import REPORT_DIGITS, Document, Medium, Section
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.figures import Points, Scree
from dimred_cli.core.outputs import DRIFT_TABLES, Catalogue
from dimred_cli.core.result import Result
from dimred_cli.core.warnings import WarningLog
from dimred_cli.writers.paths import Kind, OutputFile
from dimred_cli.writers.terminal import NO_COLOUR, TerminalStyle

if TYPE_CHECKING:
    from dimred_cli.writers.paper import Layout


class Context(NamedTuple):
    """What the writers need to know of a run, besides its result."""

    catalogue: Catalogue
    warnings: WarningLog
    # The value of --digits, if it was given.
    digits: int | None
    # The command line, which the page and the Word file show.
    command: str
    # The values of --title and --language.
    title: str | None = None
    language: str = "en"

    @property
    def report_digits(self) -> int:
        """The number of decimals in a report, which unlike a table is always rounded."""
        return REPORT_DIGITS if self.digits is None else self.digits


def finding_lines(result: Result, context: Context) -> list[str]:
    """Return the report's title and the paragraphs of its finding as plain text, with which a workbook opens."""
    from dimred_cli.writers.paper import Layout, plain_text

    layout = Layout(_titled(result, context), Medium.PAGE, context.report_digits, context.language)
    return [plain_text(layout.spans(layout.document.title)), *(plain_text(own.spans) for own in layout.finding())]


def _render_answer(output: OutputFile, result: Result, context: Context) -> bytes:
    """Return the line that is printed in place of the report where the whole answer is one value."""
    return f"{result.answer}\n".encode()


def _render_scree(output: OutputFile, result: Result, context: Context) -> bytes:
    """Return the scree plot, drawn in characters."""
    from dimred_cli.writers.text import scree_lines

    scree = result.figures["scree"]()
    assert isinstance(scree, Scree)
    return _encode_lines(scree_lines(scree, context.report_digits, _terminal_style(output)), output)


def _render_model(output: OutputFile, result: Result, context: Context) -> bytes | None:
    """Return the file for --save, or None if the result has nothing to save."""
    return result.model_text().encode() if result.model_text else None


def _render_figure(output: OutputFile, result: Result, context: Context) -> bytes:
    """Return the figure that the output names: as an image file, or in characters on standard output."""
    figure = result.figures[output.name]()
    if output.place.is_standard:
        from dimred_cli.writers.text import scatter_lines

        assert isinstance(figure, Points)
        return _encode_lines(scatter_lines(figure, _terminal_style(output)), output)
    from dimred_cli.writers.figures import draw_figure

    return draw_figure(figure, output.format, output.name, context.warnings, context.language)


def _render_word(output: OutputFile, result: Result, context: Context) -> bytes:
    """Return the report as a Word file."""
    from dimred_cli.writers.word import word_bytes

    return word_bytes(_layout(result, context, Medium.WORD))


def _render_page(output: OutputFile, result: Result, context: Context) -> bytes:
    """Return the report as an HTML page."""
    from dimred_cli.writers.html import page_html

    return page_html(_layout(result, context, Medium.PAGE)).encode()


def _render_report(output: OutputFile, result: Result, context: Context) -> bytes:
    """Return the report as text."""
    from dimred_cli.writers.text import report_text

    document = _titled(result, context)
    # On a terminal the warnings follow on standard error, so only a saved report lists them.
    if not output.place.is_standard:
        document = document.with_sections(Section("Warnings", list(map(str, context.warnings))))
    return _encode(report_text(document, context.report_digits, _terminal_style(output)), output)


def _render_json(output: OutputFile, result: Result, context: Context) -> bytes:
    """Return the summary, the catalogue's `small` tables, any drift tables and the warnings as one JSON object."""
    import json

    tables = {}
    for name in (*context.catalogue.small, *DRIFT_TABLES):
        if name in result.tables:
            table = result.table(name).rounded(context.digits)
            tables[name] = [dict(zip(table.names, row)) for row in table.rows()]
    summary = result.table("summary").rounded(context.digits)
    content = {
        "summary": {row[0]: row[1] for row in summary.rows()},
        "tables": tables,
        "warnings": [{"code": warning.code, "message": warning.message} for warning in context.warnings],
    }
    text = json.dumps(content, ensure_ascii=False, allow_nan=False) + "\n"
    return text.encode(errors="backslashreplace")


def _titled(result: Result, context: Context) -> Document:
    """Return the result's report, under the title of --title if one was given."""
    return replace(result.report, title=context.title or result.report.title)


def _layout(result: Result, context: Context, medium: Medium) -> "Layout":
    """Return the layout of the report on a page, whose figures are SVG, or in a Word file, whose figures are PNG."""
    from dimred_cli.writers.figures import draw_figure
    from dimred_cli.writers.paper import Layout

    is_page = medium is Medium.PAGE
    image_format = "svg" if is_page else "png"

    def draw(name: str) -> bytes | None:
        with suppress(Unavailable):
            if name in result.figures:
                figure = result.figures[name]()
                return draw_figure(figure, image_format, name, context.warnings, context.language, is_page)
        return None

    document = _titled(result, context)
    warnings = list(context.warnings)
    return Layout(document, medium, context.report_digits, context.language, warnings, context.command, draw)


def _terminal_style(output: OutputFile) -> TerminalStyle:
    """Return the terminal's style for standard output, and no colour for a file."""
    return TerminalStyle.of(sys.stdout) if output.place.is_standard else NO_COLOUR


def _encode(text: str, output: OutputFile) -> bytes:
    """Return the text in the terminal's own encoding for standard output, and in UTF-8 for a file."""
    encoding = sys.stdout.encoding if output.place.is_standard else "utf-8"
    return text.encode(encoding, "backslashreplace")


def _encode_lines(lines: Iterable[str], output: OutputFile) -> bytes:
    """Return lines of text as the bytes of this output, each with a line break."""
    return _encode("".join(f"{line}\n" for line in lines), output)


# The function that makes each kind of output. They are written in this order, because drawing a figure can add a
# warning, which the last two list.
RENDERERS: dict[Kind, Callable[[OutputFile, Result, Context], bytes | None]] = {
    "answer": _render_answer,
    "scree": _render_scree,
    "model": _render_model,
    "figure": _render_figure,
    "word": _render_word,
    "page": _render_page,
    "report": _render_report,
    "json": _render_json,
}
