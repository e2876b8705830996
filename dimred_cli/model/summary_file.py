"""The file of a summary: two lines of JSON, which are a heading and the content that its checksum covers.

The content follows the fields of the dataclasses. Every released format must keep opening, so renaming or adding a
field needs a step in `migrations.py`.
"""

import hashlib
import json
from base64 import b64decode, b64encode
from dataclasses import fields, is_dataclass
from typing import Any

import msgspec
import numpy as np

from dimred_cli.core import VERSION
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.formats import SUMMARY_FORMAT
from dimred_cli.model.migrations import migrate_summary, newer_release_error
from dimred_cli.readers.source import Column, Metadata
from dimred_cli.runtime.location import Location
from dimred_cli.stats.scatter import Scatter
from dimred_cli.summary.schema import Schema, saved_fields
from dimred_cli.summary.summary import Summary

FORMAT_VERSION = 2
_LONGEST_HEADING = 1000
_SCHEMA_FIELDS = (*saved_fields(Schema), "target_kind", "frequency_weights", "sampling_weights", "excluded")
_SUMMARY_FIELDS = ("fingerprints", "missing", "filtered_out", "columns", "statistics")
_ARRAY_TYPES = {"f": "<f8", "i": "<i8", "b": "|b1"}


def summary_to_text(summary: Summary) -> str:
    """Return the text of a summary's file."""
    schema = summary.schema
    # Only a variable's label is ever shown. That of a text column could be a respondent's own words.
    labelled = {*schema.variables, *(name for name, reason in schema.excluded.items() if reason == "empty")}
    header = [
        (column.name, column.variable_label if column.name in labelled else "", column.value_labels)
        for column in schema.metadata.columns
    ]
    stored = {
        "header": header,
        "where": schema.metadata.where,
        "schema": {name: getattr(schema, name) for name in _SCHEMA_FIELDS},
        **{name: getattr(summary, name) for name in _SUMMARY_FIELDS},
    }
    content = json.dumps(stored, default=_encode)
    heading = {
        "format": SUMMARY_FORMAT,
        "format_version": FORMAT_VERSION,
        "dimred_version": VERSION,
        "sha256": hashlib.sha256(content.encode()).hexdigest(),
    }
    return f"{json.dumps(heading)}\n{content}\n"


def load_summary(place: Location) -> Summary:
    """Return the summary in a file of any released format, or raise DataError."""
    try:
        with place.open() as file:
            version, checksum = _read_heading(file.readline(_LONGEST_HEADING), place)
            content = file.read().strip()
    except OSError as error:
        raise DataError(f"Cannot read the summary {place}: {reason_of(error)}. Check the path.") from None
    if hashlib.sha256(content).hexdigest() != checksum:
        raise _damaged_error(place, "it is cut short, or has been changed")
    try:
        schema_defaults = {field.name: field.default for field in fields(Schema)}
        return _to_summary(migrate_summary(json.loads(content), version, schema_defaults), place.path)
    except (KeyError, TypeError, ValueError, RecursionError, msgspec.ValidationError):
        raise _damaged_error(place, "its parts do not fit together") from None


def _read_heading(line: bytes, place: Location) -> tuple[int, object]:
    """Return the format version and the checksum, or raise DataError for a foreign, damaged or newer file."""
    if SUMMARY_FORMAT.encode() not in line:
        raise DataError(f"{place} is not a dimred summary, or is damaged. Make one with dimred summarize FILE --save.")
    try:
        heading = json.loads(line)
        version = heading["format_version"]
        is_newer = version > FORMAT_VERSION
    except (KeyError, TypeError, ValueError):
        raise _damaged_error(place, "its first line cannot be read") from None
    if is_newer:
        raise newer_release_error(place, version, FORMAT_VERSION)
    if version not in range(1, FORMAT_VERSION + 1):
        raise _damaged_error(place, f"there is no format_version {version}")
    return version, heading.get("sha256")


def _to_summary(stored: dict[str, Any], name: str) -> Summary:
    """Return the summary in a file's content of the current format, or raise ValueError if its sizes disagree."""
    columns = tuple(
        Column(column, "unknown", variable_label=label, value_labels=tuple(map(tuple, value_labels)))
        for column, label, value_labels in stored["header"]
    )
    metadata = Metadata(name, columns, where=tuple(stored["where"]))
    schema = Schema(metadata=metadata, **_convert_fields(Schema, _SCHEMA_FIELDS, stored["schema"]))
    summary = Summary(schema, **_convert_fields(Summary, _SUMMARY_FIELDS, stored))
    moments = summary.statistics.columns
    sizes = {len(summary.columns.low), summary.statistics.complete.p, len(moments.means) if moments else 0}
    if sizes != {len(schema.variables)}:
        raise ValueError
    return summary


def _convert_fields(dataclass_type: Any, names: tuple[str, ...], stored: dict[str, Any]) -> dict[str, Any]:
    """Return the stored values of some fields of a dataclass, each checked against the field's type and converted."""
    types = {field.name: field.type for field in fields(dataclass_type)}
    return {name: msgspec.convert(stored[name], types[name], dec_hook=_decode_array, str_keys=True) for name in names}


def _encode(value: Any) -> object:
    """Return the JSON form of an array, a set or a dataclass."""
    if isinstance(value, np.ndarray):
        return _encode_array(value)
    if isinstance(value, Scatter):
        if value.is_wide:
            return {"size": value.size, "roots": [value.root]}
        # Mirroring one triangle removes any asymmetry from rounding, so that the other need not be stored.
        return {"size": value.size, "dense": np.tril(value.matrix) + np.tril(value.matrix, -1).T}
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return sorted(value)


def _encode_array(array: Array) -> dict[str, object]:
    """Return an array as its bytes in base64, which is exact and quick. A symmetric matrix keeps its lower triangle."""
    dtype = _ARRAY_TYPES[array.dtype.kind]
    is_symmetric = array.ndim == 2 and np.array_equal(array, array.T)
    values = array[np.tri(len(array), dtype=bool)] if is_symmetric else array
    key = "triangle" if is_symmetric else "values"
    return {"dtype": dtype, "shape": array.shape, key: b64encode(values.astype(dtype).tobytes()).decode()}


def _decode_array(_: type, stored: Any) -> Array:
    """Return the array that `_encode_array` stored. A migration may have decoded it already."""
    if isinstance(stored, np.ndarray):
        return stored
    if stored["dtype"] not in _ARRAY_TYPES.values():
        raise TypeError
    if "values" in stored:
        return np.frombuffer(b64decode(stored["values"]), stored["dtype"]).reshape(stored["shape"])
    matrix = np.empty(stored["shape"], stored["dtype"])
    lower = np.tri(len(matrix), dtype=bool)
    matrix[lower] = matrix.T[lower] = np.frombuffer(b64decode(stored["triangle"]), stored["dtype"])
    return matrix


def _damaged_error(place: Location, how: str) -> DataError:
    """Return the error for a damaged summary file. `how` describes the damage."""
    return DataError(f"The summary {place} is damaged: {how}. Make it again with dimred summarize.")
