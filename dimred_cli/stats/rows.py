"""Hashes that are the same in every process, so that folds and samples depend on a row and not on its position."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np

from dimred_cli.core.arrays import Array

# PART: A block of n observations of p variables, ready for arithmetic.


# A covariate's column with one of its categories, or with "" if it is a quantity.
Term = tuple[str, str]


@dataclass(frozen=True)
class Rows:
    values: Array  # n × p, with NaN for a gap
    has_missing: bool = False
    weights: Array | None = None  # n, with 0 for a missing weight
    classes: Array | None = None  # n: positions in `labels`, or -1 for a row without a label
    labels: Sequence[str] = ()
    outcome: Array | None = None  # n: a target that is a quantity
    groups: Array | None = None  # n: hashes of the groups that share a fold, or 0 for a row without one
    design: Array | None = None  # n × q: the covariates, with a column of 0 and 1 for each category
    terms: Sequence[Term] = ()
    # The covariate with the most categories is not in the design, where it would take a column for each.
    strata: Array | None = None  # n: positions in `stratum_terms`, or -1 for a row without a category
    stratum_terms: Sequence[Term] = ()
    subgroups: Array | None = None  # n: positions in `subgroup_labels`, or -1 for a row that no group refits
    subgroup_labels: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.values)

    @property
    def each_weight(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def at(self, positions: Array) -> "Rows":
        """Return the rows at these positions."""

        def taken(array: Array | None) -> Array | None:
            return None if array is None else array[positions]

        return replace(
            self,
            # Taking from the transpose keeps each variable contiguous, which makes its sums fast.
            values=self.values.T.take(positions, axis=1).T,
            weights=taken(self.weights),
            classes=taken(self.classes),
            outcome=taken(self.outcome),
            groups=taken(self.groups),
            design=taken(self.design),
            strata=taken(self.strata),
            subgroups=taken(self.subgroups),
        )

    def packed(self) -> "Rows":
        """Return the rows in single precision if that changes no value, which halves their memory."""
        first = self.values[:1]
        if (first.astype(np.float32) != first).any():
            return self
        singles = self.values.astype(np.float32)
        return replace(self, values=singles) if (singles == self.values).all() else self

    def unpacked(self) -> "Rows":
        return replace(self, values=self.values.astype(float)) if self.values.dtype == np.float32 else self

    def where(self, mask: Array) -> "Rows":
        return self if mask.all() else self.at(np.flatnonzero(mask))

    def by(self, keys: Array) -> Iterator[tuple[int, Array]]:
        """Return each distinct key with the positions of its rows."""
        order = np.argsort(keys, kind="stable")
        distinct, starts = np.unique(keys[order], return_index=True)
        return zip(distinct.tolist(), np.split(order, starts[1:]))

    @property
    def is_complete(self) -> Array:
        if self.has_missing:
            return np.logical_not(np.isnan(self.values).any(axis=1))
        return np.ones(len(self), dtype=bool)

    @property
    def has_target(self) -> Array:
        if self.classes is not None:
            return self.classes >= 0
        if self.outcome is not None:
            return ~np.isnan(self.outcome)
        return np.ones(len(self), dtype=bool)

    def weighted(self) -> "Rows":
        """Return the rows that have a positive weight."""
        return self if self.weights is None else self.where(self.weights > 0)

    def complete(self) -> "Rows":
        """Return the rows that have a positive weight and no gaps."""
        return replace(self.where(self.is_complete), has_missing=False).weighted()

    def labelled(self) -> "Rows":
        """Return the complete rows that have a target."""
        return self.where(self.has_target).complete()

    def plain(self) -> "Rows":
        """Return the complete rows without their target, whether or not they had one."""
        return replace(self, classes=None, outcome=None).complete()

    def answered(self) -> "Rows":
        """Return the rows that have a positive weight and at least one value."""
        return self.where(~np.isnan(self.values).all(axis=1)).weighted()


def stacked(blocks: Sequence[Rows]) -> Rows:
    """Return the values and weights of several blocks as one."""
    values = np.vstack([rows.values for rows in blocks])
    has_missing = any(rows.has_missing for rows in blocks)
    if blocks[0].weights is None:
        return Rows(values, has_missing)
    return Rows(values, has_missing, np.concatenate([rows.each_weight for rows in blocks]))


def stacked_with_targets(blocks: Sequence[Rows]) -> Rows:
    """Return several blocks as one, with their classes or outcomes. No row may lack its class."""
    labels = {label: at for at, label in enumerate(dict.fromkeys(label for rows in blocks for label in rows.labels))}
    classes = [
        np.array([labels[label] for label in rows.labels], dtype=int)[rows.classes]
        for rows in blocks
        if rows.classes is not None
    ]
    outcomes = [rows.outcome for rows in blocks if rows.outcome is not None]
    return replace(
        stacked(blocks),
        classes=np.concatenate(classes) if classes else None,
        labels=tuple(labels),
        outcome=np.concatenate(outcomes) if outcomes else None,
    )


# PART: Hashes that are the same in every process, so that folds and samples depend on a row and not on its position.


def text_hashes(texts: Sequence[str]) -> Array:
    """Return 64 bits for each text."""
    digests = (blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), dtype="<u8")


def scrambled(bits: Array) -> Array:
    """Return each 64-bit word mixed by the finaliser of SplitMix64."""
    bits = bits ^ (bits >> np.uint64(30))
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def row_hashes(values: Array, salts: Array) -> Array:
    """Return 64 bits for each row. With a salt from each variable's name, the columns' order changes nothing."""
    # Adding zero makes -0.0 and 0.0 alike.
    return scrambled((values + 0.0).view(np.uint64) ^ salts).sum(axis=1, dtype=np.uint64)
