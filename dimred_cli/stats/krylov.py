"""The leading eigenpairs of a p × p covariance matrix that is known only by its products with blocks of vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.eigen import Spectrum, first_columns
from dimred_cli.stats.linalg import RANK_TOLERANCE

# Given a p × b block, it returns the matrix times that block. Each call is one pass over the rows.
Operator = Callable[[Array], Array]

MAX_PASSES = 100
# The length of Sw − λw at which a component is accepted, as a share of λ.
TOLERANCE = 1e-6
# Where the result stands in for an exact one, this bounds the angle between each axis and the true one.
_ANGLE = 1e-8
# Vectors beyond the k that are wanted speed up the last of those (Halko, Martinsson and Tropp 2011).
_SPARE_VECTORS = 10
_MAX_BLOCKS = 15
# A residual below this share of the first eigenvalue is rounding, which no pass lowers.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Leading:
    # It is not whole: it has k eigenvalues, or fewer if the others are zero but for rounding.
    spectrum: Spectrum
    passes: int
    # The largest length of Sw − λw, as a share of its λ.
    residual: float
    converged: bool


def block_width(k: int) -> int:
    return k + _SPARE_VECTORS


def values_held(p: int, k: int) -> int:
    """Return how many numbers the solver holds at its peak: the basis, its products, and a restart's copies."""
    columns = min(p, _MAX_BLOCKS * block_width(k))
    return 3 * p * columns + 4 * columns**2


def is_cheaper(n: int, p: int, k: int) -> bool:
    """Return whether even the most passes take fewer operations than the whole spectrum of n rows.

    That takes nps for the products and 9s³ to decompose them, with s = min(n, p) (Golub and Van Loan 2013, 8.3).
    """
    side = min(n, p)
    return MAX_PASSES * 4 * n * p * block_width(k) < n * p * side + 9 * side**3


def leading(times: Operator, trace: float, k: int, by_name: Array, seed: int, as_exact: bool = False) -> Leading:
    """Return the first k solutions of Sw = λw, by block Krylov iteration (Musco and Musco 2015).

    The basis Q spans G, SG, S²G... for a random p × b block G, and the eigenpairs of Q′SQ give the solutions. Their
    residuals span the next block. A full basis starts again from its best third (Wu and Simon 2000).

    `as_exact` also holds each residual against the gap to the nearest eigenvalue, which bounds the error of the axis
    (Davis and Kahan 1970). Tied eigenvalues then never converge.
    """
    p = len(by_name)
    width = min(p, block_width(k))
    space = _Space(p, min(p, _MAX_BLOCKS * width))
    # Each variable draws by its name, so that the order of the columns decides nothing.
    block = space.new_directions(np.random.default_rng(seed).standard_normal((p, width))[by_name.argsort()])
    passes = 0
    while True:
        # Shares of the trace can be squared without overflow.
        space.extend(block, times(block) / trace)
        passes += 1
        shares, vectors, products = space.solutions(width)
        residuals = products - vectors * shares
        lengths = np.linalg.norm(residuals, axis=0)
        found = min(k, int((shares > RANK_TOLERANCE * shares[0]).sum()))
        allowed = _ANGLE * _gaps(shares) if as_exact else TOLERANCE * shares
        converged = bool((lengths <= allowed)[:found].all())
        if converged or passes == MAX_PASSES:
            break
        block = space.new_directions(residuals[:, lengths > _ROUNDING * shares[0]])
        if not block.shape[1]:
            break
        space.make_room(block.shape[1])
    # The products are one step further than the vectors, and lie wholly in the span of the rows.
    # Mixing only their columns keeps the small entries of a variable in small units accurate.
    axes = products[:, :found] / shares[:found]
    axes = axes @ np.linalg.inv(np.linalg.qr(axes, mode="r"))
    spectrum = Spectrum(shares[:found] * trace, trace, p, partial(first_columns, axes), is_whole=False)
    return Leading(spectrum, passes, float((lengths[:found] / shares[:found]).max()), converged)


def _gaps(descending: Array) -> Array:
    """Return each value's distance from the nearest other, or from zero."""
    falls = -np.diff(descending, append=0)
    return np.minimum(falls, np.append(np.inf, falls[:-1]))


class _Space:
    """An orthonormal basis Q, with SQ and Q′SQ. Each has room for `most` vectors."""

    def __init__(self, p: int, most: int) -> None:
        self._basis = np.empty((p, most), order="F")
        self._products = np.empty((p, most), order="F")
        self._projected = np.zeros((most, most))
        self._used = 0

    def extend(self, block: Array, product: Array) -> None:
        new = slice(self._used, self._used + block.shape[1])
        self._used = new.stop
        self._basis[:, new] = block
        self._products[:, new] = product
        # Only the lower triangle is read.
        self._projected[new, : self._used] = product.T @ self._basis[:, : self._used]

    def solutions(self, count: int) -> tuple[Array, Array, Array]:
        """Return the best values in descending order, their vectors w, and Sw (Rayleigh and Ritz's method)."""
        used = self._used
        values, mixtures = np.linalg.eigh(self._projected[:used, :used])
        best = np.ascontiguousarray(mixtures[:, ::-1][:, :count])
        return values[::-1][:count], self._basis[:, :used] @ best, self._products[:, :used] @ best

    def new_directions(self, block: Array) -> Array:
        """Return an orthonormal basis of what the block adds. The second round removes the rounding of the first."""
        basis = self._basis[:, : self._used]
        block = block / np.linalg.norm(block, axis=0)
        for _ in range(2):
            block = block - basis @ (basis.T @ block)
            squares, mixtures = np.linalg.eigh(block.T @ block)
            is_new = squares > RANK_TOLERANCE
            block = block @ (mixtures[:, is_new] / np.sqrt(squares[is_new]))
        return block

    def make_room(self, count: int) -> None:
        most = len(self._projected)
        if self._used + count > most:
            _, vectors, products = self.solutions(most // 3)
            self._used = 0
            self.extend(vectors, products)
