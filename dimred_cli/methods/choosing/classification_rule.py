"""The `target` rule for classes. Moments cannot count mistakes, so the pipeline makes a pass between its two steps."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.engine.ordered import Engine
from dimred_cli.methods.choosing.answers import Answer
from dimred_cli.methods.choosing.heldout_rules import target_answer
from dimred_cli.methods.folding import for_each_fold
from dimred_cli.rows.labels import positions_in
from dimred_cli.rows.passes import viewing
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.stats.spectrum.crossval import NestedClassifier, Scaling
from dimred_cli.summary.folds import Folds
from dimred_cli.summary.partition import Partition

MOST_TRIED = 50


def mistake_counter(partition: Partition, scaling: Scaling, most: int, engine: Engine) -> Callable[[Rows], Array]:
    """Fits a classifier without each fold, and returns the collector that tries them on the rows."""
    parts = partition.parts
    classes = {label for part in parts for label in part.labels}
    if not 2 <= len(classes) < sum(part.rows for part in parts):
        raise Unavailable("classifying needs at least two classes, and more rows than classes")
    fitted = for_each_fold(engine, parts, lambda training, _: NestedClassifier.of(training, scaling, most))
    classifiers = dict(zip(partition.by_fold, fitted))
    return viewing(Rows.labelled, partial(_mistakes, partition.folds, classifiers))


def classification_answer(mistakes: Array, partition: Partition, target: str) -> Answer:
    # Where single rows are left out, a row's copies were all tried in the first of their folds.
    tried = np.where(mistakes[:, 0] > 0, np.arange(len(mistakes)), 0)
    mistakes = mistakes[np.maximum.accumulate(tried)]
    # The folds' sampling weights were rescaled, and the rows' were not.
    errors = mistakes[:, 1:] / mistakes[:, :1] * np.array([[part.n] for part in partition.parts])
    return target_answer(errors, partition.parts, target, "error rate")


def _mistakes(folds: Folds, classifiers: Mapping[int, NestedClassifier], rows: Rows) -> Array:
    """A row for each fold: its weight, then the weight misclassified at k = 0, 1, 2..."""
    length = 1 + min(classifier.basis.shape[1] for classifier in classifiers.values())
    mistakes = np.zeros((len(classifiers), 1 + length))
    order = {fold: at for at, fold in enumerate(classifiers)}
    for fold, positions in rows.by(folds.of(rows)):
        held = rows.at(positions)
        assert held.classes is not None
        classifier = classifiers[fold]
        classes = positions_in(classifier.labels, held.labels, held.classes)
        wrong = classifier.errors(held.values, classes, held.each_weight)
        mistakes[order[fold]] = [held.each_weight.sum(), *wrong[:length]]
    return mistakes
