"""The variables that a fit uses, among those that were read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.words import quoted
from dimred_cli.methods.lda.settings import LdaSettings
from dimred_cli.stats.discriminant.stepwise import Step, stepwise
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.signs import largest


@frozen
class Selection:
    """Without --stepwise there are no steps, and without --top as well every candidate is chosen."""

    candidates: tuple[str, ...]
    # Of all the candidates.
    moments: Moments
    chosen: Array
    # The value of --top.
    top: int | None = None
    steps: tuple[Step, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.candidates[at] for at in self.chosen)

    @property
    def offered(self) -> int:
        """How many candidates --top left."""
        return min(self.top or len(self.candidates), len(self.candidates))

    @property
    def chosen_moments(self) -> Moments:
        return narrowed(self.moments, self.chosen)


def select_variables(
    moments: Moments, candidates: tuple[str, ...], settings: LdaSettings, top: int | None = None
) -> Selection:
    offered = most_variable(moments, candidates, top)
    everything = Selection(candidates, moments, offered, top)
    if not settings.stepwise:
        return everything
    steps = stepwise(narrowed(moments, offered), settings.f_enter, settings.f_remove)
    if steps.taken:
        taken = tuple(replace(step, position=int(offered[step.position])) for step in steps.taken)
        return Selection(candidates, moments, offered[steps.chosen], top, taken)
    if steps.refused:
        raise _nothing_enters(steps.refused, everything.variables, settings)
    # Nothing varies within the classes, and the fit will say why.
    return everything


def most_variable(moments: Moments, candidates: Sequence[str], top: int | None) -> Array:
    """--top: the positions, in order, of the variables whose variance over all classes is largest. Ties go by name."""
    if top is None or top >= moments.size:
        return np.arange(moments.size)
    return largest(np.sqrt(moments.total.diagonal), candidates, top)


def narrowed(moments: Moments, positions: Array) -> Moments:
    """The moments of these variables, without a copy if that is all of them."""
    return moments if np.array_equal(positions, np.arange(moments.size)) else moments.subset(positions)


def _nothing_enters(best: Step, candidates: Sequence[str], settings: LdaSettings) -> DataError:
    return DataError(
        f"--stepwise chose no variable: the largest F is {best.f:.4g}, for {quoted(candidates[best.position])}, and "
        f"--f-enter is {settings.f_enter:g}. The classes may not differ. Lower --f-enter and --f-remove, or leave "
        "out --stepwise."
    )
