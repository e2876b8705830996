"""Merging the moments of many parts, such as the folds of a cross-validation."""

from collections.abc import Iterator, Sequence

from dimred_cli.stats.moments.pooled import Moments


def merged(parts: Sequence[Moments]) -> Moments:
    """Return the sum of one or more parts. They are added by halves, which keeps rounding small."""
    half = len(parts) // 2
    if half == 0:
        return parts[0]
    return merged(parts[:half]) + merged(parts[half:])


def training_sets(parts: Sequence[Moments], outside: Moments | None = None) -> Iterator[Moments]:
    """Yield, for each part in turn, the sum of `outside` and all the other parts.

    They are merged, since subtracting a part from the total would lose digits. Halving takes m·log m merges of m parts.
    """
    if len(parts) == 1:
        assert outside is not None
        yield outside
        return
    half = len(parts) // 2
    yield from training_sets(parts[:half], _joined(outside, parts[half:]))
    yield from training_sets(parts[half:], _joined(outside, parts[:half]))


def _joined(outside: Moments | None, parts: Sequence[Moments]) -> Moments:
    return merged(parts) if outside is None else outside + merged(parts)
