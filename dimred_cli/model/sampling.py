"""The few scored rows that reports show one by one: a random sample for figures, and those that lie furthest out.

Both are taken from each batch and merged in order. A row's number is its position among the scored input, from 1.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, to_arrow
from dimred_cli.core.merging import ByKey
from dimred_cli.model.model import Distances, Model, PcaModel
from dimred_cli.stats.rows import Rows, Term, positions_by_key, row_hashes, scrambled

# The number of rows that figures show.
_SAMPLE_ROWS = 5_000
ROWS_AT_EACH_END = 5
_MAX_NAMED_OUTLIERS = 20

End = Literal["high", "low"]


class PlotSettings(NamedTuple):
    """The settings of the figures that plot a sample of the rows."""

    # The positions of two axes, or of the only one.
    axes: tuple[int, ...]
    # Whether the target is known to hold categories, whatever its values look like.
    has_classes: bool = False
    # Whether each point is labelled with its row's identifier.
    labels_points: bool = False


@dataclass(frozen=True)
class Sample:
    """A seeded random sample of the scored rows, for figures. Each array has an entry, or a row, for each.

    It holds the rows with the lowest random keys, in input order, so that the samples of two batches can be merged.
    """

    settings: PlotSettings
    # The number of rows that it was drawn from.
    count: int
    # Each row's random sort key, its number, and its name or None.
    keys: Array
    numbers: Array
    names: Array
    # The scores on the axes that are plotted.
    scores: Array
    # Each row's class label.
    labels: Array | None = None
    # Only for a PCA model: T² and Q, the two variables of `PcaModel.plane`, and the reconstructions of those two.
    distances: Array | None = None
    plane: Array | None = None
    reconstructed: Array | None = None
    # For each category of --one-hot, over all the scored rows: its total weight, and its weighted sums of those scores.
    category_sums: ByKey[Term, Array] = field(default_factory=ByKey)

    def __add__(self, other: "Sample") -> "Sample":
        other = replace(other, numbers=self.count + other.numbers)
        kept = _positions_of_lowest(np.concatenate([self.keys, other.keys]))
        present = [name for name, value in vars(self).items() if isinstance(value, np.ndarray)]
        merged = {name: np.concatenate([getattr(self, name), getattr(other, name)])[kept] for name in present}
        return Sample(
            self.settings, self.count + other.count, **merged, category_sums=self.category_sums + other.category_sums
        )


class Sampler(NamedTuple):
    """The settings with which scored rows are sampled for figures."""

    seed: int
    settings: PlotSettings
    # The model with further axes, if a figure shows an axis that was not kept.
    wider: Model | None = None

    def sample(self, model: Model, rows: Rows, scores: Array, names: pa.Array | None) -> Sample:
        """Return up to `_SAMPLE_ROWS` random complete rows of one batch, given their values, scores and names."""
        positions = np.flatnonzero(rows.is_complete)
        # The position tells equal rows apart, so that they are not all taken or all left.
        hashes = row_hashes(scores[positions, :1], np.array([self.seed], dtype=np.uint64))
        keys = scrambled(hashes + positions.astype(np.uint64))
        kept = _positions_of_lowest(keys)
        shown = (self.wider.scores(rows.values) if self.wider else scores)[:, self.settings.axes]
        category_sums = _category_sums(model.schema.categorical_variables, rows, shown)
        positions = positions[kept]
        rows = rows.at(positions)
        scores = scores[positions]
        labels = None
        if rows.classes is not None:
            labels = np.array([*rows.labels, ""], dtype=object)[rows.classes]
        sample = Sample(
            settings=self.settings,
            count=len(shown),
            keys=keys[kept],
            numbers=positions + 1,
            names=np.array(_names_at(names, positions), dtype=object),
            scores=shown[positions],
            labels=labels,
            category_sums=category_sums,
        )
        if not isinstance(model, PcaModel):
            return sample
        distances = model.distances(rows.values, scores) if model.has_limits else None
        return replace(
            sample,
            distances=np.column_stack([distances.t2, distances.q]) if distances else None,
            plane=rows.values[:, model.plane],
            reconstructed=model.reconstruct(scores[:, : model.projected_components], model.plane),
        )


class RankedRow(NamedTuple):
    """One row of a `Ranking`. Rows sort by their keys, and then in the order of the input."""

    key: float
    number: int
    name: str | None
    # For an outlier, the variable that adds most to its distance.
    variable: str = ""


@dataclass(frozen=True)
class Ranking:
    """The `size` rows with the lowest keys among `count` consecutive rows, with the lowest first."""

    size: int
    count: int
    rows: Sequence[RankedRow]

    @classmethod
    def of(cls, size: int, keys: Array, names: pa.Array | None) -> "Ranking":
        """Return the ranking of one batch, given each row's key and any name. A row whose key is NaN is left out."""
        positions = np.flatnonzero(~np.isnan(keys))
        if len(positions) > size:
            # Only the rows that can be among the lowest are sorted.
            positions = positions[keys[positions] <= np.partition(keys[positions], size)[size]]
        positions = positions[np.argsort(keys[positions], kind="stable")[:size]]
        rows = zip(keys[positions].tolist(), (positions + 1).tolist(), _names_at(names, positions))
        return cls(size, len(keys), [RankedRow(*row) for row in rows])

    def __add__(self, other: "Ranking") -> "Ranking":
        later = (row._replace(number=self.count + row.number) for row in other.rows)
        return Ranking(self.size, self.count + other.count, sorted([*self.rows, *later])[: self.size])


def rank_scores(scores: Array, names: pa.Array | None) -> ByKey[tuple[int, End], Ranking]:
    """Return a batch's highest and lowest rows, by axis and end. At the high end a key is the score's negative."""
    signs: Mapping[End, int] = {"high": -1, "low": 1}
    return ByKey(
        ((axis, end), Ranking.of(ROWS_AT_EACH_END, sign * own, names))
        for axis, own in enumerate(scores.T)
        for end, sign in signs.items()
    )


def rank_outliers(model: PcaModel, distances: Distances, names: pa.Array | None) -> Ranking:
    """Return a batch's furthest outliers. A key is the negative of the row's distance, as a multiple of its limit."""
    excess = np.maximum(distances.t2 / model.limits.t2, distances.q / model.limits.q)
    ranking = Ranking.of(_MAX_NAMED_OUTLIERS, np.where(distances.flagged, -excess, np.nan), names)
    rows = [row._replace(variable=model.variables[distances.contributors[row.number - 1]]) for row in ranking.rows]
    return replace(ranking, rows=rows)


def _names_at(names: pa.Array | None, positions: Array) -> list[str | None]:
    """Return the text of the cells at these positions, or None for each if no column names the rows."""
    return [None] * len(positions) if names is None else as_text(names.take(to_arrow(positions))).to_pylist()


def _category_sums(columns: Sequence[str], rows: Rows, scores: Array) -> ByKey[Term, Array]:
    """Return for each category of these columns its complete rows' total weight, and their weighted sums of scores."""
    sums: ByKey[Term, Array] = ByKey()
    for column in columns:
        codes, labels = rows.categories[column]
        for code, positions in positions_by_key(np.where(rows.is_complete & (rows.each_weight > 0), codes, -1)):
            if code >= 0:
                weights = rows.each_weight[positions]
                sums[column, labels[code]] = np.append(weights.sum(), weights @ scores[positions])
    return sums


def _positions_of_lowest(keys: Array) -> Array:
    """Return the positions of the `_SAMPLE_ROWS` lowest keys, in increasing order of position."""
    return np.sort(np.argsort(keys, kind="stable")[:_SAMPLE_ROWS])
