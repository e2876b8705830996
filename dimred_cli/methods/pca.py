"""Principal component analysis."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.compatibility import check_axis_count
from dimred_cli.core.figures import Scree
from dimred_cli.core.options import Options
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.phrases import phrase
from dimred_cli.core.table import axis_names
from dimred_cli.core.text import counted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.alignment import Alignment, Reference, align_axes, orienting_signs
from dimred_cli.methods.component_rules import COMPONENT_RULES
from dimred_cli.methods.rules import (
    SERIAL,
    Choice,
    NoiseLine,
    RuleInputs,
    RuleRunner,
    UpperBound,
    unit_warnings,
)
from dimred_cli.model.model import PcaModel
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.drift import least_kurtosis
from dimred_cli.stats.eigen import LostInRounding, Spectrum
from dimred_cli.stats.krylov import TOLERANCE, LeadingEigenpairs
from dimred_cli.stats.scatter import safe_divisors
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.schema import place_of_fill
from dimred_cli.summary.summary import Summary
from dimred_cli.summary.transforms import apply_transform

# The check for unequal library sizes applies to at least this many variables.
_MIN_COUNTED_VARIABLES = 10
_MANY_COUNTED_VARIABLES = 100
# Counts of genes, species or words differ by orders of magnitude. Test scores and pixels do not.
_RANGE_OF_ABUNDANCE = 10
_UNEQUAL_TOTALS = 3
_CLOSE_CORRELATION = 0.9


class LeadingComponents(NamedTuple):
    """The leading components of a table too large for its cross products to be kept, found by passes over its rows."""

    solution: LeadingEigenpairs
    # The variance of the rows' totals, if the values look like counts.
    total_variance: float | None


@dataclass(frozen=True)
class PcaFit:
    """The principal components of a matrix."""

    options: Options
    matrix: Matrix
    spectrum: Spectrum
    choice: Choice
    scree: Scree
    # Variables by components, each of length 1.
    axes: Array
    # None for a published matrix, which has no means.
    model: PcaModel | None
    warnings: tuple[AnalysisWarning, ...]
    alignment: Alignment | None = None
    # The result of the Krylov iteration, if only the leading components were computed.
    leading: LeadingEigenpairs | None = None

    @property
    def k(self) -> int:
        """Return the number of components that are kept."""
        return self.choice.k

    @property
    def names(self) -> list[str]:
        """Return the names of the kept components: those of --names, or else PC1, PC2 and so on."""
        return axis_names("PC", self.k, self.options.names)

    @property
    def model_for_fitted_rows(self) -> PcaModel | None:
        """Return the model with the outlier limits that suit the fitted rows. A robust fit judges those as new rows."""
        return self.model.for_fitted_rows() if self.model and not self.options.robust else self.model

    @cached_property
    def correlations(self) -> Array:
        """Return each variable's correlation with each score: the axis times the score's deviation, over its own."""
        covariance = self.matrix.covariance
        deviations = covariance.deviations / covariance.scale(self.matrix.standardize)
        # A variable may be constant in the rows that a robust fit rests on.
        return (self.axes * np.sqrt(self.spectrum.values[: self.k]) / safe_divisors(deviations)[:, None]).clip(-1, 1)

    @property
    def communalities(self) -> Array:
        """Return the share of each variable's variance that the kept components hold."""
        return (self.correlations**2).sum(axis=1).clip(max=1)

    @property
    def column_contributions(self) -> dict[str, Array]:
        """Return each input column's share of each component. A categorical column's indicators count together."""
        covariance = self.matrix.covariance
        squares = self.axes**2
        numeric = dict(zip(self.matrix.variables[: covariance.numeric_count], squares))
        return numeric | {column: squares[block].sum(axis=0) for column, block in covariance.blocks.items()}

    @property
    def kept_share(self) -> float:
        """Return the share of the total variance that the kept components hold."""
        return float(self.spectrum.cumulative[self.k - 1])

    @property
    def reconstruction_error(self) -> float:
        """Return the sum of squared residuals, after scaling: n − 1 times the sum of the dropped eigenvalues."""
        return float((self.matrix.pearson.n - 1) * self.spectrum.variance_after(self.k))


