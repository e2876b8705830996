"""The input's columns that row tables begin with."""

from collections.abc import Collection, Sequence

import pyarrow as pa

from dimred_cli.core.options import InputOptions
from dimred_cli.readers.selection import Selector
from dimred_cli.readers.source import Column

_DESCRIPTIVE_KINDS = ("text", "boolean", "date")
_DESCRIPTIVE_ASIDES = ("identifier", "category")


def passthrough_columns(
    columns: Sequence[Column], variables: Collection[str], extra: Collection[str], options: InputOptions
) -> dict[str, pa.DataType]:
    """Identifiers and descriptive columns, with any that --keep or `extra` names, each with its type."""
    asked = {*Selector([column.name for column in columns]).many(options.keep, "--keep"), *extra}
    if options.bare:
        return {}
    analysed = set(variables)

    def is_passthrough(column: Column) -> bool:
        if column.element_of:
            # A list that is carried has its elements already.
            return column.name in asked and column.element_of not in asked
        if options.keep_all or column.name in asked:
            return True
        return column.name not in analysed and (
            column.kind in _DESCRIPTIVE_KINDS or column.exclusion_reason in _DESCRIPTIVE_ASIDES
        )

    return {column.name: column.type for column in columns if is_passthrough(column)}
