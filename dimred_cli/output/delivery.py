"""From a result to everything that was ordered, all or nothing."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from dimred_cli.core.catalogue import Catalogue
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.figures import Points, Scree
from dimred_cli.core.notices import Notice, Warnings
from dimred_cli.core.orders import STDOUT, Order
from dimred_cli.core.report import Section
from dimred_cli.core.result import Result, RowSink
from dimred_cli.core.words import listing
from dimred_cli.output.numbers import REPORT_DIGITS
from dimred_cli.output.staging import Output, Staging, Stream
from dimred_cli.output.terminal import Look
from dimred_cli.output.text_plots import scatter_text, scree_lines
from dimred_cli.output.text_report import report_text
from dimred_cli.output.writers import WRITERS, TextWriter, Writer

# These list the warnings, and drawing a figure can add one.
_WRITTEN_LAST = ("page", "report", "json")


@dataclass
class Delivery:
    orders: Sequence[Order]
    staging: Staging
    catalogue: Catalogue
    warnings: Warnings
    digits: int | None
    # The command line, for the page.
    command: str
    model_text: Callable[[Any], str]
    _workbooks: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._outputs = {
            path: self.staging.reserve(path) for path in dict.fromkeys(order.path for order in self.orders)
        }
        self._writers = [(order, self._writer(order)) for order in self.orders if order.kind == "table"]
        self._report_digits = REPORT_DIGITS if self.digits is None else self.digits

    @property
    def sinks(self) -> list[tuple[str, RowSink]]:
        return [(order.name, writer) for order, writer in self._writers if order.name in self.catalogue.rows]

    def _writer(self, order: Order) -> Writer:
        if order.format == "xlsx":
            from dimred_cli.output.workbook import Sheet

            return self._workbooks.setdefault(order.path, {}).setdefault(order.name, Sheet(order.name, self.digits))
        output: Output = self._outputs[order.path]
        writer = WRITERS[order.format](output, self.digits, order.compression)
        if isinstance(output, Stream):
            output.escapes_controls = isinstance(writer, TextWriter)
        return writer

    def deliver(self, result: Result) -> None:
        for order, writer in self._writers:
            if order.name in (*result.tables, "summary"):
                writer.write_whole(result.table(order.name))
            writer.close()
        for path, sheets in self._workbooks.items():
            from dimred_cli.output.workbook import workbook_bytes

            self._outputs[path].write(workbook_bytes(sheets))
        skipped = [order.path for order, _ in self._writers if order.optional and not self._outputs[order.path].used]
        if stale := list(filter(os.path.isfile, skipped)):
            self.warnings.warn(
                "stale-output", f"An earlier run left {listing(stale)}, which this run did not rewrite. Delete it."
            )
        others = [order for order in self.orders if order.kind != "table"]
        for order in sorted(
            others, key=lambda order: ("", *_WRITTEN_LAST).index(order.kind) if order.kind in _WRITTEN_LAST else 0
        ):
            if (content := getattr(self, f"_{order.kind}")(order, result)) is not None:
                self._outputs[order.path].write(self._encoded(content, order))
        self.warnings.check_strict()
        with self.staging.committing() as replaced:
            if replaced:
                message = f"Another job wrote {listing(replaced, 3)} while this one ran. Give each job its own path."
                self.warnings.warn(
                    "output-replaced", message + " This job's output replaced it." * (not self.warnings.strict)
                )
                self.warnings.check_strict()

    def _encoded(self, content: str | bytes, order: Order) -> bytes:
        for_people = order.path == STDOUT and order.kind not in ("json", "model", "page")
        encoding = sys.stdout.encoding if for_people else "utf-8"
        return content if isinstance(content, bytes) else content.encode(encoding, "backslashreplace")

    def _look(self, order: Order) -> Look:
        return Look.of(sys.stdout) if order.path == STDOUT else Look()

    def _report(self, order: Order, result: Result) -> str:
        # On a terminal the warnings follow on standard error; a saved report must carry them itself.
        saved = (
            [Section("Warnings", list(map(str, self.warnings)))]
            if order.path != STDOUT and self.warnings.notices
            else []
        )
        return report_text([*result.report, *saved], self._report_digits, self._look(order))

    def _answer(self, order: Order, result: Result) -> str:
        return f"{result.answer}\n"

    def _scree(self, order: Order, result: Result) -> str:
        scree = result.figures["scree"]()
        assert isinstance(scree, Scree)
        return "\n".join([*scree_lines(scree, self._report_digits, self._look(order)), ""])

    def _model(self, order: Order, result: Result) -> str | None:
        return result.model and self.model_text(result.model)

    def _json(self, order: Order, result: Result) -> str:
        tables = {
            name: result.table(name).rounded(self.digits) for name in self.catalogue.small if name in result.tables
        }
        content = {
            "summary": dict(result.table("summary").rounded(self.digits).rows()),
            "tables": {name: [dict(zip(table.names, row)) for row in table.rows()] for name, table in tables.items()},
            "warnings": list(map(asdict, self.warnings)),
        }
        return json.dumps(content, ensure_ascii=False, allow_nan=False) + "\n"

    def _figure(self, order: Order, result: Result) -> str | bytes:
        figure = result.figures[order.name]()
        if order.path == STDOUT:
            assert isinstance(figure, Points)
            return scatter_text(figure)
        from dimred_cli.output.drawing import drawn

        return drawn(figure, order.format, order.name, self.warnings)

    def _page(self, order: Order, result: Result) -> str:
        from dimred_cli.output.drawing import drawn
        from dimred_cli.output.page import page_html

        pictures = {}
        for name in (name for name in self.catalogue.figures if name in result.figures):
            try:
                pictures[name] = drawn(result.figures[name](), "svg", name, self.warnings).decode()
            except Unavailable:
                continue
        notices: list[Notice] = list(self.warnings)
        return page_html(result, pictures, notices, self.command, self._report_digits)
