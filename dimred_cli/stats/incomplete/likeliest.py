"""Maximum likelihood means and covariances of normal rows whose gaps are missing at random.

EM (Dempster, Laird and Rubin 1977; Little and Rubin 2002, section 11.2) is sped up by Anderson's (1965) mixing of its
last steps. A mixture is kept only if it is no less likely than the last point, as in Henderson and Varadhan (2019).
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.incomplete.conditioning import Batch, batches_of, conditioned
from dimred_cli.stats.incomplete.patterns import Patterns
from dimred_cli.stats.moments.pairwise import ColumnMeans
from dimred_cli.stats.moments.pooled import is_constant

MOST_STEPS = 500
STEPS_MIXED = 10
# EM has converged when a step moves nothing by more than this, in units in which the covariance is the identity.
_TOLERANCE = 1e-8
# With an eigenvalue below this share of the largest, too few digits of the inverse are left to go on.
_SINGULAR = 1e-10
_EPSILON = np.finfo(float).eps


class Singular(Unavailable):
    """The likelihood rises without end as some combination of the variables loses all its variance."""

    def __init__(self, positions: Array) -> None:
        super().__init__("The likeliest covariance matrix is singular.")
        # Of the variables that weigh most in that combination, the heaviest first.
        self.positions = positions


@frozen
class Likeliest:
    means: Array  # p
    # Its divisor is n.
    covariance: Array  # p × p
    converged: bool = True


@frozen
class _Step:
    """One step of EM. A point is (p + 1) × p: the means above the covariances."""

    start: Array
    end: Array
    # At the start: −2 log L for each unit of weight, less a constant.
    deviance: float
    # The share of any result that rounding may have spoilt.
    rounding: float
    converged: bool


@frozen
class _Problem:
    values: Array  # n × p in standard units, with 0 for a gap
    seen: Array  # n × p
    weights: Array  # n, adding up to 1
    batches: Sequence[Batch]

    def step(self, point: Array) -> _Step:
        """Raises `Singular` unless the point's covariance is positive definite."""
        means, covariance = point[0], point[1:]
        values, vectors = np.linalg.eigh(covariance)
        if values[0] <= _SINGULAR * values[-1]:
            raise Singular(_heaviest(vectors[:, 0]))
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


def likeliest(patterns: Patterns, start: Likeliest | None = None) -> Likeliest:
    """Return the estimates, or raise `Singular`. Every pair of variables must share a row."""
    rows = patterns.equivalent_rows()
    seen = ~np.isnan(rows.values)
    columns = ColumnMeans.of(rows)
    centred = np.where(seen, rows.values - columns.means, 0)
    variances = rows.each_weight @ centred**2 / columns.weights
    if (constant := is_constant(variances, columns.means)).any():
        raise Singular(np.flatnonzero(constant)[:1])
    units = np.sqrt(variances)
    squared_units = np.outer(units, units)
    problem = _Problem(centred / units, seen, rows.each_weight / rows.each_weight.sum(), list(batches_of(~seen)))

    start = start or Likeliest(columns.means, np.diag(variances))
    last = _climb(problem, np.vstack([(start.means - columns.means) / units, start.covariance / squared_units]))
    return Likeliest(columns.means + last.end[0] * units, last.end[1:] * squared_units, last.converged)


def _climb(problem: _Problem, point: Array) -> _Step:
    steps = deque([problem.step(point)], maxlen=STEPS_MIXED)
    for _ in range(MOST_STEPS - 1):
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
    except Singular:
        return None
    return mixed if mixed.deviance <= last.deviance + last.rounding else None


def _heaviest(direction: Array) -> Array:
    sizes = np.abs(direction)
    order = np.argsort(-sizes.round(6), kind="stable")
    return order[sizes[order] > sizes.max() / 100]
