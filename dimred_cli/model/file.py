"""The file of a model: one flat JSON object, with a key for each field of the model, its schema and its preprocessor.

msgspec checks each value against the type of its field, and the tables below add shapes and ranges. Every released
format must keep opening; see `migrations.py`.
"""

import io
import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import MISSING, Field, fields, is_dataclass, replace
from typing import Any

import msgspec
import numpy as np

from dimred_cli.core import VERSION
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.options import CORRELATIONS, MISSING_POLICIES, Parsing, parse_transform, transform_steps
from dimred_cli.model.migrations import migrate_model, newer_release_error
from dimred_cli.model.model import FaModel, LdaModel, Model, PcaModel
from dimred_cli.runtime.location import Location
from dimred_cli.stats.linalg import inverse
from dimred_cli.summary.preprocessing import Preprocessor
from dimred_cli.summary.schema import Schema, saved_fields

FORMAT_VERSION = 3
_WHERE_IT_GOES = "A model is the JSON file that --save writes, and it comes before the data."
_KINDS: dict[str, type[Model]] = {model.kind: model for model in (PcaModel, FaModel, LdaModel)}
# The fields of these stand among the model's own in the file.
_FLATTENED = (Schema, Parsing, Preprocessor)

# The axes of each array or list: v columns that give p variables, c categories, k components, r eigenvalues, g classes,
# q terms and m scales.
_AXES = {
    **dict.fromkeys(("variables", "fill"), "v"),
    **dict.fromkeys(("encoding.categories", "encoding.shares"), "c"),
    **dict.fromkeys(("center", "scale", "least_kurtosis", "variances"), "p"),
    **dict.fromkeys(("interquartile_ranges", "missing_shares"), "p"),
    **dict.fromkeys(("shares", "score_variances", "names"), "k"),
    **dict.fromkeys(("scale_keys.names", "scale_keys.fewest", "scale_keys.low", "scale_keys.high"), "m"),
    **{"weights": "pk", "loadings": "pk", "covariance": "pp", "eigenvalues": "r", "scale_keys.keys": "pm"},
    **{"classes": "g", "priors": "g", "centroids": "gk"},
    **{"adjustment.terms": "q", "adjustment.means": "q", "adjustment.slopes": "qp"},
}
# What a value must satisfy, if it is not null.
_TESTS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("scale", "eigenvalues", "score_variances"), lambda values: values > 0),
    **dict.fromkeys(("variances", "interquartile_ranges"), lambda values: values >= 0),
    **dict.fromkeys(("inflation", "header_rows", "scale_keys.fewest"), lambda values: values >= 1),
    **dict.fromkeys(("n", "rows_read"), lambda n: n > 1),
    **dict.fromkeys(("variables", "names", "classes", "scale_keys.names"), lambda names: len(set(names)) == len(names)),
    **dict.fromkeys(("fitted_q", "held_out_q"), lambda q: q[0] > 1 and q[1] > 0 and 0 <= q[2] < np.inf),
    "transform": lambda transform: transform == parse_transform(transform),
    "decimal": lambda mark: mark in (".", ","),
    "missing": lambda policy: policy in MISSING_POLICIES,
    "correlation": lambda kind: kind in CORRELATIONS,
    "covariance": lambda matrix: _is_covariance(matrix),
    **dict.fromkeys(("missing_shares", "encoding.shares"), lambda shares: (shares >= 0) & (shares <= 1)),
    "input_fill": np.isfinite,
    "reversals": lambda reversals: [-np.inf < low <= high < np.inf for _, low, high, _ in reversals],
    "alpha": lambda alpha: 0 < alpha < 1,
    "priors": lambda priors: priors.min() >= 0 and abs(priors.sum() - 1) < 1e-6,
    "scale_keys.keys": lambda keys: np.isin(keys, (-1, 0, 1)),
}


def model_to_text(model: Model) -> str:
    """Return the text of a model's file, which has a line for each key."""
    content = {
        "format": "dimred-model",
        "format_version": FORMAT_VERSION,
        "dimred_version": VERSION,
        "kind": model.kind,
    }
    lines = (
        f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False, allow_nan=False, default=_encode)}"
        for key, value in (*content.items(), *_flat_values(model))
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load_model(place: Location, remedy: str = _WHERE_IT_GOES) -> Model:
    """Return the model in a file of any released format, or raise DataError if it is damaged or from a newer release.

    `remedy` ends the error for a file that is no model at all.
    """
    content = _read_json(place, remedy)
    version = content["format_version"]
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise newer_release_error(place, version, FORMAT_VERSION)
    if version not in range(1, FORMAT_VERSION + 1):
        raise _damaged_error(place, "format_version")
    if content.get("kind") not in list(_KINDS):
        raise _damaged_error(place, "kind")
    kind = _KINDS[content["kind"]]
    try:
        defaults = {field.name: field.default for field in _flat_fields(kind) if field.default is not MISSING}
        content = migrate_model(content, defaults)
    except (KeyError, TypeError, ValueError):
        raise _damaged_error(place, "scale_keys', 'adjustment' or 'skipped_lines") from None

    values = {}
    sizes: dict[str, int] = {}
    for field in _flat_fields(kind):
        try:
            values[field.name] = msgspec.convert(content[field.name], field.type, dec_hook=_decode_array)
            _check_value(field.name, values[field.name], sizes)
        except (KeyError, ValueError, msgspec.ValidationError):
            raise _damaged_error(place, field.name) from None
    model: Model = _build_from_keys(kind, values)
    schema = model.schema
    encoding = model.preprocessor.encoding
    fits_the_rest = {
        "eigenvalues": sizes.get("r", sizes["k"]) >= sizes["k"],
        "inputs": set(schema.numeric_variables) <= set(schema.columns),
        "input_fill": len(schema.input_fill) in (0, len(schema.inputs)),
        "transform_columns": len(schema.transform_columns) in (0, len(transform_steps(schema.transform))),
        "encoding": schema.variables[len(schema.numeric_variables) :] == tuple(encoding.blocks if encoding else ()),
        "variables": len(model.variables) == sizes["p"],
    }
    if key := next((key for key, fits in fits_the_rest.items() if not fits), None):
        raise _damaged_error(place, key)
    return _with_covariates(model)


