"""Judging a number of factors on rows that the fit did not see."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.words import counted
from dimred_cli.methods.choosing.answers import Answer
from dimred_cli.methods.fa.counting.evidence import FactorEvidence
from dimred_cli.methods.folding import for_each_fold
from dimred_cli.stats.factor.counting.ladder import Ladder
from dimred_cli.stats.factor.matching import matched
from dimred_cli.stats.factor.rotation import RotationSettings
from dimred_cli.stats.factor.solution import rotated_solution
from dimred_cli.stats.matrices import inverse
from dimred_cli.stats.moments.covariance import Covariance
from dimred_cli.stats.moments.merging import merged
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.spectrum.crossval import HeldOut


def likelihood(evidence: FactorEvidence) -> Answer:
    """`cv` for factors."""
    count = evidence.most_tried + 1
    by_name = evidence.by_name
    parts = evidence.summary.partition("plain").parts

    def split(rest: Moments, held: Moments) -> tuple[Ladder, HeldOut]:
        training = _regular(rest, by_name)
        return Ladder.of(training.correlation), HeldOut.of(training, held.subset(by_name))

    splits = for_each_fold(evidence.engine, parts, split)

    def held_out(k: int) -> float:
        total = 0.0
        for ladder, held in splits:
            fit = ladder.fit(k)
            total += held.log_likelihood(fit.loadings, fit.uniquenesses)
        return total

    means = np.array(evidence.for_each_k(held_out, count, "Cross-validating")) / sum(part.n for part in parts)
    k = int(means.argmax())
    reason = f"held-out rows are likeliest under {counted(k, 'factor')} ({len(parts):,} folds)"
    return Answer("cv", k, reason, {"cv_log_likelihood": means[1:]})


def stability(evidence: FactorEvidence) -> Array:
    """For k = 1, 2..., the lowest congruence between the varimax factors of two halves of the rows."""
    parts = evidence.summary.partition("plain").parts
    count = evidence.most_tried
    halves = [Ladder.of(_regular(merged(parts[first::2]), evidence.by_name).correlation) for first in (0, 1)]
    rotation = RotationSettings(starts=3, seed=evidence.settings.seed)
    order = np.arange(len(evidence.by_name))
    units = np.ones(len(order))

    def congruence(at: int) -> float:
        first, second = (rotated_solution(half.fit(at + 1), rotation, order, units).pattern for half in halves)
        _, congruences = matched(first, second)
        return congruences.min()

    return np.array(evidence.for_each_k(congruence, count, "Splitting in half"))


def _regular(moments: Moments, by_name: Array) -> Covariance:
    covariance = moments.subset(by_name).covariance()
    if not covariance.deviations.all() or inverse(covariance.correlation) is None:
        raise Unavailable("part of the rows gives a singular correlation matrix")
    return covariance
