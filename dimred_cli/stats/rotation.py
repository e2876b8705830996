"""Factor rotation: the criteria, the one optimiser that minimises them, and promax.

A criterion takes a stack of p × k loadings, and returns their values, to minimise, and their gradients. The optimiser
is gradient projection (Jennrich 2001, 2002), run on all starting rotations at once. It moves a k × k rotation matrix T,
which is admissible if it is orthogonal or, for oblique factors, if its columns have length 1.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable

Criterion = Callable[[Array], tuple[Array, Array]]

_MAX_STEPS = 5_000
# The coarse tolerance is enough to rank the optima of the starts. Only the best is then taken to the fine tolerance.
_COARSE_TOLERANCE = 1e-4
_FINE_TOLERANCE = 1e-10
_CONVERGED_GRADIENT = 1e-6
_LOADINGS_PER_BATCH = 500_000
_MIN_CURVATURE = 1e-8

_BIFACTOR_STARTS_MULTIPLE = 10


class CollapsedFactors(Unavailable):
    """The error for a rotation that cannot keep its factors distinct."""


@dataclass(frozen=True)
class RotationSettings:
    """The name of a rotation in `ROTATIONS`, and its parameters."""

    name: str = "varimax"
    # Kaiser's normalisation gives every row length 1 while it is rotated.
    normalize: bool = True
    # The number of random starts, besides the unrotated loadings.
    starts: int = 20
    seed: int = 0
    promax_recipe: str = "spss"
    promax_power: float = 4
    # For the target rotation: p × k, with NaN in the cells that are free.
    target: Array | None = None


class RotatedLoadings(NamedTuple):
    """The pattern and the factor correlations that a rotation gives."""

    pattern: Array  # p × k
    phi: Array  # k × k: the factors' correlations
    converged: bool = True


class RotationMethod(NamedTuple):
    """A rotation: the function that applies it, and the kind of factors that it gives."""

    apply: Callable[[Array, RotationSettings], RotatedLoadings]
    oblique: bool
    # How many leading factors are general. They keep their place, and have no variables of their own.
    general: int = 0


class PromaxVariant(NamedTuple):
    """One program's version of promax. They differ in which side of the regression has rows scaled to length 1."""

    unit_source: bool
    unit_target: bool


PROMAX_RECIPES = {
    "spss": PromaxVariant(unit_source=False, unit_target=True),
    "stats": PromaxVariant(unit_source=False, unit_target=False),
    "psych": PromaxVariant(unit_source=True, unit_target=True),
}


def rotate(loadings: Array, settings: RotationSettings) -> RotatedLoadings:
    """Return a simpler pattern P and factor correlations Φ, with PΦP′ = ΛΛ′ for the p × k loadings Λ.

    A factor with no loadings at all is left as it is, since no rotation is defined for it. Raise `CollapsedFactors` for
    such a factor under a target rotation, or if promax makes two factors the same.
    """
    pattern = loadings.copy()
    phi = np.eye(loadings.shape[1])
    kept = np.flatnonzero(np.abs(loadings).max(axis=0) > 1e-6 * np.abs(loadings).max())
    if settings.target is not None and len(kept) < len(phi):
        raise CollapsedFactors("A factor has no loadings at all here, so the target cannot be reached.")
    if len(kept) < 2:
        return RotatedLoadings(pattern, phi)
    rotated = ROTATIONS[settings.name].apply(loadings[:, kept], settings)
    pattern[:, kept] = rotated.pattern
    phi[np.ix_(kept, kept)] = (rotated.phi + rotated.phi.T) / 2
    np.fill_diagonal(phi, 1)
    return RotatedLoadings(pattern, phi, rotated.converged)


def _crawford_ferguson(loadings: Array, kappa_for: Callable[[int, int], float]) -> tuple[Array, Array]:
    """Return the value and gradient of the criterion of Crawford and Ferguson (1970), with κ = `kappa_for(p, k)`.

    It is Σ λ²·((1 − κ)·its row's other squares + κ·its column's other squares)/4.
    """
    p, k = loadings.shape[-2:]
    kappa = kappa_for(p, k)
    squares = loadings * loadings
    other_squares = squares @ ((1 - kappa) * np.ones((k, k)) - np.eye(k))
    other_squares += kappa * (np.ones((1, p)) @ squares)
    gradient = loadings * other_squares
    return np.einsum("...ij,...ij->...", loadings, gradient) / 4, gradient


