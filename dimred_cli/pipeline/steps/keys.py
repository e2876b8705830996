"""--scales: reading the user's own keys, and holding them against the data."""

from collections.abc import Sequence

from dimred_cli.core.errors import DataError
from dimred_cli.core.text import quoted, suggestion
from dimred_cli.methods.keys import Key
from dimred_cli.readers.side_tables import Line

_REVERSED = {
    **dict.fromkeys(("true", "yes", "y", "r", "reversed", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", ""), False),
}


def keys_in(lines: Sequence[Line], variables: Sequence[str]) -> list[Key]:
    """A line without a factor is in no scale, as in the `groups` table."""
    known = set(variables)
    keys: dict[tuple[str, str], Key] = {}
    for line in lines:
        variable = line.cells["variable"]
        scale = line.cells["factor"]
        flag = line.cells.get("reversed", "")
        if not scale:
            continue
        if variable not in known:
            hint = suggestion(variable, variables)
            raise DataError(
                f"{line.place}: {quoted(variable)} is not among the variables.{hint} Correct it, add it to --columns, "
                "or remove the line."
            )
        if flag.lower() not in _REVERSED:
            raise DataError(f"{line.place}: 'reversed' is {quoted(flag)}. Write true or false.")
        if (variable, scale) in keys:
            raise DataError(f"{line.place}: {quoted(variable)} is in {quoted(scale)} twice. Remove one line.")
        keys[variable, scale] = Key(variable, scale, _REVERSED[flag.lower()])
    if not keys:
        raise DataError("The file of --scales gives no variable a factor. Fill in its column 'factor'.")
    return list(keys.values())
