"""The rotations: a criterion for the one optimiser, or promax, which follows varimax with a regression."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.errors import CollapsedFactors

# PART: Rotation criteria. Each takes a stack of p × k loadings, and returns their values, to minimise, and gradients.


Criterion = Callable[[Array], tuple[Array, Array]]


def _crawford_ferguson(loadings: Array, kappa: float) -> tuple[Array, Array]:
    """Return Σ λ²·((1 − κ)·its row's other squares + κ·its column's other squares)/4 (Crawford and Ferguson 1970)."""
    p, k = loadings.shape[-2:]
    squares = loadings * loadings
    rivals = squares @ ((1 - kappa) * np.ones((k, k)) - np.eye(k))
    rivals += kappa * (np.ones((1, p)) @ squares)
    gradient = loadings * rivals
    return np.einsum("...ij,...ij->...", loadings, gradient) / 4, gradient


def quartic(loadings: Array) -> tuple[Array, Array]:
    """Return quartimax when orthogonal, and direct oblimin with γ = 0 when oblique (Jennrich and Sampson 1966)."""
    return _crawford_ferguson(loadings, kappa=0)


def varimax_criterion(loadings: Array) -> tuple[Array, Array]:
    """Return the criterion whose orthogonal minimum is Kaiser's (1958) varimax."""
    p = loadings.shape[-2]
    return _crawford_ferguson(loadings, kappa=1 / p)


def equamax(loadings: Array) -> tuple[Array, Array]:
    p, k = loadings.shape[-2:]
    return _crawford_ferguson(loadings, kappa=k / (2 * p))


def parsimax(loadings: Array) -> tuple[Array, Array]:
    p, k = loadings.shape[-2:]
    return _crawford_ferguson(loadings, kappa=(k - 1) / (p + k - 2))


def geomin(loadings: Array) -> tuple[Array, Array]:
    """Return the sum over rows of the geometric mean of λ² + 0.01 (Yates 1987; Browne 2001)."""
    k = loadings.shape[-1]
    padded = loadings**2 + 0.01
    geometric_means = np.exp(np.log(padded).mean(axis=-1, keepdims=True))
    gradient = 2 / k * loadings / padded * geometric_means
    return geometric_means.sum(axis=(-2, -1)), gradient


def distance_to(target: Array, loadings: Array) -> tuple[Array, Array]:
    """Return Σ(λ − t)² over the cells of the p × k target that are not NaN (Browne 1972)."""
    misses = np.where(np.isnan(target), 0, loadings - target)
    return (misses**2).sum(axis=(-2, -1)), 2 * misses


def bi_geomin(loadings: Array) -> tuple[Array, Array]:
    """Return geomin of every column but the first, which is left free to be general (Jennrich and Bentler 2011)."""
    values, of_groups = geomin(loadings[..., 1:])
    gradient = np.zeros_like(loadings)
    gradient[..., 1:] = of_groups
    return values, gradient


# PART: Gradient projection (Jennrich 2001, 2002), run on all starting rotations at once.
# A turn T is a k × k matrix. It is admissible if orthogonal or, for oblique factors, if its columns have length 1.


_MAX_TRIALS = 5_000
# This is enough to tell the starts' optima apart; only the best is then taken to the fine tolerance.
_COARSE = 1e-4
_FINE = 1e-10
_ACCEPTABLE = 1e-6
_LOADINGS_AT_ONCE = 500_000
_LEAST_STIFFNESS = 1e-8


@dataclass(frozen=True)
class Problem:
    loadings: Array  # p × k
    criterion: Criterion
    oblique: bool

    def rotated(self, turns: Array) -> Array:
        """Return ΛT for each turn, or Λ(T′)⁻¹ if oblique."""
        if self.oblique:
            return self.loadings @ np.linalg.inv(turns).mT
        return self.loadings @ turns

    def evaluate(self, turns: Array) -> tuple[Array, Array]:
        """Return the criterion at each turn, and its gradient along the admissible turns."""
        rotated = self.rotated(turns)
        values, gradients = self.criterion(rotated)
        if self.oblique:
            slopes = -np.linalg.solve(turns.mT, gradients.mT @ rotated)
            return values, slopes - turns * (turns * slopes).sum(axis=-2, keepdims=True)
        inner = rotated.mT @ gradients
        return values, turns @ (inner - inner.mT) / 2

    def nearest_admissible(self, matrices: Array) -> Array:
        if self.oblique:
            return matrices / np.linalg.norm(matrices, axis=-2, keepdims=True)
        left, _, right = np.linalg.svd(matrices)
        return left @ right

    def stiffness(self, turn: Array) -> Array | None:
        """Return how sharply the criterion bends as each pair of factors turns, relative to the stiffest pair.

        Orthogonal criteria are quartic, so it is near the sum of the pair's fourth powers. Oblique ones give None.
        """
        if self.oblique:
            return None
        fourths = (self.rotated(turn) ** 4).sum(axis=0)
        return (np.add.outer(fourths, fourths) / (2 * fourths.max())).clip(_LEAST_STIFFNESS)


