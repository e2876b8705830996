"""Conversions between NumPy, Python and Arrow arrays that do not import pandas.

`pa.array`, `pa.scalar` and `to_numpy` all import pandas, which takes longer than a small analysis, so these functions
work on Arrow's buffers instead. A compute function calls `pa.scalar` on any Python value that it is given.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array

# Arrow's \s is ASCII only, so the no-break and the wide space need their Unicode class.
_SPACE = r"[\s\p{Z}]"
_MAX_CACHED_VALUES = 100


def bits(mask: Array) -> pa.Buffer:
    """Return a boolean mask as an Arrow bitmap."""
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def to_arrow(values: Array, present: Array | None = None) -> pa.Array:
    """Return an Arrow array of numbers or booleans, with null where a value is not finite or not `present`."""
    values = np.ascontiguousarray(values)
    if values.dtype.kind == "f":
        present = np.isfinite(values) if present is None else present & np.isfinite(values)
    validity = None if present is None or present.all() else bits(present)
    data = bits(values) if values.dtype == bool else pa.py_buffer(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def strings(texts: Sequence[str | None]) -> pa.Array:
    """Return an Arrow array of strings, with null for None."""
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    validity = bits(np.array([text is not None for text in texts], dtype=bool))
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def scalar(text: str | None) -> pa.Scalar:
    """Return an Arrow string scalar, which is null for None."""
    return strings([text])[0]


def to_floats(array: pa.Array) -> Array:
    """Return a writable NumPy copy of a numeric Arrow array, as floats with NaN for null."""
    if not len(array):
        return np.empty(0)
    floats = array if array.type == pa.float64() else array.cast(pa.float64(), safe=False)
    batch = pa.RecordBatch.from_arrays([floats], ["values"])
    return np.array(batch.to_tensor(null_to_nan=True))[:, 0]


def to_mask(array: pa.Array) -> Array:
    """Return a NumPy copy of a boolean Arrow array, with False for null."""
    return to_floats(array) == 1


def as_text(array: pa.Array) -> pa.Array:
    """Return an Arrow array of any type as an array of strings."""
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
    """Return the table with each column that contains string or binary views converted to strings.

    polars writes such views, and Arrow cannot take rows from them.
    """
    for at, data_type in enumerate(table.schema.types):
        if _contains_views(data_type):
            table = table.set_column(at, table.field(at).name, as_text(table[at].combine_chunks()))
    return table


def _contains_views(data_type: pa.DataType) -> bool:
    """Return whether an Arrow type is a string or binary view, or has one nested in it."""
    inner = (data_type.field(at).type for at in range(data_type.num_fields))
    return pa.types.is_string_view(data_type) or pa.types.is_binary_view(data_type) or any(map(_contains_views, inner))


def factorize(text: pa.Array) -> tuple[pa.Array, Array]:
    """Return the distinct values of an array, null among them, and each row's position in those values."""
    encoded = text.dictionary_encode("encode")
    return encoded.dictionary, np.from_dlpack(encoded.indices).astype(int)


def matching(text: pa.Array, pattern: str) -> Array:
    """Return whether each string matches a regular expression in full, ignoring case and surrounding spaces.

    Null counts as the empty string.
    """
    if len(text) > _MAX_CACHED_VALUES:
        return _match_in_arrow(text, pattern)
    values = text.to_pylist()
    matches = _matches_among(frozenset(values), pattern)
    return np.array([value in matches for value in values], dtype=bool)


@lru_cache(maxsize=32)
def _matches_among(values: frozenset[str | None], pattern: str) -> set[str | None]:
    """Return those of the values that match the pattern.

    The answer is cached because Arrow compiles the pattern at every call, and each batch of a file tends to have the
    same few labels.
    """
    listed = list(values)
    return set(compress(listed, _match_in_arrow(strings(listed), pattern)))


def _match_in_arrow(text: pa.Array, pattern: str) -> Array:
    """Return whether the pattern matches each whole text, ignoring case and surrounding spaces, by Arrow's regex."""
    import pyarrow.compute as pc

    anchored = rf"^\s*(?:{pattern})\s*$".replace(r"\s", _SPACE)
    return to_mask(pc.match_substring_regex(pc.coalesce(text, scalar("")), anchored, ignore_case=True))
