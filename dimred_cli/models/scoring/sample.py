"""A seeded sample of the scored rows, for figures."""

from dataclasses import fields

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, to_arrow
from dimred_cli.core.frozen import frozen
from dimred_cli.models.model import Model
from dimred_cli.models.pca import PcaModel
from dimred_cli.sources.blocks import Block
from dimred_cli.stats.moments.hashing import row_hashes, scrambled
from dimred_cli.stats.moments.rows import Rows

_SAMPLE_ROWS = 5_000


@frozen
class View:
    """How the sampled rows are to be shown."""

    # The positions of two axes, or of the only one.
    axes: tuple[int, ...]
    # Whether the target is known to hold categories, whatever its values look like.
    has_classes: bool = False
    names_points: bool = False


@frozen
class Sample:
    """The rows with the lowest random keys, in input order. Each array has an entry, or a row, for each."""

    view: View
    keys: Array
    # On the axes of the view.
    scores: Array
    labels: Array | None = None
    names: Array | None = None
    # The rest are of a PCA model: T² beside Q, two variables, and those two as they are rebuilt.
    distances: Array | None = None
    plane: Array | None = None
    rebuilt: Array | None = None

    def __add__(self, other: "Sample") -> "Sample":
        kept = _lowest(np.concatenate([self.keys, other.keys]))
        present = [field.name for field in fields(self) if isinstance(getattr(self, field.name), np.ndarray)]
        joined = {name: np.concatenate([getattr(self, name), getattr(other, name)])[kept] for name in present}
        return Sample(self.view, **joined)


@frozen
class Sampler:
    seed: int
    # The column that names the rows.
    identifier: str | None
    view: View
    # The model with further axes, where the view shows one that was not kept.
    wider: Model | None = None

    def sample(self, model: Model, block: Block, rows: Rows, scores: Array) -> Sample:
        positions = np.flatnonzero(rows.is_complete)
        # The position tells equal rows apart, so that they are not all taken or all left.
        hashes = row_hashes(scores[positions, :1], np.array([self.seed], dtype=np.uint64))
        keys = scrambled(hashes + positions.astype(np.uint64))
        kept = _lowest(keys)
        positions = positions[kept]
        rows = rows.at(positions)
        scores = scores[positions]
        shown = (self.wider.scores(rows.values) if self.wider else scores)[:, self.view.axes]
        labels = None
        if rows.classes is not None:
            labels = np.array([*rows.labels, ""], dtype=object)[rows.classes]
        names = None
        if self.identifier is not None:
            names = np.array(as_text(block.texts[self.identifier]).take(to_arrow(positions)).to_pylist(), dtype=object)
        if not isinstance(model, PcaModel):
            return Sample(self.view, keys[kept], shown, labels, names)
        found = model.distances(rows.values, scores) if model.has_limits else None
        return Sample(
            self.view,
            keys[kept],
            shown,
            labels,
            names,
            distances=np.column_stack([found.t2, found.q]) if found else None,
            plane=rows.values[:, model.plane],
            rebuilt=model.rebuilt(scores[:, : model.projected_components], model.plane),
        )


def _lowest(keys: Array) -> Array:
    return np.sort(np.argsort(keys, kind="stable")[:_SAMPLE_ROWS])
