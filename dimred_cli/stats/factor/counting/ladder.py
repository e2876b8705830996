"""Maximum likelihood fits of one matrix at many values of k, for comparing them.

Each step of Newton's method decomposes a p × p matrix. With many variables it is far cheaper to move the loadings and
the uniquenesses together, which only multiplies that matrix by k vectors.
"""

from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.factor.extraction import LOWEST_UNIQUENESS, METHODS, Extraction
from dimred_cli.stats.factor.search.quasi_newton import Slope, descend
from dimred_cli.stats.matrices import descending_eigen

# Up to here a decomposition costs little more than the interpreter's own work.
_FEW_VARIABLES = 100
# This is a hundred times the rounding of the discrepancy, and leaves the uniquenesses right to about 1e-6.
_LEAST_GAIN = 1e-11
# These cost about as much as a fit by Newton's method.
_MOST_TRIALS = 300


@frozen
class Ladder:
    correlation: Array  # p × p
    # The rest describes Jöreskog's start, whose eigenvectors are the same for every k.
    unexplained: Array  # p: one less each squared multiple correlation
    values: Array  # p: the eigenvalues of the correlations, in units of the unexplained variances
    vectors: Array  # p × p

    @classmethod
    def of(cls, correlation: Array) -> "Ladder":
        unexplained = 1 / np.diag(np.linalg.inv(correlation))
        scale = np.sqrt(unexplained)
        return cls(correlation, unexplained, *descending_eigen(correlation / np.outer(scale, scale)))

    @property
    def descends(self) -> bool:
        """Return whether the fits take another path than Newton's method, and so may end at another local optimum."""
        return len(self.correlation) > _FEW_VARIABLES

    def fit(self, k: int) -> Extraction:
        """Return the optimum below Jöreskog's start. Newton's method finds it where the descent does not."""
        found = self._descended(k) if k and self.descends else None
        return found or most_likely(self.correlation, k)

    def _descended(self, k: int) -> Extraction | None:
        p = len(self.correlation)
        shrinkage = 1 - 0.5 * k / p
        if self.values[k - 1] <= shrinkage:
            # A factor that starts without loadings has no gradient to gain them by.
            return None
        loadings = self.vectors[:, :k] * np.sqrt(np.outer(self.unexplained, self.values[:k] - shrinkage))
        start = np.vstack([np.log(shrinkage * self.unexplained), loadings.T]).ravel()
        position = descend(partial(joint_slope, self.correlation), start, _LEAST_GAIN, _MOST_TRIALS)
        if position is None:
            return None
        uniquenesses = np.exp(position[:p])
        loadings = position[p:].reshape(k, p).T
        # As from Newton's method, Λ′Ψ⁻¹Λ is to be diagonal.
        _, turn = descending_eigen(loadings.T / uniquenesses @ loadings)
        return Extraction(loadings @ turn, uniquenesses)


def most_likely(correlation: Array, k: int, seed: int | None = None) -> Extraction:
    """Return the fit by Newton's method, which for no factors is independence. Without a seed there are no restarts."""
    p = len(correlation)
    if k == 0:
        return Extraction(np.empty((p, 0)), np.ones(p))
    return METHODS["ml"].extract(correlation, np.ones(p), k, seed)


def joint_slope(correlation: Array, position: Array) -> Slope | None:
    """Return ln|Σ| + trace Σ⁻¹R and its gradient, or None if a uniqueness is out of bounds.

    `position` holds ln Ψ, and then each factor's loadings. By Woodbury's identity, only k × k matrices are inverted.
    """
    p = len(correlation)
    log_uniquenesses = position[:p]
    # No optimum has a uniqueness above 1, but the way there may pass a little beyond.
    if log_uniquenesses.min() < np.log(LOWEST_UNIQUENESS) or log_uniquenesses.max() > 1:
        return None
    uniquenesses = np.exp(log_uniquenesses)
    loadings = position[p:].reshape(-1, p)  # k × p: Λ′
    scaled = loadings / uniquenesses
    identity = np.eye(len(loadings))
    core = identity + scaled @ loadings.T
    core_inverse = np.linalg.inv(core)
    weights = core_inverse @ scaled  # k × p: Λ′Σ⁻¹, which gives regression scores
    covariances = weights @ correlation  # k × p: of those scores with the variables
    # This is 1 − ψ·(Σ⁻¹)ᵢᵢ for each variable.
    leverages = np.einsum("ij,ij->j", weights, loadings)
    explained = np.einsum("ij,ij->j", covariances, scaled)
    reproduced = covariances @ weights.T @ scaled
    by_loadings = 2 * (weights - covariances / uniquenesses + reproduced)
    by_uniquenesses = 1 - leverages - 1 / uniquenesses + 2 * explained - np.einsum("ij,ij->j", reproduced, loadings)

    def precondition(vector: Array) -> Array:
        """Divide by the Fisher information, taken as 2·Λ′Σ⁻¹Λ ⊗ Σ⁻¹ for the loadings and as diagonal for ln Ψ."""
        rows = vector[p:].reshape(-1, p)
        times_implied = rows * uniquenesses + rows @ loadings.T @ loadings
        for_loadings = np.linalg.inv(2 * (identity - core_inverse)) @ times_implied
        return np.concatenate([vector[:p] / (1 - leverages) ** 2, for_loadings.ravel()])

    value = (log_uniquenesses + 1 / uniquenesses - explained).sum() + np.linalg.slogdet(core).logabsdet
    return Slope(float(value), np.concatenate([by_uniquenesses, by_loadings.ravel()]), precondition)
