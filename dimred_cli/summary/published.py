"""--matrix: reading a correlation or covariance matrix as it is printed, whole or as a triangle."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple
from unicodedata import normalize

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_DEVIATION
from dimred_cli.core.options import Options
from dimred_cli.core.text import counted, listing, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.scan import scan
from dimred_cli.readers.selection import Selector
from dimred_cli.readers.source import Request, Source
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.scatter import Covariance, Scatter
from dimred_cli.summary import memory
from dimred_cli.summary.matrix import Matrix

# The most columns or rows of descriptive statistics that a printed matrix is expected to have.
_MAX_EXTRA = 8
# A diagonal with a lower minimum or a lower median than these does not hold reliabilities.
_LOWEST_RELIABILITY = 0.3
_LOWEST_MEDIAN = 0.6

_Diagonal = Literal["as given", "reliabilities", "doubtful"]


class PublishedMatrix(NamedTuple):
    """A matrix that was read from a printed table, with what the report says about it."""

    matrix: Matrix
    has_correlations: bool
    # Whether ones stand in place of the reliabilities that were on its diagonal.
    had_reliabilities: bool


class _Margins(NamedTuple):
    """The column and row names of a printed table, which may have more than the matrix, such as a column of means."""

    columns: list[str]
    # None if the rows have no names.
    rows: list[str] | None
    # The number of rows.
    height: int

    @property
    def extra_columns(self) -> list[str]:
        """Return the columns whose names are neither a row's nor a number, if the table is wider than it is tall."""
        if len(self.columns) <= self.height:
            return []
        return [name for name in self.columns if name not in (self.rows or ()) and not _is_numbered(name)]

    @property
    def extra_rows(self) -> list[str]:
        """Return the names of the rows that match no column, if the table is taller than it is wide."""
        if self.rows is None or len(self.columns) >= self.height:
            return []
        if all(map(_is_numbered, self.columns)):
            return self.rows[len(self.columns) :]
        return [name for name in self.rows if name not in self.columns]


def read_matrix(source: Source, options: Options) -> PublishedMatrix:
    """Return the correlations or covariances in a --matrix file, for the selected variables, or raise DataError.

    A triangle is mirrored, reliabilities on the diagonal become 1, and a matrix with negative eigenvalues is smoothed.
    """
    where = source.metadata.name
    margins = _read_margins(source, options)
    every_name = list(dict.fromkeys([*margins.columns, *(margins.rows or ())]))
    excluded = Selector(every_name).many(options.exclude, "--exclude")
    columns, names, matrix = _read_square(source, margins, excluded)
    diagonal = _classify_diagonal(matrix, partial(_cell_texts, source, columns))
    if diagonal == "reliabilities":
        np.fill_diagonal(matrix, 1)

    # A variable may have a number above its column and a name beside its row, and --exclude may give either.
    unwanted = {name for column, name in zip(columns, names) if column in excluded or name in excluded}
    selected = Selector(names).many(options.columns, "--columns") or names
    chosen = [name for name in selected if name not in unwanted]
    if not chosen:
        raise DataError("--exclude leaves no variable of the matrix.")
    positions = [names.index(name) for name in chosen]
    values = _symmetric_matrix(matrix[np.ix_(positions, positions)], chosen, where)
    warnings = (_doubtful_diagonal_warning(matrix, where),) if diagonal == "doubtful" else ()
    memory.check_factor_size(options, len(chosen))

    has_correlations = bool(np.allclose(np.diag(values), 1, rtol=1e-9, atol=0))
    standardize = options.standardize or options.for_ == "fa" or has_correlations
    covariance = Covariance(options.n or 0, np.full(len(chosen), np.nan), Scatter.of_matrix(values))
    analysed = Matrix(tuple(chosen), covariance, covariance, standardize, None, warnings)
    return PublishedMatrix(
        analysed.positive_definite().with_scaling(options), has_correlations, diagonal == "reliabilities"
    )


def _read_margins(source: Source, options: Options) -> _Margins:
    """Return the table's column and row names. Its first column may hold names, row numbers or values."""
    first, *rest = source.metadata.columns
    memory.check_while_reading(len(rest), len(rest))
    texts = [normalize("NFC", text.strip()) for text in _cell_texts(source, [first.name])]
    names = [column.name for column in rest]
    if first.kind == "text" or not first.name or first.name.startswith("Unnamed: "):
        return _Margins(names, texts, len(texts))
    numbers_the_rows = all(re.fullmatch(rf"0*{number}(\.0*)?", text) for number, text in enumerate(texts, 1))
    if numbers_the_rows and len(texts) <= len(names):
        return _Margins(names, None, len(texts))
    return _Margins([first.name, *names], None, len(texts))


def _read_square(source: Source, margins: _Margins, excluded: Collection[str]) -> tuple[list[str], list[str], Array]:
    """Return the headers, the variables' names and their matrix, with NaN if empty. Raise DataError unless square."""
    where = source.metadata.name
    extra_columns = set(margins.extra_columns).intersection(excluded)
    extra_rows = set(margins.extra_rows).intersection(excluded)
    columns = [name for name in margins.columns if name not in extra_columns]
    kept = [at for at in range(margins.height) if margins.rows is None or margins.rows[at] not in extra_rows]
    if len(kept) != len(columns) or not columns:
        raise _not_square_error(where, margins)
    matrix = np.vstack([batch.values for batch in _first_batches(source, Request(tuple(columns)))])[kept]
    if margins.rows is None:
        return columns, columns, matrix
    return columns, *_match_rows(columns, [margins.rows[at] for at in kept], matrix, where)


