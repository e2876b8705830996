"""A source is an outline of its columns and a replayable sequence of pieces, whose cuts depend on the input alone."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import field, replace
from typing import Literal, NamedTuple, Self

import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError, NoRows
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.core.words import listing, quoted
from dimred_cli.sources.cells.numbers import NumberStyle
from dimred_cli.system.location import Stamp

# Says where a row of a piece is, such as "data.csv, line 8". It may read the file again, so only messages call it.
Place = Callable[[int, str | None], str]
# An "unknown" column is empty as far as it has been read.
Kind = Literal["number", "text", "boolean", "date", "nested", "empty", "unknown"]

PIECE_CELLS = 500_000
# Each column of a piece has a fixed cost, which fewer rows than this would not repay.
PIECE_ROWS = 256
# As doubles, this many stay below the size at which the allocator asks for fresh pages each time.
_SUMMARISED_LIST_CELLS = 3_500_000


class FirstText(NamedTuple):
    """A column's first value that is no number."""

    value: str
    place: str


@frozen
class Column:
    name: str
    kind: Kind
    # The type in which row tables carry it.
    type: pa.DataType = field(default_factory=pa.string)
    # Why it is no variable by default although it may hold numbers.
    aside: str | None = None
    first_text: FirstText | None = None
    # Its values look like numbers with something attached, such as "70 kg".
    decorated: bool = False
    # The share of a text column's first values that are numbers.
    share_of_numbers: float = 0
    # A text column's first values, if they are a few words that recur.
    words: tuple[str, ...] = ()
    # What the file says that it is, such as a question's text.
    wording: str = ""
    # Each code with its name, as in an SPSS or Stata file.
    value_labels: tuple[tuple[float | str, str], ...] = ()
    # The stored type of a nested column that holds lists of numbers.
    vector_type: pa.DataType | None = None
    # The list column of which it is one element.
    element_of: str | None = None


@frozen
class Outline:
    """All that is known of a source before its rows are read."""

    name: str
    columns: tuple[Column, ...]
    # What was assumed about the file, for the report.
    notes: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = ()
    style: NumberStyle = field(default_factory=NumberStyle)
    # Names that --exclude has already been applied to.
    dropped: tuple[str, ...] = ()
    # How a model would know the lines of --skip-after-header again.
    marks: tuple[str, ...] = ()
    # The names of the columns in each input file, by which an output is kept from replacing such a file.
    headers: frozenset[frozenset[str]] = frozenset()
    # The lines between the header and the first row, or above the first row if there is no header.
    lines_skipped: int = 0
    # What the sizes of the pieces add up to, for showing progress.
    size: float | None = None
    estimated_rows: float | None = None
    # The files that a cluster's workers would read, or None if only this process can read the rows.
    stamps: tuple[Stamp, ...] | None = None
    # Whether `estimated_rows` is exact.
    rows_are_counted: bool = False
    # The tests of --where.
    where: tuple[str, ...] = ()
    # Each column and value that those tests list after = or !=.
    listed_values: tuple[tuple[str, str], ...] = ()
    # The width of a file whose columns are named only by position.
    array_width: int | None = None

    @property
    def opened_vectors(self) -> Mapping[str, int]:
        """Return the list columns whose elements are among the columns, each with its length."""
        return Counter(column.element_of for column in self.columns if column.element_of is not None)

    @property
    def list_lengths(self) -> dict[str, int]:
        """Return the lengths of the opened lists. The rows of an array count as a list without a name."""
        return {**self.opened_vectors, **({"": self.array_width} if self.array_width else {})}

    @property
    def unopened_vectors(self) -> list[str]:
        opened = self.opened_vectors
        return [column.name for column in self.columns if column.vector_type and column.name not in opened]

    def no_rows(self) -> DataError:
        if self.where:
            tests = " ".join(f"--where {quoted(test)}" for test in self.where)
            return NoRows(f"No row of {self.name} passes {tests}. Check the values' spelling and case.")
        return NoRows(f"{self.name} has no rows.")

    def unmatched_notices(self, filtered: "Filtered") -> Iterator[Notice]:
        """Yield a warning if a whole pass found no row for a value that --where lists."""
        unmatched = [pair for pair in self.listed_values if pair not in filtered.matched]
        if unmatched:
            values = listing(f"{quoted(value)} in {quoted(column)}" for column, value in unmatched)
            yield Notice("unmatched-value", f"--where: no row has {values}. Check the spelling and case.")

    def require_decimal(self, mark: str | None, where: str) -> None:
        """Refuse a decimal mark that is only presumed, if related data has the other."""
        if self.style.guessed and mark not in (None, self.style.decimal):
            raise DataError(
                f"{self.name}: numbers such as 1{self.style.decimal}300 could be read two ways, since {where} has "
                f"'{mark}' for decimals. Say which it is here with --decimal."
            )


