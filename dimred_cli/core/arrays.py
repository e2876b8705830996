"""Between NumPy and Arrow by way of buffers, because `pa.array` and `to_numpy` would import pandas."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = NDArray[Any]

# Python gets through this many strings in less time than pyarrow.compute takes to load.
_FEW = 1_000
_NO_BREAK = "\u00a0"


def _bits(mask: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def to_arrow(values: Array, present: Array | None = None) -> pa.Array:
    """Numbers or booleans. NaN, and whatever is not `present`, becomes null."""
    values = np.ascontiguousarray(values)
    if values.dtype.kind == "f":
        present = np.isfinite(values) if present is None else present & np.isfinite(values)
    validity = None if present is None or present.all() else _bits(present)
    data = _bits(values) if values.dtype == bool else pa.py_buffer(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def strings(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    validity = _bits(np.array([text is not None for text in texts], dtype=bool))
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def scalar(text: str | None) -> pa.Scalar:
    return strings([text])[0]


def to_floats(array: pa.Array) -> Array:
    """A writable copy in which null is NaN."""
    if not len(array):
        return np.empty(0)
    # Any cast loads pyarrow.compute, which takes longer than a small analysis.
    floats = array if array.type == pa.float64() else array.cast(pa.float64(), safe=False)
    batch = pa.RecordBatch.from_arrays([floats], ["values"])
    return np.array(batch.to_tensor(null_to_nan=True))[:, 0]


def to_mask(array: pa.Array) -> Array:
    """Booleans in which null is false."""
    return to_floats(array) == 1


def as_text(array: pa.Array) -> pa.Array:
    if array.type == pa.string():
        return array
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    try:
        return array.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        # Lists, structs and raw bytes have no cast to text.
        return strings([None if value is None else str(value) for value in array.to_pylist()])


def factorized(text: pa.Array) -> tuple[pa.Array, Array]:
    """The distinct values, null among them, and each row's position in them."""
    if len(text) > _FEW:
        encoded = text.dictionary_encode("encode")
        return encoded.dictionary, to_floats(encoded.indices).astype(int)
    positions: dict[str | None, int] = {}
    codes = [positions.setdefault(value, len(positions)) for value in text.to_pylist()]
    return strings(list(positions)), np.array(codes, dtype=int)


def matching(text: pa.Array, pattern: str) -> Array:
    """Which values are this pattern, in any case and with any padding. Null counts as empty."""
    anchored = rf"^[\s{_NO_BREAK}]*(?:{pattern})[\s{_NO_BREAK}]*$"
    if len(text) > _FEW:
        import pyarrow.compute as pc

        return to_mask(pc.match_substring_regex(pc.coalesce(text, scalar("")), anchored, ignore_case=True))
    matches = re.compile(anchored, re.IGNORECASE).match
    return np.array([bool(matches(value or "")) for value in text.to_pylist()], dtype=bool)
