"""Checks for values and rows that lie far from the others: missing-value codes, and rows that are not observations.

Each check is made for one batch with `of`, merges with that of the next batch by `+`, and then gives its `warnings`.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.text import listing, named
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.source import Place
from dimred_cli.summary.statistics import ColumnStatistics
from dimred_cli.summary.totals import SkipAdvice

# How far beyond the others a value must be, in multiples of their range. Heavy tails are shorter on a log scale.
_RANGES_ON_A_LOG_SCALE = 1.5
_RANGES = 3
# The range of fewer rows than this is often small by chance, so the distance must be larger.
_ENOUGH_ROWS = 20
# The minimum number of other rows that a row is compared with.
_MIN_ROWS = 4

# The usual codes for a missing answer.
_ONE_DIGIT_CODES = (8, 9, -1, -7, -8, -9)
_LONG_CODES = (66, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9998, 9999, 99999, 999999, 9999999, 99999999, 999.9)
_CODES = np.array([*_ONE_DIGIT_CODES, *_LONG_CODES, *(-code for code in _LONG_CODES)], dtype=float)
_BITS = np.uint64(1) << np.arange(len(_CODES), dtype=np.uint64)
_WIDEST_RATING_SCALE = 10
# A count can reach 9 by chance in one variable, but hardly in several with nothing just below it.
_MIN_ITEMS = 3

_MAX_EXTREME_ROWS = 3
# A row is compared with its neighbours, since a series can drift far over a whole file.
_NEIGHBOURS = 30
_ROWS_AT_EACH_END = _MAX_EXTREME_ROWS + _NEIGHBOURS
_MAX_VARIABLES = 400

_MAX_EXTREME_SAMPLES = 3
# Samples whose magnitudes jump by this ratio, with none in between, hold two different measures.
_RATIO_OF_MEASURES = 100
# Read counters such as HTSeq write a few summary counts, such as `__no_feature`, beside the counts of the genes.
_MAX_SUMMARY_COUNTS = 5
_RATIO_OF_SUMMARY_COUNTS = 8
_MIN_COUNT_VARIABLES = 20


@dataclass(frozen=True)
class MissingCodeCheck:
    """The check for undeclared missing-value codes, such as 99. Each array has an entry for each variable."""

    # A bit mask of the `_CODES` that occur in the variable.
    present: Array
    # The minimum and the maximum of the variable's other values.
    low: Array
    high: Array

    @classmethod
    def of(cls, values: Array, low: Array, high: Array) -> "MissingCodeCheck":
        """Return the check of one batch, whose columns have the extremes `low` and `high`.

        A column is searched only if one of its extremes is a code.
        """
        present = np.zeros(len(low), dtype=np.uint64)
        searched = np.flatnonzero((low[:, None] == _CODES).any(axis=1) | (high[:, None] == _CODES).any(axis=1))
        if not len(searched):
            return cls(present, low, high)
        others = values[:, searched]
        within_reach = (low[searched].min() <= _CODES) & (high[searched].max() >= _CODES)
        for code, bit in zip(_CODES[within_reach], _BITS[within_reach]):
            is_code = others == code
            present[searched[is_code.any(axis=0)]] |= bit
            others[is_code] = np.nan
        other_low = low.copy()
        other_high = high.copy()
        other_low[searched] = np.fmin.reduce(others, axis=0)
        other_high[searched] = np.fmax.reduce(others, axis=0)
        return cls(present, other_low, other_high)

    def __add__(self, other: "MissingCodeCheck") -> "MissingCodeCheck":
        return MissingCodeCheck(
            self.present | other.present, np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        )

    def warnings(self, variables: Sequence[str]) -> Iterator[AnalysisWarning]:
        """Yield one warning that names the codes which stand apart from their variables' other values, if any do."""
        implausible = {code: self._implausible_in(code) for code in _CODES.tolist()}
        codes = [code for code, marked in implausible.items() if marked.any()]
        if not codes:
            return
        marked = np.logical_or.reduce([implausible[code] for code in codes])
        names = named(name for name, is_marked in zip(variables, marked) if is_marked)
        written = [f"{code:.10g}" for code in codes]
        yield AnalysisWarning(
            "missing-code",
            f"{listing(written, 10)} in {names} stands apart from the "
            f"other values ({self.low[marked].min():g} to {self.high[marked].max():g}), and was analysed as a number. "
            f"If it means no answer, add {' '.join(f'--na {code}' for code in written)}.",
        )

    def _contains(self, code: float) -> Array:
        """Return whether each variable contains this code."""
        return (self.present & _BITS[code == _CODES]) > 0

    def _implausible_in(self, code: float) -> Array:
        """Return whether each variable contains this code although it is implausible as a value there."""
        contains = self._contains(code) & (self.high > self.low)
        if not contains.any():
            return contains
        if code in _ONE_DIGIT_CODES:
            return self._implausible_among_ratings(code, contains)
        distance = np.maximum(self.low - code, code - self.high)
        is_far = (distance > 3 * (self.high - self.low)) & (abs(code) > 2 * np.maximum(-self.low, self.high))
        is_the_only_negative = (code < 0) & (self.low >= 0)
        return contains & (is_far | is_the_only_negative)

    def _implausible_among_ratings(self, code: float, contains: Array) -> Array:
        """Return whether each variable is a rating item in which this one-digit code is implausible.

        The code must lie outside the items' scale, and no item may have the values between the scale and the code.
        """
        ratings = (self.high - self.low <= _WIDEST_RATING_SCALE) & (self.low % 1 == 0) & (self.high % 1 == 0)
        implausible = contains & ratings
        if implausible.sum() < _MIN_ITEMS:
            return np.zeros_like(contains)
        lowest = self.low[implausible].min()
        highest = self.high[implausible].max()
        # Rating items share their maximum, the top of the scale, whereas counts each have a different one.
        if np.count_nonzero(self.high[implausible] == highest) < max(_MIN_ITEMS, implausible.sum() / 3):
            return np.zeros_like(contains)
        # On a scale that runs up to 9, or down to -9, the codes next to the other values are values too.
        while highest + 1 in _ONE_DIGIT_CODES and (self._contains(highest + 1) & ratings).any():
            highest += 1
        while lowest - 1 in _ONE_DIGIT_CODES and (self._contains(lowest - 1) & ratings).any():
            lowest -= 1
        return np.zeros_like(contains) if lowest <= code <= highest else implausible