@frozen
class Request:
    """The columns that one pass wants, by the form in which it wants them."""

    numbers: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    # How many values are computed for each row. Pieces are smaller where that is many.
    output_width: int = 0
    # How many values each row holds in the lists among `texts`.
    list_width: int = 0
    # Whether the pieces go to other processes.
    remote: bool = False

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys((*self.numbers, *self.texts, *self.labels)))

    @property
    def most_rows(self) -> int:
        """Return how many rows a piece may have before its output grows too large."""
        return PIECE_CELLS // max(self.output_width, 1) + 16

    def within(self, names: set[str]) -> "Request":
        """Return the request for only those of its columns that have these names."""
        return replace(
            self,
            numbers=tuple(name for name in self.numbers if name in names),
            texts=tuple(name for name in self.texts if name in names),
            labels=tuple(name for name in self.labels if name in names),
        )

    def rows_per_piece(self, width: int) -> int:
        """Return the rows that fill a piece. A wide table may have ten times the cells, to reach `PIECE_ROWS`."""
        width = max(width + self.list_width, 1)
        fewest = min(PIECE_ROWS, 10 * PIECE_CELLS // width)
        rows = max(PIECE_CELLS // width, fewest, 1)
        if self.list_width and not self.output_width and width * width < _SUMMARISED_LIST_CELLS:
            # A block of fewer rows than columns is not multiplied out by its own thread, and its sums outweigh it.
            rows = max(rows, min(3 * width, _SUMMARISED_LIST_CELLS // width))
        return min(rows, self.most_rows)


class Numbers(NamedTuple):
    names: tuple[str, ...]
    # Rows by names, in column-major order.
    values: Array
    # Those that were stored in single precision.
    singles: tuple[str, ...] = ()

    def at(self, rows: Array) -> "Numbers":
        return self._replace(values=self.values.T.take(rows, axis=1).T)


@frozen
class Filtered:
    """What --where did to some rows: how many it left out, and which of its listed values it met."""

    rows: int = 0
    matched: frozenset[tuple[str, str]] = frozenset()

    def __add__(self, other: "Filtered") -> "Filtered":
        return Filtered(self.rows + other.rows, self.matched | other.matched)


@frozen
class Raw:
    """Rows as their format gave them. Numbers may still be text, written in `style`."""

    table: pa.Table
    place: Place
    style: NumberStyle
    # Label columns that differ from the table's, in formats where NA can mean missing.
    labels: Mapping[str, pa.Array] = field(default_factory=dict)
    # Columns that the format gave as one matrix. The table lacks them.
    numbers: Numbers | None = None
    # Doubts about these rows, which only reading them could raise.
    notices: tuple[Notice, ...] = ()
    # Which of several files the rows are from.
    file: int = 0
    filtered: Filtered = field(default_factory=Filtered)


class Piece(ABC):
    """Rows that one thread or worker can read on its own."""

    # Its share of `Outline.size`.
    size: float

    @property
    def load(self) -> int:
        """Return how many pieces it counts as in a run. At 0, its run goes on to the next piece."""
        return 1

    @abstractmethod
    def read(self) -> Iterator[Raw]: ...

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        """Return its first lines, and the rest joined to the following piece. This answers `CutInsideQuotes`."""
        raise NotImplementedError


class CutInsideQuotes(Exception):
    """A piece ended inside a quoted field, in a row that began after this many lines."""

    def __init__(self, lines: int) -> None:
        super().__init__(lines)
        self.lines = lines


@frozen
class Source(ABC):
    """A table that can be read in pieces. It must pickle, so it keeps no function, engine or open file."""

    outline: Outline

    @abstractmethod
    def pieces(self, request: Request) -> Iterator[Piece]: ...

    def kept_rows(self) -> Array | slice:
        """Return which rows of a table in memory the pieces give, for labelling them with its index."""
        return slice(None)

    def expect_replay(self) -> None:  # noqa: B027
        """Say before the first pass that there may be another, so that a pipe keeps a copy of what it reads."""

    def release_replay(self) -> None:  # noqa: B027
        """Undo one call of `expect_replay`. A pass that is under way still gets all its rows."""
