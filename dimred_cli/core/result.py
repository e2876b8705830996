"""The result of a command, which is all that the writers and the Python API know of it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from dimred_cli.core.document import Document
from dimred_cli.core.figures import Figure
from dimred_cli.core.table import Scalar, Table

Encoded = TypeVar("Encoded")

# The entries of the `summary` table.
Statistics = Mapping[str, Scalar]
# Tables and figures are made when they are asked for, since some are large. The functions that make them must pickle.
Tables = Mapping[str, Callable[[], Table]]
Figures = Mapping[str, Callable[[], Figure]]


class RowSink(Protocol[Encoded]):
    """The receiver of one row table (a table with a row for each input row, such as scores), in ordered batches."""

    @property
    def encode(self) -> Callable[[Table], Encoded]:
        """Return the function that encodes one batch. It runs in the workers, so it must not refer to the sink."""

    def write(self, encoded: Encoded) -> None:
        """Append one encoded batch."""


@dataclass(frozen=True)
class Result:
    """The tables, report, figures and model of one run."""

    summary: Statistics
    tables: Tables
    report: Document
    figures: Figures = field(default_factory=dict)
    # The one value that is printed in place of the report, as by `select-k --rule`.
    answer: str | None = None
    # For --fail-on-outliers and --fail-on-drift: a sentence on what was found, or None if nothing was.
    outliers: str | None = None
    drift: str | None = None
    # What --save writes: a `Model` or a `Summary`, and the function that gives its file's text.
    model: Any = None
    model_text: Callable[[], str] | None = None
    # The function that writes a named row table to a sink after the run, in a pass of its own. It returns which
    # rows of a table in memory passed --where, as positions or a slice.
    write_rows: Callable[[str, RowSink[Any]], Any] | None = None
    # The command's tables that this run cannot give, each with the reason.
    unavailable: Mapping[str, str] = field(default_factory=dict)
    # The column names of each input file, by which an output is kept from replacing such a file.
    input_headers: frozenset[frozenset[str]] = frozenset()
    # The remote objects that were read, which a later pass must find unchanged.
    remote_inputs: Collection[Any] = ()

    def table(self, name: str) -> Table:
        """Compute and return the named table. Tables with a row for each input row come from `write_rows` instead."""
        if name == "summary":
            return Table.of(statistic=list(self.summary), value=list(self.summary.values()))
        return self.tables[name]()
