"""Writing a run's result to every requested output: tables, workbooks and documents."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from dimred_cli.core.result import Result, RowSink
from dimred_cli.core.table import Table
from dimred_cli.core.text import listing
from dimred_cli.runtime.location import Location
from dimred_cli.writers.documents import RENDERERS, Context, finding_lines
from dimred_cli.writers.files import Staging
from dimred_cli.writers.paths import OutputFile

# A writer is imported when an output needs it, so that a run loads only the kinds that it uses.
if TYPE_CHECKING:
    from dimred_cli.writers.excel import Sheet
    from dimred_cli.writers.tables import FileWriter

_MAX_STALE_NAMES = 20


class Delivery:
    """The writers of one run's outputs.

    Making it reserves every path. Row tables are then written during the run through `sinks`, and `deliver` writes
    the rest and commits them all. `stale` lists the files of an earlier run that lie beside the outputs.
    """

    def __init__(
        self, outputs: Sequence[OutputFile], staging: Staging, context: Context, stale: Sequence[Location]
    ) -> None:
        self._outputs = outputs
        self._stale = stale
        self._staging = staging
        self._context = context
        # The sheets of a workbook share one location, which is reserved once.
        locations = dict.fromkeys(output.place for output in outputs)
        self._destinations = {location: staging.reserve(location) for location in locations}
        self._row_headers: dict[Location, list[str]] = defaultdict(list)
        self._workbooks: dict[Location, list[Sheet]] = defaultdict(list)
        self._writers = [(output, self._new_writer(output)) for output in outputs if output.kind == "table"]

    @property
    def sinks(self) -> list[tuple[str, RowSink]]:
        """The name of each requested table that has a row per input row, with the sink that takes its batches."""
        return [
            (output.name, _HeaderRecordingSink(writer, output.vector, self._row_headers[output.place]))
            for output, writer in self._writers
            if output.name in self._context.catalogue.rows
        ]

    def header_of(self, output: OutputFile, result: Result) -> list[str]:
        """Return the column names of an output, or none unless it is a table. A row table must have been written."""
        if output.kind != "table":
            return []
        return result.table(output.name).names if _is_in(result, output) else self._row_headers[output.place]

    def deliver(self, result: Result) -> None:
        """Write every output that `sinks` did not, and then publish them all, unless --strict raises for a warning."""
        for output, writer in self._writers:
            if _is_in(result, output):
                writer.write_whole(result.table(output.name))
            writer.close()
        for location, sheets in self._workbooks.items():
            from dimred_cli.writers.excel import workbook_bytes

            finding = finding_lines(result, self._context)
            self._destinations[location].write(workbook_bytes(sheets, finding, self._context.report_digits))
        self._warn_of_stale_files(result)
        for kind, render in RENDERERS.items():
            for output in self._outputs:
                if output.kind == kind and (content := render(output, result, self._context)):
                    self._destinations[output.place].write(content)
        self._commit()

    def _new_writer(self, output: OutputFile) -> "FileWriter | Sheet":
        """Return the writer of a table in the output's format. A sheet is also added to its workbook."""
        if output.format == "xlsx":
            from dimred_cli.writers.excel import Sheet

            sheet = Sheet(output.name, self._context.digits, output.optional)
            self._workbooks[output.place].append(sheet)
            return sheet
        from dimred_cli.writers.tables import file_writer

        return file_writer(output, self._destinations[output.place], self._context.digits)

    def _warn_of_stale_files(self, result: Result) -> None:
        """Warn of an earlier run's files that could be mistaken for this run's, such as a table that was skipped."""
        skipped = [output.place for output, _ in self._writers if not self._destinations[output.place].used]
        if not result.model_text:
            skipped += [output.place for output in self._outputs if output.kind == "model"]
        stale = [location.path for location in (*skipped, *self._stale) if location.is_file()]
        if stale:
            message = (
                f"An earlier run left {listing(stale, _MAX_STALE_NAMES)}, which this run did not rewrite. "
                f"Delete {'it' if len(stale) == 1 else 'them'}, or give --out a new folder."
            )
            self._context.warnings.warn("stale-output", message)

    def _commit(self) -> None:
        """Publish the files, and warn if that replaces another job's output. Under --strict, a warning raises first."""
        warnings = self._context.warnings
        warnings.check_strict()
        with self._staging.committing() as replaced:
            if replaced:
                message = f"Another job wrote {listing(replaced, 3)} while this one ran. Give each job its own path."
                if not warnings.strict:
                    message += " This job's output replaced it."
                warnings.warn("output-replaced", message)
                warnings.check_strict()


def _is_in(result: Result, table: OutputFile) -> bool:
    """Return whether the result has this table. It lacks unavailable tables, and those with a row per input row."""
    return table.name == "summary" or table.name in result.tables


class _HeaderRecordingSink:
    """A sink that passes a row table on to its writer, and copies the table's column names into `header`.

    Only the workers see the table before it is encoded, so they return the names with each encoded batch.
    """

    def __init__(self, writer: RowSink, vector: str | None, header: list[str]) -> None:
        self.encode = partial(_encode_with_header, writer.encode, vector)
        self._writer = writer
        self._header = header

    def write(self, encoded: tuple[list[str], Any]) -> None:
        self._header[:], batch = encoded
        self._writer.write(batch)


def _encode_with_header(encode: Callable[[Table], Any], vector: str | None, table: Table) -> tuple[list[str], Any]:
    """Return the column names that a batch will have in its file, and the encoded batch."""
    from dimred_cli.writers.tables import with_vector

    as_written = with_vector(vector, table.sliced(0, 1)) if vector else table
    return as_written.names, encode(table)
