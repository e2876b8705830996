"""The contents of a model file of an earlier format, as the current format would have them."""

from typing import Any

import numpy as np

from dimred_cli.core.options import digests_of_earlier_format
from dimred_cli.summary.census import WIDEST_RATING_SCALE

Content = dict[str, Any]

# Answers whose range is over this many standard deviations of an item were not all answers to that scale.
_MAX_DEVIATIONS_IN_A_RANGE = 20

# The fields that format 2 added, each with the value that means what a format 1 file meant.
_FORMAT_1_LACKS: Content = {
    # These say how the rows were read.
    "levels": [],
    "percentages": None,
    "header_rows": 1,
    "skipped_lines": [],
    "inputs": [],
    "categorical": [],
    "adjustment": None,
    "numeric_categories": [],
    # These are of the fit.
    "truncated": False,
    "inflation": 1,
    "least_kurtosis": None,
    "variances": None,
    "covariance": None,
    "fitted_q": None,
    "held_out_q": None,
    "shared_limits": True,
    "loadings": None,
    "names": None,
    "scale_keys": None,
}
_FORMAT_2_LACKS: Content = {
    "list_lengths": [],
    "interquartile_ranges": None,
    "missing_shares": None,
    "rows_read": None,
    "score_variances": None,
}


def migrated(content: Content) -> Content:
    """Return the contents in the current format. A damaged file raises KeyError, TypeError or ValueError."""
    if content["format_version"] == 1:
        content = _FORMAT_1_LACKS | content
    if content["format_version"] in (1, 2):
        content = _FORMAT_2_LACKS | content
        content["skipped_lines"] = digests_of_earlier_format(content["skipped_lines"])
        if content.get("scale_keys"):
            content["scale_keys"] = _with_a_range_for_each_scale(content["scale_keys"], np.array(content["scale"]))
    return content


def _with_a_range_for_each_scale(stored: Content, deviations: np.ndarray) -> Content:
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
