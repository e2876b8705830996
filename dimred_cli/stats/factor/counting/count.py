"""The automatic number of factors: the last that is large enough to matter, and that the scree plot sets apart."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.spectrum.rules import falls


@frozen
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


@frozen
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
