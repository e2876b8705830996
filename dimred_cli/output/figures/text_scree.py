"""The scree plot in text: one bar for each eigenvalue."""

from dimred_cli.core.results.figures import Scree
from dimred_cli.core.results.report import Styled
from dimred_cli.output.report.numbers import cell_text, in_one_notation
from dimred_cli.output.terminal import WIDTH, Look

_LONGEST_BAR = 50
_FEWEST_BARS = 10
_MOST_BARS = 16
_BARS_BEYOND_THE_CUT = 3
_BARS_AFTER_A_GAP = 5
# These columns go to the report's indent, the gaps between a line's parts, and the noise marker.
_SPARE_COLUMNS = 8


def scree_lines(scree: Scree, digits: int, look: Look) -> list[str]:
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
    count = min(len(scree.values), max(_FEWEST_BARS, scree.k + _BARS_BEYOND_THE_CUT))
    if count <= _MOST_BARS:
        return list(range(count))
    before_the_gap = _MOST_BARS - _BARS_AFTER_A_GAP - 1
    return [*range(before_the_gap), *range(count - _BARS_AFTER_A_GAP, count)]


def _noise(scree: Scree) -> list[float]:
    return [] if scree.noise is None else scree.noise.tolist()


def _marker(look: Look) -> str:
    return look.sign("│", "|")


def _bar(scree: Scree, position: int, room: int, look: Look) -> str:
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


def _legend(scree: Scree, bar_count: int, look: Look) -> str:
    legend = f"{scree.label}s"
    if bar_count < len(scree.values):
        legend += f", {bar_count} of {len(scree.values):,}"
    if _noise(scree):
        legend += f"; {_marker(look)} marks the {scree.noise_label}"
    return legend + "."
