"""Everything that is written whole: the report, JSON, the model, figures, the page and the Word file.

Each function imports what it needs, so that a run loads only the kinds that were ordered.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass

from dimred_cli.core.document import Document, Section
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.figures import Lines, Points, Scree
from dimred_cli.core.outputs import DRIFT_TABLES, Catalogue
from dimred_cli.core.result import Result
from dimred_cli.core.warnings import WarningLog
from dimred_cli.writers.numbers import REPORT_DIGITS
from dimred_cli.writers.paths import Kind, OutputFile
from dimred_cli.writers.terminal import TerminalStyle


@dataclass(frozen=True)
class Context:
    """What the output needs to know of a run, besides its result."""

    catalogue: Catalogue
    warnings: WarningLog
    digits: int | None
    # Documents show the command line.
    command: str

    @property
    def report_digits(self) -> int:
        return REPORT_DIGITS if self.digits is None else self.digits


def _look(order: OutputFile) -> TerminalStyle:
    return TerminalStyle.of(sys.stdout) if order.place.is_standard else TerminalStyle()


def _encoded_for_people(text: str, order: OutputFile) -> bytes:
    """The text in the terminal's own encoding on standard output, and in UTF-8 elsewhere."""
    encoding = sys.stdout.encoding if order.place.is_standard else "utf-8"
    return text.encode(encoding, "backslashreplace")


def _answer(order: OutputFile, result: Result, context: Context) -> bytes:
    return f"{result.answer}\n".encode()


def _scree(order: OutputFile, result: Result, context: Context) -> bytes:
    from dimred_cli.writers.text_plots import scree_lines

    scree = result.figures["scree"]()
    assert isinstance(scree, Scree)
    lines = scree_lines(scree, context.report_digits, _look(order))
    return _encoded_for_people("\n".join(lines) + "\n", order)


def _model(order: OutputFile, result: Result, context: Context) -> bytes | None:
    return result.model_text().encode() if result.model_text else None


def _figure(order: OutputFile, result: Result, context: Context) -> bytes:
    figure = result.figures[order.name]()
    if order.place.is_standard:
        from dimred_cli.writers.text_plots import scatter_text

        assert isinstance(figure, Points)
        return _encoded_for_people(scatter_text(figure), order)
    from dimred_cli.writers.figures import drawn

    return drawn(figure, order.format, order.name, context.warnings)


def _document(result: Result, context: Context, picture_format: str) -> Document:
    from dimred_cli.writers.figures import drawn
    from dimred_cli.writers.paper import compose

    names = [name for name in context.catalogue.figures if name in result.figures]
    pictures = {}
    for name in names:
        with suppress(Unavailable):
            figure = result.figures[name]()
            # Loadings that are drawn as lines need another caption.
            shown_as = "loading-lines" if isinstance(figure, Lines) else name
            pictures[shown_as] = drawn(figure, picture_format, name, context.warnings)
    return compose(result, pictures, context.warnings.warnings, context.command, context.report_digits)


def _page(order: OutputFile, result: Result, context: Context) -> bytes:
    from dimred_cli.writers.html import page_html

    return page_html(_document(result, context, "svg")).encode()


def _word(order: OutputFile, result: Result, context: Context) -> bytes:
    from dimred_cli.writers.word import word_bytes

    return word_bytes(_document(result, context, "png"))


def _report(order: OutputFile, result: Result, context: Context) -> bytes:
    from dimred_cli.writers.text import report_text

    sections = list(result.report)
    # On a terminal the warnings follow on standard error, but a saved report must carry them itself.
    if context.warnings.warnings and not order.place.is_standard:
        sections.append(Section("Warnings", [str(warning) for warning in context.warnings]))
    text = report_text(sections, context.report_digits, _look(order))
    return _encoded_for_people(text, order)


def _json(order: OutputFile, result: Result, context: Context) -> bytes:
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
        "warnings": [asdict(warning) for warning in context.warnings],
    }
    text = json.dumps(content, ensure_ascii=False, allow_nan=False) + "\n"
    return text.encode(errors="backslashreplace")


# They are written in this order, because drawing a figure can add a warning, which the last four list.
DOCUMENTS: dict[Kind, Callable[[OutputFile, Result, Context], bytes | None]] = {
    "answer": _answer,
    "scree": _scree,
    "model": _model,
    "figure": _figure,
    "word": _word,
    "page": _page,
    "report": _report,
    "json": _json,
}
