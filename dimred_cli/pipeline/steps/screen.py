"""The tables that screen each variable. Their sums come with the first pass if they were asked for by then."""

from contextlib import closing
from functools import cached_property, partial

from dimred_cli.core.frozen import frozen
from dimred_cli.core.options import InputOptions
from dimred_cli.core.results.result import Tables
from dimred_cli.core.results.table import Table
from dimred_cli.engine.ordered import Engine
from dimred_cli.methods.presenting.screening import TABLES
from dimred_cli.pipeline.engines import open_engine
from dimred_cli.pipeline.job import Job
from dimred_cli.rows.intake import Intake
from dimred_cli.rows.passes import Streamed
from dimred_cli.sources.base import Source
from dimred_cli.stats.moments.profile import Profile
from dimred_cli.summary.reading.summarising import Reading


@frozen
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
        with closing(open_engine(self.scheduler, Engine(self.threads))) as engine:
            return Streamed(self.source, self.intake, engine).collect(Profile.of, "Describing")

    def table(self, name: str) -> Table:
        weights = self.intake.weights
        return TABLES[name](self.intake.variables, self.profile, weights is not None and not weights.are_frequencies)


def screening_tables(job: Job[InputOptions], intake: Intake, profile: Profile | None) -> Tables:
    screening = _Screening(job.source, intake, profile, job.options.threads, job.options.scheduler)
    return {name: partial(screening.table, name) for name in TABLES}


def screen(job: Job[InputOptions], reading: Reading | None) -> Tables:
    """A published matrix has none."""
    if reading is None:
        return {}
    return screening_tables(job, reading.summary.recipe.intake, reading.summary.profile)
