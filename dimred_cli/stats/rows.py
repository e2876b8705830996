"""A batch of n observations of p variables, ready for arithmetic, and the hashes that identify rows."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.scatter import column_slabs

# A column of a design matrix: an input column's name with one of its categories, or with "" if the column is numeric.
Term = tuple[str, str]


class Categorical(NamedTuple):
    """The category of each of n rows."""

    codes: Array  # n: positions in `labels`, or -1 for a missing value
    labels: Sequence[str]

    @property
    def present_labels(self) -> list[str]:
        """Return the labels that some row has."""
        return [self.labels[code] for code in np.flatnonzero(np.bincount(self.codes + 1)[1:]).tolist()]

    @property
    def hashes(self) -> Array:
        """Return a 64-bit hash of each row's label, or 0 for a missing one."""
        return np.append(text_hashes(self.labels), np.uint64(0))[self.codes]

    def positions_among(self, column: str, terms: Sequence[Term]) -> Array:
        """Return the position of each row's category among these terms, or -1. `column` is this column's name."""
        return positions_in(terms, ((column, label) for label in self.labels), self.codes)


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
    # By the names of their columns: the numeric covariates, and the categorical covariates and variables.
    covariates: Mapping[str, Array] = field(default_factory=dict)
    categories: Mapping[str, Categorical] = field(default_factory=dict)
    # The covariate with the most categories, which divides the rows into strata unless they have classes.
    stratified_by: str | None = None
    # The values before imputation and a transform across the row, if those two steps are to be done again.
    inputs: Array | None = None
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

    def lack(self, columns: Iterable[str]) -> Array:
        """Return whether each row has no value in any one of these covariates or categorical columns."""
        lacks = np.zeros(len(self), dtype=bool)
        for name in columns:
            lacks |= np.isnan(self.covariates[name]) if name in self.covariates else self.categories[name].codes < 0
        return lacks

    def at(self, positions: Array) -> "Rows":
        """Return the rows at these positions."""
        columns = {
            name: array[positions]
            for name, array in vars(self).items()
            if isinstance(array, np.ndarray) and name != "values"
        }
        return replace(
            self,
            # Taking from the transpose keeps each variable contiguous, which makes its sums fast.
            values=self.values.T.take(positions, axis=1).T,
            covariates={name: values[positions] for name, values in self.covariates.items()},
            categories={name: own._replace(codes=own.codes[positions]) for name, own in self.categories.items()},
            **columns,
        )

    def hashes(self, salts: Array) -> Array:
        """Return a 64-bit hash of each row's values, covariates and categories, as they were before any imputation.

        `salts` has a hash of the name of each column of `inputs`, or without those of `values`.
        """
        hashes = row_hashes(self.values if self.inputs is None else self.inputs, salts)
        for name, values in self.covariates.items():
            hashes += row_hashes(values[:, None], text_hashes([name]))
        for name, own in self.categories.items():
            hashes += scrambled(own.hashes ^ text_hashes([name]))
        return hashes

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

    def without_category(self, column: str, is_missing: Array, position: int | slice) -> "Rows":
        """Return the rows with no category of `column` wherever `is_missing` is true.

        In those rows the columns of `values` at `position` become NaN too.
        """
        own = self.categories[column]
        values = self.values.copy(order="K")
        values[is_missing, position] = np.nan
        categories = {**self.categories, column: own._replace(codes=np.where(is_missing, -1, own.codes))}
        return replace(self, values=values, has_missing=True, categories=categories)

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
        singles = np.empty_like(self.values, np.float32)
        for slab in column_slabs(*singles.shape):
            singles[:, slab] = self.values[:, slab]
            if (singles[:, slab] != self.values[:, slab]).any():
                return self
        return replace(self, values=singles)

    def unpacked(self) -> "Rows":
        """Return the rows in double precision."""
        return replace(self, values=self.values.astype(float)) if self.values.dtype == np.float32 else self


def positions_by_key(keys: Array) -> Iterator[tuple[int, Array]]:
    """Yield each distinct integer key, in ascending order, with the positions at which it occurs."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]))


def stacked(batches: Sequence[Rows]) -> Rows:
    """Return several batches as one batch, without their groups and fold keys."""
    first = batches[0]

    def joined(name: str) -> Array | None:
        return None if getattr(first, name) is None else np.concatenate([getattr(rows, name) for rows in batches])

    classes = [Categorical(rows.classes, rows.labels) for rows in batches if rows.classes is not None]
    codes, labels = _stacked_categories(classes) if classes else (None, ())
    return Rows(
        np.vstack([rows.values for rows in batches]),
        any(rows.has_missing for rows in batches),
        None if first.weights is None else np.concatenate([rows.each_weight for rows in batches]),
        codes,
        labels,
        outcome=joined("outcome"),
        covariates={name: np.concatenate([rows.covariates[name] for rows in batches]) for name in first.covariates},
        categories={
            name: _stacked_categories([rows.categories[name] for rows in batches]) for name in first.categories
        },
        stratified_by=first.stratified_by,
        inputs=joined("inputs"),
    )


def _stacked_categories(parts: Sequence[Categorical]) -> Categorical:
    """Return the categories of several batches as one column, with all their labels."""
    labels = tuple(dict.fromkeys(label for part in parts for label in part.labels))
    return Categorical(np.concatenate([positions_in(labels, part.labels, part.codes) for part in parts]), labels)


def positions_in(known: Iterable[Hashable], labels: Iterable[Hashable], codes: Array) -> Array:
    """Return each row's position among the `known` labels, given its position among `labels` in `codes`.

    A row with no label, or with an unknown one, gets -1.
    """
    positions = {label: at for at, label in enumerate(known)}
    recoding = [positions.get(label, -1) for label in labels]
    return np.array([*recoding, -1], dtype=int)[codes]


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
