"""What a model remembers of how its rows were read, so that `apply` needs no flags for it."""

from collections.abc import Sequence
from typing import NamedTuple

from dimred_cli.core.frozen import frozen


class Scale(NamedTuple):
    """One list of --levels."""

    # Lowest first.
    words: tuple[str, ...]
    # The columns that are known to be answered on it.
    columns: tuple[str, ...] = ()


def digest_of(line: str) -> str:
    """Return the hash by which a skipped line is known again. The line itself may be private, so it is never saved."""
    from hashlib import sha256

    return sha256(line.encode(errors="replace")).hexdigest()[:16]


def digests_of_earlier_format(stored: Sequence[Sequence[str]]) -> list[str]:
    """Return the hashes of the skipped lines in a model of format 2 or a summary of format 1, which held their text."""
    if not isinstance(stored, list) or not all(isinstance(line, str) for _, line in stored):
        raise TypeError
    return [digest_of(line) if line else "" for _, line in stored]


@frozen
class Remembered:
    variables: tuple[str, ...] = ()
    levels: tuple[Scale, ...] = ()
    header_rows: int = 1
    # A hash of each line of --skip-after-header, or "" for a line that a row of data repeats.
    skipped_lines: tuple[str, ...] = ()
