"""The variables that a fit uses, among those that were read."""

from collections.abc import Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.words import quoted
from dimred_cli.methods.lda.settings import LdaSettings
from dimred_cli.stats.discriminant.stepwise import Step, stepwise
from dimred_cli.stats.moments.pooled import Moments


@frozen
class Selection:
    """Without --stepwise there are no steps, and every candidate is chosen."""

    candidates: tuple[str, ...]
    # Of all the candidates.
    moments: Moments
    chosen: Array
    steps: tuple[Step, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.candidates[at] for at in self.chosen)

    @property
    def chosen_moments(self) -> Moments:
        return self.moments.subset(self.chosen) if self.steps else self.moments


def select_variables(moments: Moments, candidates: tuple[str, ...], settings: LdaSettings) -> Selection:
    everything = Selection(candidates, moments, np.arange(moments.size))
    if not settings.stepwise:
        return everything
    steps = stepwise(moments, settings.f_enter, settings.f_remove)
    if steps.taken:
        return Selection(candidates, moments, steps.chosen, steps.taken)
    if steps.refused:
        raise _nothing_enters(steps.refused, candidates, settings)
    # Nothing varies within the classes, and the fit will say why.
    return everything


def _nothing_enters(best: Step, candidates: Sequence[str], settings: LdaSettings) -> DataError:
    return DataError(
        f"--stepwise chose no variable: the largest F is {best.f:.4g}, for {quoted(candidates[best.position])}, and "
        f"--f-enter is {settings.f_enter:g}. The classes may not differ. Lower --f-enter and --f-remove, or leave "
        "out --stepwise."
    )
