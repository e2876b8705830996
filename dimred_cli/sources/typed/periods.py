"""pandas' periods and intervals as text. Arrow stores bare numbers, and knows their type only if pandas is in use."""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial

import pyarrow as pa

from dimred_cli.core.arrow import strings

# Turns a column as it is stored into the column that it means.
Decoder = Callable[[pa.Array], pa.Array]

# pandas no longer accepts these names, which older files hold.
_RENAMED_FREQUENCIES = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def decoder_of(field: pa.Field) -> Decoder | None:
    """Return what writes the column's values as pandas shows them, if they are periods or intervals."""
    name, details = _extension_of(field)
    if name == b"pandas.period":
        return partial(_as_labels, partial(_period, json.loads(details)["freq"]))
    if name == b"pandas.interval":
        return partial(_as_labels, partial(_interval, json.loads(details)["closed"]))
    return None


def _extension_of(field: pa.Field) -> tuple[bytes, bytes]:
    stored = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if isinstance(stored, pa.ExtensionType):
        return stored.extension_name.encode(), stored.__arrow_ext_serialize__()
    metadata = field.metadata or {}
    return metadata.get(b"ARROW:extension:name", b""), metadata.get(b"ARROW:extension:metadata", b"")


def _as_labels(label_of: Callable[..., str], array: pa.Array) -> pa.Array:
    """The result is a dictionary, so that a label such as 2020 is never taken for a number."""
    if pa.types.is_dictionary(array.type):
        return _as_labels(label_of, array.dictionary).take(array.indices)
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_integer(array.type):
        # Few periods are distinct, and pandas is slow to write one.
        encoded = array.dictionary_encode()
        labels = strings([label_of(value) for value in encoded.dictionary.to_pylist()])
        return pa.DictionaryArray.from_arrays(encoded.indices, labels)
    return strings([None if value is None else label_of(value) for value in array.to_pylist()]).dictionary_encode()


def _period(frequency: str, ordinal: int) -> str:
    import pandas as pd

    current = re.sub(r"^([0-9]*)([AHTSLUN])\b", lambda old: old[1] + _RENAMED_FREQUENCIES[old[2]], frequency)
    return str(pd.Period(ordinal=ordinal, freq=current))


def _interval(closed: str, ends: Mapping[str, object]) -> str:
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    return f"{opening}{ends['left']}, {ends['right']}{closing}"
