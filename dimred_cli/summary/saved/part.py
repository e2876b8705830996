"""A summary that can be saved: sums for any later fit, with all that is needed to tell where they came from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from dimred_cli.readers.source import Chunk, Column, Request, Source
from dimred_cli.stats.missing import Reserve
from dimred_cli.summary.summary import Summary


@dataclass(frozen=True)
class Saved:
    # How messages name it.
    name: str
    # One for each reading of rows that went into it, so that no rows count twice.
    fingerprints: tuple[str, ...]
    summary: Summary
    # Every column of the rows, in order, so that a selection means what it would have meant for them.
    columns: tuple[Column, ...]
    left_out: Mapping[str, str]
    # The tests of --where that all its rows passed, and how many rows any test left out.
    where: tuple[str, ...]
    filtered_out: int

    @property
    def reserve(self) -> Reserve:
        assert self.summary.sums.reserve
        return self.summary.sums.reserve

    @property
    def empty(self) -> list[str]:
        """The columns that would have been variables, had these rows any value of them."""
        return [name for name, reason in self.left_out.items() if reason == "empty"]


@dataclass(frozen=True)
class SavedSource(Source):
    """Stands in for the rows. The plan allows no pass over it."""

    parts: Sequence[Saved]

    def chunks(self, request: Request) -> Iterator[Chunk]:
        raise AssertionError("A summary holds no rows.")
