"""Linear discriminant analysis: selecting the variables, and finding the axes that separate the classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.compatibility import check_axis_count
from dimred_cli.core.errors import DataError, TooManyDimensions
from dimred_cli.core.options import Dimension, Options, Priors
from dimred_cli.core.phrases import Text, phrase, plural
from dimred_cli.core.text import counted, named, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.alignment import Alignment, Reference, align_axes, orienting_signs
from dimred_cli.methods.component_rules import COMPONENT_RULES
from dimred_cli.methods.lda_checks import (
    check_classes,
    check_priors,
    redundancy_warnings,
    singular_error,
    variable_warnings,
)
from dimred_cli.methods.rules import SERIAL, Choice, OnExcess, RuleInputs, RuleResult, RuleRunner, UpperBound
from dimred_cli.model.model import LdaModel
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.component_count import components_for_variance
from dimred_cli.stats.discriminant import SingularScatter, classification_functions, discriminant_axes, structure
from dimred_cli.stats.discriminant_tests import (
    Step,
    UnivariateTests,
    WilksTests,
    stepwise,
    univariate_tests,
    wilks_tests,
)
from dimred_cli.stats.linalg import largest_entry_signs, name_order, positions_of_largest
from dimred_cli.stats.moments import Moments
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.labels import class_name, sorted_labels
from dimred_cli.summary.matrix import Matrix


class VariableSelection(NamedTuple):
    """The variables that a fit uses, among the candidates that were read. Without --top or --stepwise it uses all."""

    candidates: tuple[str, ...]
    # The class moments of all the candidates.
    moments: Moments
    # The positions of the chosen variables among the candidates.
    chosen: Array
    # The number of candidates that --top keeps, which is all of them without that option.
    offered: int
    # The steps of --stepwise, if it was used.
    steps: tuple[Step, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        """Return the names of the chosen variables."""
        return tuple(self.candidates[at] for at in self.chosen)


class Components(NamedTuple):
    """The principal components that --pca reduces the variables to before the discriminant axes are found."""

    # Variables by components: centred values times this are the scores.
    basis: Array
    choice: Choice


class Discriminant(NamedTuple):
    """The discriminant axes of one set of class moments, with how many were kept and how they were found."""

    # The ratio of between-class to within-class scatter on every axis, kept or not.
    eigenvalues: Array
    # Both are original variables by kept axes. The loadings are the within-class correlations with the scores.
    coefficients: Array
    loadings: Array
    choice: Choice
    # The shrinkage that was used, from 0 to 1.
    shrinkage: float
    # How many variables or components the axes were found in.
    dimensions: int
    components: Components | None
    # The variables that make up directions in which no row varies.
    redundant: tuple[str, ...]

    @property
    def warnings(self) -> tuple[AnalysisWarning, ...]:
        """Return the warnings from choosing the number of components for --pca and the number of axes."""
        earlier = self.components.choice.warnings if self.components else ()
        return (*earlier, *self.choice.warnings)

    def with_signs(self, signs: Array) -> "Discriminant":
        """Return the discriminant with each axis multiplied by its sign, which is 1 or −1."""
        # Adding zero changes -0.0 to 0.0.
        return self._replace(coefficients=self.coefficients * signs + 0.0, loadings=self.loadings * signs + 0.0)


@dataclass(frozen=True)
class LdaFit:
    """The discriminant axes of a data set, with the selected variables, the tests, and the model that classifies."""

    options: Options
    selection: VariableSelection
    # The class moments of the chosen variables, with the classes in the model's order.
    moments: Moments
    discriminant: Discriminant
    # The value of --priors, with any labels spelt as the classes are.
    priors: Priors
    # The size of each class, which is a whole number except under sampling weights.
    class_sizes: Array
    # The model that is saved, which has only the chosen variables.
    model: LdaModel
    # The same with every candidate, at weight 0 if not chosen, so that it scores the rows that the fit could use.
    model_for_fitted_rows: LdaModel
    warnings: tuple[AnalysisWarning, ...]
    alignment: Alignment | None = None

    @property
    def largest_class_share(self) -> float:
        """Return the largest class's share of the total weight, which is the accuracy of always predicting it."""
        return float(self.moments.counts.max() / self.moments.n)

    @property
    def standardized_coefficients(self) -> Array:
        """Return the coefficients times each variable's pooled within-class standard deviation."""
        moments = self.moments
        deviations = np.sqrt(moments.within.diagonal / (moments.n - len(moments.labels)))
        return self.discriminant.coefficients * deviations[:, None]

    @property
    def constants(self) -> Array:
        """Return each axis's constant, so that a score is the constant plus the coefficients times the values."""
        return -self.model.center @ self.discriminant.coefficients

    @property
    def correlations(self) -> Array:
        """Return the correlation of each variable with each score over all the rows, and not within classes."""
        return structure(self.moments.total, self.discriminant.coefficients)

    @property
    def shares(self) -> Array:
        """Return the share of the sum of the eigenvalues that each axis has, whether it was kept or not."""
        return self.discriminant.eigenvalues / self.discriminant.eigenvalues.sum()

    @property
    def cumulative_shares(self) -> Array:
        """Return the running total of the shares over every axis, which ends at exactly 1."""
        totals = self.discriminant.eigenvalues.cumsum()
        return totals / totals[-1]

    @property
    def canonical_correlations(self) -> Array:
        """Return the canonical correlation √(λ/(1 + λ)) of each axis with the classes, whether it was kept or not."""
        return np.sqrt(self.discriminant.eigenvalues / (1 + self.discriminant.eigenvalues))

    @cached_property
    def axis_tests(self) -> WilksTests:
        """Return Wilks' test of each axis and all later ones, or NaN under shrinkage, where the tests do not hold."""
        discriminant = self.discriminant
        if discriminant.shrinkage:
            return WilksTests(*np.full((4, len(discriminant.eigenvalues)), np.nan))
        return wilks_tests(discriminant.eigenvalues, self.moments.n, discriminant.dimensions, len(self.moments.labels))

    @property
    def variable_tests(self) -> UnivariateTests:
        """Return the one-way analysis of variance of each candidate variable, whether it was chosen or not."""
        return univariate_tests(self.selection.moments)

    @property
    def classification_functions(self) -> Array:
        """Return Fisher's classification functions, as variables by classes with a last row of constants.

        They classify as all the axes together do, however many axes were kept.
        """
        discriminant = self.discriminant
        moments = self.moments
        if discriminant.components:
            moments = moments.projected(np.zeros(moments.size), discriminant.components.basis)
        toward = self.options.shrink_toward
        coefficients, constants = classification_functions(moments, self.model.priors, discriminant.shrinkage, toward)
        if discriminant.components:
            coefficients = discriminant.components.basis @ coefficients
        return np.vstack([coefficients, constants])


