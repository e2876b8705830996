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
class Alternative:
    """Another k that the data supports."""

    k: int
    reason: str


@frozen
class Level:
    name: Literal["broad", "recommended", "narrow"]
    k: int
    reason: str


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
    # In order of preference.
    alternatives: tuple[Alternative, ...] = ()
    # Why the evidence is weak, if it is.
    doubt: str | None = None

    def at_most(self, most: int | None, cause: str) -> "Answer":
        if most is None or self.k is None:
            return self
        allowed = replace(self, alternatives=tuple(other for other in self.alternatives if other.k <= most))
        if self.k <= most:
            return allowed
        return replace(allowed, k=most, reason=f"{self.reason}; {cause} allows only {most}", doubt=None)

    def levels(self, k: int) -> list[Level]:
        """The k that was kept, with the best alternative on each side."""
        reason = self.reason if k == self.k else f"{self.reason}, so one was kept"
        broad = [Level("broad", other.k, other.reason) for other in self.alternatives if other.k < k]
        narrow = [Level("narrow", other.k, other.reason) for other in self.alternatives if other.k > k]
        return [*broad[:1], Level("recommended", k, reason), *narrow[:1]]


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
