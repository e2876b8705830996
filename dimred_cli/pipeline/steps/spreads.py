"""lda: the pass for each class's own spread, which is made only for the tables that need it."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

import numpy as np

from dimred_cli.core.frozen import frozen
from dimred_cli.core.options import FitOptions
from dimred_cli.engine.ordered import Engine
from dimred_cli.methods.lda.fit import LdaFit
from dimred_cli.methods.lda.tables import SPREAD_TABLES
from dimred_cli.pipeline.engines import open_engine
from dimred_cli.pipeline.job import Job
from dimred_cli.rows.passes import Streamed, viewing
from dimred_cli.sources.base import Source
from dimred_cli.stats.discriminant.spreads import ClassSpreads, has_rows_for_box
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.summary.reading.summarising import Reading
from dimred_cli.summary.summary import Recipe
from dimred_cli.system.resources import require_memory

_LABEL = "Measuring each class"


@frozen
class _Measured:
    spreads: ClassSpreads

    def __call__(self) -> ClassSpreads:
        return self.spreads


@frozen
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
        with closing(open_engine(self.scheduler, Engine(self.threads))) as engine:
            return Streamed(self.source, self.recipe.intake, engine).collect(collector, _LABEL)


def class_spreads(job: Job[FitOptions], reading: Reading, fit: LdaFit) -> dict[str, Callable[[], ClassSpreads]]:
    """What gives the spreads, for each table that is named or may be asked for after the run."""
    recipe = reading.summary.recipe
    assert reading.summary.sums.moments
    # A fit scales sampling weights, and the rows have them as they were given.
    scale = fit.moments.n / reading.summary.sums.moments.n
    if named := [name for name in SPREAD_TABLES if name in job.wanted.tables]:
        spreads = reading.rows.collect(_collector(recipe, fit, scale, "box-m" in named), _LABEL)
        return dict.fromkeys(named, _Measured(spreads))
    if not job.wanted.rereads:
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
