"""One run of one analysis: its input, its outputs, and the warnings so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from dimred_cli.analysis.plan import Plan
from dimred_cli.core.catalogue import Wanted
from dimred_cli.core.errors import DataError
from dimred_cli.core.notices import Notice
from dimred_cli.core.options import InputOptions
from dimred_cli.core.result import RowSink
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Source

Options = TypeVar("Options", bound=InputOptions, covariant=True)


class StrictFailure(DataError):
    def __init__(self, notices: Sequence[Notice]) -> None:
        codes = " ".join(f"--allow {code}" for code in dict.fromkeys(notice.code for notice in notices))
        lines = [f"--strict stops at any warning, so nothing was written. Mend the cause, or add {codes}."]
        super().__init__("\n".join([*lines, *map(str, notices)]))


@dataclass(frozen=True)
class Job(Generic[Options]):
    options: Options
    plan: Plan
    source: Source
    engine: Engine
    wanted: Wanted
    sinks: Sequence[tuple[str, RowSink]]
    notices: list[Notice] = field(default_factory=list)

    def warn(self, code: str, message: str) -> None:
        if code not in self.options.allow and (notice := Notice(code, message)) not in self.notices:
            self.notices.append(notice)

    def check_strict(self) -> None:
        if self.options.strict and self.notices:
            raise StrictFailure(self.notices)


