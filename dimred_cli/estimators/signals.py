"""Errors and notices as scikit-learn and its users expect them."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.warnings import AnalysisWarning

# The flags whose parameters are spelt otherwise.
_PARAMETERS = {
    "--k": "n_components",
    "--transform": "transforms",
    "--sampling-weights": "sampling_weights=True",
    "--weights": "sample_weight",
    "--target": "y",
}


class DimredWarning(UserWarning):
    """Its text starts with the warning's code, in square brackets."""


class InvalidData(DataError, ValueError):
    """scikit-learn expects a ValueError."""


class InvalidParameters(UsageError, ValueError):
    """scikit-learn expects a ValueError."""


def _reworded(message: str) -> str:
    return re.sub(r"(--[a-z-]+)(?: COLUMN)?", lambda found: _PARAMETERS.get(found[1], found[0]), message)


@contextmanager
def as_value_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise InvalidParameters(_reworded(str(error))) from None
    except DataError as error:
        raise InvalidData(_reworded(str(error))) from None


def warn_of(notices: Iterable[AnalysisWarning]) -> None:
    for notice in dict.fromkeys(notices):
        warnings.warn(f"[{notice.code}] {_reworded(notice.message)}", DimredWarning, stacklevel=2)
