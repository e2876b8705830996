"""The sums of a summary as JSON values. An array is little-endian doubles in base64, which is exact and quick."""

from base64 import b64decode, b64encode
from typing import Any

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.column_moments import MAX_VALUES, Profile
from dimred_cli.stats.missing import PairSums, Partial, Reserve
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.scatter import Scatter
from dimred_cli.summary.census import Census

# An object of the file. Reading an unfit one raises KeyError, TypeError or ValueError.
Stored = dict[str, Any]

_PAIRS = ("rows", "weights", "squared_weights", "sums", "squares", "products")
_PROFILE = (
    "rows",
    "weights",
    "squared_weights",
    "absent_rows",
    "absent_weights",
    "means",
    "m2",
    "m3",
    "m4",
    "low",
    "high",
)
_CENSUS_ARRAYS = {
    "present": int,
    "missing": float,
    "low": float,
    "high": float,
    "rating": bool,
    "counting": bool,
    "interquartile_ranges": float,
}
_CENSUS_COUNTS = {
    "rows": int,
    "represented": float,
    "incomplete": float,
    "blank": float,
    "unlabelled": float,
    "weightless": int,
    "total_weight": float,
}


def _text(array: Array) -> str:
    return b64encode(np.asarray(array, dtype="<f8").tobytes()).decode()


def _array(text: str, *shape: int) -> Array:
    return np.frombuffer(b64decode(text), dtype="<f8").reshape(shape)


def _lower(p: int) -> Array:
    return np.tri(p, dtype=bool)


def _symmetric(triangle: Array, p: int) -> Array:
    matrix = np.empty((p, p))
    lower = _lower(p)
    matrix[lower] = triangle
    matrix.T[lower] = triangle
    return matrix


def store_census(census: Census) -> Stored:
    stored: Stored = {name: kind(getattr(census, name)) for name, kind in _CENSUS_COUNTS.items()}
    stored |= {name: _text(getattr(census, name)) for name in _CENSUS_ARRAYS}
    stored["heaviest_weights"] = _text(census.heaviest_weights)
    return stored | {"spellings": sorted(census.spellings), "totals": _text(np.array(census.totals or ()))}


def read_census(stored: Stored, p: int) -> Census:
    fields: Stored = {name: kind(stored[name]) for name, kind in _CENSUS_COUNTS.items()}
    fields |= {name: _array(stored[name], p).astype(kind) for name, kind in _CENSUS_ARRAYS.items()}
    fields["heaviest_weights"] = _array(stored["heaviest_weights"], -1)
    totals = _array(stored["totals"], -1).tolist()
    spellings = frozenset((key, spelling) for key, spelling in stored["spellings"])
    return Census(**fields, coded_outcome=False, spellings=spellings, totals=tuple(totals) or None)


def census_from_format_1(stored: Stored, p: int) -> Stored:
    """Return the stored census with the values that mean "unknown" for what format 2 added."""
    return stored | {"interquartile_ranges": _text(np.zeros(p)), "heaviest_weights": "", "total_weight": 0}


def store_profile(profile: Profile) -> Stored:
    # A variable with too many values is marked by NaN for its weights, and spare places have no weight.
    counts = np.zeros((len(profile.counts), 2, MAX_VALUES))
    for row, weights in zip(counts, profile.counts):
        if weights is None:
            row[1] = np.nan
        else:
            row[:, : len(weights)] = np.array(sorted(weights.items())).reshape(-1, 2).T
    return {name: _text(getattr(profile, name)) for name in _PROFILE} | {"counts": _text(counts)}


def read_profile(stored: Stored, p: int) -> Profile:
    table = _array(stored["counts"], p, 2, MAX_VALUES)
    sizes = (table[:, 1] != 0).sum(axis=1)
    counts: list[dict[float, float] | None] = [None] * p
    few = np.flatnonzero(~np.isnan(table[:, 1, 0]))
    for at, (values, weights) in zip(few.tolist(), table[few, :, : sizes[few].max(initial=0)].tolist()):
        counts[at] = dict(zip(values[: sizes[at]], weights))
    return Profile(**{name: _array(stored[name], p) for name in _PROFILE}, counts=tuple(counts))


def _store_moments(moments: Moments) -> Stored:
    within = moments.within
    return {
        "labels": moments.labels,
        "rows": moments.rows,
        "squared_weights": moments.squared_weights,
        "counts": _text(moments.counts),
        "means": _text(moments.means),
        "scatter": None if within.is_wide else _text(within.matrix[_lower(within.size)]),
        "root": _text(within.root) if within.is_wide else None,
    }


def _read_moments(stored: Stored, p: int) -> Moments:
    labels = tuple(stored["labels"])
    if stored["scatter"] is None:
        within = Scatter.of_rows(_array(stored["root"], -1, p))
    else:
        within = Scatter.of_matrix(_symmetric(_array(stored["scatter"], p * (p + 1) // 2), p))
    counts = _array(stored["counts"], len(labels))
    means = _array(stored["means"], len(labels), p)
    return Moments(labels, counts, means, within, int(stored["rows"]), float(stored["squared_weights"]))


def _store_partial(partial: Partial) -> Stored:
    return vars(partial) | {"pairs": {name: _text(sums) for name, sums in vars(partial.pairs).items()}}


def _read_partial(stored: Stored, p: int) -> Partial:
    pairs = stored["pairs"]
    sums = PairSums(_array(pairs["centre"], p), **{name: _array(pairs[name], p, p) for name in _PAIRS})
    return Partial(sums, int(stored["rows"]), float(stored["weight"]), float(stored["squared_weights"]))


def store_reserve(reserve: Reserve) -> Stored:
    return {
        "by_class": _store_moments(reserve.by_class) if reserve.by_class else None,
        "other_complete": _store_moments(reserve.other_complete),
        "partial": _store_partial(reserve.partial) if reserve.partial else None,
        "most_classes": reserve.most_classes,
    }


def read_reserve(stored: Stored, p: int) -> Reserve:
    return Reserve(
        by_class=_read_moments(stored["by_class"], p) if stored["by_class"] else None,
        other_complete=_read_moments(stored["other_complete"], p),
        partial=_read_partial(stored["partial"], p) if stored["partial"] else None,
        most_classes=stored["most_classes"],
    )
