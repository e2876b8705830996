"""Doing one piece of work for each fold."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from dimred_cli.engine.ordered import Engine
from dimred_cli.stats.moments.merging import training_sets
from dimred_cli.stats.moments.pooled import Moments

Output = TypeVar("Output")


def for_each_fold(engine: Engine, parts: Sequence[Moments], work: Callable[[Moments, Moments], Output]) -> list[Output]:
    """`work` gets the training moments and the held-out ones."""
    size = parts[0].size
    rows = sum(part.rows for part in parts)
    pairs = zip(training_sets(parts), parts)
    bytes_each = 50 * size * min(size, rows)
    return list(engine.map(lambda pair: work(*pair), pairs, "Cross-validating", len(parts), bytes_each))
