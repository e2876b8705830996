"""What it costs to hold something whole. Each cost is counted in float64 values, and checked before it is spent."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError, NoRows
from dimred_cli.core.text import listing, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.runtime.location import FileVersion, Location
from dimred_cli.runtime.process import require_memory

# PART: A source is an outline of its columns and a replayable sequence of pieces, whose cuts depend on the input alone.


# Says where a row of a piece is, such as "data.csv, line 8". It may read the file again, so only messages call it.
Place = Callable[[int, str | None], str]
# An "unknown" column is empty as far as it has been read.
Kind = Literal["number", "text", "boolean", "date", "nested", "empty", "unknown"]

CHUNK_CELLS = 500_000
# Each column of a piece has a fixed cost, which fewer rows than this would not repay.
CHUNK_ROWS = 256
# As doubles, this many stay below the size at which the allocator asks for fresh pages each time.
_SUMMARISED_LIST_CELLS = 3_500_000


class FirstText(NamedTuple):
    """A column's first value that is no number."""

    value: str
    place: str


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    # The type in which row tables carry it.
    type: pa.DataType = field(default_factory=pa.string)
    # Why it is no variable by default although it may hold numbers.
    exclusion_reason: str | None = None
    first_text: FirstText | None = None
    # Its values look like numbers with something attached, such as "70 kg".
    decorated: bool = False
    # The share of a text column's first values that are numbers.
    share_of_numbers: float = 0
    # A text column's first values, if they are a few words that recur.
    words: tuple[str, ...] = ()
    # What the file says that it is, such as a question's text.
    variable_label: str = ""
    # Each code with its name, as in an SPSS or Stata file.
    value_labels: tuple[tuple[float | str, str], ...] = ()
    # The stored type of a nested column that holds lists of numbers.
    vector_type: pa.DataType | None = None
    # The list column of which it is one element.
    element_of: str | None = None


@dataclass(frozen=True)
class Metadata:
    """All that is known of a source before its rows are read."""

    name: str
    columns: tuple[Column, ...]
    # What was assumed about the file, for the report.
    notes: tuple[str, ...] = ()
    warnings: tuple[AnalysisWarning, ...] = ()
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
    file_versions: tuple[FileVersion, ...] | None = None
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

    def unmatched_warnings(self, filtered: "FilterCounts") -> Iterator[AnalysisWarning]:
        """Yield a warning if a whole pass found no row for a value that --where lists."""
        unmatched = [pair for pair in self.listed_values if pair not in filtered.matched]
        if unmatched:
            values = listing(f"{quoted(value)} in {quoted(column)}" for column, value in unmatched)
            yield AnalysisWarning("unmatched-value", f"--where: no row has {values}. Check the spelling and case.")

    def require_decimal(self, mark: str | None, where: str) -> None:
        """Refuse a decimal mark that is only presumed, if related data has the other."""
        if self.style.guessed and mark not in (None, self.style.decimal):
            raise DataError(
                f"{self.name}: numbers such as 1{self.style.decimal}300 could be read two ways, since {where} has "
                f"'{mark}' for decimals. Say which it is here with --decimal."
            )


