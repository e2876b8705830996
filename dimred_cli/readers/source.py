"""The interface between the readers and the analysis.

A `Source` has `Metadata`, which is known before any pass. Given a `Request` for some columns, it yields `Chunk`s, and
reading a chunk yields `RawBatch`es. Chunk boundaries never depend on the number of threads, so results are repeatable.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text
from dimred_cli.core.errors import DataError, NoRows
from dimred_cli.core.text import listing, quoted
from dimred_cli.core.warnings import AnalysisWarning, Finding
from dimred_cli.kernel.totals import ColumnTotals
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.runtime.files import FileVersion

# A function from a row's position in its batch to a description such as "data.csv, line 8".
# It may read the file again, so it is called only to write a message.
Place = Callable[[int], str]
# An "empty" column has no values at all. An "unknown" column has none in the rows that were sampled.
Kind = Literal["number", "text", "boolean", "date", "nested", "empty", "unknown"]

# The usual number of cells in a chunk.
CHUNK_CELLS = 500_000
# The chunks of a long table may be this many times the usual size, so that Python's share of the work is small.
MAX_GROWTH = 3
_CHUNKS_IN_LONG_TABLE = 8
# The fewest rows that repay the fixed cost of each column in a chunk.
CHUNK_ROWS = 256
# This many float64 values stay below the size at which the allocator asks the system for fresh pages each time.
_MAX_LIST_CELLS = 3_500_000


class FirstText(NamedTuple):
    """A column's first value that is not a number, and where that value is in the file."""

    value: str
    place: str


@dataclass(frozen=True)
class Column:
    """What a file's header, its stored types and its first rows show about one column."""

    name: str
    kind: Kind
    # The Arrow type in which the column is passed through to row tables.
    type: pa.DataType = field(default_factory=pa.string)
    # Why the column is not a variable by default, although it may hold numbers.
    exclusion_reason: str | None = None
    first_text: FirstText | None = None
    # The units in a text column whose values are numbers with a prefix or a suffix, such as "70 kg". Otherwise None.
    units: frozenset[str] | None = None
    # The proportion of a text column's sampled values that are numbers.
    share_of_numbers: float = 0
    # A text column's distinct sampled values, if they are a few words that recur.
    words: tuple[str, ...] = ()
    # The file's description of the column, such as the text of a survey question.
    variable_label: str = ""
    # Each code with its label, as in an SPSS or Stata file.
    value_labels: tuple[tuple[float | str, str], ...] = ()
    # The stored type of a nested column that holds lists of numbers.
    vector_type: pa.DataType | None = None
    # The name of the list column of which this column is one element.
    element_of: str | None = None


@dataclass(frozen=True)
class FilterCounts:
    """The number of rows that --where dropped, and the (column, value) pairs of its tests that some row matched."""

    rows: int = 0
    matched: frozenset[tuple[str, str]] = frozenset()

    def __add__(self, other: "FilterCounts") -> "FilterCounts":
        return FilterCounts(self.rows + other.rows, self.matched | other.matched)


