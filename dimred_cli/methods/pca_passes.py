"""The further passes of pca: for the leading components of a huge table, and for the outlier limits of few rows."""

from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.methods.pca import LeadingComponents, PcaFit, looks_like_counts, variance_of_total
from dimred_cli.model.model import PcaModel
from dimred_cli.stats.eigen import LostInRounding
from dimred_cli.stats.krylov import leading_eigenpairs
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.outliers import MIN_ROWS, LeaveOneOutQ, MeanAndDeviation, large_sample_rows
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import column_slabs
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.passes import chain
from dimred_cli.summary.preprocessing import Preprocessor

# A mean this many deviations from zero costs four of the sixteen digits, if it is subtracted after multiplying.
_FAR_FROM_ZERO = 1e4


def find_leading_components(data: Dataset, k: int, as_exact: bool) -> LeadingComponents:
    """Return the first k components of data that has only variances, by block Krylov iteration over the rows.

    With `as_exact` the iteration aims at a result that cannot be told from that of the whole matrix. Either way it may
    stop unconverged, as `solution.converged` shows. Raise DataError if k exceeds the highest possible rank.
    """
    matrix = data.matrix
    pearson = matrix.pearson
    max_rank = min(pearson.size, matrix.covariance.highest_rank)
    if k > max_rank:
        raise DataError(f"--k {k} is too large: the data has at most rank {max_rank}. The maximum is {max_rank}.")
    scale = matrix.scale[:, None]
    centres_first = bool((np.abs(pearson.means) > _FAR_FROM_ZERO * pearson.deviations).any())
    passes = count(1)

    def times(block: Array) -> Array:
        multiply = partial(_scatter_times, pearson.means, np.asfortranarray(block / scale), centres_first)
        label = f"Finding components, pass {next(passes)}"
        product = data.rows.collect(chain(data.preprocessor.fitted_rows, multiply), label, takes_packed=True)
        return product * (data.weight_scale / (pearson.n - 1) / scale)

    scatter = matrix.covariance.standardized if matrix.standardize else matrix.covariance.scatter
    solution = leading_eigenpairs(times, float(scatter.diagonal.sum()), k, matrix.by_name, data.options.seed, as_exact)
    return LeadingComponents(
        solution, variance_of_total(times, matrix.scale) if looks_like_counts(data.summary) else None
    )


def _scatter_times(means: Array, block: Array, centres_first: bool, rows: Rows) -> Array:
    """Return one batch's part of (X − 1m′)′W(X − 1m′)B, for means m, weights W and a p × b block B.

    Centring the rows first is slower than correcting their products, but keeps the digits of large means. The values
    may be held in single precision; the arithmetic is always in double.
    """

    def columns(slab: slice) -> Array:
        values = np.ascontiguousarray(rows.values[:, slab].T, float)
        return values - means[slab, None] if centres_first else values

    slabs = column_slabs(*rows.values.shape)
    scores = np.zeros((block.shape[1], len(rows)))
    for slab in slabs:
        scores += block[slab].T @ columns(slab)
    if not centres_first:
        scores -= (means @ block)[:, None]
    weighted = np.ascontiguousarray((scores * rows.each_weight).T)
    product = np.empty(block.shape)
    for slab in slabs:
        np.matmul(columns(slab), weighted, out=product[slab])
    if not centres_first:
        product -= np.outer(means, weighted.sum(axis=0))
    return product


def needs_measured_limits(fit: PcaFit, data: Dataset) -> bool:
    """Return whether rows are so few that Q's limits need their residuals. Never for --robust, pairwise or em."""
    model = fit.model
    if fit.options.robust or model is None or not model.has_limits or data.moments is None:
        return False
    return len(model.dropped_eigenvalues) > 0 and model.n < large_sample_rows(len(model.variables), model.k)


def with_measured_limits(fit: PcaFit, data: Dataset) -> PcaFit:
    """Return the fit with the spread of the rows' squared residuals Q in its model, which takes a pass."""
    assert fit.model
    weight_scale = data.weight_scale if data.schema.sampling_weights else None
    measure = partial(_residual_moments, fit.model, data.preprocessor, _leave_one_out(fit), weight_scale)
    moments = data.rows.collect(partial(data.preprocessor.sum_over_slices, measure), "Measuring residuals")
    fitted_q, held_out_q = (
        MeanAndDeviation(moments.n, float(mean), float(deviation)) if mean > 0 else None
        for mean, deviation in zip(moments.mean, moments.covariance().deviations)
    )
    return replace(fit, model=replace(fit.model, fitted_q=fitted_q, held_out_q=held_out_q))


def _residual_moments(
    model: PcaModel,
    preprocessor: Preprocessor,
    leave_one_out: LeaveOneOutQ | None,
    weight_scale: float | None,
    rows: Rows,
) -> Moments:
    """Return one batch's moments of Q and of the cube root of leave-one-out Q.

    `weight_scale` is given only for sampling weights.
    """
    rows = preprocessor.transform(preprocessor.fitted_rows(rows))
    standardized = model.standardized(rows.values)
    q = ((standardized - standardized @ model.weights @ model.weights.T) ** 2).sum(axis=1)
    # A frequency weight is that many rows, which leave one at a time. A sampling weight leaves with its row.
    copies = None if weight_scale else rows.weights
    leaving = rows.each_weight * weight_scale if weight_scale else np.ones(len(rows))
    held_out = np.zeros(len(rows))
    if leave_one_out and preprocessor.regression:
        leverages = preprocessor.regression.leverages(rows) * (rows.each_weight if weight_scale else 1)
        held_out = leave_one_out.q_of_residuals(standardized, leaving, leverages)
    elif leave_one_out:
        held_out = leave_one_out.q(standardized, leaving)
    return Moments.of(Rows(np.column_stack([q, np.cbrt(held_out)]), has_missing=True, weights=copies).complete())


def _leave_one_out(fit: PcaFit) -> LeaveOneOutQ | None:
    """Return the object that computes leave-one-out Q, or None if rows are too few or an axis is lost in rounding."""
    if fit.matrix.covariance.n < MIN_ROWS:
        return None
    try:
        axes = fit.spectrum.leading_vectors(fit.spectrum.rank)
    except LostInRounding:
        return None
    return LeaveOneOutQ(fit.matrix.pearson.n, fit.k, fit.spectrum.values, axes, fit.matrix.standardize)
