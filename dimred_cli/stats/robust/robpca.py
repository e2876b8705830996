"""ROBPCA (Hubert, Rousseeuw and Vanden Branden 2005), as a covariance matrix whose leading axes are its components."""

from dataclasses import replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.moments.covariance import Covariance
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.stats.moments.scatter import Scatter
from dimred_cli.stats.normal import normal_quantile
from dimred_cli.stats.robust.mcd import reweighted_mcd
from dimred_cli.stats.robust.outlyingness import outlyingness
from dimred_cli.stats.robust.univariate import REGULAR_SHARE, consistency, covered, reweighted_estimates
from dimred_cli.stats.spectrum.decomposition import Spectrum, decompose
from dimred_cli.stats.spectrum.leave_one_out import LeaveOneOut
from dimred_cli.stats.spectrum.outliers import Spread, plentiful_rows


@frozen
class Subset:
    """The ordinary components of some of the n rows."""

    rows: Array  # n × p
    members: Array  # n, true or false
    covariance: Covariance
    standardize: bool
    spectrum: Spectrum

    @classmethod
    def of(cls, rows: Array, members: Array, standardize: bool = False) -> "Subset":
        covariance = Moments.of(Rows(rows[members])).covariance()
        return cls(rows, members, covariance, standardize, decompose(covariance, standardize))

    @property
    def centred(self) -> Array:
        return (self.rows - self.covariance.means) / self.covariance.scale(self.standardize)

    def q(self, k: int) -> Array:
        return squared_residuals(self.centred, self.spectrum.leading_vectors(k))

    def optimism(self, k: int) -> Array:
        """Return how many times larger each row's Q would be if the row were not a member."""
        ratios = np.ones(len(self.rows))
        n = self.covariance.n
        if n >= plentiful_rows(self.covariance.size, k) or self.spectrum.rank <= k:
            return ratios
        axes = self.spectrum.leading_vectors(self.spectrum.rank)
        own = self.centred[self.members]
        held_out = LeaveOneOut(n, k, self.spectrum.values, axes, self.standardize).q(own, np.ones(len(own)))
        fitted = squared_residuals(own, axes[:, :k])
        ratios[self.members] = np.divide(held_out, fitted, out=np.ones(len(own)), where=fitted > 0)
        return ratios


@frozen
class RobustEstimate:
    covariance: Covariance
    # Marks the rows that lie near the subspace, and so decided it.
    near: Array  # n


def squared_residuals(centred: Array, axes: Array) -> Array:
    """Return Q of each row of an n × p matrix, off the p × k axes."""
    residuals = centred - centred @ axes @ axes.T
    return np.asarray(np.einsum("ij,ij->i", residuals, residuals))


def least_outlying(rows: Array, seed: int) -> Subset:
    """Return the core: the 75% of the rows that stand out least."""
    order = outlyingness(rows, np.random.default_rng(seed)).argsort(kind="stable")
    members = np.zeros(len(rows), dtype=bool)
    members[order[: covered(len(rows))]] = True
    return Subset.of(rows, members)


def robpca(core: Subset, k: int, seed: int) -> RobustEstimate:
    """Return the MCD's covariances within the k-dimensional subspace, plus those of the near rows' residuals off it."""
    near = _near_subspace(_near_subspace(core, k), k)
    axes = near.spectrum.leading_vectors(k)
    centred = near.centred
    scores = centred @ axes
    within = reweighted_mcd(scores, core.members, np.random.default_rng(seed))
    scatter = Scatter.of_rows((axes @ within.root).T)
    dropped = near.spectrum.values[k:]
    if len(dropped):
        # Q is about a scaled χ² with this many degrees of freedom (Box 1954), and its tail was cut off.
        shares = dropped / dropped.sum()
        factor = consistency(REGULAR_SHARE, 1 / (shares @ shares)) / (near.covariance.n - 1)
        scatter += Scatter.of_rows((centred - scores @ axes.T)[near.members] * np.sqrt(factor))
    means = near.covariance.means + axes @ within.centre
    return RobustEstimate(replace(near.covariance, means=means, scatter=scatter), near.members)


def _near_subspace(fitted: Subset, k: int) -> Subset:
    """Return the rows whose distance from the subspace is regular. The cube root of Q is near normal."""
    q = fitted.q(k)
    if fitted.spectrum.rank <= k:
        # The members lie in the subspace, and so does any row whose residual is as negligible beside their spread.
        limit = max(q[fitted.members].max(), np.finfo(float).eps * fitted.spectrum.trace)
        return Subset.of(fitted.rows, q <= limit)
    q *= fitted.optimism(k)
    spread = cube_root_spread(q)
    roots = np.cbrt(q)
    limit = spread.mean + spread.deviation * float(normal_quantile(REGULAR_SHARE))
    return Subset.of(fitted.rows, roots <= max(limit, np.sort(roots)[covered(len(q)) - 1]))


def cube_root_spread(q: Array) -> Spread:
    """Return the robust mean and deviation of the cube roots of n values of Q."""
    (centre,), (deviation,) = reweighted_estimates(np.cbrt(q)[None])
    return Spread(covered(len(q)), float(centre), float(deviation))
