"""The arithmetic of the rules that choose the number of factors k.

They are the automatic rule, the Hull method, and the next eigenvalue sufficiency test. `FactorPath` makes the maximum
likelihood fits at many values of k that these and other rules compare.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.component_count import eigenvalue_ratios, null_scatter_roots
from dimred_cli.stats.extraction import MIN_UNIQUENESS, Extraction, maximum_likelihood
from dimred_cli.stats.linalg import descending_eigen
from dimred_cli.stats.optimize import LbfgsPoint, lbfgs
from dimred_cli.stats.scatter import Covariance

# Up to this many variables, an eigendecomposition costs little more than the interpreter's own work.
_MAX_NEWTON_VARIABLES = 100
# This is a hundred times the rounding of the discrepancy, and leaves the uniquenesses right to about 1e-6.
_MIN_GAIN = 1e-11
# This many evaluations cost about as much as a fit by Newton's method.
_MAX_EVALUATIONS = 300

_SIGNIFICANCE_LEVEL = 0.05
# With fewer draws, no p-value could reach the significance level.
MIN_DRAWS = 19
_DRAWS_PER_BATCH = 10


class AutoThresholds(NamedTuple):
    """The thresholds of the automatic rule.

    benchmarks/accuracy/rules.py tries other values, and estimates how well a choice holds on unseen questionnaires.
    """

    # Similar phrasing and narrow facets give minor factors, which take about this share of the total variance.
    min_share: float = 0.025
    # Two near-duplicate items give a reduced eigenvalue of about their residual correlation, which is seldom more.
    min_eigenvalue: float = 0.4
    # Eigenvalues whose ratio is below this swap places between samples, so a cut between them would not replicate.
    visible_ratio: float = 1.15
    # This drop is twice as large, and a tail of minor factors seldom shows one.
    steep_ratio: float = 1.3


AUTO_THRESHOLDS = AutoThresholds()


class FactorCount(NamedTuple):
    """The number of factors that the automatic rule keeps, and whether the last of them qualifies as major."""

    k: int
    # If this is false, k is 1 or 0: the first factor is kept whenever it is above noise.
    qualifies: bool


def major_factors(
    eigenvalues: Array, reduced: Array, candidates: int, components: int, thresholds: AutoThresholds = AUTO_THRESHOLDS
) -> FactorCount:
    """Return the automatic number of factors: up to the last that qualifies, or else 1 if any is above noise.

    By parallel analysis, the first `candidates` of the p `reduced` eigenvalues are above noise, and so are the first
    `components` of the correlations' own `eigenvalues`. A candidate qualifies if it is large and a visible drop follows
    it, or if it is also one of those components and a steep drop follows it.
    """
    ratios = eigenvalue_ratios(eigenvalues)[:candidates]
    min_reduced = max(thresholds.min_share * len(reduced), thresholds.min_eigenvalue)
    large = (reduced[:candidates] >= min_reduced) & (ratios >= thresholds.visible_ratio)
    steep = (np.arange(candidates) < components) & (ratios >= thresholds.steep_ratio)
    qualifying = np.flatnonzero(large | steep)
    if not len(qualifying):
        return FactorCount(min(candidates, 1), qualifies=False)
    return FactorCount(int(qualifying[-1]) + 1, qualifies=True)


def hull_ratios(fits: Array, parameters: Array) -> Array:
    """Return each model's scree ratio for the Hull method (Lorenzo-Seva, Timmerman and Kiers 2011).

    The ratio is the gain in fit for each parameter before the model, over that after it. Models are in order of their
    numbers of parameters. Only the inner corners of the upper convex hull have a ratio, and the rest have NaN. It is
    infinite at a corner that no later model improves on.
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


