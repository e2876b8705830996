"""Cross-validation of LDA: each row's posterior probabilities under a fit that did not see the row."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.methods.lda import LdaFit, class_priors, find_discriminant, subset_moments, top_by_variance
from dimred_cli.methods.lda_checks import singular_error
from dimred_cli.model.evaluation import HeldOut
from dimred_cli.model.model import LdaModel
from dimred_cli.runtime.executor import Executor, SerialExecutor
from dimred_cli.runtime.process import require_memory
from dimred_cli.stats.discriminant import LeaveOneOut, SingularCause, SingularScatter, constant_within_classes
from dimred_cli.stats.discriminant_tests import stepwise
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.folds import FoldAssignment, Folds
from dimred_cli.summary.labels import positions_in
from dimred_cli.summary.memory import FEWER_FOLDS


def held_out_classifier(data: Dataset, fit: LdaFit, executor: Executor) -> tuple[HeldOut, str | None]:
    """Return the function that gives fitted rows their posteriors under fits that did not see them.

    The second result names what was kept together in a fold, or is None if the rows were split freely. Raise DataError
    if --cv asks for more folds than the rows can fill, or if a training set cannot be fitted.
    """
    options = fit.options
    single_rows = data.summary.folds["labelled"].leaves_single_rows(data.summary.columns)
    if single_rows and _has_exact_update(fit):
        moments = fit.moments
        if moments.size >= moments.rows - len(moments.labels):
            raise singular_error(
                SingularScatter(SingularCause.TOO_WIDE), replace(moments, rows=moments.rows - 1), None, in_fold=True
            )
        update = LeaveOneOut.of(moments, None if fit.priors == "proportional" else fit.model.priors)
        return partial(_updated_posteriors, update, moments), None

    folds = data.folds("labelled")
    if options.fold_count and folds.assignment.count != options.fold_count:
        raise _too_many_folds_error(data, folds)
    model = fit.model_for_fitted_rows
    values_each = (len(model.variables) + len(model.classes)) * (model.k + 2)
    require_memory(len(folds.statistics) * values_each, "Keeping a model for each fold", FEWER_FOLDS)
    models = dict(zip(folds.statistics, folds.map(lambda training, _: _refit(fit, training), executor)))
    keeps_copies_together = not options.fold_count and not single_rows and data.schema.cv_group is None
    grouped_by = "equal rows" if keeps_copies_together else data.schema.cv_group
    return partial(_refitted_posteriors, folds.assignment, models), grouped_by


def _has_exact_update(fit: LdaFit) -> bool:
    """Return whether leave-one-out can use a formula in place of refits, which holds for plain LDA on every axis."""
    options = fit.options
    every_axis = options.k in ("all", min(fit.moments.size, len(fit.model.classes) - 1))
    selects = options.stepwise or fit.selection.offered < len(fit.selection.candidates)
    return every_axis and not options.shrinkage and not options.pca and not selects


def _updated_posteriors(update: LeaveOneOut, moments: Moments, rows: Rows, classes: Array) -> Array:
    """Return each row's posteriors under the fit without that row, by the formula for leave-one-out."""
    try:
        return update(rows.values, classes)
    except SingularScatter as error:
        raise singular_error(error, moments, None, in_fold=True) from None


def _refitted_posteriors(
    assignment: FoldAssignment, models: Mapping[int, LdaModel], rows: Rows, classes: Array
) -> Array:
    """Return each row's posteriors under the model that was fitted without the row's fold."""
    posteriors = np.empty((len(rows), len(next(iter(models.values())).classes)))
    for fold, positions in assignment.split(rows).items():
        posteriors[positions] = models[fold].posteriors(models[fold].scores(rows.values[positions]))
    return posteriors


def _too_many_folds_error(data: Dataset, folds: Folds) -> DataError:
    """Return the error for a --cv that asks for more folds than there are rows, distinct rows or groups."""
    possible = len(folds.statistics)
    start = f"--cv {data.options.cv} is too many folds for {possible}"
    remedy = f"Use --cv {possible}" if data.schema.weights else f"Use --cv {possible} or loo"
    if data.schema.cv_group is not None:
        return DataError(f"{start} values of {data.schema.cv_group}. {remedy}.")
    if possible == data.size.n:
        return DataError(f"{start} usable rows. {remedy}.")
    if not data.schema.weights:
        remedy = "Use --cv loo"
    return DataError(f"{start} distinct rows, since equal rows stay in one fold. {remedy}.")


def _refit(whole: LdaFit, training: Moments) -> LdaModel:
    """Return the model that the steps of the `whole` fit, variable selection included, give on a training set.

    The model keeps every variable and class of the whole fit. A variable that is not used has weight 0, and a class
    without training rows has prior 0.
    """
    model = whole.model_for_fitted_rows
    training = training.in_order(list(model.class_keys))
    top = top_by_variance(training, model.variables, whole.selection.top)
    usable = top[_usable_variables(whole, subset_moments(training, top))]
    # Where --stepwise chooses nothing there is no axis, and the priors alone classify.
    coefficients = np.empty((0, 0))
    if len(usable):
        part = subset_moments(training, usable)
        names = [model.variables[at] for at in usable]
        coefficients = find_discriminant(part, names, whole.options, SerialExecutor(), on_excess="clip").coefficients
    weights = np.zeros((training.size, coefficients.shape[1]))
    weights[usable] = coefficients
    present = positions_in(model.class_keys, training.labels, np.arange(len(training.labels)))
    counts = np.zeros(len(model.classes))
    counts[present] = training.counts
    centroids = np.zeros((len(model.classes), weights.shape[1]))
    centroids[present] = (training.means - training.mean) @ weights
    priors = class_priors(model.class_keys, counts, whole.priors)
    return replace(model, center=training.mean, weights=weights, centroids=centroids, priors=priors)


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
