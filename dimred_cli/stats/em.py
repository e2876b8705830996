"""Maximum likelihood means and covariances of normal rows whose gaps are missing at random.

EM (Dempster, Laird and Rubin 1977; Little and Rubin 2002, section 11.2) is sped up by Anderson's (1965) mixing of its
last steps. A mixture is kept only if it is no less likely than the last point, as in Henderson and Varadhan (2019).
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.stats.missing import ColumnMeans
from dimred_cli.stats.moments import Moments, is_constant
from dimred_cli.stats.rows import Rows, stacked
from dimred_cli.stats.scatter import nonzero

# PART: Rows of p variables by their pattern of gaps. That is all that a normal likelihood needs of them, and it merges.


def by_pattern(gaps: Array) -> tuple[Array, Array, Array]:
    """Return an order of the n × p mask's rows that puts equal ones together, and each run's start and length."""
    packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    order = np.argsort(keys, kind="stable")
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    return order, starts, counts


@dataclass(frozen=True)
class Coverage:
    """Each of u patterns, with the sums over its rows. A pattern may be listed more than once."""

    seen: Array  # u × p: whether it has the variable
    rows: Array  # u: Σ 1
    weights: Array  # u: Σ w
    squared_weights: Array  # u: Σ w²

    def _by_pair(self, amounts: Array) -> Array:
        seen = self.seen.astype(float)
        return (seen.T * amounts) @ seen

    @cached_property
    def pair_weights(self) -> Array:
        """Return the p × p total weights of the rows that have both variables."""
        return self._by_pair(self.weights)

    def size(self, sampling_weights: bool) -> float:
        """Return the n of all rows: their total weight, or Kish's (1965) effective size for sampling weights."""
        total = self.weights.sum()
        return float(total**2 / self.squared_weights.sum() if sampling_weights else total)

    def harmonic_size(self, sampling_weights: bool) -> float:
        """Return the harmonic mean of the pairs' n. A lone variable has its own, and a pair without rows makes it 0."""
        sizes = self.pair_weights
        if sampling_weights:
            sizes = sizes**2 / nonzero(self._by_pair(self.squared_weights))
        pairs = sizes[np.triu_indices(len(sizes), 1 if len(sizes) > 1 else 0)]
        return float(1 / np.mean(1 / pairs)) if pairs.all() else 0.0


@dataclass(frozen=True)
class Patterns:
    size: int
    # For each pattern that had more than p rows in a block: its mask of gaps as bytes, and the moments of the rest.
    common: Mapping[bytes, Moments]
    # The other rows, which take less room than their moments would.
    rare: tuple[Rows, ...]

    @classmethod
    def of(cls, rows: Rows) -> "Patterns":
        """Return the patterns of the rows that have a positive weight and at least one value."""
        rows = Rows(rows.values, rows.has_missing, rows.weights).answered()
        size = rows.values.shape[1]
        gaps = np.isnan(rows.values)
        order, starts, counts = by_pattern(gaps)
        is_common = counts > size
        common = {}
        for start, count in zip(starts[is_common], counts[is_common]):
            mask = gaps[order[start]]
            own = rows.at(order[start : start + count])
            common[mask.tobytes()] = Moments.of(Rows(own.values[:, ~mask], weights=own.weights))
        return cls(size, common, (rows.at(order[np.repeat(~is_common, counts)]),))

    def __add__(self, other: "Patterns") -> "Patterns":
        common = dict(self.common)
        for key, moments in other.common.items():
            common[key] = common[key] + moments if key in common else moments
        return Patterns(self.size, common, self.rare + tuple(rows for rows in other.rare if len(rows)))

    @property
    def held_values(self) -> int:
        """Return about how many numbers are held."""
        return self.size * (sum(map(len, self.rare)) + self.size * len(self.common))

    def pooled(self) -> "Patterns":
        """Return the same data, with moments also for the patterns that are common only over all the blocks."""
        return Patterns.of(stacked(self.rare)) + Patterns(self.size, self.common, ())

    @cached_property
    def coverage(self) -> Coverage:
        rare = stacked(self.rare)
        parts = self.common.values()
        return Coverage(
            seen=~np.vstack([np.isnan(rare.values), *(np.frombuffer(key, dtype=bool) for key in self.common)]),
            rows=np.append(np.ones(len(rare)), [part.rows for part in parts]),
            weights=np.append(rare.each_weight, [part.n for part in parts]),
            squared_weights=np.append(rare.each_weight**2, [part.squared_weights for part in parts]),
        )

    def equivalent_rows(self) -> Rows:
        """Return few weighted rows in which each pattern has the same weight, means and scatter as in the data."""
        rare = stacked(self.rare)
        stand_ins = (_stand_ins(np.frombuffer(key, dtype=bool), moments) for key, moments in self.common.items())
        return stacked([Rows(rare.values, True, rare.each_weight), *stand_ins])


