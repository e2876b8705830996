"""Maximum likelihood means and covariances of multivariate normal rows with values that are missing at random.

The likelihood needs only the moments of the rows with each pattern of missing values, and those merge across batches.

EM (Dempster, Laird and Rubin 1977; Little and Rubin 2002, section 11.2) is sped up by Anderson (1965) acceleration. An
accelerated step is kept only if it does not lower the likelihood, as in Henderson and Varadhan (2019).
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.merging import ByKey
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.moments import Moments, is_constant
from dimred_cli.stats.rows import Rows, stacked
from dimred_cli.stats.scatter import safe_divisors

# A batch of patterns has blocks of about this many numbers at most, so that they stay in the processor's cache.
_BATCH_VALUES = 250_000

MAX_STEPS = 500
_ANDERSON_MEMORY = 10
# EM has converged when a step moves nothing by more than this, in units in which the covariance is the identity.
_TOLERANCE = 1e-8
# With an eigenvalue below this share of the largest, too few digits of the inverse are left to go on.
_SINGULAR = 1e-10
_EPSILON = np.finfo(float).eps


class SingularCovariance(Unavailable):
    """The error for a likelihood that rises without limit as a combination of the variables loses its variance."""

    def __init__(self, positions: Array) -> None:
        super().__init__("The maximum likelihood covariance matrix is singular.")
        # The positions of the variables with the largest coefficients in that combination, largest first.
        self.positions = positions


class EmEstimate(NamedTuple):
    """The maximum likelihood estimates of the means and covariances."""

    means: Array  # p
    covariance: Array  # p × p, with the divisor n
    converged: bool = True


@dataclass(frozen=True)
class Coverage:
    """Which variables each of u patterns of missing values has, and the sizes of its rows.

    A pattern may be listed more than once.
    """

    observed: Array  # u × p: whether the pattern has the variable
    rows: Array  # u: Σ 1
    weights: Array  # u: Σ w
    squared_weights: Array  # u: Σ w²

    def _by_pair(self, amounts: Array) -> Array:
        """Return the p × p sums of an amount for each pattern, over the patterns that have both variables."""
        observed = self.observed.astype(float)
        return (observed.T * amounts) @ observed

    @cached_property
    def pair_weights(self) -> Array:
        """The p × p total weights of the rows that have both variables."""
        return self._by_pair(self.weights)

    def size(self, sampling_weights: bool) -> float:
        """Return the n of all rows: their total weight, or Kish's (1965) effective size for sampling weights."""
        total = self.weights.sum()
        return float(total**2 / self.squared_weights.sum() if sampling_weights else total)

    def harmonic_size(self, sampling_weights: bool) -> float:
        """Return the harmonic mean of n over the pairs of variables, which is 0 if some pair shares no row.

        With only one variable, return that variable's n.
        """
        sizes = self.pair_weights
        if sampling_weights:
            sizes = sizes**2 / safe_divisors(self._by_pair(self.squared_weights))
        pairs = sizes[np.triu_indices(len(sizes), 1 if len(sizes) > 1 else 0)]
        return float(1 / np.mean(1 / pairs)) if pairs.all() else 0.0