# This is quartimax if orthogonal. If oblique it is direct quartimin, or oblimin with γ = 0 (Jennrich and Sampson 1966).
quartic = partial(_crawford_ferguson, kappa_for=lambda p, k: 0)
# The orthogonal minimum of this is Kaiser's (1958) varimax.
varimax_criterion = partial(_crawford_ferguson, kappa_for=lambda p, k: 1 / p)
equamax = partial(_crawford_ferguson, kappa_for=lambda p, k: k / (2 * p))
parsimax = partial(_crawford_ferguson, kappa_for=lambda p, k: (k - 1) / (p + k - 2))


def geomin(loadings: Array) -> tuple[Array, Array]:
    """Return the value and gradient of the sum of the rows' geometric means of λ² + 0.01 (Yates 1987; Browne 2001)."""
    k = loadings.shape[-1]
    padded = loadings**2 + 0.01
    geometric_means = np.exp(np.log(padded).mean(axis=-1, keepdims=True))
    gradient = 2 / k * loadings / padded * geometric_means
    return geometric_means.sum(axis=(-2, -1)), gradient


def bi_geomin(loadings: Array) -> tuple[Array, Array]:
    """Return the value and gradient of geomin on all columns but the general first one (Jennrich and Bentler 2011)."""
    values, of_groups = geomin(loadings[..., 1:])
    gradient = np.zeros_like(loadings)
    gradient[..., 1:] = of_groups
    return values, gradient


def target_distance(target: Array, loadings: Array) -> tuple[Array, Array]:
    """Return the value and gradient of Σ(λ − t)² over the cells of the p × k target that are not NaN (Browne 1972)."""
    errors = np.where(np.isnan(target), 0, loadings - target)
    return (errors**2).sum(axis=(-2, -1)), 2 * errors


def _unrotated(loadings: Array, settings: RotationSettings) -> RotatedLoadings:
    """Return the loadings unchanged, with uncorrelated factors: the rotation "none"."""
    return RotatedLoadings(loadings, np.eye(loadings.shape[1]))


def _minimize_criterion(
    loadings: Array, settings: RotationSettings, criterion: Criterion, oblique: bool
) -> RotatedLoadings:
    """Return the rotation that minimises a criterion, with Kaiser's normalisation if the settings ask for it."""
    lengths = _row_lengths(loadings) if settings.normalize else 1.0
    problem = _Problem(loadings / lengths, criterion, oblique)
    matrix, converged = _best_rotation(problem, settings.starts, settings.seed)
    phi = matrix.T @ matrix if oblique else np.eye(len(matrix))
    return RotatedLoadings(problem.rotate_by(matrix) * lengths, phi, converged)


def _promax(loadings: Array, settings: RotationSettings) -> RotatedLoadings:
    """Return the least-squares fit of the varimax loadings to their own signed powers (Hendrickson and White 1964).

    Raise `CollapsedFactors` if the fit makes two factors the same.
    """
    varimax = _minimize_criterion(loadings, settings, varimax_criterion, oblique=False)
    variant = PROMAX_RECIPES[settings.promax_recipe]
    unit_rows = varimax.pattern / _row_lengths(varimax.pattern)
    source = unit_rows if variant.unit_source else varimax.pattern
    target = unit_rows if variant.unit_target else varimax.pattern
    # With 1 as each column's largest entry, a high power cannot make a whole column vanish.
    target = target / np.abs(target).max(axis=0)
    matrix = np.linalg.lstsq(source, np.sign(target) * np.abs(target) ** settings.promax_power)[0]
    if np.linalg.cond(matrix) > 1e10:
        raise CollapsedFactors("Promax makes two factors the same here.")
    inverse = np.linalg.inv(matrix)
    deviations = np.linalg.norm(inverse, axis=1)
    phi = inverse @ inverse.T / np.outer(deviations, deviations)
    return RotatedLoadings(varimax.pattern @ matrix * deviations, phi, varimax.converged)


