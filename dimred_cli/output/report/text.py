"""The report as text of 80 columns."""

from collections.abc import Sequence

from dimred_cli.core.results.figures import Scree
from dimred_cli.core.results.report import Grid, Part, Section
from dimred_cli.core.words import printable
from dimred_cli.output.figures.text_scree import scree_lines
from dimred_cli.output.report.grids import grid_lines
from dimred_cli.output.report.numbers import sentence_text
from dimred_cli.output.terminal import WIDTH, Look, wrapped

_INDENT = "  "
_ROOM = WIDTH - len(_INDENT)


def report_text(sections: Sequence[Section], digits: int, look: Look) -> str:
    lines = []
    for section in sections:
        lines += _section_lines(section, digits, look)
        lines.append("")
    return "\n".join(line.rstrip() for line in lines)


def _section_lines(section: Section, digits: int, look: Look) -> list[str]:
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


def _part_lines(part: Part, digits: int, look: Look) -> list[str]:
    if isinstance(part, Scree):
        return scree_lines(part, digits, look)
    if isinstance(part, Grid):
        return grid_lines(part, digits, look, _ROOM)
    return wrapped(sentence_text(part, digits), _ROOM)
