"""The leading eigenpairs of a p × p covariance matrix that is known only by its products with blocks of vectors."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.eigen import Spectrum, first_columns
from dimred_cli.stats.linalg import RANK_TOLERANCE

# A function that multiplies the matrix by a p × b block. Each call is one pass over the rows.
Operator = Callable[[Array], Array]

MAX_PASSES = 100
# The length of Sw − λw at which a component is accepted, as a share of λ.
TOLERANCE = 1e-6
# Where the result stands in for an exact one, this bounds the angle between each axis and the true one.
_MAX_ANGLE = 1e-8
# Extra vectors beyond the first k speed up the convergence of the kth (Halko, Martinsson and Tropp 2011).
_OVERSAMPLING = 10
_MAX_BLOCKS = 15
# A residual below this share of the first eigenvalue is rounding, which no pass lowers.
_ROUNDING = 1e-14


class LeadingEigenpairs(NamedTuple):
    """The leading eigenpairs that the iteration found, and how well it converged."""

    # The spectrum has k eigenvalues, or fewer if the others are zero but for rounding.
    spectrum: Spectrum
    passes: int
    # The largest length of Sw − λw, as a share of its λ.
    residual: float
    converged: bool


def leading_eigenpairs(
    times: Operator, trace: float, k: int, by_name: Array, seed: int, as_exact: bool = False
) -> LeadingEigenpairs:
    """Return the first k solutions of Sw = λw, by block Krylov iteration (Musco and Musco 2015).

    `times` multiplies S by a block of vectors, and `by_name` holds the positions that sort the variables' names. The
    basis Q spans G, SG, S²G... for a random p × b block G, and the eigenpairs of Q′SQ give the solutions. Their
    residuals span the next block. A full basis restarts from its best third (Wu and Simon 2000).

    With `as_exact`, each residual must be small beside the distance to the nearest other eigenvalue, which bounds the
    error of the axis (Davis and Kahan 1970). Tied eigenvalues then never converge.
    """
    p = len(by_name)
    width = min(p, _block_width(k))
    space = _KrylovBasis(p, min(p, _MAX_BLOCKS * width))
    # The random rows are assigned in the order of the names, so that the order of the columns does not change the
    # result.
    block = space.new_directions(np.random.default_rng(seed).standard_normal((p, width))[by_name.argsort()])
    passes = 0
    while True:
        # Shares of the trace can be squared without overflow.
        space.extend(block, times(block) / trace)
        passes += 1
        shares, vectors, products = space.ritz_pairs(width)
        residuals = products - vectors * shares
        lengths = np.linalg.norm(residuals, axis=0)
        found = min(k, int((shares > RANK_TOLERANCE * shares[0]).sum()))
        allowed = _MAX_ANGLE * _eigengaps(shares) if as_exact else TOLERANCE * shares
        converged = bool((lengths <= allowed)[:found].all())
        if converged or passes == MAX_PASSES:
            break
        block = space.new_directions(residuals[:, lengths > _ROUNDING * shares[0]])
        if not block.shape[1]:
            break
        space.restart_if_full(block.shape[1])
    # The products are one step further than the vectors, and lie wholly in the span of the rows.
    # Combining only their columns keeps the small entries of a variable in small units accurate.
    axes = products[:, :found] / shares[:found]
    axes = axes @ np.linalg.inv(np.linalg.qr(axes, mode="r"))
    spectrum = Spectrum(shares[:found] * trace, trace, p, partial(first_columns, axes), is_whole=False)
    return LeadingEigenpairs(spectrum, passes, float((lengths[:found] / shares[:found]).max()), converged)


def is_cheaper(n: int, p: int, k: int) -> bool:
    """Return whether the iteration, even at its limit of passes, is cheaper than decomposing n × p rows in full.

    The full decomposition takes nps operations for the products and 9s³ for their eigenvectors, with s = min(n, p)
    (Golub and Van Loan 2013, 8.3).
    """
    side = min(n, p)
    return MAX_PASSES * 4 * n * p * _block_width(k) < n * p * side + 9 * side**3


def peak_values(p: int, k: int) -> int:
    """Return how many numbers the solver has in memory at its peak: the basis, its products, and restart copies."""
    columns = min(p, _MAX_BLOCKS * _block_width(k))
    return 3 * p * columns + 4 * columns**2


def _block_width(k: int) -> int:
    """Return how many vectors each pass multiplies, to find k eigenpairs."""
    return k + _OVERSAMPLING


def _eigengaps(descending: Array) -> Array:
    """Return each eigenvalue's distance from the nearest other, or from zero."""
    drops = -np.diff(descending, append=0)
    return np.minimum(drops, np.append(np.inf, drops[:-1]))


class _KrylovBasis:
    """An orthonormal basis Q that grows to at most `capacity` vectors, with the products SQ and Q′SQ."""

    def __init__(self, p: int, capacity: int) -> None:
        self._basis = np.empty((p, capacity), order="F")
        self._products = np.empty((p, capacity), order="F")
        self._projected = np.zeros((capacity, capacity))
        self._used = 0

    def extend(self, block: Array, product: Array) -> None:
        """Add a block of orthonormal vectors, and its product with S."""
        new = slice(self._used, self._used + block.shape[1])
        self._used = new.stop
        self._basis[:, new] = block
        self._products[:, new] = product
        # Only the lower triangle is read.
        self._projected[new, : self._used] = product.T @ self._basis[:, : self._used]

    def ritz_pairs(self, count: int) -> tuple[Array, Array, Array]:
        """Return the largest `count` Rayleigh–Ritz values in descending order, their vectors w, and Sw."""
        used = self._used
        values, coefficients = np.linalg.eigh(self._projected[:used, :used])
        best = np.ascontiguousarray(coefficients[:, ::-1][:, :count])
        return values[::-1][:count], self._basis[:, :used] @ best, self._products[:, :used] @ best

    def new_directions(self, block: Array) -> Array:
        """Return an orthonormal basis of the part of the block that lies outside Q.

        The block is orthogonalised twice, since the second round removes the rounding error of the first.
        """
        basis = self._basis[:, : self._used]
        block = block / np.linalg.norm(block, axis=0)
        for _ in range(2):
            block = block - basis @ (basis.T @ block)
            squares, coefficients = np.linalg.eigh(block.T @ block)
            is_new = squares > RANK_TOLERANCE
            block = block @ (coefficients[:, is_new] / np.sqrt(squares[is_new]))
        return block

    def restart_if_full(self, count: int) -> None:
        """Shrink the basis to its leading third of Ritz vectors, if it has no room for `count` more vectors."""
        capacity = len(self._projected)
        if self._used + count > capacity:
            _, vectors, products = self.ritz_pairs(capacity // 3)
            self._used = 0
            self.extend(vectors, products)
