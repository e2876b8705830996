"""--transform: what is done to each row as it is read. A step works on single values, or across the row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import ROW_TRANSFORMS, TransformStep, has_row_transform, transform_steps
from dimred_cli.readers.source import Place
from dimred_cli.stats.linalg import name_order
from dimred_cli.summary.cells import first_marked

_CORRECT = "Correct the value, or add --na if it means missing."


@dataclass(frozen=True)
class Domain:
    # Marks the values that are outside it. A gap is not one of them.
    refuses: Callable[[Array], Array]
    words: str
    remedy: str = _CORRECT


@dataclass(frozen=True)
class Transform:
    # It takes the rows, and then the step's numbers.
    forward: Callable[..., Array]
    # Undoes it, for the reconstruction table. What is done across a row cannot be undone.
    backward: Callable[[Array], Array] | None = None
    domain: Domain | None = None
    # What a row has that makes the step divide by zero.
    void: str = ""
    citation: str = ""


def _per_million(values: Array) -> Array:
    return values * (1e6 / values.sum(axis=1, keepdims=True))


def _centred_logs(values: Array) -> Array:
    logs = np.log(values)
    logs -= logs.mean(axis=1, keepdims=True)
    return logs


def _unit_length(values: Array) -> Array:
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def _standard_normal_variate(values: Array) -> Array:
    # Measured from one of its own values, a flat row is exactly zero.
    centred = values - values[:, :1]
    centred -= centred.mean(axis=1, keepdims=True)
    return _unit_length(centred) * np.sqrt(values.shape[1] - 1)


def _savitzky_golay(values: Array, window: int, order: int, derivative: int) -> Array:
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
            "Use --transform log1p if there are zeros, or add --na if it means missing.",
        ),
    ),
    "log1p": Transform(np.log1p, np.expm1, Domain(lambda values: values <= -1, "above -1")),
    "cpm": Transform(_per_million, domain=Domain(lambda values: values < 0, "from 0 up"), void="a total of 0"),
    "clr": Transform(
        _centred_logs,
        domain=Domain(
            lambda values: values <= 0, "above 0", "Replace zeros first, or for counts use --transform cpm,log1p."
        ),
    ),
    "snv": Transform(_standard_normal_variate, void="one value throughout"),
    "l2": Transform(_unit_length, void="only zeros"),
    "savgol": Transform(_savitzky_golay, citation="Savitzky & Golay, 1964"),
}


def apply_transform(transform: str | None, values: Array, columns: Sequence[str], place: Place) -> Array:
    """After a step across the row, a row that had any gap has nothing else."""
    steps = transform_steps(transform)
    for at, step in enumerate(steps):
        kind = TRANSFORMS[step.name]
        if domain := kind.domain:
            _check_domain(domain, steps[: at + 1], values, columns, place)
        if step.name not in ROW_TRANSFORMS:
            values = kind.forward(values)
            continue
        incomplete = np.isnan(values).any(axis=1)
        with np.errstate(all="ignore"):
            values = _across_rows(kind, step, values, columns)
        void = ~incomplete & ~np.isfinite(values).all(axis=1)
        if void.any():
            raise DataError(
                f"{place(int(void.argmax()), None)} has {kind.void or 'values that are too large'}, so "
                f"--transform {step} cannot scale it. Remove it, or leave it out with --where."
            )
        values[incomplete] = np.nan
    return values


def _across_rows(kind: Transform, step: TransformStep, values: Array, columns: Sequence[str]) -> Array:
    """Return the rows after a step across them, to the same last bit whatever the order of the columns.

    Folds and resamples follow a hash of each row's values, which a sum that rounded otherwise would change.
    """
    if step.name == "savgol":
        return kind.forward(values, *step.arguments)
    by_name = _by_name(tuple(columns))
    result = np.empty(values.shape, order="F")
    result[:, by_name] = kind.forward(np.ascontiguousarray(values[:, by_name]))
    return result


_by_name = lru_cache(maxsize=1)(name_order)


def _check_domain(
    domain: Domain, steps: Sequence[TransformStep], values: Array, columns: Sequence[str], place: Place
) -> None:
    if cell := first_marked(place, domain.refuses(values), columns):
        value = values[cell.row, columns.index(cell.column)]
        remedy = domain.remedy
        if len(steps) > 1:
            remedy = f"That is its value after {steps[-2]}. Change the steps or their order; log1p takes zeros."
        raise DataError(f"{cell}: --transform {steps[-1]} needs values {domain.words}, not {value:g}. {remedy}")


def undo_transform(transform: str | None, values: Array) -> Array:
    """The values in their own units, or as they are if the chain cannot be undone."""
    if has_row_transform(transform):
        return values
    for step in reversed(transform_steps(transform)):
        backward = TRANSFORMS[step.name].backward
        assert backward
        values = backward(values)
    return values
