"""A batch of n observations of p variables, ready for arithmetic, and the hashes that identify rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np

from dimred_cli.core.arrays import Array

# A column of a design matrix: a covariate's name with one of its categories, or with "" if the covariate is numeric.
Term = tuple[str, str]


@dataclass(frozen=True)
class Rows:
    """The values of n rows, with whatever else is known of each row. A code of -1 stands for a missing label."""

    values: Array  # n × p, with NaN for a missing value
    # False if no value is missing, which spares a search.
    has_missing: bool = False
    weights: Array | None = None  # n, with 0 for a missing weight
    # The target is either classes or a numeric outcome.
    classes: Array | None = None  # n: positions in `labels`
    labels: Sequence[str] = ()
    outcome: Array | None = None  # n
    # The covariates, with a column of 0 and 1 for each category.
    design: Array | None = None  # n × q
    terms: Sequence[Term] = ()
    # The covariate with the most categories is not in the design, where it would take a column for each.
    strata: Array | None = None  # n: positions in `stratum_terms`
    stratum_terms: Sequence[Term] = ()
    # The groups that are also fitted separately.
    groups: Array | None = None  # n: positions in `group_labels`
    group_labels: Sequence[str] = ()
    # Rows with the same key share a fold in cross-validation.
    fold_keys: Array | None = None  # n: hashes, with 0 for a missing label

    def __len__(self) -> int:
        return len(self.values)

    @property
    def each_weight(self) -> Array:
        """Return the weight of each row, which is 1 if there are no weights."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def is_complete(self) -> Array:
        """Return whether each row has a value of every variable."""
        if self.has_missing:
            return np.logical_not(np.isnan(self.values).any(axis=1))
        return np.ones(len(self), dtype=bool)

    @property
    def has_target(self) -> Array:
        """Return whether each row has a class or an outcome. If no target was read, every row counts as having one."""
        if self.classes is not None:
            return self.classes >= 0
        if self.outcome is not None:
            return ~np.isnan(self.outcome)
        return np.ones(len(self), dtype=bool)

    def at(self, positions: Array) -> "Rows":
        """Return the rows at these positions."""
        columns = {
            name: array[positions]
            for name, array in vars(self).items()
            if isinstance(array, np.ndarray) and name != "values"
        }
        # Taking from the transpose keeps each variable contiguous, which makes its sums fast.
        return replace(self, values=self.values.T.take(positions, axis=1).T, **columns)

    def where(self, mask: Array) -> "Rows":
        """Return the rows for which the mask is true."""
        return self if mask.all() else self.at(np.flatnonzero(mask))

    def with_positive_weight(self) -> "Rows":
        """Return the rows that have a positive weight."""
        return self if self.weights is None else self.where(self.weights > 0)

    def complete(self) -> "Rows":
        """Return the rows that have a positive weight and no missing value."""
        return replace(self.where(self.is_complete), has_missing=False).with_positive_weight()

    def labelled(self) -> "Rows":
        """Return the rows that have a positive weight, no missing value, and a target."""
        return self.where(self.has_target).complete()

    def with_any_value(self) -> "Rows":
        """Return the rows that have a positive weight and at least one value."""
        return (self.where(~np.isnan(self.values).all(axis=1)) if self.has_missing else self).with_positive_weight()

    def without_target(self) -> "Rows":
        """Return all the rows, without their classes or outcome."""
        return replace(self, classes=None, outcome=None)

    def filled(self, fill: Array) -> "Rows":
        """Return the rows with each missing value replaced by its variable's fill value.

        A row with no value at all is not an observation, so it stays empty.
        """
        if not self.has_missing:
            return self
        missing = np.isnan(self.values)
        is_empty = missing.all(axis=1, keepdims=True)
        return replace(self, values=np.where(missing & ~is_empty, fill, self.values), has_missing=bool(is_empty.any()))

    def packed(self) -> "Rows":
        """Return the rows in single precision, which halves their memory, unless a value would change or is NaN."""
        first = self.values[:1]
        if (first.astype(np.float32) != first).any():
            return self
        singles = self.values.astype(np.float32)
        return replace(self, values=singles) if (singles == self.values).all() else self

    def unpacked(self) -> "Rows":
        """Return the rows in double precision."""
        return replace(self, values=self.values.astype(float)) if self.values.dtype == np.float32 else self


def positions_by_key(keys: Array) -> Iterator[tuple[int, Array]]:
    """Yield each distinct integer key, in ascending order, with the positions at which it occurs."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]))


def stacked(batches: Sequence[Rows]) -> Rows:
    """Return the values and weights of several batches as one batch, without classes, covariates or groups."""
    values = np.vstack([rows.values for rows in batches])
    has_missing = any(rows.has_missing for rows in batches)
    if batches[0].weights is None:
        return Rows(values, has_missing)
    return Rows(values, has_missing, np.concatenate([rows.each_weight for rows in batches]))


def stacked_with_targets(batches: Sequence[Rows]) -> Rows:
    """Return several batches as one batch, with their classes or outcomes. No row may lack its class."""
    labels = {label: at for at, label in enumerate(dict.fromkeys(label for rows in batches for label in rows.labels))}
    classes = [
        np.array([labels[label] for label in rows.labels], dtype=int)[rows.classes]
        for rows in batches
        if rows.classes is not None
    ]
    outcomes = [rows.outcome for rows in batches if rows.outcome is not None]
    return replace(
        stacked(batches),
        classes=np.concatenate(classes) if classes else None,
        labels=tuple(labels),
        outcome=np.concatenate(outcomes) if outcomes else None,
    )


def text_hashes(texts: Sequence[str]) -> Array:
    """Return a 64-bit hash of each text, which is the same in every process."""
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
    """Return a 64-bit hash of each row's values, so that folds and samples depend on a row and not on its position.

    `salts` has a hash of each variable's name, so that the order of the columns changes nothing either.
    """
    # Adding zero makes -0.0 and 0.0 alike.
    return scrambled((values + 0.0).view(np.uint64) ^ salts).sum(axis=1, dtype=np.uint64)
