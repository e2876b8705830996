"""The rotations: a criterion for the one optimiser, or promax, which follows varimax with a regression."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.factor import criteria
from dimred_cli.stats.factor.projection import Problem, best_rotation
from dimred_cli.stats.failures import CollapsedFactors

_BIFACTOR_EFFORT = 10


@frozen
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


@frozen
class Rotated:
    pattern: Array  # p × k
    phi: Array  # k × k: the factors' correlations
    converged: bool = True


@frozen
class Rotation:
    apply: Callable[[Array, RotationSettings], Rotated]
    oblique: bool
    # How many leading factors are general. They keep their place, and have no group of their own.
    general: int = 0


@frozen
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


def _optimized(loadings: Array, settings: RotationSettings, criterion: criteria.Criterion, oblique: bool) -> Rotated:
    lengths = _row_lengths(loadings) if settings.normalize else 1.0
    problem = Problem(loadings / lengths, criterion, oblique)
    turn, converged = best_rotation(problem, settings.starts, settings.seed)
    phi = turn.T @ turn if oblique else np.eye(len(turn))
    return Rotated(problem.rotated(turn) * lengths, phi, converged)


def _promax(loadings: Array, settings: RotationSettings) -> Rotated:
    """Return the least-squares fit of the varimax loadings to their own signed powers (Hendrickson and White 1964)."""
    varimax = _optimized(loadings, settings, criteria.varimax, oblique=False)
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
    return _optimized(loadings, searching, criteria.bi_geomin, oblique=False)


def _to_target(loadings: Array, settings: RotationSettings) -> Rotated:
    """The first start is the orthogonal rotation nearest the target (Schönemann 1966), which has its signs."""
    assert settings.target is not None
    left, _, right = np.linalg.svd(loadings.T @ np.nan_to_num(settings.target))
    criterion = partial(criteria.distance_to, settings.target)
    return _optimized(loadings @ left @ right, replace(settings, normalize=False), criterion, oblique=True)


def _by_criterion(criterion: criteria.Criterion, *, oblique: bool) -> Rotation:
    return Rotation(partial(_optimized, criterion=criterion, oblique=oblique), oblique)


ROTATIONS = {
    "varimax": _by_criterion(criteria.varimax, oblique=False),
    "none": Rotation(_unrotated, oblique=False),
    "quartimax": _by_criterion(criteria.quartic, oblique=False),
    "equamax": _by_criterion(criteria.equamax, oblique=False),
    "parsimax": _by_criterion(criteria.parsimax, oblique=False),
    "bifactor": Rotation(_bifactor, oblique=False, general=1),
    "promax": Rotation(_promax, oblique=True),
    "oblimin": _by_criterion(criteria.quartic, oblique=True),
    "geomin": _by_criterion(criteria.geomin, oblique=True),
    "target": Rotation(_to_target, oblique=True),
}
