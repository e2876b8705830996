"""The parts of a report, which text and HTML both render."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from dimred_cli.core.figures import Scree


@dataclass(frozen=True)
class Styled:
    """A number in a grid that is not shown in the plain way. The styles are in output/numbers.py."""

    value: float | None
    style: str


@dataclass(frozen=True)
class Grid:
    """Cells are text, whole numbers, floats, `Styled` numbers or None. The first column names the rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    # The last column is prose, which wraps.
    prose: bool = False


@dataclass(frozen=True)
class Sentence:
    """Text whose `{}` are filled with numbers at the report's precision, and with any text of the user's."""

    template: str
    numbers: Sequence[Any]


Part = str | Sentence | Grid | Scree


@dataclass(frozen=True)
class Section:
    heading: str
    parts: Sequence[Part] = field(default_factory=list)


def percents(values: Sequence[float] | Any) -> list[Styled]:
    return [Styled(value, "percent") for value in values]
