"""Putting the variables' wording into a result's grids and figures. Its tables keep the names."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from unicodedata import normalize

from dimred_cli.core.document import Grid, Part, Section
from dimred_cli.core.figures import Figure, HeatMap, Points, Projection
from dimred_cli.core.result import Result
from dimred_cli.core.text import without_stems
from dimred_cli.rows.labels import number_key

# PART: What a report calls classes and groups, where the file has labels for their codes.


def shown_names(
    keys: Sequence[str], codes: Sequence[str], value_labels: Iterable[tuple[float | str, str]]
) -> tuple[str, ...]:
    """Each key's value label, or else its code. Those that would share a name show their codes too."""
    labels = {_key(code): _tidy(label) for code, label in value_labels}
    names = [labels.get(key) or code for key, code in zip(keys, codes)]
    uses = Counter(names)
    return tuple(name if uses[name] == 1 else f"{name} ({code})" for name, code in zip(names, codes))


def _key(code: float | str) -> str:
    return _tidy(code) if isinstance(code, str) else number_key(str(code), ".")


def _tidy(text: str) -> str:
    return normalize("NFC", " ".join(text.split()))


# PART: Putting the variables' wording into a result's grids and figures. Its tables keep the names.


Wording = Mapping[str, str]

# More long labels than this would cover the arrows, and crowd out each other's names.
_MAX_WORDED_ARROWS = 8


def with_wording(result: Result, variable_labels: Wording) -> Result:
    if not variable_labels:
        return result
    return replace(
        result,
        report=[_section(section, variable_labels) for section in result.report],
        figures={name: partial(_figure, make, variable_labels) for name, make in result.figures.items()},
    )


def _section(section: Section, variable_labels: Wording) -> Section:
    level_codes = replace(section, parts=[_part(part, variable_labels) for part in section.parts])
    if section.for_paper is None:
        return level_codes
    return replace(level_codes, for_paper=[_part(part, variable_labels) for part in section.for_paper])


def _part(part: Part, variable_labels: Wording) -> Part:
    if isinstance(part, Grid) and part.header[0] == "variable":
        return replace(part, variable_labels=_of_each((str(row[0]) for row in part.rows), variable_labels))
    return part


def _of_each(names: Iterable[str], variable_labels: Wording) -> list[str]:
    texts = [variable_labels.get(name, "") for name in names]
    return texts if any(texts) else []


def _labels(names: list[str], variable_labels: Wording) -> list[str]:
    """The name comes first, since it is what ties a label to the tables."""
    texts = without_stems([variable_labels.get(name, "") for name in names])
    return [f"{name}: {text}" if text else name for name, text in zip(names, texts)]


def _figure(make: Callable[[], Figure], variable_labels: Wording) -> Figure:
    figure = make()
    match figure:
        case HeatMap():
            return replace(figure, variable_labels=_of_each(figure.rows, variable_labels))
        case Points() if len(figure.arrows) <= _MAX_WORDED_ARROWS:
            return replace(
                figure, arrows=dict(zip(_labels(list(figure.arrows), variable_labels), figure.arrows.values()))
            )
        case Projection():
            return replace(figure, axis_labels=_labels(list(figure.axis_labels), variable_labels))
    return figure