class _EndRows(NamedTuple):
    """The rows nearest one end of a file, the outermost first."""

    values: Array
    place: Place
    # The outermost row's position in its batch.
    row: int

    def extend(self, inner: "_EndRows") -> "_EndRows":
        """Return these rows followed by the `inner` ones, up to the number that is kept."""
        if len(self.values) >= _ROWS_AT_EACH_END:
            return self
        return self._replace(values=np.vstack([self.values, inner.values])[:_ROWS_AT_EACH_END])

    def count_extreme_rows(self, low: Array, high: Array) -> int:
        """Return how many outermost rows, up to `_MAX_EXTREME_ROWS`, are far from their neighbours in most variables.

        A variable counts only if those rows reach its extreme in the whole table, which is `low` or `high`.
        """
        for count in range(_MAX_EXTREME_ROWS, 0, -1):
            outer = self.values[:count]
            neighbours = self.values[count:]
            if len(neighbours) >= _MIN_ROWS:
                at_extreme = (np.fmin.reduce(outer) <= low) | (np.fmax.reduce(outer) >= high)
                if _in_most_variables(_far_outside(outer, neighbours) & at_extreme, outer, neighbours).all():
                    return count
        return 0


@dataclass(frozen=True)
class EndRowsCheck:
    """The check for extreme rows at the top or the bottom of a file.

    It keeps the ends of only the first file and the latest, since files that are read together are laid out alike.
    """

    file: int
    top: _EndRows
    bottom: _EndRows
    first_file: "EndRowsCheck | None" = None

    @classmethod
    def of(cls, batch: Batch, values: Array) -> "EndRowsCheck":
        """Return the check of one batch, given its variables' values."""
        checked = _checked_variables(values.shape[1])
        top = _EndRows(values[:_ROWS_AT_EACH_END, checked], batch.place, 0)
        bottom = _EndRows(values[::-1][:_ROWS_AT_EACH_END, checked], batch.place, len(values) - 1)
        return cls(batch.file, top, bottom)

    def __add__(self, other: "EndRowsCheck") -> "EndRowsCheck":
        if other.file != self.file:
            return replace(other, first_file=self.first_file or self)
        return replace(self, top=self.top.extend(other.top), bottom=other.bottom.extend(self.bottom))

    def warnings(self, columns: ColumnStatistics, flags: SkipAdvice) -> Iterator[AnalysisWarning]:
        """Yield a warning for each end of a file whose outermost rows lie far outside the others."""
        if self.first_file:
            yield from self.first_file.warnings(columns, flags)
        checked = _checked_variables(len(columns.low))
        for end, side, flag in ((self.top, "below", flags.skip_first), (self.bottom, "above", flags.skip_last)):
            if count := end.count_extreme_rows(columns.low[checked], columns.high[checked]):
                rows = end.place(end.row, None)
                if count > 1:
                    rows += f", with {count - 1} more {side} it,"
                yield AnalysisWarning(
                    "extreme-row",
                    f"{rows} lies far outside all the other rows in most variables, as a row of codes or totals "
                    f"would. If it is no observation, leave it out with {flag(count)}.",
                )


