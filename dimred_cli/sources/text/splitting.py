"""The quickest way through regular text: find the separators, and have Arrow convert the fields where they lie.

Arrow's CSV reader copies each field and then works column by column, which takes a third longer, and several times as
long on wide tables. It remains the judge: whatever is not plainly regular is left to it.
"""

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import to_arrow
from dimred_cli.core.frozen import frozen

_LINE_FEED, _RETURN, _QUOTE = b'\n\r"'


@frozen
class Fields:
    data: bytes
    # Rows by columns by start and end. Read in order, they are the offsets of the fields and of the gaps between.
    bounds: Array

    @classmethod
    def of(cls, data: bytes, separator: str, width: int) -> "Fields | None":
        """None unless each line has `width` fields, and any quotes simply enclose whole fields."""
        text = np.frombuffer(data, np.uint8)
        line_ends = text == _LINE_FEED
        rows, ends = np.count_nonzero(line_ends), np.flatnonzero(line_ends | (text == ord(separator)))
        if not data.endswith(b"\n") or len(ends) != rows * width or not line_ends[ends[width - 1 :: width]].all():
            return None
        offsets = np.empty(2 * len(ends) + 1, np.int32)
        offsets[0], offsets[1::2] = 0, ends
        np.add(offsets[1::2], 1, out=offsets[2::2])
        bounds = offsets[:-1].reshape(rows, width, 2)
        starts, stops = bounds[..., 0], bounds[..., 1]
        if b"\r" in data:
            returns = text[stops[:, -1] - 1] == _RETURN
            stops[:, -1] -= returns
            if np.count_nonzero(text == _RETURN) != np.count_nonzero(returns):
                return None
        if b'"' in data:
            # Usually the same few columns are quoted throughout.
            some = np.flatnonzero((text[starts[:: 1 + rows // 16]] == _QUOTE).any(axis=0))
            first, last = starts[:, some], stops[:, some] - 1
            enclosed = (text[first] == _QUOTE) & (text[last] == _QUOTE) & (first < last)
            starts[:, some] += enclosed
            stops[:, some] -= enclosed
            if np.count_nonzero(text == _QUOTE) != 2 * np.count_nonzero(enclosed):
                return None
        return cls(data, bounds)

    def _strings(self, valid: Array | None) -> pa.Array:
        validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
        buffers = [validity, pa.py_buffer(self.bounds), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.string(), self.bounds.size - 1, buffers)

    def texts(self, column: int) -> pa.Array:
        return self._strings(None).take(to_arrow(np.arange(2 * column, self.bounds.size, self.bounds[0].size)))

    def numbers(self, columns: Array) -> Array | None:
        """In column-major order. Raises ArrowInvalid for any other text than a number, nothing or NA."""
        wanted = np.zeros(self.bounds.shape[1:], dtype=bool)
        wanted[columns, 0] = True
        valid, gaps = np.tile(wanted, (len(self.bounds), 1, 1)), self._gaps()
        valid[..., 0] &= ~gaps
        if (gappy := gaps.any()) and gaps[:, columns].all(axis=1).any():
            # That may be a blank line, which is no row.
            return None
        floats = self._strings(valid).cast(pa.float64())
        every = np.frombuffer(floats.buffers()[1], float, len(floats))[::2].reshape(gaps.shape)
        side_by_side = np.array_equal(columns, np.arange(columns[0], columns[0] + len(columns)))
        values = np.array(every[:, columns[0] : columns[-1] + 1] if side_by_side else every[:, columns], order="F")
        if gappy:
            values[gaps[:, columns]] = np.nan
        return values

    def _gaps(self) -> Array:
        starts = self.bounds[..., 0]
        lengths = self.bounds[..., 1] - starts
        gaps = lengths == 0
        if b"N" in self.data:
            text, pairs = np.frombuffer(self.data, np.uint8), lengths == 2
            gaps[pairs] = (text[starts[pairs]] == ord("N")) & (text[starts[pairs] + 1] == ord("A"))
        return gaps