@dataclass(frozen=True)
class Patterns:
    """Rows of p variables, summarised by their patterns of missing values. They merge with `+`."""

    size: int  # p
    # For each pattern with over p rows in a batch: its mask of missing values as bytes, and its observed moments.
    common: Mapping[bytes, Moments]
    # The other rows, which take less room than their moments would.
    rare: tuple[Rows, ...]

    @classmethod
    def of(cls, rows: Rows) -> "Patterns":
        """Return the patterns of the rows that have a positive weight and at least one value."""
        rows = Rows(rows.values, rows.has_missing, rows.weights).with_any_value()
        size = rows.values.shape[1]
        missing = np.isnan(rows.values)
        order, starts, counts = _sort_by_pattern(missing)
        is_common = counts > size
        common = {}
        for start, count in zip(starts[is_common], counts[is_common]):
            mask = missing[order[start]]
            own = rows.at(order[start : start + count])
            common[mask.tobytes()] = Moments.of(Rows(own.values[:, ~mask], weights=own.weights))
        return cls(size, common, (rows.at(order[np.repeat(~is_common, counts)]),))

    def __add__(self, other: "Patterns") -> "Patterns":
        common = ByKey(self.common) + other.common
        return Patterns(self.size, common, self.rare + tuple(rows for rows in other.rare if len(rows)))

    @property
    def stored_values(self) -> int:
        """About how many numbers these patterns keep in memory."""
        return self.size * (sum(map(len, self.rare)) + self.size * len(self.common))

    def pooled(self) -> "Patterns":
        """Return the same data, with moments in place of the rows of any pattern that has over p rows in `rare`."""
        return Patterns.of(stacked(self.rare)) + Patterns(self.size, self.common, ())

    @cached_property
    def coverage(self) -> Coverage:
        """Which variables each pattern has, and its number of rows and their weights."""
        rare = stacked(self.rare)
        parts = self.common.values()
        return Coverage(
            observed=~np.vstack([np.isnan(rare.values), *(np.frombuffer(key, dtype=bool) for key in self.common)]),
            rows=np.append(np.ones(len(rare)), [part.rows for part in parts]),
            weights=np.append(rare.each_weight, [part.n for part in parts]),
            squared_weights=np.append(rare.each_weight**2, [part.squared_weights for part in parts]),
        )

    def equivalent_rows(self) -> Rows:
        """Return the `rare` rows, and a few weighted rows with the weight, means and scatter of each common pattern."""
        rare = stacked(self.rare)
        sigma_points = (_sigma_points(np.frombuffer(key, dtype=bool), moments) for key, moments in self.common.items())
        return stacked([Rows(rare.values, True, rare.each_weight), *sigma_points])


class PatternBatch(NamedTuple):
    """A set of u patterns that each have c rows and the same number of missing values, to be solved together."""

    rows: Array  # u × c: positions
    # Each pattern's b missing variables if `lists_missing`, or else its b observed ones, whichever are fewer.
    columns: Array  # u × b: positions
    lists_missing: bool

    @property
    def cells(self) -> tuple[Array, Array]:
        """The index of the u × c × b values in an n × p matrix."""
        return self.rows[:, :, None], self.columns[:, None, :]


class Expectations(NamedTuple):
    """The result of EM's expectation step."""

    # The rows, with each missing value replaced by its conditional expectation.
    completed: Array  # n × p
    # The weighted sums over rows of the missing values' conditional covariances, and of log |Σₒₒ|.
    uncertainty: Array  # p × p
    log_determinants: float


def fit_em(patterns: Patterns, start: EmEstimate | None = None) -> EmEstimate:
    """Return the maximum likelihood means and covariances, or raise `SingularCovariance`.

    Every pair of variables must share a row. By default, EM starts from the observed means and variances. After
    `MAX_STEPS` steps, the last estimate is returned with `converged` false.
    """
    rows = patterns.equivalent_rows()
    observed = ~np.isnan(rows.values)
    columns = ColumnMoments.of(rows)
    centred = np.where(observed, rows.values - columns.means, 0)
    variances = rows.each_weight @ centred**2 / columns.weights
    if (constant := is_constant(variances, columns.means)).any():
        raise SingularCovariance(np.flatnonzero(constant)[:1])
    units = np.sqrt(variances)
    squared_units = np.outer(units, units)
    data = _StandardizedRows(
        centred / units, observed, rows.each_weight / rows.each_weight.sum(), list(pattern_batches(~observed))
    )

    start = start or EmEstimate(columns.means, np.diag(variances))
    last = _iterate(data, np.vstack([(start.means - columns.means) / units, start.covariance / squared_units]))
    return EmEstimate(columns.means + last.end[0] * units, last.end[1:] * squared_units, last.converged)


def with_expectations(values: Array, means: Array, covariance: Array) -> Array:
    """Return n × p values with each NaN replaced by its expectation. A row with no value stays as it is."""
    missing = np.isnan(values)
    # In standard units, the inverses do not suffer from variables of very different sizes.
    units = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(units, units)
    centred = np.where(missing, 0, (values - means) / units)
    completed = expectation_step(centred, np.ones(len(values)), list(pattern_batches(missing)), correlation).completed
    return np.where(missing & ~missing.all(axis=1, keepdims=True), completed * units + means, values)


