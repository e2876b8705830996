"""The scores as a scatter plot in text, for a server with no display."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from string import ascii_uppercase, digits

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.results.figures import Points
from dimred_cli.core.words import printable
from dimred_cli.output.terminal import WIDTH, shortened, wrapped

_COLUMNS = 66
_LINES = 20
_TICK_WIDTH = 10
_WIDEST_NAME = 30
_SYMBOLS = "ox+*#@%&=" + ascii_uppercase + digits + "abcdefghkmnpqrstuvwyz"
_OTHER_CLASS = "?"
_NO_CLASS = "."


def scatter_text(points: Points) -> str:
    """The plot, with a symbol for each class. With only one axis, each class gets a line."""
    x = points.coordinates[:, 0]
    classes = np.full(len(x), -1) if points.classes is None else points.classes
    symbols = [_symbol(code, len(points.class_names)) for code in classes.tolist()]
    if points.coordinates.shape[1] == 1:
        height = min(_LINES, int(np.ptp(classes)) + 1)
        lines = _plot_lines(x, classes.astype(float), symbols, height, ticks={})
    else:
        y = points.coordinates[:, 1]
        ticks = {0: f"{y.max():.3g}", _LINES - 1: f"{y.min():.3g}"}
        lines = [points.axis_labels[1], *_plot_lines(x, -y, symbols, _LINES, ticks)]
    lines += _horizontal_axis(x, points.axis_labels[0])
    if points.class_names:
        lines += wrapped(_legend(points, classes), WIDTH)
    if points.note:
        lines += wrapped(points.note, WIDTH)
    return "\n".join(lines) + "\n"


def _symbol(code: int, class_count: int) -> str:
    if class_count == 0:
        return _SYMBOLS[0]
    if code < 0:
        return _NO_CLASS
    return _SYMBOLS[code] if code < len(_SYMBOLS) else _OTHER_CLASS


def _plot_lines(across: Array, down: Array, symbols: Sequence[str], height: int, ticks: dict[int, str]) -> list[str]:
    """The lines from top to bottom. A cell that holds several points shows their commonest symbol."""
    counts: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for line, column, symbol in zip(_binned(down, height), _binned(across, _COLUMNS), symbols):
        counts[line, column][symbol] += 1
    cells = [[" "] * _COLUMNS for _ in range(height)]
    for (line, column), count in counts.items():
        cells[line][column] = count.most_common(1)[0][0]
    lines = []
    for line, row in enumerate(cells):
        tick = ticks.get(line, "")
        lines.append(f"{tick:>{_TICK_WIDTH}} |{''.join(row)}".rstrip())
    return lines


def _binned(values: Array, bins: int) -> list[int]:
    """Each value's bin, from 0 for the smallest to `bins - 1` for the largest."""
    span = np.ptp(values)
    if span == 0:
        return [0] * len(values)
    shares = (values - values.min()) / span
    return np.round(shares * (bins - 1)).astype(int).tolist()


def _horizontal_axis(x: Array, label: str) -> list[str]:
    low = f"{x.min():.3g}"
    high = f"{x.max():.3g}"
    margin = " " * _TICK_WIDTH
    return [
        f"{margin} +{'-' * _COLUMNS}",
        f"{margin}  {low}{high:>{_COLUMNS - len(low)}}",
        f"{margin}  {label:^{_COLUMNS}}".rstrip(),
    ]


def _legend(points: Points, classes: Array) -> str:
    names = [shortened(printable(name), _WIDEST_NAME) for name in points.class_names[: len(_SYMBOLS)]]
    entries = [f"{symbol} {name}" for symbol, name in zip(_SYMBOLS, names)]
    if len(points.class_names) > len(_SYMBOLS):
        entries.append(f"{_OTHER_CLASS} the other classes")
    if (classes < 0).any():
        entries.append(f"{_NO_CLASS} no class")
    return f"{printable(points.target)}: {', '.join(entries)}"
