"""A model as one JSON file. Every released format must keep opening, so a change here needs a migration."""

import json
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from dimred_cli.analysis.models import MODELS, Model
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.options import CORRELATIONS, MISSING_POLICIES, TRANSFORMS
from dimred_cli.core.version import VERSION

FORMAT_VERSION = 1
_FORMAT = "dimred-model"

# Converts a stored value, given the sizes met so far; raises ValueError or TypeError if it is unfit.
Reader = Callable[[Any, dict[str, int]], Any]


def to_json(model: Model) -> str:
    content = {"format": _FORMAT, "format_version": FORMAT_VERSION, "dimred_version": VERSION, "kind": model.kind}
    content |= {field.name: getattr(model, field.name) for field in fields(model)}
    lines = (
        f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False, allow_nan=False, default=np.ndarray.tolist)}"
        for key, value in content.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _numbers(*axes: str, test: Callable[[Array], Any] = np.isfinite) -> Reader:
    def read(value: Any, sizes: dict[str, int]) -> Array | float:
        array = np.array(value)
        _require(array.dtype.kind in "if" and array.ndim == len(axes) and array.size)
        _require(all(sizes.setdefault(axis, size) == size for axis, size in zip(axes, array.shape)))
        _require(np.isfinite(array).all() and np.all(test(array)))
        return array.astype(float) if axes else float(array)

    return read


def _texts(axis: str | None = None) -> Reader:
    def read(value: Any, sizes: dict[str, int]) -> tuple[str, ...]:
        _require(isinstance(value, list) and all(isinstance(item, str) for item in value))
        if axis:
            _require(len(set(value)) == sizes.setdefault(axis, len(value)))
        return tuple(value)

    return read


def _value(test: Callable[[Any], bool]) -> Reader:
    def read(value: Any, sizes: dict[str, int]) -> Any:
        _require(test(value))
        return value

    return read


_SWITCH = _value(lambda value: isinstance(value, bool))
_FIELDS: dict[str, Reader] = {
    "variables": _texts("p"),
    "center": _numbers("p"),
    "scale": _numbers("p", test=lambda scale: scale > 0),
    "weights": _numbers("p", "k"),
    "shares": _numbers("k"),
    "transform": _value(lambda value: value in (None, *TRANSFORMS)),
    "na": _texts(),
    "decimal": _value(lambda value: value in (None, ".", ",")),
    "missing": _value(lambda value: value in (None, *MISSING_POLICIES)),
    "fill": _numbers("p"),
    "target": _value(lambda value: isinstance(value, str | None)),
    "correlation": _value(lambda value: value in CORRELATIONS),
    "eigenvalues": _numbers("rank", test=lambda values: values > 0),
    "n": _numbers(test=lambda n: n > 1),
    "whiten": _SWITCH,
    "alpha": _numbers(test=lambda alpha: 0 < alpha < 1),
    "classes": _texts("g"),
    "numeric_classes": _SWITCH,
    "priors": _numbers("g", test=lambda priors: priors.min() >= 0 and abs(priors.sum() - 1) < 1e-6),
    "centroids": _numbers("g", "k"),
}


def load_model(path: str) -> Model:
    content = _content(path)
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise DataError(
            f"{path} has format_version {version}, and dimred {VERSION} reads up to {FORMAT_VERSION}. "
            "It was saved by a newer release: upgrade dimred."
        )
    name, sizes, values = "format_version", dict[str, int](), {}
    try:
        _require(version == FORMAT_VERSION)
        kind = MODELS[content[name := "kind"]]
        for field in fields(kind):
            name = field.name
            values[name] = _FIELDS[name](content[name], sizes)
        name = "eigenvalues"
        _require(sizes.get("rank", sizes["k"]) >= sizes["k"])
    except (KeyError, TypeError, ValueError):
        raise DataError(
            f"The model {path} is damaged: '{name}' is missing or does not fit the rest. Save it again with --save."
        ) from None
    return kind(**values)


def _content(path: str) -> dict[str, Any]:
    remedy = "A model is the JSON file that --save writes, and it comes before the data."
    try:
        with open(path, encoding="utf-8-sig") as file:
            # A data file given by mistake may be too large to read.
            start = file.read(100)
            content = json.loads(start + file.read() if start.lstrip().startswith("{") else "{}")
    except OSError as error:
        raise DataError(f"Cannot read the model {path}: {reason_of(error)}. {remedy}") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged, or is not a dimred model ({reason_of(error)}). {remedy}") from None
    if "format_version" not in content:
        raise DataError(f"{path} is not a dimred model. {remedy}")
    return content