@dataclass(frozen=True)
class SampleCheck:
    """The check of a transposed file, for columns that are not samples and rows that are not variables."""

    names: tuple[str, ...]
    # Samples by the variables that `_checked_variables` picks.
    values: Array
    # Each variable's sum over the samples, if all the values are counts.
    counts: Array | None

    @classmethod
    def of(cls, names: Sequence[str], values: Array) -> "SampleCheck":
        """Return the check of one batch of samples, given their names and their values."""
        checked = values[:, _checked_variables(values.shape[1])]
        are_counts = (checked >= 0).all() and not (checked % 1).any()
        return cls(tuple(names), checked, values.sum(axis=0) if are_counts else None)

    def __add__(self, other: "SampleCheck") -> "SampleCheck":
        counts = None if self.counts is None or other.counts is None else self.counts + other.counts
        return SampleCheck(self.names + other.names, np.vstack([self.values, other.values]), counts)

    def warnings(self, variables: Sequence[str]) -> Iterator[AnalysisWarning]:
        """Yield warnings about extreme samples, samples of different measures, and summary counts among variables."""
        if extreme := self._extreme_samples():
            yield AnalysisWarning(
                "extreme-row",
                f"{named(extreme)} lies far outside all the other samples in most variables, as an axis or an "
                f"annotation would. If it is no sample, leave it out with --exclude {_as_selection(extreme)}.",
            )
        elif largest := self._samples_above_jump():
            others = [name for name in self.names if name not in set(largest)]
            yield AnalysisWarning(
                "extreme-row",
                f"The values of {named(largest, 3)} are over {_RATIO_OF_MEASURES} times those of {named(others, 3)}, "
                f"so the columns seem to hold different measures. "
                f"Choose one, as with --samples {self._samples_selector(largest)}.",
            )
        if summary_counts := self._summary_counts(variables):
            yield AnalysisWarning(
                "extreme-row",
                f"{named(summary_counts)}, at one end of the file, are far larger than all the other counts, as a read "
                "counter's summary counts would be. If they are no variables, leave them out with "
                f"--exclude {_as_selection(summary_counts)}.",
            )

    def _extreme_samples(self) -> list[str]:
        """Return the names of the few samples that are far outside all the others, if there are any."""
        ranks = self.values.argsort(axis=0).argsort(axis=0)
        distances = np.abs(ranks - (len(ranks) - 1) / 2).sum(axis=1)
        order = np.argsort(-distances, kind="stable")
        for count in range(min(_MAX_EXTREME_SAMPLES, len(order) - _MIN_ROWS), 0, -1):
            candidates = self.values[order[:count]]
            others = self.values[order[count:]]
            if _in_most_variables(_far_outside(candidates, others), candidates, others).all():
                return [self.names[at] for at in sorted(order[:count])]
        return []

    def _samples_above_jump(self) -> list[str]:
        """Return the samples above the largest jump in mean absolute value, or none if it is under a hundredfold."""
        sizes = np.abs(np.nan_to_num(self.values)).mean(axis=1)
        ordered = np.sort(sizes[sizes > 0])
        if len(ordered) < _MIN_ROWS:
            return []
        ratios = ordered[1:] / ordered[:-1]
        if ratios.max() < _RATIO_OF_MEASURES:
            return []
        return [name for name, size in zip(self.names, sizes) if size > ordered[ratios.argmax()]]

    def _samples_selector(self, chosen: Sequence[str]) -> str:
        """Return a value for --samples that selects the largest set of the chosen names with a common prefix.

        Such a set is likely to be one measure. If no pattern selects just that set, all the chosen names are listed.
        """
        by_start: dict[str, list[str]] = {}
        for name in chosen:
            by_start.setdefault(name[:3], []).append(name)
        alike = max(by_start.values(), key=len)
        prefix = _common_prefix(alike)
        if len(alike) > 1 and sum(name.startswith(prefix) for name in self.names) == len(alike):
            return shlex.quote(f"{prefix}*")
        return _as_selection(chosen)

    def _summary_counts(self, variables: Sequence[str]) -> list[str]:
        """Return the names of two or more variables at one end of a count table that are far larger than the rest."""
        if self.counts is None or len(variables) < _MIN_COUNT_VARIABLES:
            return []
        for order in (np.arange(len(variables)), np.arange(len(variables))[::-1]):
            counts = self.counts[order]
            for size in range(_MAX_SUMMARY_COUNTS, 1, -1):
                rest = counts[size:]
                # A table that is sorted by abundance has its largest rows together too.
                is_sorted = (np.diff(rest) <= 0).all()
                if counts[:size].min() > _RATIO_OF_SUMMARY_COUNTS * rest.max() and not is_sorted:
                    return [variables[at] for at in sorted(order[:size])]
        return []


