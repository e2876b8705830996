"""What an analysis hands to the output, which therefore never needs to know the command."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from dimred_cli.core.figures import Figure
from dimred_cli.core.report import Section
from dimred_cli.core.table import Table


class RowSink(Protocol):
    """Receives one row table, block by block and in order."""

    @property
    def encode(self) -> Callable[[Table], Any]:
        """Runs in the workers, so it must not hold the sink."""

    def write(self, encoded: Any) -> None: ...


@dataclass
class Result:
    summary: dict[str, Any]
    # Tables and figures are built when asked for, since some are large.
    tables: dict[str, Callable[[], Table]]
    report: list[Section]
    figures: dict[str, Callable[[], Figure]] = field(default_factory=dict)
    # A paragraph fit for the methods section of a paper.
    methods: str = ""
    # The whole answer, where it is one value: printed in place of the report.
    answer: str | None = None
    # Where it is, for the message of --fail-on-outliers.
    first_outlier: str | None = None
    # The output only passes it back to analysis/model_file.py.
    model: Any = None
    # Computes one row table in a pass of its own, for callers that did not ask for it beforehand.
    stream: Callable[[str, RowSink], object] | None = None
    # Why a table of the catalogue is absent.
    unavailable: Mapping[str, str] = field(default_factory=dict)

    def table(self, name: str) -> Table:
        if name == "summary":
            return Table.of(statistic=list(self.summary), value=list(self.summary.values()))
        return self.tables[name]()
