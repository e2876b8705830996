"""What presenting hands to the output, which therefore never needs to know the command."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol, TypeVar

from dimred_cli.core.document import Section
from dimred_cli.core.figures import Figure
from dimred_cli.core.table import Scalar, Table

Encoded = TypeVar("Encoded")
Made = TypeVar("Made")
Subject = TypeVar("Subject")

Statistics = Mapping[str, Scalar]
Tables = Mapping[str, Callable[[], Table]]
Figures = Mapping[str, Callable[[], Figure]]
FigureMakers = Mapping[str, Callable[[Subject], Figure]]


class RowSink(Protocol[Encoded]):
    """Receives one row table, block by block and in order."""

    @property
    def encode(self) -> Callable[[Table], Encoded]:
        """Runs in the workers, so it must not hold the sink."""

    def write(self, encoded: Encoded) -> None: ...


@dataclass(frozen=True)
class Result:
    summary: Statistics
    # Tables and figures are built when asked for, since some are large. Their makers must pickle.
    tables: Tables
    report: Sequence[Section]
    figures: Figures = field(default_factory=dict)
    # A paragraph fit for the methods section of a paper.
    methods: str = ""
    # The whole answer, where it is one value: printed in place of the report.
    answer: str | None = None
    # How many there are and where the first is, for the message of --fail-on-outliers.
    outliers: str | None = None
    # What drifted, for the message of --fail-on-drift.
    drift: str | None = None
    # Makes the text of the file for --save: a model, or a summary.
    model_text: Callable[[], str] | None = None

    def table(self, name: str) -> Table:
        if name == "summary":
            return Table.of(statistic=list(self.summary), value=list(self.summary.values()))
        return self.tables[name]()


def bound(makers: Mapping[str, Callable[[Subject], Made]], subject: Subject) -> dict[str, Callable[[], Made]]:
    """Each maker of a table or a figure, ready to be called on this fit."""
    return {name: partial(make, subject) for name, make in makers.items()}
