"""Finding codes for "no answer", such as 99 among ratings, that were not declared with --na."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.text import listing, named
from dimred_cli.core.warnings import AnalysisWarning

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
