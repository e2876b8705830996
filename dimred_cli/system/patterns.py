"""Patterns in the names of inputs, where no shell has expanded them."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from dimred_cli.core.errors import DataError
from dimred_cli.system.location import Location

_WILDCARD = re.compile(r"[*?]")


def expanded(paths: Iterable[str]) -> list[str]:
    """Return the paths, with each pattern replaced by its matches in order. As in a shell, * and ? stop at a slash."""
    found = []
    for path in paths:
        place = Location(path)
        if place.shell_expands or not _WILDCARD.search(path) or place.is_file():
            found.append(path)
            continue
        matches = _matches(place)
        if not matches:
            raise DataError(f"Nothing matches {path}. Check the pattern: * and ? do not stand for a slash.")
        found += [match.path for match in matches]
    return found


def _matches(pattern: Location) -> list[Location]:
    if not _WILDCARD.search(pattern.path):
        return [pattern]
    if not pattern.name:
        return [place for place in _matches(pattern.parent) if place.is_folder()]
    # Brackets are ordinary letters here.
    wanted = pattern.name.replace("[", "[[]")
    return [
        folder / name
        for folder in _matches(pattern.parent)
        for name in sorted(folder.listed())
        if fnmatchcase(name, wanted) and (wanted.startswith(".") or not name.startswith("."))
    ]