def fit_pca(
    matrix: Matrix,
    options: Options,
    data: Dataset | None = None,
    executor: Executor = SERIAL,
    noise_line: NoiseLine = "if cheap",
    reference: Reference | None = None,
    leading: LeadingComponents | None = None,
    bound: UpperBound | None = None,
) -> PcaFit:
    """Return the leading eigenvectors of the covariances or correlations (Pearson 1901; Hotelling 1933).

    A published matrix has no `data`, and gives no model. A matrix that has only variances needs its `leading`
    components found beforehand. `bound` limits k further than the rank does, and a --k above either raises DataError.
    """
    inputs = RuleInputs(matrix, matrix.standardize, options, executor, data)
    runner = RuleRunner(inputs, COMPONENT_RULES)
    spectrum = leading.solution.spectrum if leading else inputs.spectrum
    if leading:
        bound = UpperBound(spectrum.rank, "further components are zero, or lost in the rounding of the first")
    if bound is None or bound.maximum > spectrum.rank:
        bound = UpperBound(spectrum.rank, f"the data has rank {spectrum.rank}")
    choice = runner.choose(options.k, bound)
    check_axis_count(options, choice.k)
    axes = spectrum.axes(choice.k, matrix.by_name)
    # Adding zero changes -0.0 to 0.0.
    axes = axes * orienting_signs(axes, matrix.variables, options.orient) + 0.0
    alignment = align_axes(axes, matrix.variables, reference) if reference else None
    if alignment:
        axes = alignment.applied(axes)

    warnings = list(matrix.warnings)
    if not matrix.standardize:
        warnings += unit_warnings(matrix.variables, matrix.covariance)
    if data and looks_like_counts(data.summary):
        warnings += _library_size_warnings(data.summary, matrix, spectrum.values[0], axes[:, 0], leading)
    warnings += choice.warnings
    if leading:
        warnings += _convergence_warnings(leading.solution)
        # The rules for k and the line of noise need every eigenvalue.
        scree = Scree(spectrum.values, choice.k, phrase("Component"))
    else:
        choice = runner.with_other_rules(choice, noise_line)
        scree = runner.scree(choice.k, noise_line)
    model = _build_model(data, matrix, spectrum, axes, options) if data else None
    solution = leading.solution if leading else None
    return PcaFit(options, matrix, spectrum, choice, scree, axes, model, tuple(warnings), alignment, solution)


def with_extra_axes(fit: PcaFit, requested: RequestedOutputs) -> PcaFit:
    """Return the fit with the components that the figures of scores need, if more than k, as far as the rank allows."""
    count = min(max(requested.axes or (1, 2)), fit.spectrum.rank)
    if fit.model is None or not requested.plots_scores or count <= fit.k:
        return fit
    try:
        extra = fit.spectrum.axes(count, fit.matrix.by_name)[:, fit.k :]
    except LostInRounding:
        if requested.axes:
            raise
        return fit
    axes = np.hstack([fit.axes, extra])
    if fit.alignment:
        axes = align_axes(axes, fit.matrix.variables, fit.alignment.reference).applied(axes)
    shares = fit.spectrum.proportions[:count]
    model = replace(fit.model, weights=axes, shares=shares, score_variances=_score_variances(fit.matrix, axes))
    return replace(fit, choice=replace(fit.choice, k=count), axes=axes, model=model)


def looks_like_counts(summary: Summary) -> bool:
    """Return whether the values could be abundances, such as gene counts, in rows whose totals are unequal."""
    columns = summary.columns
    schema = summary.schema
    # Prices and areas are whole numbers too, but such a table has few columns for its rows.
    p = len(schema.variables)
    is_wide = p >= _MANY_COUNTED_VARIABLES or p >= max(columns.rows, _MIN_COUNTED_VARIABLES)
    if columns.row_totals is None or schema.inputs or schema.covariates or not is_wide:
        return False
    least, greatest = columns.row_totals
    are_abundances = columns.high.max() >= _RANGE_OF_ABUNDANCE * np.median(columns.high)
    return bool(are_abundances and greatest >= _UNEQUAL_TOTALS * least)


def variance_of_total(times: Callable[[Array], Array], scale: Array) -> float:
    """Return the variance of the rows' totals. `times` multiplies the scaled variables' covariances by a matrix."""
    return float(scale @ times(scale[:, None])[:, 0])


