"""Column names: how a header is cleaned, and the SEL syntax by which --columns, --exclude and --keep select names."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import count, takewhile
from unicodedata import normalize

from dimred_cli.core.errors import DataError, UsageError, reason_of
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.text import items_of, listing, named, quoted, suggestion
from dimred_cli.runtime.location import STANDARD, Location

# "ID" as a word of its own, as in user_id, Case ID, RespondentID and 응답자ID, but not in COVID or lipid.
_IDENTIFIER = re.compile(
    r"(?i:(?:.*[ ._-]|respondent|response|participant|subject|patient|sample|customer|user|case|record)?id)"
    r"|.*(?:[a-z]{2}|[^\x00-\x7f])I[Dd]",
    re.DOTALL,
)
# A position on a spectrum's axis, with any unit after it: 1102, 900 nm, 3.25 ppm or 4000 cm-1.
_QUANTITY = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)\s*(.*)")
_UNIT = re.compile(r"|[nuµμ]m|cm\^?(?:-1|⁻¹)|1/cm|ppm|m/z|k?da|[kmg]?hz|k?ev|m?s|min|°", re.IGNORECASE)


def clean_text(text: str) -> str:
    """Return the text without surrounding spaces and in Unicode's composed form, as all names are compared."""
    return normalize("NFC", text.strip())


def column_names(header: Sequence[str], source_name: str) -> tuple[list[str], tuple[str, ...]]:
    """Return the column names in a header, with repeats numbered, and any note for the report about that numbering.

    As in pandas, an empty name after the first column becomes "Unnamed: N".
    """
    require_column_limit(len(header), source_name)
    names = list(map(clean_text, header))
    for position in range(1, len(names)):
        names[position] = names[position] or f"Unnamed: {position}"
    return number_repeats(names, "columns")


