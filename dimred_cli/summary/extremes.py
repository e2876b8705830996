"""Checks for values and rows that lie far from the others: codes for no answer, and rows that are not observations."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.text import listing, named
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.source import Place
from dimred_cli.summary.statistics import ColumnStatistics
from dimred_cli.summary.totals import Skipping

# How far beyond the others a value must be, in multiples of their range. Heavy tails are shorter on a log scale.
_RANGES_ON_A_LOG_SCALE = 1.5
_RANGES = 3
# The range of fewer rows than this is often small by chance, so the distance must be larger.
_ENOUGH_ROWS = 20
MIN_ROWS = 4


def far_outside(values: Array, others: Array) -> Array:
    """Return which of r × p values are far outside the m × p others. NaN is never far."""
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


def in_most_variables(far: Array, values: Array, others: Array) -> Array:
    """Return for each row whether it is far in two or more variables, and in most of those that can be compared."""
    varies = np.fmax.reduce(others, axis=0) > np.fmin.reduce(others, axis=0)
    comparable = (varies & ~np.isnan(values)).sum(axis=1)
    return (far.sum(axis=1) >= 2) & (2 * far.sum(axis=1) > comparable)


def _ranges_beyond(values: Array, low: Array, high: Array) -> Array:
    return np.maximum(low - values, values - high) / (high - low)


_ONE_DIGIT = (8, 9, -1, -7, -8, -9)
_LONG = (66, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9998, 9999, 99999, 999999, 9999999, 99999999, 999.9)
_CODES = np.array([*_ONE_DIGIT, *_LONG, *(-code for code in _LONG)], dtype=float)
_BITS = np.uint64(1) << np.arange(len(_CODES), dtype=np.uint64)

_WIDEST_RATING_SCALE = 10
# A count can reach 9 by chance in one variable, but hardly in several with nothing just below it.
_MIN_ITEMS = 3


@dataclass(frozen=True)
class Codes:
    """Each array has an entry for each variable."""

    # A bit for each of the usual codes that it holds.
    held: Array
    # The extremes of its other values.
    low: Array
    high: Array

    @classmethod
    def of(cls, values: Array, low: Array, high: Array) -> "Codes":
        """`low` and `high` are the columns' extremes. Only a column in which one of them is a code is searched."""
        held = np.zeros(len(low), dtype=np.uint64)
        searched = np.flatnonzero((low[:, None] == _CODES).any(axis=1) | (high[:, None] == _CODES).any(axis=1))
        if not len(searched):
            return cls(held, low, high)
        others = values[:, searched]
        within_reach = (low[searched].min() <= _CODES) & (high[searched].max() >= _CODES)
        for code, bit in zip(_CODES[within_reach], _BITS[within_reach]):
            is_code = others == code
            held[searched[is_code.any(axis=0)]] |= bit
            others[is_code] = np.nan
        other_low = low.copy()
        other_high = high.copy()
        other_low[searched] = np.fmin.reduce(others, axis=0)
        other_high[searched] = np.fmax.reduce(others, axis=0)
        return cls(held, other_low, other_high)

    def __add__(self, other: "Codes") -> "Codes":
        return Codes(self.held | other.held, np.fmin(self.low, other.low), np.fmax(self.high, other.high))

    def warnings(self, variables: Sequence[str]) -> Iterator[AnalysisWarning]:
        suspects = {code: self._suspects(code) for code in _CODES.tolist()}
        codes = [code for code, marked in suspects.items() if marked.any()]
        if not codes:
            return
        marked = np.logical_or.reduce([suspects[code] for code in codes])
        names = named(name for name, is_marked in zip(variables, marked) if is_marked)
        written = [f"{code:.10g}" for code in codes]
        yield AnalysisWarning(
            "missing-code",
            f"{listing(written, 10)} in {names} stands apart from the "
            f"other values ({self.low[marked].min():g} to {self.high[marked].max():g}), and was analysed as a number. "
            f"If it means no answer, add {' '.join(f'--na {code}' for code in written)}.",
        )

    def _holding(self, code: float) -> Array:
        return (self.held & _BITS[code == _CODES]) > 0

    def _suspects(self, code: float) -> Array:
        """The variables in which this code is no plausible value."""
        holding = self._holding(code) & (self.high > self.low)
        if not holding.any():
            return holding
        if code in _ONE_DIGIT:
            return self._beside_ratings(code, holding)
        gap = np.maximum(self.low - code, code - self.high)
        is_far = (gap > 3 * (self.high - self.low)) & (abs(code) > 2 * np.maximum(-self.low, self.high))
        is_the_only_negative = (code < 0) & (self.low >= 0)
        return holding & (is_far | is_the_only_negative)

    def _beside_ratings(self, code: float, holding: Array) -> Array:
        """One digit is suspect only if no item has the values between it and the scale."""
        ratings = (self.high - self.low <= _WIDEST_RATING_SCALE) & (self.low % 1 == 0) & (self.high % 1 == 0)
        suspects = holding & ratings
        if suspects.sum() < _MIN_ITEMS:
            return np.zeros_like(holding)
        lowest = self.low[suspects].min()
        highest = self.high[suspects].max()
        # Items end together, at the top of their scale, where counts tail off each at its own value.
        if np.count_nonzero(self.high[suspects] == highest) < max(_MIN_ITEMS, suspects.sum() / 3):
            return np.zeros_like(holding)
        # On a scale that runs up to 9, or down to -9, the codes next to the other values are values too.
        while highest + 1 in _ONE_DIGIT and (self._holding(highest + 1) & ratings).any():
            highest += 1
        while lowest - 1 in _ONE_DIGIT and (self._holding(lowest - 1) & ratings).any():
            lowest -= 1
        return np.zeros_like(holding) if lowest <= code <= highest else suspects


