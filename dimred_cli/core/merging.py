"""Adding up statistics. Those of two sets of rows merge with `+`, which is associative except for rounding."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Protocol, Self, TypeVar


class Mergeable(Protocol):
    """Statistics of some rows, which `+` merges with those of other rows."""

    def __add__(self, other: Self, /) -> Self: ...


Part = TypeVar("Part", bound=Mergeable)
Key = TypeVar("Key")


class ByKey(dict[Key, Part]):
    """A dictionary of statistics, such as one entry for each group or fold, whose `+` merges the entries by key."""

    def __add__(self, other: Mapping[Key, Part]) -> "ByKey[Key, Part]":
        return ByKey({**self, **{key: self[key] + part if key in self else part for key, part in other.items()}})


def add_either(first: Part | None, second: Part | None) -> Part | None:
    """Return the sum of two statistics, or the one that is not None."""
    if first is None or second is None:
        return second if first is None else first
    return first + second


def add_both(first: Part | None, second: Part | None) -> Part | None:
    """Return the sum of two statistics, or None unless both are there."""
    return None if first is None or second is None else first + second


def total_of(parts: Iterable[Part]) -> Part:
    """Return the sum of one or more parts, added from left to right."""
    return reduce(lambda total, part: total + part, parts)


def tree_sum(parts: Sequence[Part]) -> Part:
    """Return the sum of one or more parts. They are added by halves, which keeps rounding small."""
    half = len(parts) // 2
    return tree_sum(parts[:half]) + tree_sum(parts[half:]) if half else parts[0]


def training_sets(parts: Sequence[Part], outside: Part | None = None) -> Iterator[Part]:
    """Yield, for each part in turn, the sum of `outside` and all the other parts.

    The others are added up, since subtracting a part from the total would lose digits. Halving takes m·log m additions
    for m parts.
    """
    if len(parts) == 1:
        assert outside is not None
        yield outside
        return
    half = len(parts) // 2
    for inner, others in ((parts[:half], parts[half:]), (parts[half:], parts[:half])):
        yield from training_sets(inner, tree_sum(others) if outside is None else outside + tree_sum(others))
