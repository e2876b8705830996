"""Bringing the files of earlier releases to the current format. No other module knows of earlier formats.

Each function raises KeyError, TypeError or ValueError if the content is damaged.
"""

from base64 import b64decode
from typing import Any

import numpy as np

from dimred_cli.core import VERSION
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import WIDEST_RATING_SCALE
from dimred_cli.core.options import AnswerScale, digest_of
from dimred_cli.readers.levels import normalize_answer, words_of
from dimred_cli.runtime.location import Location
from dimred_cli.stats.column_moments import MAX_VALUES
from dimred_cli.stats.missing import PairSums

Content = dict[str, Any]

# The keys that each earlier model format has. A field that is not among them takes its default.
_MODEL_1_KEYS = {
    *("variables", "center", "scale", "weights", "shares", "transform", "na", "decimal", "missing", "fill", "target"),
    *("correlation", "eigenvalues", "n", "whiten", "alpha", "classes", "numeric_classes", "priors", "centroids"),
}
_MODEL_2_KEYS = _MODEL_1_KEYS | {
    *("levels", "percentages", "header_rows", "skipped_lines", "inputs", "categorical", "adjustment", "covariance"),
    *("numeric_categories", "truncated", "inflation", "least_kurtosis", "variances", "fitted_q", "held_out_q"),
    *("shared_limits", "loadings", "names", "scale_keys"),
}
# Answers whose range is over this many standard deviations of an item were not all answers to that scale.
_MAX_DEVIATIONS_IN_A_RANGE = 20


def newer_release_error(place: Location, version: object, newest: int) -> DataError:
    """Return the error for a file whose format is later than the newest that this release reads."""
    return DataError(
        f"{place} has format_version {version}, and dimred {VERSION} reads up to {newest}. "
        "It was saved by a newer release: upgrade dimred."
    )


def migrate_model(content: Content, defaults: Content) -> Content:
    """Return a model file's content in the current format. `defaults` has the default of each field that has one."""
    version = content["format_version"]
    if version not in (1, 2):
        return content
    own_keys = _MODEL_1_KEYS if version == 1 else _MODEL_2_KEYS
    absent = {name: default for name, default in defaults.items() if name not in own_keys}
    if version == 1:
        # Format 1 does not say which columns had percent signs, and has the same limits for fitted and new rows.
        absent |= {"percentages": None, "shared_limits": True}
    if content["kind"] != "fa":
        absent["names"] = None
    content = absent | content
    content["skipped_lines"] = _hash_skipped_lines(content["skipped_lines"])
    if content.get("scale_keys"):
        content["scale_keys"] = _with_a_range_for_each_scale(content["scale_keys"], np.array(content["scale"]))
    return content


def _hash_skipped_lines(stored: object) -> list[str]:
    """Return the hashes of the skipped lines in a model of format 2 or a summary of format 1, which held their text."""
    if not isinstance(stored, list | tuple) or not all(isinstance(line, str) for _, line in stored):
        raise TypeError
    return [digest_of(line) if line else "" for _, line in stored]


def _with_a_range_for_each_scale(stored: Content, deviations: Array) -> Content:
    """Return the keys of format 2, which had one range for all variables, with that range for each scale.

    A scale gets no score if the range is plainly that of another variable, such as age, and would reverse an item.
    """
    width = stored["high"] - stored["low"]
    mixed_units = []
    if not stored["range_is_declared"] and width > WIDEST_RATING_SCALE:
        for name, keys in zip(stored["names"], np.array(stored["keys"]).T):
            if (keys < 0).any() and width > _MAX_DEVIATIONS_IN_A_RANGE * deviations[keys != 0].min():
                mixed_units.append(name)
    count = len(stored["names"])
    return stored | {"low": [stored["low"]] * count, "high": [stored["high"]] * count, "mixed_units": mixed_units}


def migrate_summary(content: Content, version: int, schema_defaults: Content) -> Content:
    """Return a summary file's content in the current format, without the text of any skipped row that it held."""
    if version != 1:
        return content
    recipe = content["recipe"]
    p = len(recipe["variables"])
    parsing = {name: recipe[name] for name in ("na", "decimal", "levels", "percentages", "header_rows")}
    weights = recipe["weights"]
    schema = schema_defaults | {
        name: recipe[name] for name in ("variables", "transform", "inputs", "target", "categorical")
    }
    schema |= {
        "parsing": parsing | {"skipped_lines": _hash_skipped_lines(recipe["skipped_lines"])},
        "numeric_categories": [recipe["target"]] if recipe["numeric_classes"] else [],
        "target_kind": "classes" if recipe["target"] else None,
        "frequency_weights": weights["column"] if weights and weights["are_frequencies"] else None,
        "sampling_weights": weights["column"] if weights and not weights["are_frequencies"] else None,
        "excluded": content["left_out"],
    }
    answers = words_of(AnswerScale(words) for words, _ in recipe["levels"])
    return content | {
        "header": [
            (name, "" if normalize_answer(text) in answers else text, codes) for name, text, codes in content["columns"]
        ],
        "schema": schema,
        "missing": recipe["missing"],
        "columns": _column_statistics(content["census"], p, recipe["target"]),
        "statistics": _statistics_from_format_1(content["sums"], p)
        | {"columns": _column_moments(content["profile"], p)},
    }


