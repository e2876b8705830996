"""--transpose: finding, by their numbers, columns that are no samples and rows that are no variables."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.text import named
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.summary.reading.noticing.distance import MIN_ROWS, far_outside, in_most_variables
from dimred_cli.summary.reading.noticing.ends import watched_variables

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
