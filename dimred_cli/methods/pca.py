"""The rows' own Q, which sets its limits where they are few. A summary lacks it, so the pipeline makes a pass."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.options import PcaSettings, steps_in
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.text import counted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.alignment import Alignment, Reference, align_axes
from dimred_cli.methods.component_rules import COMPONENT_RULES, Rulebook
from dimred_cli.methods.rules import NO_SUPPORT, Choice, Evidence, ScreeLines, Support, UpperBound, unit_warnings
from dimred_cli.model.model import PcaModel, Preparation
from dimred_cli.rows.passes import viewing
from dimred_cli.rows.transforms import TRANSFORMS
from dimred_cli.stats.drift import least_kurtosis
from dimred_cli.stats.eigen import LostInRounding, Spectrum
from dimred_cli.stats.krylov import TOLERANCE, Leading, Operator, leading
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.outliers import MIN_ROWS, LeaveOneOutQ, Spread, plentiful_rows
from dimred_cli.stats.regression import Regression
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import nonzero
from dimred_cli.summary.matrix import Matrix, PublishedMatrix
from dimred_cli.summary.summary import Summary
from dimred_cli.summary.sums import sampling_scale

# PART: The check that counts' unequal row totals do not decide the first component.


_MIN_VARIABLES = 10
# Counts of genes, species or words differ by orders of magnitude. Test scores and pixels do not.
_RANGE_OF_ABUNDANCE = 10
_UNEQUAL_TOTALS = 3
_CLOSE_CORRELATION = 0.9


def looks_like_counts(summary: Summary) -> bool:
    """Whether the values could be abundances, in rows whose totals are unequal."""
    census = summary.census
    intake = summary.recipe.intake
    if census.totals is None or intake.inputs or intake.covariates or len(summary.variables) < _MIN_VARIABLES:
        return False
    least, most = census.totals
    are_abundances = census.high.max() >= _RANGE_OF_ABUNDANCE * np.median(census.high)
    return bool(are_abundances and most >= _UNEQUAL_TOTALS * least)


def variance_of_total(times: Callable[[Array], Array], scale: Array) -> float:
    """`times` multiplies the covariances of the variables, each divided by its scale, by a block.

    The total is of the transformed values, which rises and falls with that of the counts.
    """
    return float(scale @ times(scale[:, None])[:, 0])


def library_size_warnings(
    summary: Summary, matrix: Matrix, eigenvalue: float, axis: Array, variance: float | None
) -> list[AnalysisWarning]:
    """`variance` is that of the total, if the matrix cannot give it."""
    if summary.census.totals is None or not looks_like_counts(summary):
        return []
    least, most = summary.census.totals
    if variance is None:
        scale = np.ones(len(axis)) if matrix.divisors is None else matrix.divisors
        variance = variance_of_total(matrix.covariance.scatter.times, scale)
    if variance <= 0:
        return []
    correlation = abs(matrix.scale @ axis) * np.sqrt(eigenvalue / variance)
    if correlation < _CLOSE_CORRELATION:
        return []
    message = (
        f"The values look like counts, whose totals run from {least:,.0f} to {most:,.0f}, and the first component is "
        f"little but that total (r = {correlation:.2f}). Use --transform cpm,log1p unless the total is of interest."
    )
    return [AnalysisWarning("library-size", message)]


# PART: The leading components alone, of a table that is large in both directions.


@dataclass(frozen=True)
class LeadingComponents:
    """All that a fit needs of the products which its summary lacks."""

    solution: Leading
    # Of the rows' totals, where the values look like counts.
    total_variance: float | None

    @property
    def warnings(self) -> tuple[AnalysisWarning, ...]:
        solution = self.solution
        if solution.converged:
            return ()
        message = (
            f"After {counted(solution.passes, 'pass', 'passes')} the components' largest relative residual is "
            f"{solution.residual:.1e}, above {TOLERANCE:g}, so the last of them are rough. Their variances are nearly "
            "equal, as those of noise are, or tiny beside the first. Lower --k, or use --standardize if units differ."
        )
        return (AnalysisWarning("not-converged", message),)


def find_leading(
    times: Operator, summary: Summary, matrix: Matrix, k: int, seed: int, as_exact: bool
) -> LeadingComponents:
    """`times` multiplies the analysed matrix by a block."""
    covariance = matrix.covariance
    scatter = covariance.standardized if matrix.standardize else covariance.scatter
    solution = leading(times, float(scatter.diagonal.sum()), k, matrix.by_name, seed, as_exact)
    if not looks_like_counts(summary):
        return LeadingComponents(solution, None)
    return LeadingComponents(solution, variance_of_total(times, matrix.scale))


# PART: Principal components of a summary.


@dataclass(frozen=True)
class PcaFit:
    settings: PcaSettings
    matrix: Matrix
    spectrum: Spectrum
    choice: Choice
    scree: ScreeLines
    # Variables by components, each of length 1.
    axes: Array
    # None for a published matrix, which has no means.
    model: PcaModel | None
    warnings: tuple[AnalysisWarning, ...]
    alignment: Alignment | None = None
    # How the components were found, if the others were not.
    leading: Leading | None = None

    @property
    def k(self) -> int:
        return self.choice.k

    @property
    def model_for_fitted_rows(self) -> PcaModel | None:
        if self.settings.robust:
            # Outlying rows had no part in a robust fit, so they are judged as new ones.
            return self.model
        return self.model.for_fitted_rows() if self.model else None

    @cached_property
    def correlations(self) -> Array:
        """Of each variable with each score: the axis times the score's deviation, over the variable's."""
        covariance = self.matrix.covariance
        spreads = covariance.deviations / covariance.scale(self.matrix.standardize)
        # A variable may be constant in the rows that a robust fit rests on.
        return (self.axes * np.sqrt(self.spectrum.values[: self.k]) / nonzero(spreads)[:, None]).clip(-1, 1)

    @property
    def communalities(self) -> Array:
        return (self.correlations**2).sum(axis=1).clip(max=1)

    @property
    def kept_share(self) -> float:
        return float(self.spectrum.cumulative[self.k - 1])

    @property
    def reconstruction_error(self) -> float:
        """The sum of squared residuals, which is n − 1 times the eigenvalues that were dropped."""
        return float((self.matrix.raw.n - 1) * self.spectrum.beyond(self.k))


def fit_pca(
    summary: Summary | PublishedMatrix,
    settings: PcaSettings,
    support: Support = NO_SUPPORT,
    reference: Reference | None = None,
    found: LeadingComponents | None = None,
) -> PcaFit:
    """The leading eigenvectors of the covariances or correlations (Pearson 1901; Hotelling 1933).

    A summary that has only variances needs them `found` beforehand.
    """
    return fit_matrix(analysed_matrix(summary, settings), summary, settings, support, reference=reference, found=found)


def analysed_matrix(summary: Summary | PublishedMatrix, settings: PcaSettings) -> Matrix:
    matrix = summary.matrix(settings.standardize)
    if settings.pareto and not matrix.standardize:
        matrix = matrix.pareto_scaled()
    return matrix


def fit_matrix(
    matrix: Matrix,
    summary: Summary | PublishedMatrix,
    settings: PcaSettings,
    support: Support,
    ceiling: UpperBound | None = None,
    reference: Reference | None = None,
    found: LeadingComponents | None = None,
) -> PcaFit:
    """`ceiling` is a limit on k besides the rank."""
    covariance = matrix.covariance
    evidence = Evidence(matrix, matrix.standardize, settings, support.executor, summary, settings.pareto)
    rulebook = Rulebook(evidence, COMPONENT_RULES, support.answers)
    spectrum = found.solution.spectrum if found else evidence.spectrum
    if found:
        ceiling = UpperBound(spectrum.rank, "further components are zero, or lost in the rounding of the first")
    if ceiling is None or ceiling.most > spectrum.rank:
        ceiling = UpperBound(spectrum.rank, f"the data has rank {spectrum.rank}")
    choice = rulebook.choose(settings.k, ceiling)
    axes = spectrum.axes(choice.k, matrix.by_name)
    alignment = align_axes(axes, matrix.variables, reference) if reference else None
    if alignment:
        axes = alignment.applied(axes)
    units = () if matrix.standardize else unit_warnings(matrix.variables, covariance)
    model = None
    sizes = []
    if isinstance(summary, Summary):
        model = _model(summary, matrix, spectrum, axes, settings)
        total_variance = found.total_variance if found else None
        sizes = library_size_warnings(summary, matrix, spectrum.values[0], axes[:, 0], total_variance)
    warnings = (*matrix.warnings, *units, *sizes, *choice.warnings)
    if found is None:
        scree = rulebook.scree(choice.answer, support.needs_noise_line)
        return PcaFit(settings, matrix, spectrum, choice, scree, axes, model, warnings, alignment)
    # A line of noise would need the other eigenvalues.
    scree = ScreeLines("parallel", spectrum.values, None)
    warnings += found.warnings
    return PcaFit(settings, matrix, spectrum, choice, scree, axes, model, warnings, alignment, found.solution)


def _model(summary: Summary, matrix: Matrix, spectrum: Spectrum, axes: Array, settings: PcaSettings) -> PcaModel:
    covariance = matrix.covariance
    return PcaModel(
        variables=summary.variables,
        center=covariance.means,
        scale=matrix.scale,
        weights=axes,
        shares=spectrum.proportions[: axes.shape[1]],
        preparation=Preparation.of(summary, covariance.means),
        eigenvalues=spectrum.values,
        truncated=not spectrum.is_whole,
        n=covariance.n,
        whiten=settings.whiten,
        alpha=settings.alpha,
        inflation=(matrix.raw.n / covariance.n) ** 2 if summary.regression else 1,
        least_kurtosis=_least_kurtosis(summary, matrix),
        variances=np.ones(len(axes)) if matrix.standardize else covariance.scatter.diagonal,
        # The ranges were measured before any covariates were removed.
        interquartile_ranges=None if summary.regression else summary.census.interquartile_ranges / matrix.scale,
        missing_shares=summary.census.missing / summary.census.represented,
        rows_read=summary.census.represented,
        score_variances=score_variances(matrix, axes),
    )


def score_variances(matrix: Matrix, axes: Array) -> Array | None:
    """Return the variances of the scores on these axes, or None if those are the eigenvalues."""
    if matrix.is_pearson:
        return None
    return (axes * matrix.raw.standardized.times(axes)).sum(axis=0).clip(np.finfo(float).eps)


def _least_kurtosis(summary: Summary, matrix: Matrix) -> Array | None:
    """The census has the extremes as they were read, which say nothing once values have been mixed."""
    intake = summary.recipe.intake
    if intake.inputs or summary.regression:
        return None
    extremes = np.array([summary.census.low, summary.census.high])
    for step in steps_in(intake.transform):
        extremes = TRANSFORMS[step.name].forward(extremes)
    low, high = extremes
    return least_kurtosis(matrix.raw.means, nonzero(matrix.raw.deviations), low, high)


# PART: Components that were not kept, which a figure may still show.


def with_spare_axes(fit: PcaFit, requested: RequestedOutputs) -> PcaFit:
    """The fit with as many components as the figures of scores need, up to the rank."""
    count = min(max(requested.axes or (1, 2)), fit.spectrum.rank)
    if fit.model is None or not requested.places_rows or count <= fit.k:
        return fit
    try:
        spare = fit.spectrum.axes(count, fit.matrix.by_name)[:, fit.k :]
    except LostInRounding:
        if requested.axes:
            raise
        return fit
    axes = np.hstack([fit.axes, spare])
    if fit.alignment:
        axes = align_axes(axes, fit.matrix.variables, fit.alignment.reference).applied(axes)
    model = replace(
        fit.model,
        weights=axes,
        shares=fit.spectrum.proportions[:count],
        score_variances=score_variances(fit.matrix, axes),
    )
    return replace(fit, choice=replace(fit.choice, k=count), axes=axes, model=model)


# PART: The rows' own Q, which sets its limits where they are few. A summary lacks it, so the pipeline makes a pass.


@dataclass(frozen=True)
class _Gauge:
    model: PcaModel
    leave_one_out: LeaveOneOutQ | None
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
        return Moments.of(Rows(np.column_stack([q, np.cbrt(held_out)]), has_missing=True, weights=copies).complete())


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


def _leave_one_out(fit: PcaFit, summary: Summary) -> LeaveOneOutQ | None:
    """Return the means of computing each row's leave-one-out Q, or None if rows are too few or an axis is unknown."""
    n = fit.matrix.raw.n
    if fit.matrix.covariance.n < MIN_ROWS:
        return None
    try:
        axes = fit.spectrum.leading_vectors(fit.spectrum.rank)
    except LostInRounding:
        return None
    return LeaveOneOutQ(n, fit.k, fit.spectrum.values, axes, fit.matrix.standardize)
