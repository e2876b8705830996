"""The names of columns, in any format."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from unicodedata import normalize

from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.text import listing, quoted

# "ID" as a word of its own, as in user_id, Case ID, RespondentID and 응답자ID, but not in COVID or lipid.
_IDENTIFIER = re.compile(
    r"(?i:(?:.*[ ._-]|respondent|response|participant|subject|patient|sample|customer|user|case|record)?id)"
    r"|.*(?:[a-z]{2}|[^\x00-\x7f])I[Dd]",
    re.DOTALL,
)
RENAME = "Rename one of them."


def column_names(header: Sequence[str], where: str, remedy: Callable[[], str] = lambda: RENAME) -> list[str]:
    """Return the names trimmed, composed and distinct. Empty ones, but for the first column's, are as in pandas."""
    if len(header) > MAX_COLUMNS:
        raise DataError(
            f"{where} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer variables in the file."
        )
    names = [normalize("NFC", name.strip()) for name in header]
    for position in range(1, len(names)):
        names[position] = names[position] or f"Unnamed: {position}"
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        positions = listing(str(number) for number, name in enumerate(names, 1) if name == repeated[0])
        raise DataError(f"{where}: columns {positions} are each named {quoted(repeated[0])}. {remedy()}")
    return names


def is_unnamed(name: str) -> bool:
    """Whether the header had no name for a column that is not the first."""
    return re.fullmatch(r"(?i)unnamed: [1-9][0-9]*", name) is not None


def is_identifier(name: str) -> bool:
    """Whether the name alone suggests so. `with_asides` also looks at the neighbours."""
    lower = name.lower()
    if lower.endswith("id"):
        return _IDENTIFIER.fullmatch(name) is not None
    if lower.startswith("__index_level_") or lower == "__null_dask_index__":
        return True
    return not name or (lower.startswith("unnamed: ") and lower.removeprefix("unnamed: ").replace(".", "").isdigit())


def element_name(vector: str, position: int) -> str:
    return f"{vector}[{position}]"


def vector_left_out(vector: str) -> str:
    """Return the reason that a report gives for a list column that was not analysed."""
    return f"lists of numbers, which --columns {quoted(vector)} analyses"