def _stand_ins(gaps: Array, moments: Moments) -> Rows:
    """Return mean ± √(r/n)·root for the scatter's r root rows, each of weight n/2r (Julier and Uhlmann 1997)."""
    # Taking the root leaves rounding in a constant variable, which must stay constant.
    root = moments.total.root * (moments.total.diagonal > 0)
    steps = root * np.sqrt(len(root) / moments.n)
    values = np.full((2 * len(root), len(gaps)), np.nan)
    values[:, ~gaps] = moments.mean + np.vstack([steps, -steps])
    return Rows(values, True, np.full(len(values), moments.n / len(values)))


# PART: The gaps m of a normal row, given its observed values o (Anderson 2003, section 2.5).
# With means of zero, covariances Σ and precision K = Σ⁻¹, there are two ways to the same answer:
#     expectation   Σₘₒ·Σₒₒ⁻¹·xₒ = −Kₘₘ⁻¹·Kₘₒ·xₒ
#     covariance    Σₘₘ − Σₘₒ·Σₒₒ⁻¹·Σₒₘ = Kₘₘ⁻¹
# Each pattern takes the way whose block is the smaller, and blocks of one size are inverted together.


# A batch's blocks hold about this many numbers at most, so that they stay in the processor's cache.
_BATCH_VALUES = 250_000


@dataclass(frozen=True)
class PatternBatch:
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


def batches_of(gaps: Array) -> Iterator[PatternBatch]:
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
            yield PatternBatch(order[starts[part, None] + np.arange(count)], columns, lists_gaps)


@dataclass(frozen=True)
class Conditioned:
    # The rows, with each gap's expectation in its place.
    completed: Array  # n × p
    # The weighted sums over rows of the gaps' conditional covariances, and of log |Σₒₒ|.
    uncertainty: Array  # p × p
    log_determinants: float


def conditioned(centred: Array, weights: Array, batches: Sequence[PatternBatch], covariance: Array) -> Conditioned:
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


def _regressed(batch: PatternBatch, solved: Array, covariance: Array) -> Array:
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


# PART: Maximum likelihood means and covariances of normal rows whose gaps are missing at random.
# EM (Dempster, Laird and Rubin 1977; Little and Rubin 2002, section 11.2) is sped up by Anderson's (1965) mixing of its
# last steps. A mixture is kept only if it is no less likely than the last point, as in Henderson and Varadhan (2019).


MAX_STEPS = 500
STEPS_MIXED = 10
# EM has converged when a step moves nothing by more than this, in units in which the covariance is the identity.
_TOLERANCE = 1e-8
# With an eigenvalue below this share of the largest, too few digits of the inverse are left to go on.
_SINGULAR = 1e-10
_EPSILON = np.finfo(float).eps


class SingularCovariance(Unavailable):
    """The likelihood rises without end as some combination of the variables loses all its variance."""

    def __init__(self, positions: Array) -> None:
        super().__init__("The likeliest covariance matrix is singular.")
        # Of the variables that weigh most in that combination, the heaviest first.
        self.positions = positions


@dataclass(frozen=True)
class EmEstimate:
    means: Array  # p
    # Its divisor is n.
    covariance: Array  # p × p
    converged: bool = True


