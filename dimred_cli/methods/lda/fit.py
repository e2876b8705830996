"""Linear discriminant analysis of a summary."""

from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.methods.aligning import Alignment, Reference
from dimred_cli.methods.lda import checks
from dimred_cli.methods.lda.aligning import aligned
from dimred_cli.methods.lda.discriminant import Discriminant, find_discriminant, priors_for
from dimred_cli.methods.lda.selection import Selection, most_variable, narrowed, select_variables
from dimred_cli.methods.lda.settings import LdaSettings, Priors
from dimred_cli.methods.support import NO_SUPPORT, Support
from dimred_cli.models.lda import LdaModel
from dimred_cli.models.model import Preparation
from dimred_cli.rows.labels import class_name, sorted_labels
from dimred_cli.stats.discriminant.classifying import classification_functions
from dimred_cli.stats.discriminant.significance import UnivariateTests, WilksTests, univariate_tests, wilks_tests
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.summary.summary import Summary


@frozen
class LdaFit:
    settings: LdaSettings
    selection: Selection
    # Of the chosen variables, with the classes in the model's order.
    moments: Moments
    discriminant: Discriminant
    # As they were asked for, under the classes' tidied labels.
    priors: Priors
    # Whole numbers, except under sampling weights.
    class_sizes: Array
    # It has only the chosen variables.
    model: LdaModel
    # The same with every candidate, at weight 0 if not chosen, so that it scores the rows that the fit could use.
    model_for_fitted_rows: LdaModel
    notices: tuple[Notice, ...]
    alignment: Alignment | None = None

    @property
    def largest_class_share(self) -> float:
        return float(self.moments.counts.max() / self.moments.n)

    @property
    def standardized_coefficients(self) -> Array:
        moments = self.moments
        deviations = np.sqrt(moments.within.diagonal / (moments.n - len(moments.labels)))
        return self.discriminant.coefficients * deviations[:, None]

    @property
    def shares(self) -> Array:
        """Of every axis, kept or not, as are the next three."""
        return self.discriminant.eigenvalues / self.discriminant.eigenvalues.sum()

    @property
    def cumulative_shares(self) -> Array:
        totals = self.discriminant.eigenvalues.cumsum()
        return totals / totals[-1]

    @property
    def canonical_correlations(self) -> Array:
        return np.sqrt(self.discriminant.eigenvalues / (1 + self.discriminant.eigenvalues))

    @cached_property
    def axis_tests(self) -> WilksTests:
        """They do not hold under shrinkage, and are then NaN."""
        found = self.discriminant
        if found.shrinkage:
            return WilksTests(*np.full((4, len(found.eigenvalues)), np.nan))
        return wilks_tests(found.eigenvalues, self.moments.n, found.dimensions, len(self.moments.labels))

    @property
    def variable_tests(self) -> UnivariateTests:
        """Of every candidate, chosen or not."""
        return univariate_tests(self.selection.moments)

    @property
    def classification_functions(self) -> Array:
        """Variables by classes, and then a row of constants. They classify as every axis together does."""
        found = self.discriminant
        moments = self.moments
        if found.components:
            moments = moments.projected(np.zeros(moments.size), found.components.basis)
        toward = self.settings.shrink_toward
        coefficients, constants = classification_functions(moments, self.model.priors, found.shrinkage, toward)
        if found.components:
            coefficients = found.components.basis @ coefficients
        return np.vstack([coefficients, constants])


def fit_lda(
    summary: Summary,
    settings: LdaSettings,
    support: Support = NO_SUPPORT,
    top: int | None = None,
    reference: Reference | None = None,
) -> LdaFit:
    """The directions that maximise between-class over within-class scatter (Fisher 1936; Rao 1948)."""
    target = summary.recipe.intake.classes
    assert target
    moments = summary.moments.in_order(sorted_labels(summary.moments.labels))
    counts_rows = not summary.recipe.has_sampling_weights
    class_notices = checks.check_classes(moments, target.name, counts_rows)
    priors = checks.checked_priors(settings.priors, moments.labels, target)
    selection = select_variables(moments, summary.variables, settings, top)
    chosen = selection.chosen_moments
    found = find_discriminant(chosen, selection.variables, settings, support.engine)
    alignment = None
    if reference:
        found, alignment = aligned(found, selection, reference)
    weights = np.zeros((moments.size, found.choice.k))
    weights[selection.chosen] = found.coefficients
    spellings = summary.census.spellings_by_class
    model = LdaModel(
        variables=summary.variables,
        center=moments.mean,
        scale=np.ones(moments.size),
        weights=weights,
        shares=found.eigenvalues[: found.choice.k] / found.eigenvalues.sum(),
        preparation=Preparation.of(summary, moments.mean),
        classes=tuple(class_name(spellings[key]) if spellings else key for key in moments.labels),
        numeric_classes=target.style is not None,
        priors=priors_for(moments.labels, moments.counts, priors),
        centroids=(chosen.means - chosen.mean) @ found.coefficients,
    )
    sizes = moments.counts.round().astype(int) if counts_rows else moments.counts
    # What --top leaves out cannot mislead the fit, but a separator that --stepwise passes over must be told.
    offered = most_variable(moments, summary.variables, top)
    names = [summary.variables[at] for at in offered]
    notices = (*class_notices, *found.notices, *checks.variable_notices(narrowed(moments, offered), names, settings))
    saved = model.narrowed(selection.chosen, found.loadings)
    return LdaFit(settings, selection, chosen, found, priors, sizes, saved, model, notices, alignment)
