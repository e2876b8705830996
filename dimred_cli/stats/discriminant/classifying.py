"""The chance that each of n rows belongs to each of g normal classes with one covariance matrix."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.discriminant.shrinkage import TARGETS, whitening
from dimred_cli.stats.discriminant.singular import Cause, Singular
from dimred_cli.stats.moments.pooled import Moments


def posteriors(distances: Array, priors: Array) -> Array:
    """Return n × g chances in proportion to prior·exp(−d/2), for squared distances d in within-class deviations."""
    with np.errstate(divide="ignore", under="ignore"):
        logs = np.log(priors) - distances / 2
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def relative_distances(scores: Array, centroids: Array) -> Array:
    """Return n × g squared distances, less each row's own squared length, which no comparison of classes needs."""
    return (centroids**2).sum(axis=1) - 2 * scores @ centroids.T


def classification_functions(moments: Moments, priors: Array, gamma: float, toward: str) -> tuple[Array, Array]:
    """Return Fisher's p × g coefficients Σ⁻¹μ, and the g constants ln(prior) − μ′Σ⁻¹μ/2.

    Σ is the pooled covariance, with the divisor n − g, after any shrinkage γ. A prior of 0 has the constant −∞.
    """
    units, whiten = whitening(moments.within, gamma, TARGETS[toward].diagonal(moments.within.diagonal))
    freedom = moments.n - len(moments.labels)
    whitened = whiten((moments.means / units).T)
    with np.errstate(divide="ignore"):
        constants = np.log(priors) - freedom * (whitened**2).sum(axis=0) / 2
    return freedom * whiten(whitened) / units[:, None], constants


@frozen
class LeaveOneOut:
    """Classification as if refitted without each row (Lachenbruch and Mickey 1968), for plain LDA on every axis."""

    mean: Array  # p
    whitener: Array  # p × p, which makes the within-class scatter I
    centres: Array  # g × p, whitened
    counts: Array  # g
    priors: Array | None  # g, or None for priors in proportion to the remaining rows

    @classmethod
    def of(cls, moments: Moments, priors: Array | None) -> "LeaveOneOut":
        units, whiten = whitening(moments.within, gamma=0, target=np.zeros(moments.size))
        whitener = whiten(np.eye(moments.size)) / units[:, None]
        return cls(moments.mean, whitener, (moments.means - moments.mean) @ whitener, moments.counts, priors)

    def __call__(self, values: Array, classes: Array) -> Array:
        """Return the n × g posteriors of n × p fitted rows. `classes` are positions in the moments' labels.

        A row that lies e from the mean of its class of m takes c·ee′ from the scatter, with c = m/(m − 1). By Sherman
        and Morrison's (1950) formula, a squared distance d′d then becomes d′d + c·(e′d)²/(1 − c·e′e).
        """
        points = (values - self.mean) @ self.whitener
        offsets = points - self.centres[classes]
        own_squares = (offsets**2).sum(axis=1)
        class_sizes = self.counts[classes]
        alone = class_sizes == 1
        boost = np.where(alone, 0, class_sizes / (class_sizes - 1).clip(1))
        remaining = 1 - boost * own_squares
        if (remaining < 1e-10).any():
            raise Singular(Cause.ONE_ROW)

        squares = (points**2).sum(axis=1, keepdims=True) + relative_distances(points, self.centres)
        along = (offsets * points).sum(axis=1, keepdims=True) - offsets @ self.centres.T
        # Its own class's mean moves away from a row that leaves, so that d = c·e.
        own = (np.arange(len(values)), classes)
        squares[own] = boost**2 * own_squares
        along[own] = boost * own_squares
        distances = squares + (boost / remaining)[:, None] * along**2

        # A row that is alone takes its class with it, and so costs no degree of freedom.
        freedom = self.counts.sum() - len(self.counts) - 1 + alone.astype(int)
        if self.priors is None:
            priors = np.tile(self.counts, (len(values), 1))
            priors[own] -= 1
        else:
            priors = np.tile(self.priors, (len(values), 1))
            priors[alone, classes[alone]] = 0
        return posteriors(freedom[:, None] * distances, priors)
