"""What is counted of the rows, besides their moments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.text import listing
from dimred_cli.readers.batches import Batch
from dimred_cli.rows.intake import Intake
from dimred_cli.stats.linalg import ROUNDING
from dimred_cli.stats.rows import Rows

WIDEST_RATING_SCALE = 10
_HEAVY_ROWS = 100
# Quartiles are taken from a sample of about this many values of a block, and of at least this many rows.
_SAMPLED_VALUES = 20_000
_MIN_SAMPLED_ROWS = 8


@dataclass(frozen=True)
class Census:
    """Arrays have an entry for each variable, and are of its values before any transform.

    `rows`, `present` and `weightless` count rows. The other counts follow frequency weights.
    """

    rows: int
    present: Array
    missing: Array
    low: Array
    high: Array
    # Its values are whole and close together, as a rating scale's are.
    rating: Array
    # It goes up by one from each row to the next.
    counting: Array
    # The outcome is a few whole numbers, as class codes are.
    coded_outcome: bool
    represented: float
    incomplete: float
    # Rows with no value of any variable.
    blank: float
    unlabelled: float
    weightless: int
    # Where the classes are numbers, each with each way in which it is written.
    spellings: frozenset[tuple[str, str]]
    # The least and the greatest total of a row, if the values could be counts.
    totals: tuple[float, float] | None
    # The mean over the blocks of each variable's interquartile range, after any transform. It is 0 where unknown.
    interquartile_ranges: Array
    # Of the sampling weights of the rows that count: the largest ones in ascending order, and the sum of all.
    heaviest_weights: Array
    total_weight: float

    @classmethod
    def of(cls, batch: Batch, rows: Rows, intake: Intake, keeps_incomplete_rows: bool) -> "Census":
        size = len(intake.variables)
        values = intake.as_read(batch)
        # A block without gaps is spared the search, by a mask that has no rows.
        gaps = np.isnan(values) if batch.has_missing else np.zeros((0, size), dtype=bool)
        weightless = np.isnan(batch.values[:, -1]) if intake.weights else np.zeros(len(batch), dtype=bool)
        copies = np.ones(len(batch))
        sampling_weights = np.empty(0)
        if intake.weights and intake.weights.are_frequencies:
            copies = rows.each_weight + weightless
        elif intake.weights:
            sampling_weights = rows.each_weight[rows.is_complete | keeps_incomplete_rows]
        low = np.fmin.reduce(values, axis=0)
        high = np.fmax.reduce(values, axis=0)
        return cls(
            rows=len(batch),
            present=len(batch) - gaps.sum(axis=0),
            missing=copies[: len(gaps)] @ gaps,
            low=low,
            high=high,
            rating=_are_ratings(values, low, high),
            counting=_are_counters(values),
            coded_outcome=rows.outcome is not None and _looks_coded(rows.outcome),
            represented=float(copies.sum()),
            incomplete=float(copies @ ~rows.is_complete),
            blank=float(copies @ np.isnan(rows.values).all(axis=1)) if rows.has_missing else 0.0,
            unlabelled=float(copies @ ~rows.has_target),
            weightless=int(weightless.sum()),
            spellings=intake.classes.spellings(batch) if intake.classes else frozenset(),
            totals=_totals_of_counts(values, low),
            interquartile_ranges=_interquartile_ranges(rows.values) if (copies == 1).all() else np.zeros(size),
            heaviest_weights=np.sort(sampling_weights)[-_HEAVY_ROWS:],
            total_weight=float(sampling_weights.sum()),
        )

    def __add__(self, other: "Census") -> "Census":
        return Census(
            rows=self.rows + other.rows,
            present=self.present + other.present,
            missing=self.missing + other.missing,
            low=np.fmin(self.low, other.low),
            high=np.fmax(self.high, other.high),
            rating=self.rating & other.rating,
            counting=self.counting & other.counting,
            coded_outcome=self.coded_outcome and other.coded_outcome,
            represented=self.represented + other.represented,
            incomplete=self.incomplete + other.incomplete,
            blank=self.blank + other.blank,
            unlabelled=self.unlabelled + other.unlabelled,
            weightless=self.weightless + other.weightless,
            spellings=self.spellings | other.spellings,
            totals=_spanning(self.totals, other.totals),
            interquartile_ranges=np.average(
                [self.interquartile_ranges, other.interquartile_ranges], axis=0, weights=[self.rows, other.rows]
            ),
            heaviest_weights=np.sort(np.append(self.heaviest_weights, other.heaviest_weights))[-_HEAVY_ROWS:],
            total_weight=self.total_weight + other.total_weight,
        )

    def heavy_shares(self, n: float) -> Array | None:
        """Return the share of the weight of each row that outweighs one of n equal rows, or None if no row does."""
        shares = self.heaviest_weights / (self.total_weight or 1)
        heavy = shares[shares * n > 1 + ROUNDING]
        return heavy if 0 < heavy.sum() < 1 - ROUNDING else None

    @property
    def spellings_by_class(self) -> dict[str, list[str]]:
        by_class: dict[str, list[str]] = {}
        for key, spelling in sorted(self.spellings):
            by_class.setdefault(key, []).append(spelling)
        return by_class

    def subset(self, positions: Array) -> "Census":
        return replace(
            self,
            present=self.present[positions],
            missing=self.missing[positions],
            low=self.low[positions],
            high=self.high[positions],
            rating=self.rating[positions],
            counting=self.counting[positions],
            interquartile_ranges=self.interquartile_ranges[positions],
        )

    def with_absent(self) -> "Census":
        """With one more variable, which no row has."""
        return replace(
            self,
            present=np.append(self.present, 0),
            missing=np.append(self.missing, self.represented),
            low=np.append(self.low, np.nan),
            high=np.append(self.high, np.nan),
            rating=np.append(self.rating, True),
            counting=np.append(self.counting, False),
            interquartile_ranges=np.append(self.interquartile_ranges, 0),
            incomplete=self.represented,
        )


def gappiest_first(missing: Array) -> Array:
    """The positions of the variables that have gaps."""
    return np.argsort(-missing, kind="stable")[: np.count_nonzero(missing)]


def where_gaps_are(variables: Sequence[str], missing: Array, most: int = 3) -> str:
    places = listing((f"{variables[at]} ({missing[at]:,.0f})" for at in gappiest_first(missing)), most)
    return places or "the covariates, or columns that only --transform reads"


def _interquartile_ranges(values: Array) -> Array:
    """Return each column's interquartile range in a sample of the rows. Missing values count as lying in the middle."""
    most_rows = max(_MIN_SAMPLED_ROWS, _SAMPLED_VALUES // max(values.shape[1], 1))
    ordered = np.sort(values[:: 1 + len(values) // most_rows], axis=0)
    quarter = len(ordered) // 4
    upper = (np.count_nonzero(~np.isnan(ordered), axis=0) - 1 - quarter).clip(quarter)
    return np.nan_to_num(ordered[upper, np.arange(values.shape[1])] - ordered[quarter])


def _totals_of_counts(values: Array, low: Array) -> tuple[float, float] | None:
    if (low < 0).any() or (low % 1 > 0).any():
        return None
    totals = values @ np.ones(values.shape[1])
    if not _are_whole(totals):
        return None
    return float(np.fmin.reduce(totals)), float(np.fmax.reduce(totals))


def _spanning(first: tuple[float, float] | None, second: tuple[float, float] | None) -> tuple[float, float] | None:
    if first is None or second is None:
        return None
    return float(np.fmin(first[0], second[0])), float(np.fmax(first[1], second[1]))


def _are_ratings(values: Array, low: Array, high: Array) -> Array:
    # The negations let a column with no values in this block pass. Only columns that pass are looked at whole.
    ratings = ~(high - low > WIDEST_RATING_SCALE) & ~(low % 1 > 0)
    ratings[ratings] = _are_whole(values[:, ratings])
    return ratings


def _are_counters(values: Array) -> Array:
    counters = values[-1] - values[0] == len(values) - 1
    counters[counters] = (np.diff(values[:, counters], axis=0) == 1).all(axis=0)
    return counters


def _are_whole(values: Array) -> Array:
    return np.logical_not((values > np.floor(values)).any(axis=0))


def _looks_coded(outcome: Array) -> bool:
    known = outcome[~np.isnan(outcome)]
    return bool(_are_whole(known)) and len(set(known.tolist())) <= WIDEST_RATING_SCALE
