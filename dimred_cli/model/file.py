"""A model as one JSON file. Every released format must keep opening, so a change here needs a migration."""

import io
import json
from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any

import numpy as np

from dimred_cli.core import VERSION
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.options import CORRELATIONS, MISSING_POLICIES, AnswerScale, tidy_chain
from dimred_cli.model.migrations import migrated
from dimred_cli.model.model import FaModel, LdaModel, Model, PcaModel, Preparation, ScaleKeys
from dimred_cli.runtime.location import Location
from dimred_cli.stats.linalg import inverse
from dimred_cli.stats.outliers import Spread
from dimred_cli.stats.regression import Adjustment
from dimred_cli.stats.rows import Term

FORMAT_VERSION = 3
_FORMAT = "dimred-model"
_WHERE_IT_GOES = "A model is the JSON file that --save writes, and it comes before the data."
_KINDS: dict[str, type[Model]] = {model.kind: model for model in (PcaModel, FaModel, LdaModel)}

# A value from the file, whose type is unknown until its reader has checked it.
Stored = Any
# The length of each axis that has been met so far, such as "p" for the variables.
Sizes = dict[str, int]
# Converts a stored value, and raises ValueError or TypeError if it is unfit.
Reader = Callable[[Stored, Sizes], Stored]


def to_json(model: Model) -> str:
    content = {"format": _FORMAT, "format_version": FORMAT_VERSION, "dimred_version": VERSION, "kind": model.kind}
    for field in fields(model):
        value = getattr(model, field.name)
        # The file is flat, so the preparation's fields stand among the model's own.
        content |= vars(value) if isinstance(value, Preparation) else {field.name: value}
    lines = (
        f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False, allow_nan=False, default=_plain)}"
        for key, value in content.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else vars(value)


def _optional(reader: Reader) -> Reader:
    return lambda value, sizes: None if value is None else reader(value, sizes)


def _record(kind: Callable[..., Stored], **readers: Reader) -> Reader:
    return lambda value, sizes: kind(**{name: read(value[name], sizes) for name, read in readers.items()})


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _numbers(*axes: str, test: Callable[[Array], Array | bool] = np.isfinite) -> Reader:
    def read(value: Stored, sizes: Sizes) -> Array | float:
        array = np.array(value)
        _require(array.dtype.kind in "if" and array.ndim == len(axes) and array.size)
        _require(all(sizes.setdefault(axis, size) == size for axis, size in zip(axes, array.shape)))
        _require(np.isfinite(array).all() and np.all(test(array)))
        return array.astype(float) if axes else float(array)

    return read


def _texts(axis: str | None = None) -> Reader:
    def read(value: Stored, sizes: Sizes) -> tuple[str, ...]:
        _require(isinstance(value, list) and all(isinstance(item, str) for item in value))
        if axis:
            _require(len(set(value)) == sizes.setdefault(axis, len(value)))
        return tuple(value)

    return read


def _levels(value: Stored, sizes: Sizes) -> tuple[AnswerScale, ...]:
    _require(isinstance(value, list))
    return tuple(AnswerScale(_texts()(words, sizes), _texts()(columns, sizes)) for words, columns in value)


def _terms(value: Stored, sizes: Sizes) -> tuple[Term, ...]:
    sizes["q"] = len(value)
    return tuple((column, category) for column, category in (_texts()(term, sizes) for term in value))


def _value(test: Callable[[Stored], bool]) -> Reader:
    def read(value: Stored, sizes: Sizes) -> Stored:
        _require(test(value))
        return value

    return read


def _eigenvalues(value: Stored, sizes: Sizes) -> Array:
    values = _numbers("rank", test=lambda values: values > 0)(value, sizes)
    _require(sizes["rank"] >= sizes["k"])
    return values


def _spread(value: Stored, sizes: Sizes) -> Spread | None:
    if value is None:
        return None
    spread = Spread(*_numbers("spread")(value, sizes).tolist())
    _require(spread.rows > 1 and spread.mean > 0 and spread.deviation >= 0)
    return spread


def _covariance(value: Stored, sizes: Sizes) -> Array | None:
    if value is None:
        return None
    matrix = _numbers("p", "p", test=lambda matrix: np.diag(matrix) > 0)(value, sizes)
    units = np.sqrt(np.diag(matrix))
    correlation = matrix / np.outer(units, units)
    _require(np.allclose(correlation, correlation.T) and inverse(correlation) is not None)
    return np.asarray(matrix)


