"""--matrix: reading a correlation or covariance matrix as it is printed, whole or as a triangle."""

from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import LARGEST_SPREAD
from dimred_cli.core.words import counted, quoted
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Request, Source
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.scanning import scan
from dimred_cli.sources.selection import Selector
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.matrix import PublishedMatrix


def read_matrix(source: Source, brief: Brief, n: int) -> PublishedMatrix:
    names, matrix = _square(source, brief)
    selector = Selector(names)
    excluded = selector.many(brief.options.exclude, "--exclude")
    selected = selector.many(brief.options.columns, "--columns") or names
    chosen = [name for name in selected if name not in excluded]
    if not chosen:
        raise DataError("--exclude leaves no variable of the matrix.")
    positions = [names.index(name) for name in chosen]
    values = _checked(matrix[np.ix_(positions, positions)], chosen, source.outline.name)
    return PublishedMatrix(tuple(chosen), values, n)


def _square(source: Source, brief: Brief) -> tuple[list[str], Array]:
    """The variables' names, and their matrix with NaN in its empty cells."""
    where = source.outline.name
    first, *rest = source.outline.columns
    has_row_names = first.kind == "text" or not first.name or first.name.startswith("Unnamed: ")
    names = [column.name for column in (rest if has_row_names else source.outline.columns)]
    brief.guard.while_reading(len(names), len(names), len(names))
    blocks = _first_blocks(source, Request(tuple(names), (first.name,) if has_row_names else ()))
    matrix = np.vstack([np.empty((0, len(names))), *(block.values for block in blocks)])
    if len(matrix) == len(names) - 1 and np.array_equal(matrix[:, 0], np.arange(1, len(names))):
        # The first column numbers the rows.
        return names[1:], matrix[:, 1:]
    if len(matrix) != len(names) or not names:
        rows = "more rows" if len(matrix) > len(names) else counted(len(matrix), "row")
        raise DataError(
            f"{where} is not a square matrix: it has {counted(len(names), 'column')} of numbers and {rows}. "
            "If it holds rows of data, leave out --matrix; if its first line is not a header, add --no-header."
        )
    if not has_row_names:
        return names, matrix
    texts = (text for block in blocks for text in as_text(block.texts[first.name]).to_pylist())
    return _matched(names, [normalize("NFC", (text or "").strip()) for text in texts], matrix, where)


def _first_blocks(source: Source, request: Request) -> list[Block]:
    """Enough to hold a square matrix, or to show that there are too many rows for one."""
    blocks = []
    for block in scan(source, request, lambda block: block, Engine(1), "Reading"):
        blocks.append(block)
        if sum(map(len, blocks)) > len(request.numbers):
            break
    return blocks


def _matched(columns: list[str], rows: list[str], matrix: Array, where: str) -> tuple[list[str], Array]:
    if set(rows) == set(columns):
        return columns, matrix[[rows.index(name) for name in columns]]
    for row, column in zip(rows, columns):
        if row != column and row in columns and not row.isdigit():
            raise DataError(f"{where}: row {quoted(row)} stands where {quoted(column)} should. Give both one order.")
    # Papers number the columns and name the rows.
    columns_are_numbered = all(name.lstrip("V").rstrip(".").isdigit() for name in columns)
    if columns_are_numbered and len(set(rows)) == len(rows) and all(rows):
        return rows, matrix
    return columns, matrix


def _checked(given: Array, names: Sequence[str], where: str) -> Array:
    """The whole symmetric matrix."""
    matrix = np.where(np.isnan(given), given.T, given)
    if np.isnan(np.diag(matrix)).all():
        np.fill_diagonal(matrix, 1)
    variances = np.diag(matrix)

    def refuse(faulty: Array, fault: str) -> None:
        if faulty.any():
            row, column = np.argwhere(np.tril(faulty | faulty.T))[0]
            said = fault.format(value=matrix[row, column], mirror=matrix[column, row])
            cell = f"row {quoted(names[row])}, column {quoted(names[column])}"
            raise DataError(f"{where}, {cell}: {said}. Correct the cell.")

    refuse(np.isnan(matrix), "the value is missing")
    refuse(np.diag(variances <= 0), "{value:g} is impossible, as the diagonal holds variances, or 1 for correlations")
    refuse(np.diag(np.abs(np.log10(variances)) > 2 * np.log10(LARGEST_SPREAD)), "{value:g} is too large or too small")
    bounds = np.outer(np.sqrt(variances), np.sqrt(variances))
    asymmetric = np.abs(matrix - matrix.T) > 1e-6 * bounds
    refuse(asymmetric, "the matrix is not symmetric, with {value:g} here and {mirror:g} opposite")
    refuse(np.abs(matrix) > bounds * (1 + 1e-9), "{value:g} is impossible, as it makes a correlation beyond 1")
    return (matrix + matrix.T) / 2
