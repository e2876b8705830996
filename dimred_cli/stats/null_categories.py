"""The dimensions of independent categorical columns, as parallel analysis draws them.

A column of L categories has L − 1 dimensions, which are uncorrelated with each other in every sample. Between columns
they correlate as normal variables do, unless categories are rare: two rare ones that meet in a row by chance then make
a large eigenvalue. So for those the rows themselves are shuffled.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from dimred_cli.core.arrays import Array

# The usual condition for treating the counts of a contingency table as normal.
_MIN_EXPECTED_COUNT = 5
# A draw shuffles about this many rows times pairs of columns, but at least this many rows for each dimension.
_SHUFFLED_PAIRS = 1_000_000
_MIN_ROWS_PER_DIMENSION = 10


@dataclass(frozen=True)
class NullCategories:
    """Independent categorical columns in n rows, each given by the shares of its categories."""

    shares: tuple[Array, ...]
    n: float

    @property
    def dimensions(self) -> int:
        """Return the rank of the columns' indicators: the sum, over the columns, of their categories less one."""
        return sum(len(own) - 1 for own in self.shares)

    @cached_property
    def shuffled_rows(self) -> int:
        """Return how many rows a draw shuffles, which is none if every pair of categories is expected to be common."""
        rarest = sorted(own.min() for own in self.shares)
        if len(rarest) < 2 or self.n * rarest[0] * rarest[1] >= _MIN_EXPECTED_COUNT:
            return 0
        affordable = max(_SHUFFLED_PAIRS // len(self.shares) ** 2, _MIN_ROWS_PER_DIMENSION * self.dimensions)
        return max(min(round(self.n), affordable), *map(len, self.shares))

    def impose(self, root: Array, random: "np.random.Generator") -> None:
        """Change the leading columns of a Wishart matrix's triangular root into these dimensions, each of length 1."""
        if self.shuffled_rows:
            values, vectors = np.linalg.eigh(self._shuffled_correlations(random))
            rank = min(len(root), self.dimensions)
            root[:rank, : self.dimensions] = (vectors * np.sqrt(values.clip(0))).T[-rank:]
            return
        for start, stop in pairwise(accumulate((len(own) - 1 for own in self.shares), initial=0)):
            basis = np.linalg.qr(root[:, start:stop]).Q
            root[:, start:stop] = np.pad(basis, ((0, 0), (0, stop - start - basis.shape[1])))

    def _shuffled_correlations(self, random: "np.random.Generator") -> Array:
        """Return the correlations of the dimensions after each column is shuffled.

        If fewer than n rows are shuffled, the correlations are shrunk to the size that they have in n.
        """
        from scipy.sparse import csr_array

        rows = self.shuffled_rows
        starts = accumulate(map(len, self.shares), initial=0)
        codes = [random.permutation(np.repeat(np.arange(len(own)), own)) + at for own, at in zip(self._counts, starts)]
        positions = np.column_stack(codes).ravel()
        indicators = csr_array((np.ones(len(positions)), positions, np.arange(rows + 1) * len(codes)))
        shares = np.concatenate(self._counts) / rows
        covariances = (indicators.T @ indicators).toarray() / rows - np.outer(shares, shares)
        identity = np.eye(self.dimensions)
        return identity + (self._whitening.T @ covariances @ self._whitening - identity) * min(1, rows / self.n) ** 0.5

    @cached_property
    def _counts(self) -> list[Array]:
        """Return each category's number of shuffled rows, which is at least 1."""
        counts = []
        for shares in self.shares:
            spare = (shares * self.shuffled_rows - 1).clip(1e-9)
            bounds = np.cumsum(spare) / spare.sum() * (self.shuffled_rows - len(shares))
            counts.append(1 + np.diff(bounds.round(), prepend=0).astype(int))
        return counts

    @cached_property
    def _whitening(self) -> Array:
        """Return the matrix that turns indicators into each column's principal components, scaled to variance 1."""
        from scipy.linalg import block_diag

        blocks = []
        for counts in self._counts:
            shares = counts / counts.sum()
            values, vectors = np.linalg.eigh(np.diag(shares) - np.outer(shares, shares))
            blocks.append(vectors[:, 1:] / np.sqrt(values[1:]))
        return np.asarray(block_diag(*blocks))
