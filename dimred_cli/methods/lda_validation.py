"""Cross-validation of LDA: each row's posterior probabilities under a fit that did not see the row."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.phrases import Text, phrase
from dimred_cli.core.text import named
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.lda import LdaFit, class_priors, find_discriminant, subset_moments, top_by_variance
from dimred_cli.methods.lda_checks import singular_error
from dimred_cli.model.evaluation import Classified, Degenerate, HeldOut
from dimred_cli.model.model import LdaModel
from dimred_cli.runtime.executor import Executor, SerialExecutor
from dimred_cli.runtime.process import require_memory
from dimred_cli.stats.discriminant import LeaveOneOut, SingularCause, SingularScatter, constant_within_classes
from dimred_cli.stats.discriminant_tests import stepwise
from dimred_cli.stats.moments import Moments, is_constant
from dimred_cli.stats.rows import Rows, positions_in
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.folds import FoldAssignment, Folds
from dimred_cli.summary.memory import FEWER_FOLDS
from dimred_cli.summary.preprocessing import Preprocessor


def held_out_classifier(data: Dataset, fit: LdaFit, executor: Executor) -> tuple[HeldOut, Text | None]:
    """Return the function that gives fitted rows their posteriors under fits that did not see them.

    The second result names what was kept together in a fold, or is None if the rows were split freely. Raise DataError
    if --cv asks for more folds than the rows can fill, or if a training set cannot be fitted.
    """
    options = fit.options
    single_rows = data.leaves_single_rows("labelled")
    if single_rows and _has_exact_update(fit, data):
        moments = fit.moments
        if moments.size >= moments.n - len(moments.labels):
            raise singular_error(
                SingularScatter(SingularCause.TOO_WIDE), replace(moments, rows=round(moments.n) - 1), None, in_fold=True
            )
        update = LeaveOneOut.of(moments, None if fit.priors == "proportional" else fit.model.priors)
        return partial(_updated_posteriors, update, fit.model), None

    folds = data.folds("labelled")
    if options.fold_count and folds.assignment.count != options.fold_count:
        raise _too_many_folds_error(data, folds)
    model = fit.model_for_fitted_rows
    values_each = (len(model.variables) + len(model.classes)) * (model.k + 2)
    require_memory(len(folds.statistics) * values_each, "Keeping a model for each fold", FEWER_FOLDS)
    refits = folds.fit(partial(_refit, fit), executor)
    keeps_copies_together = not options.fold_count and not single_rows and data.schema.cv_group is None
    grouped_by = phrase("equal rows") if keeps_copies_together else data.schema.cv_group
    return partial(_refitted_posteriors, folds.assignment, refits), grouped_by


def fold_warnings(fit: LdaFit, classified: Classified | None) -> Iterator[AnalysisWarning]:
    """Yield warnings of the variables that some training sets had to leave out, although the whole fit did not."""
    degenerate = sorted(classified.degenerate.items()) if classified else []
    if separators := [name for name, separates in degenerate if separates]:
        yield AnalysisWarning(
            "perfect-separator",
            f"In some training sets {named(separators)} never varied within a class, and had to be left out, so the "
            "cross-validated accuracy is not that of this model. If it is a code for the class, use --exclude. If not, "
            "add --shrinkage 0.01 --shrink-toward sphere, which keeps it.",
        )
    if names := [name for name, separates in degenerate if not separates and name not in fit.discriminant.redundant]:
        yield AnalysisWarning(
            "rank-deficient",
            f"In some training sets {named(names)} did not vary, or only along with other variables, as when a value "
            "occurs in one row alone. Those folds left out the directions in which no row varied.",
        )


def _has_exact_update(fit: LdaFit, data: Dataset) -> bool:
    """Return whether leave-one-out can use a formula in place of refits, which holds for plain LDA on every axis."""
    options = fit.options
    every_axis = options.k in ("all", min(fit.discriminant.dimensions, len(fit.model.classes) - 1))
    selects = options.stepwise or fit.selection.offered < len(fit.selection.candidates)
    preprocesses = data.schema.covariates or (options.imputes and data.summary.columns.missing.any())
    return every_axis and not (options.shrinkage or options.pca or selects or preprocesses)


def _updated_posteriors(update: LeaveOneOut, model: LdaModel, rows: Rows, classes: Array) -> tuple[Array, Degenerate]:
    """Return each row's posteriors under the fit without that row, by the formula for leave-one-out."""
    preprocessor = model.preprocessor
    try:
        parts = map(preprocessor.transform, preprocessor.slices(replace(rows, classes=classes)))
        posteriors, degenerate = zip(*(update(part.values, part.classes) for part in parts if part.classes is not None))
    except SingularScatter:
        raise DataError(
            "In a cross-validation fold the within-class scatter is singular: without one of the rows, a combination "
            "of the variables gives the class away. Use --shrinkage auto, or --pca K."
        ) from None
    return np.vstack(posteriors), {
        model.variables[at]: separates for own in degenerate for at, separates in own.items()
    }


