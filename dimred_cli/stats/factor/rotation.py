"""The rotations: a criterion for the one optimiser, or promax, which follows varimax with a regression."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.stats.factor import criteria
from dimred_cli.stats.factor.projection import Problem, best_rotation


@dataclass(frozen=True)
class Settings:
    name: str = "varimax"
    normalize: bool = True
    starts: int = 20
    seed: int = 0
    promax_recipe: str = "spss"
    promax_power: float = 4


@dataclass(frozen=True)
class Rotated:
    pattern: Array
    phi: Array
    converged: bool = True


@dataclass(frozen=True)
class Rotation:
    apply: Callable[[Array, Settings], Rotated]
    oblique: bool


# Whether each recipe regresses on, and builds its target from, rows of length 1.
PROMAX_RECIPES = {"spss": (False, True), "stats": (False, False), "psych": (True, True)}


def rotate(loadings: Array, settings: Settings) -> Rotated:
    """A factor with no loadings at all is left as it is, since no rotation is defined for it."""
    pattern, phi = loadings.copy(), np.eye(loadings.shape[1])
    real = np.flatnonzero(np.abs(loadings).max(axis=0) > 1e-6 * np.abs(loadings).max())
    if len(real) < 2:
        return Rotated(pattern, phi)
    rotated = ROTATIONS[settings.name].apply(loadings[:, real], settings)
    pattern[:, real], phi[np.ix_(real, real)] = rotated.pattern, (rotated.phi + rotated.phi.T) / 2
    np.fill_diagonal(phi, 1)
    return Rotated(pattern, phi, rotated.converged)


def _row_lengths(loadings: Array) -> Array:
    """A row of zeros stays zero, and so does one that is zero but for rounding."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    return np.where(lengths > 1e-10 * lengths.max(), lengths, lengths.max())


def _optimized(criterion: criteria.Criterion, oblique: bool, loadings: Array, settings: Settings) -> Rotated:
    lengths = _row_lengths(loadings) if settings.normalize else 1.0
    problem = Problem(loadings / lengths, criterion, oblique)
    turn, converged = best_rotation(problem, settings.starts, settings.seed)
    return Rotated(problem.rotated(turn) * lengths, turn.T @ turn if oblique else np.eye(len(turn)), converged)


def _promax(loadings: Array, settings: Settings) -> Rotated:
    varimax = _optimized(criteria.varimax, False, loadings, settings)
    unit_rows = varimax.pattern / _row_lengths(varimax.pattern)
    source, target = (unit_rows if unit else varimax.pattern for unit in PROMAX_RECIPES[settings.promax_recipe])
    target = target / np.abs(target).max(axis=0)
    turn = np.linalg.lstsq(source, np.sign(target) * np.abs(target) ** settings.promax_power)[0]
    if np.linalg.cond(turn) > 1e10:
        raise Unavailable("Promax makes two factors the same here. Lower --k or --promax-power, or use oblimin.")
    back = np.linalg.inv(turn)
    lengths = np.linalg.norm(back, axis=1)
    return Rotated(varimax.pattern @ turn * lengths, back @ back.T / np.outer(lengths, lengths), varimax.converged)


def _by_criterion(criterion: criteria.Criterion, *, oblique: bool) -> Rotation:
    return Rotation(partial(_optimized, criterion, oblique), oblique)


ROTATIONS = {
    "varimax": _by_criterion(criteria.varimax, oblique=False),
    "none": Rotation(lambda loadings, _: Rotated(loadings, np.eye(loadings.shape[1])), oblique=False),
    "quartimax": _by_criterion(criteria.quartic, oblique=False),
    "equamax": _by_criterion(criteria.equamax, oblique=False),
    "parsimax": _by_criterion(criteria.parsimax, oblique=False),
    "promax": Rotation(_promax, oblique=True),
    "oblimin": _by_criterion(criteria.quartic, oblique=True),
    "geomin": _by_criterion(criteria.geomin, oblique=True),
}
