"""Item screening: the tables that describe each variable by itself."""

from collections.abc import Callable, Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.results.table import Table
from dimred_cli.stats.moments.profile import Profile


def _descriptives(variables: Sequence[str], profile: Profile, sampling_weights: bool) -> Table:
    shape = profile.shape(sampling_weights)
    return Table.of(
        variable=list(variables),
        n=_whole_if_possible(profile.rows if sampling_weights else profile.weights),
        missing=_whole_if_possible(profile.absent_rows if sampling_weights else profile.absent_weights),
        mean=np.where(profile.rows > 0, profile.means, np.nan),
        sd=shape.deviations,
        min=profile.low,
        max=profile.high,
        skewness=shape.skewness,
        kurtosis=shape.kurtosis,
    )


def _frequencies(variables: Sequence[str], profile: Profile, sampling_weights: bool) -> Table:
    names: list[str] = []
    values = []
    counts = []
    for name, own in zip(variables, profile.counts):
        for value, count in sorted((own or {}).items()):
            names.append(name)
            values.append(value)
            counts.append(count)
    return Table.of(
        variable=names, value=_whole_if_possible(np.array(values)), count=_whole_if_possible(np.array(counts))
    )


def _whole_if_possible(values: Array) -> Array:
    are_whole = (values % 1 == 0) & (np.abs(values) < 2**53)
    return values.astype(int) if are_whole.all() else values


TABLES: dict[str, Callable[[Sequence[str], Profile, bool], Table]] = {
    "descriptives": _descriptives,
    "frequencies": _frequencies,
}
