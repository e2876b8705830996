"""How each method fits one group: with the pooled fit's settings and k, and aligned to it."""

from typing import Protocol

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.methods.aligning import Reference
from dimred_cli.methods.choosing.answers import Answer
from dimred_cli.methods.support import Support
from dimred_cli.summary.summary import Summary

# A group has no scree plot, so its lines of noise are not worked out.
WITHOUT_SCREE = Support(answers={rule: Answer(rule, None, "not drawn") for rule in ("parallel", "gavish-donoho")})


@frozen
class Axes:
    """What is compared of a fit."""

    variables: tuple[str, ...]
    names: list[str]
    # Variables by axes, as in the `loadings` table.
    loadings: Array
    # Each axis's share of the variance.
    shares: Array
    notices: tuple[Notice, ...]

    @property
    def as_reference(self) -> Reference:
        return Reference(self.variables, self.loadings, tuple(self.names), "the pooled fit")


class Refit(Protocol):
    @property
    def pooled(self) -> Axes: ...

    @property
    def allows_constants(self) -> bool:
        """Whether a variable that is constant in a group merely gets loadings of zero."""

    @property
    def keeps_order(self) -> bool:
        """Whether a group's axes stay in the order of their variance, and take only the pooled signs."""

    def of(self, summary: Summary) -> Axes: ...
