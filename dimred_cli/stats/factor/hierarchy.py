"""A general factor behind correlated ones, by Schmid and Leiman's (1957) transformation."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.factor.extraction import METHODS, Extraction
from dimred_cli.stats.factor.solution import Solution


@frozen
class Hierarchy:
    # One factor fitted to the factors' correlations Φ. Its loadings are γ.
    second_order: Extraction
    loadings: Array  # p × (1 + k): Λγ, then each Λⱼ·√(1 − γⱼ²)
    omega_h: float
    omega_total: float
    ecv: float


def schmid_leiman(correlation: Array, solution: Solution, method: str) -> Hierarchy:
    """Return the loadings, and the reliabilities of the sum of the standardised items (Zinbarg and others 2005).

    With items turned so that g is positive, ω_h = (Σg)²/1′R1 and ω_total = 1 − Σψ/1′R1. ECV is Σg² over all squares.
    """
    second_order = METHODS[method].extract(solution.phi, np.ones(len(solution.phi)), 1, None)
    gamma = second_order.loadings[:, 0]
    general = solution.pattern @ gamma
    if general.sum() < 0:
        general = -general
    loadings = np.column_stack([general, solution.pattern * np.sqrt((1 - gamma**2).clip(0))])
    signs = np.where(general < 0, -1.0, 1.0)
    total_variance = signs @ correlation @ signs
    return Hierarchy(
        second_order=second_order,
        loadings=loadings,
        omega_h=float(np.abs(general).sum() ** 2 / total_variance),
        omega_total=float(1 - (1 - solution.communalities).sum() / total_variance),
        ecv=float(general @ general / (loadings**2).sum()),
    )