@dataclass(frozen=True)
class Metadata:
    """Everything that is known about a source before its first pass."""

    name: str
    columns: tuple[Column, ...]
    # What the reader assumed about the file, as phrases for the report.
    notes: tuple[str, ...] = ()
    warnings: tuple[AnalysisWarning, ...] = ()
    style: NumberStyle = field(default_factory=NumberStyle)
    # The file's columns that --transpose did not take as observations. --exclude may still name them.
    annotation_columns: tuple[str, ...] = ()
    # A hash of each line that --skip-after-header skipped, by which a model recognises that line in another file.
    skipped_line_hashes: tuple[str, ...] = ()
    # The set of column names in each input file. An output may not replace a file that has one of these headers.
    headers: frozenset[frozenset[str]] = frozenset()
    # The number of lines between the header and the first row, or above the first row if there is no header.
    lines_skipped: int = 0
    # The total of the chunks' sizes, in bytes or rows, for the progress bar.
    size: float | None = None
    estimated_rows: float | None = None
    # The files that a cluster's workers would read, or None if only this process can read the rows.
    file_versions: tuple[FileVersion, ...] | None = None
    # Whether `estimated_rows` is exact.
    rows_are_counted: bool = False
    # The tests of --where, as the user wrote them.
    where: tuple[str, ...] = ()
    # Each (column, value) pair that those tests list after = or !=.
    listed_values: tuple[tuple[str, str], ...] = ()
    # The number of columns in a NumPy array, whose columns are named only by position.
    array_width: int | None = None
    file_count: int = 1
    # The option that skips more lines at the top, or None if the format has no lines that can be skipped.
    skips_top_with: str | None = "skip_after_header"

    @property
    def expanded_lists(self) -> Mapping[str, int]:
        """The length of each list column that has been expanded into one column for each element."""
        return Counter(column.element_of for column in self.columns if column.element_of is not None)

    @property
    def unexpanded_lists(self) -> list[str]:
        """The names of the list columns of numbers that have not been expanded into their elements."""
        expanded = self.expanded_lists
        return [column.name for column in self.columns if column.vector_type and column.name not in expanded]

    @property
    def list_lengths(self) -> dict[str, int]:
        """The length of each expanded list column. The rows of a NumPy array count as a list with the name ""."""
        return {**self.expanded_lists, **({"": self.array_width} if self.array_width else {})}

    def no_rows_error(self) -> DataError:
        """Return the error to raise when a pass finds no rows. The message names the tests of --where, if any."""
        if self.where:
            tests = " ".join(f"--where {quoted(test)}" for test in self.where)
            return NoRows(f"No row of {self.name} passes {tests}. Check the values' spelling and case.")
        return NoRows(f"{self.name} has no rows.")

    def unmatched_warnings(self, filtered: FilterCounts) -> Iterator[AnalysisWarning]:
        """Yield a warning if a whole pass, whose counts are `filtered`, found no row for a value that --where lists."""
        unmatched = [pair for pair in self.listed_values if pair not in filtered.matched]
        if unmatched:
            values = listing(f"{quoted(value)} in {quoted(column)}" for column, value in unmatched)
            yield AnalysisWarning("unmatched-value", f"--where: no row has {values}. Check the spelling and case.")

    def require_decimal(self, mark: str | None, where: str) -> None:
        """Raise DataError if this source's decimal mark is a guess that differs from `mark`, as used in `where`."""
        if self.style.decimal_is_guessed and mark not in (None, self.style.decimal):
            raise DataError(
                f"{self.name}: numbers such as 1{self.style.decimal}300 could be read two ways, since {where} has "
                f"'{mark}' for decimals. Say which it is here with --decimal."
            )


