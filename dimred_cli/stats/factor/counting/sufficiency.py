"""The next eigenvalue sufficiency test (Achim 2017): whether k factors account for eigenvalue k + 1."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.factor.extraction import Extraction
from dimred_cli.stats.moments.covariance import Covariance
from dimred_cli.stats.spectrum.noise import noise_roots

_LEVEL = 0.05
# With fewer, no p-value could reach the level.
FEWEST_DRAWS = 19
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
