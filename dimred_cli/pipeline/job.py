"""What a command's steps are given, and what they give back."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import field
from typing import Generic

from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice, Warnings
from dimred_cli.core.results.catalogue import Wanted
from dimred_cli.core.results.result import Encoded, Result, RowSink, Tables
from dimred_cli.engine.ordered import Engine
from dimred_cli.models.model import Model
from dimred_cli.models.scoring.scorer import Scorer, score_rows
from dimred_cli.pipeline.command import Options, Task
from dimred_cli.pipeline.engines import open_engine
from dimred_cli.pipeline.plan import Plan
from dimred_cli.sources.base import Source
from dimred_cli.summary.saved.part import Saved

NO_COMPLETE_ROW = "every row has a gap, and --missing pairwise scores only complete rows"


@frozen
class RowTables:
    """Computes a row table after the run, in a pass of its own."""

    source: Source
    scorer: Scorer
    threads: int | None
    scheduler: str | None
    # Why some of them cannot be had.
    unavailable: Mapping[str, str] = field(default_factory=dict)

    def write(self, name: str, sink: RowSink[Encoded]) -> None:
        with closing(open_engine(self.scheduler, Engine(self.threads))) as engine:
            score_rows(self.source, self.scorer, [(name, sink)], engine)


@frozen
class Outcome:
    result: Result
    model: Model | None = None
    rows: RowTables | None = None
    screening: Tables = field(default_factory=dict)
    # What `summarize` makes.
    saved: Saved | None = None


@frozen
class Job(Generic[Options]):
    """One run. Only the pipeline holds it, so no fit can read the source or raise a warning behind its back."""

    task: Task[Options]
    plan: Plan
    source: Source
    engine: Engine
    warnings: Warnings

    @property
    def options(self) -> Options:
        return self.task.options

    @property
    def wanted(self) -> Wanted:
        return self.task.wanted

    def warn(self, notices: Iterable[Notice]) -> None:
        self.warnings.add(notices)

    def check_strict(self) -> None:
        """Called before slow work, which --strict would only throw away."""
        self.warnings.check_strict()

    def row_tables(self, scorer: Scorer) -> RowTables:
        return RowTables(self.source, scorer, self.options.threads, self.options.scheduler)
