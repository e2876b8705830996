"""What a model remembers of how its rows were read, so that `apply` needs no flags for it."""

from typing import NamedTuple

from dimred_cli.core.frozen import frozen


class Scale(NamedTuple):
    """One list of --levels."""

    # Lowest first.
    words: tuple[str, ...]
    # The columns that are known to be answered on it.
    columns: tuple[str, ...] = ()


class SkippedLine(NamedTuple):
    """The two marks by which a line of --skip-after-header is known again. One that rows share is left empty."""

    label: str
    whole: str


@frozen
class Remembered:
    variables: tuple[str, ...] = ()
    levels: tuple[Scale, ...] = ()
    header_rows: int = 1
    skipped_lines: tuple[SkippedLine, ...] = ()