def pattern_batches(missing: Array) -> Iterator[PatternBatch]:
    """Yield batches of the rows that are partly missing and partly observed, given the n × p mask of missing values."""
    size = missing.shape[1]
    order, starts, counts = _sort_by_pattern(missing)
    masks = missing[order[starts]]
    shapes = masks.sum(axis=1) + (size + 1) * counts
    for shape in np.unique(shapes):
        count, missing_count = divmod(int(shape), size + 1)
        side = min(missing_count, size - missing_count)
        if side == 0:
            continue
        lists_missing = side == missing_count
        same_shape = np.flatnonzero(shapes == shape)
        step = max(1, _BATCH_VALUES // side**2)
        for part in np.split(same_shape, range(step, len(same_shape), step)):
            columns = np.nonzero(masks[part] == lists_missing)[1].reshape(-1, side)
            yield PatternBatch(order[starts[part, None] + np.arange(count)], columns, lists_missing)


def expectation_step(
    centred: Array, weights: Array, batches: Sequence[PatternBatch], covariance: Array
) -> Expectations:
    """Return the conditional moments of the missing values m of each row, given its observed values o.

    The n × p rows are centred, have 0 for a missing value, and have at least one observed value each. With covariances
    Σ and precision K = Σ⁻¹, there are two formulas for each moment (Anderson 2003, section 2.5):

        expectation   Σₘₒ·Σₒₒ⁻¹·xₒ = −Kₘₘ⁻¹·Kₘₒ·xₒ
        covariance    Σₘₘ − Σₘₒ·Σₒₒ⁻¹·Σₒₘ = Kₘₘ⁻¹

    Each pattern uses the formulas that invert the smaller block, and blocks of one size are inverted together.
    """
    size = len(covariance)
    (precision,), (log_determinant,) = _invert_blocks(covariance[None])
    precision_products = centred @ precision
    completed = centred.copy()
    # The sums of the inverses of Kₘₘ and of Σₒₒ, and the total weight of the rows that use Σₒₒ.
    of_missing, of_observed = np.zeros((2, size * size))
    observed_weight = 0.0
    log_determinants = 0.0
    for batch in batches:
        # These are the positions of the u × b × b blocks in a flattened p × p matrix.
        positions = batch.columns[:, :, None] * size + batch.columns[:, None, :]
        blocks = (precision if batch.lists_missing else covariance).take(positions)
        inverses, logarithms = _invert_blocks(blocks)
        totals = weights[batch.rows].sum(axis=1)
        log_determinants += totals @ logarithms
        sums = np.bincount(positions.ravel(), (inverses * totals[:, None, None]).ravel(), size * size)
        if batch.lists_missing:
            completed[batch.cells] = -precision_products[batch.cells] @ inverses
            of_missing += sums
        else:
            completed[batch.rows] = _predict_rows(batch, centred[batch.cells] @ inverses, covariance)
            of_observed += sums
            observed_weight += totals.sum()
    uncertainty = of_missing.reshape(size, size)
    if observed_weight:
        uncertainty += observed_weight * covariance - covariance @ of_observed.reshape(size, size) @ covariance
    # For the rows that use Kₘₘ, |Σₒₒ| = |Σ|·|Kₘₘ|.
    log_determinants += (weights.sum() - observed_weight) * log_determinant
    return Expectations(completed, uncertainty, float(log_determinants))


class _Step(NamedTuple):
    """One step of EM from `start` to `end`. Each is a (p + 1) × p array: the means above the covariances."""

    start: Array
    end: Array
    # At the start: −2 log L for each unit of weight, less a constant.
    deviance: float
    # The relative error that rounding may have caused in any result.
    rounding: float
    converged: bool


@dataclass(frozen=True)
class _StandardizedRows:
    """The rows that EM iterates over, in standard units and batched by pattern."""

    values: Array  # n × p in standard units, with 0 for a missing value
    observed: Array  # n × p
    weights: Array  # n, adding up to 1
    batches: Sequence[PatternBatch]

    def step(self, point: Array) -> _Step:
        """Return one step of EM from this point. Raise `SingularCovariance` unless it is positive definite."""
        means, covariance = point[0], point[1:]
        values, vectors = np.linalg.eigh(covariance)
        if values[0] <= _SINGULAR * values[-1]:
            raise SingularCovariance(_dominant_variables(vectors[:, 0]))
        expected = expectation_step((self.values - means) * self.observed, self.weights, self.batches, covariance)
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


def _iterate(data: _StandardizedRows, point: Array) -> _Step:
    """Return the last step of accelerated EM from this point, on convergence or at the limit of steps."""
    steps = deque([data.step(point)], maxlen=_ANDERSON_MEMORY)
    for _ in range(MAX_STEPS - 1):
        if steps[-1].converged:
            break
        steps.append(_accelerated_step(data, steps) or data.step(steps[-1].end))
    return steps[-1]


def _accelerated_step(data: _StandardizedRows, steps: Sequence[_Step]) -> _Step | None:
    """Return an EM step that starts from Anderson's extrapolation of the earlier steps, or None if that fails.

    The extrapolation combines the steps' results with the weights under which their changes (result less start) come
    closest to cancelling. It fails with fewer than two steps, at a singular covariance, or if the likelihood falls.
    """
    if len(steps) < 2:
        return None
    last = steps[-1]
    ends = np.array([step.end for step in steps])
    moves = np.array([(step.end - step.start).ravel() for step in steps])
    shares = np.linalg.lstsq(np.diff(moves, axis=0).T, moves[-1], rcond=None)[0]
    try:
        accelerated = data.step(last.end - np.tensordot(shares, np.diff(ends, axis=0), axes=1))
    except SingularCovariance:
        return None
    return accelerated if accelerated.deviance <= last.deviance + last.rounding else None


def _dominant_variables(direction: Array) -> Array:
    """Return the positions of the entries that exceed 1% of the largest in size, largest first."""
    sizes = np.abs(direction)
    order = np.argsort(-sizes.round(6), kind="stable")
    return order[sizes[order] > sizes.max() / 100]


def _sort_by_pattern(missing: Array) -> tuple[Array, Array, Array]:
    """Return an order that puts equal rows of an n × p mask together, and the start and length of each run."""
    packed = np.ascontiguousarray(np.packbits(missing, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    order = np.argsort(keys, kind="stable")
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    return order, starts, counts


def _sigma_points(missing: Array, moments: Moments) -> Rows:
    """Return 2r rows with the given moments and pattern of missing values (Julier and Uhlmann 1997).

    They are mean ± √(r/n)·root for the r rows of the scatter's square root, and each has the weight n/2r.
    """
    # Taking the root leaves rounding in a constant variable, which must stay constant.
    root = moments.total.root * (moments.total.diagonal > 0)
    steps = root * np.sqrt(len(root) / moments.n)
    values = np.full((2 * len(root), len(missing)), np.nan)
    values[:, ~missing] = moments.mean + np.vstack([steps, -steps])
    return Rows(values, True, np.full(len(values), moments.n / len(values)))


def _invert_blocks(blocks: Array) -> tuple[Array, Array]:
    """Return the inverses and log determinants of u × b × b positive definite blocks, from Cholesky's factors L.

    NumPy has no triangular solver for a stack, so L⁻¹ is found a row at a time, in all the blocks at once.
    """
    lower = np.linalg.cholesky(blocks)
    diagonals = lower.diagonal(axis1=1, axis2=2)
    slopes = lower / -diagonals[:, :, None]
    inverse_lower = np.zeros_like(lower)
    for at in range(blocks.shape[1]):
        inverse_lower[:, at : at + 1, :at] = slopes[:, at : at + 1, :at] @ inverse_lower[:, :at, :at]
        inverse_lower[:, at, at] = 1 / diagonals[:, at]
    return inverse_lower.transpose(0, 2, 1) @ inverse_lower, 2 * np.log(diagonals).sum(axis=1)


def _predict_rows(batch: PatternBatch, solved: Array, covariance: Array) -> Array:
    """Return the u × c × p expectations of whole rows, given the u × c × b values of Σₒₒ⁻¹·xₒ."""
    padded = np.zeros((*batch.rows.shape, len(covariance)))
    np.put_along_axis(padded, batch.columns[:, None, :], solved, axis=2)
    return (padded.reshape(-1, len(covariance)) @ covariance).reshape(padded.shape)
