"""The `target` rule for classes. Moments cannot count mistakes, so the pipeline makes a pass between its two steps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.text import counted, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.rules import Evidence, RuleResult
from dimred_cli.rows.labels import positions_in
from dimred_cli.rows.passes import viewing
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.component_count import within_one_standard_error
from dimred_cli.stats.crossval import NestedClassifier, Scaling, reconstruction_errors, regression_errors
from dimred_cli.stats.moments import Moments, merged, training_sets
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.folds import Folds
from dimred_cli.summary.partition import Partition

# PART: Doing one piece of work for each fold.


Output = TypeVar("Output")


def for_each_fold(
    executor: Executor, parts: Sequence[Moments], work: Callable[[Moments, Moments], Output]
) -> list[Output]:
    """`work` gets the training moments and the held-out ones."""
    size = parts[0].size
    rows = sum(part.rows for part in parts)
    pairs = zip(training_sets(parts), parts)
    bytes_each = 50 * size * min(size, rows)
    return list(executor.map(lambda pair: work(*pair), pairs, "Cross-validating", len(parts), bytes_each))


# PART: The rules for k that refit on part of the rows and judge on the rest, from the folds' moments alone.


# Each k costs a pass over a fold's residuals, so on large tables fewer are tried unless --max-k asks.
_BUDGET = 5e7
_MIN_TRIED = 30


def _most_tried(evidence: Evidence, parts: Sequence[Moments]) -> int:
    size = evidence.covariance.size
    return evidence.settings.max_k or max(_MIN_TRIED, int(_BUDGET / (size * min(size, parts[0].rows))))


def _common(curves: Sequence[Array]) -> Array:
    """Folds can differ in rank, so only the values of k that all of them have are kept."""
    length = min(curve.shape[-1] for curve in curves)
    return np.array([curve[..., :length] for curve in curves])


def reconstruction_rule(evidence: Evidence) -> RuleResult:
    """`cv` for components."""
    size = evidence.covariance.size
    if size < 2:
        raise Unavailable("predicting a variable from the others needs at least two")
    parts = evidence.summary.partition("plain").parts
    most = min(size - 1, _most_tried(evidence, parts))
    work = partial(reconstruction_errors, scaling=evidence.scaling, most=most)
    projection, errors = _common(for_each_fold(evidence.executor, parts, work)).sum(axis=0)
    k = int((errors <= errors.min() + 1e-12 * errors[0]).argmax())
    reason = f"held-out values are best predicted from {counted(k, 'component')} ({len(parts):,} folds)"
    if k == most < size - 1:
        reason += f"; only {most} were tried, see --max-k"
    return RuleResult("cv", k, reason, {"projection_error": projection[1:], "cv_error": errors[1:]})


def regression_rule(evidence: Evidence) -> RuleResult:
    """`target`, where that is a quantity. Classes need the rows, and are in classification_rule.py."""
    summary = evidence.summary
    name = summary.recipe.intake.outcome
    if name is None:
        raise Unavailable("it needs a target that is a quantity")
    parts = summary.partition("labelled").parts
    if not 0 < merged(parts).total.diagonal[-1] < 1e200:
        raise Unavailable(f"{quoted(name)} is constant, or too large to square")
    work = partial(regression_errors, scaling=evidence.scaling, most=_most_tried(evidence, parts))
    answer = target_answer(_common(for_each_fold(evidence.executor, parts, work)), parts, name, "mean squared error")
    if summary.census.coded_outcome and not evidence.settings.task:
        message = (
            f"{quoted(name)} holds a few whole numbers, and was predicted as a quantity. If they are "
            "classes, add --task classify; if not, --task regress."
        )
        return replace(answer, warnings=(AnalysisWarning("target-looks-categorical", message),))
    return answer


def target_answer(errors: Array, parts: Sequence[Moments], name: str, measure: str) -> RuleResult:
    """`errors` has a row for each fold, with its total error at k = 0, 1, 2..."""
    curve = within_one_standard_error(errors, np.array([part.n for part in parts]))
    error = f"{measure} {curve.means[curve.k]:.4g}"
    reason = f"the fewest components within one standard error of the best at predicting {name} ({error})"
    return RuleResult(
        "target", curve.k, reason, {"target_error": curve.means[1:], "target_se": curve.standard_errors[1:]}
    )


# PART: The `target` rule for classes. Moments cannot count mistakes, so the pipeline makes a pass between its two steps.


MAX_TRIED = 50


def mistake_counter(partition: Partition, scaling: Scaling, most: int, executor: Executor) -> Callable[[Rows], Array]:
    """Fits a classifier without each fold, and returns the collector that tries them on the rows."""
    parts = partition.parts
    classes = {label for part in parts for label in part.labels}
    if not 2 <= len(classes) < sum(part.rows for part in parts):
        raise Unavailable("classifying needs at least two classes, and more rows than classes")
    fitted = for_each_fold(executor, parts, lambda training, _: NestedClassifier.of(training, scaling, most))
    classifiers = dict(zip(partition.by_fold, fitted))
    return viewing(Rows.labelled, partial(_mistakes, partition.folds, classifiers))


def classification_answer(mistakes: Array, partition: Partition, target: str) -> RuleResult:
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