def number_repeats(names: Sequence[str], noun: str) -> tuple[list[str], tuple[str, ...]]:
    """Return the names with each repeat numbered as in pandas (x, x.1, x.2), and any phrase for the report on that."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names), ()
    uses: Counter[str] = Counter()
    distinct = []
    for name in names:
        numbered = name
        while name in uses and numbered in taken:
            numbered = f"{name}.{uses[name]}"
            uses[name] += 1
        uses.setdefault(name, 1)
        taken.add(numbered)
        distinct.append(numbered)
    repeats = [at for at, name in enumerate(names) if distinct[at] != name]
    first = names[repeats[0]]
    positions = f"{noun} {names.index(first) + 1} and {repeats[0] + 1}"
    new_names = named((distinct[at] for at in repeats), 3)
    return distinct, (f"repeated names numbered as {new_names} ({positions} are each named {quoted(first)})",)


def require_column_limit(width: int, source_name: str) -> None:
    """Raise DataError if a table of `width` columns has more than `MAX_COLUMNS`."""
    if width > MAX_COLUMNS:
        raise DataError(
            f"{source_name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer variables in the file."
        )


def is_unnamed(name: str) -> bool:
    """Return whether the name is a placeholder such as "Unnamed: 3", for a column after the first with no heading."""
    return re.fullmatch(r"(?i)unnamed: [1-9][0-9]*", name) is not None


def is_identifier(name: str) -> bool:
    """Return whether a column's name suggests an identifier: an ID, a data frame's index, or no name at all."""
    lower = name.lower()
    if lower.endswith("id"):
        return _IDENTIFIER.fullmatch(name) is not None
    if lower.startswith("__index_level_") or lower == "__null_dask_index__":
        return True
    return not name or (lower.startswith("unnamed: ") and lower.removeprefix("unnamed: ").replace(".", "").isdigit())


def element_name(vector: str, position: int) -> str:
    """Return the name of one element of a list column, such as emb[0]."""
    return f"{vector}[{position}]"


def list_exclusion_reason(vector: str) -> str:
    """Return the reason that a report gives for a list column that was not analysed."""
    return f"lists of numbers, which --columns {quoted(vector)} analyses"


class Selector:
    """Finds columns by name, by a range such as a:c or 950:1550, by a pattern such as x*, by position, or from @FILE.

    Selecting one of the list columns in `vectors` selects its elements, which must be among the names. Each method
    takes the `flag` that gave the selection, to name it in a UsageError.
    """

    def __init__(self, names: Sequence[str], vectors: Collection[str] = ()) -> None:
        self._names = list(names)
        self._vectors = vectors

    def one(self, item: str, flag: str) -> str:
        """Return the one column that `item` names, in any letter case or by position, but not by a pattern."""
        name = self._by_name_or_position(item, flag)
        if name is None:
            raise self._no_match_error(item, flag)
        return name

    def many(self, selections: Iterable[str], flag: str) -> dict[str, bool]:
        """Return the selected names in order, each with whether it was named or only matched. Raise for no match."""
        selected: dict[str, bool] = {}
        for selection in selections:
            for item in self._split(selection, flag):
                name = self._by_name_or_position(item, flag)
                if name is not None:
                    selected[name] = True
                    continue
                matches = self._by_range(item, flag) or self._by_pattern(item) or self._by_numeric_range(item, flag)
                if not matches:
                    raise self._no_match_error(item, flag)
                for match in matches:
                    selected.setdefault(match, False)
        return self._expand_vectors(selected) if self._vectors else selected

    def matching(self, selections: Iterable[str]) -> dict[str, bool]:
        """Return what `many` would, but pass over each item that is faulty or matches no column."""
        selected: dict[str, bool] = {}
        for item in candidate_items(selections, ""):
            with suppress(UsageError):
                selected |= self.many([item], "")
        return selected

    @cached_property
    def _positions(self) -> dict[str, int]:
        """Each column's position, by its name."""
        return {name: position for position, name in enumerate(self._names)}

    @cached_property
    def _by_casefold(self) -> dict[str, list[str]]:
        """The names, grouped by their case-insensitive form."""
        groups: dict[str, list[str]] = {}
        for name in self._names:
            groups.setdefault(name.casefold(), []).append(name)
        return groups

    @cached_property
    def _by_item(self) -> dict[str, list[str]]:
        """The names that share a question stem, by the item alone, which is what reports show."""
        return {item: [name] for name, item in items_of(self._names).items()}

    def _expand_vectors(self, selected: dict[str, bool]) -> dict[str, bool]:
        """Return the selection with each list column replaced by its elements."""
        expanded: dict[str, bool] = {}
        for name, is_named in selected.items():
            elements = takewhile(self._positions.__contains__, (element_name(name, at) for at in count()))
            for element in elements if name in self._vectors else [name]:
                expanded[element] = is_named or expanded.get(element, False)
        return expanded

    def _split(self, selection: str, flag: str) -> list[str]:
        """Return a selection's comma-separated items, with the lines of each @FILE in its place."""
        # A name may itself hold a comma or begin with @.
        if self._by_name(selection, flag) is not None:
            return [selection]
        items = []
        for item in map(str.strip, selection.split(",")):
            if item.startswith("@") and self._by_name(item, flag) is None:
                items += read_list_file(item[1:], flag)
            elif item:
                items.append(item)
        if not items:
            raise UsageError(f"{flag} {quoted(selection)} names no column.")
        return items

    def _by_name(self, item: str, flag: str) -> str | None:
        """Return the column of this name, else one that differs in case or lacks its question stem, else None."""
        item = clean_text(item)
        if item in self._positions:
            return item
        alike = self._by_casefold.get(item.casefold()) or self._by_item.get(item, [])
        if len(alike) > 1:
            choices = listing(map(quoted, alike), joiner="or")
            raise UsageError(f"{flag}: {quoted(item)} could be {choices}. Match its case.")
        return alike[0] if alike else None

    def _by_name_or_position(self, item: str, flag: str) -> str | None:
        """Return the column of this name, else the one at this position from 1, else None."""
        name = self._by_name(item, flag)
        return name if name is not None else next(iter(self._by_positions(item, item)), None)

    def _by_positions(self, first: str, last: str) -> list[str]:
        """Return the columns from one position to another, counted from 1, or none unless the table has both.

        Where names are numbers, as in a spectrum, a number of three digits was more probably meant as a name.
        """
        if not all(re.fullmatch("[1-9][0-9]{0,8}", end.strip()) for end in (first, last)):
            return []
        low, high = sorted((int(first), int(last)))
        if high > len(self._names) or (low >= 100 and any(map(_parse_quantity, self._names))):
            return []
        return self._names[low - 1 : high]

    def _by_range(self, item: str, flag: str) -> list[str]:
        """Return the columns from FIRST to LAST by position, if `item` is FIRST:LAST and both are columns."""
        # A name may itself hold a colon, so each colon is tried.
        colons = [at for at in range(1, len(item) - 1) if item[at] == ":"]
        for colon in colons:
            first = self._by_name(item[:colon], flag)
            last = self._by_name(item[colon + 1 :], flag)
            if first is not None and last is not None:
                low, high = sorted((self._positions[first], self._positions[last]))
                return self._names[low : high + 1]
        return []

    def _by_numeric_range(self, item: str, flag: str) -> list[str]:
        """Return the columns whose names are numbers within a range such as 950:1550, or else those at its positions.

        Raise UsageError if some names are numbers but nothing matches, or if the matches have different units.
        """
        ends = [quantity for end in item.split(":") if (quantity := _parse_quantity(end))]
        if item.count(":") != 1 or len(ends) != 2:
            return []
        asked = {unit for _, unit in ends if unit}
        quantities = {name: quantity for name in self._names if (quantity := _parse_quantity(name))}
        numbers = {name: number for name, (number, unit) in quantities.items() if asked <= {unit}}
        low, high = sorted(number for number, _ in ends)
        matches = [name for name, number in numbers.items() if low <= number <= high]
        if not matches and (by_position := self._by_positions(*item.split(":"))):
            return by_position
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
        """Return the columns that match a wildcard pattern, each followed by the unnamed columns under its heading."""
        pattern = normalize("NFC", item)
        # After a list column's name a bracket is literal, so that emb[*] is every element and emb[99] is not emb9.
        vector, bracket, rest = pattern.partition("[")
        if bracket and {vector.casefold(), element_name(vector, 0).casefold()} <= self._by_casefold.keys():
            pattern = f"{vector}[[]{rest}"
        matches = [name for name in self._names if fnmatchcase(name, pattern)]
        matches = matches or [name for name in self._names if fnmatchcase(name.casefold(), pattern.casefold())]
        names = []
        for name in matches:
            names.append(name)
            at = self._positions[name] + 1
            while not is_unnamed(name) and at < len(self._names) and is_unnamed(self._names[at]):
                names.append(self._names[at])
                at += 1
        return names

    def _no_match_error(self, item: str, flag: str) -> UsageError:
        """Return the error for an item of a selector that matches no column, with the closest name as a hint."""
        unknown_ends = [end for end in item.split(":") if end and end.strip().casefold() not in self._by_casefold]
        misspelt = unknown_ends[0] if unknown_ends else item
        hint = suggestion(misspelt, self._names) or f" The columns are {named(self._names, 8)}."
        if re.fullmatch("[0-9]+(:[0-9]+)?", item):
            hint = f" Positions run from 1 to {len(self._names):,}.{hint}"
        return UsageError(f"{flag}: no column matches {quoted(item)}.{hint}")


