"""lda: the pass for each class's own spread, which is made only for the tables that need it."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_cli.core.options import FitOptions
from dimred_cli.methods.lda import LdaFit
from dimred_cli.pipeline.engines import open_executor
from dimred_cli.pipeline.job import Job
from dimred_cli.readers.source import Source
from dimred_cli.report.lda import SPREAD_TABLES
from dimred_cli.rows.passes import StreamedRows, viewing
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.process import require_memory
from dimred_cli.stats.discriminant_tests import ClassSpreads, has_rows_for_box
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.reading.summarising import Reading
from dimred_cli.summary.summary import Recipe

_LABEL = "Measuring each class"


@dataclass(frozen=True)
class _Measured:
    spreads: ClassSpreads

    def __call__(self) -> ClassSpreads:
        return self.spreads


@dataclass(frozen=True)
class _Deferred:
    """Makes the pass after the run, so it holds no engine."""

    source: Source
    recipe: Recipe
    fit: LdaFit
    weight_scale: float
    for_box: bool
    threads: int | None
    scheduler: str | None

    def __call__(self) -> ClassSpreads:
        collector = _collector(self.recipe, self.fit, self.weight_scale, self.for_box)
        with closing(open_executor(self.scheduler, Executor(self.threads))) as executor:
            return StreamedRows(self.source, self.recipe.intake, executor).collect(collector, _LABEL)


def class_spreads(job: Job[FitOptions], reading: Reading, fit: LdaFit) -> dict[str, Callable[[], ClassSpreads]]:
    """What gives the spreads, for each table that is named or may be asked for after the run."""
    recipe = reading.summary.recipe
    assert reading.summary.sums.moments
    # A fit scales sampling weights, and the rows have them as they were given.
    scale = fit.moments.n / reading.summary.sums.moments.n
    if named := [name for name in SPREAD_TABLES if name in job.requested.tables]:
        spreads = reading.rows.collect(_collector(recipe, fit, scale, "box-m" in named), _LABEL)
        return dict.fromkeys(named, _Measured(spreads))
    if not job.requested.rereads:
        return {}
    options = job.options
    return {
        name: _Deferred(job.source, recipe, fit, scale, name == "box-m", options.threads, options.scheduler)
        for name in SPREAD_TABLES
    }


def _collector(recipe: Recipe, fit: LdaFit, weight_scale: float, for_box: bool) -> Callable[[Rows], ClassSpreads]:
    moments = fit.selection.moments
    tested = np.empty(0, dtype=int)
    if for_box and has_rows_for_box(fit.moments):
        tested = fit.selection.chosen
        values = 3 * len(moments.labels) * len(tested) ** 2
        require_memory(values, "The box-m table", "Choose fewer variables with --columns.")
    measure = partial(ClassSpreads.of, dict(zip(moments.labels, moments.means)), tested, weight_scale)
    filled = partial(recipe.missing.filled, means=fit.model_for_fitted_rows.preparation.fill)
    return viewing(filled, viewing(recipe.fitted_rows, measure))