@dataclass(frozen=True)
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
        return CHUNK_CELLS // max(self.output_width, 1) + 16

    def within(self, names: set[str]) -> "Request":
        """Return the request for only those of its columns that have these names."""
        return replace(
            self,
            numbers=tuple(name for name in self.numbers if name in names),
            texts=tuple(name for name in self.texts if name in names),
            labels=tuple(name for name in self.labels if name in names),
        )

    def rows_per_chunk(self, width: int) -> int:
        """Return the rows that fill a piece. A wide table may have ten times the cells, to reach `CHUNK_ROWS`."""
        width = max(width + self.list_width, 1)
        fewest = min(CHUNK_ROWS, 10 * CHUNK_CELLS // width)
        rows = max(CHUNK_CELLS // width, fewest, 1)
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


@dataclass(frozen=True)
class FilterCounts:
    """What --where did to some rows: how many it left out, and which of its listed values it met."""

    rows: int = 0
    matched: frozenset[tuple[str, str]] = frozenset()

    def __add__(self, other: "FilterCounts") -> "FilterCounts":
        return FilterCounts(self.rows + other.rows, self.matched | other.matched)


@dataclass(frozen=True)
class RawBatch:
    """Rows as their format gave them. Numbers may still be text, written in `style`."""

    table: pa.Table
    place: Place
    style: NumberStyle
    # Label columns that differ from the table's, in formats where NA can mean missing.
    labels: Mapping[str, pa.Array] = field(default_factory=dict)
    # Columns that the format gave as one matrix. The table lacks them.
    numbers: Numbers | None = None
    # Doubts about these rows, which only reading them could raise.
    warnings: tuple[AnalysisWarning, ...] = ()
    # Which of several files the rows are from.
    file: int = 0
    filtered: FilterCounts = field(default_factory=FilterCounts)


class Chunk(ABC):
    """Rows that one thread or worker can read on its own."""

    # Its share of `Metadata.size`.
    size: float

    @property
    def load(self) -> int:
        """Return how many pieces it counts as in a run. At 0, its run goes on to the next piece."""
        return 1

    @abstractmethod
    def read(self) -> Iterator[RawBatch]: ...

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        """Return its first lines, and the rest joined to the following piece. This answers `CutInsideQuotes`."""
        raise NotImplementedError


class CutInsideQuotes(Exception):
    """A piece ended inside a quoted field, in a row that began after this many lines."""

    def __init__(self, lines: int) -> None:
        super().__init__(lines)
        self.lines = lines


@dataclass(frozen=True)
class Source(ABC):
    """A table that can be read in pieces. It must pickle, so it keeps no function, engine or open file."""

    metadata: Metadata

    @abstractmethod
    def chunks(self, request: Request) -> Iterator[Chunk]: ...

    def kept_rows(self) -> Array | slice:
        """Return which rows of a table in memory the pieces give, for labelling them with its index."""
        return slice(None)

    def expect_replay(self) -> None:  # noqa: B027
        """Say before the first pass that there may be another, so that a pipe keeps a copy of what it reads."""

    def release_replay(self) -> None:  # noqa: B027
        """Undo one call of `expect_replay`. A pass that is under way still gets all its rows."""


# PART: The piece with which a wrapper changes another source's rows.


@dataclass(frozen=True)
class Amended(Chunk):
    """Another piece, with columns added."""

    inner: Chunk
    amend: Callable[[RawBatch], RawBatch]
    size: float

    @property
    def load(self) -> int:
        return self.inner.load

    def read(self) -> Iterator[RawBatch]:
        return map(self.amend, self.inner.read())

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        whole_rows, rest = self.inner.recut(lines, following.inner)
        return replace(self, inner=whole_rows), replace(following, inner=rest)


# PART: What it costs to hold something whole. Each cost is counted in float64 values, and checked before it is spent.


_FOR_A_BYTE_OF_WORKBOOK = 5
_FOR_A_BYTE_OF_STATISTICS_FILE = 2
_FOR_A_BYTE_OF_ARROW_STREAM = 0.25
_FOR_A_ROW_OF_LABELS = 30
_FOR_A_TRANSPOSED_CELL = 4


def require_room_for_workbook(location: Location) -> None:
    _require_room_for_file(location, _FOR_A_BYTE_OF_WORKBOOK)


def require_room_for_statistics_file(location: Location) -> None:
    _require_room_for_file(location, _FOR_A_BYTE_OF_STATISTICS_FILE)


def require_room_for_arrow_stream(name: str, size: int) -> None:
    require_memory(_FOR_A_BYTE_OF_ARROW_STREAM * size, f"Reading {name}", "Save it as a plain file first.")


def require_room_for_labels(rows: float) -> None:
    require_memory(_FOR_A_ROW_OF_LABELS * rows, "--labels", "Put its columns in the data file.")


def require_room_to_transpose(cells: int) -> None:
    require_memory(_FOR_A_TRANSPOSED_CELL * cells, "--transpose", "Save the table with observations in rows.")


def _require_room_for_file(location: Location, for_a_byte: float) -> None:
    require_memory(for_a_byte * location.file_version().size, f"Reading {location}", "Save it as CSV or Parquet.")
