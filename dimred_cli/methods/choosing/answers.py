"""What a rule says, and what is made of that."""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import Literal

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice

# What to do with a count that is too large. Inside a fold it is lowered, since the whole data allowed it.
OnExcess = Literal["refuse", "clip"]


@frozen
class ScreeLines:
    """Eigenvalues, and the line of noise that a rule held them against."""

    kind: Literal["parallel", "reduced", "threshold"]
    values: Array
    noise: Array | None


@frozen
class Answer:
    rule: str
    # None where the rule cannot say, for the reason given.
    k: int | None
    reason: str
    # What the rule looked at for k = 1, 2..., by its column in the `curves` table.
    curves: Mapping[str, Array] = field(default_factory=dict)
    scree: ScreeLines | None = None
    notices: tuple[Notice, ...] = ()

    def at_most(self, most: int | None, cause: str) -> "Answer":
        if most is None or self.k is None or self.k <= most:
            return self
        return replace(self, k=most, reason=f"{self.reason}; {cause} allows only {most}")


@frozen
class Ceiling:
    most: int
    # Why there are no more.
    reason: str


@frozen
class Choice:
    # At least 1, even where the answer is 0.
    k: int
    answer: Answer
    notices: tuple[Notice, ...] = ()

    @property
    def by_rule(self) -> bool:
        return self.answer.rule not in ("fixed", "all")
