"""The rules for k that refit on part of the rows and judge on the rest."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from dimred_cli.analysis.dataset import Dataset
from dimred_cli.analysis.evidence import Answer, Evidence
from dimred_cli.analysis.folds import Folds
from dimred_cli.analysis.labels import positions_in
from dimred_cli.analysis.passes import viewing
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.words import counted, quoted
from dimred_cli.engine.ordered import Engine
from dimred_cli.stats.moments.merging import merged, training_sets
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.stats.spectrum import crossval
from dimred_cli.stats.spectrum.rules import within_one_standard_error
from dimred_cli.system.resources import require_memory

Output = TypeVar("Output")

# Each k costs a pass over a fold's residuals, so on large tables fewer are tried unless --max-k asks.
_BUDGET = 5e7
_FEWEST_TRIED = 30
_MOST_CLASSIFIED = 50


def for_each_fold(engine: Engine, parts: Sequence[Moments], work: Callable[[Moments, Moments], Output]) -> list[Output]:
    """`work` gets the training moments and the held-out ones."""
    size, rows = parts[0].size, sum(part.rows for part in parts)
    pairs = zip(training_sets(parts), parts)
    return list(
        engine.map(lambda pair: work(*pair), pairs, "Cross-validating", len(parts), 50 * size * min(size, rows))
    )


def _most_tried(evidence: Evidence, parts: Sequence[Moments]) -> int:
    size = evidence.covariance.size
    return evidence.options.max_k or max(_FEWEST_TRIED, int(_BUDGET / (size * min(size, parts[0].rows))))


def _common(curves: Sequence[Array]) -> Array:
    """Folds can differ in rank, so only the values of k that all of them have are kept."""
    length = min(curve.shape[-1] for curve in curves)
    return np.array([curve[..., :length] for curve in curves])


def reconstruction(evidence: Evidence) -> Answer:
    assert evidence.dataset
    if (size := evidence.covariance.size) < 2:
        raise Unavailable("predicting a variable from the others needs at least two")
    parts = list(evidence.dataset.folds("plain")[1].values())
    most = min(size - 1, _most_tried(evidence, parts))
    work = partial(crossval.reconstruction_errors, standardize=evidence.standardize, most=most)
    projection, errors = _common(for_each_fold(evidence.engine, parts, work)).sum(axis=0)
    k = int((errors <= errors.min() + 1e-12 * errors[0]).argmax())
    reason = f"held-out values are best predicted from {counted(k, 'component')} ({len(parts):,} folds)"
    reason += f"; only {most} were tried, see --max-k" * (k == most < size - 1)
    return Answer("cv", k, reason, {"projection_error": projection[1:], "cv_error": errors[1:]})


def target(evidence: Evidence) -> Answer:
    dataset = evidence.dataset
    assert dataset and dataset.roles.target
    folds, by_fold = dataset.folds("labelled")
    parts, name = list(by_fold.values()), dataset.roles.target.name
    if dataset.intake.classes:
        errors, measure = _classification_errors(evidence, dataset, folds, by_fold), "error rate"
    else:
        _check_outcome(dataset, merged(parts), name)
        work = partial(crossval.regression_errors, standardize=evidence.standardize, most=_most_tried(evidence, parts))
        errors, measure = _common(for_each_fold(evidence.engine, parts, work)), "mean squared error"
    curve = within_one_standard_error(errors, np.array([part.n for part in parts]))
    k, means, spreads = curve.k, curve.means, curve.standard_errors
    reason = (
        f"the fewest components within one standard error of the best at predicting {name} ({measure} {means[k]:.4g})"
    )
    return Answer("target", k, reason, {"target_error": means[1:], "target_se": spreads[1:]})


def _check_outcome(dataset: Dataset, moments: Moments, name: str) -> None:
    if not 0 < moments.total.diagonal[-1] < 1e200:
        raise Unavailable(f"{quoted(name)} is constant, or too large to square")
    if dataset.census.coded_outcome and not getattr(dataset.job.options, "task", None):
        dataset.job.warn(
            "target-looks-categorical",
            f"{quoted(name)} holds a few whole numbers, and was predicted as a quantity. If they are "
            "classes, add --task classify; if not, --task regress.",
        )


def _classification_errors(evidence: Evidence, dataset: Dataset, folds: Folds, by_fold: dict[int, Moments]) -> Array:
    parts, most = list(by_fold.values()), evidence.options.max_k or _MOST_CLASSIFIED
    if not 2 <= len({label for part in parts for label in part.labels}) < sum(part.rows for part in parts):
        raise Unavailable("classifying needs at least two classes, and more rows than classes")
    require_memory(
        len(parts) * parts[0].size * min(most, parts[0].size), "Keeping a model for each fold", "Use fewer folds."
    )
    fitted = for_each_fold(
        evidence.engine, parts, lambda training, _: crossval.NestedClassifier.of(training, evidence.standardize, most)
    )
    collector = viewing(Rows.labelled, partial(_misclassified, folds.rewound(), dict(zip(by_fold, fitted))))
    errors = dataset.rows.collect(collector, "Classifying", in_order=folds.dealt is not None)
    # The folds' sampling weights were rescaled, and the rows' were not.
    return errors[:, 1:] / errors[:, :1] * np.array([[part.n] for part in parts])


def _misclassified(folds: Folds, classifiers: dict[int, crossval.NestedClassifier], rows: Rows) -> Array:
    """For each fold: its weight, then the weight misclassified at k = 0, 1, 2..."""
    length = 1 + min(classifier.basis.shape[1] for classifier in classifiers.values())
    errors, order = (np.zeros((len(classifiers), 1 + length)), {fold: at for at, fold in enumerate(classifiers)})
    for fold, positions in rows.by(folds.of(rows)):
        held, classifier = rows.at(positions), classifiers[fold]
        assert held.classes is not None
        wrong = classifier.errors(
            held.values, positions_in(classifier.labels, held.labels, held.classes), held.each_weight
        )
        errors[order[fold]] = [held.each_weight.sum(), *wrong[:length]]
    return errors
