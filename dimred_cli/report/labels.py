"""Variable labels and value labels, which reports and figures show beside names and codes. Output tables never do."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar
from unicodedata import normalize

from dimred_cli.core.document import Flags
from dimred_cli.core.figures import Figure, HeatMap, Points, Projection
from dimred_cli.core.phrases import Text
from dimred_cli.core.result import Result
from dimred_cli.core.text import items_of, quoted, without_stems
from dimred_cli.core.warnings import WarningLog
from dimred_cli.summary.labels import number_key

# With more arrows than this, long labels would cover the arrows and each other.
_MAX_LABELLED_ARROWS = 8

Name = TypeVar("Name", bound=Text)


def display_names(
    keys: Sequence[str], codes: Sequence[str], value_labels: Iterable[tuple[float | str, str]]
) -> tuple[str, ...]:
    """Return the name to show for each class or group: its value label if it has one, and otherwise its code.

    `codes` are the values as the file spells them, and `keys` the same values normalised. Classes that would share a
    name show their codes too.
    """
    labels = {_key_of(code): _normalize_text(label) for code, label in value_labels}
    names = [labels.get(key) or code for key, code in zip(keys, codes)]
    uses = Counter(names)
    return tuple(name if uses[name] == 1 else f"{name} ({code})" for name, code in zip(names, codes))


def with_variable_labels(result: Result, variable_labels: Mapping[str, str]) -> Result:
    """Return the result with each variable's label, given by its name, added to the report and the figures."""
    if not variable_labels:
        return result
    return replace(
        result,
        report=replace(result.report, labels=variable_labels),
        figures={name: partial(_label_figure, make, variable_labels) for name, make in result.figures.items()},
    )


def without_question_stems(result: Result, warnings: WarningLog, names: Sequence[str]) -> Result:
    """Return the result whose report and figures show just the item of each name like "question [item]".

    The messages of the warnings, which reports list, are changed in place.
    """
    items = items_of(names)
    if not items:
        return result
    # Messages shorten long names, so those forms are replaced too.
    items |= {quoted(name): quoted(item) for name, item in items.items()}
    warnings.warnings = [replace(warning, message=_renamed(warning.message, items)) for warning in warnings]
    figures = {name: partial(_rename_figure, make, items) for name, make in result.figures.items()}
    return replace(result, report=_renamed(result.report, items), figures=figures)


def _rename_figure(make_figure: Callable[[], Figure], new_names: Mapping[str, str]) -> Figure:
    """Build a figure, and return it with these names replaced."""
    return _renamed(make_figure(), new_names)


def _renamed(value: Any, new_names: Mapping[str, str]) -> Any:
    """Return a report, a figure or any part of one, with these names replaced in all its text."""
    match value:
        case str() if not isinstance(value, Flags):
            return type(value)(reduce(lambda text, names: text.replace(*names), new_names.items(), value))
        case dict():
            return {_renamed(key, new_names): _renamed(own, new_names) for key, own in value.items()}
        case tuple() if hasattr(value, "_make"):
            return value._make(_renamed(own, new_names) for own in value)
        case list() | tuple():
            return type(value)(_renamed(own, new_names) for own in value)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{own.name: _renamed(getattr(value, own.name), new_names) for own in fields(value)})
    return value


def _key_of(code: float | str) -> str:
    """Return the normalised form of a code, by which it is matched to a class."""
    return _normalize_text(code) if isinstance(code, str) else number_key(str(code), ".")


def _normalize_text(text: str) -> str:
    """Return the text with single spaces, in Unicode's composed form."""
    return normalize("NFC", " ".join(text.split()))


def _label_figure(make_figure: Callable[[], Figure], labels: Mapping[str, str]) -> Figure:
    """Build a figure, and return it with the variables' labels wherever it names variables and has room."""
    figure = make_figure()
    match figure:
        case HeatMap():
            return replace(figure, variable_labels=[labels.get(name, "") for name in figure.rows])
        case Points() if len(figure.arrows) <= _MAX_LABELLED_ARROWS:
            names = _names_with_labels(list(figure.arrows), labels)
            return replace(figure, arrows=dict(zip(names, figure.arrows.values())))
        case Projection():
            return replace(figure, axis_labels=_names_with_labels(figure.axis_labels, labels))
    return figure


def _names_with_labels(names: Sequence[Name], labels: Mapping[str, str]) -> list[Name | str]:
    """Return "name: label" for each variable. The name comes first, since it is what ties a label to the tables."""
    texts = without_stems([labels.get(str(name), "") for name in names])
    return [f"{name}: {text}" if text else name for name, text in zip(names, texts)]
