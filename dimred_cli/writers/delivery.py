"""From a result to everything that was ordered, all or nothing."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from dimred_cli.core.result import Result, RowSink
from dimred_cli.core.table import Table
from dimred_cli.core.text import listing
from dimred_cli.runtime.location import Location
from dimred_cli.writers.documents import DOCUMENTS, Context
from dimred_cli.writers.files import Destination, Staging
from dimred_cli.writers.paths import OutputFile
from dimred_cli.writers.tables import with_vector

# Writers are imported when a table is ordered, so that a run loads only the kinds that it uses.
if TYPE_CHECKING:
    from dimred_cli.writers.excel import Sheet
    from dimred_cli.writers.tables import FileWriter

_MAX_STALE_NAMES = 20


class _NamingSink:
    """Passes a row table on to its writer, and notes the names of its columns, which only the workers see."""

    def __init__(self, writer: RowSink, vector: str | None, names: list[str]) -> None:
        self.encode = partial(_with_names, writer.encode, vector)
        self._writer = writer
        self._names = names

    def write(self, encoded: tuple[list[str], Any]) -> None:
        self._names[:], block = encoded
        self._writer.write(block)


def _with_names(encode: Callable[[Table], Any], vector: str | None, table: Table) -> tuple[list[str], Any]:
    as_written = with_vector(vector, table.sliced(0, 1)) if vector else table
    return as_written.names, encode(table)


class Delivery:
    """Reserves every place at once. Row tables then arrive through `sinks`, and all the rest through `deliver`."""

    def __init__(
        self, orders: Sequence[OutputFile], staging: Staging, context: Context, leftovers: Sequence[Location] = ()
    ) -> None:
        """`leftovers` are files of an earlier run that lie beside the ordered ones."""
        self._orders = orders
        self._leftovers = leftovers
        self._staging = staging
        self._context = context
        self._destinations: dict[Location, Destination] = {}
        for order in orders:
            # The sheets of a workbook share one place.
            if order.place not in self._destinations:
                self._destinations[order.place] = staging.reserve(order.place)
        self._row_headers: dict[Location, list[str]] = defaultdict(list)
        self._workbooks: dict[Location, list[Sheet]] = defaultdict(list)
        self._writers = [(order, self._new_writer(order)) for order in orders if order.kind == "table"]

    @property
    def sinks(self) -> list[tuple[str, RowSink]]:
        """The name of each row table that was ordered, with the writer that takes its blocks."""
        row_tables = self._context.catalogue.rows
        return [
            (order.name, _NamingSink(writer, order.vector, self._row_headers[order.place]))
            for order, writer in self._writers
            if order.name in row_tables
        ]

    def header_of(self, order: OutputFile, result: Result) -> list[str]:
        """Return the names of the columns that an order writes. There are none unless it is a table."""
        if order.kind != "table":
            return []
        is_small = order.name == "summary" or order.name in result.tables
        return result.table(order.name).names if is_small else self._row_headers[order.place]

    def deliver(self, result: Result) -> None:
        self._finish_tables(result)
        self._write_workbooks()
        self._warn_of_stale_files(result)
        self._write_documents(result)
        self._commit()

    def _new_writer(self, order: OutputFile) -> "FileWriter | Sheet":
        digits = self._context.digits
        if order.format == "xlsx":
            from dimred_cli.writers.excel import Sheet

            sheet = Sheet(order.name, digits)
            self._workbooks[order.place].append(sheet)
            return sheet
        from dimred_cli.writers.tables import file_writer

        return file_writer(order, self._destinations[order.place], digits)

    def _finish_tables(self, result: Result) -> None:
        for order, writer in self._writers:
            if order.name == "summary" or order.name in result.tables:
                writer.write_whole(result.table(order.name))
            writer.close()

    def _write_workbooks(self) -> None:
        if not self._workbooks:
            return
        from dimred_cli.writers.excel import workbook_bytes

        for place, sheets in self._workbooks.items():
            self._destinations[place].write(workbook_bytes(sheets))

    def _warn_of_stale_files(self, result: Result) -> None:
        skipped = [order.place for order, _ in self._writers if not self._destinations[order.place].used]
        if not result.model_text:
            skipped += [order.place for order in self._orders if order.kind == "model"]
        stale = [place.path for place in (*skipped, *self._leftovers) if place.is_file()]
        if stale:
            message = (
                f"An earlier run left {listing(stale, _MAX_STALE_NAMES)}, which this run did not rewrite. "
                f"Delete {'it' if len(stale) == 1 else 'them'}, or give --out a new folder."
            )
            self._context.warnings.warn("stale-output", message)

    def _write_documents(self, result: Result) -> None:
        for kind, make in DOCUMENTS.items():
            orders = [order for order in self._orders if order.kind == kind]
            for order in orders:
                if content := make(order, result, self._context):
                    self._destinations[order.place].write(content)

    def _commit(self) -> None:
        warnings = self._context.warnings
        warnings.check_strict()
        with self._staging.committing() as replaced:
            if replaced:
                message = f"Another job wrote {listing(replaced, 3)} while this one ran. Give each job its own path."
                if not warnings.strict:
                    message += " This job's output replaced it."
                warnings.warn("output-replaced", message)
                warnings.check_strict()
