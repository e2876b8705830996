"""Fisher's discriminant axes, from the moments of p variables in g classes."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.discriminant.shrinkage import TARGETS, oracle_shrinkage, whitening
from dimred_cli.stats.discriminant.singular import Cause, Singular
from dimred_cli.stats.matrices import RANK_TOLERANCE
from dimred_cli.stats.moments.pooled import Moments, is_constant
from dimred_cli.stats.moments.scatter import Scatter, nonzero


@frozen
class Axes:
    eigenvalues: Array  # k, descending
    coefficients: Array  # p × k, scaled so that scores have variance 1 within classes
    shrinkage: float


def separators(moments: Moments) -> Array:
    """Return the positions of the variables that are constant within every class."""
    return np.flatnonzero(is_constant(moments.within.diagonal / moments.n, np.abs(moments.means).max(axis=0)))


def discriminant_axes(moments: Moments, shrinkage: float | str | None, toward: str) -> Axes:
    """Return the solutions of Sb·w = λ·Sw·w that have λ > 0, of which there are at most g − 1 (Fisher 1936).

    Sb and Sw are the scatters between and within classes. A `shrinkage` γ, which may be "auto", replaces Sw by
    (1 − γ)·Sw + γ·T, where `toward` names T. Once Sw is whitened, the axes are the singular vectors of the class means.
    """
    classes = len(moments.labels)
    freedom = moments.n - classes
    if moments.rows <= classes or freedom <= 0:
        raise Singular(Cause.NO_REPLICATES)
    constant = separators(moments)
    # Only a target that borrows from the other variables can give a constant one some spread.
    borrows_spread = bool(shrinkage) and toward != "diagonal" and len(constant) < moments.size
    if len(constant) > 0 and not borrows_spread:
        raise Singular(Cause.SEPARATOR, constant)
    target = TARGETS[toward].diagonal(moments.within.diagonal)
    gamma = oracle_shrinkage(moments.within, target, freedom) if shrinkage == "auto" else float(shrinkage or 0)
    if gamma == 0 and moments.size > moments.rows - classes:
        raise Singular(Cause.TOO_WIDE)

    units, whiten = whitening(moments.within, gamma, target)
    left, singular_values, _ = np.linalg.svd(whiten((moments.between_root / units).T), full_matrices=False)
    eigenvalues = singular_values[: classes - 1] ** 2
    # Class means can agree, or lie on a line, only to the precision at which they are stored.
    precisions = 16 * np.finfo(float).eps * np.abs(moments.means).max(axis=0) / units
    negligible = max(RANK_TOLERANCE * eigenvalues.max(initial=0), moments.n * (precisions**2).sum(), 1e-28)
    rank = int((eigenvalues > negligible).sum())
    coefficients = whiten(left[:, :rank]) / units[:, None] * np.sqrt(freedom)
    return Axes(eigenvalues[:rank], coefficients, gamma)


def structure(within: Scatter, coefficients: Array) -> Array:
    """Return the p × k pooled within-class correlations between variables and scores."""
    products = within.times(coefficients)
    variable_spreads = np.sqrt(within.diagonal)
    score_spreads = np.sqrt((coefficients * products).sum(axis=0).clip(0))
    return (products / nonzero(variable_spreads)[:, None] / nonzero(score_spreads)).clip(-1, 1)
