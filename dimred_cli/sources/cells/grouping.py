"""Which columns group their thousands. Elsewhere 5,125 is likelier a decimal in the other notation."""

import re
from collections.abc import Mapping, Sequence

from dimred_cli.core.frozen import frozen
from dimred_cli.sources.cells.numbers import OTHER_MARK, is_number_like, two_way_pattern

# Misreading a mark costs a factor of 1,000, so a value within about its square root of the others is read rightly.
_NEAR = 30


@frozen
class _Evidence:
    """What one column's cells say."""

    # Whether some value can only be grouped, as 1,234.5 and 1,234,567 are.
    has_proof: bool
    has_fractions: bool
    # The values such as 5,125, read as thousands.
    two_way: list[float]
    # The largest of the other values.
    largest: float | None

    @property
    def shows_grouping(self) -> bool:
        if self.has_proof:
            return True
        if self.has_fractions or not self.two_way:
            return False
        return len(self.two_way) > 1 or self.largest is None or self.two_way[0] < _NEAR * self.largest

    @property
    def could_group(self) -> bool:
        return not self.has_fractions or _NEAR * (self.largest or 0) > 10_000


def grouped_columns(columns: Mapping[str, Sequence[str]], decimal: str) -> frozenset[str]:
    """Return the columns that show grouping, and, if there are any, the others whose numbers suit it."""
    marked = (name for name, cells in columns.items() if OTHER_MARK[decimal] in "".join(cells))
    shown = {name for name in marked if _evidence(columns[name], decimal).shows_grouping}
    if not shown:
        return frozenset()
    return frozenset(name for name, cells in columns.items() if name in shown or _evidence(cells, decimal).could_group)


def _evidence(cells: Sequence[str], decimal: str) -> _Evidence:
    mark = OTHER_MARK[decimal]
    two_way = []
    others = []
    has_proof = False
    has_fractions = False
    for cell in filter(is_number_like, cells):
        digits = re.sub("[^0-9.,]", "", cell)
        whole, point, _ = digits.partition(decimal)
        size = float(whole.replace(mark, "") or 0)
        if re.fullmatch(two_way_pattern(decimal), digits):
            two_way.append(size)
            continue
        others.append(size)
        has_fractions |= bool(point)
        has_proof |= re.fullmatch(f"[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{2,3}})*[{mark}][0-9]{{3}}", whole) is not None
    return _Evidence(has_proof, has_fractions, two_way, max(others, default=None))