def _array_from_format_1(text: str, *shape: int) -> Array:
    """Return an array of summary format 1, which is little-endian doubles in base64."""
    return np.frombuffer(b64decode(text), dtype="<f8").reshape(shape)


def _column_statistics(stored: Content, p: int, target: str | None) -> Content:
    """Return the fields of `ColumnStatistics` from the `census` of summary format 1."""
    return stored | {
        **{name: _array_from_format_1(stored[name], p) for name in ("missing", "low", "high")},
        "observations": stored["represented"],
        "present": _array_from_format_1(stored["present"], p).astype(int),
        "is_rating": _array_from_format_1(stored["rating"], p).astype(bool),
        "is_counter": _array_from_format_1(stored["counting"], p).astype(bool),
        "row_totals": _array_from_format_1(stored["totals"], -1).tolist() or None,
        "spellings": [(target, *pair) for pair in stored["spellings"]],
        # These values mean that the figure is unknown.
        "interquartile_ranges": np.zeros(p),
        "heaviest_weights": np.empty(0),
        "total_weight": 0,
    }


def _column_moments(stored: Content, p: int) -> Content:
    """Return the fields of `ColumnMoments` from the `profile` of summary format 1."""
    arrays = {name: _array_from_format_1(text, p) for name, text in stored.items() if name != "counts"}
    rows = arrays["rows"][0] + arrays["absent_rows"][0]
    weight = arrays["weights"][0] + arrays["absent_weights"][0]
    # A variable with too many values has NaN for their weights, and spare places have the weight 0.
    value_counts = [
        None if np.isnan(weights[0]) else dict(zip(values[weights != 0].tolist(), weights[weights != 0].tolist()))
        for values, weights in _array_from_format_1(stored["counts"], p, 2, MAX_VALUES)
    ]
    return arrays | {
        # The total of the squared weights is not stored, and nothing asks a saved summary for it.
        "totals": np.array([rows, weight, np.nan]),
        "central_sums": np.array([arrays["m2"], arrays["m3"], arrays["m4"]]),
        "value_counts": value_counts,
    }


def _statistics_from_format_1(stored: Content, p: int) -> Content:
    """Return the fields of a `Statistics`, given what summary format 1 stored under its key "sums".

    They are the moments of the complete rows and, if those were stored, the sums for pairwise deletion and imputation.
    """
    by_class = stored["by_class"]
    others = _moments_from_format_1(stored["other_complete"], p)
    statistics = {
        "complete": {"terms": (), "moments": _moments_from_format_1(by_class, p) if by_class else others},
        "unlabelled": {"complete": {"terms": (), "moments": others}} if by_class else None,
        "max_classes": stored["most_classes"],
    }
    if not (partial := stored["partial"]):
        return statistics
    pairs = PairSums(
        **{
            name: _array_from_format_1(text, *[p] * (1 if name == "centre" else 2))
            for name, text in partial["pairs"].items()
        }
    )
    return statistics | {"pairs": vars(pairs), "imputed": _imputed_moments(pairs, partial)}


def _moments_from_format_1(stored: Content, p: int) -> Content:
    """Return the fields of `Moments` from their form in summary format 1."""
    if stored["scatter"] is None:
        root = _array_from_format_1(stored["root"], -1, p)
        within = {"size": p, "roots": [root] if len(root) else []}
    else:
        dense = np.empty((p, p))
        lower = np.tri(p, dtype=bool)
        dense[lower] = dense.T[lower] = _array_from_format_1(stored["scatter"], p * (p + 1) // 2)
        within = {"size": p, "dense": dense}
    classes = len(stored["labels"])
    arrays = {
        "counts": _array_from_format_1(stored["counts"], classes),
        "means": _array_from_format_1(stored["means"], classes, p),
    }
    return stored | arrays | {"within": within}


def _imputed_moments(pairs: PairSums, totals: Content) -> Content:
    """Return the fields of `ImputedMoments`, which follow from the pairs' sums and the totals of the incomplete rows.

    With the observed means as fill values, a missing value adds nothing to the sums of x. The indicator of a missing
    value is 1 less that of a present one, so it has the same scatter, and the opposite products with x.
    """
    weight = totals["weight"]
    present = np.diag(pairs.weights)
    means = pairs.centre + np.diag(pairs.sums) / np.where(present > 0, present, 1)
    pairs = pairs.about(means)
    cross = np.outer(np.diag(pairs.sums), present) / weight - pairs.sums
    dense = np.block([[pairs.products, cross], [cross.T, pairs.weights - np.outer(present, present) / weight]])
    moments = {
        "labels": [""],
        "counts": np.array([weight]),
        "means": np.append(np.where(present > 0, means, 0), 1 - present / weight)[None],
        "within": {"size": len(dense), "dense": dense},
        "rows": totals["rows"],
        "squared_weights": totals["squared_weights"],
    }
    return {"fill": np.where(present > 0, means, np.nan), "joint": {"terms": (), "moments": moments}}
