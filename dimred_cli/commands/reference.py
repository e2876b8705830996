"""Reading the reference loadings of --align-to."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.formats import holds_model
from dimred_cli.core.options import Options
from dimred_cli.core.text import quoted
from dimred_cli.methods.alignment import Reference
from dimred_cli.model.model import FaModel, LdaModel, Model
from dimred_cli.readers.side_tables import Line, read_loadings
from dimred_cli.runtime.location import Location

# The ways to leave a target loading unspecified. R writes NA.
_EMPTY_CELLS = ("", "na", "nan")
# The squares of anything larger would overflow.
_LARGEST_LOADING = 1e150


def read_reference(options: Options) -> Reference | None:
    """Return the loadings that --align-to gives, from a model or a table, or None without that option."""
    command = options.command
    given = options.align_to
    if given is None:
        return None
    if isinstance(given, Model):
        return _reference_from_model(given, "the given model", command)
    if not isinstance(given, str):
        return _reference_from_table(_as_table(given), "the given table", None)
    place = Location(given)
    if not place.exists():
        raise DataError(f"--align-to: {place} does not exist. Check the path, or leave it out of the first fit.")
    if holds_model(place.path, place.first_bytes()):
        from dimred_cli.model.file import load_model

        model = load_model(place, "--align-to takes the file that --save writes, or a loadings table.")
        return _reference_from_model(model, given, command)
    return _reference_from_table(given, given, options.encoding)


def _reference_from_model(model: Model, title: str, command: str) -> Reference:
    """Return a model's loadings as the target of --align-to, or raise DataError if it has none.

    An LDA model without loadings gives its coefficients, if the command is `lda`.
    """
    names = tuple(model.axis_names)
    loadings = model.loadings if isinstance(model, FaModel | LdaModel) else model.weights
    if loadings is not None:
        return Reference(model.variables, loadings, names, title)
    if model.kind == command == "lda":
        return Reference(model.variables, model.weights, names, title, holds_coefficients=True)
    raise DataError(
        f"--align-to: {title} holds no loadings. Fit its data again with --save, or give its loadings table."
    )


def _as_table(given: object) -> pa.Table:
    """Return a frame of loadings as an Arrow table, with its index as `variable`. Raise UsageError for other types."""
    import pandas as pd

    from dimred_cli.readers.spss import frame_to_table

    if isinstance(given, pa.Table):
        return given
    if not isinstance(given, pd.DataFrame):
        raise UsageError(f"align_to takes a path, a Model or a DataFrame of loadings, not {type(given).__name__}.")
    names_in_index = "variable" not in given.columns and not isinstance(given.index, pd.RangeIndex)
    return frame_to_table(given.rename_axis("variable").reset_index() if names_in_index else given)


def _reference_from_table(table: str | pa.Table, title: str, encoding: str | None) -> Reference:
    """Return the --align-to loadings in a table or a file, or raise DataError. `title` names the table in messages."""
    header, lines = read_loadings(table, title, encoding)
    names = tuple(name for name in header if name.lower() != "variable")
    if not names or not lines:
        raise DataError(
            f"--align-to: {title} has no loadings. Give it a row for each variable, and a column for each factor."
        )
    if len({name.lower() for name in header}) < len(header):
        raise DataError(f"--align-to: two columns of {title} have one name, apart from case. Rename one.")
    rows: dict[str, list[float]] = {}
    for line in lines:
        variable = line.cells["variable"]
        if variable in rows:
            raise DataError(f"{line.place}: {quoted(variable)} is there twice. Remove one line.")
        if variable:
            rows[variable] = _parse_loadings(line, names)
    return Reference(tuple(rows), np.array(list(rows.values())).reshape(-1, len(names)), names, title)


def _parse_loadings(line: Line, names: Sequence[str]) -> list[float]:
    """Return one line's loadings in the columns `names`, with NaN for an empty cell. Raise DataError for other text."""
    numbers = []
    for name in names:
        cell = line.cells[name.lower()]
        try:
            number = math.nan if cell.lower() in _EMPTY_CELLS else float(cell.replace(",", ".").replace("−", "-"))
        except ValueError:
            number = math.inf
        if abs(number) > _LARGEST_LOADING:
            raise DataError(
                f"{line.place}: {quoted(name)} is {quoted(cell)}, which is no loading. Write a number, empty the "
                "cell, or remove the column."
            )
        numbers.append(number)
    return numbers
