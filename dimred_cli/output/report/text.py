"""The report as text of 80 columns."""

from collections.abc import Iterator, Sequence

from dimred_cli.core.figures import Scree
from dimred_cli.core.report import Grid, Part, Section
from dimred_cli.core.words import printable
from dimred_cli.output.figures.text_plots import scree_lines
from dimred_cli.output.report.numbers import cell_text, is_strong, sentence_text
from dimred_cli.output.terminal import WIDTH, Look, aligned, shortened, width_of, wrapped

_INDENT, _GAP = "  ", "  "
_ROOM = WIDTH - len(_INDENT)
_WIDEST_NAME, _WIDEST_HEADING = 32, 20


def report_text(sections: Sequence[Section], digits: int, look: Look) -> str:
    lines: list[str] = []
    for section in sections:
        lines += map(look.bold, wrapped(printable(section.heading), WIDTH))
        for before, part in zip([None, *section.parts], section.parts):
            apart = before and (isinstance(part, Grid | Scree) or isinstance(before, Grid | Scree))
            lines += [""] * bool(apart) + [_INDENT + line for line in _part_lines(part, digits, look)]
        lines.append("")
    return "\n".join(line.rstrip() for line in lines)


def _part_lines(part: Part, digits: int, look: Look) -> list[str]:
    if isinstance(part, Scree):
        return scree_lines(part, digits, look)
    if isinstance(part, Grid):
        return list(_grid_lines(part, digits, look))
    return wrapped(sentence_text(part, digits), _ROOM)


def _grid_lines(grid: Grid, digits: int, look: Look) -> Iterator[str]:
    header = [shortened(printable(name), _WIDEST_HEADING) for name in grid.header]
    rows = [[cell_text(cell, digits) for cell in row] for row in grid.rows]
    for row in rows:
        row[0] = shortened(row[0], _WIDEST_NAME)
    widths = [max(map(width_of, column)) for column in zip(header, *rows)]
    if grid.prose:
        widths[-1] = _ROOM - sum(widths[:-1]) - len(_GAP) * (len(widths) - 1)
    for number, columns in enumerate(_side_by_side(widths)):
        yield from [""] * bool(number)

        def padded(texts: Sequence[str], columns: list[int] = columns) -> list[str]:
            return [aligned(texts[at], widths[at], at > 0 and not (grid.prose and at == columns[-1])) for at in columns]

        yield _GAP.join(padded(header))
        yield _GAP.join(look.sign("─", "-") * widths[at] for at in columns)
        for texts, cells in zip(rows, grid.rows):
            first, *more = wrapped(texts[-1], widths[-1]) if grid.prose else [texts[-1]]
            shown = zip(padded([*texts[:-1], first]), columns)
            yield _GAP.join(look.bold(text) if is_strong(cells[at]) else text for text, at in shown)
            yield from (" " * (_ROOM - widths[-1]) + line for line in more)


def _side_by_side(widths: Sequence[int]) -> list[list[int]]:
    """Columns that do not fit continue below, beside the rows' names again."""
    groups = [[0]]
    for at in range(1, len(widths)):
        if len(groups[-1]) > 1 and sum(widths[other] + len(_GAP) for other in groups[-1]) + widths[at] > _ROOM:
            groups.append([0])
        groups[-1].append(at)
    return groups
