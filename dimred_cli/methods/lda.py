"""Linear discriminant analysis of a summary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError, TooManyDimensions
from dimred_cli.core.options import Dimension, Options, Priors
from dimred_cli.core.text import counted, named, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.alignment import Alignment, Reference, align_axes
from dimred_cli.methods.component_rules import COMPONENT_RULES, Rulebook
from dimred_cli.methods.lda_checks import check_classes, checked_priors, singular_error, variable_warnings
from dimred_cli.methods.rules import SERIAL, Choice, Evidence, OnExcess, RuleResult, UpperBound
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
from dimred_cli.stats.linalg import largest, largest_entry_signs, name_order
from dimred_cli.stats.moments import Moments
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.labels import class_name, sorted_labels
from dimred_cli.summary.matrix import Matrix

# PART: The variables that a fit uses, among those that were read.


@dataclass(frozen=True)
class Selection:
    """Without --stepwise there are no steps, and without --top as well every candidate is chosen."""

    candidates: tuple[str, ...]
    # Of all the candidates.
    moments: Moments
    chosen: Array
    # The value of --top.
    top: int | None = None
    steps: tuple[Step, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.candidates[at] for at in self.chosen)

    @property
    def offered(self) -> int:
        """How many candidates --top left."""
        return min(self.top or len(self.candidates), len(self.candidates))

    @property
    def chosen_moments(self) -> Moments:
        return narrowed(self.moments, self.chosen)


def select_variables(
    moments: Moments, candidates: tuple[str, ...], options: Options, top: int | None = None
) -> Selection:
    offered = most_variable(moments, candidates, top)
    everything = Selection(candidates, moments, offered, top)
    if not options.stepwise:
        return everything
    steps = stepwise(narrowed(moments, offered), options.f_enter, options.f_remove)
    if steps.taken:
        taken = tuple(replace(step, position=int(offered[step.position])) for step in steps.taken)
        return Selection(candidates, moments, offered[steps.chosen], top, taken)
    if steps.next_entry:
        raise _nothing_enters(steps.next_entry, everything.variables, options)
    # Nothing varies within the classes, and the fit will say why.
    return everything


def most_variable(moments: Moments, candidates: Sequence[str], top: int | None) -> Array:
    """--top: the positions, in order, of the variables whose variance over all classes is largest. Ties go by name."""
    if top is None or top >= moments.size:
        return np.arange(moments.size)
    return largest(np.sqrt(moments.total.diagonal), candidates, top)


def narrowed(moments: Moments, positions: Array) -> Moments:
    """The moments of these variables, without a copy if that is all of them."""
    return moments if np.array_equal(positions, np.arange(moments.size)) else moments.subset(positions)


def _nothing_enters(best: Step, candidates: Sequence[str], options: Options) -> DataError:
    return DataError(
        f"--stepwise chose no variable: the largest F is {best.f:.4g}, for {quoted(candidates[best.position])}, and "
        f"--f-enter is {options.f_enter:g}. The classes may not differ. Lower --f-enter and --f-remove, or leave "
        "out --stepwise."
    )


# PART: Discriminant axes from class moments: the same steps for all rows and inside each fold.


@dataclass(frozen=True)
class Components:
    """--pca: the principal components that the axes were found in."""

    # Variables by components: centred values times this are the scores.
    basis: Array
    choice: Choice


@dataclass(frozen=True)
class Discriminant:
    # Of every axis, kept or not.
    eigenvalues: Array
    # Original variables by kept axes.
    coefficients: Array
    loadings: Array
    choice: Choice
    shrinkage: float
    # How many variables or components the axes were found in.
    dimensions: int
    components: Components | None

    @property
    def warnings(self) -> tuple[AnalysisWarning, ...]:
        earlier = self.components.choice.warnings if self.components else ()
        return (*earlier, *self.choice.warnings)


def find_discriminant(
    moments: Moments,
    variables: Sequence[str],
    options: Options,
    executor: Executor,
    on_excess: OnExcess = "refuse",
) -> Discriminant:
    by_name = name_order(variables)
    components = None
    reduced = moments
    if options.pca and moments.rows > len(moments.labels):
        components = _components(moments, variables, options.pca, options, executor, on_excess)
        reduced = moments.projected(moments.mean, components.basis)
    try:
        axes = discriminant_axes(reduced, options.shrinkage, options.shrink_toward)
    except SingularScatter as error:
        names = None if components else variables
        in_fold = on_excess == "clip"
        raise singular_error(error, reduced, names, in_fold, _shrinkage_advice(options)) from None
    if on_excess == "refuse":
        _check_count(options.k, len(axes.eigenvalues), reduced)
    choice = _axes_to_keep(options.k, axes.eigenvalues, reduced)
    coefficients = axes.coefficients[:, : choice.k]
    if components:
        coefficients = components.basis @ coefficients
    loadings = structure(moments.within, coefficients)
    signs = largest_entry_signs(loadings[by_name])
    # Adding zero turns -0.0 into 0.0.
    return Discriminant(
        eigenvalues=axes.eigenvalues,
        coefficients=coefficients * signs + 0.0,
        loadings=loadings * signs + 0.0,
        choice=choice,
        shrinkage=axes.shrinkage,
        dimensions=reduced.size,
        components=components,
    )


def _shrinkage_advice(options: Options) -> str:
    """Return the flags that shrink the scatter, with those that keep the other options from refusing them."""
    flags = ["--shrinkage auto"]
    if options.shrink_toward != "diagonal":
        flags.append("--shrink-toward diagonal")
    if options.k == "auto":
        flags.append("--k all")
    return " ".join(flags)


def _components(
    moments: Moments,
    variables: Sequence[str],
    request: Dimension,
    options: Options,
    executor: Executor,
    on_excess: OnExcess,
) -> Components:
    covariance = moments.covariance()
    matrix = Matrix(tuple(variables), covariance, covariance, options.standardize, "Pearson")
    evidence = Evidence(matrix, options.standardize, Options(seed=options.seed), executor)
    rank = evidence.spectrum.rank
    if not rank:
        raise DataError("In a cross-validation fold every variable is constant. Use more rows, or leave out --cv.")
    ceiling = UpperBound(rank, f"the data has rank {rank}")
    freedom = moments.rows - len(moments.labels)
    if not options.shrinkage and freedom < rank:
        ceiling = UpperBound(freedom, f"the rows less the classes number {freedom}")
    choice = Rulebook(evidence, COMPONENT_RULES).choose(request, ceiling, "--pca", on_excess)
    basis = evidence.spectrum.axes(choice.k, matrix.by_name) / covariance.scale(options.standardize)[:, None]
    return Components(basis, choice)


def _check_count(request: Dimension, most: int, moments: Moments) -> None:
    if not most:
        raise DataError("Every class has the same means, so no axis separates them. Check --target and --columns.")
    if not isinstance(request, int) or request <= most:
        return
    classes = len(moments.labels)
    cause = f"with {classes:,} classes in {counted(moments.size, 'dimension')}"
    if most < min(moments.size, classes - 1):
        cause = "the class means lie on one line, so" if most == 1 else f"the class means lie in {most} dimensions, so"
    exist = "one axis exists" if most == 1 else f"{most} axes exist"
    raise TooManyDimensions(f"--k {request} is too large: {cause} only {exist}. The maximum is {most}.")


def _axes_to_keep(request: Dimension, eigenvalues: Array, moments: Moments) -> Choice:
    """Inside a fold there may be no axis at all, and the priors alone then classify."""
    most = len(eigenvalues)
    if isinstance(request, int):
        return _keep(min(request, most), "fixed", "as asked")
    if request == "all" or not most:
        return _keep(most, "all", "all the axes there are")
    if isinstance(request, float):
        k = components_for_variance(eigenvalues.cumsum() / eigenvalues.sum(), request)
        return _keep(k, "variance", f"the fewest axes that hold {100 * request:g}% of the separation")
    rejected = wilks_tests(eigenvalues, moments.n, moments.size, len(moments.labels)).p_value < 0.05
    k = most if rejected.all() else int(rejected.argmin())
    reason = f"Wilks' tests find separation on {counted(k, 'axis', 'axes')} at 5%"
    if k:
        return _keep(k, "auto", reason)
    warning = AnalysisWarning(
        "no-structure", "Wilks' test finds no separation at 5%. One axis was kept, which may be noise."
    )
    return _keep(1, "auto", reason, warning)


def _keep(k: int, rule: str, reason: str, *warnings: AnalysisWarning) -> Choice:
    return Choice(k, RuleResult(rule, k, reason), warnings)


def priors_for(classes: Sequence[str], counts: Array, asked: Priors) -> Array:
    """A class without rows, as in a fold, gets none."""
    if isinstance(asked, str):
        shares = counts if asked == "proportional" else np.sign(counts)
    else:
        shares = np.where(counts > 0, [asked[label] for label in classes], 0)
    return shares / shares.sum() if shares.any() else counts / counts.sum()


# PART: Giving the discriminant axes the signs of a reference.


def aligned(found: Discriminant, selection: Selection, reference: Reference) -> tuple[Discriminant, Alignment]:
    if reference.holds_coefficients:
        reference = _with_loadings(reference, selection)
    alignment = align_axes(found.loadings, selection.variables, reference)
    turned = replace(
        found, coefficients=alignment.applied(found.coefficients), loadings=alignment.applied(found.loadings)
    )
    return turned, alignment


def _with_loadings(reference: Reference, selection: Selection) -> Reference:
    """The loadings that its axes have in these rows. Coefficients work together, so every variable must be here."""
    present = set(selection.candidates)
    if absent := [name for name in reference.variables if name not in present]:
        raise DataError(
            f"{reference.title} holds no loadings, and they cannot be worked out without "
            f"{named(absent)}. Fit its data again with --save, or give --align-to its loadings table."
        )
    loadings = structure(selection.moments.within, np.nan_to_num(reference.rows_for(selection.candidates)))
    positions = {name: at for at, name in enumerate(selection.candidates)}
    return replace(reference, loadings=loadings[[positions[name] for name in reference.variables]])


# PART: Linear discriminant analysis of a summary.


@dataclass(frozen=True)
class LdaFit:
    options: Options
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
    warnings: tuple[AnalysisWarning, ...]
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
        toward = self.options.shrink_toward
        coefficients, constants = classification_functions(moments, self.model.priors, found.shrinkage, toward)
        if found.components:
            coefficients = found.components.basis @ coefficients
        return np.vstack([coefficients, constants])


def fit_lda(data: Dataset, options: Options, executor: Executor = SERIAL, reference: Reference | None = None) -> LdaFit:
    """Return the directions that maximise the between-class over the within-class scatter (Fisher 1936; Rao 1948)."""
    summary = data.summary
    top = options.top
    assert data.moments and data.schema.target is not None
    target = data.schema.label_column(data.schema.target)
    moments = data.moments.in_order(sorted_labels(data.moments.labels))
    counts_rows = not data.schema.sampling_weights
    class_warnings = check_classes(moments, target.name, counts_rows)
    priors = checked_priors(options.priors, moments.labels, target)
    selection = select_variables(moments, summary.variables, options, top)
    chosen = selection.chosen_moments
    found = find_discriminant(chosen, selection.variables, options, executor)
    alignment = None
    if reference:
        found, alignment = aligned(found, selection, reference)
    weights = np.zeros((moments.size, found.choice.k))
    weights[selection.chosen] = found.coefficients
    spellings = summary.columns.spellings_by_label
    model = LdaModel(
        schema=data.schema.for_model(),
        center=moments.mean,
        scale=np.ones(moments.size),
        weights=weights,
        shares=found.eigenvalues[: found.choice.k] / found.eigenvalues.sum(),
        preprocessor=data.preprocessor,
        classes=tuple(class_name(spellings[key]) if spellings else key for key in moments.labels),
        numeric_classes=target.style is not None,
        priors=priors_for(moments.labels, moments.counts, priors),
        centroids=(chosen.means - chosen.mean) @ found.coefficients,
    )
    sizes = moments.counts.round().astype(int) if counts_rows else moments.counts
    # What --top leaves out cannot mislead the fit, but a separator that --stepwise passes over must be told.
    offered = most_variable(moments, summary.variables, top)
    names = [summary.variables[at] for at in offered]
    warnings = (*class_warnings, *found.warnings, *variable_warnings(narrowed(moments, offered), names, options))
    saved = model.narrowed(selection.chosen, found.loadings)
    return LdaFit(options, selection, chosen, found, priors, sizes, saved, model, warnings, alignment)
