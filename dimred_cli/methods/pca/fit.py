"""Principal components of a summary."""

from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.chains import steps_in
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.methods.aligning import Alignment, Reference, align_axes
from dimred_cli.methods.choosing.answers import Ceiling, Choice, ScreeLines
from dimred_cli.methods.choosing.evidence import Evidence
from dimred_cli.methods.choosing.rulebook import COMPONENT_RULES, Rulebook
from dimred_cli.methods.pca.leading import LeadingComponents
from dimred_cli.methods.pca.library_size import library_size_notices
from dimred_cli.methods.pca.settings import PcaSettings
from dimred_cli.methods.support import NO_SUPPORT, Support
from dimred_cli.methods.units import unit_notices
from dimred_cli.models.model import Preparation
from dimred_cli.models.pca import PcaModel
from dimred_cli.rows.transforms import TRANSFORMS
from dimred_cli.stats.moments.scatter import nonzero
from dimred_cli.stats.spectrum.decomposition import Spectrum
from dimred_cli.stats.spectrum.drift import least_kurtosis
from dimred_cli.stats.spectrum.krylov import Leading
from dimred_cli.summary.matrix import Matrix, PublishedMatrix
from dimred_cli.summary.summary import Summary


@frozen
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
    notices: tuple[Notice, ...]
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
    ceiling: Ceiling | None = None,
    reference: Reference | None = None,
    found: LeadingComponents | None = None,
) -> PcaFit:
    """`ceiling` is a limit on k besides the rank."""
    covariance = matrix.covariance
    evidence = Evidence(matrix, matrix.standardize, settings, support.engine, summary, settings.pareto)
    rulebook = Rulebook(evidence, COMPONENT_RULES, support.answers)
    spectrum = found.solution.spectrum if found else evidence.spectrum
    if found:
        ceiling = Ceiling(spectrum.rank, "further components are zero, or lost in the rounding of the first")
    if ceiling is None or ceiling.most > spectrum.rank:
        ceiling = Ceiling(spectrum.rank, f"the data has rank {spectrum.rank}")
    choice = rulebook.choose(settings.k, ceiling)
    axes = spectrum.axes(choice.k, matrix.by_name)
    alignment = align_axes(axes, matrix.variables, reference) if reference else None
    if alignment:
        axes = alignment.applied(axes)
    units = () if matrix.standardize else unit_notices(matrix.variables, covariance)
    model = None
    sizes = []
    if isinstance(summary, Summary):
        model = _model(summary, matrix, spectrum, axes, settings)
        total_variance = found.total_variance if found else None
        sizes = library_size_notices(summary, matrix, spectrum.values[0], axes[:, 0], total_variance)
    notices = (*matrix.notices, *units, *sizes, *choice.notices)
    if found is None:
        scree = rulebook.scree(choice.answer, support.needs_noise_line)
        return PcaFit(settings, matrix, spectrum, choice, scree, axes, model, notices, alignment)
    # A line of noise would need the other eigenvalues.
    scree = ScreeLines("parallel", spectrum.values, None)
    notices += found.notices
    return PcaFit(settings, matrix, spectrum, choice, scree, axes, model, notices, alignment, found.solution)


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