_SWITCH = _value(lambda value: isinstance(value, bool))
_FIELDS: dict[str, Reader] = {
    "format_version": _value(lambda value: value in range(1, FORMAT_VERSION + 1)),
    "kind": _value(lambda value: value in _KINDS),
    "variables": _texts("p"),
    "center": _numbers("p"),
    "scale": _numbers("p", test=lambda scale: scale > 0),
    "weights": _numbers("p", "k"),
    "shares": _numbers("k"),
    "transform": _value(lambda value: value is None or value == tidy_chain(value)),
    "na": _texts(),
    "decimal": _value(lambda value: value in (None, ".", ",")),
    "levels": _levels,
    "percentages": _optional(_texts()),
    "header_rows": _value(lambda value: isinstance(value, int) and value >= 1),
    "skipped_lines": _texts(),
    "missing": _value(lambda value: value in (None, *MISSING_POLICIES)),
    "fill": _numbers("p"),
    "covariance": _covariance,
    "target": _value(lambda value: isinstance(value, str | None)),
    "correlation": _value(lambda value: value in CORRELATIONS),
    "inputs": _texts(),
    "categorical": _texts(),
    "adjustment": _optional(_record(Adjustment, terms=_terms, means=_numbers("q"), slopes=_numbers("q", "p"))),
    "numeric_categories": _texts(),
    "list_lengths": lambda value, _: tuple((str(name), int(length)) for name, length in value),
    "inflation": _numbers(test=lambda inflation: inflation >= 1),
    "least_kurtosis": _optional(_numbers("p")),
    "variances": _optional(_numbers("p", test=lambda variances: variances >= 0)),
    "interquartile_ranges": _optional(_numbers("p", test=lambda ranges: ranges >= 0)),
    "missing_shares": _optional(_numbers("p", test=lambda shares: (shares >= 0) & (shares <= 1))),
    "rows_read": _optional(_numbers(test=lambda rows: rows > 1)),
    "score_variances": _optional(_numbers("k", test=lambda variances: variances > 0)),
    "eigenvalues": _eigenvalues,
    "truncated": _SWITCH,
    "n": _numbers(test=lambda n: n > 1),
    "whiten": _SWITCH,
    "alpha": _numbers(test=lambda alpha: (alpha > 0) & (alpha < 1)),
    "fitted_q": _spread,
    "held_out_q": _spread,
    "shared_limits": _SWITCH,
    "loadings": _optional(_numbers("p", "k")),
    "names": _optional(_texts("k")),
    "scale_keys": _optional(
        _record(
            ScaleKeys,
            names=_texts("m"),
            keys=_numbers("p", "m", test=lambda keys: np.isin(keys, (-1, 0, 1))),
            fewest=_numbers("m", test=lambda fewest: fewest >= 1),
            low=_numbers("m"),
            high=_numbers("m"),
            range_is_declared=_SWITCH,
            mixed_units=_texts(),
        )
    ),
    "classes": _texts("g"),
    "numeric_classes": _SWITCH,
    "priors": _numbers("g", test=lambda priors: priors.min() >= 0 and abs(priors.sum() - 1) < 1e-6),
    "centroids": _numbers("g", "k"),
}


def load_model(place: Location, remedy: str = _WHERE_IT_GOES) -> Model:
    """`remedy` is for a file that is no model at all."""
    content = _content(place, remedy)
    version = content["format_version"]
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise DataError(
            f"{place} has format_version {version}, and dimred {VERSION} reads up to {FORMAT_VERSION}. "
            "It was saved by a newer release: upgrade dimred."
        )
    try:
        content = migrated(content)
    except (KeyError, TypeError, ValueError):
        raise _damaged(place, "scale_keys' or 'skipped_lines") from None
    sizes: Sizes = {}

    def read(name: str) -> Stored:
        if name == "preparation":
            return Preparation(**read_all(field.name for field in fields(Preparation)))
        try:
            return _FIELDS[name](content[name], sizes)
        except (KeyError, TypeError, ValueError):
            raise _damaged(place, name) from None

    def read_all(names: Iterable[str]) -> dict[str, Stored]:
        return {name: read(name) for name in names}

    read("format_version")
    kind = _KINDS[read("kind")]
    model = kind(**read_all(field.name for field in fields(kind)))
    if not set(model.variables) <= set(model.columns):
        raise _damaged(place, "inputs")
    return model


def _damaged(place: Location, name: str) -> DataError:
    return DataError(
        f"The model {place} is damaged: '{name}' is missing or does not fit the rest. Save it again with --save."
    )


def _content(place: Location, remedy: str) -> dict[str, Stored]:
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
