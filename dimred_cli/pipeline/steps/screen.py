"""The tables that screen each variable. Their sums come with the first pass if they were asked for by then."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial

from dimred_cli.core.options import InputOptions
from dimred_cli.core.result import Tables
from dimred_cli.core.table import Table
from dimred_cli.pipeline.engines import open_executor
from dimred_cli.pipeline.job import Job
from dimred_cli.readers.source import Source
from dimred_cli.report.data import SCREENING_TABLES
from dimred_cli.rows.intake import Intake
from dimred_cli.rows.passes import StreamedRows
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.column_moments import Profile
from dimred_cli.summary.reading.summarising import Reading


@dataclass(frozen=True)
class _Screening:
    source: Source
    intake: Intake
    known: Profile | None
    threads: int | None
    scheduler: str | None

    @cached_property
    def profile(self) -> Profile:
        """A caller in Python may ask for the tables afterwards, which takes a pass."""
        if self.known:
            return self.known
        with closing(open_executor(self.scheduler, Executor(self.threads))) as executor:
            return StreamedRows(self.source, self.intake, executor).collect(Profile.of, "Describing")

    def table(self, name: str) -> Table:
        weights = self.intake.weights
        return SCREENING_TABLES[name](
            self.intake.variables, self.profile, weights is not None and not weights.are_frequencies
        )


def screening_tables(job: Job[InputOptions], intake: Intake, profile: Profile | None) -> Tables:
    screening = _Screening(job.source, intake, profile, job.options.threads, job.options.scheduler)
    return {name: partial(screening.table, name) for name in SCREENING_TABLES}


def screen(job: Job[InputOptions], reading: Reading | None) -> Tables:
    """A published matrix has none."""
    if reading is None:
        return {}
    return screening_tables(job, reading.summary.recipe.intake, reading.summary.profile)
