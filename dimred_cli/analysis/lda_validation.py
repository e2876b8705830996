"""Posteriors for each row from a fit that did not see it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dimred_cli.analysis.dataset import Dataset
from dimred_cli.analysis.folds import Folds
from dimred_cli.analysis.heldout_rules import for_each_fold
from dimred_cli.analysis.labels import positions_in
from dimred_cli.analysis.lda_fit import explained, fit_discriminant, priors_for
from dimred_cli.analysis.models import LdaModel
from dimred_cli.analysis.scoring import HeldOut
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import LdaOptions
from dimred_cli.stats.discriminant.axes import separators
from dimred_cli.stats.discriminant.classifying import LeaveOneOut
from dimred_cli.stats.discriminant.singular import Cause, Singular
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.system.resources import require_memory


@dataclass(frozen=True)
class _Refitted:
    folds: Folds
    models: dict[int, LdaModel]

    @property
    def in_order(self) -> bool:
        return self.folds.dealt is not None

    def rewound(self) -> "_Refitted":
        return replace(self, folds=self.folds.rewound())

    def __call__(self, rows: Rows, classes: Array) -> Array:
        chances = np.empty((len(rows), len(next(iter(self.models.values())).classes)))
        for fold, positions in rows.by(self.folds.of(rows)):
            model = self.models[fold]
            chances[positions] = model.posteriors(model.scores(rows.values[positions]))
        return chances


@dataclass(frozen=True)
class _Updated:
    update: LeaveOneOut
    moments: Moments
    in_order = False

    def rewound(self) -> "_Updated":
        return self

    def __call__(self, rows: Rows, classes: Array) -> Array:
        try:
            return self.update(rows.values, classes)
        except Singular as error:
            raise explained(error, self.moments, None, in_fold=True) from None


def held_out(dataset: Dataset, moments: Moments, model: LdaModel, options: LdaOptions) -> tuple[HeldOut, str]:
    """Also how the rows were split, in words."""
    every_axis = options.k == "all" or options.k == min(moments.size, len(model.classes) - 1)
    if options.cv == "loo" and every_axis and not (options.shrinkage or options.pca or options.cv_group):
        if moments.size >= moments.rows - len(model.classes):
            raise explained(Singular(Cause.TOO_WIDE), replace(moments, rows=moments.rows - 1), None, in_fold=True)
        priors = None if options.priors == "proportional" else model.priors
        return _Updated(LeaveOneOut.of(moments, priors), moments), "leave-one-out"
    folds, parts = dataset.folds("labelled")
    group = dataset.roles.group
    if isinstance(options.cv, int) and folds.count != options.cv:
        units = f"values of {group.name}" if group else "usable rows"
        raise DataError(
            f"--cv {options.cv} is too many folds for {folds.count} {units}. Use --cv {folds.count} or loo."
        )
    each = (moments.size + len(model.classes)) * (model.k + 2)
    require_memory(len(parts) * each, "Keeping a model for each fold", "Use fewer folds.")
    models = for_each_fold(dataset.job.engine, list(parts.values()), partial(_refit, model, options))
    how = "leave-one-out" if options.cv == "loo" else f"{len(parts)}-fold"
    return _Refitted(folds, dict(zip(parts, models))), how + (f", grouped by {group.name}" if group else "")


def _refit(whole: LdaModel, options: LdaOptions, training: Moments, _: Moments) -> LdaModel:
    training = training.in_order(list(whole.classes))
    usable = np.arange(training.size)
    if not options.pca and not (options.shrinkage and options.shrink_toward != "diagonal"):
        # A variable that varies only in the held-out rows cannot be learnt from.
        constant = separators(training)
        usable = np.delete(usable, constant) if len(constant) < len(usable) else usable
    part = training if len(usable) == training.size else training.subset(usable)
    coefficients = fit_discriminant(part, [whole.variables[at] for at in usable], options, None).coefficients
    weights = np.zeros((training.size, coefficients.shape[1]))
    weights[usable] = coefficients
    present = positions_in(whole.classes, training.labels, np.arange(len(training.labels)))
    counts, centroids = np.zeros(len(whole.classes)), np.zeros((len(whole.classes), weights.shape[1]))
    counts[present], centroids[present] = training.counts, (training.means - training.mean) @ weights
    priors = priors_for(whole.classes, counts, options.priors)
    return replace(whole, center=training.mean, weights=weights, centroids=centroids, priors=priors)
