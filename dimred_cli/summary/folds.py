"""The folds of cross-validation.

A row's fold depends on the seed and on a hash of the row's values or of its --cv-group, and never on its position. So
equal rows share a fold, a frequency weight acts as its copies would, and the number of threads changes nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Literal, TypeVar

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.limits import MAX_REFITS
from dimred_cli.core.options import Options
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.process import return_freed_memory
from dimred_cli.stats.moments import Moments, training_sets, tree_sum
from dimred_cli.stats.regression import JointMoments
from dimred_cli.stats.rows import Rows, positions_by_key, row_hashes, scrambled, stacked_with_targets, text_hashes
from dimred_cli.stats.scatter import Scatter
from dimred_cli.summary.passes import RowSet
from dimred_cli.summary.preprocessing import Preprocessor
from dimred_cli.summary.schema import Schema
from dimred_cli.summary.statistics import ByKey, ColumnStatistics, Statistics

# With more distinct rows or groups than this, hashing alone fills the folds evenly enough.
_MAX_BALANCED = 5_000
_NOTABLE_SHARE_OF_COPIES = 0.1
# With more distinct rows than this for each variable, a fit cannot learn single rows by heart.
_ROWS_FOR_EACH_VARIABLE = 20
_BITS_IN_A_MEASUREMENT = 10

# The rows that are split: all the complete rows, or those that also have a target.
FoldRows = Literal["complete", "labelled"]
# What stays together in one fold: the hash of a distinct row or of a group, with a class label.
Unit = tuple[int, str]
Output = TypeVar("Output")


@dataclass(frozen=True)
class FoldAssignment:
    """The rule that gives each row its fold."""

    which_rows: FoldRows
    # None for leave-one-out, until the rows or groups have been counted.
    count: int | None
    # A hash of each variable's name.
    salts: Array
    seed: int
    # Whether each row is a fold. The folds of a row's further copies follow its own, and are just like it.
    single_rows: bool
    # Each unit's fold, if the units were few enough to be shared out evenly.
    by_unit: Mapping[Unit, int] | None = None

    @classmethod
    def by_hash(cls, which_rows: FoldRows, schema: Schema, options: Options) -> "FoldAssignment":
        """Return the assignment by hash alone, which needs no knowledge of the other rows."""
        single_rows = options.fold_count is None and schema.cv_group is None
        return cls(which_rows, options.fold_count, text_hashes(schema.variables), options.seed, single_rows)

    @property
    def is_filled_at_once(self) -> bool:
        """Return whether the first pass sums each fold. A very wide table has few rows, so its folds will be redone."""
        return bool(self.count) and len(self.salts) <= _MAX_BALANCED

    def select(self, rows: Rows) -> Rows:
        """Return the rows that go into folds: the complete ones, which must have a target if `which_rows` says so."""
        return rows.labelled() if self.which_rows == "labelled" else rows.without_target().complete()

    def split(self, rows: Rows) -> dict[int, Array]:
        """Return the positions of the rows in each fold, for rows that `select` has chosen."""
        assert self.count
        if self.by_unit is None:
            folds = (self._hashes(rows) % np.uint64(self.count)).astype(int)
        else:
            folds = np.array([self.by_unit[unit] for unit in self.units(rows)], dtype=int)
        return dict(positions_by_key(folds))

    def units(self, rows: Rows) -> list[Unit]:
        """Return each row's `Unit`: the hash of its values or of its --cv-group, with its class label or ""."""
        hashes = self._hashes(rows).tolist()
        if rows.classes is None:
            return [(key, "") for key in hashes]
        return [(key, rows.labels[code]) for key, code in zip(hashes, rows.classes.tolist())]

    def _hashes(self, rows: Rows) -> Array:
        """Return the seeded hash of each row's values, or of its group."""
        keys = row_hashes(rows.values, self.salts) if rows.fold_keys is None else rows.fold_keys
        if self.single_rows and rows.outcome is not None:
            keys = keys + row_hashes(rows.outcome[:, None], np.zeros(1, dtype=np.uint64))
        return scrambled(keys + scrambled(np.array([self.seed + 1], dtype=np.uint64)))