def _refitted_posteriors(
    assignment: FoldAssignment, refits: Mapping[int, tuple[LdaModel, Degenerate]], rows: Rows, classes: Array
) -> tuple[Array, Degenerate]:
    """Return each row's posteriors under the model that was fitted without the row's fold."""
    any_model, _ = next(iter(refits.values()))
    posteriors = np.empty((len(rows), len(any_model.classes)))
    degenerate: Degenerate = {}
    for fold, positions in assignment.split(rows).items():
        model, own_degenerate = refits[fold]
        scores = model.preprocessor.project(rows.at(positions), model.center, model.weights)
        posteriors[positions] = model.posteriors(scores)
        degenerate |= own_degenerate
    return posteriors, degenerate


def _too_many_folds_error(data: Dataset, folds: Folds) -> DataError:
    """Return the error for a --cv that asks for more folds than there are rows, distinct rows or groups."""
    possible = len(folds.statistics)
    start = f"--cv {data.options.cv} is too many folds for {possible}"
    remedy = f"Use --cv {possible}" if data.schema.sampling_weights else f"Use --cv {possible} or loo"
    if data.schema.cv_group is not None:
        return DataError(f"{start} values of {data.schema.cv_group}. {remedy}.")
    if possible == data.size.n:
        return DataError(f"{start} usable rows. {remedy}.")
    if not data.schema.sampling_weights:
        remedy = "Use --cv loo"
    return DataError(f"{start} distinct rows, since equal rows stay in one fold. {remedy}.")


def _refit(whole: LdaFit, preprocessor: Preprocessor, training: Moments) -> tuple[LdaModel, Degenerate]:
    """Return the model of a training set, and the variables that had no variance of their own in that set.

    The steps are those of the `whole` fit, variable selection included, and the model keeps every variable and class of
    that fit. A variable that is not used has weight 0, and a class without training rows has prior 0.
    """
    model = whole.model_for_fitted_rows
    training = training.in_order(list(model.class_keys))
    top = top_by_variance(training, model.schema.numeric_variables, whole.options.top)
    usable = top[_usable_variables(whole, subset_moments(training, top))]
    variables = preprocessor.variables(model.schema)
    degenerate = {}
    if not whole.options.stepwise:
        separates = ~is_constant(training.sums_of_squares / training.n, training.mean)
        # Shrinkage is meant for a singular scatter, so under it a constant variable is nothing to remark on.
        left_out = (at for at in np.setdiff1d(top, usable) if separates[at] or not whole.options.shrinkage)
        degenerate = {variables[at]: bool(separates[at]) for at in left_out}
    # Where --stepwise chooses nothing there is no axis, and the priors alone classify.
    coefficients = np.empty((0, 0))
    if len(usable):
        part = subset_moments(training, usable)
        names = [variables[at] for at in usable]
        discriminant = find_discriminant(part, names, whole.options, SerialExecutor(), on_excess="clip")
        coefficients = discriminant.coefficients
        degenerate |= dict.fromkeys(discriminant.redundant, False)
    weights = np.zeros((training.size, coefficients.shape[1]))
    weights[usable] = coefficients
    present = positions_in(model.class_keys, training.labels, np.arange(len(training.labels)))
    counts = np.zeros(len(model.classes))
    counts[present] = training.counts
    centroids = np.zeros((len(model.classes), weights.shape[1]))
    centroids[present] = (training.means - training.mean) @ weights
    priors = class_priors(model.class_keys, counts, whole.priors)
    refitted = replace(
        model, preprocessor=preprocessor, center=training.mean, weights=weights, centroids=centroids, priors=priors
    )
    return refitted, degenerate


def _usable_variables(whole: LdaFit, training: Moments) -> Array:
    """Return the positions of the variables that a fold's fit uses: those of --stepwise, or all that it can fit.

    A variable that varies within classes only in the held-out rows is left out, unless the method tolerates it.
    """
    if whole.options.stepwise:
        return stepwise(training, whole.options.f_enter, whole.options.f_remove).chosen
    everything = np.arange(training.size)
    if whole.options.pca or (whole.options.shrinkage and whole.options.shrink_toward != "diagonal"):
        return everything
    constant = constant_within_classes(training)
    return np.delete(everything, constant) if len(constant) < training.size else everything