def fit_lda(data: Dataset, options: Options, executor: Executor = SERIAL, reference: Reference | None = None) -> LdaFit:
    """Return the directions that maximise the between-class over the within-class scatter (Fisher 1936; Rao 1948).

    Raise DataError if the target is not a set of classes, the within-class scatter is singular, or --k is too large.
    """
    summary = data.summary
    assert data.moments and data.schema.target is not None
    target = data.schema.label_column(data.schema.target)
    moments = data.moments.in_order(sorted_labels(data.moments.labels))
    counts_rows = not data.schema.sampling_weights
    class_warnings = check_classes(moments, target.name, counts_rows)
    priors = check_priors(options.priors, moments.labels, target)
    variables = data.matrix.variables
    top_positions = top_by_variance(moments, data.schema.numeric_variables, options.top)
    selection = _select_variables(moments, variables, top_positions, options)
    chosen = subset_moments(moments, selection.chosen)
    discriminant = find_discriminant(chosen, selection.variables, options, executor)
    check_axis_count(options, discriminant.choice.k)
    if reference and reference.holds_coefficients:
        reference = _with_loadings(reference, selection)
    alignment = align_axes(discriminant.loadings, selection.variables, reference) if reference else None
    if alignment:
        discriminant = discriminant.with_signs(alignment.signs)
    elif options.orient:
        correlations = structure(chosen.total, discriminant.coefficients)
        discriminant = discriminant.with_signs(orienting_signs(correlations, selection.variables, options.orient))
    weights = np.zeros((moments.size, discriminant.choice.k))
    weights[selection.chosen] = discriminant.coefficients
    spellings = summary.columns.spellings_by_label(target.name)
    model = LdaModel(
        schema=data.schema.for_model(),
        center=moments.mean,
        scale=np.ones(moments.size),
        weights=weights,
        shares=discriminant.eigenvalues[: discriminant.choice.k] / discriminant.eigenvalues.sum(),
        preprocessor=data.preprocessor,
        names=tuple(options.names) if options.names else None,
        classes=tuple(class_name(spellings[key]) if spellings else key for key in moments.labels),
        numeric_classes=target.style is not None,
        priors=class_priors(moments.labels, moments.counts, priors),
        centroids=(chosen.means - chosen.mean) @ discriminant.coefficients,
    )
    sizes = moments.counts.round().astype(int) if counts_rows else moments.counts
    # A variable that --top leaves out cannot mislead the fit, but a separator that --stepwise skips needs a warning.
    names = [variables[at] for at in top_positions]
    top_warnings = variable_warnings(subset_moments(moments, top_positions), names, options)
    redundancy = redundancy_warnings(discriminant.redundant, discriminant.dimensions, chosen.size, options)
    warnings = (*class_warnings, *redundancy, *discriminant.warnings, *top_warnings)
    saved = model.narrowed(selection.chosen, discriminant.loadings)
    return LdaFit(options, selection, chosen, discriminant, priors, sizes, saved, model, warnings, alignment)


