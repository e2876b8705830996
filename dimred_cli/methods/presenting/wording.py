"""Putting the variables' wording into a result's grids and figures. Its tables keep the names."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from dimred_cli.core.results.figures import Figure, HeatMap, Points, Projection
from dimred_cli.core.results.report import Grid, Part, Section
from dimred_cli.core.results.result import Result
from dimred_cli.core.words import without_stems

Wording = Mapping[str, str]

# More long labels than this would cover the arrows, and crowd out each other's names.
_MOST_WORDED_ARROWS = 8


def with_wording(result: Result, wording: Wording) -> Result:
    if not wording:
        return result
    return replace(
        result,
        report=[_section(section, wording) for section in result.report],
        figures={name: partial(_figure, make, wording) for name, make in result.figures.items()},
    )


def _section(section: Section, wording: Wording) -> Section:
    worded = replace(section, parts=[_part(part, wording) for part in section.parts])
    if section.for_paper is None:
        return worded
    return replace(worded, for_paper=[_part(part, wording) for part in section.for_paper])


def _part(part: Part, wording: Wording) -> Part:
    if isinstance(part, Grid) and part.header[0] == "variable":
        return replace(part, wording=_of_each((str(row[0]) for row in part.rows), wording))
    return part


def _of_each(names: Iterable[str], wording: Wording) -> list[str]:
    texts = [wording.get(name, "") for name in names]
    return texts if any(texts) else []


def _labels(names: list[str], wording: Wording) -> list[str]:
    """The name comes first, since it is what ties a label to the tables."""
    texts = without_stems([wording.get(name, "") for name in names])
    return [f"{name}: {text}" if text else name for name, text in zip(names, texts)]


def _figure(make: Callable[[], Figure], wording: Wording) -> Figure:
    figure = make()
    match figure:
        case HeatMap():
            return replace(figure, wording=_of_each(figure.rows, wording))
        case Points() if len(figure.arrows) <= _MOST_WORDED_ARROWS:
            return replace(figure, arrows=dict(zip(_labels(list(figure.arrows), wording), figure.arrows.values())))
        case Projection():
            return replace(figure, axis_labels=_labels(list(figure.axis_labels), wording))
    return figure
