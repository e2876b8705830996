"""--vector: a table's results as one list column."""

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrow import to_arrow
from dimred_cli.core.errors import DataError
from dimred_cli.core.results.table import Table, is_float_array, renamed_apart


def with_vector(name: str, table: Table) -> Table:
    """The carried columns, then the results as fixed-size lists of float32. A row without results has a null list."""
    results = [column for column in table.columns if is_float_array(column)]
    carried = {name: column for name, column in zip(table.names, table.columns) if not is_float_array(column)}
    with np.errstate(over="ignore"):
        matrix = np.ascontiguousarray(np.array(results, np.float32).T)
    if np.isinf(matrix).any():
        raise DataError(
            f"A score of {np.nanmax(np.abs(results)):g} is too large for the float32 of --vector. "
            "Leave --vector out, or add --standardize."
        )
    unscored = np.asarray(np.isnan(matrix).all(axis=1))
    mask = to_arrow(unscored) if unscored.any() else None
    lists = pa.FixedSizeListArray.from_arrays(to_arrow(matrix.ravel()), len(results), mask=mask)
    return Table([*renamed_apart(carried, [name]), name], [*carried.values(), lists])
