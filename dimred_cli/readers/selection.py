"""The SEL syntax of --columns, --exclude and --keep."""

import re
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import count, takewhile
from unicodedata import normalize

from dimred_cli.core.errors import UsageError, reason_of
from dimred_cli.core.text import listing, named, quoted, suggestion
from dimred_cli.readers.names import element_name, is_unnamed
from dimred_cli.runtime.location import STANDARD, Location

# A place on an axis, with any unit after it: 1102, 900 nm, 3.25 ppm or 4000 cm-1.
_QUANTITY = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)\s*(.*)")
_UNIT = re.compile(r"|[nuµμ]m|cm\^?(?:-1|⁻¹)|1/cm|ppm|m/z|k?da|[kmg]?hz|k?ev|m?s|min|°", re.IGNORECASE)


class Selector:
    """Finds columns by name, by a range such as a:c or 950:1550, by a pattern such as x*, or from a list in @FILE.

    Each of `vectors` is a list column that stands for its elements, which are among the names.
    """

    def __init__(self, names: Sequence[str], vectors: Collection[str] = ()) -> None:
        self._names = list(names)
        self._vectors = vectors

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self._names)}

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        folded: dict[str, list[str]] = {}
        for name in self._names:
            folded.setdefault(name.casefold(), []).append(name)
        return folded

    def one(self, item: str, flag: str) -> str:
        name = self._by_name(item, flag)
        if name is None:
            raise self._no_match(item, flag)
        return name

    def many(self, selections: Iterable[str], flag: str) -> dict[str, bool]:
        """Return the selected names in the order given, each with whether it was named outright."""
        selected: dict[str, bool] = {}
        for selection in selections:
            for item in self._items(selection, flag):
                name = self._by_name(item, flag)
                if name is not None:
                    selected[name] = True
                    continue
                for match in self._by_range_or_pattern(item, flag):
                    selected.setdefault(match, False)
        return self._with_elements(selected) if self._vectors else selected

    def _with_elements(self, selected: dict[str, bool]) -> dict[str, bool]:
        opened: dict[str, bool] = {}
        for name, outright in selected.items():
            for element in self._elements_of(name) if name in self._vectors else [name]:
                opened[element] = outright or opened.get(element, False)
        return opened

    def _elements_of(self, vector: str) -> Iterable[str]:
        return takewhile(self._positions.__contains__, (element_name(vector, at) for at in count()))

    def _items(self, selection: str, flag: str) -> list[str]:
        # A name may itself hold a comma or begin with @.
        if self._by_name(selection, flag) is not None:
            return [selection]
        items = []
        for item in map(str.strip, selection.split(",")):
            if item.startswith("@") and self._by_name(item, flag) is None:
                items += lines_in(item[1:], flag)
            elif item:
                items.append(item)
        if not items:
            raise UsageError(f"{flag} {quoted(selection)} names no column.")
        return items

    def _by_name(self, item: str, flag: str) -> str | None:
        item = normalize("NFC", item.strip())
        if item in self._positions:
            return item
        alike = self._folded.get(item.casefold(), [])
        if len(alike) > 1:
            choices = listing(map(quoted, alike), joiner="or")
            raise UsageError(f"{flag}: {quoted(item)} could be {choices}. Match its case.")
        return alike[0] if alike else None

    def _by_range_or_pattern(self, item: str, flag: str) -> list[str]:
        matches = (
            self._by_range(item, flag) or self._with_unnamed(self._by_pattern(item)) or self._by_numbers(item, flag)
        )
        if not matches:
            raise self._no_match(item, flag)
        return matches

    def _by_range(self, item: str, flag: str) -> list[str]:
        # A name may itself hold a colon, so each one is tried.
        colons = [at for at in range(1, len(item) - 1) if item[at] == ":"]
        for colon in colons:
            first = self._by_name(item[:colon], flag)
            last = self._by_name(item[colon + 1 :], flag)
            if first is not None and last is not None:
                low, high = sorted((self._positions[first], self._positions[last]))
                return self._names[low : high + 1]
        return []

    def _by_numbers(self, item: str, flag: str) -> list[str]:
        """Return the columns whose names are numbers from one end to the other. The ends need not be columns."""
        ends = [quantity for end in item.split(":") if (quantity := _quantity(end))]
        if item.count(":") != 1 or len(ends) != 2:
            return []
        asked = {unit for _, unit in ends if unit}
        quantities = {name: quantity for name in self._names if (quantity := _quantity(name))}
        numbers = {name: number for name, (number, unit) in quantities.items() if asked <= {unit}}
        low, high = sorted(number for number, _ in ends)
        matches = [name for name, number in numbers.items() if low <= number <= high]
        if numbers and not matches:
            raise UsageError(
                f"{flag}: no column matches {quoted(item)}. The names that are numbers run from "
                f"{min(numbers.values()):g} to {max(numbers.values()):g}."
            )
        units = {quantities[name][1]: name for name in matches}
        if len(units) > 1:
            raise UsageError(
                f"{flag}: {quoted(item)} takes in different units, as in {named(list(units.values()))}. "
                "Write the unit after the range, or name the first and last columns."
            )
        return matches

    def _by_pattern(self, item: str) -> list[str]:
        pattern = normalize("NFC", item)
        # After a list column's name a bracket is itself, so that emb[*] is every element and emb[99] is not emb9.
        vector, bracket, rest = pattern.partition("[")
        if bracket and element_name(vector, 0).casefold() in self._folded and vector.casefold() in self._folded:
            pattern = f"{vector}[[]{rest}"
        exact = [name for name in self._names if fnmatchcase(name, pattern)]
        return exact or [name for name in self._names if fnmatchcase(name.casefold(), pattern.casefold())]

    def _with_unnamed(self, matches: list[str]) -> list[str]:
        """A heading also stands for the columns without a name that follow it."""
        names = []
        for name in matches:
            names.append(name)
            at = self._positions[name] + 1
            while not is_unnamed(name) and at < len(self._names) and is_unnamed(self._names[at]):
                names.append(self._names[at])
                at += 1
        return names

    def _no_match(self, item: str, flag: str) -> UsageError:
        unknown_ends = [end for end in item.split(":") if end and end.strip().casefold() not in self._folded]
        misspelt = unknown_ends[0] if unknown_ends else item
        hint = suggestion(misspelt, self._names) or f" The columns are {named(self._names, 8)}."
        return UsageError(f"{flag}: no column matches {quoted(item)}.{hint}")