def _not_square_error(where: str, margins: _Margins) -> DataError:
    """Return the error for a table that is not square, which suggests excluding any extra columns or rows."""
    width = len(margins.columns)
    rows = "more rows" if margins.height > width else counted(margins.height, "row")
    remedy = "If it holds rows of data, leave out --matrix; if its first line is not a header, add --no-header."
    extra = margins.extra_columns or margins.extra_rows
    if 0 < len(extra) == abs(width - margins.height) <= _MAX_EXTRA:
        remedy = f"Leave out what is no variable with --exclude {shlex.quote(','.join(extra))}."
    return DataError(
        f"{where} is not a square matrix: it has {counted(width, 'column')} of numbers and {rows}. {remedy}"
    )


def _cell_texts(source: Source, columns: Sequence[str]) -> Iterator[str]:
    """Yield the cells of these columns as they are written, from the source's first batches only."""
    for batch in _first_batches(source, Request(texts=tuple(columns))):
        for texts in batch.texts.values():
            yield from (text or "" for text in as_text(texts).to_pylist())


def _first_batches(source: Source, request: Request) -> list[Batch]:
    """Return enough of the source's batches to hold a square matrix, or to show that it has too many rows for one."""
    batches = []
    for batch in scan(source, request, lambda batch: batch, Executor(1), "Reading"):
        batches.append(batch)
        if sum(map(len, batches)) > len(source.metadata.columns) + _MAX_EXTRA:
            break
    return batches


def _is_numbered(name: str) -> bool:
    """Return whether a column's name is only a number, such as 3, (3) or V3."""
    return name.lstrip("V").strip("().").isdigit()


def _match_rows(columns: list[str], rows: list[str], matrix: Array, where: str) -> tuple[list[str], Array]:
    """Return the variables' names and the matrix with its rows in the columns' order, or raise DataError."""
    if set(rows) == set(columns):
        return columns, matrix[[rows.index(name) for name in columns]]
    for row, column in zip(rows, columns):
        if row != column and row in columns and not row.isdigit():
            raise DataError(f"{where}: row {quoted(row)} stands where {quoted(column)} should. Give both one order.")
    # Papers number the columns and name the rows.
    columns_are_numbered = all(map(_is_numbered, columns))
    if columns_are_numbered and len(set(rows)) == len(rows) and all(rows):
        return rows, matrix
    return columns, matrix


def _symmetric_matrix(given: Array, names: Sequence[str], where: str) -> Array:
    """Return the full symmetric matrix from a matrix or a triangle, or raise DataError at an impossible cell."""
    matrix = np.where(np.isnan(given), given.T, given)
    if np.isnan(np.diag(matrix)).all():
        np.fill_diagonal(matrix, 1)
    variances = np.diag(matrix)

    def refuse(faulty: Array, fault: str) -> None:
        if faulty.any():
            row, column = np.argwhere(np.tril(faulty | faulty.T))[0]
            problem = fault.format(value=matrix[row, column], mirror=matrix[column, row])
            cell = f"row {quoted(names[row])}, column {quoted(names[column])}"
            raise DataError(f"{where}, {cell}: {problem}. Correct the cell.")

    refuse(np.isnan(matrix), "the value is missing")
    refuse(np.diag(variances <= 0), "{value:g} is impossible, as the diagonal holds variances, or 1 for correlations")
    refuse(np.diag(np.abs(np.log10(variances)) > 2 * np.log10(MAX_DEVIATION)), "{value:g} is too large or too small")
    bounds = np.outer(np.sqrt(variances), np.sqrt(variances))
    asymmetric = np.abs(matrix - matrix.T) > 1e-6 * bounds
    refuse(asymmetric, "the matrix is not symmetric, with {value:g} here and {mirror:g} opposite")
    refuse(np.abs(matrix) > bounds * (1 + 1e-9), "{value:g} is impossible, as it makes a correlation beyond 1")
    return (matrix + matrix.T) / 2


def _classify_diagonal(matrix: Array, cells: Callable[[], Iterable[str]]) -> _Diagonal:
    """Return whether the diagonal is to be taken as given, holds reliabilities, or might hold them.

    `cells` gives the matrix as it was written. Reliabilities are often in brackets, and so have been read as negative.
    """
    diagonal = np.diag(matrix)
    # A single item has a dash or a 1 in place of a reliability.
    given = diagonal[~np.isnan(diagonal) & (diagonal != 1)]
    if len(given) < 2 or not (np.abs(given) < 1).all() or (np.abs(matrix) > 1).any():
        return "as given"
    if (given < 0).all():
        return "reliabilities"
    if given.min() < _LOWEST_RELIABILITY or np.median(given) < _LOWEST_MEDIAN or not _is_rounded(matrix, 3):
        return "as given"
    if np.isnan(diagonal).any():
        return "reliabilities"
    # Journals give two decimals, and drop the leading zero only from numbers that cannot exceed 1.
    if _is_rounded(matrix, 2) and not any(re.match(r"\W*0[.,]", cell) for cell in cells()):
        return "reliabilities"
    return "doubtful"


def _doubtful_diagonal_warning(matrix: Array, where: str) -> AnalysisWarning:
    """Return the warning for a matrix that was read as covariances although its diagonal may hold reliabilities."""
    values = listing((f"{value:g}" for value in np.diag(matrix)), 3)
    return AnalysisWarning(
        "doubtful-diagonal",
        f"{where} was read as covariances, but its diagonal ({values}) looks like reliabilities. If it holds "
        "correlations, put brackets around those values; if they are variances, add --allow doubtful-diagonal.",
    )


def _is_rounded(matrix: Array, decimals: int) -> bool:
    """Return whether no value has more than this many decimals."""
    return bool(np.allclose(matrix, matrix.round(decimals), rtol=0, atol=1e-7, equal_nan=True))
