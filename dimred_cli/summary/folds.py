"""Which fold a row is in. That depends on the seed and the row's values or group, never on threads or pieces."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import accumulate

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.frozen import frozen
from dimred_cli.core.limits import MAX_REFITS
from dimred_cli.stats.moments.hashing import row_hashes, scrambled
from dimred_cli.stats.moments.rows import Rows

# With more distinct rows or groups than this, hashing alone fills the folds evenly enough.
_MOST_BALANCED = 5_000

# A hash and a class label.
Unit = tuple[int, str]
# Gives each row of a block its fold.
Assign = Callable[[Rows], Array]


@frozen
class Units:
    """The rows and the weight in each unit. `rows` is None once there are more than `most` units."""

    most: int
    rows: Counter[Unit] | None
    weights: Counter[Unit]

    def __add__(self, other: "Units") -> "Units":
        if self.rows is not None and other.rows is not None:
            rows = self.rows + other.rows
            if len(rows) <= self.most:
                return Units(self.most, rows, self.weights + other.weights)
        return Units(self.most, None, Counter())


@frozen
class Folds:
    # None for one fold for each row or group, until those have been counted.
    count: int | None
    # One for each variable's name.
    salts: Array
    seed: int
    # Set where the units were few enough to be shared out evenly.
    by_hash: Mapping[int, int] | None = None
    # Set where equal rows must be split: the fold of each unit's first row.
    dealt: Mapping[Unit, int] | None = None

    @property
    def is_balanced(self) -> bool:
        return self.by_hash is not None or self.dealt is not None

    @property
    def needs_order(self) -> bool:
        """Whether blocks must be assigned one after another, in the input's order."""
        return self.dealt is not None

    def assigner(self) -> Assign:
        """For one pass over the rows."""
        return self._by_hash if self.dealt is None else _Dealer(self, self.dealt)

    def _hashes(self, rows: Rows) -> Array:
        keys = row_hashes(rows.values, self.salts) if rows.groups is None else rows.groups
        return scrambled(keys + scrambled(np.array([self.seed + 1], dtype=np.uint64)))

    def _by_hash(self, rows: Rows) -> Array:
        assert self.count
        if self.by_hash is None:
            return (self._hashes(rows) % np.uint64(self.count)).astype(int)
        return np.array([self.by_hash[key] for key in self._hashes(rows).tolist()], dtype=int)

    def unit_of_each(self, rows: Rows) -> list[Unit]:
        hashes = self._hashes(rows).tolist()
        if rows.classes is None:
            return [(key, "") for key in hashes]
        return [(key, rows.labels[code]) for key, code in zip(hashes, rows.classes.tolist())]

    def units(self, rows: Rows) -> Units:
        most = _MOST_BALANCED if self.count else MAX_REFITS
        units = self.unit_of_each(rows)
        counts = Counter(units)
        if len(counts) > most:
            return Units(most, None, Counter())
        if rows.weights is None:
            return Units(most, counts, counts)
        weights = Counter[Unit]()
        for unit, weight in zip(units, rows.weights.tolist()):
            weights[unit] += weight
        return Units(most, counts, weights)

    def balanced(self, units: Units, grouped: bool) -> "Folds":
        """Even folds, with each class spread over them. There may be fewer than were asked for."""
        too_many = units.rows is None or (not grouped and units.rows.total() > MAX_REFITS)
        if too_many and not self.count:
            raise Unavailable(f"--cv loo would take over {MAX_REFITS:,} refits here, which is the limit. Use --cv 10.")
        if units.rows is None:
            return self
        available = len({key for key, _ in units.rows}) if grouped else units.rows.total()
        if available < 2:
            raise Unavailable(f"Cross-validation needs at least two {'groups in --cv-group' if grouped else 'rows'}.")
        count = min(self.count or available, available)
        if grouped or self.count:
            by_hash, sound = _shared_out(units.weights, count)
            if grouped or sound:
                return replace(self, count=count, by_hash=by_hash)
        order = sorted(units.rows, key=lambda unit: unit[::-1])
        starts = accumulate((units.rows[unit] for unit in order), initial=0)
        return replace(self, count=count, dealt=dict(zip(order, starts)))


class _Dealer:
    """Deals each unit's rows to successive folds, and so remembers what it has dealt."""

    def __init__(self, folds: Folds, first_folds: Mapping[Unit, int]) -> None:
        self._folds = folds
        self._next = dict(first_folds)

    def __call__(self, rows: Rows) -> Array:
        assert self._folds.count
        folds = []
        for unit in self._folds.unit_of_each(rows):
            folds.append(self._next[unit] % self._folds.count)
            self._next[unit] += 1
        return np.array(folds, dtype=int)


def _shared_out(weights: Counter[Unit], count: int) -> tuple[dict[int, int], bool]:
    """Each hash goes where its class is scarcest. Also whether the folds are even and leave every class in training."""
    members = defaultdict(list)
    for (key, label), weight in sorted(weights.items()):
        members[key].append((weight, label))
    sizes = {key: sum(weight for weight, _ in parts) for key, parts in members.items()}
    main_class = {key: max(parts)[1] for key, parts in members.items()}
    totals = np.zeros(count)
    by_class = defaultdict[str, Array](lambda: np.zeros(count))
    by_hash = {}
    for key in sorted(members, key=lambda key: (-sizes[key], main_class[key], key)):
        fold = int(np.lexsort((totals, by_class[main_class[key]], totals > 0))[0])
        by_hash[key] = fold
        totals[fold] += sizes[key]
        for weight, label in members[key]:
            by_class[label][fold] += weight
    trained = all(np.count_nonzero(shares) > 1 or shares.sum() <= 1 for shares in by_class.values())
    even = totals.min() > 0 and np.ptp(totals) <= max(1, totals.mean() / 2)
    return by_hash, bool(trained and even)