def items_in(selections: Iterable[str], flag: str) -> list[str]:
    """Return all that the selections could mean as one item, whatever the columns are."""
    items = []
    for selection in selections:
        parts = [part.strip() for part in selection.split(",")]
        files = [part[1:] for part in parts if part.startswith("@") and _list_file(part[1:]).is_file()]
        items += [selection, *parts, *(line for file in files for line in lines_in(file, flag))]
    return [normalize("NFC", item.strip()) for item in items]


def mentions_element(items: Iterable[str], vector: str) -> bool:
    """Whether any item has an element of this list column at its start, or at the end of its range."""
    element = re.compile(rf"(?:^|:)\s*{re.escape(vector)}\[", re.IGNORECASE)
    return any(map(element.search, items))


def _quantity(name: str) -> tuple[float, str] | None:
    """Return the number and its unit. Only known units count, since a name such as 1000_id or 5HT is no number."""
    found = _QUANTITY.fullmatch(name.strip())
    if found and _UNIT.fullmatch(found[2]):
        return float(found[1]), found[2].casefold()
    return None


def _list_file(path: str) -> Location:
    # Standard input may hold the data, so "-" is an ordinary file name here.
    return Location("./-" if path == STANDARD else path)


def lines_in(path: str, flag: str) -> list[str]:
    """Return the filled lines of an @FILE."""
    try:
        with _list_file(path).open() as file:
            text = file.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{flag}: {quoted(path)} is not UTF-8 text. Save it again as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"{flag}: cannot read names from {quoted(path)}: {reason_of(error)}.") from None
    return [line for line in text.splitlines() if line.strip()]