_MAX_ODD_ROWS = 3
# A row is compared with its neighbours, since a series can drift far over a whole file.
_NEIGHBOURS = 30
_KEPT = _MAX_ODD_ROWS + _NEIGHBOURS
_MAX_VARIABLES = 400


def watched_variables(count: int) -> Array:
    """The positions of an even spread of the variables, which is enough to judge a row by."""
    return np.linspace(0, count - 1, min(count, _MAX_VARIABLES)).round().astype(int)


@dataclass(frozen=True)
class _End:
    """The rows nearest one end of a file, the outermost first."""

    values: Array
    place: Place
    # The outermost row's position in its block.
    row: int

    def extended(self, inner: "_End") -> "_End":
        if len(self.values) >= _KEPT:
            return self
        return replace(self, values=np.vstack([self.values, inner.values])[:_KEPT])

    def odd_rows(self, low: Array, high: Array) -> int:
        """How many of the outermost rows are far from their neighbours, at the extremes of the whole table."""
        for count in range(_MAX_ODD_ROWS, 0, -1):
            outer = self.values[:count]
            neighbours = self.values[count:]
            if len(neighbours) >= MIN_ROWS:
                at_extreme = (np.fmin.reduce(outer) <= low) | (np.fmax.reduce(outer) >= high)
                if in_most_variables(far_outside(outer, neighbours) & at_extreme, outer, neighbours).all():
                    return count
        return 0


@dataclass(frozen=True)
class Ends:
    """The two ends of the first file and of the latest. Files that are read together are laid out alike."""

    file: int
    top: _End
    bottom: _End
    first_file: "Ends | None" = None

    @classmethod
    def of(cls, batch: Batch, values: Array) -> "Ends":
        watched = watched_variables(values.shape[1])
        top = _End(values[:_KEPT, watched], batch.place, 0)
        bottom = _End(values[::-1][:_KEPT, watched], batch.place, len(values) - 1)
        return cls(batch.file, top, bottom)

    def __add__(self, other: "Ends") -> "Ends":
        if other.file != self.file:
            return replace(other, first_file=self.first_file or self)
        return replace(self, top=self.top.extended(other.top), bottom=other.bottom.extended(self.bottom))

    def warnings(self, columns: ColumnStatistics, skipping: Skipping) -> Iterator[AnalysisWarning]:
        if self.first_file:
            yield from self.first_file.warnings(columns, skipping)
        watched = watched_variables(len(columns.low))
        for end, side, flag in ((self.top, "below", skipping.first), (self.bottom, "above", skipping.last)):
            if count := end.odd_rows(columns.low[watched], columns.high[watched]):
                rows = end.place(end.row, None)
                if count > 1:
                    rows += f", with {count - 1} more {side} it,"
                yield AnalysisWarning(
                    "extreme-row",
                    f"{rows} lies far outside all the other rows in most variables, as a row of codes or totals "
                    f"would. If it is no observation, leave it out with {flag(count)}.",
                )


_MAX_ODD_SAMPLES = 3
# Samples of one measure differ in size, but two sets with nothing between them over this ratio are two measures.
_RATIO_OF_MEASURES = 100
_MAX_TALLIES = 5
_RATIO_OF_TALLIES = 8
_MIN_COUNTED = 20