@dataclass(frozen=True)
class _Step:
    """One step of EM. A point is (p + 1) × p: the means above the covariances."""

    start: Array
    end: Array
    # At the start: −2 log L for each unit of weight, less a constant.
    deviance: float
    # The share of any result that rounding may have spoilt.
    rounding: float
    converged: bool


@dataclass(frozen=True)
class _Problem:
    values: Array  # n × p in standard units, with 0 for a gap
    seen: Array  # n × p
    weights: Array  # n, adding up to 1
    batches: Sequence[PatternBatch]

    def step(self, point: Array) -> _Step:
        """Raises `SingularCovariance` unless the point's covariance is positive definite."""
        means, covariance = point[0], point[1:]
        values, vectors = np.linalg.eigh(covariance)
        if values[0] <= _SINGULAR * values[-1]:
            raise SingularCovariance(_heaviest(vectors[:, 0]))
        expected = conditioned((self.values - means) * self.seen, self.weights, self.batches, covariance)
        shift = self.weights @ expected.completed
        rooted = expected.completed * np.sqrt(self.weights)[:, None]
        products = rooted.T @ rooted
        updated = products + (expected.uncertainty + expected.uncertainty.T) / 2 - np.outer(shift, shift)

        whitening = vectors / np.sqrt(values)
        # A completed row's distance by Σ equals that of its observed values by Σₒₒ.
        distances = np.sum(whitening * (products @ whitening))
        moved = np.vstack([shift, whitening.T @ (updated - covariance)]) @ whitening
        rounding = len(values) * _EPSILON * values[-1] / values[0]
        return _Step(
            start=point,
            end=np.vstack([means + shift, updated]),
            deviance=float(expected.log_determinants + distances),
            rounding=rounding,
            converged=bool(np.abs(moved).max() < max(_TOLERANCE, rounding)),
        )


def fit_em(patterns: Patterns, start: EmEstimate | None = None) -> EmEstimate:
    """Return the estimates, or raise `SingularCovariance`. Every pair of variables must share a row."""
    rows = patterns.equivalent_rows()
    seen = ~np.isnan(rows.values)
    columns = ColumnMeans.of(rows)
    centred = np.where(seen, rows.values - columns.means, 0)
    variances = rows.each_weight @ centred**2 / columns.weights
    if (constant := is_constant(variances, columns.means)).any():
        raise SingularCovariance(np.flatnonzero(constant)[:1])
    units = np.sqrt(variances)
    squared_units = np.outer(units, units)
    problem = _Problem(centred / units, seen, rows.each_weight / rows.each_weight.sum(), list(batches_of(~seen)))

    start = start or EmEstimate(columns.means, np.diag(variances))
    last = _climb(problem, np.vstack([(start.means - columns.means) / units, start.covariance / squared_units]))
    return EmEstimate(columns.means + last.end[0] * units, last.end[1:] * squared_units, last.converged)


def _climb(problem: _Problem, point: Array) -> _Step:
    steps = deque([problem.step(point)], maxlen=STEPS_MIXED)
    for _ in range(MAX_STEPS - 1):
        if steps[-1].converged:
            break
        steps.append(_mixed_step(problem, steps) or problem.step(steps[-1].end))
    return steps[-1]


def _mixed_step(problem: _Problem, steps: Sequence[_Step]) -> _Step | None:
    """Return the step from the mixture of earlier ends whose moves cancel best, or None if that is no gain."""
    if len(steps) < 2:
        return None
    last = steps[-1]
    ends = np.array([step.end for step in steps])
    moves = np.array([(step.end - step.start).ravel() for step in steps])
    shares = np.linalg.lstsq(np.diff(moves, axis=0).T, moves[-1], rcond=None)[0]
    try:
        mixed = problem.step(last.end - np.tensordot(shares, np.diff(ends, axis=0), axes=1))
    except SingularCovariance:
        return None
    return mixed if mixed.deviance <= last.deviance + last.rounding else None


def _heaviest(direction: Array) -> Array:
    sizes = np.abs(direction)
    order = np.argsort(-sizes.round(6), kind="stable")
    return order[sizes[order] > sizes.max() / 100]
