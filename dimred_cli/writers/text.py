"""The report as text of 80 columns."""

from collections.abc import Sequence

from dimred_cli.core.document import Cell, Grid, Part, Section
from dimred_cli.core.figures import Scree
from dimred_cli.core.text import printable, without_stems
from dimred_cli.writers.numbers import cell_text, is_strong, rows_as_shown, sentence_text
from dimred_cli.writers.terminal import WIDTH, TerminalStyle, aligned, clipped, shortened, width_of, wrapped
from dimred_cli.writers.text_plots import scree_lines

# PART: A grid as aligned columns of text.


_GAP = "  "
_WIDEST_NAME = 32
_WIDEST_HEADING = 20
_NARROWEST_WORDING = 10


def grid_lines(grid: Grid, digits: int, look: TerminalStyle, room: int) -> list[str]:
    """Lines of at most `room` columns. What does not fit continues below, beside the rows' names again."""
    header = [shortened(printable(name), _WIDEST_HEADING) for name in grid.header]
    rows = [_row_texts(cells, digits) for cells in rows_as_shown(grid, digits)]
    widths = [max(map(width_of, column)) for column in zip(header, *rows)]
    if grid.variable_labels and not grid.prose:
        spare = room - _start_of_next(widths[:-1]) - widths[-1]
        names = _worded([row[0] for row in rows], grid.variable_labels, widths[0] + spare)
        rows = [[name, *row[1:]] for name, row in zip(names, rows)]
        widths[0] = max(widths[0], *map(width_of, names))
    if grid.prose:
        widths[-1] = room - _start_of_next(widths[:-1])
    lines: list[str] = []
    for columns in _groups_that_fit(widths, room):
        if lines:
            lines.append("")
        block = _Block(columns, widths, grid.prose, look)
        lines += block.header_lines(header)
        for texts, cells in zip(rows, grid.rows):
            lines += block.row_lines(texts, cells)
    return lines


def _row_texts(cells: Sequence[Cell], digits: int) -> list[str]:
    name, *others = [cell_text(cell, digits) for cell in cells]
    return [shortened(name, _WIDEST_NAME), *others]


def _worded(names: Sequence[str], variable_labels: Sequence[str], width: int) -> list[str]:
    """Each name with as much of its wording as fits in this width, so that wording never adds a line."""
    name_width = max(map(width_of, names))
    room = width - name_width - 1
    if room < _NARROWEST_WORDING:
        return list(names)
    texts = [printable(text) for text in variable_labels]
    if max(map(width_of, texts)) > room:
        texts = without_stems(texts)
    return [f"{aligned(name, name_width, right=False)} {clipped(text, room)}" for name, text in zip(names, texts)]


def _start_of_next(widths: Sequence[int]) -> int:
    """Where a column begins that follows columns of these widths."""
    return sum(widths) + len(_GAP) * len(widths)


def _groups_that_fit(widths: Sequence[int], room: int) -> list[list[int]]:
    """The columns' positions in groups. Each has the first column and, however wide it is, at least one more."""
    groups = [[0]]
    for column in range(1, len(widths)):
        current = groups[-1]
        end = _start_of_next([widths[other] for other in current]) + widths[column]
        if len(current) > 1 and end > room:
            groups.append([0, column])
        else:
            current.append(column)
    return groups


class _Block:
    """The columns of a grid that are shown side by side. Its methods take whole rows and pick those columns."""

    def __init__(self, columns: Sequence[int], widths: Sequence[int], prose: bool, look: TerminalStyle) -> None:
        self._columns = columns
        self._widths = widths
        self._prose = prose
        self._look = look

    def header_lines(self, header: Sequence[str]) -> list[str]:
        dash = self._look.sign("─", "-")
        names = [self._padded(header[column], column) for column in self._columns]
        rules = [dash * self._widths[column] for column in self._columns]
        return [_GAP.join(names), _GAP.join(rules)]

    def row_lines(self, texts: Sequence[str], cells: Sequence[Cell]) -> list[str]:
        """One line, or more where the row's prose wraps."""
        if not self._prose:
            return [self._line(texts, cells)]
        first, *overflow = wrapped(texts[-1], self._widths[-1])
        indent = " " * _start_of_next(self._widths[:-1])
        return [self._line([*texts[:-1], first], cells), *(indent + line for line in overflow)]

    def _line(self, texts: Sequence[str], cells: Sequence[Cell]) -> str:
        shown = []
        for column in self._columns:
            text = self._padded(texts[column], column)
            shown.append(self._look.bold(text) if is_strong(cells[column]) else text)
        return _GAP.join(shown)

    def _padded(self, text: str, column: int) -> str:
        """The text at its column's width. Names and prose go to the left, and numbers to the right."""
        is_name = column == 0
        is_prose = self._prose and column == self._columns[-1]
        return aligned(text, self._widths[column], right=not (is_name or is_prose))


# PART: The report as text of 80 columns.


_INDENT = "  "
_ROOM = WIDTH - len(_INDENT)


def report_text(sections: Sequence[Section], digits: int, look: TerminalStyle) -> str:
    lines = []
    for section in sections:
        lines += _section_lines(section, digits, look)
        lines.append("")
    return "\n".join(line.rstrip() for line in lines)


def _section_lines(section: Section, digits: int, look: TerminalStyle) -> list[str]:
    lines = [look.bold(line) for line in wrapped(printable(section.heading), WIDTH)]
    previous: Part | None = None
    for part in section.parts:
        if previous and (_stands_apart(previous) or _stands_apart(part)):
            lines.append("")
        lines += [_INDENT + line for line in _part_lines(part, digits, look)]
        previous = part
    return lines


def _stands_apart(part: Part) -> bool:
    """Whether a blank line separates it from its neighbours."""
    return isinstance(part, Grid | Scree)


def _part_lines(part: Part, digits: int, look: TerminalStyle) -> list[str]:
    if isinstance(part, Scree):
        return scree_lines(part, digits, look)
    if isinstance(part, Grid):
        return grid_lines(part, digits, look, _ROOM)
    return wrapped(sentence_text(part, digits), _ROOM)
