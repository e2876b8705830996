"""--matrix: a correlation or covariance matrix as it is printed, whole or as a triangle."""

from unicodedata import normalize

import numpy as np

from dimred_cli.analysis.job import Job
from dimred_cli.analysis.room import require_room
from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import LARGEST_SPREAD
from dimred_cli.core.options import MatrixOptions
from dimred_cli.core.words import counted, quoted
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Request, Source
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.scanning import scan
from dimred_cli.sources.selection import Selector


def read_matrix(job: Job[MatrixOptions]) -> tuple[list[str], Array]:
    names, matrix = _square(job.source)
    selector = Selector(names)
    excluded = selector.many(job.options.exclude, "--exclude")
    chosen = [name for name in selector.many(job.options.columns, "--columns") or names if name not in excluded]
    if not chosen:
        raise DataError("--exclude leaves no variable of the matrix.")
    positions = [names.index(name) for name in chosen]
    return chosen, _checked(matrix[np.ix_(positions, positions)], chosen, job.source.name)


def _square(source: Source) -> tuple[list[str], Array]:
    first, *rest = source.columns
    named_rows = first.kind == "text" or not first.name or first.name.startswith("Unnamed: ")
    names = [column.name for column in (rest if named_rows else source.columns)]
    require_room(len(names), len(names))
    blocks: list[Block] = []
    for block in scan(
        source, Request(tuple(names), (first.name,) * named_rows), lambda block: block, Engine(1), "Reading"
    ):
        blocks.append(block)
        if sum(map(len, blocks)) > len(names):
            break
    matrix = np.vstack([np.empty((0, len(names))), *(block.values for block in blocks)])
    if len(matrix) == len(names) - 1 and np.array_equal(matrix[:, 0], np.arange(1, len(names))):
        return names[1:], matrix[:, 1:]
    if len(matrix) != len(names) or not names:
        raise DataError(
            f"{source.name} is not a square matrix: it has {counted(len(names), 'column')} of numbers and "
            f"{'more rows' if len(matrix) > len(names) else counted(len(matrix), 'row')}. If it holds rows "
            "of data, leave out --matrix; if its first line is not a header, add --no-header."
        )
    if not named_rows:
        return names, matrix
    rows = [
        normalize("NFC", (text or "").strip())
        for block in blocks
        for text in as_text(block.texts[first.name]).to_pylist()
    ]
    if set(rows) == set(names):
        return names, matrix[[rows.index(name) for name in names]]
    for row, name in zip(rows, names):
        if row != name and row in names and not row.isdigit():
            raise DataError(
                f"{source.name}: row {quoted(row)} stands where {quoted(name)} should. Give both one order."
            )
    # Papers number the columns and name the rows.
    numbered = all(name.lstrip("V").rstrip(".").isdigit() for name in names)
    return rows if numbered and len(set(rows)) == len(rows) and all(rows) else names, matrix


def _checked(given: Array, names: list[str], where: str) -> Array:
    matrix = np.where(np.isnan(given), given.T, given)
    if np.isnan(np.diag(matrix)).all():
        np.fill_diagonal(matrix, 1)
    variances = np.diag(matrix)

    def refuse(faulty: Array, fault: str) -> None:
        for i, j in np.argwhere(np.tril(faulty | faulty.T)):
            said = fault.format(value=matrix[i, j], mirror=matrix[j, i])
            raise DataError(f"{where}, row {quoted(names[i])}, column {quoted(names[j])}: {said}. Correct the cell.")

    refuse(np.isnan(matrix), "the value is missing")
    refuse(np.diag(variances <= 0), "{value:g} is impossible, as the diagonal holds variances, or 1 for correlations")
    refuse(np.diag(np.abs(np.log10(variances)) > 2 * np.log10(LARGEST_SPREAD)), "{value:g} is too large or too small")
    bounds = np.outer(np.sqrt(variances), np.sqrt(variances))
    refuse(
        np.abs(matrix - matrix.T) > 1e-6 * bounds,
        "the matrix is not symmetric, with {value:g} here and {mirror:g} opposite",
    )
    refuse(np.abs(matrix) > bounds * (1 + 1e-9), "{value:g} is impossible, as it makes a correlation beyond 1")
    return (matrix + matrix.T) / 2