@dataclass(frozen=True)
class _Optima:
    turns: Array  # starts × k × k
    values: Array  # starts
    slopes: Array  # starts: each gradient's length, relative to the size of the loadings


def best_rotation(problem: Problem, starts: int, seed: int) -> tuple[Array, bool]:
    """Return the best turn that is reached from the identity and some random starts, and whether it converged."""
    p, k = problem.loadings.shape
    random_turns = np.linalg.qr(np.random.default_rng(seed).standard_normal((starts, k, k))).Q
    turns = np.concatenate([np.eye(k)[None], random_turns])
    batches = min(len(turns), 1 + len(turns) * p * k // _LOADINGS_AT_ONCE)
    coarse = [_descend(problem, batch, _COARSE) for batch in np.array_split(turns, batches)]
    turns = np.concatenate([optima.turns for optima in coarse])
    values = np.concatenate([optima.values for optima in coarse])
    best = turns[values.argmin()]
    fine = _descend(problem, best[None], _FINE, problem.stiffness(best))
    return fine.turns[0], bool(fine.slopes[0] < _ACCEPTABLE)


def _inner(first: Array, second: Array) -> Array:
    return (first * second).sum(axis=(-2, -1))


def _eased(turns: Array, gradients: Array, stiffness: Array | None) -> Array:
    """Return the gradients with each pair's share divided by its stiffness, without which weak factors barely turn."""
    if stiffness is None:
        return gradients
    inner = turns.mT @ gradients
    return turns @ ((inner - inner.mT) / (2 * stiffness))


def _descend(problem: Problem, turns: Array, tolerance: float, stiffness: Array | None = None) -> _Optima:
    """Return the local optimum below each turn, by stepping down the gradient and back to the admissible turns.

    The steps are Barzilai and Borwein's (1988), and need only beat a running average (Zhang and Hager 2004).
    """
    turns = turns.copy()
    values, gradients = problem.evaluate(turns)
    communalities = (problem.loadings**2).sum(axis=1)
    size = max(float((communalities**2).sum()), 1e-300)
    steps = np.full(len(turns), 1 / size)
    ceilings = values.copy()
    for _ in range(_MAX_TRIALS):
        slopes = np.sqrt(_inner(gradients, gradients))
        live = np.flatnonzero((slopes > tolerance * size) & (steps * slopes > 1e-15))
        if len(live) == 0:
            break
        directions = _eased(turns[live], gradients[live], stiffness)
        step = np.minimum(steps[live], 0.5 / np.sqrt(_inner(directions, directions)).clip(1e-300))
        trials = problem.nearest_admissible(turns[live] - step[:, None, None] * directions)
        new_values, new_gradients = problem.evaluate(trials)
        least_gain = 1e-4 * step * _inner(gradients[live], directions)
        rounding = 1e-14 * np.abs(values[live])
        better = new_values <= ceilings[live] - least_gain + rounding

        moved = trials - turns[live]
        bent = new_gradients - gradients[live]
        curvature = _inner(moved, bent)
        bending = _inner(bent, _eased(trials, bent, stiffness)).clip(1e-300)
        secant = np.where(curvature > 0, curvature / bending, 2 * step)
        steps[live] = np.where(better, secant, step / 4)

        taken = live[better]
        turns[taken] = trials[better]
        values[taken] = new_values[better]
        gradients[taken] = new_gradients[better]
        ceilings[taken] = 0.7 * ceilings[taken] + 0.3 * values[taken]
    return _Optima(turns, values, np.sqrt(_inner(gradients, gradients)) / size)


# PART: The rotations: a criterion for the one optimiser, or promax, which follows varimax with a regression.


_BIFACTOR_EFFORT = 10


@dataclass(frozen=True)
class RotationSettings:
    name: str = "varimax"
    # Kaiser's normalisation gives every row length 1 while it is rotated.
    normalize: bool = True
    starts: int = 20
    seed: int = 0
    promax_recipe: str = "spss"
    promax_power: float = 4
    # For the target rotation: p × k, with NaN in the cells that are free.
    target: Array | None = None


@dataclass(frozen=True)
class Rotated:
    pattern: Array  # p × k
    phi: Array  # k × k: the factors' correlations
    converged: bool = True


@dataclass(frozen=True)
class Rotation:
    apply: Callable[[Array, RotationSettings], Rotated]
    oblique: bool
    # How many leading factors are general. They keep their place, and have no group of their own.
    general: int = 0


@dataclass(frozen=True)
class PromaxRecipe:
    """Programs differ in which side of the regression has its rows scaled to length 1."""

    unit_source: bool
    unit_target: bool


PROMAX_RECIPES = {
    "spss": PromaxRecipe(unit_source=False, unit_target=True),
    "stats": PromaxRecipe(unit_source=False, unit_target=False),
    "psych": PromaxRecipe(unit_source=True, unit_target=True),
}


def rotate(loadings: Array, settings: RotationSettings) -> Rotated:
    """Return a simpler pattern P and factor correlations Φ, with PΦP′ = ΛΛ′ for the p × k loadings Λ.

    A factor with no loadings at all is left as it is, since no rotation is defined for it.
    """
    pattern = loadings.copy()
    phi = np.eye(loadings.shape[1])
    real = np.flatnonzero(np.abs(loadings).max(axis=0) > 1e-6 * np.abs(loadings).max())
    if settings.target is not None and len(real) < len(phi):
        raise CollapsedFactors("A factor has no loadings at all here, so the target cannot be reached.")
    if len(real) < 2:
        return Rotated(pattern, phi)
    rotated = ROTATIONS[settings.name].apply(loadings[:, real], settings)
    pattern[:, real] = rotated.pattern
    phi[np.ix_(real, real)] = (rotated.phi + rotated.phi.T) / 2
    np.fill_diagonal(phi, 1)
    return Rotated(pattern, phi, rotated.converged)


def _row_lengths(loadings: Array) -> Array:
    """Return p × 1 divisors that give rows length 1, but leave alone a row that is zero to rounding."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    return np.where(lengths > 1e-10 * lengths.max(), lengths, lengths.max())


def _unrotated(loadings: Array, settings: RotationSettings) -> Rotated:
    return Rotated(loadings, np.eye(loadings.shape[1]))


def _optimized(loadings: Array, settings: RotationSettings, criterion: Criterion, oblique: bool) -> Rotated:
    lengths = _row_lengths(loadings) if settings.normalize else 1.0
    problem = Problem(loadings / lengths, criterion, oblique)
    turn, converged = best_rotation(problem, settings.starts, settings.seed)
    phi = turn.T @ turn if oblique else np.eye(len(turn))
    return Rotated(problem.rotated(turn) * lengths, phi, converged)


def _promax(loadings: Array, settings: RotationSettings) -> Rotated:
    """Return the least-squares fit of the varimax loadings to their own signed powers (Hendrickson and White 1964)."""
    varimax = _optimized(loadings, settings, varimax_criterion, oblique=False)
    recipe = PROMAX_RECIPES[settings.promax_recipe]
    unit_rows = varimax.pattern / _row_lengths(varimax.pattern)
    source = unit_rows if recipe.unit_source else varimax.pattern
    target = unit_rows if recipe.unit_target else varimax.pattern
    # With 1 as each column's largest entry, a high power cannot make a whole column vanish.
    target = target / np.abs(target).max(axis=0)
    turn = np.linalg.lstsq(source, np.sign(target) * np.abs(target) ** settings.promax_power)[0]
    if np.linalg.cond(turn) > 1e10:
        raise CollapsedFactors("Promax makes two factors the same here.")
    back = np.linalg.inv(turn)
    deviations = np.linalg.norm(back, axis=1)
    phi = back @ back.T / np.outer(deviations, deviations)
    return Rotated(varimax.pattern @ turn * deviations, phi, varimax.converged)


def _bifactor(loadings: Array, settings: RotationSettings) -> Rotated:
    """The criterion has many local optima, so it gets many more starts than the others."""
    searching = replace(settings, starts=_BIFACTOR_EFFORT * settings.starts)
    return _optimized(loadings, searching, bi_geomin, oblique=False)


def _to_target(loadings: Array, settings: RotationSettings) -> Rotated:
    """The first start is the orthogonal rotation nearest the target (Schönemann 1966), which has its signs."""
    assert settings.target is not None
    left, _, right = np.linalg.svd(loadings.T @ np.nan_to_num(settings.target))
    criterion = partial(distance_to, settings.target)
    return _optimized(loadings @ left @ right, replace(settings, normalize=False), criterion, oblique=True)


def _by_criterion(criterion: Criterion, *, oblique: bool) -> Rotation:
    return Rotation(partial(_optimized, criterion=criterion, oblique=oblique), oblique)


ROTATIONS = {
    "varimax": _by_criterion(varimax_criterion, oblique=False),
    "none": Rotation(_unrotated, oblique=False),
    "quartimax": _by_criterion(quartic, oblique=False),
    "equamax": _by_criterion(equamax, oblique=False),
    "parsimax": _by_criterion(parsimax, oblique=False),
    "bifactor": Rotation(_bifactor, oblique=False, general=1),
    "promax": Rotation(_promax, oblique=True),
    "oblimin": _by_criterion(quartic, oblique=True),
    "geomin": _by_criterion(geomin, oblique=True),
    "target": Rotation(_to_target, oblique=True),
}
