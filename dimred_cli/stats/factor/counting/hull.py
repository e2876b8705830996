"""The Hull method (Lorenzo-Seva, Timmerman and Kiers 2011): the model after which more parameters buy least fit."""

import numpy as np

from dimred_cli.core.arrays import Array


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
