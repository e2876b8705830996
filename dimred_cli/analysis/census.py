"""What the first pass learns about the input besides its moments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.analysis.intake import Intake
from dimred_cli.analysis.totals import Suspects
from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, factorized
from dimred_cli.core.errors import DataError
from dimred_cli.core.words import quoted
from dimred_cli.sources.base import Place
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.cells.numbers import count_numbers
from dimred_cli.stats.moments.rows import Rows

_WIDEST_RATING_SCALE = 10


@dataclass(frozen=True)
class Cell:
    """Its place is worked out only if a message needs it."""

    place: Place
    row: int
    name: str

    def gap_error(self, remedy: str) -> DataError:
        return DataError(f"{self.place(self.row, self.name)}, column {quoted(self.name)} has no value. {remedy}")


def first_gap(block: Block, gaps: Array, names: Sequence[str]) -> Cell | None:
    if not gaps.any():
        return None
    row, column = np.unravel_index(gaps.argmax(), gaps.shape)
    return Cell(block.place, int(row), names[int(column)])


def refuse_gap(gap: Cell | None) -> None:
    if gap:
        raise gap.gap_error("--missing error forbids that: fill it in, or use --missing drop or mean.")


@dataclass(frozen=True)
class Census:
    """Arrays have an entry for each variable. Counts other than `rows` and `present` follow frequency weights."""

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
    blank: float
    unlabelled: float
    weightless: int
    # For each watched column: its cells that look like numbers, and its filled cells.
    watched: Array
    suspects: Suspects
    gap: Cell | None
    ungrouped: Cell | None

    def __add__(self, other: "Census") -> "Census":
        mine, theirs = vars(self), vars(other)
        return Census(**{name: _MERGES.get(name, _add)(mine[name], theirs[name]) for name in mine})

    def subset(self, positions: Array) -> "Census":
        arrays = ("present", "missing", "low", "high", "rating", "counting")
        return replace(self, **{name: getattr(self, name)[positions] for name in arrays})


def _add(first: Array, second: Array) -> Array:
    return first + second


def _earlier(first: Cell | None, second: Cell | None) -> Cell | None:
    return first or second


_MERGES: dict[str, Callable] = {
    "low": np.fmin,
    "high": np.fmax,
    "rating": np.logical_and,
    "counting": np.logical_and,
    "coded_outcome": np.logical_and,
    "gap": _earlier,
    "ungrouped": _earlier,
}


@dataclass(frozen=True)
class CensusTaker:
    intake: Intake
    watched: tuple[str, ...]
    # The columns in which a totals row would have its label.
    headings: tuple[str, ...]
    na: tuple[str, ...]

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.watched, *self.headings)))

    def __call__(self, block: Block, rows: Rows) -> Census:
        names = self.intake.variables
        values = block.values[:, : len(names)]
        gaps = np.isnan(values) if block.has_gaps else np.zeros((0, len(names)), dtype=bool)
        weightless = np.isnan(block.values[:, -1]) if self.intake.weights else np.zeros(len(block), dtype=bool)
        copies = rows.each_weight + weightless if self.intake.whole_weights else np.ones(len(block))
        low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
        texts = {name: factorized(as_text(block.texts[name])) for name in self.texts}
        watched = [count_numbers(texts[name][0], np.bincount(texts[name][1]), self.na) for name in self.watched]
        group, usable = self.intake.group, rows.is_complete & rows.has_target
        return Census(
            rows=len(block),
            present=len(block) - gaps.sum(axis=0),
            missing=copies[: len(gaps)] @ gaps,
            low=low,
            high=high,
            rating=_checked(values, ~(high - low > _WIDEST_RATING_SCALE) & ~(low % 1 > 0), _is_whole),
            counting=_checked(values, values[-1] - values[0] == len(block) - 1, _rises_by_one),
            coded_outcome=rows.outcome is not None and _looks_coded(rows.outcome),
            represented=float(copies.sum()),
            incomplete=float(copies @ ~rows.is_complete),
            blank=float(copies[: len(gaps)] @ gaps.all(axis=1)),
            unlabelled=float(copies @ ~rows.has_target),
            weightless=int(weightless.sum()),
            watched=np.array(watched).reshape(-1, 2),
            suspects=Suspects.of(block, values, {name: texts[name] for name in self.headings}),
            gap=first_gap(block, gaps, names) or first_gap(block, weightless[:, None], [self.intake.weights or ""]),
            ungrouped=first_gap(block, ((rows.groups == 0) & usable)[:, None], [group.name]) if group else None,
        )


def _checked(values: Array, candidates: Array, test: Callable[[Array], Array]) -> Array:
    """Only the columns that passed a cheap first test are looked at whole."""
    candidates[candidates] = test(values[:, candidates])
    return candidates


def _is_whole(values: Array) -> Array:
    return np.logical_not((values > np.floor(values)).any(axis=0))


def _looks_coded(outcome: Array) -> bool:
    known = outcome[~np.isnan(outcome)]
    return bool(_is_whole(known)) and len(set(known.tolist())) <= _WIDEST_RATING_SCALE


def _rises_by_one(values: Array) -> Array:
    return (np.diff(values, axis=0) == 1).all(axis=0)
