"""Everything that is written whole: the report, JSON, the model, figures and the page."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from dimred_cli.core.catalogue import Catalogue
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.figures import Points, Scree
from dimred_cli.core.notices import Warnings
from dimred_cli.core.orders import STDOUT, Order
from dimred_cli.core.report import Section
from dimred_cli.core.result import Result
from dimred_cli.output.figures.text_plots import scatter_text, scree_lines
from dimred_cli.output.report.numbers import REPORT_DIGITS
from dimred_cli.output.report.text import report_text
from dimred_cli.output.terminal import Look


@dataclass(frozen=True)
class Context:
    catalogue: Catalogue
    warnings: Warnings
    digits: int | None
    # The command line, for the page.
    command: str
    model_text: Callable[[Any], str]

    @property
    def report_digits(self) -> int:
        return REPORT_DIGITS if self.digits is None else self.digits


def _look(order: Order) -> Look:
    return Look.of(sys.stdout) if order.path == STDOUT else Look()


def _for_people(text: str, order: Order) -> bytes:
    return text.encode(sys.stdout.encoding if order.path == STDOUT else "utf-8", "backslashreplace")


def _answer(order: Order, result: Result, context: Context) -> bytes:
    return f"{result.answer}\n".encode()


def _scree(order: Order, result: Result, context: Context) -> bytes:
    scree = result.figures["scree"]()
    assert isinstance(scree, Scree)
    return _for_people("\n".join([*scree_lines(scree, context.report_digits, _look(order)), ""]), order)


def _model(order: Order, result: Result, context: Context) -> bytes | None:
    return result.model and context.model_text(result.model).encode()


def _figure(order: Order, result: Result, context: Context) -> bytes:
    figure = result.figures[order.name]()
    if order.path == STDOUT:
        assert isinstance(figure, Points)
        return _for_people(scatter_text(figure), order)
    from dimred_cli.output.figures.drawing import drawn

    return drawn(figure, order.format, order.name, context.warnings)


def _page(order: Order, result: Result, context: Context) -> bytes:
    from dimred_cli.output.figures.drawing import drawn
    from dimred_cli.output.report.page import page_html

    pictures = {}
    for name in filter(result.figures.__contains__, context.catalogue.figures):
        with suppress(Unavailable):
            pictures[name] = drawn(result.figures[name](), "svg", name, context.warnings).decode()
    return page_html(result, pictures, context.warnings.notices, context.command, context.report_digits).encode()


def _report(order: Order, result: Result, context: Context) -> bytes:
    sections = result.report
    # On a terminal the warnings follow on standard error; a saved report must carry them itself.
    if order.path != STDOUT and context.warnings.notices:
        sections = [*sections, Section("Warnings", list(map(str, context.warnings)))]
    return _for_people(report_text(sections, context.report_digits, _look(order)), order)


def _json(order: Order, result: Result, context: Context) -> bytes:
    names = filter(result.tables.__contains__, context.catalogue.small)
    tables = {name: result.table(name).rounded(context.digits) for name in names}
    content = {
        "summary": dict(result.table("summary").rounded(context.digits).rows()),
        "tables": {name: [dict(zip(table.names, row)) for row in table.rows()] for name, table in tables.items()},
        "warnings": list(map(asdict, context.warnings)),
    }
    return (json.dumps(content, ensure_ascii=False, allow_nan=False) + "\n").encode(errors="backslashreplace")


# In the order of writing: drawing a figure can add a warning, which the last three list.
DOCUMENTS: dict[str, Callable[[Order, Result, Context], bytes | None]] = {
    "answer": _answer,
    "scree": _scree,
    "model": _model,
    "figure": _figure,
    "page": _page,
    "report": _report,
    "json": _json,
}
