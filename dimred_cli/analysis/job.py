"""One run of one analysis: its input, its outputs, and the warnings so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from dimred_cli.analysis.plan import Plan
from dimred_cli.core.catalogue import Wanted
from dimred_cli.core.notices import Warnings
from dimred_cli.core.options import InputOptions
from dimred_cli.core.result import RowSink
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Source

Options = TypeVar("Options", bound=InputOptions, covariant=True)


@dataclass(frozen=True)
class Job(Generic[Options]):
    options: Options
    plan: Plan
    source: Source
    engine: Engine
    wanted: Wanted
    sinks: Sequence[tuple[str, RowSink]]
    warnings: Warnings

    def warn(self, code: str, message: str) -> None:
        self.warnings.warn(code, message)

    def check_strict(self) -> None:
        self.warnings.check_strict()
