"""From a result to everything that was ordered, all or nothing."""

import os
from collections import defaultdict
from collections.abc import Sequence

from dimred_cli.core.orders import Order
from dimred_cli.core.result import Result, RowSink
from dimred_cli.core.words import listing
from dimred_cli.output.documents import DOCUMENTS, Context
from dimred_cli.output.staging import Staging, Stream
from dimred_cli.output.tables.workbook import Sheet, workbook_bytes
from dimred_cli.output.tables.writers import WRITERS, TextWriter, Writer


class Delivery:
    def __init__(self, orders: Sequence[Order], staging: Staging, context: Context) -> None:
        self._orders, self._staging, self._context = orders, staging, context
        self._outputs = {path: staging.reserve(path) for path in dict.fromkeys(order.path for order in orders)}
        self._workbooks: dict[str, list[Sheet]] = defaultdict(list)
        self._writers = [(order, self._writer(order)) for order in orders if order.kind == "table"]

    @property
    def sinks(self) -> list[tuple[str, RowSink]]:
        return [(order.name, writer) for order, writer in self._writers if order.name in self._context.catalogue.rows]

    def _writer(self, order: Order) -> Writer:
        if order.format == "xlsx":
            self._workbooks[order.path].append(sheet := Sheet(order.name, self._context.digits))
            return sheet
        output = self._outputs[order.path]
        writer = WRITERS[order.format](output, self._context.digits, order.compression)
        if isinstance(output, Stream):
            output.escapes_controls = isinstance(writer, TextWriter)
        return writer

    def deliver(self, result: Result) -> None:
        self._finish_tables(result)
        for kind, make in DOCUMENTS.items():
            for order in self._orders:
                if order.kind == kind and (content := make(order, result, self._context)):
                    self._outputs[order.path].write(content)
        warnings = self._context.warnings
        warnings.check_strict()
        with self._staging.committing() as replaced:
            if replaced:
                message = f"Another job wrote {listing(replaced, 3)} while this one ran. Give each job its own path."
                warnings.warn("output-replaced", message + " This job's output replaced it." * (not warnings.strict))
                warnings.check_strict()

    def _finish_tables(self, result: Result) -> None:
        for order, writer in self._writers:
            if order.name in (*result.tables, "summary"):
                writer.write_whole(result.table(order.name))
            writer.close()
        for path, sheets in self._workbooks.items():
            self._outputs[path].write(workbook_bytes(sheets))
        skipped = (order.path for order, _ in self._writers if not self._outputs[order.path].used)
        if stale := list(filter(os.path.isfile, skipped)):
            message = f"An earlier run left {listing(stale)}, which this run did not rewrite. Delete it."
            self._context.warnings.warn("stale-output", message)
