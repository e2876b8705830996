"""--robust: principal components that resist outliers, as the ordinary fit of a robust covariance matrix."""

from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import Options
from dimred_cli.core.text import counted, named
from dimred_cli.methods.alignment import Reference
from dimred_cli.methods.pca import PcaFit, fit_pca
from dimred_cli.methods.rules import SERIAL, NoiseLine, UpperBound
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.linalg import name_order
from dimred_cli.stats.robust import (
    ExactFit,
    SubsetPca,
    least_outlying,
    raw_estimates,
    reweighted_estimates,
    robpca,
    robust_cube_root_moments,
    squared_residuals,
)
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Covariance
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.preprocessing import Preprocessor
from dimred_cli.summary.summary import Summary

_MIN_ROWS = 10
# The search for the minimum covariance determinant slows with the cube of k.
_MAX_COMPONENTS = 100
# The robust matrix depends on k, and a rule's k depends on the matrix. The two nearly always agree by the second round.
_MAX_ROUNDS = 3


def fit_robust_pca(
    data: Dataset,
    options: Options,
    executor: Executor = SERIAL,
    noise_line: NoiseLine = "if cheap",
    reference: Reference | None = None,
) -> PcaFit:
    """Return the components by ROBPCA (Hubert, Rousseeuw and Vanden Branden 2005), of rows that are in memory.

    k is at most `_MAX_COMPONENTS`. Raise DataError for under `_MIN_ROWS` rows, or if most rows have no spread.
    """
    summary = data.summary
    values = _sorted_rows(data)
    if len(values) < _MIN_ROWS:
        raise DataError(
            f"--robust needs at least {_MIN_ROWS} rows, and there are {len(values)}. Add rows, or leave it out."
        )
    # The columns are sorted as well as the rows, so that the input's order cannot change the random draws.
    by_name = name_order(summary.variables)
    origin = np.median(values, axis=0)
    units = _robust_scales(summary, values) if options.standardize else np.ones(len(origin))
    core = least_outlying(np.ascontiguousarray(((values - origin) / units)[:, by_name]), options.seed)
    bound = _upper_bound(core)

    def fit_covariance(sorted_covariance: Covariance, options: Options, noise_line: NoiseLine) -> PcaFit:
        """Return the ordinary fit of a covariance matrix of the sorted and scaled columns, in the input's units."""
        input_order = by_name.argsort()
        means = origin + sorted_covariance.means[input_order] * units
        covariance = replace(
            sorted_covariance, means=means, scatter=sorted_covariance.scatter.subset(input_order).scaled(units)
        )
        matrix = Matrix(summary.variables, covariance, covariance, options.standardize, None)
        # If `apply` imputes where this fit did not, it uses the robust centre.
        preprocessor = data.preprocessor if options.imputes else replace(data.preprocessor, fill=means)
        robust_data = replace(data, preprocessor=preprocessor)
        return fit_pca(matrix, options, robust_data, executor, noise_line, reference, bound=bound)

    # Until k has settled, it need not match the number of names.
    unnamed = replace(options, names=None, orient=None)
    k = fit_covariance(core.covariance, unnamed, "never").k
    for _ in range(_MAX_ROUNDS):
        try:
            estimate = robpca(core, k, options.seed)
        except ExactFit as error:
            raise DataError(f"{error} Lower --k, or leave out --robust.") from None
        previous, k = k, fit_covariance(estimate.covariance, unnamed, "never").k
        if k == previous:
            break
    return _with_q_limit(fit_covariance(estimate.covariance, options, noise_line), values, estimate.near)


def _sorted_rows(data: Dataset) -> Array:
    """Return all the rows of the fit as one matrix, in an order that the input's order cannot change."""
    with_hashes = partial(_with_hashes, data.preprocessor, data.schema.salts)
    values, hashes = map(np.concatenate, zip(*data.rows.collect(with_hashes, "Holding rows")))
    return values[hashes.argsort(kind="stable")]


def _with_hashes(preprocessor: Preprocessor, salts: Array, rows: Rows) -> list[tuple[Array, Array | None]]:
    """Return a batch's fitted rows, with a hash of each row's values before imputation.

    An imputed value would not do, since a mean's last bit depends on the order of the rows.
    """
    rows = preprocessor.fitted_rows(replace(rows, fold_keys=rows.hashes(salts)))
    return [(rows.values, rows.fold_keys)]


def _robust_scales(summary: Summary, values: Array) -> Array:
    """Return a robust standard deviation of each variable, or raise DataError if any variable's is zero."""
    _, deviations = raw_estimates(values.T)
    if without_scale := [name for name, deviation in zip(summary.variables, deviations) if deviation == 0]:
        raise DataError(
            f"--robust finds no scale for {named(without_scale)}: three quarters of the rows have one value there. "
            "Use --exclude for such columns, or leave out --standardize."
        )
    return reweighted_estimates(values.T)[1]


def _upper_bound(core: SubsetPca) -> UpperBound:
    """Return the largest k of a robust fit, or raise DataError if `core`, the least outlying rows, are all equal."""
    rank = core.spectrum.rank
    if not rank:
        raise DataError("Three quarters of the rows are the same, so --robust finds no spread. Leave it out.")
    bounds = (
        UpperBound(rank, f"the least outlying rows have rank {rank}"),
        UpperBound(len(core.rows) // 2 - 1, "--robust needs over two rows for each component"),
        UpperBound(_MAX_COMPONENTS, f"--robust is limited to {_MAX_COMPONENTS} components"),
    )
    return min(bounds, key=lambda bound: bound.maximum)


def _with_q_limit(fit: PcaFit, values: Array, near: Array) -> PcaFit:
    """Return the fit with a robust estimate of the distribution of Q, the squared residual, for its outlier limit.

    `near` marks the rows that lie near the fitted subspace. Raise DataError if they lie exactly in it and others do
    not. The limit is the one for new rows, which suits the fit's outlying rows too, since they had no weight.
    """
    model = fit.model
    assert model
    if len(model.dropped_eigenvalues):
        q = squared_residuals(model.standardized(values), model.weights)
        spread = robust_cube_root_moments(q * SubsetPca.of(values, near, fit.matrix.standardize).optimism(fit.k))
        return replace(fit, model=replace(model, held_out_q=spread if spread.mean > 0 else None))
    if not near.all():
        raise DataError(
            f"{near.sum():,} of the {len(near):,} rows lie exactly in {counted(fit.k, 'dimension')}, which leaves no "
            "residuals to judge the others by. Lower --k, or leave out --robust."
        )
    return fit
