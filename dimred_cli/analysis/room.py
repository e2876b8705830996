"""Refusing a table whose scatter cannot be held."""

from dimred_cli.core.errors import Unavailable
from dimred_cli.core.limits import MAX_MATRIX_SIDE
from dimred_cli.system.resources import require_memory


def require_room(rows: float, variables: int) -> None:
    side = min(rows, variables)
    remedy = "Choose fewer variables with --columns, or fewer rows."
    if side > MAX_MATRIX_SIDE:
        raise Unavailable(
            f"The table has {variables:,} variables and over {MAX_MATRIX_SIDE:,} rows, and only one of the "
            f"two may pass that limit. {remedy}"
        )
    require_memory(4 * side * variables + 3 * side**2, f"A table of {variables:,} variables", remedy)
