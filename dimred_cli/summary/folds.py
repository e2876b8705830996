"""Which fold a row is in. That depends on the seed and the row's values or group, never on threads or pieces.

So equal rows stay together, and a frequency weight acts as its copies would.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.limits import MAX_REFITS
from dimred_cli.stats.rows import Rows, row_hashes, scrambled

# With more distinct rows or groups than this, hashing alone fills the folds evenly enough.
_MAX_BALANCED = 5_000

# A hash and a class label.
Unit = tuple[int, str]


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Folds:
    # None for one fold for each row or group, until those have been counted.
    count: int | None
    # One for each variable's name.
    salts: Array
    seed: int
    # Set where the units were few enough to be shared out evenly.
    by_unit: Mapping[Unit, int] | None = None
    # Whether each row is a fold. The folds of a unit's further copies follow its own, and are just like it.
    single_rows: bool = False

    @property
    def are_filled_at_once(self) -> bool:
        """Whether the first pass fills them. A very wide table is likely to be balanced, and would be held in vain."""
        return bool(self.count) and len(self.salts) <= _MAX_BALANCED

    def of(self, rows: Rows) -> Array:
        """Each row's fold."""
        assert self.count
        if self.by_unit is None:
            return (self._hashes(rows) % np.uint64(self.count)).astype(int)
        return np.array([self.by_unit[unit] for unit in self._unit_of_each(rows)], dtype=int)

    def _hashes(self, rows: Rows) -> Array:
        keys = row_hashes(rows.values, self.salts) if rows.groups is None else rows.groups
        if self.single_rows and rows.outcome is not None:
            keys = keys + row_hashes(rows.outcome[:, None], np.zeros(1, dtype=np.uint64))
        return scrambled(keys + scrambled(np.array([self.seed + 1], dtype=np.uint64)))

    def _unit_of_each(self, rows: Rows) -> list[Unit]:
        hashes = self._hashes(rows).tolist()
        if rows.classes is None:
            return [(key, "") for key in hashes]
        return [(key, rows.labels[code]) for key, code in zip(hashes, rows.classes.tolist())]

    def units(self, rows: Rows) -> Units:
        most = _MAX_BALANCED if self.count else MAX_REFITS
        units = self._unit_of_each(rows)
        counts = Counter(units)
        if len(counts) > most:
            return Units(most, None, Counter())
        if rows.weights is None:
            return Units(most, counts, counts)
        weights = Counter[Unit]()
        for unit, weight in zip(units, rows.weights.tolist()):
            weights[unit] += weight
        return Units(most, counts, weights)

    def shared_out(self, units: Units, noun: str) -> "Folds":
        """Even folds of whole units, with each class spread over them. There may be fewer than were asked for."""
        if units.rows is None and not self.count:
            raise _too_many_refits()
        if units.rows is None:
            return self
        available = len({key for key, _ in units.rows})
        if available < 2:
            raise Unavailable(f"Cross-validation needs at least two {noun}.")
        count = min(self.count or available, available)
        return replace(self, count=count, by_unit=_where_scarcest(units.weights, count))

    def one_for_each_row(self, units: Units) -> "Folds":
        if units.rows is None or units.rows.total() > MAX_REFITS:
            raise _too_many_refits()
        if units.rows.total() < 2:
            raise Unavailable("Cross-validation needs at least two rows.")
        order = sorted(units.rows, key=lambda unit: unit[::-1])
        firsts = accumulate((units.rows[unit] for unit in order), initial=0)
        return replace(self, count=units.rows.total(), by_unit=dict(zip(order, firsts)))


def _too_many_refits() -> Unavailable:
    return Unavailable(f"--cv loo would take over {MAX_REFITS:,} refits here, which is the limit. Use --cv 10.")


def _where_scarcest(weights: Counter[Unit], count: int) -> dict[Unit, int]:
    """Each hash, the heaviest first, goes to an empty fold or else to the one with least of its class."""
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
