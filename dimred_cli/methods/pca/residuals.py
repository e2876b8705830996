"""The rows' own Q, which sets its limits where they are few. A summary lacks it, so the pipeline makes a pass."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dimred_cli.core.frozen import frozen
from dimred_cli.methods.pca.fit import PcaFit
from dimred_cli.models.pca import PcaModel
from dimred_cli.rows.passes import viewing
from dimred_cli.stats.failures import LostInRounding
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.regression import Regression
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.stats.spectrum.leave_one_out import FEWEST_ROWS, LeaveOneOut
from dimred_cli.stats.spectrum.outliers import Spread, plentiful_rows
from dimred_cli.summary.summary import Summary
from dimred_cli.summary.sums import sampling_scale


@frozen
class _Gauge:
    model: PcaModel
    leave_one_out: LeaveOneOut | None
    # What makes sampling weights add up to n. It is None without them.
    weight_scale: float | None
    regression: Regression | None

    def measure(self, rows: Rows) -> Moments:
        """The moments of Q and of the cube root of leave-one-out Q, which is 0 where there is none."""
        model = self.model
        values = rows.values - self.regression.adjustment.explained(rows) if self.regression else rows.values
        standardized = model.standardized(values)
        q = ((standardized - standardized @ model.weights @ model.weights.T) ** 2).sum(axis=1)
        # A frequency weight is that many rows, which leave one at a time. A sampling weight leaves with its row.
        copies = rows.weights
        leaving = np.ones(len(rows))
        if self.weight_scale:
            copies = None
            leaving = rows.each_weight * self.weight_scale
        held_out = np.zeros(len(rows))
        if self.leave_one_out and self.regression:
            leverages = self.regression.leverages(rows) * (rows.each_weight if self.weight_scale else 1)
            held_out = self.leave_one_out.q_of_residuals(standardized, leaving, leverages)
        elif self.leave_one_out:
            held_out = self.leave_one_out.q(standardized, leaving)
        return Moments.of(Rows(np.column_stack([q, np.cbrt(held_out)]), has_gaps=True, weights=copies).complete())


def residual_collector(fit: PcaFit, summary: Summary) -> Callable[[Rows], Moments] | None:
    """None where the eigenvalues give the limits: the rows are plentiful, or the matrix is of no one set of rows."""
    model = fit.model
    moments = summary.sums.moments
    if fit.settings.robust:
        # It has measured its own.
        return None
    if model is None or model.truncated or moments is None or not len(model.dropped_eigenvalues):
        return None
    if model.n >= plentiful_rows(len(model.variables), model.k):
        return None
    recipe = summary.recipe
    weight_scale = sampling_scale([moments]) if recipe.has_sampling_weights else None
    gauge = _Gauge(model, _leave_one_out(fit, summary), weight_scale, summary.regression)
    return viewing(recipe.missing.counted_rows(summary.sums), gauge.measure)


def with_residuals(fit: PcaFit, measured: Moments) -> PcaFit:
    """`measured` is the total of what the collector gave."""
    assert fit.model
    deviations = measured.covariance().deviations
    fitted_q, held_out_q = (
        Spread(measured.n, float(mean), float(deviation)) if mean > 0 else None
        for mean, deviation in zip(measured.mean, deviations)
    )
    return replace(fit, model=replace(fit.model, fitted_q=fitted_q, held_out_q=held_out_q))


def _leave_one_out(fit: PcaFit, summary: Summary) -> LeaveOneOut | None:
    """Return the means of computing each row's leave-one-out Q, or None if rows are too few or an axis is unknown."""
    n = fit.matrix.raw.n
    if fit.matrix.covariance.n < FEWEST_ROWS:
        return None
    try:
        axes = fit.spectrum.leading_vectors(fit.spectrum.rank)
    except LostInRounding:
        return None
    return LeaveOneOut(n, fit.k, fit.spectrum.values, axes, fit.matrix.standardize)
