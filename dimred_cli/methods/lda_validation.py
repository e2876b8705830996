"""Fits that each lack some rows, for predicting those rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.methods.cross_validation import for_each_fold
from dimred_cli.methods.lda import LdaFit, find_discriminant, most_variable, narrowed, priors_for
from dimred_cli.methods.lda_checks import singular_error
from dimred_cli.model.model import LdaModel
from dimred_cli.rows.labels import positions_in
from dimred_cli.runtime.executor import Executor, SerialExecutor
from dimred_cli.stats.discriminant import Cause, LeaveOneOut, Singular, separators
from dimred_cli.stats.discriminant_tests import stepwise
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.folds import Folds
from dimred_cli.summary.partition import Partition


@dataclass(frozen=True)
class Updated:
    """Leave-one-out by a formula, with no refits."""

    update: LeaveOneOut
    moments: Moments

    @staticmethod
    def suits(fit: LdaFit) -> bool:
        """The formula is exact only for plain LDA on every axis."""
        settings = fit.settings
        every_axis = settings.k in ("all", min(fit.moments.size, len(fit.model.classes) - 1))
        selects = settings.stepwise or fit.selection.offered < len(fit.selection.candidates)
        return every_axis and not settings.shrinkage and not settings.pca and not selects

    @classmethod
    def of(cls, fit: LdaFit) -> "Updated":
        moments = fit.moments
        if moments.size >= moments.rows - len(moments.labels):
            raise singular_error(Singular(Cause.TOO_WIDE), replace(moments, rows=moments.rows - 1), None, in_fold=True)
        return cls(LeaveOneOut.of(moments, None if fit.priors == "proportional" else fit.model.priors), moments)

    def __call__(self, rows: Rows, classes: Array) -> Array:
        try:
            return self.update(rows.values, classes)
        except Singular as error:
            raise singular_error(error, self.moments, None, in_fold=True) from None


@dataclass(frozen=True)
class Refitted:
    folds: Folds
    # For each fold, the model that was fitted without it.
    models: Mapping[int, LdaModel]

    @classmethod
    def of(cls, fit: LdaFit, partition: Partition, executor: Executor) -> "Refitted":
        models = for_each_fold(executor, partition.parts, lambda training, _: _refit(fit, training))
        return cls(partition.folds, dict(zip(partition.by_fold, models)))

    def __call__(self, rows: Rows, classes: Array) -> Array:
        any_model = next(iter(self.models.values()))
        chances = np.empty((len(rows), len(any_model.classes)))
        for fold, positions in rows.by(self.folds.of(rows)):
            model = self.models[fold]
            chances[positions] = model.posteriors(model.scores(rows.values[positions]))
        return chances


def _refit(whole: LdaFit, training: Moments) -> LdaModel:
    """A model with all the whole's variables and classes, whichever of them the training rows can inform."""
    model = whole.model_for_fitted_rows
    training = training.in_order(list(model.class_keys))
    offered = most_variable(training, model.variables, whole.selection.top)
    usable = offered[_usable_variables(whole, narrowed(training, offered))]
    # Where --stepwise chooses nothing there is no axis, and the priors alone classify.
    coefficients = np.empty((0, 0))
    if len(usable):
        part = narrowed(training, usable)
        names = [model.variables[at] for at in usable]
        coefficients = find_discriminant(part, names, whole.settings, SerialExecutor(), on_excess="clip").coefficients
    weights = np.zeros((training.size, coefficients.shape[1]))
    weights[usable] = coefficients
    present = positions_in(model.class_keys, training.labels, np.arange(len(training.labels)))
    counts = np.zeros(len(model.classes))
    counts[present] = training.counts
    centroids = np.zeros((len(model.classes), weights.shape[1]))
    centroids[present] = (training.means - training.mean) @ weights
    priors = priors_for(model.class_keys, counts, whole.priors)
    return replace(model, center=training.mean, weights=weights, centroids=centroids, priors=priors)


def _usable_variables(whole: LdaFit, training: Moments) -> Array:
    """A variable that varies only in the held-out rows cannot be learnt from, unless the method tolerates it."""
    if whole.settings.stepwise:
        return stepwise(training, whole.settings.f_enter, whole.settings.f_remove).chosen
    everything = np.arange(training.size)
    if whole.settings.pca or whole.settings.shrinks_across_units:
        return everything
    constant = separators(training)
    return np.delete(everything, constant) if len(constant) < training.size else everything
