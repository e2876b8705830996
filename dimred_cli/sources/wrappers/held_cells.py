"""The cells of a table that has a variable in each row, held in little memory. Each can be had as it was written."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import bits, to_arrow
from dimred_cli.core.frozen import frozen

# A smaller band compresses worse, and a larger one is mostly unpacked for samples that were not asked for.
_BAND_CELLS = 4096
_CODEC = "zstd"
_NULL_LENGTH = -1


@frozen
class _Packed:
    compressed: bytes
    size: int

    @classmethod
    def of(cls, values: Array) -> "_Packed":
        return cls(pa.compress(values, _CODEC, asbytes=True), values.nbytes)

    def unpacked(self) -> bytes:
        return pa.decompress(self.compressed, self.size, _CODEC, asbytes=True)


@frozen
class _Band:
    """The cells of one sample after another. Their lengths compress far better than Arrow's offsets would."""

    lengths: _Packed
    characters: _Packed


def _as_bands(cells: pa.Array, cells_each: int) -> tuple[_Band, ...]:
    _, offset_buffer, character_buffer = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    characters = np.frombuffer(character_buffer, np.uint8)
    lengths = np.diff(offsets)
    lengths[np.from_dlpack(cells.is_null().cast(pa.uint8())) == 1] = _NULL_LENGTH
    bands = []
    for start in range(0, len(cells), cells_each):
        stop = min(start + cells_each, len(cells))
        bands.append(_Band(_Packed.of(lengths[start:stop]), _Packed.of(characters[offsets[start] : offsets[stop]])))
    return tuple(bands)


def _as_cells(bands: Sequence[_Band]) -> pa.Array:
    lengths = np.frombuffer(b"".join(band.lengths.unpacked() for band in bands), np.int32)
    characters = b"".join(band.characters.unpacked() for band in bands)
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths.clip(min=0), out=offsets[1:])
    buffers = [bits(lengths != _NULL_LENGTH), pa.py_buffer(offsets), pa.py_buffer(characters)]
    return pa.Array.from_buffers(pa.string(), len(lengths), buffers)


@frozen
class Stretch:
    """Consecutive variables, compressed in bands of samples so that a few samples can be had alone."""

    variables: int
    samples_in_a_band: int
    bands: tuple[_Band, ...]

    @classmethod
    def of(cls, samples: Sequence[pa.Array]) -> "Stretch":
        variables = len(samples[0])
        samples_in_a_band = max(1, _BAND_CELLS // variables)
        cells = pa.concat_arrays(samples)
        if cells.null_count:
            # Arrow lets a null keep the characters that it replaced, and this drops them.
            cells = cells.take(to_arrow(np.arange(len(cells))))
        return cls(variables, samples_in_a_band, _as_bands(cells, samples_in_a_band * variables))

    def written(self, variables: Array, samples: range) -> pa.Array:
        first, skipped = divmod(samples.start, self.samples_in_a_band)
        last = (samples.stop - 1) // self.samples_in_a_band
        positions = variables[:, None] + self.variables * np.arange(skipped, skipped + len(samples))
        return _as_cells(self.bands[first : last + 1]).take(to_arrow(positions.ravel()))


@frozen
class HeldCells:
    stretches: tuple[Stretch, ...]

    def by_stretch(self, variables: Sequence[int], samples: range) -> Iterator[tuple[Array, pa.Array]]:
        """Yield some positions in `variables`, with the cells of one such variable after another."""
        order = np.argsort(variables)
        wanted = np.array(variables, dtype=int)[order]
        first = 0
        for stretch in self.stretches:
            start, stop = wanted.searchsorted([first, first + stretch.variables])
            if start < stop:
                yield order[start:stop], stretch.written(wanted[start:stop] - first, samples)
            first += stretch.variables

    def texts(self, variables: Sequence[int], samples: range) -> list[pa.Array]:
        """Return the cells of each variable as they were written."""
        texts = {}
        for positions, cells in self.by_stretch(variables, samples):
            for at, position in enumerate(positions.tolist()):
                texts[position] = cells.slice(at * len(samples), len(samples))
        return [texts[position] for position in range(len(variables))]