def candidate_items(selections: Iterable[str], flag: str) -> list[str]:
    """Return every string that could be one item of the selections, for use before the columns are known.

    These are each whole selection, its comma-separated parts, and the lines of each @FILE that exists.
    """
    items = []
    for selection in selections:
        parts = [part.strip() for part in selection.split(",")]
        files = [part[1:] for part in parts if part.startswith("@") and _list_location(part[1:]).is_file()]
        items += [selection, *parts, *(line for file in files for line in read_list_file(file, flag))]
    return list(map(clean_text, items))


def mentions_element(items: Iterable[str], vector: str) -> bool:
    """Return whether any item begins with an element of the list column `vector`, or ends its range with one."""
    element = re.compile(rf"(?:^|:)\s*{re.escape(vector)}\[", re.IGNORECASE)
    return any(map(element.search, items))


def read_list_file(path: str, flag: str) -> list[str]:
    """Return the non-blank lines of the UTF-8 file that `flag` names as @FILE, or raise UsageError."""
    try:
        with _list_location(path).open() as file:
            text = file.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{flag}: {quoted(path)} is not UTF-8 text. Save it again as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"{flag}: cannot read names from {quoted(path)}: {reason_of(error)}.") from None
    return [line for line in text.splitlines() if line.strip()]


def _list_location(path: str) -> Location:
    """Return the location of an @FILE. Standard input may hold the data, so "-" is an ordinary file name here."""
    return Location("./-" if path == STANDARD else path)


def _parse_quantity(name: str) -> tuple[float, str] | None:
    """Return the number and unit in a name such as "900 nm". Only known units count, so 1000_id and 5HT give None."""
    found = _QUANTITY.fullmatch(name.strip())
    if found and _UNIT.fullmatch(found[2]):
        return float(found[1]), found[2].casefold()
    return None
