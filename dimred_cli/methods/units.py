"""The check, shared by every method, that the variables' units do not decide an unstandardised result."""

from collections.abc import Iterator, Sequence

import numpy as np

from dimred_cli.core.notices import Notice
from dimred_cli.core.words import quoted
from dimred_cli.stats.moments.covariance import Covariance

_LARGEST_SHARE = 0.9
_LARGEST_RATIO = 100


def unit_notices(
    variables: Sequence[str], covariance: Covariance, remedy: str = "Use --standardize"
) -> Iterator[Notice]:
    if len(variables) < 2:
        return
    deviations = covariance.deviations
    largest = int(deviations.argmax())
    share = deviations[largest] ** 2 / (deviations @ deviations)
    ratio = deviations[largest] / np.median(deviations)
    if share > _LARGEST_SHARE:
        fact = f"holds {share:.1%} of the variance"
    elif ratio >= _LARGEST_RATIO:
        fact = f"has {ratio:,.0f} times the median spread"
    else:
        return
    yield Notice(
        "scale-dominates",
        f"{quoted(variables[largest])} {fact}, so its unit decides the result. {remedy} unless "
        "the variables share a unit.",
    )
