"""Small pieces of English that messages and reports share."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

# Controls and direction overrides, which a terminal would obey, bytes that were not text, and what XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def counted(number: float, noun: str, plural: str | None = None) -> str:
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"


def quoted(text: str) -> str:
    return f"'{text if len(text) <= 60 else text[:57] + '...'}'"


def listing(items: Iterable[str], most: int = 6, joiner: str = "and") -> str:
    names = list(items)
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return f"{', '.join(names[:-1])} {joiner} {names[-1]}" if len(names) > 1 else "".join(names)


def named(names: Iterable[str], most: int = 6) -> str:
    return listing(map(quoted, names), most)


def suggestion(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    spellings = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), spellings, n=1, cutoff=0.5)
    return f" Did you mean {quoted(spellings[close[0]])}?" if close else ""


def size_in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def without_stems(variable_labels: Sequence[str]) -> list[str]:
    """Where room is short, items such as "How is the library? - Quiet" lose the question that they share."""
    parts = [text.rpartition(" - ") for text in variable_labels]
    uses = Counter(stem for stem, _, _ in parts)
    return [item if uses[stem] > 1 else text for text, (stem, _, item) in zip(variable_labels, parts)]