@dataclass(frozen=True)
class Request:
    """The columns that one pass reads, grouped by the form in which it needs them."""

    # Columns to convert to one float64 matrix.
    numbers: tuple[str, ...] = ()
    # Columns to return as they are stored.
    texts: tuple[str, ...] = ()
    # Columns to return as strings, in which a missing label is null.
    labels: tuple[str, ...] = ()
    # The number of values that the pass computes for each row. Chunks are shorter if that is large.
    output_width: int = 0
    # The number of values that each row holds in the list columns among `texts`.
    list_width: int = 0
    # Whether the chunks are sent to other processes.
    remote: bool = False
    # Whether a bad cell is read as missing and a bad line is skipped, so that the batch can list them all.
    tolerant: bool = False

    @property
    def names(self) -> list[str]:
        """The distinct names of all the requested columns."""
        return list(dict.fromkeys((*self.numbers, *self.texts, *self.labels)))

    @property
    def max_rows(self) -> int:
        """The number of rows that a chunk may have before the values computed from it take too much memory."""
        return CHUNK_CELLS // max(self.output_width, 1) + 16

    def growth(self, usual_chunks: float) -> int:
        """Return the factor by which to enlarge chunks: `MAX_GROWTH` in a long table of plain rows, and otherwise 1.

        `usual_chunks` is the table's length, or its length so far, in chunks of the usual size.
        """
        is_limited = self.output_width or self.list_width or len(self.numbers) * CHUNK_ROWS > CHUNK_CELLS
        return 1 if is_limited or usual_chunks < _CHUNKS_IN_LONG_TABLE else MAX_GROWTH

    def restrict(self, names: set[str]) -> "Request":
        """Return a request for only those of the columns that are among `names`."""
        return replace(
            self,
            numbers=tuple(name for name in self.numbers if name in names),
            texts=tuple(name for name in self.texts if name in names),
            labels=tuple(name for name in self.labels if name in names),
        )

    def with_texts(self, names: Sequence[str]) -> "Request":
        """Return a request that also has these columns among its `texts`, which are passed on as they are stored."""
        return replace(self, texts=tuple(dict.fromkeys((*self.texts, *names))))

    def rows_per_chunk(self, width: int) -> int:
        """Return the number of rows for a chunk of `width` columns.

        A chunk has about `CHUNK_CELLS` cells, or up to ten times as many if it needs them to reach `CHUNK_ROWS` rows.
        The elements of lists count as cells and may make a chunk larger. The result never exceeds `max_rows`.
        """
        width = max(width + self.list_width, 1)
        min_rows = min(CHUNK_ROWS, 10 * CHUNK_CELLS // width)
        rows = max(CHUNK_CELLS // width, min_rows, 1)
        if self.list_width and not self.output_width and width * width < _MAX_LIST_CELLS:
            # A batch needs more rows than columns, or its thread would not compute its cross-products, and its
            # statistics would be larger than the batch.
            rows = max(rows, min(3 * width, _MAX_LIST_CELLS // width))
        return min(rows, self.max_rows)


class Numbers(NamedTuple):
    """Columns that a reader has already converted to one float64 matrix."""

    names: tuple[str, ...]
    # One column for each name, in column-major order.
    values: Array
    # The names of the columns that were stored in single precision.
    singles: tuple[str, ...] = ()
    # The totals of the values, if the reader kept them as it went.
    totals: ColumnTotals | None = None

    def take(self, rows: Array) -> "Numbers":
        """Return the rows at these positions, still in column-major order."""
        return Numbers(self.names, self.values.T.take(rows, axis=1).T, self.singles)


@dataclass(frozen=True)
class RawBatch:
    """Rows as their format gave them. Numbers in `table` may still be text, written in `style`."""

    table: pa.Table
    place: Place
    style: NumberStyle
    # Label columns that differ from the table's, in formats where the text NA means a missing label.
    labels: Mapping[str, pa.Array] = field(default_factory=dict)
    # Columns that the format gave as one matrix. The table lacks them.
    numbers: Numbers | None = None
    # Warnings that arose while these rows were read.
    warnings: tuple[AnalysisWarning, ...] = ()
    # The position of the rows' file among several input files.
    file: int = 0
    filtered: FilterCounts = field(default_factory=FilterCounts)
    # For the first line that a tolerant request skipped, the function that describes it, which may read the file again.
    bad_line: Callable[[], Finding] | None = None


class CutInsideQuotes(Exception):
    """Raised by a chunk of text that ends inside a quoted field. The unfinished row begins after `lines` lines."""

    def __init__(self, lines: int) -> None:
        super().__init__(lines)
        self.lines = lines


class Chunk(ABC):
    """Consecutive rows that one thread or worker can read independently."""

    # The chunk's part of `Metadata.size`.
    size: float

    @property
    def load(self) -> int:
        """The number of ordinary chunks that this one counts as, when `scan.py` groups chunks for partial sums (runs).

        A chunk with a load of 0 is always in the same run as the next chunk.
        """
        return 1

    @abstractmethod
    def read(self) -> Iterator[RawBatch]:
        """Yield the chunk's rows, in one or more batches."""

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        """Return a chunk of the first `lines` lines, and a chunk of the other lines joined to `following`.

        The caller does this after `CutInsideQuotes`, so only chunks of text support it.
        """
        raise NotImplementedError


class InMemoryChunk(Chunk):
    """A chunk whose batches are in memory already. Its size is its number of rows."""

    def __init__(self, *batches: RawBatch, load: int = 1) -> None:
        self._batches = batches
        self._load = load
        self.size = sum(len(batch.table) for batch in batches)

    @property
    def load(self) -> int:
        return self._load

    def read(self) -> Iterator[RawBatch]:
        return iter(self._batches)


@dataclass(frozen=True)
class TransformedChunk(Chunk):
    """Another chunk, with a function applied to each of its batches to add columns or to drop rows."""

    inner: Chunk
    function: Callable[[RawBatch], RawBatch]
    size: float

    @property
    def load(self) -> int:
        return self.inner.load

    def read(self) -> Iterator[RawBatch]:
        return map(self.function, self.inner.read())

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        whole_rows, rest = self.inner.recut(lines, following.inner)
        return replace(self, inner=whole_rows), replace(following, inner=rest)


@dataclass(frozen=True)
class Source(ABC):
    """A table that can be read in chunks. A source must pickle, so it keeps no lambda, executor or open file."""

    metadata: Metadata

    @abstractmethod
    def chunks(self, request: Request) -> Iterator[Chunk]:
        """Yield the chunks for one pass over the requested columns, in the order of the rows."""

    def inner_sources(self) -> Sequence["Source"]:
        """Return the sources whose chunks this source combines, filters or extends."""
        return ()

    def first_cells(self, names: Sequence[str], count: int) -> dict[str, list[str | None]]:
        """Return up to `count` first cells of each of these columns that the input has, as text and before --where."""
        cells: dict[str, list[str | None]] = {}
        for source in self.inner_sources():
            if (wanted := count - max(map(len, cells.values()), default=0)) > 0:
                for name, own in source.first_cells(names, wanted).items():
                    cells.setdefault(name, []).extend(own)
        stored = tuple(filter({column.name for column in self.metadata.columns}.__contains__, names))
        if self.inner_sources() or not stored:
            return cells
        # In every format, a remote request reads nothing ahead of what is asked for.
        request = Request(texts=stored, output_width=CHUNK_CELLS // count, remote=True)
        for raw in (raw for chunk in self.chunks(request) for raw in chunk.read()):
            for name in stored:
                own = cells.setdefault(name, [])
                own += as_text(raw.table[name].combine_chunks()[: count - len(own)]).to_pylist()
            if len(own) == count:
                break
        return cells

    def with_metadata(self, **changes: Any) -> Self:
        """Return a copy of the source with these fields of its metadata replaced."""
        return replace(self, metadata=replace(self.metadata, **changes))

    def kept_rows(self) -> Array | slice:
        """Return the positions of the input rows that --where keeps, which takes a pass, or a slice of all rows."""
        return slice(None)

    def expect_replay(self) -> None:
        """Declare, before the first pass, that there may be another pass, so that a pipe keeps a copy of its text."""
        for source in self.inner_sources():
            source.expect_replay()

    def release_replay(self) -> None:
        """Undo one call of `expect_replay`. A pass that is under way still gets all its rows."""
        for source in self.inner_sources():
            source.release_replay()


class Cell(NamedTuple):
    """The location of one cell of the input, whose `str` is for messages.

    The line number is worked out only when a message needs it, since that may read the file again.
    """

    place: Place
    # The row's position in its batch.
    row: int
    column: str

    def __str__(self) -> str:
        return f"{self.line}, column {quoted(self.column)}"

    @property
    def line(self) -> str:
        """The place of the cell's row, such as "data.csv, line 8"."""
        return self.place(self.row)


def first_marked(place: Place, marks: Array, columns: Sequence[str]) -> Cell | None:
    """Return the position of the first True in a boolean matrix of a batch's cells, or None if there is none.

    `columns` names the matrix's columns, and `place` describes where a row is for messages.
    """
    if not marks.any():
        return None
    row, column = np.unravel_index(marks.argmax(), marks.shape)
    return Cell(place, int(row), columns[int(column)])