def is_sufficient(model: Extraction, next_eigenvalue: float, sample: Covariance, draws: int, seed: int) -> bool:
    """Return whether the k factors of `model` account for eigenvalue k + 1 of the sample's correlations.

    This is the next eigenvalue sufficiency test (Achim 2017). Samples like the given one are drawn from the model, and
    the p-value is (1 + the number that reach `next_eigenvalue`)/(1 + draws). Drawing stops as soon as the p-value is
    certain to exceed the significance level.
    """
    p, k = model.loadings.shape
    factor = np.linalg.cholesky(model.loadings @ model.loadings.T + np.diag(model.uniquenesses))
    random = np.random.default_rng([seed, k])
    reached = 0
    for start in range(0, draws, _DRAWS_PER_BATCH):
        count = min(_DRAWS_PER_BATCH, draws - start)
        roots = null_scatter_roots(random, count, p, sample.equivalent_n, sample.heavy_shares) @ factor.T
        roots /= np.linalg.norm(roots, axis=1, keepdims=True)
        eigenvalues = np.linalg.eigvalsh(roots.mT @ roots)[:, ::-1]
        reached += int(np.count_nonzero(eigenvalues[:, k] >= next_eigenvalue))
        if 1 + reached > _SIGNIFICANCE_LEVEL * (1 + draws):
            return True
    return False


@dataclass(frozen=True)
class FactorPath:
    """Maximum likelihood fits of one correlation matrix at many values of k, for comparing them.

    Each step of Newton's method decomposes a p × p matrix. With many variables it is far cheaper for L-BFGS to move the
    loadings and the uniquenesses together, which only multiplies that matrix by k vectors.
    """

    correlation: Array  # p × p
    # The other fields describe Jöreskog's start, whose eigenvectors are the same for every k.
    unexplained: Array  # p: one less each squared multiple correlation
    values: Array  # p: the eigenvalues of the correlations, in units of the unexplained variances
    vectors: Array  # p × p

    @classmethod
    def of(cls, correlation: Array) -> "FactorPath":
        """Return the path of a positive definite correlation matrix."""
        unexplained = 1 / np.diag(np.linalg.inv(correlation))
        scale = np.sqrt(unexplained)
        return cls(correlation, unexplained, *descending_eigen(correlation / np.outer(scale, scale)))

    @property
    def uses_lbfgs(self) -> bool:
        """Whether the fits use L-BFGS, and so may end at another local optimum than Newton's method would."""
        return len(self.correlation) > _MAX_NEWTON_VARIABLES

    def fit(self, k: int) -> Extraction:
        """Return the k-factor optimum that is reached from Jöreskog's start, by Newton's method if L-BFGS fails."""
        found = self._fit_by_lbfgs(k) if k and self.uses_lbfgs else None
        return found or maximum_likelihood(self.correlation, k)

    def _fit_by_lbfgs(self, k: int) -> Extraction | None:
        """Return the k-factor optimum that L-BFGS reaches, or None if it reaches none inside the bounds."""
        p = len(self.correlation)
        shrinkage = 1 - 0.5 * k / p
        if self.values[k - 1] <= shrinkage:
            # A factor that starts with zero loadings has a zero gradient, and would never gain any.
            return None
        loadings = self.vectors[:, :k] * np.sqrt(np.outer(self.unexplained, self.values[:k] - shrinkage))
        start = np.vstack([np.log(shrinkage * self.unexplained), loadings.T]).ravel()
        position = lbfgs(partial(joint_discrepancy, self.correlation), start, _MIN_GAIN, _MAX_EVALUATIONS)
        if position is None:
            return None
        uniquenesses = np.exp(position[:p])
        loadings = position[p:].reshape(k, p).T
        # Rotate so that Λ′Ψ⁻¹Λ is diagonal, as it is in a fit by Newton's method.
        _, rotation = descending_eigen(loadings.T / uniquenesses @ loadings)
        return Extraction(loadings @ rotation, uniquenesses)


def joint_discrepancy(correlation: Array, position: Array) -> LbfgsPoint | None:
    """Return ln|Σ| + trace Σ⁻¹R and its gradient, or None if a uniqueness is out of bounds.

    `position` holds ln Ψ, and then each factor's loadings. By Woodbury's identity, only k × k matrices are inverted.
    """
    p = len(correlation)
    log_uniquenesses = position[:p]
    # No optimum has a uniqueness above 1, but the way there may pass a little beyond.
    if log_uniquenesses.min() < np.log(MIN_UNIQUENESS) or log_uniquenesses.max() > 1:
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
    return LbfgsPoint(float(value), np.concatenate([by_uniquenesses, by_loadings.ravel()]), precondition)