def _bifactor(loadings: Array, settings: RotationSettings) -> RotatedLoadings:
    """Return the orthogonal bi-geomin rotation. Its criterion has many local optima, so it gets many more starts."""
    more_starts = replace(settings, starts=_BIFACTOR_STARTS_MULTIPLE * settings.starts)
    return _minimize_criterion(loadings, more_starts, bi_geomin, oblique=False)


def _to_target(loadings: Array, settings: RotationSettings) -> RotatedLoadings:
    """Return the oblique rotation that is nearest to the target in the cells that the target specifies.

    The first start is the orthogonal Procrustes rotation (Schönemann 1966), which has the target's signs. Kaiser's
    normalisation is never applied, whatever the settings say.
    """
    assert settings.target is not None
    left, _, right = np.linalg.svd(loadings.T @ np.nan_to_num(settings.target))
    criterion = partial(target_distance, settings.target)
    return _minimize_criterion(loadings @ left @ right, replace(settings, normalize=False), criterion, oblique=True)


def _by_criterion(criterion: Criterion, *, oblique: bool) -> RotationMethod:
    """Return the rotation method that minimises this criterion."""
    return RotationMethod(partial(_minimize_criterion, criterion=criterion, oblique=oblique), oblique)


ROTATIONS = {
    "varimax": _by_criterion(varimax_criterion, oblique=False),
    "none": RotationMethod(_unrotated, oblique=False),
    "quartimax": _by_criterion(quartic, oblique=False),
    "equamax": _by_criterion(equamax, oblique=False),
    "parsimax": _by_criterion(parsimax, oblique=False),
    "bifactor": RotationMethod(_bifactor, oblique=False, general=1),
    "promax": RotationMethod(_promax, oblique=True),
    "oblimin": _by_criterion(quartic, oblique=True),
    "geomin": _by_criterion(geomin, oblique=True),
    "target": RotationMethod(_to_target, oblique=True),
}


