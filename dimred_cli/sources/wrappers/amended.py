"""The piece with which a wrapper changes another source's rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Self

from dimred_cli.core.frozen import frozen
from dimred_cli.sources.base import Piece, Raw


@frozen
class Amended(Piece):
    """Another piece, with columns added."""

    inner: Piece
    amend: Callable[[Raw], Raw]
    size: float

    @property
    def load(self) -> int:
        return self.inner.load

    def read(self) -> Iterator[Raw]:
        return map(self.amend, self.inner.read())

    def recut(self, lines: int, following: Self) -> tuple[Self, Self]:
        whole_rows, rest = self.inner.recut(lines, following.inner)
        return replace(self, inner=whole_rows), replace(following, inner=rest)
