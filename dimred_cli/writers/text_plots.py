"""The scores as a scatter plot in text, for a server with no display."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from string import ascii_uppercase, digits

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import Styled
from dimred_cli.core.figures import Points, Scree
from dimred_cli.core.text import printable
from dimred_cli.writers.numbers import cell_text, in_one_notation
from dimred_cli.writers.terminal import WIDTH, TerminalStyle, shortened, wrapped

# PART: The scree plot in text: one bar for each eigenvalue.


_LONGEST_BAR = 50
_MIN_BARS = 10
_MAX_BARS = 16
_BARS_BEYOND_THE_CUT = 3
_BARS_AFTER_A_GAP = 5
# These columns go to the report's indent, the gaps between a line's parts, and the noise marker.
_SPARE_COLUMNS = 8


def scree_lines(scree: Scree, digits: int, look: TerminalStyle) -> list[str]:
    """A line for each bar, a dashed line after the last that is kept, and a legend."""
    shown = _positions_shown(scree)
    sizes = [Styled(scree.values[position], "size") for position in shown]
    values = [cell_text(cell, digits) for cell in in_one_notation(sizes, digits)]
    number_width = len(str(shown[-1] + 1))
    value_width = max(map(len, values))
    room = min(_LONGEST_BAR, WIDTH - _SPARE_COLUMNS - number_width - value_width)
    margin = " " * (number_width + value_width + 4)
    cut = margin + f" keep {scree.k} ".center(room + 1, look.sign("╌", "-"))

    lines = [cut] if scree.k == 0 else []
    for position, value in zip(shown, values):
        if position > 0 and position - 1 not in shown:
            lines.append(":".rjust(number_width))
        number = position + 1
        lines.append(f"{number:>{number_width}}  {value:>{value_width}}  {_bar(scree, position, room, look)}")
        if number == scree.k and scree.k < len(scree.values):
            lines.append(cut)
    lines.append(_legend(scree, len(shown), look))
    return lines


def _positions_shown(scree: Scree) -> list[int]:
    """The eigenvalues that get a bar. Of too many, the first and those around the cut do."""
    count = min(len(scree.values), max(_MIN_BARS, scree.k + _BARS_BEYOND_THE_CUT))
    if count <= _MAX_BARS:
        return list(range(count))
    before_the_gap = _MAX_BARS - _BARS_AFTER_A_GAP - 1
    return [*range(before_the_gap), *range(count - _BARS_AFTER_A_GAP, count)]


def _noise(scree: Scree) -> list[float]:
    return [] if scree.noise is None else scree.noise.tolist()


def _marker(look: TerminalStyle) -> str:
    return look.sign("│", "|")


def _bar(scree: Scree, position: int, room: int, look: TerminalStyle) -> str:
    """One bar, with a marker at the level of noise if that is known."""
    value = scree.values[position]
    noise = _noise(scree)
    is_kept = position < scree.k
    # The last term prevents a division by zero.
    largest = max(scree.values[0], *noise[:1], 1e-300)
    shortest = 1 if value > 0 else 0
    length = max(round(room * value / largest), shortest)
    fill = look.sign("█", "#") if is_kept else look.sign("░", "=")
    bar = fill * length
    if position < len(noise):
        place = round(room * noise[position] / largest)
        # Rounding must not put the marker on the wrong side of the bar's end.
        place = min(place, length - 1) if value > noise[position] else max(place, length)
        place = max(place, 0)
        bar = bar[:place].ljust(place) + _marker(look) + bar[place:]
    return look.accent(bar) if is_kept else bar


def _legend(scree: Scree, bar_count: int, look: TerminalStyle) -> str:
    legend = f"{scree.label}s"
    if bar_count < len(scree.values):
        legend += f", {bar_count} of {len(scree.values):,}"
    if _noise(scree):
        legend += f"; {_marker(look)} marks the {scree.noise_label}"
    return legend + "."


# PART: The scores as a scatter plot in text, for a server with no display.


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
        lines += wrapped(_text_scatter_legend(points, classes), WIDTH)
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


def _text_scatter_legend(points: Points, classes: Array) -> str:
    names = [shortened(printable(name), _WIDEST_NAME) for name in points.class_names[: len(_SYMBOLS)]]
    entries = [f"{symbol} {name}" for symbol, name in zip(_SYMBOLS, names)]
    if len(points.class_names) > len(_SYMBOLS):
        entries.append(f"{_OTHER_CLASS} the other classes")
    if (classes < 0).any():
        entries.append(f"{_NO_CLASS} no class")
    return f"{printable(points.target)}: {', '.join(entries)}"
