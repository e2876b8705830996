"""Between NumPy and Arrow by way of buffers, because `pa.array` and `to_numpy` would import pandas."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array

# Arrow's \s is ASCII only, so the no-break and the wide space need their Unicode class.
_SPACE = r"[\s\p{Z}]"
_FEW_VALUES = 100


def bits(mask: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def to_arrow(values: Array, present: Array | None = None) -> pa.Array:
    """Numbers or booleans. NaN, and whatever is not `present`, becomes null."""
    values = np.ascontiguousarray(values)
    if values.dtype.kind == "f":
        present = np.isfinite(values) if present is None else present & np.isfinite(values)
    validity = None if present is None or present.all() else bits(present)
    data = bits(values) if values.dtype == bool else pa.py_buffer(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def strings(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    validity = bits(np.array([text is not None for text in texts], dtype=bool))
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def scalar(text: str | None) -> pa.Scalar:
    return strings([text])[0]


def to_floats(array: pa.Array) -> Array:
    """A writable copy in which null is NaN."""
    if not len(array):
        return np.empty(0)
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
        # Arrow cannot decode a dictionary of string views, which polars writes.
        return as_text(array.dictionary).take(array.indices)
    try:
        return array.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        # Lists, structs and raw bytes have no cast to text.
        return strings([None if value is None else str(value) for value in array.to_pylist()])


def without_views(table: pa.Table) -> pa.Table:
    """Arrow cannot take rows from the string views that polars writes, so a column that holds any becomes text."""
    for at, stored in enumerate(table.schema.types):
        if _holds_views(stored):
            table = table.set_column(at, table.field(at).name, as_text(table[at].combine_chunks()))
    return table


def _holds_views(stored: pa.DataType) -> bool:
    inner = (stored.field(at).type for at in range(stored.num_fields))
    return pa.types.is_string_view(stored) or pa.types.is_binary_view(stored) or any(map(_holds_views, inner))


def factorized(text: pa.Array) -> tuple[pa.Array, Array]:
    """The distinct values, null among them, and each row's position in them."""
    encoded = text.dictionary_encode("encode")
    return encoded.dictionary, np.from_dlpack(encoded.indices).astype(int)


def matching(text: pa.Array, pattern: str) -> Array:
    """Which values are this pattern, in any case and with any padding. Null counts as empty."""
    if len(text) > _FEW_VALUES:
        return _matching(text, pattern)
    values = text.to_pylist()
    matches = _matches_among(frozenset(values), pattern)
    return np.array([value in matches for value in values], dtype=bool)


@lru_cache(maxsize=32)
def _matches_among(values: frozenset[str | None], pattern: str) -> set[str | None]:
    """Arrow compiles its pattern at every call, and each block of a file tends to have the same few labels."""
    listed = list(values)
    return set(compress(listed, _matching(strings(listed), pattern)))


def _matching(text: pa.Array, pattern: str) -> Array:
    import pyarrow.compute as pc

    anchored = rf"^\s*(?:{pattern})\s*$".replace(r"\s", _SPACE)
    return to_mask(pc.match_substring_regex(pc.coalesce(text, scalar("")), anchored, ignore_case=True))