def _checked_variables(count: int) -> Array:
    """Return the positions of all `count` variables, or of `_MAX_VARIABLES` evenly spaced ones if there are more."""
    return np.linspace(0, count - 1, min(count, _MAX_VARIABLES)).round().astype(int)


def _far_outside(values: Array, others: Array) -> Array:
    """Return which of r × p values are far outside the m × p others, on a log scale if positive. NaN is never far."""
    low = np.fmin.reduce(others, axis=0)
    high = np.fmax.reduce(others, axis=0)
    margin = max(1, _ENOUGH_ROWS / len(others)) ** 1.5
    # Counts have zeros, so their smallest positive value is added before logarithms are taken.
    shift = np.where(low == 0, np.fmin.reduce(np.where(others > 0, others, np.nan), axis=0), 0)
    with np.errstate(all="ignore"):
        plain = _ranges_beyond(values, low, high) > margin * _RANGES
        logged = _ranges_beyond(np.log(values + shift), np.log(low + shift), np.log(high + shift))
    is_positive = (low >= 0) & (values > 0)
    return (high > low) & np.where(is_positive, logged > margin * _RANGES_ON_A_LOG_SCALE, plain)


def _in_most_variables(far: Array, values: Array, others: Array) -> Array:
    """Return for each row whether it is far in two or more variables, and in most of those that can be compared."""
    varies = np.fmax.reduce(others, axis=0) > np.fmin.reduce(others, axis=0)
    comparable = (varies & ~np.isnan(values)).sum(axis=1)
    return (far.sum(axis=1) >= 2) & (2 * far.sum(axis=1) > comparable)


def _ranges_beyond(values: Array, low: Array, high: Array) -> Array:
    """Return how far each value lies outside the interval from `low` to `high`, in multiples of its length."""
    return np.maximum(low - values, values - high) / (high - low)


def _common_prefix(names: Sequence[str]) -> str:
    """Return the longest text with which all the names begin."""
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names))
    return "".join(letters[0] for letters in shared)


def _as_selection(names: Sequence[str]) -> str:
    """Return the names as one comma-separated argument, quoted for the shell."""
    return shlex.quote(",".join(names))
