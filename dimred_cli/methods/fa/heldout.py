"""Judging a number of factors on rows that the fit did not see."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.words import counted
from dimred_cli.methods.choosing.answers import Answer
from dimred_cli.methods.fa.evidence import FactorEvidence, most_likely
from dimred_cli.methods.folding import for_each_fold
from dimred_cli.stats.factor.matching import matched
from dimred_cli.stats.factor.rotation import RotationSettings
from dimred_cli.stats.factor.solution import solve
from dimred_cli.stats.matrices import inverse
from dimred_cli.stats.moments.covariance import Covariance
from dimred_cli.stats.moments.merging import merged
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.spectrum.crossval import log_likelihood


def likelihood(evidence: FactorEvidence) -> Answer:
    """`cv` for factors."""
    count = evidence.most_tried + 1
    by_name = evidence.by_name
    parts = evidence.summary.partition("plain").parts
    splits = for_each_fold(evidence.engine, parts, lambda rest, held: (_regular(rest, by_name), held.subset(by_name)))

    def held_out(k: int) -> float:
        total = 0.0
        for training, held in splits:
            fit = most_likely(training.correlation, k)
            total += log_likelihood(training, fit.loadings @ fit.loadings.T + np.diag(fit.uniquenesses), held)
        return total

    means = np.array(evidence.for_each_k(held_out, count, "Cross-validating")) / sum(part.n for part in parts)
    k = int(means.argmax())
    reason = f"held-out rows are likeliest under {counted(k, 'factor')} ({len(parts):,} folds)"
    return Answer("cv", k, reason, {"cv_log_likelihood": means[1:]})


def stability(evidence: FactorEvidence) -> Array:
    """For k = 1, 2..., the lowest congruence between the varimax factors of two halves of the rows."""
    parts = evidence.summary.partition("plain").parts
    count = evidence.most_tried
    halves = [_regular(merged(parts[first::2]), evidence.by_name).correlation for first in (0, 1)]
    rotation = RotationSettings(starts=3, seed=evidence.settings.seed)
    order = np.arange(len(evidence.by_name))

    def congruence(at: int) -> float:
        first, second = (solve(half, at + 1, "ml", rotation, order, restarts=False).pattern for half in halves)
        _, congruences = matched(first, second)
        return congruences.min()

    return np.array(evidence.for_each_k(congruence, count, "Splitting in half"))


def _regular(moments: Moments, by_name: Array) -> Covariance:
    covariance = moments.subset(by_name).covariance()
    if not covariance.deviations.all() or inverse(covariance.correlation) is None:
        raise Unavailable("part of the rows gives a singular correlation matrix")
    return covariance