def find_discriminant(
    moments: Moments,
    variables: Sequence[str],
    options: Options,
    executor: Executor,
    on_excess: OnExcess = "refuse",
) -> Discriminant:
    """Return the discriminant axes of class moments, after any --pca and --shrinkage, keeping as many as --k says.

    Raise DataError for a singular within-class scatter. Too large a count raises too, unless `on_excess` is "clip", as
    it is for a training set: the count is then lowered, and errors say that they arose in a fold.
    """
    by_name = name_order(variables)
    components = None
    reduced = moments
    if options.pca and moments.rows > len(moments.labels):
        components = _principal_components(moments, variables, options, executor, on_excess)
        reduced = moments.projected(moments.mean, components.basis)
    try:
        axes = discriminant_axes(reduced, options.shrinkage, options.shrink_toward)
    except SingularScatter as error:
        names = None if components else variables
        in_fold = on_excess == "clip"
        raise singular_error(error, reduced, names, in_fold, _shrinkage_advice(options)) from None
    if on_excess == "refuse":
        _check_axes_exist(options.k, len(axes.eigenvalues), axes.dimensions, len(moments.labels))
    choice = _axes_to_keep(options.k, axes.eigenvalues, axes.dimensions, moments)
    coefficients = axes.coefficients[:, : choice.k]
    if components:
        coefficients = components.basis @ coefficients
    loadings = structure(moments.within, coefficients)
    return Discriminant(
        eigenvalues=axes.eigenvalues,
        coefficients=coefficients,
        loadings=loadings,
        choice=choice,
        shrinkage=axes.shrinkage,
        dimensions=axes.dimensions,
        components=components,
        redundant=() if components else tuple(variables[at] for at in axes.redundant),
    ).with_signs(largest_entry_signs(loadings[by_name]))


def top_by_variance(moments: Moments, numeric: Sequence[str], top: int | None) -> Array:
    """Return the ascending positions of the `top` numeric variables by variance over all classes, and of any others.

    `numeric` names the leading variables, which are not indicators. Ties are broken by name.
    """
    if top is None or top >= len(numeric):
        return np.arange(moments.size)
    largest = positions_of_largest(np.sqrt(moments.total.diagonal[: len(numeric)]), numeric, top)
    return np.append(largest, np.arange(len(numeric), moments.size))


def subset_moments(moments: Moments, positions: Array) -> Moments:
    """Return the moments of the variables at these positions, without a copy if that is all of them in order."""
    return moments if np.array_equal(positions, np.arange(moments.size)) else moments.subset(positions)


def class_priors(classes: Sequence[str], counts: Array, requested: Priors) -> Array:
    """Return the prior probability of each class under --priors. A class without rows, as in a fold, gets 0."""
    if isinstance(requested, str):
        shares = counts if requested == "proportional" else np.sign(counts)
    else:
        shares = np.where(counts > 0, [requested[label] for label in classes], 0)
    return shares / shares.sum() if shares.any() else counts / counts.sum()


def _select_variables(
    moments: Moments, candidates: tuple[str, ...], top_positions: Array, options: Options
) -> VariableSelection:
    """Return the variables at `top_positions` that --stepwise chooses, or raise if none has an F large enough."""
    everything = VariableSelection(candidates, moments, top_positions, len(top_positions))
    if not options.stepwise:
        return everything
    steps = stepwise(subset_moments(moments, top_positions), options.f_enter, options.f_remove)
    if steps.taken:
        taken = tuple(replace(step, position=int(top_positions[step.position])) for step in steps.taken)
        return everything._replace(chosen=top_positions[steps.chosen], steps=taken)
    if best := steps.next_entry:
        name = quoted(everything.variables[best.position])
        raise DataError(
            f"--stepwise chose no variable: the largest F is {best.f:.4g}, for {name}, and --f-enter is "
            f"{options.f_enter:g}. The classes may not differ. Lower --f-enter and --f-remove, or leave out --stepwise."
        )
    # Nothing varies within the classes, and the fit will say why.
    return everything