@dataclass(frozen=True)
class Samples:
    names: tuple[str, ...]
    # Samples by the watched variables.
    values: Array
    # Each variable's sum over the samples, if all the values are counts.
    counts: Array | None

    @classmethod
    def of(cls, names: Sequence[str], values: Array) -> "Samples":
        watched = values[:, watched_variables(values.shape[1])]
        are_counts = (watched >= 0).all() and not (watched % 1).any()
        return cls(tuple(names), watched, values.sum(axis=0) if are_counts else None)

    def __add__(self, other: "Samples") -> "Samples":
        counts = None if self.counts is None or other.counts is None else self.counts + other.counts
        return Samples(self.names + other.names, np.vstack([self.values, other.values]), counts)

    def warnings(self, variables: Sequence[str]) -> Iterator[AnalysisWarning]:
        if odd := self._odd_samples():
            yield AnalysisWarning(
                "extreme-row",
                f"{named(odd)} lies far outside all the other samples in most variables, as an axis or an annotation "
                f"would. If it is no sample, leave it out with --exclude {_as_selection(odd)}.",
            )
        elif largest := self._largest_measure():
            others = [name for name in self.names if name not in set(largest)]
            yield AnalysisWarning(
                "extreme-row",
                f"The values of {named(largest, 3)} are over {_RATIO_OF_MEASURES} times those of {named(others, 3)}, "
                f"so the columns seem to hold different measures. "
                f"Choose one, as with --samples {self._pattern(largest)}.",
            )
        if tallies := self._tallies(variables):
            yield AnalysisWarning(
                "extreme-row",
                f"{named(tallies)}, at one end of the file, are far larger than all the other counts, as a counter's "
                "own tallies would be. If they are no variables, leave them out with "
                f"--exclude {_as_selection(tallies)}.",
            )

    def _odd_samples(self) -> list[str]:
        """The few samples that are far outside all the others, tried in order of their distance from the middle."""
        ranks = self.values.argsort(axis=0).argsort(axis=0)
        distances = np.abs(ranks - (len(ranks) - 1) / 2).sum(axis=1)
        order = np.argsort(-distances, kind="stable")
        for count in range(min(_MAX_ODD_SAMPLES, len(order) - MIN_ROWS), 0, -1):
            candidates = self.values[order[:count]]
            others = self.values[order[count:]]
            if in_most_variables(far_outside(candidates, others), candidates, others).all():
                return [self.names[at] for at in sorted(order[:count])]
        return []

    def _largest_measure(self) -> list[str]:
        """The samples above the widest gap in size, if that is wide enough to divide two measures."""
        sizes = np.abs(np.nan_to_num(self.values)).mean(axis=1)
        ordered = np.sort(sizes[sizes > 0])
        if len(ordered) < MIN_ROWS:
            return []
        ratios = ordered[1:] / ordered[:-1]
        if ratios.max() < _RATIO_OF_MEASURES:
            return []
        return [name for name, size in zip(self.names, sizes) if size > ordered[ratios.argmax()]]

    def _pattern(self, chosen: Sequence[str]) -> str:
        """A selection of the largest set of these names that begin alike, which is likely one measure."""
        by_start: dict[str, list[str]] = {}
        for name in chosen:
            by_start.setdefault(name[:3], []).append(name)
        alike = max(by_start.values(), key=len)
        prefix = _common_start(alike)
        if len(alike) > 1 and sum(name.startswith(prefix) for name in self.names) == len(alike):
            return shlex.quote(f"{prefix}*")
        return _as_selection(chosen)

    def _tallies(self, variables: Sequence[str]) -> list[str]:
        """Two or more rows at one end of a table of counts, each far larger than every other row."""
        if self.counts is None or len(variables) < _MIN_COUNTED:
            return []
        for order in (np.arange(len(variables)), np.arange(len(variables))[::-1]):
            counts = self.counts[order]
            for size in range(_MAX_TALLIES, 1, -1):
                rest = counts[size:]
                # A table that is sorted by abundance has its largest rows together too.
                is_sorted = (np.diff(rest) <= 0).all()
                if counts[:size].min() > _RATIO_OF_TALLIES * rest.max() and not is_sorted:
                    return [variables[at] for at in sorted(order[:size])]
        return []


def _common_start(names: Sequence[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names))
    return "".join(letters[0] for letters in shared)


def _as_selection(names: Sequence[str]) -> str:
    return shlex.quote(",".join(names))