def _with_covariates(model: Model) -> Model:
    """Return the model with the covariates in its schema. The file names them only in the terms of the adjustment."""
    terms = model.preprocessor.adjustment.terms if model.preprocessor.adjustment else ()
    numeric = tuple(name for name, category in terms if not category)
    categorical = tuple(name for name, _ in Counter(name for name, category in terms if category).most_common())
    return replace(model, schema=replace(model.schema, numeric_covariates=numeric, categorical_covariates=categorical))


def _flat_fields(dataclass_type: Any) -> Iterator[Field[Any]]:
    """Yield the field of each key in the file, for a model's class or one of its flattened parts."""
    for field in saved_fields(dataclass_type).values():
        yield from _flat_fields(field.type) if field.type in _FLATTENED else [field]


def _flat_values(instance: Any) -> Iterator[tuple[str, object]]:
    """Yield each key of the file with its value, for a model or one of its flattened parts."""
    for field in saved_fields(type(instance)).values():
        value = getattr(instance, field.name)
        yield from _flat_values(value) if field.type in _FLATTENED else [(field.name, value)]


def _build_from_keys(dataclass_type: Any, values: dict[str, Any]) -> Any:
    """Return a model, or one of its flattened parts, from the values of the file's keys."""
    own = {
        field.name: _build_from_keys(field.type, values) if field.type in _FLATTENED else values[field.name]
        for field in saved_fields(dataclass_type).values()
    }
    return dataclass_type(**own)


def _encode(value: Any) -> object:
    """Return the JSON form of an array or a dataclass."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _decode_array(_: type, stored: object) -> Array:
    """Return nested lists of numbers as an array of floats, or raise ValueError if they are empty or not numbers."""
    array = np.array(stored)
    if array.dtype.kind not in "if" or not array.size:
        raise ValueError
    return array.astype(float)


def _check_value(name: str, value: Any, sizes: dict[str, int]) -> None:
    """Raise ValueError unless a value is finite, passes its test, and fits `sizes`, which gains any new axis length."""
    if is_dataclass(value):
        for field in fields(value):
            _check_value(f"{name}.{field.name}", getattr(value, field.name), sizes)
    elif value is not None:
        if name in _AXES:
            shape = value.shape if isinstance(value, np.ndarray) else (len(value),)
            if shape != tuple(sizes.setdefault(axis, size) for axis, size in zip(_AXES[name], shape, strict=True)):
                raise ValueError
        is_finite = not isinstance(value, float | np.ndarray) or np.isfinite(value).all()
        if not is_finite or (name in _TESTS and not np.all(_TESTS[name](value))):
            raise ValueError


def _is_covariance(matrix: Array) -> bool:
    """Return whether a square matrix is symmetric and positive definite."""
    if (np.diag(matrix) <= 0).any():
        return False
    units = np.sqrt(np.diag(matrix))
    correlation = matrix / np.outer(units, units)
    return np.allclose(correlation, correlation.T) and inverse(correlation) is not None


def _read_json(place: Location, remedy: str) -> dict[str, Any]:
    """Return the object in a file, or raise DataError if it cannot be a model."""
    try:
        with io.TextIOWrapper(place.open(), "utf-8-sig") as file:
            # A data file given by mistake may be too large to read.
            start = file.read(100)
            content = json.loads(start + file.read()) if start.lstrip().startswith("{") else {}
    except OSError as error:
        raise DataError(f"Cannot read the model {place}: {reason_of(error)}. {remedy}") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{place} is damaged, or is not a dimred model ({reason_of(error)}). {remedy}") from None
    if "format_version" not in content:
        raise DataError(f"{place} is not a dimred model. {remedy}")
    return content


def _damaged_error(place: Location, key: str) -> DataError:
    """Return the error for a model file in which this key is missing or inconsistent."""
    return DataError(
        f"The model {place} is damaged: '{key}' is missing or does not fit the rest. Save it again with --save."
    )
