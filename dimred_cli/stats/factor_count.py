"""The next eigenvalue sufficiency test (Achim 2017): whether k factors account for eigenvalue k + 1."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.component_count import falls, noise_roots
from dimred_cli.stats.extraction import LOWEST_UNIQUENESS, METHODS, Extraction
from dimred_cli.stats.linalg import descending_eigen
from dimred_cli.stats.optimize import Slope, descend
from dimred_cli.stats.scatter import Covariance

# PART: The automatic number of factors: the last that is large enough to matter, and that the scree plot sets apart.


@dataclass(frozen=True)
class Standards:
    """benchmarks/accuracy/rules.py tries others, and estimates how well a choice holds on unseen instruments."""

    # Wording and facets give factors that grow with the number of variables, and take about this share of variance.
    least_share: float = 0.025
    # Two near-duplicate items give a reduced eigenvalue of about their residual correlation, which is seldom more.
    least_size: float = 0.4
    # Eigenvalues closer than this swap places from sample to sample, so a cut between them would not replicate.
    visible_fall: float = 1.15
    # Twice that fall is a cliff, which a tail of minor factors seldom shows.
    steep_fall: float = 1.3


STANDARDS = Standards()


@dataclass(frozen=True)
class Count:
    k: int
    # Which standard it met. With neither, it is the first factor, which is kept whenever it is above noise.
    is_large: bool = False
    is_steep: bool = False


def major_factors(
    eigenvalues: Array, reduced: Array, candidates: int, components: int, standards: Standards = STANDARDS
) -> Count:
    """Return the last of the candidates that is large with a visible fall after it, or a component with a steep one.

    `candidates` of the p `reduced` eigenvalues are above noise, and `components` of the correlations' own.
    """
    fall = falls(eigenvalues)[:candidates]
    least = max(standards.least_share * len(reduced), standards.least_size)
    large = (reduced[:candidates] >= least) & (fall >= standards.visible_fall)
    steep = (np.arange(candidates) < components) & (fall >= standards.steep_fall)
    if not (large | steep).any():
        return Count(min(candidates, 1))
    last = int(np.flatnonzero(large | steep)[-1])
    return Count(last + 1, bool(large[last]), bool(steep[last]))


# PART: The Hull method (Lorenzo-Seva, Timmerman and Kiers 2011): the model after which more parameters buy least fit.


def hull_ratios(fits: Array, parameters: Array) -> Array:
    """Return, for each model, the gain in fit for a parameter before it over that after it.

    Models are in order of their parameters. Only the inner corners of the upper convex hull have a ratio, and the rest
    have NaN. It is infinite at a corner that no later model improves on.
    """

    def slope(first: int, second: int) -> float:
        return float((fits[second] - fits[first]) / (parameters[second] - parameters[first]))

    corners = [0]
    for model in range(1, len(fits)):
        if fits[model] < fits[corners[-1]]:
            continue
        while len(corners) > 1 and slope(corners[-2], corners[-1]) <= slope(corners[-1], model):
            corners.pop()
        corners.append(model)
    ratios = np.full(len(fits), np.nan)
    for before, corner, after in zip(corners, corners[1:], corners[2:]):
        later = slope(corner, after)
        ratios[corner] = slope(before, corner) / later if later > 0 else np.inf
    return ratios


# PART: Maximum likelihood fits of one matrix at many values of k, for comparing them.
# Each step of Newton's method decomposes a p × p matrix. With many variables it is far cheaper to move the loadings and
# the uniquenesses together, which only multiplies that matrix by k vectors.


# Up to here a decomposition costs little more than the interpreter's own work.
_FEW_VARIABLES = 100
# This is a hundred times the rounding of the discrepancy, and leaves the uniquenesses right to about 1e-6.
_LEAST_GAIN = 1e-11
# These cost about as much as a fit by Newton's method.
_MAX_TRIALS = 300


@dataclass(frozen=True)
class FactorPath:
    correlation: Array  # p × p
    # The rest describes Jöreskog's start, whose eigenvectors are the same for every k.
    unexplained: Array  # p: one less each squared multiple correlation
    values: Array  # p: the eigenvalues of the correlations, in units of the unexplained variances
    vectors: Array  # p × p

    @classmethod
    def of(cls, correlation: Array) -> "FactorPath":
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
        position = descend(partial(joint_slope, self.correlation), start, _LEAST_GAIN, _MAX_TRIALS)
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


# PART: The next eigenvalue sufficiency test (Achim 2017): whether k factors account for eigenvalue k + 1.


_LEVEL = 0.05
# With fewer, no p-value could reach the level.
MIN_DRAWS = 19
_DRAWS_AT_ONCE = 10


def is_sufficient(model: Extraction, next_eigenvalue: float, sample: Covariance, draws: int, seed: int) -> bool:
    """Return whether samples like this one from the model reach this eigenvalue too often for it to be significant.

    The p-value is (1 + those that do)/(1 + draws). Drawing stops once it must pass the level, which is soon if it does.
    """
    p, k = model.loadings.shape
    factor = np.linalg.cholesky(model.loadings @ model.loadings.T + np.diag(model.uniquenesses))
    random = np.random.default_rng([seed, k])
    reached = 0
    for start in range(0, draws, _DRAWS_AT_ONCE):
        count = min(_DRAWS_AT_ONCE, draws - start)
        roots = noise_roots(random, count, p, sample.equivalent_n, sample.heavy_shares) @ factor.T
        reached += int(np.count_nonzero(_correlation_eigenvalues(roots)[:, k] >= next_eigenvalue))
        if 1 + reached > _LEVEL * (1 + draws):
            return True
    return False


def _correlation_eigenvalues(roots: Array) -> Array:
    roots = roots / np.linalg.norm(roots, axis=1, keepdims=True)
    return np.linalg.eigvalsh(roots.mT @ roots)[:, ::-1]
