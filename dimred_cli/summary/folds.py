"""The folds of cross-validation.

A row's fold depends on the seed and on a hash of the row's values or of its --cv-group, and never on its position. So
equal rows share a fold, a frequency weight acts as its copies would, and the number of threads changes nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Literal, TypeVar

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.limits import MAX_REFITS
from dimred_cli.core.merging import ByKey, add_both, training_sets, tree_sum
from dimred_cli.core.options import Options
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.process import return_freed_memory
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows, positions_by_key, row_hashes, scrambled, stacked
from dimred_cli.summary.passes import RowSet
from dimred_cli.summary.preprocessing import Preprocessor
from dimred_cli.summary.schema import Schema
from dimred_cli.summary.statistics import ColumnStatistics, Statistics

# With more distinct rows or groups than this, hashing alone fills the folds evenly enough.
_MAX_BALANCED = 5_000
_NOTABLE_SHARE_OF_COPIES = 0.1
# With more distinct rows than this for each variable, a fit cannot overfit to single rows.
_ROWS_FOR_EACH_VARIABLE = 20
_BITS_IN_A_MEASUREMENT = 10
_TOO_MANY_REFITS = f"--cv loo would take over {MAX_REFITS:,} refits here, which is the limit. Use --cv 10."

# The rows that are split: all that are complete or can be imputed, or those that also have a target.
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
    # Whether incomplete rows go into the folds too, to be imputed from each training set.
    imputes: bool
    # Each unit's fold, if the units were few enough to be shared out evenly.
    by_unit: Mapping[Unit, int] | None = None

    @classmethod
    def by_hash(cls, which_rows: FoldRows, schema: Schema, options: Options) -> "FoldAssignment":
        """Return the assignment by hash alone, which needs no knowledge of the other rows."""
        single_rows = options.fold_count is None and schema.cv_group is None
        return cls(which_rows, options.fold_count, schema.salts, options.seed, single_rows, options.imputes)

    @property
    def is_filled_at_once(self) -> bool:
        """Return whether the first pass sums each fold. A very wide table has few rows, so `balance_folds` does it."""
        return bool(self.count) and len(self.salts) <= _MAX_BALANCED

    def select(self, rows: Rows) -> Rows:
        """Return the rows that go into folds: the usable ones, which must have a target if `which_rows` says so."""
        rows = rows.where(rows.has_target) if self.which_rows == "labelled" else rows.without_target()
        return rows.with_any_value() if self.imputes else rows.complete()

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
        keys = rows.hashes(self.salts) if rows.fold_keys is None else rows.fold_keys
        if self.single_rows and rows.outcome is not None:
            keys = keys + row_hashes(rows.outcome[:, None], np.zeros(1, dtype=np.uint64))
        return scrambled(keys + scrambled(np.array([self.seed + 1], dtype=np.uint64)))


@dataclass(frozen=True)
class HashedFolds:
    """What the first pass keeps for cross-validation: each hashed fold's statistics, and the units if they are few."""

    assignment: FoldAssignment
    statistics: ByKey[int, Statistics]
    # The number of observations in each unit, or None once there are too many units to balance.
    unit_sizes: Counter[Unit] | None

    @classmethod
    def of(cls, rows: Rows, assignment: FoldAssignment, options: Options) -> "HashedFolds":
        """Return the folds of one batch."""
        statistics = _fold_statistics(assignment, options, rows) if assignment.is_filled_at_once else ByKey()
        rows = assignment.select(rows)
        units = assignment.units(rows)
        sizes = Counter(units)
        if len(sizes) > _max_units(assignment):
            return cls(assignment, statistics, None)
        # A row is one observation whatever its sampling weight, so the folds must not depend on those weights.
        if options.weights:
            sizes = Counter()
            for unit, weight in zip(units, rows.each_weight.tolist()):
                sizes[unit] += int(weight)
        return cls(assignment, statistics, sizes)

    def __add__(self, other: "HashedFolds") -> "HashedFolds":
        sizes = add_both(self.unit_sizes, other.unit_sizes)
        is_few = len(sizes or ()) <= _max_units(self.assignment)
        return HashedFolds(self.assignment, self.statistics + other.statistics, sizes if is_few else None)

    def leaves_single_rows(self, columns: ColumnStatistics, category_counts: Sequence[int]) -> bool:
        """Return whether leave-one-out leaves out one row at a time, as other programs do.

        It leaves out equal rows together instead if so many rows are copies that it would test on training rows.
        `category_counts` has the number of categories in each categorical variable.
        """
        if not self.assignment.single_rows or not self.unit_sizes:
            return self.assignment.single_rows
        rows = self.unit_sizes.total()
        distinct = len(self.unit_sizes)
        bits = np.where(columns.is_rating, np.log2(columns.high - columns.low + 1), _BITS_IN_A_MEASUREMENT)
        bits = bits[: len(bits) - len(category_counts)]
        could_mislead = rows - distinct >= _NOTABLE_SHARE_OF_COPIES * rows
        can_be_learnt = distinct <= _ROWS_FOR_EACH_VARIABLE * (len(bits) + sum(category_counts))
        # Two of n rows are likely to agree among n² possible ones. The margin allows for correlation and skew.
        repeats_by_chance = bits.sum() + np.log2(category_counts).sum() < 2 * np.log2(rows) + _BITS_IN_A_MEASUREMENT
        return bool(not (could_mislead and can_be_learnt) or repeats_by_chance)


