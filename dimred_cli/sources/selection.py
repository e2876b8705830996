"""The SEL syntax of --columns, --exclude and --keep."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from unicodedata import normalize

from dimred_cli.core.errors import UsageError, reason_of
from dimred_cli.core.words import listing, named, quoted, suggestion


class Selector:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(names)
        self._positions = {name: position for position, name in enumerate(names)}
        self._folded = defaultdict(list)
        for name in names:
            self._folded[name.casefold()].append(name)

    def one(self, item: str, flag: str) -> str:
        if (name := self._by_name(item, flag)) is None:
            raise self._no_match(item, flag)
        return name

    def many(self, selections: Iterable[str], flag: str) -> dict[str, bool]:
        """The selected names in the order given, each with whether it was named outright."""
        selected: dict[str, bool] = {}
        for item in (item for selection in selections for item in self._items(selection, flag)):
            if (name := self._by_name(item, flag)) is not None:
                selected[name] = True
            elif matches := self._by_range(item, flag) or self._by_glob(item):
                selected |= {name: selected.get(name, False) for name in matches}
            else:
                raise self._no_match(item, flag)
        return selected

    def _items(self, selection: str, flag: str) -> list[str]:
        # A name may itself hold a comma or begin with @.
        if self._by_name(selection, flag) is not None:
            return [selection]
        items = []
        for item in filter(None, map(str.strip, selection.split(","))):
            is_file = item.startswith("@") and self._by_name(item, flag) is None
            items += _names_in(item[1:], flag) if is_file else [item]
        if not items:
            raise UsageError(f"{flag} {quoted(selection)} names no column.")
        return items

    def _by_name(self, item: str, flag: str) -> str | None:
        item = normalize("NFC", item.strip())
        if item in self._positions:
            return item
        alike = self._folded.get(item.casefold(), [])
        if len(alike) > 1:
            raise UsageError(
                f"{flag}: {quoted(item)} could be {listing(map(quoted, alike), joiner='or')}. Match its case."
            )
        return alike[0] if alike else None

    def _by_range(self, item: str, flag: str) -> list[str]:
        for colon in (at for at, sign in enumerate(item) if sign == ":" and 0 < at < len(item) - 1):
            first, last = self._by_name(item[:colon], flag), self._by_name(item[colon + 1 :], flag)
            if first is not None and last is not None:
                low, high = sorted((self._positions[first], self._positions[last]))
                return self._names[low : high + 1]
        return []

    def _by_glob(self, item: str) -> list[str]:
        pattern = normalize("NFC", item)
        exact = [name for name in self._names if fnmatchcase(name, pattern)]
        return exact or [name for name in self._names if fnmatchcase(name.casefold(), pattern.casefold())]

    def _no_match(self, item: str, flag: str) -> UsageError:
        ends = [end for end in item.split(":") if end and end.strip().casefold() not in self._folded]
        hint = suggestion(ends[0] if ends else item, self._names) or f" The columns are {named(self._names, 8)}."
        return UsageError(f"{flag}: no column matches {quoted(item)}.{hint}")


def _names_in(path: str, flag: str) -> list[str]:
    try:
        return [line for line in Path(path).read_text("utf-8-sig").splitlines() if line.strip()]
    except (OSError, ValueError) as error:
        raise UsageError(f"{flag}: cannot read names from {quoted(path)}: {reason_of(error)}.") from None
