"""A source is a list of columns and a replayable sequence of pieces, whose boundaries depend on the input alone."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self
from unicodedata import normalize

import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.notices import Notice
from dimred_cli.core.words import listing, quoted
from dimred_cli.sources.cells.numbers import NumberStyle
from dimred_cli.system.location import Stamp

# Says where a row of a piece is, such as "data.csv, line 8". It may read the file again, so only messages call it.
Place = Callable[[int, str | None], str]

PIECE_CELLS = 500_000
# Each column of a piece has a fixed cost, which fewer rows than this would not repay.
PIECE_ROWS = 256


@dataclass(frozen=True)
class Column:
    name: str
    # number, text, boolean, date, nested, empty, or unknown (empty as far as it has been read).
    kind: str
    type: pa.DataType = field(default_factory=pa.string)
    # Why it is no variable by default although it may hold numbers.
    aside: str | None = None
    # Its first value that is no number, and where that is.
    first_text: tuple[str, str] | None = None
    # Its values look like numbers with something attached, such as "70 kg".
    decorated: bool = False
    # Of a text column's first values.
    share_of_numbers: float = 0
    # Its first rows hold one value, so it may turn out to be constant.
    steady: bool = False


@dataclass(frozen=True)
class Request:
    numbers: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    # Values computed for each row. Pieces are smaller where that is many.
    output_width: int = 0
    remote: bool = False

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys((*self.numbers, *self.texts, *self.labels)))

    def within(self, names: set[str]) -> "Request":
        numbers, texts, labels = (
            tuple(name for name in group if name in names) for group in (self.numbers, self.texts, self.labels)
        )
        return replace(self, numbers=numbers, texts=texts, labels=labels)

    def rows_per_piece(self, width: int) -> int:
        rows = max(PIECE_CELLS // max(width, 1), min(PIECE_ROWS, 10 * PIECE_CELLS // max(width, 1)))
        return max(1, min(rows, PIECE_CELLS // max(self.output_width, 1) + 16))


@dataclass(frozen=True)
class Raw:
    """Rows as their format gave them. Numbers may still be text, written in `style`."""

    table: pa.Table
    place: Place
    style: NumberStyle
    # Label columns that differ from the table's, in formats where NA can mean missing.
    labels: Mapping[str, pa.Array] = field(default_factory=dict)
    # Columns that are already a column-major matrix, with their names. The table lacks them.
    converted: tuple[tuple[str, ...], Array] | None = None
    # Which of several files the rows are from.
    file: int = 0


class Piece(ABC):
    # Its share of `Source.size`.
    size: float

    @abstractmethod
    def read(self) -> Iterator[Raw]: ...

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        """After `CutInsideQuotes`: its first lines, and the rest joined to the following piece."""
        raise NotImplementedError


class CutInsideQuotes(Exception):
    """A piece ended inside a quoted field. The argument counts its lines before the unfinished row."""


@dataclass(frozen=True)
class Amended(Piece):
    """Another piece, with columns added or recast."""

    inner: Piece
    amend: Callable[[Raw], Raw]
    size: float

    def read(self) -> Iterator[Raw]:
        return map(self.amend, self.inner.read())

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        whole, rest = self.inner.recut(lines, following.inner)
        return replace(self, inner=whole), replace(following, inner=rest)


class Source(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self.columns: list[Column] = []
        # What was assumed about the file, for the report.
        self.notes: list[str] = []
        self.notices: list[Notice] = []
        self.style = NumberStyle()
        # Names that --exclude has already been applied to.
        self.dropped: list[str] = []
        self.size: float | None = None
        self.estimated_rows: float | None = None
        # The files that a cluster's workers would read; None if only this process can read the rows.
        self.stamps: list[Stamp] | None = None

    @abstractmethod
    def pieces(self, request: Request) -> Iterator[Piece]: ...

    def require_decimal(self, mark: str | None, where: str) -> None:
        """A presumed decimal mark is unsafe beside related data that has the other."""
        if self.style.guessed and mark not in (None, self.style.decimal):
            raise DataError(
                f"{self.name}: numbers such as 1{self.style.decimal}300 could be read two ways, since {where} has "
                f"'{mark}' for decimals. Say which it is here with --decimal."
            )

    def expect_replay(self) -> None:  # noqa: B027
        """Called before the first pass if there may be another, so that a pipe can keep what it reads."""


def column_names(header: Sequence[str], where: str, remedy: str = "Rename one of them.") -> list[str]:
    """Trimmed, composed and distinct. Columns without a name, after the first, are called as pandas calls them."""
    if len(header) > MAX_COLUMNS:
        raise DataError(
            f"{where} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer variables in the file."
        )
    names = [normalize("NFC", name.strip()) for name in header]
    for position in [position for position, name in enumerate(names) if not name][1:]:
        names[position] = f"Unnamed: {position}"
    for name, count in Counter(names).items():
        if count > 1:
            positions = listing(str(number) for number, other in enumerate(names, 1) if other == name)
            raise DataError(f"{where}: columns {positions} are each named {quoted(name)}. {remedy}")
    return names


def is_identifier(name: str) -> bool:
    lower = name.lower()
    return lower in ("", "id") or lower.endswith("_id") or (lower.startswith("unnamed: ") and lower[9:].isdigit())