@dataclass(frozen=True)
class Folds:
    """Two or more folds that are ready for fitting."""

    assignment: FoldAssignment
    # By the folds' numbers, in order. A fold without rows is absent.
    statistics: Mapping[int, Statistics]
    schema: Schema
    options: Options
    # The preprocessor of all the rows.
    whole: Preprocessor

    @cached_property
    def moments(self) -> list[Moments]:
        """Return each fold's moments under the preprocessor of all the rows, for counts and checks but not for fits."""
        return [self._moments(self.whole, part) for part in self.statistics.values()]

    @property
    def sizes(self) -> Array:
        """Return the total weight of each fold."""
        return np.array([part.n for part in self.moments])

    def map(self, work: Callable[[Moments, Moments], Output], executor: Executor) -> list[Output]:
        """Return `work(training, test)` for each fold, on moments preprocessed as fitted to the training rows alone."""

        def on_fold(preprocessor: Preprocessor, training: Moments, test: Statistics) -> Output:
            return work(training, self._moments(preprocessor, test))

        return self._on_each_fold(on_fold, executor)

    def fit(self, work: Callable[[Preprocessor, Moments], Output], executor: Executor) -> dict[int, Output]:
        """Return `work(preprocessor, training)` by fold number, given each training set's preprocessor and moments."""
        fitted = self._on_each_fold(lambda preprocessor, training, _: work(preprocessor, training), executor)
        return dict(zip(self.statistics, fitted))

    def halves(self) -> list[Moments]:
        """Return the moments of the odd and of the even folds, each half preprocessed by its own statistics."""
        halves = (tree_sum(list(self.statistics.values())[first::2]) for first in (0, 1))
        return [self._moments(Preprocessor.fit(half, self.schema, self.options, self.whole), half) for half in halves]

    def _on_each_fold(
        self, work: Callable[[Preprocessor, Moments, Statistics], Output], executor: Executor
    ) -> list[Output]:
        """Return a list of `work(preprocessor, training, test)`, with one entry for each fold.

        The preprocessor is fitted to the training set, `training` is that set's preprocessed moments, and `test` is the
        statistics of the held-out rows as they were read.
        """

        def on_fold(pair: tuple[Statistics, Statistics]) -> Output:
            training, test = pair
            preprocessor = Preprocessor.fit(training, self.schema, self.options, self.whole)
            return work(preprocessor, self._moments(preprocessor, training), test)

        parts = list(self.statistics.values())
        p = max(len(self.whole.variables(self.schema)), len(self.schema.columns))
        bytes_each = 50 * p * min(p, sum(moments.rows for moments in self._raw_moments))
        return list(executor.map(on_fold, zip(training_sets(parts), parts), "Cross-validating", len(parts), bytes_each))

    def _moments(self, preprocessor: Preprocessor, statistics: Statistics) -> Moments:
        """Return the preprocessed moments of some folds, with any sampling weights on the scale of the effective n."""
        return preprocessor.moments(statistics).reweighted(self._weight_scale)

    @cached_property
    def _raw_moments(self) -> list[Moments]:
        """Return the moments of every fold's complete and incomplete rows before preprocessing, as one list.

        Only their row counts and weights are used.
        """
        return [joint.moments for part in self.statistics.values() for joint in part.parts]

    @cached_property
    def _weight_scale(self) -> float:
        """Return the factor that makes sampling weights add up to the effective n of all the folds together."""
        if not self.schema.sampling_weights:
            return 1
        return sum(part.n for part in self._raw_moments) / sum(part.squared_weights for part in self._raw_moments)


