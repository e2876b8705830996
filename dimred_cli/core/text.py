"""Formatting of counts, names, lists and sizes, for messages and reports."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from dimred_cli.core.phrases import listed

# Controls and direction overrides, which a terminal would obey, bytes that were not text, and what XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Google Forms writes a grid's columns as "question [item]", and Qualtrics as "question - item".
_STEM_AND_ITEM = re.compile(r"(.+?) \[(.*[^\d\s].*)\]|(.+) - (.+)", re.DOTALL)


def printable(text: str) -> str:
    """Return the text with control characters and other unsafe ones replaced by backslash escapes."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """Return a number, rounded to a whole one, with its noun in the singular or the plural: "1 row", "1,200 rows"."""
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"


def quoted(text: str) -> str:
    """Return the text in single quotes. Beyond 60 characters its middle is left out, since items differ at the end."""
    return f"'{text if len(text) <= 60 else f'{text[:22]}...{text[-35:]}'}'"


def listing(items: Iterable[str], max_items: int = 6, joiner: str = "and") -> str:
    """Return the items as an English list, as `listed` makes it."""
    return str(listed(items, max_items, joiner))


def named(names: Iterable[str], max_items: int = 6) -> str:
    """Return the names as an English list, quoted and cut to 60 characters. Any beyond `max_items` are counted."""
    return listing(map(quoted, names), max_items)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the known name that is closest to a misspelt word, or "" if none is close."""
    from difflib import get_close_matches

    spellings = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), spellings, n=1, cutoff=0.5)
    return f" Did you mean {quoted(spellings[close[0]])}?" if close else ""


def size_in_words(size: float) -> str:
    """Return a number of bytes in megabytes or gigabytes, such as "250 MB" or "1.5 GB"."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def items_of(names: Sequence[str]) -> dict[str, str]:
    """Map each name like "question [item]" to its item, if other names share the question and the item is unique."""
    shortened = without_stems(names, min_words=3)
    uses = Counter(shortened)
    return {name: item for name, item in zip(names, shortened) if item != name and uses[item] == 1}


def without_stems(texts: Sequence[str], min_words: int = 0) -> list[str]:
    """Return names or labels without any question stem that several of them share.

    For example, "How is the library? - Quiet" and "How is the library? [Clean]" become "Quiet" and "Clean". A stem of
    under `min_words` words, such as that of "mass [kg]", stays unless most of the texts have it.
    """
    parts = [_STEM_AND_ITEM.fullmatch(text) if " " in text else None for text in texts]
    uses = Counter(found[1] or found[3] for found in parts if found)
    has_units = any(found and re.search("[/%°]", found[2] or "") for found in parts)
    stems = {
        stem
        for stem, count in uses.items()
        if count > 1 and (len(stem.split()) >= min_words or (count > max(2, len(texts) / 2) and not has_units))
    }
    return [
        found[2] or found[4] if found and (found[1] or found[3]) in stems else text for text, found in zip(texts, parts)
    ]
