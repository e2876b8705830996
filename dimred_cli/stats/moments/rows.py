"""A block of observations, ready for arithmetic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np

from dimred_cli.core.arrays import Array


@dataclass(frozen=True)
class Rows:
    values: Array
    has_gaps: bool = False
    # A missing weight is 0.
    weights: Array | None = None
    # Positions in `labels`; -1 where the row has no label.
    classes: Array | None = None
    labels: Sequence[str] = ()
    # A target that is a quantity.
    outcome: Array | None = None
    # Hashes of the --cv-group values; 0 where there is none.
    groups: Array | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def each_weight(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def at(self, positions: Array) -> "Rows":
        arrays = {name: getattr(self, name) for name in ("weights", "classes", "outcome", "groups")}
        taken = {name: array[positions] for name, array in arrays.items() if array is not None}
        return replace(self, values=self.values.T.take(positions, axis=1).T, **taken)

    def where(self, mask: Array) -> "Rows":
        return self if mask.all() else self.at(np.flatnonzero(mask))

    def by(self, keys: Array) -> Iterator[tuple[int, Array]]:
        """Each key with the positions of its rows."""
        order = np.argsort(keys, kind="stable")
        distinct, starts = np.unique(keys[order], return_index=True)
        return zip(distinct.tolist(), np.split(order, starts[1:]))

    @property
    def is_complete(self) -> Array:
        return np.logical_not(np.isnan(self.values).any(axis=1)) if self.has_gaps else np.ones(len(self), dtype=bool)

    @property
    def has_target(self) -> Array:
        if self.classes is not None:
            return self.classes >= 0
        return np.ones(len(self), dtype=bool) if self.outcome is None else ~np.isnan(self.outcome)

    def weighted(self) -> "Rows":
        return self if self.weights is None else self.where(self.weights > 0)

    def complete(self) -> "Rows":
        return replace(self.where(self.is_complete), has_gaps=False).weighted()

    def labelled(self) -> "Rows":
        return self.where(self.has_target).complete()

    def plain(self) -> "Rows":
        """The complete rows, whatever their target."""
        return replace(self, classes=None, outcome=None).complete()

    def filled(self, fill: Array | None) -> "Rows":
        if fill is None or not self.has_gaps:
            return self
        return replace(self, values=np.where(np.isnan(self.values), fill, self.values), has_gaps=False)


def stacked(blocks: Sequence[Rows]) -> Rows:
    """The values and weights of several blocks as one."""
    weights = None if blocks[0].weights is None else np.concatenate([rows.each_weight for rows in blocks])
    return Rows(np.vstack([rows.values for rows in blocks]), any(rows.has_gaps for rows in blocks), weights)


def text_hashes(texts: Sequence[str]) -> Array:
    digests = (blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), dtype="<u8")


def scrambled(bits: Array) -> Array:
    """The finaliser of SplitMix64."""
    bits = bits ^ (bits >> np.uint64(30))
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def row_hashes(values: Array, salts: Array) -> Array:
    """With a salt for each variable's name, a hash does not depend on the order of the columns."""
    # Adding zero makes -0.0 and 0.0 alike.
    return scrambled((values + 0.0).view(np.uint64) ^ salts).sum(axis=1, dtype=np.uint64)
