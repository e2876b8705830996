"""Which fold a row is in. That depends on the seed and the row's values or group, never on threads or pieces."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.limits import MAX_REFITS
from dimred_cli.stats.moments.hashing import row_hashes, scrambled
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.rows import Rows

# With more distinct rows or groups than this, hashing alone fills the folds evenly enough.
_MOST_BALANCED = 5_000

# A hash and a class label.
Unit = tuple[int, str]


@dataclass(frozen=True)
class Units:
    """The rows and the weight in each unit, or None once the units are too many to list."""

    most: int
    rows: Counter[Unit] | None
    weights: Counter[Unit]

    def __add__(self, other: "Units") -> "Units":
        if self.rows is None or other.rows is None or len(rows := self.rows + other.rows) > self.most:
            return Units(self.most, None, Counter())
        return Units(self.most, rows, self.weights + other.weights)


@dataclass(frozen=True)
class Folds:
    # None for one fold for each row or group, until those have been counted.
    count: int | None
    salts: Array
    seed: int
    # Set where the units were few enough to be shared out evenly.
    by_hash: dict[int, int] | None = None
    # Set where equal rows must be split: the fold of each unit's next row. Rows must then arrive in order.
    dealt: dict[Unit, int] | None = field(default=None)

    def hashes(self, rows: Rows) -> Array:
        keys = row_hashes(rows.values, self.salts) if rows.groups is None else rows.groups
        return scrambled(keys + scrambled(np.array([self.seed + 1], dtype=np.uint64)))

    def _units(self, rows: Rows) -> list[Unit]:
        labels = [""] * len(rows) if rows.classes is None else [rows.labels[code] for code in rows.classes.tolist()]
        return list(zip(self.hashes(rows).tolist(), labels))

    def units(self, rows: Rows) -> Units:
        most = _MOST_BALANCED if self.count else MAX_REFITS
        units, weights = self._units(rows), Counter[Unit]()
        if len(counts := Counter(units)) > most:
            return Units(most, None, weights)
        if rows.weights is None:
            return Units(most, counts, counts)
        for unit, weight in zip(units, rows.weights.tolist()):
            weights[unit] += weight
        return Units(most, counts, weights)

    def rewound(self) -> "Folds":
        """A copy for one pass over the rows, since dealing changes it."""
        return self if self.dealt is None else replace(self, dealt=dict(self.dealt))

    def of(self, rows: Rows) -> Array:
        assert self.count
        if self.dealt is not None:
            folds = []
            for unit in self._units(rows):
                folds.append(self.dealt[unit] % self.count)
                self.dealt[unit] += 1
            return np.array(folds, dtype=int)
        if self.by_hash is not None:
            return np.array([self.by_hash[key] for key in self.hashes(rows).tolist()], dtype=int)
        return (self.hashes(rows) % np.uint64(self.count)).astype(int)

    def balanced(self, units: Units, grouped: bool) -> "Folds":
        """Even folds, with each class spread over them. There may be fewer than were asked for."""
        if not self.count and (units.rows is None or (not grouped and units.rows.total() > MAX_REFITS)):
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
        starts = np.cumsum([0, *(units.rows[unit] for unit in order)]).tolist()
        return replace(self, count=count, dealt=dict(zip(order, starts)))


def _shared_out(weights: Counter[Unit], count: int) -> tuple[dict[int, int], bool]:
    """Each hash goes where its class is scarcest. Also whether the folds are even and leave every class in training."""
    members = defaultdict(list)
    for (key, label), weight in sorted(weights.items()):
        members[key].append((weight, label))
    sizes = {key: sum(weight for weight, _ in parts) for key, parts in members.items()}
    totals, by_class = np.zeros(count), defaultdict[str, Array](lambda: np.zeros(count))
    by_hash = {}
    for key in sorted(members, key=lambda key: (-sizes[key], max(members[key])[1], key)):
        by_hash[key] = fold = int(np.lexsort((totals, by_class[max(members[key])[1]], totals > 0))[0])
        totals[fold] += sizes[key]
        for weight, label in members[key]:
            by_class[label][fold] += weight
    trained = all(np.count_nonzero(shares) > 1 or shares.sum() <= 1 for shares in by_class.values())
    return by_hash, bool(trained and totals.min() > 0 and np.ptp(totals) <= max(1, totals.mean() / 2))


@dataclass(frozen=True)
class FoldMoments:
    parts: dict[int, Moments]

    @classmethod
    def of(cls, folds: Folds, rows: Rows) -> "FoldMoments":
        return cls({fold: Moments.of(rows.at(positions)) for fold, positions in rows.by(folds.of(rows))})

    def __add__(self, other: "FoldMoments") -> "FoldMoments":
        merged = {fold: self.parts[fold] + part if fold in self.parts else part for fold, part in other.parts.items()}
        return FoldMoments(self.parts | merged)