@dataclass(frozen=True)
class HashedFolds:
    """What the first pass keeps for cross-validation: each hashed fold's statistics, and the units if they are few."""

    assignment: FoldAssignment
    statistics: ByKey[int, Statistics]
    # The number of rows and the weight in each unit. Both are None once there are too many units to balance.
    unit_rows: Counter[Unit] | None
    unit_weights: Counter[Unit] | None

    @classmethod
    def of(cls, rows: Rows, assignment: FoldAssignment, options: Options) -> "HashedFolds":
        """Return the folds of one batch."""
        statistics = _fold_statistics(assignment, options, rows) if assignment.is_filled_at_once else ByKey()
        rows = assignment.select(rows)
        units = assignment.units(rows)
        counts = weights = Counter(units)
        if len(counts) > _max_units(assignment):
            return cls(assignment, statistics, None, None)
        # A row is one observation whatever its sampling weight, so the folds must not depend on those weights.
        if options.weights:
            weights = Counter()
            for unit, weight in zip(units, rows.each_weight.tolist()):
                weights[unit] += weight
        return cls(assignment, statistics, counts, weights)

    def __add__(self, other: "HashedFolds") -> "HashedFolds":
        total = HashedFolds(self.assignment, self.statistics + other.statistics, None, None)
        if self.unit_rows is None or self.unit_weights is None or other.unit_rows is None or other.unit_weights is None:
            return total
        unit_rows = self.unit_rows + other.unit_rows
        if len(unit_rows) > _max_units(self.assignment):
            return total
        return replace(total, unit_rows=unit_rows, unit_weights=self.unit_weights + other.unit_weights)

    def leaves_single_rows(self, columns: ColumnStatistics) -> bool:
        """Return whether leave-one-out leaves out one row at a time, as other programs do.

        It leaves out equal rows together instead if so many rows are copies that it would test on training rows.
        """
        if not self.assignment.single_rows or not self.unit_rows:
            return self.assignment.single_rows
        rows = self.unit_rows.total()
        distinct = len(self.unit_rows)
        could_mislead = rows - distinct >= _NOTABLE_SHARE_OF_COPIES * rows
        can_be_learnt = distinct <= _ROWS_FOR_EACH_VARIABLE * len(columns.low)
        return not (could_mislead and can_be_learnt) or _may_repeat_by_chance(columns, rows)


@dataclass(frozen=True)
class Folds:
    """Two or more folds that are ready for fitting."""

    assignment: FoldAssignment
    # By the folds' numbers, in order. A fold without rows is absent.
    statistics: Mapping[int, Statistics]
    schema: Schema
    options: Options

    @cached_property
    def moments(self) -> list[Moments]:
        """Return the moments of each fold's rows."""
        return [part.complete.moments.reweighted(self._weight_scale) for part in self.statistics.values()]

    @property
    def sizes(self) -> Array:
        """Return the total weight of each fold."""
        return np.array([part.n for part in self.moments])

    def map(self, work: Callable[[Moments, Moments], Output], executor: Executor) -> list[Output]:
        """Return `work(training, test)` for each fold. Both are preprocessed by what the training rows alone teach."""

        def on_fold(pair: tuple[Statistics, Statistics]) -> Output:
            preprocessor = self._fit_preprocessor(pair[0])
            return work(*(preprocessor.moments(part).reweighted(self._weight_scale) for part in pair))

        parts = list(self.statistics.values())
        p = len(self.schema.variables)
        bytes_each = 50 * p * min(p, sum(part.complete.moments.rows for part in parts))
        return list(executor.map(on_fold, zip(training_sets(parts), parts), "Cross-validating", len(parts), bytes_each))

    def halves(self) -> list[Moments]:
        """Return the moments of the odd and of the even folds, each half preprocessed by its own statistics."""
        halves = (tree_sum(list(self.statistics.values())[first::2]) for first in (0, 1))
        return [self._fit_preprocessor(half).moments(half).reweighted(self._weight_scale) for half in halves]

    def _fit_preprocessor(self, statistics: Statistics) -> Preprocessor:
        """Return the preprocessor that is fitted to one training set's statistics."""
        return Preprocessor.fit(statistics, self.schema.variables, self.options)

    @cached_property
    def _weight_scale(self) -> float:
        """Return the factor that makes sampling weights add up to the effective n of all the folds together."""
        parts = [part.complete.moments for part in self.statistics.values()]
        if not self.schema.sampling_weights:
            return 1
        return sum(part.n for part in parts) / sum(part.squared_weights for part in parts)


def balance_folds(
    hashed: HashedFolds, rows: RowSet, columns: ColumnStatistics, schema: Schema, options: Options
) -> Folds:
    """Return folds as even in size as the rows allow, or raise Unavailable if the rows cannot be split.

    Many distinct rows or groups fall evenly by their hashes. Few are shared out, which takes another pass, and gives
    fewer folds than --cv asks for if they cannot fill that many.
    """
    assignment = hashed.assignment
    one_row_at_a_time = hashed.leaves_single_rows(columns)
    if hashed.unit_rows is None or hashed.unit_weights is None:
        if not assignment.count:
            raise _too_many_refits()
    elif one_row_at_a_time:
        assignment = _one_fold_for_each_row(assignment, hashed.unit_rows)
    else:
        available = len({key for key, _ in hashed.unit_rows})
        if available < 2:
            noun = "groups in --cv-group" if schema.cv_group else "distinct rows"
            raise Unavailable(f"Cross-validation needs at least two {noun}.")
        count = min(assignment.count or available, available)
        assignment = replace(assignment, count=count, by_unit=_share_out(hashed.unit_weights, count))

    statistics: Mapping[int, Statistics] = hashed.statistics
    if assignment.by_unit is not None or not assignment.is_filled_at_once:
        statistics = _sum_folds(assignment, rows, options, is_wide=columns.rows < len(schema.variables))
    if one_row_at_a_time:
        statistics = _one_fold_for_each_copy(statistics)
    if len(statistics) < 2:
        raise Unavailable("The rows fill only one fold.")
    return Folds(assignment, dict(sorted(statistics.items())), schema, options)


