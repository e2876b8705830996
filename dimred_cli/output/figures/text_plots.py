"""Plots in text, for a server with no display."""

from collections import Counter, defaultdict
from string import ascii_uppercase
from string import digits as numerals

import numpy as np

from dimred_cli.core.figures import Points, Scree
from dimred_cli.core.report import Styled
from dimred_cli.core.words import printable
from dimred_cli.output.report.numbers import cell_text
from dimred_cli.output.terminal import WIDTH, Look, shortened, wrapped

_BAR = 50
_FEWEST_BARS, _MOST_BARS, _BEYOND_THE_CUT = 10, 16, 3
_COLUMNS, _LINES = 66, 20
_SYMBOLS = "ox+*#@%&=" + ascii_uppercase + numerals + "abcdefghkmnpqrstuvwyz"
_NO_CLASS = "."


def _bars_shown(scree: Scree) -> list[int]:
    count = min(len(scree.values), max(_FEWEST_BARS, scree.k + _BEYOND_THE_CUT))
    return list(range(count)) if count <= _MOST_BARS else [*range(_MOST_BARS - 6), *range(count - 5, count)]


def scree_lines(scree: Scree, digits: int, look: Look) -> list[str]:
    shown, noise = _bars_shown(scree), [] if scree.noise is None else scree.noise.tolist()
    values = [cell_text(Styled(scree.values[at], "size"), digits) for at in shown]
    top = max(scree.values[0], *noise[:1], 1e-300)
    left, middle = len(str(shown[-1] + 1)), max(map(len, values))
    room, marker = min(_BAR, WIDTH - 8 - left - middle), look.sign("│", "|")
    cut = f" keep {scree.k} ".center(room + 1, look.sign("╌", "-"))
    margin = " " * (left + middle + 4)
    lines = [margin + cut] * (scree.k == 0)
    for before, at, value in zip([-1, *shown], shown, values):
        lines += [":".rjust(left)] * (at != before + 1)
        length = max(round(room * scree.values[at] / top), int(scree.values[at] > 0))
        bar = (look.sign("█", "#") if at < scree.k else look.sign("░", "=")) * length
        if at < len(noise):
            place = max(0, round(room * noise[at] / top))
            # Rounding must not put the line on the wrong side of the bar's end.
            place = max(0, min(place, length - 1)) if scree.values[at] > noise[at] else max(place, length)
            bar = bar[:place].ljust(place) + marker + bar[place:]
        lines.append(f"{at + 1:>{left}}  {value:>{middle}}  {look.accent(bar) if at < scree.k else bar}")
        lines += [margin + cut] * (at + 1 == scree.k < len(scree.values))
    legend = f"{scree.label}s" + f", {len(shown)} of {len(scree.values):,}" * (len(shown) < len(scree.values))
    return [*lines, legend + (f"; {marker} marks the {scree.noise_label}." if noise else ".")]


def scatter_text(points: Points) -> str:
    """One symbol for each class; a cell shows its commonest. With one axis, each class gets a line."""
    count = len(points.coordinates)
    classes = np.full(count, -1) if points.classes is None else points.classes
    symbols = [*(_SYMBOLS[at] if at < len(_SYMBOLS) else "?" for at in range(len(points.class_names)))]
    symbols.append(_NO_CLASS if symbols else "o")
    flat = points.coordinates.shape[1] == 1
    x, y = points.coordinates[:, 0], classes.astype(float) if flat else points.coordinates[:, 1]
    height = min(_LINES, int(np.ptp(y)) + 1) if flat else _LINES
    cells: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for line, column, code in zip(_binned(y if flat else -y, height), _binned(x, _COLUMNS), classes.tolist()):
        cells[line, column][symbols[code]] += 1
    ticks = {} if flat else {0: f"{y.max():.3g}", height - 1: f"{y.min():.3g}"}
    lines = [] if flat else [points.axis_labels[1]]
    for line in range(height):
        row = (cells[line, at].most_common(1)[0][0] if cells[line, at] else " " for at in range(_COLUMNS))
        lines.append(f"{ticks.get(line, ''):>10} |{''.join(row)}".rstrip())
    low, high = f"{x.min():.3g}", f"{x.max():.3g}"
    lines += [f"{'':>10} +{'-' * _COLUMNS}", f"{'':>12}{low}{high:>{_COLUMNS - len(low)}}"]
    lines.append(f"{'':>12}{points.axis_labels[0]:^{_COLUMNS}}".rstrip())
    names = [f"{symbol} {shortened(printable(name), 30)}" for symbol, name in zip(_SYMBOLS, points.class_names)]
    names += ["? the other classes"] * (len(points.class_names) > len(_SYMBOLS))
    names += [f"{_NO_CLASS} no class"] * bool(names and (classes < 0).any())
    for note in (names and f"{printable(points.target)}: {', '.join(names)}", points.note):
        lines += wrapped(note, WIDTH) if note else []
    return "\n".join([*lines, ""])


def _binned(values: np.ndarray, bins: int) -> list[int]:
    return np.round((values - values.min()) / (np.ptp(values) or 1) * (bins - 1)).astype(int).tolist()
