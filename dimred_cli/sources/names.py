"""The names of columns, in any format."""

from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.words import listing, quoted


def column_names(header: Sequence[str], where: str, remedy: str = "Rename one of them.") -> list[str]:
    """Return the names trimmed, composed and distinct. Empty ones after the first are called as pandas calls them."""
    if len(header) > MAX_COLUMNS:
        raise DataError(
            f"{where} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer variables in the file."
        )
    names = [normalize("NFC", name.strip()) for name in header]
    unnamed = [position for position, name in enumerate(names) if not name]
    for position in unnamed[1:]:
        names[position] = f"Unnamed: {position}"
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        positions = listing(str(number) for number, name in enumerate(names, 1) if name == repeated[0])
        raise DataError(f"{where}: columns {positions} are each named {quoted(repeated[0])}. {remedy}")
    return names


def is_identifier(name: str) -> bool:
    lower = name.lower()
    is_pandas_index = lower.startswith("unnamed: ") and lower.removeprefix("unnamed: ").isdigit()
    is_pandas_index |= lower.startswith("__index_level_") or lower == "__null_dask_index__"
    return lower in ("", "id") or lower.endswith("_id") or is_pandas_index
