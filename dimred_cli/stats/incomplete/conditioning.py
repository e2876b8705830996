"""The gaps m of a normal row, given its observed values o (Anderson 2003, section 2.5).

With means of zero, covariances Σ and precision K = Σ⁻¹, there are two ways to the same answer:

    expectation   Σₘₒ·Σₒₒ⁻¹·xₒ = −Kₘₘ⁻¹·Kₘₒ·xₒ
    covariance    Σₘₘ − Σₘₒ·Σₒₒ⁻¹·Σₒₘ = Kₘₘ⁻¹

Each pattern takes the way whose block is the smaller, and blocks of one size are inverted together.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.incomplete.patterns import by_pattern

# A batch's blocks hold about this many numbers at most, so that they stay in the processor's cache.
_BATCH_VALUES = 250_000


@frozen
class Batch:
    """u patterns that each have c rows, and the same number of gaps."""

    rows: Array  # u × c: positions
    # The b gaps of each, or its b observed variables where those are fewer.
    columns: Array  # u × b: positions
    lists_gaps: bool

    @property
    def cells(self) -> tuple[Array, Array]:
        """Return the index of the u × c × b values in an n × p matrix."""
        return self.rows[:, :, None], self.columns[:, None, :]

    def block_positions(self, size: int) -> Array:
        """Return the positions of the u × b × b blocks in a flattened p × p matrix."""
        return self.columns[:, :, None] * size + self.columns[:, None, :]


def batches_of(gaps: Array) -> Iterator[Batch]:
    """Yield the rows of an n × p mask that have both a gap and a value."""
    size = gaps.shape[1]
    order, starts, counts = by_pattern(gaps)
    masks = gaps[order[starts]]
    shapes = masks.sum(axis=1) + (size + 1) * counts
    for shape in np.unique(shapes):
        count, missing = divmod(int(shape), size + 1)
        side = min(missing, size - missing)
        if side == 0:
            continue
        lists_gaps = side == missing
        alike = np.flatnonzero(shapes == shape)
        step = max(1, _BATCH_VALUES // side**2)
        for part in np.split(alike, range(step, len(alike), step)):
            columns = np.nonzero(masks[part] == lists_gaps)[1].reshape(-1, side)
            yield Batch(order[starts[part, None] + np.arange(count)], columns, lists_gaps)


@frozen
class Conditioned:
    # The rows, with each gap's expectation in its place.
    completed: Array  # n × p
    # The weighted sums over rows of the gaps' conditional covariances, and of log |Σₒₒ|.
    uncertainty: Array  # p × p
    log_determinants: float


def conditioned(centred: Array, weights: Array, batches: Sequence[Batch], covariance: Array) -> Conditioned:
    """Return what EM expects of n × p centred rows, which have 0 in their gaps and at least one value each."""
    size = len(covariance)
    (precision,), (log_determinant,) = _inverted(covariance[None])
    pulls = centred @ precision
    completed = centred.copy()
    # The sums of each way's inverted blocks, and the weight of the rows that went by their observed block.
    of_gaps, of_observed = np.zeros((2, size * size))
    observed_weight = 0.0
    log_determinants = 0.0
    for batch in batches:
        positions = batch.block_positions(size)
        blocks = (precision if batch.lists_gaps else covariance).take(positions)
        inverses, logarithms = _inverted(blocks)
        totals = weights[batch.rows].sum(axis=1)
        log_determinants += totals @ logarithms
        sums = np.bincount(positions.ravel(), (inverses * totals[:, None, None]).ravel(), size * size)
        if batch.lists_gaps:
            completed[batch.cells] = -pulls[batch.cells] @ inverses
            of_gaps += sums
        else:
            completed[batch.rows] = _regressed(batch, centred[batch.cells] @ inverses, covariance)
            of_observed += sums
            observed_weight += totals.sum()
    uncertainty = of_gaps.reshape(size, size)
    if observed_weight:
        uncertainty += observed_weight * covariance - covariance @ of_observed.reshape(size, size) @ covariance
    # By the other way, |Σₒₒ| = |Σ|·|Kₘₘ|.
    log_determinants += (weights.sum() - observed_weight) * log_determinant
    return Conditioned(completed, uncertainty, float(log_determinants))


def _inverted(blocks: Array) -> tuple[Array, Array]:
    """Return the inverses and log determinants of u × b × b positive definite blocks, from Cholesky's factors L.

    NumPy has no triangular solver for a stack, so L⁻¹ is found a row at a time, in all the blocks at once.
    """
    lower = np.linalg.cholesky(blocks)
    diagonals = lower.diagonal(axis1=1, axis2=2)
    slopes = lower / -diagonals[:, :, None]
    undone = np.zeros_like(lower)
    for at in range(blocks.shape[1]):
        undone[:, at : at + 1, :at] = slopes[:, at : at + 1, :at] @ undone[:, :at, :at]
        undone[:, at, at] = 1 / diagonals[:, at]
    return undone.transpose(0, 2, 1) @ undone, 2 * np.log(diagonals).sum(axis=1)


def _regressed(batch: Batch, solved: Array, covariance: Array) -> Array:
    """Return the u × c × p whole rows, from the u × c × b values of Σₒₒ⁻¹·xₒ."""
    spread = np.zeros((*batch.rows.shape, len(covariance)))
    np.put_along_axis(spread, batch.columns[:, None, :], solved, axis=2)
    return (spread.reshape(-1, len(covariance)) @ covariance).reshape(spread.shape)


def with_expectations(values: Array, means: Array, covariance: Array) -> Array:
    """Return n × p values with each NaN replaced by its expectation. A row with no value stays as it is."""
    gaps = np.isnan(values)
    # In standard units, the inverses do not suffer from variables of very different sizes.
    units = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(units, units)
    centred = np.where(gaps, 0, (values - means) / units)
    completed = conditioned(centred, np.ones(len(values)), list(batches_of(gaps)), correlation).completed
    return np.where(gaps & ~gaps.all(axis=1, keepdims=True), completed * units + means, values)
