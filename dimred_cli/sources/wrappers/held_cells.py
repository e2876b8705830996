"""The cells of a table that has a variable in each row, held in little memory. Each can be had as it was written."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import to_arrow, to_floats, to_mask
from dimred_cli.core.frozen import frozen

# So many digits fit in 32 bits.
_MOST_DIGITS = 9


@frozen
class Stretch:
    """Consecutive variables. Those that have a count in every cell are held as numbers, and the rest as text."""

    are_counts: Array
    # Variables by samples.
    counts: Array
    # The cells of one variable after another.
    text: pa.Array

    @classmethod
    def of(cls, samples: Sequence[pa.Array]) -> "Stretch":
        """All cells are handled at once, since each call to Arrow has a cost."""
        cells = pa.concat_arrays(samples)
        positions = np.arange(len(cells)).reshape(len(samples), -1).T
        are_counts = np.logical_and.reduce(_is_count(cells).reshape(len(samples), -1))
        counts = to_floats(cells.take(to_arrow(positions[are_counts].ravel()))).astype(np.int32)
        text = cells.take(to_arrow(positions[~are_counts].ravel()))
        return cls(are_counts, counts.reshape(-1, len(samples)), text)


def _is_count(cells: pa.Array) -> Array:
    """A code such as 007 is none, since the number would not give its spelling back."""
    lengths = to_floats(pc.binary_length(cells))
    is_padded = to_mask(pc.starts_with(cells, "0")) & (lengths > 1)
    return to_mask(pc.ascii_is_decimal(cells)) & (lengths <= _MOST_DIGITS) & ~is_padded


@frozen
class HeldCells:
    """The stretches are never joined, which would hold the table twice."""

    stretches: tuple[Stretch, ...]
    samples: int

    @cached_property
    def are_counts(self) -> Array:
        return np.concatenate([stretch.are_counts for stretch in self.stretches])

    @cached_property
    def _among_its_kind(self) -> Array:
        """Return each variable's position among the counts, or among the texts."""
        return np.where(self.are_counts, self.are_counts.cumsum(), (~self.are_counts).cumsum()) - 1

    @cached_property
    def _text_starts(self) -> list[tuple[pa.Array, int]]:
        texts = [stretch.text for stretch in self.stretches]
        return [(text, start) for text in texts for start in range(0, len(text), self.samples)]

    def counts(self, variables: Sequence[int], samples: range) -> Array:
        """Return variables by samples. The variables must be counts."""
        every = np.concatenate([stretch.counts[:, samples.start : samples.stop] for stretch in self.stretches])
        return every[self._among_its_kind[list(variables)]]

    def texts(self, variables: Sequence[int], samples: range) -> list[pa.Array]:
        """Return the cells of each variable as they were written."""
        counted = [variable for variable in variables if self.are_counts[variable]]
        digits = to_arrow(self.counts(counted, samples).astype(np.int64).ravel()).cast(pa.string())
        starts = {variable: (digits, at * len(samples)) for at, variable in enumerate(counted)}
        texts = []
        for variable in variables:
            if variable in starts:
                text, start = starts[variable]
            else:
                text, start = self._text_starts[self._among_its_kind[variable]]
                start += samples.start
            texts.append(text.slice(start, len(samples)))
        return texts
