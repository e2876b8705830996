"""Patterns in the names of inputs, where no shell has expanded them."""

import os
import re
from collections.abc import Iterable
from fnmatch import translate

from dimred_cli.core.errors import DataError
from dimred_cli.system.location import Location
from dimred_cli.system.names import at_home

_WILDCARD = re.compile(r"[*?]")
# Excel keeps a file named ~$book.xlsx beside each workbook that is open.
_HIDDEN = (".", "~$")


def expanded(paths: Iterable[str]) -> list[str]:
    """Return the paths, with each pattern replaced by its matches in order. As in a shell, * and ? stop at a slash."""
    found = []
    for path in paths:
        place = Location(path if Location.shell_expands else at_home(path))
        if place.shell_expands or not _is_pattern(place) or place.is_file():
            found.append(place.path)
            continue
        matches = _matches(place)
        if not matches:
            raise DataError(f"Nothing matches {path}. Check the pattern: * and ? do not stand for a slash.")
        found += [match.path for match in matches]
    return found


def _is_pattern(place: Location) -> bool:
    """The question mark that opens a long Windows path is part of its drive."""
    return bool(_WILDCARD.search(os.path.splitdrive(place.path)[1]))


def _matches(pattern: Location) -> list[Location]:
    if not _is_pattern(pattern):
        return [pattern]
    if not pattern.name:
        return [place for place in _matches(pattern.parent) if place.is_folder()]
    # Brackets are ordinary letters here.
    wanted = re.compile(translate(pattern.name.replace("[", "[[]")), re.IGNORECASE if pattern.ignores_case else 0)
    return [
        folder / name
        for folder in _matches(pattern.parent)
        for name in sorted(folder.listed())
        if wanted.match(name) and (pattern.name.startswith(_HIDDEN) or not name.startswith(_HIDDEN))
    ]