def _principal_components(
    moments: Moments, variables: Sequence[str], options: Options, executor: Executor, on_excess: OnExcess
) -> Components:
    """Return the principal components of all classes together, as many as --pca asks for."""
    assert options.pca
    covariance = moments.covariance()
    matrix = Matrix(tuple(variables), covariance, covariance, options.standardize, "Pearson")
    inputs = RuleInputs(matrix, options.standardize, Options(seed=options.seed), executor)
    rank = inputs.spectrum.rank
    if not rank:
        raise DataError("In a cross-validation fold every variable is constant. Use more rows, or leave out --cv.")
    bound = UpperBound(rank, f"the data has rank {rank}")
    within_df = moments.rows - len(moments.labels)
    if not options.shrinkage and within_df < rank:
        bound = UpperBound(within_df, f"the rows less the classes number {within_df}")
    choice = RuleRunner(inputs, COMPONENT_RULES).choose(options.pca, bound, "--pca", on_excess)
    basis = inputs.spectrum.axes(choice.k, matrix.by_name) / covariance.scale(options.standardize)[:, None]
    return Components(basis, choice)


def _shrinkage_advice(options: Options) -> str:
    """Return the flags that shrink the scatter, with those that keep the other options from refusing them."""
    flags = ["--shrinkage auto"]
    if options.shrink_toward != "diagonal":
        flags.append("--shrink-toward diagonal")
    if options.k == "auto":
        flags.append("--k all")
    return " ".join(flags)


def _check_axes_exist(request: Dimension, max_k: int, dimensions: int, classes: int) -> None:
    """Raise if no discriminant axis exists, or if --k is a count above the `max_k` axes that exist."""
    if not max_k:
        raise DataError(
            "Every class has the same means, so no axis separates them. Check --target, --columns and any --covariates."
        )
    if not isinstance(request, int) or request <= max_k:
        return
    cause = f"with {classes:,} classes in {counted(dimensions, 'dimension')}"
    if max_k < min(dimensions, classes - 1):
        where = "on one line" if max_k == 1 else f"in {max_k} dimensions"
        cause = f"the class means lie {where}, so"
    exist = "one axis exists" if max_k == 1 else f"{max_k} axes exist"
    raise TooManyDimensions(f"--k {request} is too large: {cause} only {exist}. The maximum is {max_k}.")


def _axes_to_keep(request: Dimension, eigenvalues: Array, dimensions: int, moments: Moments) -> Choice:
    """Return the number of axes to keep for a count, "all", a share of the eigenvalues' sum, or "auto" (Wilks' tests).

    "auto" keeps one axis, with a warning, if no test is significant. Inside a fold there may be no axis at all.
    """
    max_k = len(eigenvalues)
    if isinstance(request, int):
        return _choice(min(request, max_k), "fixed", "as asked")
    if request == "all" or not max_k:
        return _choice(max_k, "all", "all the axes there are")
    if isinstance(request, float):
        k = components_for_variance(eigenvalues.cumsum() / eigenvalues.sum(), request)
        reason = phrase("the fewest axes that hold {percent:g}% of the separation", percent=100 * request)
        return _choice(k, "variance", reason)
    rejected = wilks_tests(eigenvalues, moments.n, dimensions, len(moments.labels)).p_value < 0.05
    k = max_k if rejected.all() else int(rejected.argmin())
    reason = plural(
        "Wilks' tests find separation on {count:,} axis at 5%",
        "Wilks' tests find separation on {count:,} axes at 5%",
        k,
    )
    if k:
        return _choice(k, "auto", reason)
    warning = AnalysisWarning(
        "no-structure", "Wilks' test finds no separation at 5%. One axis was kept, which may be noise."
    )
    return _choice(1, "auto", reason, warning)


def _choice(k: int, rule: str, reason: Text, *warnings: AnalysisWarning) -> Choice:
    """Return the choice of k axes by the named rule."""
    return Choice(k, RuleResult(rule, k, reason), warnings)


def _with_loadings(reference: Reference, selection: VariableSelection) -> Reference:
    """Return the reference with its coefficients replaced by the loadings that its axes have in the fitted rows.

    The coefficients of an axis act together, so this raises DataError if any of the reference's variables is absent.
    """
    present = set(selection.candidates)
    if absent := [name for name in reference.variables if name not in present]:
        raise DataError(
            f"{reference.title} holds no loadings, and they cannot be worked out without "
            f"{named(absent)}. Fit its data again with --save, or give --align-to its loadings table."
        )
    loadings = structure(selection.moments.within, np.nan_to_num(reference.rows_for(selection.candidates)))
    positions = {name: at for at, name in enumerate(selection.candidates)}
    return reference._replace(loadings=loadings[[positions[name] for name in reference.variables]])
