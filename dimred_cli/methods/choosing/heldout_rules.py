"""The rules for k that refit on part of the rows and judge on the rest, from the folds' moments alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.notices import Notice
from dimred_cli.core.words import counted, quoted
from dimred_cli.methods.choosing.answers import Answer
from dimred_cli.methods.choosing.evidence import Evidence
from dimred_cli.methods.folding import for_each_fold
from dimred_cli.stats.moments.merging import merged
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.spectrum import crossval
from dimred_cli.stats.spectrum.rules import within_one_standard_error

# Each k costs a pass over a fold's residuals, so on large tables fewer are tried unless --max-k asks.
_BUDGET = 5e7
_FEWEST_TRIED = 30


def _most_tried(evidence: Evidence, parts: Sequence[Moments]) -> int:
    size = evidence.covariance.size
    return evidence.settings.max_k or max(_FEWEST_TRIED, int(_BUDGET / (size * min(size, parts[0].rows))))


def _common(curves: Sequence[Array]) -> Array:
    """Folds can differ in rank, so only the values of k that all of them have are kept."""
    length = min(curve.shape[-1] for curve in curves)
    return np.array([curve[..., :length] for curve in curves])


def reconstruction(evidence: Evidence) -> Answer:
    """`cv` for components."""
    size = evidence.covariance.size
    if size < 2:
        raise Unavailable("predicting a variable from the others needs at least two")
    parts = evidence.summary.partition("plain").parts
    most = min(size - 1, _most_tried(evidence, parts))
    work = partial(crossval.reconstruction_errors, scaling=evidence.scaling, most=most)
    projection, errors = _common(for_each_fold(evidence.engine, parts, work)).sum(axis=0)
    k = int((errors <= errors.min() + 1e-12 * errors[0]).argmax())
    reason = f"held-out values are best predicted from {counted(k, 'component')} ({len(parts):,} folds)"
    if k == most < size - 1:
        reason += f"; only {most} were tried, see --max-k"
    return Answer("cv", k, reason, {"projection_error": projection[1:], "cv_error": errors[1:]})


def regression(evidence: Evidence) -> Answer:
    """`target`, where that is a quantity. Classes need the rows, and are in classification_rule.py."""
    summary = evidence.summary
    name = summary.recipe.intake.outcome
    if name is None:
        raise Unavailable("it needs a target that is a quantity")
    parts = summary.partition("labelled").parts
    if not 0 < merged(parts).total.diagonal[-1] < 1e200:
        raise Unavailable(f"{quoted(name)} is constant, or too large to square")
    work = partial(crossval.regression_errors, scaling=evidence.scaling, most=_most_tried(evidence, parts))
    answer = target_answer(_common(for_each_fold(evidence.engine, parts, work)), parts, name, "mean squared error")
    if summary.census.coded_outcome and not evidence.settings.task:
        message = (
            f"{quoted(name)} holds a few whole numbers, and was predicted as a quantity. If they are "
            "classes, add --task classify; if not, --task regress."
        )
        return replace(answer, notices=(Notice("target-looks-categorical", message),))
    return answer


def target_answer(errors: Array, parts: Sequence[Moments], name: str, measure: str) -> Answer:
    """`errors` has a row for each fold, with its total error at k = 0, 1, 2..."""
    curve = within_one_standard_error(errors, np.array([part.n for part in parts]))
    error = f"{measure} {curve.means[curve.k]:.4g}"
    reason = f"the fewest components within one standard error of the best at predicting {name} ({error})"
    return Answer("target", curve.k, reason, {"target_error": curve.means[1:], "target_se": curve.standard_errors[1:]})
