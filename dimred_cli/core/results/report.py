"""The parts of a report, which is shown as text or made into a document."""

from collections.abc import Iterable, Sequence
from dataclasses import field

from dimred_cli.core.frozen import frozen
from dimred_cli.core.results.figures import Scree


@frozen
class Styled:
    """A number in a grid that is not shown in the plain way. The styles are in output/report/numbers.py."""

    value: float | None
    style: str


# None is a blank left on purpose, and NaN is a number that is undefined.
Cell = int | float | str | Styled | None


@frozen
class Grid:
    """A small table. Its first column names the rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    # The last column is prose, which wraps.
    prose: bool = False
    # What each row's variable means, such as a question's text. It is empty if no row has any.
    wording: Sequence[str] = ()
    # The columns whose numbers cannot pass 1, which a paper writes without a leading zero.
    bounded: Sequence[str] = ()
    # Only a document shows these two: a title in place of the section's heading, and labelled groups of last rows.
    title: str = ""
    beneath: Sequence[tuple[str, Sequence[Sequence[Cell]]]] = ()


@frozen
class Sentence:
    """Text whose `{}` are filled with numbers at the report's precision, and with any text of the user's."""

    template: str
    numbers: Sequence[Cell]


Part = str | Sentence | Grid | Scree


@frozen
class Section:
    heading: str
    parts: Sequence[Part] = field(default_factory=list)
    # What a document shows in place of the parts, where it has room for more than a screen has.
    for_paper: Sequence[Part] | None = None


def percents(values: Iterable[float]) -> list[Styled]:
    return [Styled(value, "percent") for value in values]
