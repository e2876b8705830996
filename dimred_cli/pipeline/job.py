"""What a command's steps are given, and what they give back."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Generic

from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.result import Encoded, Result, RowSink, Tables
from dimred_cli.core.warnings import AnalysisWarning, WarningLog
from dimred_cli.model.model import Model
from dimred_cli.model.scoring import Scorer, score_rows
from dimred_cli.pipeline.command import Options, Task
from dimred_cli.pipeline.engines import open_executor
from dimred_cli.pipeline.plan import Plan
from dimred_cli.readers.source import Source
from dimred_cli.runtime.executor import Executor
from dimred_cli.summary.saved.part import Saved

NO_COMPLETE_ROW = "every row has a gap, and --missing pairwise scores only complete rows"


@dataclass(frozen=True)
class RowTables:
    """Computes a row table after the run, in a pass of its own."""

    source: Source
    scorer: Scorer
    threads: int | None
    scheduler: str | None
    # Why some of them cannot be had.
    unavailable: Mapping[str, str] = field(default_factory=dict)

    def write(self, name: str, sink: RowSink[Encoded]) -> None:
        with closing(open_executor(self.scheduler, Executor(self.threads))) as executor:
            score_rows(self.source, self.scorer, [(name, sink)], executor)


@dataclass(frozen=True)
class Outcome:
    result: Result
    model: Model | None = None
    rows: RowTables | None = None
    screening: Tables = field(default_factory=dict)
    # What `summarize` makes.
    saved: Saved | None = None


@dataclass(frozen=True)
class Job(Generic[Options]):
    """One run. Only the pipeline holds it, so no fit can read the source or raise a warning behind its back."""

    task: Task[Options]
    plan: Plan
    source: Source
    executor: Executor
    warnings: WarningLog

    @property
    def options(self) -> Options:
        return self.task.options

    @property
    def requested(self) -> RequestedOutputs:
        return self.task.requested

    def warn(self, warnings: Iterable[AnalysisWarning]) -> None:
        self.warnings.add(warnings)

    def check_strict(self) -> None:
        """Called before slow work, which --strict would only throw away."""
        self.warnings.check_strict()

    def row_tables(self, scorer: Scorer) -> RowTables:
        return RowTables(self.source, scorer, self.options.threads, self.options.scheduler)