def balance_folds(
    hashed: HashedFolds, rows: RowSet, one_row_at_a_time: bool, schema: Schema, options: Options
) -> tuple[FoldAssignment, dict[int, Statistics]]:
    """Return folds as even in size as the rows allow, with their statistics, or raise Unavailable if there are none.

    Many distinct rows or groups fall evenly by their hashes. Few are shared out, which takes another pass, and gives
    fewer folds than --cv asks for if they cannot fill that many.
    """
    assignment = hashed.assignment
    if hashed.unit_sizes is None:
        if not assignment.count:
            raise Unavailable(_TOO_MANY_REFITS)
    elif one_row_at_a_time:
        assignment = _one_fold_for_each_row(assignment, hashed.unit_sizes)
    else:
        available = len({key for key, _ in hashed.unit_sizes})
        if available < 2:
            noun = "groups in --cv-group" if schema.cv_group else "distinct rows"
            raise Unavailable(f"Cross-validation needs at least two {noun}.")
        count = min(assignment.count or available, available)
        assignment = replace(assignment, count=count, by_unit=_share_out(hashed.unit_sizes, count))

    statistics: Mapping[int, Statistics] = hashed.statistics
    if assignment.by_unit is not None or not assignment.is_filled_at_once:
        is_wide = len(hashed.unit_sizes or schema.variables) < len(schema.variables)
        statistics = _sum_folds(assignment, rows, options, is_wide, one_row_at_a_time)
    if len(statistics) < 2:
        raise Unavailable("The rows fill only one fold.")
    return assignment, dict(sorted(statistics.items()))


def _max_units(assignment: FoldAssignment) -> int:
    """Return the most distinct rows or groups that are counted one by one. Beyond that, hashes alone give the folds."""
    return _MAX_BALANCED if assignment.count else MAX_REFITS


def _rows_by_fold(assignment: FoldAssignment, rows: Rows) -> ByKey[int, list[Rows]]:
    """Return one batch's rows in each fold."""
    rows = assignment.select(rows)
    return ByKey({fold: [rows.at(positions)] for fold, positions in assignment.split(rows).items()})


def _fold_statistics(assignment: FoldAssignment, options: Options, rows: Rows) -> ByKey[int, Statistics]:
    """Return the statistics of one batch's rows in each fold."""
    return ByKey({fold: Statistics.of(part, options) for fold, [part] in _rows_by_fold(assignment, rows).items()})


def _sum_folds(
    assignment: FoldAssignment, rows: RowSet, options: Options, is_wide: bool, one_row_at_a_time: bool
) -> dict[int, Statistics]:
    """Return the statistics of each fold, from one pass. `is_wide` says that there are fewer rows than variables."""
    if not (is_wide or one_row_at_a_time):
        return rows.collect(partial(_fold_statistics, assignment, options), "Filling the folds")
    # The moments of wide rows would gain a row for each class, fold and batch, so the rows are gathered first.
    by_fold = rows.collect(partial(_rows_by_fold, assignment), "Filling the folds")
    statistics: dict[int, Statistics] = {}
    for fold in list(by_fold):
        # Each fold's rows are given up as its statistics are made, so that the table is not held twice.
        own = stacked(by_fold.pop(fold))
        if one_row_at_a_time:
            single = Statistics.of(replace(own.at(np.arange(1)), weights=None), options)
            statistics |= dict.fromkeys(range(fold, fold + round(own.each_weight.sum())), single)
        else:
            statistics[fold] = Statistics.of(own, options)
        if is_wide:
            return_freed_memory()
    return statistics


def _one_fold_for_each_row(assignment: FoldAssignment, unit_sizes: Counter[Unit]) -> FoldAssignment:
    """Return the leave-one-out assignment, or raise Unavailable for one row or for more than `MAX_REFITS`."""
    if unit_sizes.total() > MAX_REFITS:
        raise Unavailable(_TOO_MANY_REFITS)
    if unit_sizes.total() < 2:
        raise Unavailable("Cross-validation needs at least two rows.")
    order = sorted(unit_sizes, key=lambda unit: unit[::-1])
    first_folds = accumulate((unit_sizes[unit] for unit in order), initial=0)
    return replace(assignment, count=unit_sizes.total(), by_unit=dict(zip(order, first_folds)))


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