def _build_model(data: Dataset, matrix: Matrix, spectrum: Spectrum, axes: Array, options: Options) -> PcaModel:
    """Return the model of the components, with what it needs to judge outliers and drift in new rows."""
    assert options.alpha
    covariance = matrix.covariance
    columns = data.summary.columns
    is_adjusted = data.preprocessor.adjustment is not None
    sources = data.preprocessor.sources(data.schema)
    interquartile_ranges = np.where(
        sources < len(data.schema.numeric_variables), columns.interquartile_ranges[sources], 0
    )
    return PcaModel(
        schema=data.schema.for_model(),
        center=covariance.means,
        scale=matrix.scale,
        weights=axes,
        shares=spectrum.proportions[: axes.shape[1]],
        preprocessor=data.preprocessor,
        names=tuple(options.names) if options.names else None,
        eigenvalues=spectrum.values,
        truncated=not spectrum.is_whole,
        n=covariance.n,
        whiten=options.whiten,
        alpha=options.alpha,
        inflation=(matrix.pearson.n / covariance.n) ** 2 if is_adjusted else 1,
        # The extremes and the ranges were measured before any values were combined.
        least_kurtosis=None if is_adjusted or data.schema.inputs else _least_kurtosis(data, matrix),
        variances=(covariance.deviations / covariance.scale(matrix.standardize)) ** 2,
        interquartile_ranges=None if is_adjusted else interquartile_ranges / matrix.scale,
        missing_shares=columns.missing[sources] / columns.observations,
        rows_read=columns.observations,
        score_variances=_score_variances(matrix, axes),
    )


def _score_variances(matrix: Matrix, axes: Array) -> Array | None:
    """Return the variances of the scores on these axes, or None if those are the eigenvalues."""
    if matrix.is_pearson:
        return None
    return (axes * matrix.pearson.standardized.times(axes)).sum(axis=0).clip(np.finfo(float).eps)


def _least_kurtosis(data: Dataset, matrix: Matrix) -> Array:
    """Return the least kurtosis that each variable can have, given its extremes after an elementwise transform."""
    schema = data.schema
    columns = data.summary.columns
    numbers = schema.reverse(np.array([columns.low, columns.high])[:, : len(schema.columns)])
    extremes = np.repeat([[0.0], [1.0]], len(matrix.variables), axis=1)
    extremes[:, : len(schema.columns)] = np.sort(
        apply_transform(schema.steps, numbers, schema.columns, place_of_fill), axis=0
    )
    return least_kurtosis(matrix.pearson.means, safe_divisors(matrix.pearson.deviations), *extremes)


def _library_size_warnings(
    summary: Summary, matrix: Matrix, eigenvalue: float, axis: Array, leading: LeadingComponents | None
) -> list[AnalysisWarning]:
    """Return a warning if the first component of a table of counts mostly measures the rows' totals."""
    assert summary.columns.row_totals
    variance = leading.total_variance if leading else None
    if variance is None:
        scale = np.ones(len(axis)) if matrix.divisors is None else matrix.divisors
        variance = variance_of_total(matrix.covariance.scatter.times, scale)
    correlation = abs(matrix.scale @ axis) * np.sqrt(eigenvalue / variance) if variance > 0 else 0
    if correlation < _CLOSE_CORRELATION:
        return []
    least, greatest = summary.columns.row_totals
    message = (
        f"The values look like counts, whose totals run from {least:,.0f} to {greatest:,.0f}, and the first component "
        f"is little but that total (r = {correlation:.2f}). Use --transform cpm,log1p unless the total is of interest."
    )
    return [AnalysisWarning("library-size", message)]


def _convergence_warnings(solution: LeadingEigenpairs) -> list[AnalysisWarning]:
    """Return a warning if the Krylov iteration stopped before the leading components had converged."""
    if solution.converged:
        return []
    message = (
        f"After {counted(solution.passes, 'pass', 'passes')} the components' largest relative residual is "
        f"{solution.residual:.1e}, above {TOLERANCE:g}, so the last of them are rough. Their variances are nearly "
        "equal, as those of noise are, or tiny beside the first. Lower --k, or use --standardize if units differ."
    )
    return [AnalysisWarning("not-converged", message)]