def _row_lengths(loadings: Array) -> Array:
    """Return p × 1 divisors that give rows length 1, but leave alone a row that is zero to rounding."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    return np.where(lengths > 1e-10 * lengths.max(), lengths, lengths.max())


@dataclass(frozen=True)
class _Problem:
    """The loadings to rotate, the criterion to minimise, and whether the factors may correlate."""

    loadings: Array  # p × k
    criterion: Criterion
    oblique: bool

    def rotate_by(self, matrices: Array) -> Array:
        """Return ΛT for each rotation matrix T, or Λ(T′)⁻¹ if oblique."""
        if self.oblique:
            return self.loadings @ np.linalg.inv(matrices).mT
        return self.loadings @ matrices

    def evaluate(self, matrices: Array) -> tuple[Array, Array]:
        """Return the criterion at each rotation matrix, and its gradient projected onto the admissible ones."""
        rotated = self.rotate_by(matrices)
        values, gradients = self.criterion(rotated)
        if self.oblique:
            by_matrix = -np.linalg.solve(matrices.mT, gradients.mT @ rotated)
            return values, by_matrix - matrices * (matrices * by_matrix).sum(axis=-2, keepdims=True)
        inner = rotated.mT @ gradients
        return values, matrices @ (inner - inner.mT) / 2

    def project(self, points: Array) -> Array:
        """Return the admissible rotation matrix that is nearest to each k × k matrix."""
        if self.oblique:
            return points / np.linalg.norm(points, axis=-2, keepdims=True)
        left, _, right = np.linalg.svd(points)
        return left @ right

    def curvatures(self, matrix: Array) -> Array | None:
        """Return the criterion's k × k relative curvatures as each pair of factors rotates, or None if oblique.

        Orthogonal criteria are quartic, so a pair's curvature is about the sum of its loadings' fourth powers.
        """
        if self.oblique:
            return None
        fourths = (self.rotate_by(matrix) ** 4).sum(axis=0)
        return (np.add.outer(fourths, fourths) / (2 * fourths.max())).clip(_MIN_CURVATURE)


class _Optima(NamedTuple):
    """The local optimum that was reached from each start."""

    matrices: Array  # starts × k × k
    values: Array  # starts
    gradient_norms: Array  # starts: each gradient's length, relative to the size of the loadings


def _best_rotation(problem: _Problem, starts: int, seed: int) -> tuple[Array, bool]:
    """Return the best rotation matrix reached from the identity and some random starts, and whether it converged."""
    p, k = problem.loadings.shape
    random_matrices = np.linalg.qr(np.random.default_rng(seed).standard_normal((starts, k, k))).Q
    matrices = np.concatenate([np.eye(k)[None], random_matrices])
    batches = min(len(matrices), 1 + len(matrices) * p * k // _LOADINGS_PER_BATCH)
    coarse = [_gradient_projection(problem, batch, _COARSE_TOLERANCE) for batch in np.array_split(matrices, batches)]
    matrices = np.concatenate([optima.matrices for optima in coarse])
    values = np.concatenate([optima.values for optima in coarse])
    best = matrices[values.argmin()]
    fine = _gradient_projection(problem, best[None], _FINE_TOLERANCE, problem.curvatures(best))
    return fine.matrices[0], bool(fine.gradient_norms[0] < _CONVERGED_GRADIENT)


def _gradient_projection(
    problem: _Problem, matrices: Array, tolerance: float, curvatures: Array | None = None
) -> _Optima:
    """Return the local optimum from each start, by stepping down the gradient and back to an admissible matrix.

    The step lengths are Barzilai and Borwein's (1988), and a step need only beat a running average of the earlier
    values (Zhang and Hager 2004).
    """
    matrices = matrices.copy()
    values, gradients = problem.evaluate(matrices)
    communalities = (problem.loadings**2).sum(axis=1)
    size = max(float((communalities**2).sum()), 1e-300)
    steps = np.full(len(matrices), 1 / size)
    running_averages = values.copy()
    for _ in range(_MAX_STEPS):
        gradient_norms = np.sqrt(_inner(gradients, gradients))
        active = np.flatnonzero((gradient_norms > tolerance * size) & (steps * gradient_norms > 1e-15))
        if len(active) == 0:
            break
        directions = _precondition(matrices[active], gradients[active], curvatures)
        step = np.minimum(steps[active], 0.5 / np.sqrt(_inner(directions, directions)).clip(1e-300))
        trials = problem.project(matrices[active] - step[:, None, None] * directions)
        new_values, new_gradients = problem.evaluate(trials)
        min_gain = 1e-4 * step * _inner(gradients[active], directions)
        rounding = 1e-14 * np.abs(values[active])
        better = new_values <= running_averages[active] - min_gain + rounding

        change = trials - matrices[active]
        gradient_change = new_gradients - gradients[active]
        curvature = _inner(change, gradient_change)
        squared_change = _inner(gradient_change, _precondition(trials, gradient_change, curvatures)).clip(1e-300)
        secant = np.where(curvature > 0, curvature / squared_change, 2 * step)
        steps[active] = np.where(better, secant, step / 4)

        taken = active[better]
        matrices[taken] = trials[better]
        values[taken] = new_values[better]
        gradients[taken] = new_gradients[better]
        running_averages[taken] = 0.7 * running_averages[taken] + 0.3 * values[taken]
    return _Optima(matrices, values, np.sqrt(_inner(gradients, gradients)) / size)


def _precondition(matrices: Array, gradients: Array, curvatures: Array | None) -> Array:
    """Return the gradients with the part for each pair of factors divided by its curvature, if those are given.

    Without this, weak factors barely rotate.
    """
    if curvatures is None:
        return gradients
    inner = matrices.mT @ gradients
    return matrices @ ((inner - inner.mT) / (2 * curvatures))


def _inner(first: Array, second: Array) -> Array:
    """Return the Frobenius inner product of each pair of matrices in two stacks."""
    return (first * second).sum(axis=(-2, -1))