def _max_units(assignment: FoldAssignment) -> int:
    """Return the most distinct rows or groups that are counted one by one. Beyond that, hashes alone give the folds."""
    return _MAX_BALANCED if assignment.count else MAX_REFITS


def _too_many_refits() -> Unavailable:
    """Return the error for leave-one-out on more rows or groups than the limit."""
    return Unavailable(f"--cv loo would take over {MAX_REFITS:,} refits here, which is the limit. Use --cv 10.")


def _rows_by_fold(assignment: FoldAssignment, rows: Rows) -> ByKey[int, list[Rows]]:
    """Return one batch's rows in each fold."""
    rows = assignment.select(rows)
    return ByKey({fold: [rows.at(positions)] for fold, positions in assignment.split(rows).items()})


def _fold_statistics(assignment: FoldAssignment, options: Options, rows: Rows) -> ByKey[int, Statistics]:
    """Return the statistics of one batch's rows in each fold."""
    return ByKey({fold: Statistics.of(part, options) for fold, [part] in _rows_by_fold(assignment, rows).items()})


def _sum_folds(assignment: FoldAssignment, rows: RowSet, options: Options, is_wide: bool) -> dict[int, Statistics]:
    """Return the statistics of each fold, from one pass. `is_wide` says that there are fewer rows than variables."""
    if not is_wide:
        return rows.collect(partial(_fold_statistics, assignment, options), "Filling the folds")
    # The moments of wide rows would gain a row for each class, fold and batch, so the rows are gathered first.
    by_fold = rows.collect(partial(_rows_by_fold, assignment), "Filling the folds")
    statistics = {}
    for fold in list(by_fold):
        # Each fold's rows are given up as its statistics are made, so that the table is not held twice.
        statistics[fold] = Statistics.of(stacked_with_targets(by_fold.pop(fold)), options)
        return_freed_memory()
    return statistics


def _one_fold_for_each_row(assignment: FoldAssignment, unit_rows: Counter[Unit]) -> FoldAssignment:
    """Return the leave-one-out assignment, or raise Unavailable for one row or for more than `MAX_REFITS`."""
    if unit_rows.total() > MAX_REFITS:
        raise _too_many_refits()
    if unit_rows.total() < 2:
        raise Unavailable("Cross-validation needs at least two rows.")
    order = sorted(unit_rows, key=lambda unit: unit[::-1])
    first_folds = accumulate((unit_rows[unit] for unit in order), initial=0)
    return replace(assignment, count=unit_rows.total(), by_unit=dict(zip(order, first_folds)))


def _one_fold_for_each_copy(statistics: Mapping[int, Statistics]) -> dict[int, Statistics]:
    """Return the folds with each fold of m equal rows replaced by m folds of one row."""
    singles: dict[int, Statistics] = {}
    for fold, part in statistics.items():
        moments = part.complete.moments
        single = Moments(moments.labels, np.ones(1), moments.means, Scatter(moments.size), rows=1, squared_weights=1)
        singles |= dict.fromkeys(range(fold, fold + moments.rows), Statistics(JointMoments((), single)))
    return singles


def _share_out(weights: Counter[Unit], count: int) -> dict[Unit, int]:
    """Return a fold for each unit, so that the folds are even and each class is spread over them.

    Each hash, the heaviest first, goes to an empty fold, or else to the fold that has least of its main class.
    """
    members = defaultdict(list)
    for (key, label), weight in sorted(weights.items()):
        members[key].append((weight, label))
    sizes = {key: sum(weight for weight, _ in parts) for key, parts in members.items()}
    main_class = {key: max(parts)[1] for key, parts in members.items()}
    totals = np.zeros(count)
    by_class = defaultdict[str, Array](lambda: np.zeros(count))
    by_unit = {}
    for key in sorted(members, key=lambda key: (-sizes[key], main_class[key], key)):
        fold = int(np.lexsort((totals, by_class[main_class[key]], totals > 0))[0])
        totals[fold] += sizes[key]
        for weight, label in members[key]:
            by_class[label][fold] += weight
            by_unit[key, label] = fold
    return by_unit


def _may_repeat_by_chance(columns: ColumnStatistics, rows: int) -> bool:
    """Return whether equal rows are likely among this many, as with a few ratings but not with measurements."""
    bits = np.where(columns.is_rating, np.log2(columns.high - columns.low + 1), _BITS_IN_A_MEASUREMENT).sum()
    # Two of n rows are likely to agree among n² possible ones. The margin allows for correlation and skew.
    return bool(bits < 2 * np.log2(rows) + _BITS_IN_A_MEASUREMENT)
