"""The rules for the number of components that fit to some folds and judge on the others: `cv` and `target`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.merging import tree_sum
from dimred_cli.core.phrases import Phrase, phrase, plural
from dimred_cli.core.text import quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.rules import RuleInputs, RuleResult
from dimred_cli.runtime.process import require_memory
from dimred_cli.stats.component_count import within_one_standard_error
from dimred_cli.stats.crossval import NestedClassifier, reconstruction_errors, regression_errors
from dimred_cli.stats.rows import Rows, positions_in
from dimred_cli.summary.folds import FoldAssignment, Folds
from dimred_cli.summary.memory import FEWER_FOLDS
from dimred_cli.summary.preprocessing import Preprocessor

# Each k costs a pass over a fold's residuals. Without --max-k, the passes read about this many values in all.
_AFFORDABLE_VALUES = 5e7
_MIN_TRIED = 30
_MAX_TRIED_FOR_CLASSES = 50


def reconstruction_rule(inputs: RuleInputs) -> RuleResult:
    """Return the `cv` rule's k: the one with which held-out values are best predicted from the rest of their rows."""
    covariance = inputs.covariance
    p = covariance.dimensions
    if covariance.numeric_count + len(covariance.blocks) < 2:
        raise Unavailable("predicting a variable from the others needs at least two")
    folds = inputs.folds("complete")
    max_k = min(p - 1, _max_k_to_try(inputs, folds))
    work = partial(reconstruction_errors, scaling=inputs.scaling, max_k=max_k, blocks=covariance.blocks.values())
    projection, errors = _common_length(folds.map(work, inputs.executor)).sum(axis=0)
    k = int((errors <= errors.min() + 1e-12 * errors[0]).argmax())
    reason = plural(
        "held-out values are best predicted from {count:,} component ({folds:,} folds)",
        "held-out values are best predicted from {count:,} components ({folds:,} folds)",
        k,
        folds=len(folds.sizes),
    )
    if k == max_k < p - 1:
        reason = phrase("{reason}, which is the most that were tried", reason=reason)
    return RuleResult("cv", k, reason, {"projection_error": projection[1:], "cv_error": errors[1:]})


def target_rule(inputs: RuleInputs) -> RuleResult:
    """Return the `target` rule's k: the fewest components that predict the target about as well as any number does."""
    folds = inputs.folds("labelled")
    if folds.schema.target_kind == "classes":
        return _target_rule_for_classes(inputs, folds)
    return _target_rule_for_numbers(inputs, folds)


def _target_rule_for_numbers(inputs: RuleInputs, folds: Folds) -> RuleResult:
    """Return the `target` rule's result by mean squared error, or raise Unavailable for a constant or huge target."""
    target = quoted(folds.schema.target or "")
    if not 0 < tree_sum(folds.moments).total.diagonal[-1] < 1e200:
        raise Unavailable(f"{target} is constant, or too large to square")
    work = partial(regression_errors, scaling=inputs.scaling, max_k=_max_k_to_try(inputs, folds))
    result = _within_one_error(_common_length(folds.map(work, inputs.executor)), folds, phrase("mean squared error"))
    if inputs.data.summary.columns.outcome_looks_coded and not inputs.options.task:
        message = (
            f"{target} holds a few whole numbers, and was predicted as a quantity. If they are "
            "classes, add --task classify; if not, --task regress."
        )
        return replace(result, warnings=(AnalysisWarning("target-looks-categorical", message),))
    return result


def _target_rule_for_classes(inputs: RuleInputs, folds: Folds) -> RuleResult:
    """Return the `target` rule's result by the error rate, trying k up to --max-k or `_MAX_TRIED_FOR_CLASSES`.

    Moments cannot count mistakes, so this takes a pass. Raise Unavailable for one class, or a class for each row.
    """
    p = inputs.covariance.size
    max_k = inputs.options.max_k or _MAX_TRIED_FOR_CLASSES
    require_memory(len(folds.sizes) * p * min(max_k, p), "Keeping a model for each fold", FEWER_FOLDS)
    classes = {label for part in folds.moments for label in part.labels}
    if not 2 <= len(classes) < sum(part.rows for part in folds.moments):
        raise Unavailable("classifying needs at least two classes, and more rows than classes")
    fitted = folds.fit(
        lambda preprocessor, training: (preprocessor, NestedClassifier.of(training, inputs.scaling, max_k)),
        inputs.executor,
    )
    count_mistakes = partial(_count_mistakes, folds.assignment, fitted)
    mistakes = inputs.data.rows.collect(count_mistakes, "Classifying")

    # Where single rows are left out, the copies of a row were all tried in the first of their folds.
    tried = np.where(mistakes[:, 0] > 0, np.arange(len(mistakes)), 0)
    mistakes = mistakes[np.maximum.accumulate(tried)]
    # The folds' sampling weights were rescaled, and the rows' were not.
    return _within_one_error(mistakes[:, 1:] / mistakes[:, :1] * folds.sizes[:, None], folds, phrase("error rate"))


def _count_mistakes(
    assignment: FoldAssignment, fitted: Mapping[int, tuple[Preprocessor, NestedClassifier]], rows: Rows
) -> Array:
    """Return a row for each fold, with its weight in this batch and then the weight misclassified at k = 0, 1, 2..."""
    rows = assignment.select(rows)
    length = 1 + min(classifier.basis.shape[1] for _, classifier in fitted.values())
    mistakes = np.zeros((len(fitted), 1 + length))
    places = {fold: at for at, fold in enumerate(fitted)}
    for fold, positions in assignment.split(rows).items():
        preprocessor, classifier = fitted[fold]
        test = rows.at(positions)
        assert test.classes is not None
        classes = positions_in(classifier.labels, test.labels, test.classes)
        scores = preprocessor.project(test, classifier.mean, classifier.basis)
        wrong = classifier.misclassified_weights(scores, classes, test.each_weight)
        mistakes[places[fold]] = [test.each_weight.sum(), *wrong[:length]]
    return mistakes


def _within_one_error(errors: Array, folds: Folds, measure: Phrase) -> RuleResult:
    """Return the smallest k within one standard error of the best, from each fold's total error at k = 0, 1, 2..."""
    curve = within_one_standard_error(errors, folds.sizes)
    reason = phrase(
        "the fewest components within one standard error of the best at predicting {target} ({measure} {error:.4g})",
        target=folds.schema.target,
        measure=measure,
        error=curve.means[curve.k],
    )
    curves = {"target_error": curve.means[1:], "target_se": curve.standard_errors[1:]}
    return RuleResult("target", curve.k, reason, curves)


def _max_k_to_try(inputs: RuleInputs, folds: Folds) -> int:
    """Return the largest k to try, which is smaller on large tables unless --max-k says otherwise."""
    p = inputs.covariance.size
    return inputs.options.max_k or max(_MIN_TRIED, int(_AFFORDABLE_VALUES / (p * min(p, folds.moments[0].rows))))


def _common_length(curves: Sequence[Array]) -> Array:
    """Return the folds' curves as one array, cut to the values of k that all have, since folds can differ in rank."""
    length = min(curve.shape[-1] for curve in curves)
    return np.array([curve[..., :length] for curve in curves])
