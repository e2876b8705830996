"""The squared residual Q that each of n rows would have as a new row, found without refitting."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen

# With fewer, the reciprocal of the other rows' variance is too wild to be averaged.
FEWEST_ROWS = 6
# The integral is taken over ln t. With this step and this margin beyond the eigenvalues it is exact to rounding.
_STEP = 0.3
_MARGIN = 32
_ROWS_AT_ONCE = 256
# A variable with less of its sum of squares in the other rows is constant in them.
_CONSTANT = 1e-9


@frozen
class LeaveOneOut:
    n: float
    k: int
    # These go on to the rank r, which must be above k.
    eigenvalues: Array  # r
    axes: Array  # p × r
    standardized: bool

    def q(self, rows: Array, weights: Array) -> Array:
        """Return each row's Q against the k components of the others. `weights` is how much of n each row is.

        The rows are centred and scaled as they were fitted. A fit to n − 1 rows has worse means and variances than
        one to n, so Q is multiplied by the ratio of what normal rows give under the two.
        """
        n = self.n
        downdates = weights * n / ((n - weights) * (n - 1))
        scores = rows @ self.axes
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            scores[part] = self._unexplained(scores[part], downdates[part])
        for_the_means = (n**2 - 1) / (n - weights) ** 2
        if not self.standardized:
            return (scores**2).sum(axis=1) * for_the_means

        # The residuals are put in the others' deviations. The axes, on which those have little effect, are kept.
        shares_left = 1 - downdates[:, None] * rows**2
        shares_left[shares_left < _CONSTANT] = np.inf
        for_the_variances = (n - weights - 3).clip(1) / (n - 3)
        return ((scores @ self.axes.T) ** 2 / shares_left).sum(axis=1) * for_the_means * for_the_variances

    def q_of_residuals(self, rows: Array, weights: Array, leverages: Array) -> Array:
        """Return the same for least-squares residuals, whose `leverages` leave out that of the mean.

        With leverage h in all, a row takes 1/(1 − h) of its square from the scatter, and the others' fit leaves it
        1/(1 − h) of its residual. A row with h = 1 cannot be predicted at all, and gets NaN.
        """
        n = self.n
        left = 1 - weights / n - leverages
        alone = left < _CONSTANT
        left[alone] = 1
        as_weights = n * weights / (weights + n * left)
        q = self.q(rows, as_weights) * ((n - as_weights) / (n * left)) ** 2
        return np.where(alone, np.nan, q)

    def _unexplained(self, scores: Array, downdates: Array) -> Array:
        """Return the part of each row of scores s that lies off the k leading axes of M = Λ − downdate·ss′.

        The eigenvalues interlace, so c = λₖ₊₁ parts the first k of every M from the rest, and that part is
        (s − sign(M − c)·s)/2. The sign is (2/π)∫ Re (M − c − it)⁻¹ dt over t > 0 (Roberts 1980), and Sherman and
        Morrison's formula gives each inverse from the diagonal one of Λ.
        """
        boundary = self.eigenvalues[self.k]
        values = self.eigenvalues / boundary
        heights = np.exp(np.arange(-_MARGIN, np.log(values[0]) + _MARGIN, _STEP))
        inverses = 1 / (values[:, None] - 1 - 1j * heights)
        divisors = 1 - (downdates[:, None] * scores**2 / boundary) @ inverses
        signs = 2 / np.pi * ((_STEP * heights / divisors) @ inverses.T).real
        return scores * (1 - signs) / 2
