"""The flags that get round each way in which the mathematics can fail. `stats` itself knows no flags."""

from collections.abc import Iterator
from contextlib import contextmanager

from dimred_cli.core.errors import Unavailable
from dimred_cli.stats.failures import CollapsedFactors, EmptyGroup, LostInRounding, ScalesTooDifferent

_REMEDIES: dict[type[Unavailable], str] = {
    ScalesTooDifferent: "Use --standardize.",
    LostInRounding: "Use --standardize, or fewer components.",
    CollapsedFactors: "Lower --k or --promax-power, or use --rotation oblimin without the --promax flags.",
    EmptyGroup: "Use --score-method regression, or a lower --k or --cutoff.",
}


@contextmanager
def with_remedies() -> Iterator[None]:
    try:
        yield
    except tuple(_REMEDIES) as failure:
        raise Unavailable(f"{failure} {_REMEDIES[type(failure)]}") from None
