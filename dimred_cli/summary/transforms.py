"""The steps of --transform, which change each row as it is read. A step works on single values, or across the row."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import ROW_TRANSFORMS, TransformStep
from dimred_cli.readers.source import Place, first_marked
from dimred_cli.stats.linalg import name_order

_DEFAULT_REMEDY = "Correct the value, or add --na if it means missing."

# Every batch of a pass has the same columns, so their names are sorted once.
_cached_name_order = lru_cache(maxsize=1)(name_order)


class Domain(NamedTuple):
    """The values that a transform accepts, and what to say about any other."""

    # Marks the values that are outside the domain. A missing value is not marked.
    is_outside: Callable[[Array], Array]
    # The words that complete "needs values ..." in a message.
    description: str
    remedy: str = _DEFAULT_REMEDY


# A step, with the columns that it takes, or with none if it takes them all.
ResolvedStep = tuple[TransformStep, Collection[str]]


class Transform(NamedTuple):
    """One kind of step in --transform, with its inverse and its domain if it has them."""

    # A function of the rows, followed by any arguments of the step.
    forward: Callable[..., Array]
    # For the reconstruction table. A transform across a row has no inverse.
    inverse: Callable[[Array], Array] | None = None
    domain: Domain | None = None
    # The words that complete "the row has ..." in the message for a row that makes the step divide by zero.
    degenerate_row: str = ""


def _per_million(values: Array) -> Array:
    """Return counts per million: each row scaled to a total of 1,000,000."""
    return values * (1e6 / values.sum(axis=1, keepdims=True))


def _centred_logs(values: Array) -> Array:
    """Return the centred log-ratios: each row's logarithms minus their mean."""
    logs = np.log(values)
    logs -= logs.mean(axis=1, keepdims=True)
    return logs


def _unit_length(values: Array) -> Array:
    """Return each row divided by its Euclidean norm."""
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def _standard_normal_variate(values: Array) -> Array:
    """Return each row minus its mean, divided by its standard deviation."""
    # Subtracting one of the row's own values first makes a constant row exactly zero.
    centred = values - values[:, :1]
    centred -= centred.mean(axis=1, keepdims=True)
    return _unit_length(centred) * np.sqrt(values.shape[1] - 1)


def _savitzky_golay(values: Array, window: int, order: int, derivative: int) -> Array:
    """Return each row smoothed or differentiated by a moving polynomial, or raise DataError for too wide a window."""
    from scipy.signal import savgol_filter

    if window > values.shape[1]:
        raise DataError(
            f"--transform savgol has a window of {window:,}, which is wider than each row's {values.shape[1]:,} "
            "variables. Use a narrower window, or more --columns."
        )
    return np.asarray(savgol_filter(np.nan_to_num(values), window, order, deriv=derivative, axis=1))


TRANSFORMS = {
    "log": Transform(
        np.log,
        np.exp,
        Domain(
            lambda values: values <= 0,
            "above 0",
            "Use log1p if there are zeros, asinh if values can be negative, or --na if it means missing.",
        ),
    ),
    "log1p": Transform(
        np.log1p,
        np.expm1,
        Domain(lambda values: values <= -1, "above -1", "Use asinh, or add --na if it means missing."),
    ),
    "asinh": Transform(np.arcsinh, np.sinh),
    "cpm": Transform(
        _per_million, domain=Domain(lambda values: values < 0, "from 0 up"), degenerate_row="a total of 0"
    ),
    "clr": Transform(
        _centred_logs,
        domain=Domain(
            lambda values: values <= 0, "above 0", "Replace zeros first, or for counts use --transform cpm,log1p."
        ),
    ),
    "snv": Transform(_standard_normal_variate, degenerate_row="one value throughout"),
    "l2": Transform(_unit_length, degenerate_row="only zeros"),
    "savgol": Transform(_savitzky_golay),
}


def apply_transform(steps: Sequence[ResolvedStep], values: Array, columns: Sequence[str], place: Place) -> Array:
    """Return the rows after each step of a --transform chain, or raise DataError at a value that a step cannot take.

    A step across the row makes the whole row missing if any of its values is missing.
    """
    for at, (step, chosen) in enumerate(steps if columns else ()):
        transform = TRANSFORMS[step.name]
        if domain := transform.domain:
            _check_domain(domain, steps[: at + 1], values, columns, place)
        if step.name not in ROW_TRANSFORMS:
            values = _apply_to_columns(transform.forward, values, columns, chosen)
            continue
        incomplete = np.isnan(values).any(axis=1)
        with np.errstate(all="ignore"):
            values = _apply_row_wise(transform, step, values, columns)
        is_degenerate = ~incomplete & ~np.isfinite(values).all(axis=1)
        if is_degenerate.any():
            fault = transform.degenerate_row or "values that are too large"
            raise DataError(
                f"{place(int(is_degenerate.argmax()))} has {fault}, so --transform {step} cannot scale it. "
                "Remove it, or leave it out with --where."
            )
        values[incomplete] = np.nan
    return values


def undo_transform(steps: Sequence[ResolvedStep], values: Array, columns: Sequence[str]) -> Array:
    """Return transformed values in their original units, or unchanged if a step of the chain has no inverse."""
    if any(step.name in ROW_TRANSFORMS for step, _ in steps):
        return values
    for step, chosen in reversed(steps):
        inverse = TRANSFORMS[step.name].inverse
        assert inverse
        values = _apply_to_columns(inverse, values, columns, chosen)
    return values


def _are_chosen(columns: Sequence[str], chosen: Collection[str]) -> Array:
    """Return whether each of the columns is among those that a step names."""
    return np.array([name in chosen for name in columns], dtype=bool)


def _apply_to_columns(
    function: Callable[..., Array], values: Array, columns: Sequence[str], chosen: Collection[str]
) -> Array:
    """Return the values after a NumPy function of single values, in the chosen columns, or in all if none is chosen."""
    if not chosen:
        return function(values)
    return function(values, out=values.copy(order="K"), where=_are_chosen(columns, chosen))


def _apply_row_wise(transform: Transform, step: TransformStep, values: Array, columns: Sequence[str]) -> Array:
    """Return each row after a row-wise step. Except for savgol, the columns' order does not change even the last bit.

    Folds and resamples follow a hash of each row's values, which any difference in rounding would change.
    """
    if step.name == "savgol":
        return transform.forward(values, *step.arguments)
    by_name = _cached_name_order(tuple(columns))
    result = np.empty(values.shape, order="F")
    result[:, by_name] = transform.forward(np.ascontiguousarray(values[:, by_name]))
    return result


def _check_domain(
    domain: Domain, steps: Sequence[ResolvedStep], values: Array, columns: Sequence[str], place: Place
) -> None:
    """Raise DataError at the first value outside the domain of the last of `steps`. The others have been applied."""
    *earlier, (step, chosen) = steps
    is_outside = domain.is_outside(values)
    if cell := first_marked(place, is_outside & _are_chosen(columns, chosen) if chosen else is_outside, columns):
        value = values[cell.row, columns.index(cell.column)]
        remedy = domain.remedy
        if before := [own for own, its_columns in earlier if not its_columns or cell.column in its_columns]:
            remedy = f"That is its value after {before[-1]}. Change the steps or their order; log1p takes zeros."
        raise DataError(f"{cell}: --transform {step} needs values {domain.description}, not {value:g}. {remedy}")
